"""Features that need a vocabulary from training: keyword fields as categories, and the caller's context."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Self

from numpy.typing import ArrayLike

from hybridsearch.model.columns import Values, liked_values
from hybridsearch.model.schema import Schema
from hybridsearch.model.settings import Settings
from hybridsearch.ranking.candidates import Candidates
from hybridsearch.ranking.features.protocol import Formula

_MAX_VALUES = 64
_MIN_COUNT = 10
_MAX_CONTEXT_KEYS = 50
_NOT_SIGNALS = ("user", "session", "now")


class Vocabularies(Settings):
    """A value becomes its place in its vocabulary, and one outside it is missing.

    fields   `category.<field>`: its first value. Values rise in mean gain, so one split parts good from bad.
    labels   `context.<key>`, for a key that holds a string.
    numbers  `context.<key>`, for a key that holds a number.
    likes    `context.<field>.match`, for a key named like a field: whether the candidate has one of its values.
    """

    fields: dict[str, tuple[str, ...]] = {}
    labels: dict[str, tuple[str, ...]] = {}
    numbers: tuple[str, ...] = ()
    likes: tuple[str, ...] = ()

    @classmethod
    def fit(cls, schema: Schema, graded: Iterable[tuple[Values, float]], contexts: Iterable[Mapping[str, Any]]) -> Self:
        keywords = [name for name, field in schema.fields.items() if field.categorical]
        fields: dict[str, Counter[str]] = defaultdict(Counter)
        gains: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for values, gain in graded:
            for name in values.keys() & keywords:
                fields[name][values[name][0]] += 1
                gains[name][values[name][0]] += gain
        labels: dict[str, Counter[str]] = defaultdict(Counter)
        keys, numeric = Counter[str](), set()
        for context in contexts:
            for key in context.keys() - _NOT_SIGNALS:
                keys[key] += 1
                if isinstance(value := context[key], str):
                    labels[key][value] += 1
                elif isinstance(value, int | float):
                    numeric.add(key)
        common = sorted(sorted(keys), key=keys.__getitem__, reverse=True)[:_MAX_CONTEXT_KEYS]
        return cls(
            fields={
                name: tuple(sorted(kept, key=lambda value: gains[name][value] / fields[name][value]))
                for name, kept in _commonest({name: fields[name] for name in keywords}).items()
            },
            labels=_commonest({key: labels[key] for key in common if key not in numeric}),
            numbers=tuple(key for key in common if key in numeric),
            likes=tuple(key for key in common if key in keywords),
        )

    def features(self) -> Iterator[Formula]:
        for name, values in self.fields.items():
            yield Formula(f"category.{name}", partial(_category, name, _codes(values)))
        for key, values in self.labels.items():
            yield Formula(f"context.{key}", partial(_label, key, _codes(values)))
        for key in self.numbers:
            yield Formula(f"context.{key}", partial(_number, key))
        for key in self.likes:
            yield Formula(f"context.{key}.match", partial(_liked, key))


def _commonest(counts: Mapping[str, Counter[str]]) -> dict[str, tuple[str, ...]]:
    kept = {name: [v for v, n in each.most_common(_MAX_VALUES) if n >= _MIN_COUNT] for name, each in counts.items()}
    return {name: tuple(values) for name, values in kept.items() if len(values) > 1}


def _codes(values: tuple[str, ...]) -> dict[str | None, int]:
    return {value: code for code, value in enumerate(values)}


def _category(field: str, codes: dict[str | None, int], candidates: Candidates) -> ArrayLike:
    return [codes.get(values.get(field, (None,))[0], math.nan) for values in candidates.values]


def _label(key: str, codes: dict[str | None, int], candidates: Candidates) -> float:
    value = candidates.context.get(key)
    return codes.get(value, math.nan) if isinstance(value, str) else math.nan


def _number(key: str, candidates: Candidates) -> float:
    value = candidates.context.get(key)
    return value if isinstance(value, int | float) and abs(value) < 1e38 else math.nan


def _liked(field: str, candidates: Candidates) -> ArrayLike:
    value = candidates.context.get(field)
    liked = liked_values(value)
    return math.nan if value is None else [not liked.isdisjoint(own.get(field, ())) for own in candidates.values]
