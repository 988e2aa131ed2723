"""What one system returned for some judged queries, and the figures that follow from it."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hybridsearch.evaluation.metrics import Scores, mean, score_run
from hybridsearch.evaluation.runs import Run
from hybridsearch.evaluation.traffic import head_and_tail
from hybridsearch.judgments.judgments import Judgments

DEPTH = 100  # of a run
TOP = 10  # the first page
NDCG = f"ndcg@{TOP}"


@dataclass(frozen=True, slots=True)
class Figures:
    """Means over a group of queries. NaN where no query counts towards one."""

    queries: int
    ndcg: float
    recall: float
    mrr: float
    hole: float
    judged_queries: int
    judged_ndcg: float


@dataclass(frozen=True, slots=True)
class Placement:
    """The hits of one kind in the top 10. The share of relevant ones and the mean gain are over those judged."""

    hits: int
    judged: int
    relevant: float
    mean_gain: float


@dataclass(frozen=True, slots=True)
class Latency:
    """Of a search for 100 hits, one at a time. `ranking_ms` is the median of its features and ranker alone."""

    p50_ms: float
    p95_ms: float
    ranking_ms: float


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Every mapping is keyed by query id.

    run         The hits followed by the related ones, as a shopper sees them. A query with no text has none.
    judged_run  All of each query's judged documents, in the ranker's order. None for a system known only by its run.
    sponsored   The hits in `run` that were paid for.
    titles      Of the documents in each top 10, and of the judged ones.
    missing     The judged documents that the index does not hold.
    importance  Each feature's share, if the ranker tells.
    """

    name: str
    judgments: Judgments
    run: Run
    judged_run: Run | None = None
    intents: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    sponsored: Mapping[str, Collection[str]] = field(default_factory=dict, kw_only=True)
    titles: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    missing: Collection[str] = field(default=(), kw_only=True)
    latency: Latency | None = field(default=None, kw_only=True)
    importance: Mapping[str, float] = field(default_factory=dict, kw_only=True)

    def __repr__(self) -> str:
        return f"Evaluation({self.name!r}, {self.figures()}, gains={self.judgments.gains!r})"

    @cached_property
    def whole(self) -> Scores:
        """Searching the whole collection."""
        return self._score(self.run)

    @cached_property
    def judged(self) -> Scores:
        """Ordering only the judged documents."""
        judgments = self.judgments.select(()) if self.judged_run is None else self.judgments
        return score_run(self.judged_run or {}, judgments, metrics=[NDCG], judged_only=True)

    @cached_property
    def organic(self) -> Scores:
        """The whole collection, with the sponsored hits taken out of each list."""
        paid = self.sponsored
        return self._score({key: [id for id in ids if id not in paid.get(key, ())] for key, ids in self.run.items()})

    def figures(self, query_ids: Collection[str] | None = None, *, organic: bool = False) -> Figures:
        """For some of the queries, or all."""
        wanted = self.judgments.queries if query_ids is None else query_ids

        def among(scores: Scores, metric: str) -> list[float]:
            values = scores.per_query[metric]
            return [values[query_id] for query_id in wanted if query_id in values]

        scores = self.organic if organic else self.whole
        whole, judged = among(scores, NDCG), among(self.judged, NDCG)
        recall, mrr, hole = (mean(among(scores, name)) for name in (f"recall@{DEPTH}", "mrr", f"hole@{TOP}"))
        return Figures(len(whole), mean(whole), recall, mrr, hole, len(judged), mean(judged))

    def by_intent(self) -> dict[str, Figures]:
        """The commonest first."""
        groups: dict[str, list[str]] = {}
        for query_id, intent in self.intents.items():
            groups.setdefault(intent, []).append(query_id)
        return {name: self.figures(groups[name]) for name in sorted(groups, key=lambda name: -len(groups[name]))}

    def by_traffic(self) -> dict[str, Figures]:
        traffic = head_and_tail(self.judgments)
        return {"head": self.figures(traffic.head), "tail": self.figures(traffic.tail)}

    def by_placement(self) -> dict[str, Placement]:
        found: dict[str, list[float | None]] = {"organic": [], "sponsored": []}
        for query_id, ids in self.run.items():
            grades, paid = self.judgments.grades.get(query_id, {}), self.sponsored.get(query_id, ())
            for id in ids[:TOP]:
                found["sponsored" if id in paid else "organic"].append(grades.get(id))
        placements = {}
        for kind, hits in found.items():
            gains = [gain for gain in hits if gain is not None]
            placements[kind] = Placement(len(hits), len(gains), mean([gain > 0 for gain in gains]), mean(gains))
        return placements

    def worst(self, count: int = 10) -> list[str]:
        """The queries with the lowest nDCG@10, the most asked first. One with nothing relevant cannot do better."""
        scores = self.whole.per_query[NDCG] or self.judged.per_query[NDCG]
        answerable = [query_id for query_id in scores if any(self.judgments.grades[query_id].values())]
        return sorted(answerable, key=lambda key: (scores[key], -self.judgments.counts.get(key, 0)))[:count]

    def to_dict(self) -> dict[str, Any]:
        """The figures, without the runs."""
        return {
            "name": self.name,
            "gains": self.judgments.gains,
            "all": asdict(self.figures()),
            "organic": asdict(self.figures(organic=True)),
            "by_intent": {name: asdict(figures) for name, figures in self.by_intent().items()},
            "by_traffic": {name: asdict(figures) for name, figures in self.by_traffic().items()},
            "head_is": head_and_tail(self.judgments).rule,
            "by_placement": {name: asdict(placement) for name, placement in self.by_placement().items()},
            "latency": asdict(self.latency) if self.latency else None,
            "missing_documents": len(self.missing),
            "importance": dict(self.importance),
        }

    def _score(self, run: Run) -> Scores:
        searched = (key for key, text in self.judgments.queries.items() if text.strip() or key in run)
        return score_run(run, self.judgments.select(searched))


def latency_of(totals_ms: Collection[float], ranking_ms: Collection[float]) -> Latency | None:
    if not totals_ms:
        return None
    p50, p95 = np.percentile(list(totals_ms), [50, 95]).tolist()
    return Latency(p50, p95, float(np.median(list(ranking_ms))))
