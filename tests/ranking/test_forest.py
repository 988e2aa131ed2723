import json

import numpy as np
import pytest
import xgboost

from hybridsearch.ranking.forest import Forest


@pytest.mark.parametrize(("leaves", "min_child_weight"), [(2, 1), (4, 1), (16, 1), (32, 1), (64, 1), (8, 1e9)])
def test_scores_contributions_and_gains_are_xgboosts(leaves, min_child_weight):
    random = np.random.default_rng(leaves)
    rows = random.normal(size=(3000, 7)).astype(np.float32)
    rows[:, 1] = rows[:, 1].round()  # many values fall exactly on a threshold
    rows[:, 6] = 0  # never split on
    rows[random.random(rows.shape) < 0.2] = np.nan
    filled = np.nan_to_num(rows, nan=0.7)
    labels = filled[:, 0] * filled[:, 1] + np.sin(3 * filled[:, 2]) + np.isnan(rows[:, 3]) + random.normal(size=3000)
    settings = {"max_leaves": leaves, "max_depth": 0, "grow_policy": "lossguide", "min_child_weight": min_child_weight}
    fixed = {"base_score": 0, "max_bin": 64, "nthread": 1}
    booster = xgboost.train(settings | fixed, xgboost.DMatrix(rows[:2500], labels[:2500], nthread=1), 20)
    forest, unseen = Forest.from_xgboost(bytes(booster.save_raw("json"))), rows[2500:]

    matrix = xgboost.DMatrix(unseen, nthread=1)
    assert forest.predict(unseen.T) == pytest.approx(booster.predict(matrix), abs=1e-5)
    expected = booster.predict(matrix, pred_contribs=True, approx_contribs=True)
    np.testing.assert_allclose(forest.contributions(unseen.T).T, expected, atol=1e-4)
    gains = booster.get_score(importance_type="total_gain")
    assert forest.gains(7) == pytest.approx([gains.get(f"f{at}", 0) for at in range(7)], rel=1e-4)
    assert forest.predict(unseen[3:4].T)[0] == forest.predict(unseen.T)[3]


def test_a_split_at_minus_infinity_parts_the_missing_from_the_rest():
    """As XGBoost 3.4 writes it. That version needs a newer Python than the oldest that runs these tests."""
    tree = {"left_children": [1, -1, -1], "right_children": [2, -1, -1], "split_conditions": [-np.inf, 5, 7]}
    tree |= {"split_indices": [0] * 3, "default_left": [1, 0, 0], "sum_hessian": [2, 1, 1], "loss_changes": [1, 0, 0]}
    model = json.dumps({"learner": {"gradient_booster": {"model": {"trees": [tree]}}}}).encode()
    assert Forest.from_xgboost(model).predict(np.float32([[np.nan, -np.inf, -1e30, 3]])).tolist() == [5, 7, 7, 7]
