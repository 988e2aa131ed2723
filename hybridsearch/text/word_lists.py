"""Look-ups in lists of words that are too long to read through for every misspelt word."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA

_MAX_NEIGHBOURS = 100


class Ranks:
    """Each word's place in a list. Sorted hashes take a sixth of the memory of a dict."""

    def __init__(self, words: Sequence[str]) -> None:
        hashes = np.fromiter(map(hash, words), np.int64, len(words))
        self._order = hashes.argsort().astype(np.int32)
        self._hashes = hashes[self._order]

    def of(self, word: str) -> int | None:
        at = self._hashes.searchsorted(key := hash(word))
        return int(self._order[at]) if at < len(self._hashes) and self._hashes[at] == key else None


class Neighbours:
    """A slip adds at most one kind of letter to a word, and takes at most one away. That rules most words out."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = np.array(sorted(filter(None, words), key=len), object)
        self._lengths, self._letters = _letters(self._words.tolist())

    def within(self, word: str, *, slips: int) -> list[tuple[str, int]]:
        """The nearest words, each with its number of slips. Two letters swapped are one."""
        start, end = self._lengths.searchsorted([len(word) - slips, len(word) + slips + 1])
        theirs, own = self._letters[start:end], _letters([word])[1][0]
        possible = (np.bitwise_count(theirs & ~own) <= slips) & (np.bitwise_count(~theirs & own) <= slips)
        words = self._words[start:end][possible].tolist()
        found = process.extract(word, words, scorer=OSA.distance, score_cutoff=slips, limit=_MAX_NEIGHBOURS)
        return [(near, count) for near, count, _ in found]


def _letters(words: Sequence[str]) -> tuple[NDArray[np.intp], NDArray[np.uint32]]:
    """Each word's length, and a bit for each of its letters. Letters that share a bit only rule fewer words out."""
    lengths = np.fromiter(map(len, words), np.intp, len(words))
    bits = np.uint32(1) << np.frombuffer("".join(words).encode("utf-32-le"), "<u4") % 32
    return lengths, np.bitwise_or.reduceat(bits, lengths.cumsum() - lengths)
