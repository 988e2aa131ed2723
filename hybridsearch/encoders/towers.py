"""The two-tower model, in numpy. Both towers start from the main encoder's vector, so no text is encoded twice.

    tower(vector, fields) = unit(linear(relu(linear(vector) + the weighted sum of the fields' embeddings)))
    click                 = sigmoid(linear(relu(linear([query tower * product tower, the main cosine]))))

The product tower's fields are the document's. The query tower's are the keys of the context that are named like one.
"""

import io
import zipfile
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
import orjson

from hybridsearch.encoders.spec import EncoderSpec
from hybridsearch.encoders.vectors import unit_rows
from hybridsearch.model.arrays import Floats, Positions
from hybridsearch.model.columns import Values, liked_values
from hybridsearch.model.errors import EncoderError
from hybridsearch.model.settings import Settings

FORMAT = 1
_VALUES_A_FIELD = 16  # of one document


class Fields(Settings):
    """Which embedding each value has. One that is missing, unseen or of another type than in training has none.

    numbers   Each field's knots, ascending. A number mixes the embeddings of the knots on either side of it.
    keywords  Each field's values. Several give the mean of their embeddings.
    """

    numbers: dict[str, tuple[float, ...]]
    keywords: dict[str, tuple[str, ...]]

    @property
    def embeddings(self) -> int:
        return sum(map(len, (self.numbers | self.keywords).values()))

    def bags(self, documents: Sequence[Values]) -> tuple[Positions, Floats]:
        """For each document, a row of embeddings' numbers and a row of their weights, padded with weight 0."""
        bags = [list(self._bag(values)) for values in documents]
        shape = len(bags), max([1, *map(len, bags)])
        rows, weights = np.zeros(shape, np.intp), np.zeros(shape, np.float32)
        for at, bag in enumerate(bags):
            if bag:
                rows[at, : len(bag)], weights[at, : len(bag)] = zip(*bag, strict=True)
        return rows, weights

    def liked(self, context: Mapping[str, Any]) -> Values:
        """A search's context as a document: `{"brand": "Arvo"}` or `{"brand": ["Arvo", "Corvid"]}`."""
        return {name: sorted(liked_values(context[name])) for name in self.keywords if context.get(name) is not None}

    def _bag(self, values: Values) -> Iterator[tuple[int, float]]:
        for name, knots in self.numbers.items():
            if isinstance(number := values.get(name, (None,))[0], int | float):
                low = min(max(bisect_right(knots, number), 1), len(knots) - 1) - 1
                share = min(max((number - knots[low]) / (knots[low + 1] - knots[low]), 0), 1)
                yield self._firsts[name] + low, 1 - share
                yield self._firsts[name] + low + 1, share
        for name, rows in self._rows.items():
            known = [rows[value] for value in values.get(name, ()) if value in rows][:_VALUES_A_FIELD]
            yield from ((row, 1 / len(known)) for row in known)

    @cached_property
    def _firsts(self) -> dict[str, int]:
        fields = self.numbers | self.keywords
        return dict(zip(fields, accumulate(map(len, fields.values()), initial=0), strict=False))

    @cached_property
    def _rows(self) -> dict[str, dict[str, int]]:
        return {
            name: {value: row for row, value in enumerate(values, self._firsts[name])}
            for name, values in self.keywords.items()
        }


class TowerRecipe(Settings):
    format: int = FORMAT
    encoder: EncoderSpec  # whose vectors both towers read
    fields: Fields
    fitted: tuple[str, ...] = ()  # hashes of the queries that it learned from


@dataclass(frozen=True)
class Towers:
    recipe: TowerRecipe
    weights: Mapping[str, Floats]  # named as in training's network

    @property
    def dimensions(self) -> int:
        return len(self.weights["product.out.bias"])

    def product_vectors(self, vectors: Floats, documents: Sequence[Values]) -> Floats:
        return self._tower("product", vectors, documents)

    def query_vector(self, vector: Floats | None, context: Mapping[str, Any]) -> Floats:
        """`vector` is None for an empty query."""
        vector = np.zeros(self.recipe.encoder.dimensions, np.float32) if vector is None else vector
        row: Floats = self._tower("query", vector[None], [self.recipe.fields.liked(context)])[0]
        return row

    def clicks(self, query: Floats, products: Floats, cosines: Floats) -> Floats:
        """The chance of a click on each product."""
        inputs = np.column_stack([unit_rows(products) * query, np.nan_to_num(cosines)])
        logits = self._linear("scorer.out", self._linear("scorer.hidden", inputs).clip(0))[:, 0]
        chances: Floats = np.exp(-np.logaddexp(0, -logits))
        return chances

    def to_bytes(self) -> bytes:
        out = io.BytesIO()
        recipe = np.frombuffer(self.recipe.model_dump_json().encode(), np.uint8)
        np.savez_compressed(out, allow_pickle=False, recipe=recipe, **self.weights)
        return out.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, *, origin: str) -> Self:
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as file:
                weights = dict(file)
            recipe = orjson.loads(weights.pop("recipe").tobytes())
            found = recipe["format"]
        except KeyError, ValueError, zipfile.BadZipFile, zlib.error:
            raise EncoderError(f"{origin} is not a two-tower model, or is damaged; run hybridsearch tower") from None
        if found > FORMAT:
            raise EncoderError(
                f"{origin} has format {found} and this release reads up to {FORMAT}; upgrade hybridsearch"
            )
        return cls(TowerRecipe.parse(recipe, origin=origin), weights)

    def _tower(self, side: str, vectors: Floats, documents: Sequence[Values]) -> Floats:
        rows, shares = self.recipe.fields.bags(documents)
        fields = (self.weights[f"{side}.fields.weight"][rows] * shares[..., None]).sum(axis=1)
        hidden = self._linear(f"{side}.text", unit_rows(vectors)) + fields
        return unit_rows(self._linear(f"{side}.out", hidden.clip(0)))

    def _linear(self, layer: str, inputs: Floats) -> Floats:
        # Unlike a matrix product, this starts no threads, and gives a row the same result in any batch.
        outputs: Floats = np.vecdot(inputs[:, None], self.weights[f"{layer}.weight"]) + self.weights[f"{layer}.bias"]
        return outputs
