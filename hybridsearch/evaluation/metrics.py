"""nDCG, recall, MRR and Hole, by trec_eval's conventions.

A document is relevant if its gain is above 0, and an unjudged one has gain 0. A query missing from the run scores 0.
Where judgments have weights, which trec_eval knows nothing of, nDCG follows them as training does.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from statistics import fmean

from hybridsearch.judgments.judgments import Judgments
from hybridsearch.model.errors import ConfigError

Grades = Mapping[str, float]
Weigher = Callable[[str], float]

DEFAULT_METRICS = ("ndcg@10", "recall@100", "mrr", "hole@10")


def dcg(gains: Iterable[float], weights: Iterable[float] | None = None, k: float = math.inf) -> float:
    """The sum of gain / log2(rank + 1) over the first k ranks, from 1.

    A document of weight w counts as w of a document: it earns that part of its gain, and takes up that part of a rank.
    """
    total = taken = 0.0
    for gain, weight in zip(gains, repeat(1.0) if weights is None else weights, strict=False):
        if taken >= k:
            break
        total += weight * gain / math.log2(taken + 2)
        taken += weight
    return total


def ideal_dcg(grades: Grades, weigh: Weigher, k: float) -> float:
    best = sorted(grades, key=grades.__getitem__, reverse=True)
    return dcg(map(grades.__getitem__, best), map(weigh, best), k)


def ndcg(ranking: Sequence[str], grades: Grades, k: int | None = 10, *, weigh: Weigher = lambda _: 1.0) -> float:
    """The ranking's `dcg`, over that of the best order of all judged documents.

    0 where nothing is relevant (Järvelin and Kekäläinen 2002; trec_eval's `ndcg_cut`).
    """
    depth = math.inf if k is None else k
    found, ideal = (
        dcg((grades.get(id, 0.0) for id in ranking), map(weigh, ranking), depth),
        ideal_dcg(grades, weigh, depth),
    )
    return min(found / ideal, 1.0) if ideal else 0.0  # under unequal weights, the order by gain is only nearly the best


def recall(ranking: Sequence[str], grades: Grades, k: int | None = 100) -> float:
    """The share of the relevant documents that are in the top k."""
    relevant = {id for id, gain in grades.items() if gain > 0}
    return len(relevant.intersection(ranking[:k])) / len(relevant) if relevant else 0.0


def reciprocal_rank(ranking: Sequence[str], grades: Grades, k: int | None = None) -> float:
    """1 / the rank of the first relevant document."""
    return next((1 / rank for rank, id in enumerate(ranking[:k], 1) if grades.get(id, 0.0) > 0), 0.0)


def hole(ranking: Sequence[str], grades: Grades, k: int | None = 10) -> float:
    """The share of the top k places that hold an unjudged document. The higher, the less the other metrics say."""
    return sum(id not in grades for id in ranking[:k]) / (k or len(ranking) or 1)


_METRICS: dict[str, Callable[[Sequence[str], Grades, int | None], float]] = {
    "ndcg": ndcg,
    "recall": recall,
    "mrr": reciprocal_rank,
    "hole": hole,
}


def mean(values: Collection[float]) -> float:
    return fmean(values) if values else math.nan


@dataclass(frozen=True, slots=True)
class Scores:
    """`per_query[metric][query_id]`, and the description of the gains behind it."""

    per_query: dict[str, dict[str, float]]
    queries: int
    gains: str

    @property
    def means(self) -> dict[str, float]:
        """NaN for a metric that no query counts towards."""
        return {name: mean(values.values()) for name, values in self.per_query.items()}


def score_run(
    run: Mapping[str, Sequence[str]],
    judgments: Judgments,
    *,
    metrics: Sequence[str] = DEFAULT_METRICS,
    judged_only: bool = False,
) -> Scores:
    """Scores every judged query. A document that a ranking repeats counts at its first place.

    Recall leaves out the queries that have nothing relevant to find. `judged_only` removes unjudged documents from the
    run first, and leaves out the queries whose grades are all alike, since every order of those is as good.
    """
    measures = {}
    for name in metrics:
        kind, at, depth = name.lower().partition("@")
        if kind not in _METRICS or (at and not (depth.isdecimal() and int(depth))):
            raise ConfigError(f"unknown metric {name!r}; use {', '.join(_METRICS)}, with a depth as in 'ndcg@10'")
        measures[name] = (_METRICS[kind], int(depth) if at else None)
    per_query: dict[str, dict[str, float]] = {name: {} for name in measures}
    queries = 0
    for query_id, grades in judgments.grades.items():
        if judged_only and len(set(grades.values())) < 2:
            continue
        queries += 1
        ranking = [id for id in dict.fromkeys(run.get(query_id, ())) if not judged_only or id in grades]
        for name, (measure, k) in measures.items():
            if measure is ndcg:
                per_query[name][query_id] = ndcg(ranking, grades, k, weigh=judgments.weigher(query_id))
            elif measure is not recall or any(gain > 0 for gain in grades.values()):
                per_query[name][query_id] = measure(ranking, grades, k)
    return Scores(per_query, queries, judgments.gains)
