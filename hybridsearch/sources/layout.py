"""The columns and rows that are more than fields: the id, publication, stock, and a sheet's footer."""

import re
from dataclasses import dataclass
from typing import Any

from hybridsearch.model.errors import InputError
from hybridsearch.model.schema import VARIANTS, Document, Field
from hybridsearch.sources.choices import Choices, match
from hybridsearch.sources.inference import infer_field
from hybridsearch.sources.names import counts_stock, role, words
from hybridsearch.sources.numbers import above_zero
from hybridsearch.sources.profile import Column, Profile, is_variant_list, moved
from hybridsearch.sources.records import Source
from hybridsearch.sources.values import parse_boolean

_FOOTER = re.compile(r"(grand |sub)?totals?:?|summe?|```", re.I)
_WORD = re.compile(r"[^\W\d]{4}")

_SHOWN = ("published", "is_published", "visible", "is_visible")
_HIDDEN = ("draft", "is_draft", "hidden", "is_hidden", "unpublished", "deleted", "is_deleted")
_STATUS = ("status", "product_status", "post_status", "publish_status", "publication_status", "visibility")
_UNPUBLISHED = (
    "draft", "unpublished", "unlisted", "archived", "hidden", "private", "trash", "deleted", "disabled", "inactive",
)  # fmt: skip
# A file holds whatever a shop keeps about its products. A program chose its keys, so there these are like any other.
_SHOWN_IN_FILES = ("active", "is_active", "enabled", "is_enabled")
_PRIVATE_IN_FILES = ("note", "notes", "comment", "comments", "remarks", "memo")


@dataclass(frozen=True, slots=True)
class Layout:
    id_column: str
    id_is_field: bool = False
    publication: tuple[str, ...] = ()
    switches: tuple[str, ...] = ()  # those that decide only in a file; the schema keeps that for later updates
    private: tuple[str, ...] = ()  # though their names alone do not say so
    stock: str | None = None  # a private quantity, which gives `in_stock`
    sheet: bool = False

    @staticmethod
    def of(profile: Profile, id_column: str, choices: Choices, source: Source) -> Layout:
        known, columns = choices.known_fields, profile.columns
        wanted = match(id_column, [*choices.named, *known]) is not None
        is_field = id_column not in ("id", "_id") and (wanted or role(id_column) in ("identifier", "title", "link"))
        by_file = [name for name in columns if words(name) in _SHOWN_IN_FILES] if source.file else []
        declared = [name for name, field in (known | choices.config.fields).items() if field.publishes]
        deciding = (*_SHOWN, *_HIDDEN, *_STATUS, *map(words, by_file + declared))
        publication = tuple(name for name in columns if words(name) in deciding)
        switches = tuple(n for n in by_file if infer_field(n, columns[n], typed=source.typed).type == "boolean")
        counts = [n for n, c in columns.items() if counts_stock(n) and 2 * (c.numbers + c.units[""]) > c.values]
        private = (*counts, *(name for name in columns if words(name) in _PRIVATE_IN_FILES)) if source.file else ()

        def is_private(name: str) -> bool:
            return known[name].type == "private" if name in known else name in private or role(name) == "private"

        stock = None if "in_stock" in map(words, columns) else next(filter(is_private, counts), None)
        return Layout(id_column, is_field, publication, switches, private, stock, sheet=not source.typed)

    @property
    def preset(self) -> dict[str, Field]:
        switches = dict.fromkeys(self.switches, Field(type="boolean", publishes=True))
        return switches | dict.fromkeys(self.private, Field(type="private"))

    def columns(self, profile: Profile) -> dict[str, Column]:
        columns = {
            moved(name) if name == "id" else name: column
            for name, column in profile.columns.items()
            if name != "_id" and (name != self.id_column or self.id_is_field)
        }
        if self.stock:
            columns["in_stock"] = Column(values=1, booleans=1, variant=profile.columns[self.stock].variant)
        return columns

    def arrange(self, id: str, record: Document) -> Document | None:
        """The record with only its fields and published variants, or None if shoppers must not see it."""
        if (
            self.sheet
            and _FOOTER.fullmatch(id)
            and not any(_WORD.search(str(cell)) for cell in record.values() if cell != id)
        ):
            raise InputError("it is a footer and no product; delete the row")
        if self.publication and self._withholds(record):
            return None
        if not self.id_is_field:
            del record[self.id_column]
        record.pop("_id", None)
        if "id" in record:
            record[moved("id")] = record.pop("id")
        self._add_in_stock(record)
        if variants := record.get(VARIANTS):
            if not is_variant_list(variants):
                record[moved(VARIANTS)] = record.pop(VARIANTS)
                return record
            record[VARIANTS] = [variant for variant in variants if not self._withholds(variant)]
            for variant in variants:
                self._add_in_stock(variant)
                for name in ("_id", *(() if self.id_is_field else (self.id_column,))):
                    if name != "id":
                        variant.pop(name, None)
            return record if record[VARIANTS] else None
        return record

    def _withholds(self, record: Document) -> bool:
        return any(_unpublished(words(name), record[name]) for name in self.publication if name in record)

    def _add_in_stock(self, record: Document) -> None:
        if self.stock and (in_stock := above_zero(str(record.get(self.stock)))) is not None:
            record["in_stock"] = in_stock


def _unpublished(column: str, value: Any) -> bool:
    if column in _HIDDEN:
        return parse_boolean(value) is True
    text = str(value).strip("' \t").casefold()
    return text in _UNPUBLISHED or (column not in _STATUS and (text == "-1" or parse_boolean(value) is False))
