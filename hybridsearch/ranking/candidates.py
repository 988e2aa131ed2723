"""A batch of documents to be ranked for one query, with all that features may read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hybridsearch.model.arrays import Floats, Mask, Positions
from hybridsearch.model.columns import Values
from hybridsearch.model.query import Query
from hybridsearch.model.schema import Schema
from hybridsearch.ranking.overlap import Overlap
from hybridsearch.ranking.trigrams import trigram_score
from hybridsearch.store.lexicon import Lexicon
from hybridsearch.store.manifest import MAIN_ENCODER
from hybridsearch.store.record import Records


@dataclass(frozen=True)
class Candidates:
    """The first `window` candidates are the window, by id. The rest were asked for: pins, or ids to rerank.

    Whatever is relative, such as a z-score, is relative to the window alone, so extras change no other's score.
    """

    query: Query
    intent: str
    context: Mapping[str, Any]  # the caller's signals
    lexicon: Lexicon
    records: Records
    window: int
    bm25: Floats  # (candidates, schema.searched)
    lexical: Floats  # the best field's BM25 plus half of the others'
    cosines: Mapping[str, Floats]  # by encoder; NaN if that encoder failed
    query_vectors: Mapping[str, Floats]
    units: Floats  # each candidate's vector from the main encoder, of unit length

    def __len__(self) -> int:
        return len(self.records.ids)

    @property
    def ids(self) -> Sequence[str]:
        return self.records.ids

    @property
    def schema(self) -> Schema:
        return self.lexicon.schema

    @property
    def cosine(self) -> Floats:
        return self.cosines[MAIN_ENCODER]

    @property
    def values(self) -> list[Values]:
        """For each candidate, a list of values for each field that can be filtered on: `{"price": [19.5]}`."""
        return self.records.values

    def numbers(self, field: str) -> Floats:
        """A numeric field's first value; NaN where it has none. A date is in seconds since 1970."""
        return np.array([values.get(field, (np.nan,))[0] for values in self.values], np.float32)

    def in_window(self, column: Floats) -> Floats:
        return column[: self.window or None]

    def take(self, positions: Positions, *, window: int) -> Self:
        taken = replace(
            self,
            records=self.records.take(positions.tolist()),
            window=window,
            bm25=self.bm25[positions],
            lexical=self.lexical[positions],
            units=self.units.take(positions, axis=0),
            cosines={name: cosine[positions] for name, cosine in self.cosines.items()},
        )
        taken.overlap.offsets = self.overlap.offsets.take(positions, axis=1)  # finding the words is the slow part
        return taken

    @cached_property
    def overlap(self) -> Overlap:
        return Overlap(self.query, self.records, self.lexicon)

    @cached_property
    def trigram(self) -> Floats:
        idf = {term: self.lexicon.idf(term) for term in self.query.lexical.terms}
        return trigram_score(idf, self.overlap.texts, self.window)

    @cached_property
    def certain(self) -> Mask:
        """Which candidates are matches whatever their scores."""
        return self.overlap.all_words | self.identified

    @cached_property
    def identified(self) -> Mask:
        """Which candidates have the query, or a code in it, as an identifier."""
        found = np.zeros(len(self), bool)
        everything = "".join(self.records.identifiers)
        for key in self.query.lexical.identifiers:
            if f" {key} " in everything:
                found |= [f" {key} " in own for own in self.records.identifiers]
        return found
