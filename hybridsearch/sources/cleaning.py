"""A record becomes a clean document: each value in its field's type, and nothing empty or private."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Protocol

import orjson

from hybridsearch.model.errors import InputError, hint
from hybridsearch.model.schema import MAX_ID_BYTES, VARIANTS, Document, Field, Schema
from hybridsearch.sources.limits import MAX_DEPTH, MAX_DOCUMENT_BYTES, MAX_VARIANTS, too_large
from hybridsearch.sources.names import role
from hybridsearch.sources.notation import AmbiguityError, Notation
from hybridsearch.sources.spool import plain_json
from hybridsearch.sources.values import as_text, parse_boolean, parse_path, plain_text, split_list
from hybridsearch.sources.variants import summarise

_Parser = Callable[[str], Any]  # gives None for a stray value, and "" for an empty one
_REMEMBERED = 2**14  # values for each column
_EMPTY: tuple[Any, ...] = (None, "", [], {})


class Enricher(Protocol):
    def __call__(self, document: Document, /) -> Mapping[str, Any] | None:
        """The fields to add to a clean document."""


class Cleaner:
    """Cleans records under one set of fields, and counts the stray values that it leaves out.

    strict   A stray value is an error: in a patch, leaving it out would drop the very change that was asked for.
    partial  Records are patches, in which None removes a field.
    """

    def __init__(
        self,
        fields: Mapping[str, Field],
        notations: Mapping[str, Notation],
        *,
        strict: bool = False,
        partial: bool = False,
    ) -> None:
        self.missing: Counter[str] = Counter()
        self._fields, self._notations, self._strict, self._partial = fields, notations, strict, partial
        self._parsers: dict[str, _Parser] = {}  # made on first use, since a patch has few of the fields

    def document(self, id: str, record: Document) -> Document:
        """Takes `record` apart. Keys come out sorted, so that equal documents have equal bytes."""
        variants = record.pop(VARIANTS, ...)
        document = self._object(record, {"id": id}, "", 1, self._partial)
        if variants is ... or not (variants or self._partial):
            return document
        if len(variants or ()) > MAX_VARIANTS:
            raise InputError(f"it has {len(variants):,} variants and the limit is {MAX_VARIANTS:,}; split the product")
        variants = list(filter(None, map(self._variant, variants or ())))
        if self._partial:  # the old variants' summary goes with them
            stale = dict.fromkeys(name for name, field in self._fields.items() if field.variant and "." not in name)
            return (stale if variants else {}) | document | {VARIANTS: variants or None}
        return summarise(document, variants, self._fields) if variants else document

    def _variant(self, variant: Document) -> Document:
        variant.pop(VARIANTS, None)
        id = as_text(variant.pop("id", None)).strip()
        return self._object(variant, {"id": id} if id else {}, "", 3, False)

    def _object(self, record: Document, into: Document, prefix: str, depth: int, keep_none: bool) -> Document:
        parsers = self._parsers
        for key in sorted(record):
            value, name = record[key], prefix + key
            # Nearly every value takes this short way.
            if type(value) is str and name in parsers:
                try:
                    if (parsed := parsers[name](value)) is not None and parsed != "":
                        into[key] = parsed
                        continue
                except AmbiguityError:
                    pass  # raised again below, with the field's name
            if (parsed := self._value(name, value, depth, keep_none)) not in _EMPTY:
                into[key] = parsed
            elif keep_none and parsed != {} and (name in self._fields or value is None):
                into[key] = None
        return into

    def _value(self, name: str, value: Any, depth: int, keep_none: bool) -> Any:
        if value in _EMPTY or (isinstance(value, str) and value.isspace()):
            return None
        field = self._fields.get(name)
        # A name may hold a value in some documents, and an object with fields of its own in others.
        if isinstance(value, dict) and (field is None or self._has_parts(name, field)):
            return self._object(value, {}, f"{name}.", _deeper(depth), keep_none)
        if field is None:
            if isinstance(value, list) and not any(as_text(item).strip() for item in value):
                return None
            raise InputError(f"{name!r} is not a field of the schema; {hint(name, self._fields)}")
        if field.type in ("private", "stored"):
            return _stored(value, depth) if field.type == "stored" else None
        notation = self._notations.get(name) or Notation(decimal=".")
        if notation.listed and isinstance(value, str) and field.type in ("keyword", "path", "identifier"):
            value = split_list(value)
        if not isinstance(value, list):
            return self._scalar(name, field, notation, value)
        items = (self._scalar(name, field, notation, item) for item in value if item is not None)
        return [item for item in items if item not in _EMPTY]

    def _has_parts(self, name: str, field: Field) -> bool:
        return field.type not in ("private", "stored") and any(other.startswith(f"{name}.") for other in self._fields)

    def _scalar(self, name: str, field: Field, notation: Notation, value: Any) -> Any:
        if field.type == "number" and type(value) in (int, float):
            return value
        parse = self._parsers.get(name) or _parser(field, notation)
        if not notation.listed:
            self._parsers[name] = parse
        try:
            parsed = None if isinstance(value, dict | list) else parse(as_text(value))
        except AmbiguityError as error:
            raise AmbiguityError(f"{name} {error}") from None
        if parsed is None and as_text(value).strip():
            if self._strict:
                raise InputError(f"{name} is a {field.type} field and cannot hold {as_text(value)[:80]!r}; correct it")
            self.missing[name] += 1
        return parsed


def _parser(field: Field, notation: Notation) -> _Parser:
    parsers: dict[str, _Parser] = {
        "number": lambda text: notation.number(text.strip()),
        "date": lambda text: notation.date(text.strip()),
        "boolean": parse_boolean,
        "path": parse_path,
        "keyword": plain_text,
        "identifier": lambda text: text.strip().lstrip("' \t\n").strip(),  # the quote keeps Excel from dropping zeros
    }
    return plain_text if field.type == "text" else lru_cache(_REMEMBERED)(parsers[field.type])


def _stored(value: Any, depth: int) -> Any:
    if isinstance(value, dict):
        depth = _deeper(depth)
        return {key: _stored(value[key], depth) for key in sorted(value) if role(key) != "private"}
    if isinstance(value, list):
        depth = _deeper(depth)
        return [_stored(item, depth) for item in value]
    return value


def _deeper(depth: int) -> int:
    if depth >= MAX_DEPTH:
        raise InputError(f"it is nested more than {MAX_DEPTH} deep; flatten it")
    return depth + 1


def clean_id(value: Any, column: str) -> str:
    if type(value) is not str:
        if isinstance(value, bool | dict | list) or (isinstance(value, float) and abs(value) >= 2**53):
            raise InputError(f"its {column} is {str(value)[:40]}; an id is a string or a whole number")
        value = as_text(value)
    id: str = value.strip()
    if not id:
        raise InputError(f"it has no {column}; give every row one")
    if len(id) > MAX_ID_BYTES // 4 and len(id.encode()) > MAX_ID_BYTES:
        raise InputError(f"its {column} {id[:40]!r}... is over {MAX_ID_BYTES} bytes; shorten it")
    return id


def enriched(document: Document, enrich: Sequence[Enricher]) -> Document:
    """The document with each enricher's fields. A later enricher sees what an earlier one added."""
    for enricher in enrich:
        added = enricher(plain_json(document))  # a copy, which it may change at will
        if added is not None and (not isinstance(added, Mapping) or added.get("id", document["id"]) != document["id"]):
            raise InputError(
                f"an enricher returned {str(added)[:80]}; it must return a dict of fields, and keep the id"
            )
        document = document | dict(added or {})
    return document


def clean(document: Mapping[str, Any], schema: Schema, *, enrich: Sequence[Enricher] = ()) -> Document:
    """One document under a schema that is settled, with its variants' summary made anew."""
    record = plain_json(document)
    id = clean_id(record.pop("id", None), "id")
    variants = record.get(VARIANTS) or []
    if not isinstance(variants, list) or not all(isinstance(variant, dict) for variant in variants):
        raise InputError(f"{VARIANTS} must be a list of objects")
    cleaned = Cleaner(schema.fields, {}, strict=True).document(id, record)
    if enrich:
        return clean(enriched(cleaned, enrich), schema)
    if (size := len(orjson.dumps(cleaned))) > MAX_DOCUMENT_BYTES:
        raise InputError(too_large(size))
    return cleaned
