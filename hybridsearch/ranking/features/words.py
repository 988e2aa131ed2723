"""Which of the query's words a candidate has, and where. Places are counted in characters of the analysed title."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from hybridsearch.model.arrays import Floats
from hybridsearch.ranking.candidates import Candidates
from hybridsearch.ranking.features.protocol import Formula
from hybridsearch.ranking.features.scores import share_of_best, z_score

_MAX_PAIRS = 8


def word_features() -> Iterator[Formula]:
    yield Formula("words.coverage", lambda c: c.overlap.coverage)
    yield Formula("words.coverage_of_best", lambda c: share_of_best(c, c.overlap.coverage))
    yield Formula("z.coverage", lambda c: z_score(c, c.overlap.coverage))
    yield Formula("words.all", lambda c: c.overlap.all_words)
    yield Formula("words.share", lambda c: c.overlap.share(np.ones_like(c.overlap.idf)))
    yield Formula("words.numbers", _numbers)
    yield Formula("words.pairs", _pairs)
    yield Formula("words.first_at", lambda c: _place(c, 0))
    yield Formula("words.last_at", lambda c: _place(c, -1))
    yield Formula("words.last_to_head", lambda c: c.overlap.heads - _place(c, -1))
    yield Formula("words.latest_to_head", lambda c: c.overlap.heads - np.fmax.reduce(c.overlap.places, initial=np.nan))
    yield Formula("words.earliest_at", lambda c: np.fmin.reduce(c.overlap.places, initial=np.nan))
    yield Formula("words.span", _span)
    yield Formula("words.full_matches", lambda c: np.count_nonzero(c.overlap.all_words[: c.window or None]))
    yield Formula("title.length", lambda c: c.overlap.lengths)
    yield Formula("query.length", lambda c: len(c.query.tokens))
    yield Formula("query.idf", lambda c: c.overlap.idf.sum())


def _place(candidates: Candidates, word: int) -> Floats:
    places = candidates.overlap.places
    place: Floats = places[word] if len(places) else np.full(len(candidates), np.nan, np.float32)
    return place


def _span(candidates: Candidates) -> ArrayLike:
    places = candidates.overlap.places
    span: Floats = np.fmax.reduce(places, initial=np.nan) - np.fmin.reduce(places, initial=np.nan)
    return span


def _numbers(candidates: Candidates) -> ArrayLike:
    """The share of the query's numbers that a candidate has."""
    numbers = [slot[0][0][0].isdigit() for slot in candidates.query.lexical.required]
    return candidates.overlap.share(np.array(numbers, np.float32)) if any(numbers) else np.nan


def _pairs(candidates: Candidates) -> ArrayLike:
    """The share of the query's neighbouring words that are neighbours in a candidate too."""
    pairs = list(pairwise(candidates.query.tokens))[:_MAX_PAIRS]
    if not pairs:
        return np.nan
    offsets = np.array([candidates.overlap.find(" ".join(pair)) for pair in pairs])
    return (offsets >= 0).sum(axis=0) / len(pairs)
