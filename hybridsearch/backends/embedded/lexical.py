"""Matching and BM25 over all of a snapshot's segments. Documents are known by their slots."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hybridsearch.backends.embedded.keys import Array, keys_of, locate, utf8
from hybridsearch.backends.embedded.postings import LENGTHS, Postings
from hybridsearch.backends.requests import IDENTIFIER_SCORE, lexical_score
from hybridsearch.model.arrays import Floats, Mask, Positions
from hybridsearch.model.query import TextQuery
from hybridsearch.model.schema import Schema

K1 = 1.2
B = 0.75


@dataclass(frozen=True, slots=True)
class Scores:
    slots: Positions  # ascending
    bm25: Floats  # (slots, fields)
    lexical: Floats

    def of(self, slots: Positions) -> Scores:
        """The scores of other slots, 0 where there are none."""
        positions, present = locate(self.slots, slots)
        positions = positions[present]
        bm25, lexical = np.zeros((len(slots), self.bm25.shape[1]), np.float32), np.zeros(len(slots), np.float32)
        bm25[present], lexical[present] = self.bm25[positions], self.lexical[positions]
        return Scores(slots, bm25, lexical)


class Collection:
    """The inverted indexes, each with its first slot, and BM25's view of them (see `field_statistics`)."""

    def __init__(self, schema: Schema, segments: list[tuple[int, Postings]], live: Mask, statistics: Array) -> None:
        self.segments, self.live = segments, live
        self.fields = len(schema.searched)
        self.primary = [schema.searched.index(name) for name in schema.primary]
        self.weights = np.array([schema.fields[name].weight for name in schema.searched], np.float32)
        self.has_dead = not live.all()
        self.documents, tokens = statistics
        average = np.maximum(tokens, 1) / np.maximum(self.documents, 1)
        self.saturation = (K1 * (1 - B + B * LENGTHS / average[:, None])).astype(np.float32).ravel()
        self.steps = np.arange(self.fields + 2, dtype=np.uint64)


def field_statistics(segments: Sequence[Postings], live: Mask, fields: int) -> Array:
    """For each field, how many live documents have it, and how many tokens they hold."""
    lengths = np.concatenate([np.zeros((0, fields), np.int32), *(each.lengths for each in segments)])[live]
    return np.array([np.count_nonzero(lengths, axis=0), lengths.sum(axis=0)])


class TextSearch:
    """One query's words, looked up once. Masks that it returns may include deleted documents."""

    def __init__(self, collection: Collection, text: TextQuery) -> None:
        self._collection, self._text = collection, text
        tokens = dict.fromkeys((*text.terms, *text.identifiers, *(token for each in text.phrases for token in each)))
        self._rows = {token: row for row, token in enumerate(tokens)}
        keys = keys_of(utf8(tokens))[:, None] + collection.steps
        self._bounds = [postings.bounds(keys) for _, postings in collection.segments]
        self._lists = [(*each, bounds.tolist()) for each, bounds in zip(collection.segments, self._bounds, strict=True)]
        self._identified = self._any_of(text.identifiers, [collection.fields]) if text.identifiers else None

    def matches(self) -> Mask:
        found: Mask | None = None
        for slot in self._text.required:
            said = self._any_of([way[0] for way in slot if len(way) == 1], self._collection.primary)
            for way in slot:
                if len(way) > 1:
                    said |= self._all_of(way, self._collection.primary)
            found = said if found is None else np.logical_and(found, said, out=found)
        if found is None:
            found = np.zeros(len(self._collection.live), np.bool_)
        return found if self._identified is None else found | self._identified

    def with_phrases(self, among: Mask) -> Mask:
        for phrase in self._text.phrases:
            among = among & self._all_of(phrase, range(self._collection.fields))
            if len(phrase) > 1:
                needle = b" ".join([b"", *utf8(phrase), b""])
                for first, postings in self._collection.segments:
                    documents = among[first : first + len(postings.lengths)].nonzero()[0]
                    among[documents + first] = postings.having(needle, documents)
        return among

    def scores(self, among: Mask) -> Scores:
        """Those of `among`, which are all live, that score above 0."""
        collection = self._collection
        slots, bm25, field = self._postings(among)
        touched = np.zeros(len(among), np.bool_) if self._identified is None else self._identified & among
        touched[slots] = True
        scored = touched.nonzero()[0]
        position = np.empty(len(among), np.int32)
        position[scored] = np.arange(len(scored), dtype=np.int32)
        # Field by field in memory, since numpy reduces along a short last axis slowly.
        sums = np.zeros((collection.fields, len(scored)), np.float32)
        np.add.at(sums.reshape(-1), field * np.intp(len(scored)) + position.take(slots), bm25)
        lexical = lexical_score(sums.T, collection.weights)
        if self._identified is not None:
            lexical[self._identified[scored]] += np.float32(IDENTIFIER_SCORE)
        return Scores(scored, sums.T, lexical)

    def _postings(self, among: Mask) -> tuple[Positions, Floats, Array]:
        """The slot, BM25 and field of every posting of the terms in a document of `among`."""
        collection, terms, fields = self._collection, len(self._text.terms), self._collection.fields
        if not terms or not self._lists:
            return np.zeros(0, np.intp), np.zeros(0, np.float32), np.zeros(0, np.intp)
        runs = [(first, each, slice(row[0], row[fields])) for first, each, rows in self._lists for row in rows[:terms]]
        slots = np.concatenate(
            [each.documents[run] + first if first else each.documents[run] for first, each, run in runs], dtype=np.intp
        )
        frequencies = np.concatenate([each.frequencies[run] for _, each, run in runs])
        norms = np.concatenate([each.norms[run] for _, each, run in runs])
        bounds = np.array(self._bounds)[:, :terms]
        sizes = bounds[..., 1:-1] - bounds[..., :-2]  # (segments, terms, fields)
        df = sizes
        if collection.has_dead:
            df = sizes - _sizes_within(sizes, (~collection.live.take(slots)).nonzero()[0])
        if among is not collection.live or collection.has_dead:
            kept = among.take(slots).nonzero()[0]
            slots, frequencies, norms = slots.take(kept), frequencies.take(kept), norms.take(kept)
            sizes = _sizes_within(sizes, kept)
        idf = np.log((collection.documents + 1) / (df.sum(axis=0) + 0.5)).astype(np.float32)
        tf = frequencies.astype(np.float32)
        bm25 = np.concatenate([idf.ravel()] * len(sizes)).repeat(sizes.ravel())
        bm25 *= tf
        bm25 /= tf + collection.saturation.take(norms)
        return slots, bm25, norms >> 8

    def _any_of(self, tokens: Sequence[str], fields: Sequence[int]) -> Mask:
        found = np.zeros(len(self._collection.live), np.bool_)
        for first, postings, rows in self._lists:
            own = found[first:]
            for token in tokens:
                row = rows[self._rows[token]]
                for field in fields:
                    if row[field] < row[field + 1]:
                        own[postings.documents[row[field] : row[field + 1]].astype(np.intp)] = True
        return found

    def _all_of(self, tokens: Sequence[str], fields: Sequence[int]) -> Mask:
        found = self._any_of(tokens[:1], fields)
        for token in tokens[1:]:
            found &= self._any_of([token], fields)
        return found


def _sizes_within(sizes: Array, positions: Positions) -> Array:
    """How many of the ascending `positions` fall in each of some runs that lie end to end."""
    counts = positions.searchsorted(sizes.cumsum())
    counts[1:] -= counts[:-1].copy()
    return counts.reshape(sizes.shape)
