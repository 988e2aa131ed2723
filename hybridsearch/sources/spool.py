"""Rows kept on disk between passes, so that memory stays flat however long the catalogue is."""

import tempfile
from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np
import orjson

from hybridsearch.model.errors import InputError
from hybridsearch.sources.limits import too_large

Entry = list[Any]  # [line, id, body]: the body is a document, a reason for rejecting it, or None if it is withheld

_BATCH_BYTES = 2**16
_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS


class Spool:
    """A nameless temporary file of JSON lines. Whatever goes in comes out as plain JSON values."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=2**20)  # noqa: SIM115 (closed by `close`)

    def add(self, line: int, id: str | None, body: Any, max_bytes: int | None = None) -> bool:
        """Returns False if a reason for rejecting `body` was written in its place."""
        try:
            data = orjson.dumps((line, id, body), _plain, _OPTIONS)
        except orjson.JSONEncodeError as error:
            named = body.get("id") if isinstance(body, Mapping) else None
            id = id or (str(named).encode(errors="replace").decode() if isinstance(named, str | int) else None)
            return not self.add(line, id, _not_json(error))
        if max_bytes and len(data) > max_bytes and (size := len(orjson.dumps(body))) > max_bytes:
            return not self.add(line, id, too_large(size))
        try:
            self._file.write(data)
        except OSError as error:
            raise InputError(f"cannot write a temporary file: {error.strerror}; set TMPDIR to a larger disk") from None
        return True

    def batches(self) -> Iterator[list[Entry]]:
        offset = 0
        while True:
            self._file.seek(offset)  # another reader may have moved it
            if not (lines := self._file.readlines(_BATCH_BYTES)):
                return
            offset = self._file.tell()
            yield orjson.loads(b"[%b]" % b",".join(lines))

    def __iter__(self) -> Iterator[Entry]:
        for batch in self.batches():
            yield from batch

    def close(self) -> None:
        self._file.close()


def plain_json(value: Any) -> Any:
    """`value` as it would come out of a spool."""
    try:
        return orjson.loads(orjson.dumps(value, _plain, _OPTIONS))
    except orjson.JSONEncodeError as error:
        raise InputError(_not_json(error)) from None


def _not_json(error: Exception) -> str:
    return f"it cannot be written as JSON ({error.__cause__ or error}); convert the value"


def _plain(value: Any) -> Any:
    """The JSON value for what databases, numpy and pandas hand out."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == value.to_integral() else float(value)
    if isinstance(value, np.float32):
        return float(str(value))  # the shortest decimal that gives it
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, tuple):
        return list(value)
    if hasattr(value, "tolist"):
        return value.astype("datetime64[us]").tolist() if getattr(value.dtype, "kind", "") == "M" else value.tolist()
    raise TypeError(f"a value of type {type(value).__name__}")
