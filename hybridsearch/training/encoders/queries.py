"""Queries drawn from a document's own fields, as a shopper might type them. They cost next to nothing."""

import re
from collections import Counter

import numpy as np

from hybridsearch.model.schema import PATH_SEPARATOR
from hybridsearch.text.analysis import split_words
from hybridsearch.training.encoders.corpus import Corpus

_PASSAGE_WORDS = 90  # about what training's token limit leaves of a text
_ENCODED_WORDS = 180  # about what the default encoder reads
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?![a-z\d])|(?<=[。！？])")
_UNSPACED_RUN = 12  # a longer "word" outside ASCII is taken for a script without spaces
_SENTENCE_SHARE = _TERMS_SHARE = 1 / 3


def words_of(text: str) -> list[str]:
    words: list[str] = []
    for word in text.split():
        unspaced = len(word) > _UNSPACED_RUN and min(word) > "\u0e00"
        words += [word[at : at + 2] for at in range(0, len(word), 2)] if unspaced else [word]
    return words


def passage(text: str, words: int = _PASSAGE_WORDS) -> str:
    """The beginning of a text."""
    return " ".join(text.split(maxsplit=words)[:words])


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence]


def draw_query(corpus: Corpus, at: int, random: np.random.Generator) -> str:
    """A few of the title's words, perhaps after a brand or category. From prose, also a sentence or a few terms."""
    title = corpus.titles[at] or passage(corpus.texts[at])
    prose = sentences(passage(corpus.texts[at], _ENCODED_WORDS).removeprefix(title).strip())
    if len(prose) > 1 and (kind := random.random()) < _SENTENCE_SHARE + _TERMS_SHARE:
        if kind < _TERMS_SHARE:
            return " ".join(_terms(corpus, at, random)) or title
        words = words_of([title, *prose][random.integers(len(prose) + 1)])
        return " ".join(_some(words, int(random.integers(6, 16)), random))
    words = [word.strip(",.:;()") for word in words_of(title.lower()) if word not in corpus.lexicon.stop_words]
    count = int(random.integers(1, 6))
    start = random.integers(max(len(words) - count, 0) + 1)
    words = _some(words, count, random) if random.random() < 0.5 else words[start : start + count]
    if (keywords := corpus.keywords[at]) and random.random() < 0.3:
        keyword = keywords[random.integers(len(keywords))].rpartition(PATH_SEPARATOR)[2].lower()
        words = [keyword, *(word for word in words if word not in keyword.split())]
    return " ".join(words) or title


def _terms(corpus: Corpus, at: int, random: np.random.Generator) -> list[str]:
    """Words that the document has often and others seldom."""
    lexicon = corpus.lexicon
    counts = Counter(word for word in split_words(corpus.texts[at]) if word in lexicon.words)
    words, holders = list(counts), np.array([lexicon.words[word] for word in counts])
    weights = np.sqrt(list(counts.values())) * np.log((lexicon.documents + 1) / holders) ** 2
    drawn = (random.exponential(size=len(words)) / weights).argsort()[: random.integers(1, 5)]
    return [words[each] for each in sorted(drawn)]


def _some(words: list[str], count: int, random: np.random.Generator) -> list[str]:
    return [words[at] for at in sorted(random.permutation(len(words))[:count])]
