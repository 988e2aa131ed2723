"""The catalogue's own words and names, counted, so that documents can be added and taken away again."""

import io
import math
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Literal, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from hybridsearch.model.columns import Value
from hybridsearch.model.filter import Filter, In, parse_filter, with_values
from hybridsearch.model.schema import Schema
from hybridsearch.store.analysed import Analysed
from hybridsearch.text.language import language_words

_PENDING_PAIRS = 100_000
_STOP_WORDS = 15  # a language's commonest words, which a match need not have


class Lexicon:
    """Each count is a number of documents.

    words     Searched words as they are written, for spelling.
    primary   The same for primary fields alone, for suggestions.
    accented  Those that folding changed, as they were before it.
    tokens    Searched tokens, for idf.
    values    The values of primary keywords and paths and of variants' options, by field.
    language  The language's own words, the commonest first, between spaces.

    Pairs of neighbouring tokens in primary fields are many, so each is kept as one number: the first's
    `token_hash`, then the second's. Sorted, all that follows one token stands together.
    """

    def __init__(self, schema: Schema, language: str | None = None) -> None:
        self.schema = schema
        self.language = language_words(schema.language) if language is None else language
        self.stop_words = frozenset(word for word in self.language[:1000].split()[:_STOP_WORDS] if len(word) > 1)
        self.documents = 0
        self.words: Counter[str] = Counter()
        self.primary: Counter[str] = Counter()
        self.accented: Counter[str] = Counter()
        self.tokens: Counter[str] = Counter()
        self.values: dict[str, Counter[str]] = {
            name: Counter()
            for name, field in schema.columns.items()
            if (field.categorical and field.search == "primary") or (field.variant and field.type == "keyword")
        }
        self._pairs = np.zeros(0, np.uint64)
        self._pair_counts = np.zeros(0, np.int32)
        self._pending = {1: array("Q"), -1: array("Q")}

    def add(self, *analysed: Analysed) -> None:
        """Hundreds at once are much quicker than one at a time."""
        self._count(analysed, 1)

    def remove(self, *analysed: Analysed) -> None:
        self._count(analysed, -1)

    @cached_property
    def primary_share(self) -> float:
        """The share of the catalogue's words that stand in primary fields. For a lexicon that no longer changes."""
        return self.primary.total() / self.words.total() if self.words else 1.0

    def filter(self, spec: Mapping[str, Any] | None) -> Filter:
        """A caller's filter. Indexing gives a primary keyword or path one spelling, so there case is ignored."""
        return with_values(parse_filter(spec, self.schema), self._as_indexed)

    def idf(self, token: str) -> float:
        count = self.tokens[token]
        return math.log(1 + (max(self.documents - count, 0) + 0.5) / (count + 0.5))

    def pair_count(self, first: str, second: str) -> int:
        """How many documents have these two tokens side by side."""
        self._merge_pairs()
        key = np.uint64(token_hash(first) << 32 | token_hash(second))
        at = self._pairs.searchsorted(key)
        return int(self._pair_counts[at]) if at < len(self._pairs) and self._pairs[at] == key else 0

    def followers(self, token: str, limit: int) -> list[tuple[int, int]]:
        """The hashes of the tokens that most often come next, each with its count."""
        self._merge_pairs()
        low = token_hash(token) << 32
        start, end = self._pairs.searchsorted(np.array([low, low | 0xFFFFFFFF], np.uint64))
        best = start + (-self._pair_counts[start:end]).argsort(kind="stable")[:limit]
        return list(zip(self._pairs[best].astype(np.uint32).tolist(), self._pair_counts[best].tolist(), strict=True))

    def to_bytes(self) -> bytes:
        """The same bytes for the same documents, in whatever order they came."""
        self._merge_pairs()
        counts = {
            "documents": self.documents,
            "words": +self.words,
            "primary": +self.primary,
            "accented": +self.accented,
            "tokens": +self.tokens,
            "values": {name: +values for name, values in self.values.items()},
            "language": self.language,
        }
        out = io.BytesIO()
        text = np.frombuffer(orjson.dumps(counts, option=orjson.OPT_SORT_KEYS), np.uint8)
        for part in (text, self._pairs, self._pair_counts):
            np.save(out, part, allow_pickle=False)
        return zlib.compress(out.getvalue(), 1)

    @classmethod
    def from_bytes(cls, schema: Schema, data: bytes) -> Self:
        source = io.BytesIO(zlib.decompress(data))
        text, pairs, pair_counts = (np.load(source, allow_pickle=False) for _ in range(3))
        counts = orjson.loads(text.tobytes())
        lexicon = cls(schema, counts["language"])
        lexicon.documents = counts["documents"]
        lexicon.words, lexicon.tokens = Counter(counts["words"]), Counter(counts["tokens"])
        lexicon.primary, lexicon.accented = Counter(counts["primary"]), Counter(counts.get("accented"))
        lexicon.values = {name: Counter(values) for name, values in counts["values"].items()}
        lexicon._pairs, lexicon._pair_counts = pairs, pair_counts
        return lexicon

    def _as_indexed(self, leaf: In) -> tuple[Value, ...]:
        if leaf.field not in self.schema.primary or not (held := self.values.get(leaf.field)):
            return leaf.values
        return tuple(
            value if value in held else self._spellings[leaf.field].get(str(value).lower(), value)
            for value in leaf.values
        )

    @cached_property
    def _spellings(self) -> dict[str, dict[str, str]]:
        return {name: {value.lower(): value for value in held} for name, held in self.values.items()}

    def _count(self, batch: Sequence[Analysed], sign: Literal[1, -1]) -> None:
        count = Counter[str].update if sign > 0 else Counter[str].subtract
        self.documents += sign * len(batch)
        primary = self.schema.primary
        words = _spelt(each.words.values() for each in batch)
        count(self.words, words)
        if len(primary) < len(self.schema.searched):
            words = _spelt([each.words.get(name, ()) for name in primary] for each in batch)
        count(self.primary, words)
        count(self.accented, chain.from_iterable(each.accented for each in batch))
        count(self.tokens, _distinct(each.tokens.values() for each in batch))
        for name, counter in self.values.items():
            count(counter, chain.from_iterable(each.values.get(name, ()) for each in batch))
        runs = [each.tokens.get(name, ()) for each in batch for name in primary]
        self._pending[sign].frombytes(_pairs_in(runs, len(primary)).tobytes())
        if len(self._pending[sign]) > max(_PENDING_PAIRS, len(self._pairs) // 4):
            self._merge_pairs()

    def _merge_pairs(self) -> None:
        for sign, pending in self._pending.items():
            if pending:
                keys, counts = np.unique(np.array(pending, np.uint64), return_counts=True)
                new = keys[self._pairs.searchsorted(keys) == self._pairs.searchsorted(keys, "right")]
                places = self._pairs.searchsorted(new)
                merged, totals = np.insert(self._pairs, places, new), np.insert(self._pair_counts, places, 0)
                totals[merged.searchsorted(keys)] += sign * counts
                self._pairs, self._pair_counts = (
                    (merged, totals) if totals.all() else (merged[totals != 0], totals[totals != 0])
                )
                del pending[:]


def _distinct(documents: Iterable[Iterable[Sequence[str]]]) -> Iterator[str]:
    """Each string once for every document that has it in any of its fields."""
    return chain.from_iterable(set[str]().union(*fields) for fields in documents)


def _spelt(documents: Iterable[Iterable[Sequence[str]]]) -> dict[str, int]:
    return {word: count for word, count in Counter(_distinct(documents)).items() if word[0].isalpha()}


def _pairs_in(runs: Sequence[Sequence[str]], fields: int) -> NDArray[np.uint64]:
    """Each pair once for every document that has it. A document is `fields` runs of tokens."""
    hashes = np.fromiter(map(zlib.crc32, map(str.encode, chain.from_iterable(runs))), np.uint64)
    run = np.arange(len(runs)).repeat([*map(len, runs)])
    inside = run[1:] == run[:-1]
    keys, owners = (hashes[:-1] << np.uint64(32) | hashes[1:])[inside], run[1:][inside] // fields
    order = keys.argsort(kind="stable")
    keys, owners = keys[order], owners[order]
    return np.delete(keys, 1 + np.flatnonzero((keys[1:] == keys[:-1]) & (owners[1:] == owners[:-1])))


def token_hash(token: str) -> int:
    return zlib.crc32(token.encode())
