"""From a planned query to its candidates, each with its cosines and its per-field BM25."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from hybridsearch.backends.requests import IDENTIFIER_SCORE, MATCH_SCORE, Found, Retrieval, lexical_score
from hybridsearch.encoders import OnnxEncoder, unit_vectors
from hybridsearch.encoders.vectors import unit_rows
from hybridsearch.model.arrays import Floats, Mask, Positions, quantise
from hybridsearch.model.filter import Filter
from hybridsearch.model.plan import Plan
from hybridsearch.model.query import Query
from hybridsearch.model.schema import Document
from hybridsearch.model.turns import turn
from hybridsearch.ranking.candidates import Candidates
from hybridsearch.search.clock import Clock
from hybridsearch.search.request import Request
from hybridsearch.search.snapshot import Snapshot
from hybridsearch.store.manifest import MAIN_ENCODER
from hybridsearch.store.record import Records


class QueryVectors:
    """Encoding waits until they are needed, so that a cluster can start on the lexical leg first."""

    def __init__(self, snapshot: Snapshot, text: str, clock: Clock) -> None:
        self._snapshot, self._text, self._clock = snapshot, text, clock

    @cached_property
    def by_encoder(self) -> dict[str, Floats]:
        """The unit vector from each encoder that answers."""
        snapshot, text, clock, vectors = self._snapshot, self._text, self._clock, {}
        for name, encoder in snapshot.encoders.items() if text else ():
            vector = snapshot.precomputed.vectors.get(snapshot.manifest.encoders[name].probes, {}).get(text)
            if vector is None:
                vector = clock.attempt("encoder", partial(self._encode, name), bounded=type(encoder) is OnnxEncoder)
            if vector is not None:
                vectors[name] = unit_rows(quantise(vector))  # as an engine gets it, so that both see the same cosines
        clock.lap("encode")
        return vectors

    def _encode(self, name: str) -> Floats:
        vector: Floats = unit_vectors(self._snapshot.encoders[name].encode_queries([self._text]), 1)[0]
        return vector


@dataclass(frozen=True, slots=True)
class Retrieved:
    candidates: Candidates
    has_all_matches: bool  # whether no other document has all the words, or an identifier
    document: Callable[[str], Document] | None  # by id, if the documents came along


@dataclass(frozen=True, slots=True)
class Retriever:
    snapshot: Snapshot
    request: Request
    query: Query
    plan: Plan
    vectors: QueryVectors
    clock: Clock

    def window(self, scope: Filter, include: Sequence[str], *, whole_page: bool) -> Retrieved:
        """Each leg's top candidates, and then the rest of `include`.

        An engine may send more than was asked for. Cutting here keeps the window the same however it was asked, and
        however many shards there are.
        """
        answer = self._ask(scope, include, hybrid=self.plan.mode == "hybrid", whole_page=whole_page)
        with turn():
            return self._cut(answer, include)

    def _cut(self, answer: Found, include: Sequence[str]) -> Retrieved:
        size, found = self.snapshot.settings.window, self.read(answer)
        positions = _positions(found)
        by_id = _by_id(positions)
        score = _leg_score(found)[by_id]
        inside = _top(score, size) & (score > 0)
        if answer.near is not None:
            near = answer.near[by_id]
            inside[near] |= _top(found.cosine[by_id[near]], size)
        chosen = by_id[inside]
        extras = by_id[~inside & _among(found, include)[by_id]] if include else by_id[:0]
        document = answer.document
        return Retrieved(
            found.take(np.concatenate([chosen, extras]), window=len(chosen)),
            has_all_matches=int(np.count_nonzero(score >= MATCH_SCORE)) < size,
            document=document and (lambda id: document(positions[id])),
        )

    def with_refined(self, candidates: Candidates, refined: Filter, check: Sequence[str]) -> tuple[Candidates, Mask]:
        """Add the best matches that pass `refined`, so that they are ranked too; and which of `check` pass it."""
        found = self.fetch(refined, include=check)
        by_id = _by_id(_positions(found))
        by_id = by_id[found.certain[by_id]]
        new = by_id[
            _top(_leg_score(found)[by_id], self.snapshot.settings.window) & ~_among(found, candidates.ids)[by_id]
        ]
        records = [*candidates.records.raw, *(found.records.raw[at] for at in new)]
        both = self.read(Found(records, np.concatenate([candidates.bm25, found.bm25[new]])), window=candidates.window)
        return both, _among(both, found.ids)

    def fetch(self, scope: Filter, *, include: Sequence[str] = ()) -> Candidates:
        """The lexical leg, and `include`."""
        return self.read(self._ask(scope, include))

    def read(self, found: Found, *, window: int = 0) -> Candidates:
        snapshot, vectors = self.snapshot, self.vectors.by_encoder
        records = Records(found.records, snapshot.schema, snapshot.manifest.dimensions)
        units = {name: unit_rows(records.vectors[name]) for name in snapshot.encoders}
        return Candidates(
            query=self.query,
            intent=self.plan.intent,
            context=self.request.context,
            lexicon=snapshot.lexicon,
            records=records,
            window=window,
            bm25=found.bm25,
            lexical=lexical_score(found.bm25, snapshot.weights),
            cosines={name: _cosines(rows, vectors.get(name)) for name, rows in units.items()},
            query_vectors=vectors,
            units=units[MAIN_ENCODER],
        )

    def _ask(self, scope: Filter, include: Sequence[str], *, hybrid: bool = False, whole_page: bool = False) -> Found:
        def vector() -> Floats | None:
            main = self.vectors.by_encoder.get(MAIN_ENCODER)
            return main if hybrid else None

        text, size = self.query.lexical, self.snapshot.settings.window
        if not (text.terms or text.identifiers or include) and vector() is None:
            return Found([], np.zeros((0, len(self.snapshot.weights)), np.float32))
        documents = self.snapshot.lexicon.documents
        retrieval = Retrieval(text, size, vector, scope, include, whole_page, self.clock.left_s(), documents)
        found = self.snapshot.index.retrieve(retrieval)
        self.clock.lap("retrieve")
        return found


def _leg_score(found: Candidates) -> Floats:
    """What the lexical leg is ordered by."""
    bonus = (IDENTIFIER_SCORE * found.identified + MATCH_SCORE * found.certain).astype(np.float32)
    scores: Floats = found.lexical + bonus
    return scores


def _top(scores: Floats, size: int) -> Mask:
    top = np.zeros(len(scores), bool)
    top[(-scores).argsort(kind="stable")[:size]] = True
    return top


def _cosines(units: Floats, query: Floats | None) -> Floats:
    # Row by row, unlike a matrix product, so that a document's cosine does not depend on its place in the batch.
    return np.full(len(units), np.nan, np.float32) if query is None else np.vecdot(units, query)


def _positions(candidates: Candidates) -> dict[str, int]:
    return dict(zip(candidates.ids, range(len(candidates)), strict=True))


def _by_id(positions: dict[str, int]) -> Positions:
    return np.array([positions[id] for id in sorted(positions)], np.intp)


def _among(candidates: Candidates, ids: Sequence[str]) -> Mask:
    wanted = set(ids)
    return np.array([id in wanted for id in candidates.ids], bool)
