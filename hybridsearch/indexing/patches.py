"""Patches become whole documents."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from hybridsearch.backends.protocol import Index
from hybridsearch.indexing.changes import in_batches
from hybridsearch.model.errors import InputError
from hybridsearch.model.rejection import Rejection
from hybridsearch.model.schema import VARIANTS, Document, Schema, field_values
from hybridsearch.sources import Enricher, Row, clean


def accumulated(patches: Iterable[Any]) -> Iterator[Any]:
    """Each patch together with the earlier ones for its id, since a catalogue keeps only the last row of an id."""
    earlier: dict[str, Any] = {}
    for patch in patches:
        if isinstance(patch, Mapping) and (id := patch.get("id")) is not None:
            patch = earlier[str(id)] = _overlaid(earlier.get(str(id)), patch)
        yield patch


def _overlaid(old: Any, new: Any) -> Any:
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        return new
    return {**old, **{name: _overlaid(old.get(name), value) for name, value in new.items()}}


def patched(
    patches: Iterable[Row | Rejection], index: Index, schema: Schema, enrich: Sequence[Enricher]
) -> Iterator[Row | Rejection]:
    for batch in in_batches(patches):
        stored = index.get([row.document["id"] for row in batch if isinstance(row, Row)])
        for row in batch:
            if isinstance(row, Rejection):
                yield row
            elif (id := row.document["id"]) not in stored:
                yield Rejection(id, "no document has this id; add it with index", row.line)
            else:
                try:
                    yield Row(row.line, _apply(row.document, stored[id].document, schema, enrich))
                except InputError as error:
                    yield Rejection(id, str(error), row.line)


def _merged(document: Document, patch: Document) -> Document:
    """As in JSON Merge Patch (RFC 7386): None removes a field, objects are merged, and lists are replaced."""
    result = dict(document)
    for name, value in patch.items():
        if isinstance(value, dict):
            result[name] = _merged(old if isinstance(old := result.get(name), dict) else {}, value)
        elif value is None:
            result.pop(name, None)
        else:
            result[name] = value
    return result


def _apply(patch: Document, old: Document, schema: Schema, enrich: Sequence[Enricher]) -> Document:
    new = _merged(old, patch)
    if VARIANTS in old and VARIANTS not in patch:
        new[VARIANTS] = _variants_following(new, old, schema)
    cleaned = clean(new, schema, enrich=enrich)
    if enrich:
        return cleaned
    # Text is clean already, and a second pass would take what was `&lt;b&gt;` for a tag.
    return cleaned | {name: new[name] for name, field in schema.fields.items() if field.type == "text" and name in new}


def _variants_following(new: Document, old: Document, schema: Schema) -> list[Document]:
    """A product only sums up its variants, so a new value for it must go to each of them."""
    variants: list[Document] = old[VARIANTS]
    for name, field in schema.fields.items():
        values = field_values(new, name)
        if not field.variant or values == field_values(old, name):
            continue
        agree = all(field_values(variant, name) == field_values(variants[0], name) for variant in variants)
        if not (agree or not values or (field.type == "boolean" and not any(values))):
            raise InputError(f"its variants differ in {name}; send all of them under {VARIANTS!r}, each with its own")
        patch = _part(new, name) if values else _part(old, name, remove=True)
        variants = [_merged(variant, patch) for variant in variants]
    return variants


def _part(document: Document, name: str, *, remove: bool = False) -> Document:
    """The patch that sets, or removes, one field that `document` has."""
    if name in document:
        return {name: None if remove else document[name]}
    key = next(key for key in document if name.startswith(f"{key}.") and isinstance(document[key], dict))
    return {key: _part(document[key], name[len(key) + 1 :], remove=remove)}
