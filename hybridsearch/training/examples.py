"""Judged queries as rows to learn from: what retrieval really returns, with the features that serving would give."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Self

import numpy as np

from hybridsearch.evaluation.metrics import dcg, ideal_dcg
from hybridsearch.judgments import Judgments
from hybridsearch.model.arrays import Floats, Mask, quantise
from hybridsearch.model.errors import RankerError
from hybridsearch.ranking.features import FeatureTable
from hybridsearch.ranking.features.history import Episode
from hybridsearch.search.clock import Clock
from hybridsearch.search.paging import MAX_RERANK_IDS
from hybridsearch.search.request import Request
from hybridsearch.search.retrieval import QueryVectors
from hybridsearch.search.scoring import feature_table
from hybridsearch.search.snapshot import Snapshot
from hybridsearch.search.window import open_window
from hybridsearch.store.manifest import MAIN_ENCODER
from hybridsearch.store.record import Records

DEPTH = 10  # of the nDCG that training raises and promotion compares
_TIMEOUT_S = 120
_IDS_A_REQUEST = 1000


@dataclass(frozen=True, slots=True)
class Labels:
    """What the judgments say of one query's candidates.

    An unjudged one has gain 0, since a ranker that sees only judged pairs ruins live search. Its weight says how far
    that is to be believed: fully under graders' judgments, and hardly at all under clicks.
    """

    gains: Floats
    weights: Floats  # from 0 to 1
    matched: Mask
    ideal: float  # the DCG of the best order of all the judged documents, retrieved or not

    @classmethod
    def of(cls, judgments: Judgments, query_id: str, ids: Sequence[str], matched: Mask) -> Self:
        grades, weigh = judgments.grades.get(query_id, {}), judgments.weigher(query_id)
        return cls(
            gains=np.array([grades.get(id, 0) for id in ids], np.float32),
            weights=np.array([weigh(id) for id in ids], np.float32),
            matched=matched,
            ideal=ideal_dcg(grades, weigh, DEPTH),
        )

    @property
    def differ(self) -> bool:
        """Whether any order is better than another."""
        return len(set(self.gains[self.weights > 0].tolist())) > 1

    def ndcg(self, scores: Floats) -> float:
        """Of the list as a shopper sees it: the matches, then the related."""
        order = np.lexsort((-scores, ~self.matched))
        return dcg(self.gains[order].tolist(), self.weights[order].tolist(), DEPTH) / self.ideal if self.ideal else 0.0


@dataclass(frozen=True, slots=True)
class Judged:
    query_id: str
    table: FeatureTable
    labels: Labels


def judged_windows(snapshot: Snapshot, judgments: Judgments) -> Iterator[Judged]:
    """A query with no text, from a list that shoppers browsed, has the documents of that list as its candidates."""
    for query_id, text in judgments.queries.items():
        grades, context = judgments.grades.get(query_id, {}), judgments.context(query_id)
        include = () if text.strip() else list(grades)[:MAX_RERANK_IDS]
        window = open_window(snapshot, Request(text, context=context), Clock(_TIMEOUT_S, strict=True), include=include)
        if len(window.candidates):
            labels = Labels.of(judgments, query_id, window.candidates.ids, window.matched)
            yield Judged(query_id, feature_table(snapshot, window.candidates), labels)


def judged_records(snapshot: Snapshot, judgments: Judgments) -> Iterator[Records]:
    """The judged documents that the index holds, a batch at a time."""
    ids = dict.fromkeys(id for grades in judgments.grades.values() for id in grades)
    wanted = found = 0
    for batch in batched(ids, _IDS_A_REQUEST):
        stored = snapshot.index.get(batch)
        wanted, found = wanted + len(batch), found + len(stored)
        yield Records(
            [stored[id].record for id in batch if id in stored], snapshot.schema, snapshot.manifest.dimensions
        )
    if wanted and not found:
        example = next(id for grades in judgments.grades.values() for id in grades)
        raise RankerError(
            f"the index holds none of the {wanted:,} judged documents, such as {example!r}; "
            f"check that the judgments use the ids of its column {snapshot.manifest.id_column!r}"
        )


def episodes(snapshot: Snapshot, judgments: Judgments, primary_tokens: Mapping[str, str]) -> dict[str, Episode]:
    """Each query as `History` remembers it. `primary_tokens` has each judged document's, joined by spaces."""
    top = max((gain for grades in judgments.grades.values() for gain in grades.values()), default=0) or 1
    found = {}
    for query_id, text in judgments.queries.items():
        query = snapshot.reader.read(text)
        vector = QueryVectors(snapshot, query.text, Clock(_TIMEOUT_S, strict=True)).by_encoder.get(MAIN_ENCODER)
        grades, weights = judgments.grades.get(query_id, {}), judgments.weights.get(query_id, {})
        gains = {id: gain / top for id, gain in grades.items() if id in primary_tokens and weights.get(id, 1)}
        relevant = [(primary_tokens[id], gain) for id, gain in gains.items() if gain]
        found[query_id] = Episode(
            vector=np.zeros(snapshot.manifest.layout.dimensions, np.int8) if vector is None else quantise(vector),
            gains=gains,
            word_recall={slot[0][0]: _recall(slot, relevant) for slot in query.lexical.required if relevant},
        )
    return found


def _recall(ways: Iterable[Sequence[str]], relevant: Sequence[tuple[str, float]]) -> float:
    having = (gain for text, gain in relevant if any(all(f" {token} " in text for token in way) for way in ways))
    return sum(having) / sum(gain for _, gain in relevant)
