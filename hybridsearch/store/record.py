"""The record: all that ranking needs of a document, in a few hundred bytes that come back with every candidate.

    version byte | each encoder's int8 vector | JSON [id, identifiers, each primary field's tokens] | LF | JSON values

Tokens and identifiers are joined by spaces, with one more at each end, so that `" drill " in tokens` finds a whole one.
The values come last and apart, since most searches never parse them.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import orjson

from hybridsearch.model.arrays import Bytes
from hybridsearch.model.columns import Values
from hybridsearch.model.errors import LocationError
from hybridsearch.model.schema import Schema
from hybridsearch.store.analysed import Analysed

VERSION = 1
_DAMAGED = "the index holds a damaged record; rebuild it with hybrid-index --rebuild"
_NEWER = f"a record is newer than version {VERSION}, or damaged; upgrade hybridsearch, or run hybrid-index --rebuild"


def write_record(schema: Schema, analysed: Analysed, vectors: Sequence[Bytes]) -> bytes:
    """`vectors` are in the order of the manifest's encoders."""
    lists = [analysed.identifiers, *(analysed.tokens.get(name, ()) for name in schema.primary)]
    text = [analysed.document["id"], *(f" {' '.join(tokens)} " for tokens in lists)]
    values = analysed.values.copy()
    del values["id"]
    packed = b"".join(vector.tobytes() for vector in vectors)
    return b"%c%b%b\n%b" % (VERSION, packed, orjson.dumps(text), orjson.dumps(values))


class Records:
    """Several records, read into columns."""

    def __init__(self, records: Sequence[bytes], schema: Schema, dimensions: Mapping[str, int]) -> None:
        start = 1 + sum(dimensions.values())
        try:
            joined = b"".join([record[:start] for record in records])
            fixed = np.frombuffer(joined, np.int8).reshape(len(records), start)
            rows = orjson.loads(b"[%b]" % b",".join([record[start : record.index(10, start)] for record in records]))
            columns = list(zip(*rows, strict=True)) or [()] * (2 + len(schema.primary))
            if (fixed[:, 0] != VERSION).any() or len(columns) != 2 + len(schema.primary):
                raise ValueError
        except ValueError, TypeError:
            is_newer = any(record[:1] > bytes([VERSION]) for record in records)
            raise LocationError(_NEWER if is_newer else _DAMAGED) from None
        self.raw, self._start = records, start
        self.ids: Sequence[str] = columns[0]
        self.identifiers: Sequence[str] = columns[1]
        self.tokens: dict[str, Sequence[str]] = dict(zip(schema.primary, columns[2:], strict=True))
        self.vectors: dict[str, Bytes] = {}
        at = 1
        for name, size in dimensions.items():
            self.vectors[name] = fixed[:, at : at + size]
            at += size

    def take(self, positions: list[int]) -> Self:
        """Some of the records, in a new order."""
        taken = object.__new__(type(self))
        taken._start, taken.raw = self._start, [self.raw[at] for at in positions]
        taken.ids = [self.ids[at] for at in positions]
        taken.identifiers = [self.identifiers[at] for at in positions]
        taken.tokens = {name: [column[at] for at in positions] for name, column in self.tokens.items()}
        taken.vectors = {name: vectors.take(positions, axis=0) for name, vectors in self.vectors.items()}
        return taken

    @cached_property
    def values(self) -> list[Values]:
        tails = [record[record.index(10, self._start) :] for record in self.raw]
        try:
            rows: list[Values] = orjson.loads(b"[%b]" % b",".join(tails))
            for own, row in zip(self.ids, rows, strict=True):
                row["id"] = [own]
        except ValueError, TypeError:
            raise LocationError(_DAMAGED) from None
        return rows
