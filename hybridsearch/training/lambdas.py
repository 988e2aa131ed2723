"""LambdaMART's gradient (Burges 2010), with a weight for each candidate. XGBoost's own can only weigh whole queries.

Each pair of a query's candidates with different gains pulls the better one up and the other down. The pull is
sigmoid(the other's lead) x the change in nDCG@10 if the two swapped places x both their weights.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hybridsearch.evaluation.metrics import dcg
from hybridsearch.model.arrays import Floats, Positions
from hybridsearch.training.examples import DEPTH, Labels

_MAX_PAIRS = 1000  # a query with more is given a sample, so that time and memory follow the number of queries


class Lambdas:
    """The rows are the queries' candidates, end to end, and gains are raised to `power`."""

    def __init__(self, queries: Sequence[Labels], *, power: float) -> None:
        sizes = np.array([len(labels.gains) for labels in queries])
        starts = sizes.cumsum() - sizes
        random = np.random.default_rng(0)
        pairs = [_pairs(labels, power, int(start), random) for labels, start in zip(queries, starts, strict=True)]
        self._better, self._worse, self._stakes = map(np.concatenate, zip(*pairs, strict=True))
        self._query = np.arange(len(queries), dtype=np.float64).repeat(sizes)
        places = np.arange(sizes.sum()) - starts.repeat(sizes)
        self._discounts = ((places < DEPTH) / np.log2(places + 2)).astype(np.float32)

    def __call__(self, scores: Floats) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The loss's first and second derivative for each row."""
        discounts = np.empty_like(self._discounts)
        by_query_then_score = (self._query * (np.ptp(scores) + 1) - scores).argsort(kind="stable")
        discounts[by_query_then_score] = self._discounts
        swaps = np.abs(discounts[self._better] - discounts[self._worse])
        live = np.flatnonzero(swaps > 0)
        better, worse = self._better[live], self._worse[live]
        wrong = (1 + np.tanh((scores[worse] - scores[better]) / 2)) / 2  # the sigmoid, with no overflow
        pulls = self._stakes[live] * swaps[live] * wrong
        bends = pulls * (1 - wrong)

        def by_row(rows: Positions, values: Floats) -> NDArray[np.float64]:
            return np.bincount(rows, values, len(scores)).astype(np.float64, copy=False)

        return by_row(worse, pulls) - by_row(better, pulls), by_row(worse, bends) + by_row(better, bends)


def _pairs(
    labels: Labels, power: float, start: int, random: np.random.Generator
) -> tuple[Positions, Positions, Floats]:
    """Each pair's better row, its worse row, and the part of its pull that does not depend on the scores."""
    gains, weights = labels.gains.astype(np.float64) ** power, labels.weights
    better, worse = np.nonzero(gains[:, None] > gains)
    scale = max(len(better) / _MAX_PAIRS, 1) / dcg(np.sort(gains)[::-1][:DEPTH].tolist())
    if len(better) > _MAX_PAIRS:
        drawn = random.choice(len(better), _MAX_PAIRS, replace=False)
        better, worse = better[drawn], worse[drawn]
    stakes = scale * (gains[better] - gains[worse]) * weights[better] * weights[worse]
    return better + start, worse + start, stakes.astype(np.float32)
