"""JSON as numbered records: a list, JSON Lines, or one object that holds the list."""

import json
import re
from collections.abc import Iterator
from itertools import chain, count
from typing import Any, TextIO

import orjson

from hybridsearch.model.errors import InputError
from hybridsearch.sources.limits import MAX_LOADED_BYTES, too_large_to_load
from hybridsearch.sources.names import IDS, words

CHUNK_CHARS = 2**20
_MAX_RECORD_CHARS = 2**26
_GAP = re.compile(r"[\s,]*")


def objects(line: str, number: int, stream: TextIO, name: str) -> Iterator[tuple[int, Any]]:
    """JSON Lines, or one object that holds the list of products. `line` is the first, and has been read already."""
    try:
        first = _loads(line, name, number)
    except InputError:
        first = _loads(line + stream.read(MAX_LOADED_BYTES), name, number)
    numbered = ((at, line) for at, line in enumerate(stream, number + 1) if not line.isspace())
    rest = ((number, _loads(line, name, number)) for number, line in numbered)
    if (second := next(rest, None)) is not None:
        return chain([(number, first), second], rest)
    lists = [key for key, value in first.items() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if lists and {*IDS, "variants"}.isdisjoint(map(words, first)):
        return enumerate(max((first[key] for key in lists), key=len), 1)
    return iter([(number, first)])


def _loads(text: str, name: str, line: int) -> Any:
    if len(text) >= MAX_LOADED_BYTES:
        raise InputError(f"{name}, line {line}: {too_large_to_load('one JSON object')}")
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        try:
            return json.loads(text.rstrip(), strict=False)  # Python writes NaN, which is not strictly JSON
        except json.JSONDecodeError as error:
            if error.msg == "Extra data" and error.doc.startswith("{", error.pos):
                raise InputError(
                    f"{name}, line {line + error.lineno - 1}: a second object begins; "
                    "put the objects in a list, or each on one line of its own"
                ) from None
            raise _broken(name, f"line {line + error.lineno - 1}", error.msg) from None
        except RecursionError, ValueError:
            raise _broken(name, f"line {line}", "too deep or too long a value") from None


def array_items(text: str, stream: TextIO, name: str) -> Iterator[tuple[int, Any]]:
    """The items after an opening bracket, with only a chunk of the file in memory."""
    decode, at = json.JSONDecoder(strict=False).raw_decode, 0
    for position in count(1):
        while True:
            at = gap.end() if (gap := _GAP.match(text, at)) else at
            if text.startswith("]", at):
                if (text[at + 1 :] + stream.read(CHUNK_CHARS)).strip():
                    raise _broken(name, f"item {position}", "more text after the list's end")
                return
            try:
                record, at = decode(text, at)
                break
            except (RecursionError, ValueError) as error:
                more = stream.read(max(CHUNK_CHARS, len(text) - at))
                if not more or len(text) - at > _MAX_RECORD_CHARS:
                    raise _broken(name, f"item {position}", getattr(error, "msg", "too deep a value")) from None
                text, at = text[at:] + more, 0
        yield position, record


def _broken(name: str, where: str, fault: str) -> InputError:
    return InputError(f"{name}, {where}: not JSON ({fault}); the file is damaged or cut short, so export it again")
