"""Where the query's words stand in the candidates' primary fields."""

import re
from functools import cache, cached_property, reduce
from itertools import repeat

import numpy as np

from hybridsearch.model.arrays import Floats, Mask
from hybridsearch.model.query import Query
from hybridsearch.store.lexicon import Lexicon
from hybridsearch.store.record import Records
from hybridsearch.text.analysis import analyser


class Overlap:
    """Matrices here have a row for each word that a match needs, and a column for each candidate."""

    def __init__(self, query: Query, records: Records, lexicon: Lexicon) -> None:
        self._slots = query.lexical.required
        self._lexicon = lexicon
        self.titles, *others = records.tokens.values()
        self.texts = list(map("".join, zip(self.titles, *others, strict=True))) if others else self.titles
        self._offsets: dict[str, Floats] = {}

    def find(self, tokens: str) -> Floats:
        """For each candidate, the character at which these neighbouring tokens first stand; -1 if nowhere."""
        if tokens not in self._offsets:
            found = map(str.find, self.texts, repeat(f" {tokens} "))
            self._offsets[tokens] = np.fromiter(found, np.float32, len(self.texts))
        return self._offsets[tokens]

    @cached_property
    def offsets(self) -> Floats:
        """Where each word stands, in any of the ways to say it; -1 if nowhere."""
        rows = [reduce(np.maximum, (reduce(np.minimum, map(self.find, way)) for way in slot)) for slot in self._slots]
        return np.array(rows, np.float32).reshape(len(rows), len(self.texts))

    @cached_property
    def places(self) -> Floats:
        """The same, with NaN for nowhere."""
        return np.where(self.present, self.offsets, np.float32(np.nan))

    @cached_property
    def lengths(self) -> Floats:
        return np.fromiter(map(len, self.titles), np.float32, len(self.titles))

    @cached_property
    def heads(self) -> Floats:
        """Where the title's first phrase ends: in `drill with battery`, what is sold stands just before `with`."""
        search = _stop_pattern(self._lexicon.stop_words, self._lexicon.schema.language).search
        return np.array(
            [found.start() if (found := search(title)) else len(title) - 1 for title in self.titles], np.float32
        )

    @cached_property
    def present(self) -> Mask:
        return self.offsets >= 0

    @cached_property
    def all_words(self) -> Mask:
        """Which have every word, as `TextQuery` defines it for backends and the documents outside the window."""
        found: Mask = np.logical_and.reduce(self.present, axis=0, initial=bool(self._slots))
        return found

    @cached_property
    def idf(self) -> Floats:
        idf = self._lexicon.idf
        return np.array([min(max(map(idf, way)) for way in slot) for slot in self._slots], np.float32)

    @cached_property
    def coverage(self) -> Floats:
        """The share of the query's idf that each candidate has."""
        return self.share(self.idf)

    def share(self, weights: Floats) -> Floats:
        covered: Floats = (self.present * weights[:, None]).sum(axis=0) / max(weights.sum(), np.float32(1e-9))
        return covered


@cache
def _stop_pattern(words: frozenset[str], language: str) -> re.Pattern[str]:
    return re.compile(f" (?:{'|'.join(sorted(map(analyser(language).token, words)))}) ")
