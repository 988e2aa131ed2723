from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from hybridsearch.judgments import Impression
from hybridsearch.judgments.experiments import assign, team_draft
from hybridsearch.judgments.readout import read_ab_tests, read_interleavings

RANKINGS = st.lists(st.sampled_from("abcdefghij"), unique=True)


def page(user, events, **extras):
    return Impression("q", "saw", None, ("a", "b"), (0, 1), events, context={"user": user}, experiment="e", **extras)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(RANKINGS, RANKINGS, st.text(max_size=4))
def test_teams_take_turns_at_their_best_free_id(a, b, seed):
    draft = team_draft(a, b, seed=seed)
    assert draft == team_draft(a, b, seed=seed)
    free, picks = [list(a), list(b)], [0, 0]
    for id, team in draft:
        assert id == free[team][0]
        assert picks[team] <= picks[1 - team] or not free[1 - team]
        picks[team] += 1
        free = [[other for other in ranking if other != id] for ranking in free]
    assert free == [[], []]


def test_each_place_goes_to_each_team_equally_often():
    teams = [[team for _, team in team_draft("abcd", "abcd", seed=str(n))] for n in range(2000)]
    assert np.mean(teams, axis=0) == pytest.approx([0.5] * 4, abs=0.04)


def test_assignment_is_even_and_independent_between_experiments():
    cells = Counter((assign(str(n), "ab", salt="one"), assign(str(n), "ab", salt="two")) for n in range(4000))
    assert list(cells.values()) == pytest.approx([1000] * 4, rel=0.1)


def test_interleaving_counts_each_user_once():
    teams = {"a": "fusion", "b": "boosted"}
    log = [page(n, {"b": "click"}, teams=teams) for n in range(12)] + [page("keen", {"a": "click"}, teams=teams)] * 99
    log += [page("torn", {"a": "click", "b": "click"}, teams=teams), page("idle", {}, teams=teams)]
    log += [page("lured", {"a": "click"}, teams=teams, placed=frozenset("a"))]
    [result] = read_interleavings(log)
    assert (result.rankers, result.wins, result.ties) == (("fusion", "boosted"), (1, 12), 1)
    assert result.p_value == pytest.approx(2 * 14 / 2**13)
    assert (result.share.low, result.share.high) == pytest.approx(binomtest(12, 13).proportion_ci(method="wilson"))
    assert read_ab_tests(log) == []


def test_equal_rankers_tie_when_shoppers_with_no_user_all_see_one_list():
    teams = {id: ("fusion", "new")[team] for id, team in team_draft("ab", "ab", seed="no user, saw")}
    log = [replace(page(None, {"a": "click"}, teams=teams), query_id=str(n)) for n in range(100)]
    assert read_interleavings(log)[0].p_value == 1


def test_equal_arms_rarely_differ_although_users_do():
    random = np.random.default_rng(0)
    alarms = 0
    for _ in range(100):
        log = []
        for user, keenness in enumerate(random.beta(0.5, 1, 80)):
            ranker = "new" if user % 2 else "fusion"
            clicked, idle = page(user, {"a": "click"}, ranker=ranker), page(user, {}, ranker=ranker)
            log += [clicked if draw < keenness else idle for draw in random.random(random.integers(1, 40))]
        lift = read_ab_tests(log)[1].click_lift
        alarms += not lift.low < 0 < lift.high
    assert 1 <= alarms <= 11  # taking the searches as independent raises about 50


def test_a_real_lift_is_found_and_no_purchases_is_not_certainty():
    log = [page(n, {"a": "click"} if n % 5 == 0 else {}, ranker="fusion") for n in range(200)]
    log += [page(n, {"a": "cart"} if n % 2 else {}, ranker="boosted") for n in range(200, 400)]
    control, other = read_ab_tests(log)
    assert (control.ranker, control.click_rate.value, control.click_lift) == ("fusion", 0.2, None)
    assert 0.2 < other.click_lift.low < 0.3 < other.click_lift.high < 0.4
    assert other.purchase_lift.low < 0 < other.purchase_lift.high
