"""Judged queries as the towers see them: each with what retrieval really returns for it."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hybridsearch.encoders.towers import Fields
from hybridsearch.judgments import Judgments
from hybridsearch.model.arrays import Floats
from hybridsearch.model.columns import Values
from hybridsearch.model.schema import Schema
from hybridsearch.search.snapshot import Snapshot
from hybridsearch.store.manifest import MAIN_ENCODER
from hybridsearch.training.examples import judged_windows

_UNJUDGED = 24  # of each query's candidates
_KNOTS = 9
_MAX_VALUES = 2000  # of each field
_MIN_DOCUMENTS = 3  # a rarer value's embedding would only memorise its products


@dataclass
class Pairs:
    """A row of `places` has a query's and a product's position. One of `labels` has their cosine, gain and weight."""

    query_ids: list[str] = field(default_factory=list)
    query_vectors: list[Floats] = field(default_factory=list)
    contexts: list[Mapping[str, Any]] = field(default_factory=list)
    products: dict[str, int] = field(default_factory=dict)
    product_vectors: list[Floats] = field(default_factory=list)
    values: list[Values] = field(default_factory=list)
    places: list[tuple[int, int]] = field(default_factory=list)
    labels: list[tuple[float, float, float]] = field(default_factory=list)


def gather(snapshot: Snapshot, judgments: Judgments, *, until: float) -> Pairs:
    """Unjudged candidates have gain 0. A sample of them carries the weight of all, which keeps the chances true."""
    pairs, random = Pairs(), np.random.default_rng(0)
    no_text = np.zeros(snapshot.manifest.layout.dimensions, np.float32)
    for judged in judged_windows(snapshot, judgments):
        candidates, grades = judged.table.candidates, judgments.grades.get(judged.query_id, {})
        weights = {at: 1.0 for at, id in enumerate(candidates.ids) if id in grades}
        if weights:
            others = [at for at in range(len(candidates)) if at not in weights]
            weights |= dict.fromkeys(random.permutation(others)[:_UNJUDGED].tolist(), max(len(others) / _UNJUDGED, 1))
            cosines = np.nan_to_num(candidates.cosine)
            for at, weight in weights.items():
                if (id := candidates.ids[at]) not in pairs.products:
                    pairs.products[id] = len(pairs.products)
                    pairs.product_vectors.append(candidates.units[at].copy())
                    pairs.values.append(candidates.values[at])
                pairs.places.append((len(pairs.query_ids), pairs.products[id]))
                trust = float(judged.labels.weights[at])
                pairs.labels.append((float(cosines[at]), grades.get(id, 0.0), weight * trust))
            pairs.query_ids.append(judged.query_id)
            pairs.query_vectors.append(candidates.query_vectors.get(MAIN_ENCODER, no_text))
            pairs.contexts.append(candidates.context)
        if time.monotonic() > until:
            break
    return pairs


def choose_fields(schema: Schema, documents: Sequence[Values]) -> Fields:
    """Every number, boolean, date, keyword and path that tells some of these documents from others."""
    numbers, keywords = {}, {}
    for name, each in schema.fields.items():
        found = [value for values in documents for value in values.get(name, ())]
        if each.numeric and found:
            knots = np.unique(np.quantile(found, np.linspace(0, 1, _KNOTS), method="nearest"))
            if len(knots) > 1:
                numbers[name] = tuple(knots.tolist())
        elif each.categorical:
            counts = Counter(found).most_common(_MAX_VALUES)
            if common := tuple(value for value, count in counts if _MIN_DOCUMENTS <= count < len(documents)):
                keywords[name] = common
    return Fields(numbers=numbers, keywords=keywords)
