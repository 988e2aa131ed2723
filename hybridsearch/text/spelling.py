"""Spelling correction from the catalogue's own words.

A noisy channel: a word that is neither the catalogue's nor an everyday one becomes the candidate with the highest
P(candidate | its neighbours) * P(the slips that turn it into what was typed), if that beats the chance of typing those
letters at random. So `dril` is corrected and `qzxt` is not, even where one rare product is one letter away.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Protocol

from rapidfuzz.distance import OSA

from hybridsearch.text.analysis import LETTER, Analyser, fold
from hybridsearch.text.word_lists import Neighbours, Ranks

MAX_CORRECTIONS = 6  # unknown words looked up in one query
_SHORTEST = 3
_SHORTEST_FOR_TWO_SLIPS = 6
_SHORTEST_FOR_THREE_SLIPS = 10  # and only if no word is nearer
_LONGEST = 30

# Given that a word has a slip, the chance of one particular slip of each kind.
_DOUBLING = math.log(0.05)  # a double letter typed once, or a single one twice
_DROP_OR_SWAP = math.log(0.03)  # also a dropped space
_VOWEL = math.log(0.006)
_OTHER = math.log(0.001)
_RANDOM_LETTER = math.log(1 / 26)
_FURTHER_SLIP = math.log(0.2)

# Past this rank a language's list holds rare words (`cashews`) among common misspellings (`vaccum`), and frequency
# falls with the square of rank. A word there competes with its corrections at ten times its frequency, since only
# about one word in ten has a slip.
_EVERYDAY = 50_000
_LAST_EVERYDAY = math.log(10 * 3e-7)

_WORD = re.compile(rf"(?<![\w'’])(?:{LETTER}|[\u0300-\u036f])+(?!\w)")
_CODE_OR_PHRASE = re.compile(r'(?<!\S)"[^"]+"|(?<!\S)[^\s\d]{0,4}\d\S{0,4}(?!\S)|(?<!\S)(?=\S*\d)(?=\S*[_/.#])\S+')
_DOUBLES = re.compile(r"(.)\1+")


class Vocabulary(Protocol):
    words: Counter[str]
    accented: Counter[str]
    tokens: Counter[str]
    language: str

    def pair_count(self, first: str, second: str) -> int: ...


class Speller:
    def __init__(self, vocabulary: Vocabulary, analyser: Analyser, *, also_real: Iterable[str] = ()) -> None:
        self._vocabulary = vocabulary
        self._token = analyser.token
        self._also_real = frozenset(also_real)
        self._total = max(vocabulary.words.total(), 1)

    def in_catalogue(self, word: str) -> bool:
        return word in self._vocabulary.words or self._token(word) in self._vocabulary.tokens

    def is_real(self, word: str) -> bool:
        """Whether the word is the catalogue's or the language's, however rare."""
        return self.in_catalogue(word) or word in self._also_real or self._ranks.of(word) is not None

    def correct(self, text: str) -> str:
        """`text` with its misspelt words replaced. Real words, numbers, codes and quoted phrases stay as they are."""
        found = list(_WORD.finditer(text))
        words = [fold(match[0]) or match[0] for match in found]
        unknown = [at for at, word in enumerate(words) if not (self.in_catalogue(word) or word in self._also_real)]
        if not unknown:
            return text
        kept = [match.span() for match in _CODE_OR_PHRASE.finditer(text)]
        edits: list[tuple[int, int, str]] = []
        for at in unknown[:MAX_CORRECTIONS]:
            start, end = found[at].span()
            if any(left <= start < right for left, right in kept) or (edits and start < edits[-1][1]):
                continue
            if (as_typed := self._chance_as_typed(words[at])) == 0:
                continue
            for left in (at - 1, at):  # a stray space: `condi tioner`
                if 0 <= left < len(words) - 1 and not (edits and found[left].start() < edits[-1][1]):
                    joined = words[left] + words[left + 1]
                    if joined in self._vocabulary.words and text[found[left].end() : found[left + 1].start()] == " ":
                        edits.append((found[left].start(), found[left + 1].end(), joined))
                        break
            else:
                if better := self._best(words[at], as_typed, words[at - 1 : at] if at else [], words[at + 1 : at + 2]):
                    words[at] = better.split()[-1]
                    edits.append((start, end, better))
        for start, end, better in reversed(edits):
            text = text[:start] + self.written(better) + text[end:]
        return text

    def written(self, words: str) -> str:
        """Folded words, with the accents that the catalogue mostly gives them."""
        return " ".join(self._spellings.get(word, word) for word in words.split())

    def splits(self, word: str) -> Iterator[tuple[str, str, int]]:
        """The ways to cut `word` into two that the catalogue writes side by side, and how often it does."""
        words = self._vocabulary.words
        for at in range(1, min(len(word), _LONGEST) - 1):
            first, second = word[:at], word[at:]
            if first in words and second in words:
                count = self._vocabulary.pair_count(self._token(first), self._token(second))
                if count:
                    yield first, second, count

    def _chance_as_typed(self, word: str) -> float:
        """The log of the chance that a word which the catalogue lacks is meant as it is; 0 for an everyday word."""
        if (rank := self._ranks.of(word)) is None:
            return _RANDOM_LETTER * len(word)
        return 0 if rank < _EVERYDAY else _LAST_EVERYDAY + 2 * math.log(_EVERYDAY / rank)

    def _best(self, word: str, as_typed: float, before: list[str], after: list[str]) -> str | None:
        if not _SHORTEST <= len(word) <= _LONGEST:
            return None
        options = [(math.log(n / self._total) + _DROP_OR_SWAP, f"{a} {b}") for a, b, n in self.splits(word)]
        found = self._neighbours.within(word, slips=2 if len(word) >= _SHORTEST_FOR_TWO_SLIPS else 1)
        if not (found or options) and len(word) >= _SHORTEST_FOR_THREE_SLIPS:
            found = [(near, count) for near, count in self._neighbours.within(word, slips=3) if near[:3] == word[:3]]
        options += [(self._likelihood(near, before, after) + _slips(near, word, count), near) for near, count in found]
        score, best = max(options, default=(-math.inf, ""))
        return best if score > as_typed else None

    def _likelihood(self, word: str, before: list[str], after: list[str]) -> float:
        token, tokens, pair_count = self._token(word), self._vocabulary.tokens, self._vocabulary.pair_count
        # Shoppers often put words the other way round from the catalogue, so that order counts too, for less.
        beside = [
            (pair_count(*pair) + 0.25 * pair_count(*reversed(pair))) / (tokens[other] + 1)
            for other, pair in (
                *((other, (other, token)) for other in map(self._token, before)),
                *((other, (token, other)) for other in map(self._token, after)),
            )
        ]
        return math.log(self._vocabulary.words[word] / self._total + sum(beside))

    @cached_property
    def _spellings(self) -> dict[str, str]:
        counts = ((fold(word), word, count) for word, count in self._vocabulary.accented.items())
        return {plain: word for plain, word, count in counts if 2 * count > self._vocabulary.words[plain]}

    @cached_property
    def _ranks(self) -> Ranks:
        return Ranks(self._vocabulary.language.split())

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours([word for word, _ in self._vocabulary.words.most_common()])


def _slips(meant: str, typed: str, count: int) -> float:
    """The log of the chance of typing `typed` for `meant`, which is `count` edits away."""
    further = _FURTHER_SLIP * (count - 1)
    doublings = max(count - OSA.distance(_DOUBLES.sub(r"\1", meant), _DOUBLES.sub(r"\1", typed)), 0)
    missing, extra = Counter(meant) - Counter(typed), Counter(typed) - Counter(meant)
    wrong = min(extra.total(), count - doublings)
    vowels = missing and set(missing + extra) <= set("aeiouy")
    rest = count - doublings - wrong
    return further + doublings * _DOUBLING + wrong * (_VOWEL if vowels else _OTHER) + rest * _DROP_OR_SWAP
