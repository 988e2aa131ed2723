"""What the training judgments say of a document and of a word. With judgments from clicks, these are click rates.

A training query's own judgments never reach its features: it is given a history made from other queries.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hybridsearch.model.arrays import Bytes, Floats
from hybridsearch.ranking.candidates import Candidates
from hybridsearch.ranking.features.scores import share_of_best
from hybridsearch.store.manifest import MAIN_ENCODER

# More of any of these never lowers a score. Left free, trees learn to demote a product for having been liked.
MONOTONE = tuple(
    f"history.{name}" for name in ("gain", "lift", "similar_gain", "similar_share", "similar_lift", "together")
)
NAMES = (*MONOTONE, "history.words_found", "history.words_missed")

_QUERIES_A_DOCUMENT = 64
_PRIOR_JUDGMENTS = 2
_SHARPNESS = 10  # a query at cosine 0.9 counts 1/e of the same query
_TEMPERATURE = 2.5  # a candidate that is this far behind in fusion counts 1/e of the best


@dataclass(frozen=True, slots=True)
class Episode:
    """One judged query."""

    vector: Bytes  # all zero for an empty query
    gains: Mapping[str, float]  # from 0 to 1
    word_recall: Mapping[str, float]  # for each token, the share of the gain that went to documents with it


@dataclass(frozen=True)
class History:
    """Document `ids[n]` has the judgments `starts[n]:starts[n + 1]`. The last row stands for any other document.

    A judgment's *lift* is its gain less the mean gain of its query's judgments. Those kept one by one are the relevant
    ones, each with its lift over the query's other relevant ones. So they mean the same under graders, who judge mostly
    relevant documents, as under clicks, which give a 0 to most of a page.
    """

    ids: Sequence[str]
    word_weights: Mapping[str, float]  # under "", the weight of an unseen word
    vectors: Bytes  # a row for each query
    starts: NDArray[np.int64]
    queries: NDArray[np.int32]
    judged: Floats  # for each judgment, its gain and its lift among the relevant
    totals: Floats  # for each document, the sum of its gains and its smoothed mean lift

    @classmethod
    def fit(cls, episodes: Sequence[Episode]) -> Self:
        rows: dict[str, list[tuple[float, float, int]]] = defaultdict(list)
        lifts: dict[str, list[float]] = defaultdict(list)
        recalls: dict[str, list[float]] = defaultdict(list)
        for number, episode in enumerate(episodes):
            total, relevant = sum(episode.gains.values()), sum(map(bool, episode.gains.values()))
            for id, gain in episode.gains.items():
                lifts[id].append(gain - total / len(episode.gains))
                if gain:
                    rows[id].append((gain, gain - total / relevant, number))
            for token, recall in episode.word_recall.items():
                recalls[token].append(recall)
        totals = [
            (sum(row[0] for row in rows[id]), sum(each) / (len(each) + _PRIOR_JUDGMENTS)) for id, each in lifts.items()
        ]
        kept = [sorted(rows[id], reverse=True)[:_QUERIES_A_DOCUMENT] for id in lifts]
        flat = np.array([row for each in kept for row in each]).reshape(-1, 3)
        usual = sum(map(sum, recalls.values())) / max(sum(map(len, recalls.values())), 1)
        smoothed = {token: (sum(each) + usual) / (len(each) + 1) for token, each in recalls.items()} | {"": usual}
        return cls(
            ids=list(lifts),
            # A word that relevant documents nearly always have costs much to lack.
            word_weights={token: round(float(-np.log(1.02 - recall)), 4) for token, recall in smoothed.items()},
            vectors=np.array([episode.vector for episode in episodes]),
            starts=np.cumsum([0, *map(len, kept), 0]),
            queries=flat[:, 2].astype(np.int32),
            judged=flat[:, :2].astype(np.float32),
            totals=np.array([*totals, (0, 0)], np.float32),
        )

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in ("vectors", "starts", "queries", "judged", "totals")}

    def columns(self, candidates: Candidates, fusion: Floats) -> dict[str, Floats]:
        count = len(candidates)
        rows = np.fromiter(map(self._rows.get, candidates.ids, repeat(len(self.ids))), np.intp, count)
        gain, lift = self.totals.take(rows, axis=0).T
        first = self.starts.take(rows)
        sizes = self.starts.take(rows + 1) - first
        owners = np.arange(count).repeat(sizes)
        places = np.arange(len(owners)) + (first - sizes.cumsum() + sizes).take(owners)
        queries, judged = self.queries.take(places), self.judged.take(places, axis=0).T

        def by_candidate(values: Floats) -> Floats:
            return np.bincount(owners, values, count).astype(np.float32)

        near_gain, near_lift = map(by_candidate, judged * self._likeness(candidates, queries))
        # A random walk (Craswell and Szummer 2007): from the other candidates that fusion likes, by way of a query.
        liked = np.zeros(count, np.float32)
        window = candidates.in_window(fusion)
        np.exp((window - window.max()) / _TEMPERATURE, out=liked[: len(window)])
        sent = liked.take(owners) * judged[0] / liked.sum()
        together = by_candidate((np.bincount(queries, sent).take(queries) - sent) * judged[0] / self._sizes[queries])
        unseen = self.word_weights[""]
        slots = candidates.query.lexical.required
        weights = np.array([self.word_weights.get(slot[0][0], unseen) for slot in slots], np.float32)
        found = candidates.overlap.share(weights)
        rising = (gain, lift, near_gain, share_of_best(candidates, near_gain), near_lift, together)
        return dict(zip(NAMES, (*rising, found, (1 - found) * weights.sum()), strict=True))

    def _likeness(self, candidates: Candidates, queries: NDArray[np.int32]) -> Floats:
        """How much each of these training queries counts for the one asked now."""
        if (vector := candidates.query_vectors.get(MAIN_ENCODER)) is None:
            return np.zeros(len(queries), np.float32)
        if len(queries) > len(self.vectors):
            cosine = (np.vecdot(self.vectors.astype(np.float32), vector) / self._norms)[queries]
        else:
            cosine = np.vecdot(self.vectors.take(queries, axis=0).astype(np.float32), vector) / self._norms[queries]
        likeness: Floats = np.exp(_SHARPNESS * (cosine - 1))
        return likeness

    @cached_property
    def _sizes(self) -> Floats:
        """For each query, how many documents keep its judgment."""
        return np.bincount(self.queries).astype(np.float32)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {id: row for row, id in enumerate(self.ids)}

    @cached_property
    def _norms(self) -> Floats:
        norms: Floats = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors, dtype=np.float32)).clip(1)
        return norms
