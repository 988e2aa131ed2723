"""What each field of a document is for.

A document is a JSON object with a string `id`. A nested object's fields have dotted names (`specs.weight`). A field
may hold one value or a list, and a missing value is an absent key. A product with variants lists them under
`variants`, and holds their summary itself: the lowest number, whether any is true, and every distinct string.
"""

import re
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field as Constraint
from pydantic import model_validator

from hybridsearch.model.errors import QueryError, hint
from hybridsearch.model.settings import Settings

Document = dict[str, Any]
FieldType = Literal["text", "keyword", "path", "identifier", "number", "boolean", "date", "stored", "private"]

VARIANTS = "variants"
PATH_SEPARATOR = " > "
MAX_ID_BYTES = 512  # the engines' own limit


class Field(Settings):
    """One field.

    type     `text` is prose. `keyword` is a value to filter and facet on, and `path` is one with ancestors
             (`Tools > Drills`). `identifier` is a SKU or barcode, found however it is punctuated. `date` is ISO 8601.
             `stored` is only returned. `private` is dropped before indexing.
    search   Whether the field's words are searched. Having all the query's words in `primary` fields makes a
             document a match; a mention in a `secondary` one does not. Text is `secondary` unless told otherwise.
    weight   Multiplies the field's BM25 in the lexical score.
    embed    Whether the encoder reads the field. By default it reads the searched ones.
    entity   Whether the values name things, such as brands, for which a semantic neighbour is a wrong answer.
    variant  Whether the value may differ between a product's variants.
    publishes  Whether a false value keeps the product, or the variant, out of the index.
    """

    type: FieldType
    search: Literal["primary", "secondary", "off"] = "off"
    weight: float = Constraint(default=1.0, gt=0, le=10)
    embed: bool = False
    entity: bool = False
    variant: bool = False
    publishes: bool = False

    @model_validator(mode="before")
    @classmethod
    def _defaults(cls, data: Any) -> Any:
        if isinstance(data, dict):
            search = data.get("search", "primary" if data.get("entity") else None)
            search = search or ("secondary" if data.get("type") == "text" else "off")
            return {"search": search, "embed": search != "off", **data}
        return data

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.search != "off" or self.embed) and self.type not in ("text", "keyword", "path"):
            raise ValueError(f"a {self.type} field has no words to search or embed; use text, keyword or path")
        if self.entity and (self.search != "primary" or self.type == "text"):
            raise ValueError('an entity field is a keyword or path with search = "primary"')
        if self.publishes and self.type != "boolean":
            raise ValueError("a field that publishes is a boolean")
        return self

    @property
    def numeric(self) -> bool:
        """Whether the field's column holds numbers: a boolean is 0 or 1, and a date is seconds since 1970."""
        return self.type in ("number", "boolean", "date")

    @property
    def categorical(self) -> bool:
        """Whether the field's values are names that many documents share."""
        return self.type in ("keyword", "path")


class Schema(Settings):
    """The fields, apart from `id`, in the order in which the encoder reads them."""

    language: str = "english"
    fields: dict[str, Field]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not any(field.search == "primary" for field in self.fields.values()):
            raise ValueError("no field is searched as primary; name a column that holds text with --text")
        if reserved := self.fields.keys() & {"id", VARIANTS}:
            raise ValueError(f"{reserved.pop()!r} is reserved and takes no settings")
        return self

    @cached_property
    def searched(self) -> tuple[str, ...]:
        """The fields that have a BM25 score."""
        return tuple(name for name, field in self.fields.items() if field.search != "off")

    @cached_property
    def primary(self) -> tuple[str, ...]:
        """The fields that decide a match. The first is the document's title."""
        names = [name for name, field in self.fields.items() if field.search == "primary"]
        return tuple(sorted(names, key=lambda name: self.fields[name].type != "text"))

    @cached_property
    def identifiers(self) -> tuple[str, ...]:
        return tuple(name for name, field in self.fields.items() if field.type == "identifier")

    @cached_property
    def columns(self) -> dict[str, Field]:
        """The fields to filter, facet, sort and collapse on: `id`, and all but long text and stored ones."""
        return {"id": Field(type="keyword")} | {
            name: field
            for name, field in self.fields.items()
            if field.type not in ("text", "stored", "private") or field.search == "primary"
        }

    @cached_property
    def has_variants(self) -> bool:
        return any(field.variant for field in self.columns.values())

    def column(self, name: object, *, use: str) -> str:
        """The column that a caller means by `name`, whatever its case and punctuation."""
        if not isinstance(name, str):
            raise QueryError(f"cannot {use} on {name!r}: expected a field's name")
        if name in self.columns:
            return name
        for known, field in self.fields.items():
            if plain_name(known) == plain_name(name) and field.type != "private":  # the message may reach a shopper
                if known in self.columns:
                    return known
                raise QueryError(f"cannot {use} on {name!r}, a {field.type} field; index it with --keyword {known}")
        name = name[:80]
        raise QueryError(
            f"cannot {use} on unknown field {name!r} (a private field counts as unknown); {hint(name, self.columns)}"
        )


def plain_name(name: str) -> str:
    """A column's name without its case and punctuation: `Sale Price (EUR)` is `sale_price_eur`."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def field_values(document: Document, name: str, *, stored: bool = False) -> list[Any]:
    """A field's values, as a list however many there are. Unless it is `stored`, an object is other fields'."""
    value = document.get(name)
    if value is None and "." in name:
        for key, inner in document.items():
            if isinstance(inner, dict) and name.startswith(f"{key}."):
                return field_values(inner, name[len(key) + 1 :], stored=stored)
    if value is None or (type(value) is dict and not stored):
        return []
    return value if isinstance(value, list) else [value]
