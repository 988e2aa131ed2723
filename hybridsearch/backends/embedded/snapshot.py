"""One commit, as searches read it.

Three kinds of file make it up, so that a commit rewrites only what changed:

text     Segments with the postings and vectors of a run of content numbers. Laid end to end, they give every content
         a *slot*. A replaced or deleted one keeps its slot, dead, until the segment is built again.
stored   Segments with the documents and records of a run of row numbers.
table    All that is known by slot: which are live, their order by id, where they are stored, and the columns.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Self

import numpy as np
import orjson

from hybridsearch.backends.embedded.arrayfile import ArrayFile, DamagedError, Seal
from hybridsearch.backends.embedded.columns import Table
from hybridsearch.backends.embedded.keys import keys_of, locate, utf8
from hybridsearch.backends.embedded.lexical import Collection
from hybridsearch.backends.embedded.postings import Postings
from hybridsearch.backends.embedded.vectors import Vectors
from hybridsearch.model.arrays import Mask, Positions
from hybridsearch.model.filter import EVERYTHING, Filter
from hybridsearch.model.schema import Document, Schema

CURRENT = "current.json"
_FORMAT = 2  # a cache in another format is simply built again


def is_newer(listing: bytes | None) -> bool:
    """Whether a later release wrote this content of `CURRENT`."""
    with suppress(ValueError, KeyError, TypeError):
        return bool(orjson.loads(listing or b"")["format"] > _FORMAT)
    return False


class Snapshot:
    def __init__(
        self, schema: Schema, stamp: str, *, text: list[ArrayFile], stored: list[ArrayFile], table: ArrayFile
    ) -> None:
        self.stamp, self.text, self.stored, self.table = stamp, text, stored, table
        self.live: Mask = table["live"]
        self.id_ranks = table["id_ranks"]
        self._id_keys, self._id_slots, self._places = table["id_keys"], table["id_slots"], table["places"]
        self._stores = [file.data for file in stored]
        self.products = self.variants = Table(table, "products", schema, len(self.live))
        self.owners = table["owners"] if schema.has_variants else None  # each variant's slot
        if self.owners is not None:
            self.variants = Table(table, "variants", schema, len(self.owners))
        segments = list(zip(accumulate((len(file["numbers"]) for file in text), initial=0), text, strict=False))
        self.vectors = [(first, Vectors(file)) for first, file in segments]
        postings = [(first, Postings(file)) for first, file in segments]
        self.collection = Collection(schema, postings, self.live, table["statistics"])

    @classmethod
    def open(cls, folder: Path, schema: Schema, listing: bytes | None) -> Self:
        """Map the files that `listing`, the content of `CURRENT`, names."""
        try:
            named = orjson.loads(listing or b"")
            if named["format"] != _FORMAT:
                raise DamagedError(CURRENT)
            stamp, seals = (
                named["stamp"],
                [[Seal(**seal) for seal in named[kind]] for kind in ("text", "stored", "table")],
            )
        except ValueError, KeyError, TypeError:
            raise DamagedError(CURRENT) from None
        text, stored, (table,) = ([ArrayFile(folder, seal) for seal in each] for each in seals)
        return cls(schema, stamp, text=text, stored=stored, table=table)

    def listing(self) -> bytes:
        kinds = {"text": self.text, "stored": self.stored, "table": [self.table]}
        seals = {kind: [file.seal for file in files] for kind, files in kinds.items()}
        return orjson.dumps({"format": _FORMAT, "stamp": self.stamp, **seals})

    def slots(self, ids: Sequence[str]) -> Positions:
        """The slots of those of `ids` that exist, in the same order, each once."""
        if not ids:
            return np.zeros(0, np.intp)
        positions, present = locate(self._id_keys, keys_of(utf8(dict.fromkeys(ids))))
        return self._id_slots.take(positions[present]).astype(np.intp)

    def records(self, slots: Positions) -> list[bytes]:
        stores = self._stores
        return [stores[part][start:end] for part, start, end, _ in self._places.take(slots, axis=0).tolist()]

    def documents(self, slots: Positions) -> list[Document]:
        places = self._places.take(slots, axis=0).tolist()
        return [orjson.loads(self._stores[part][start:end]) for part, _, start, end in places]

    def passing(self, node: Filter) -> Mask:
        """The live documents that pass. The mask is not the caller's to change."""
        if node == EVERYTHING:
            return self.live
        return self.having_any(self.variants.passing(node)) & self.live

    def having_any(self, variants: Mask) -> Mask:
        if self.owners is None:
            return variants
        documents = np.zeros(len(self.live), np.bool_)
        documents[self.owners.compress(variants)] = True
        return documents

    def variants_of(self, documents: Mask) -> Mask:
        return documents if self.owners is None else documents.take(self.owners)

    def owners_of(self, variants: Positions) -> Positions:
        return variants if self.owners is None else self.owners.take(variants)
