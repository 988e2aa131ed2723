"""What the exports share: rows are gathered into products, and only the columns that a format knows get through."""

import re
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Any

import orjson

from hybridsearch.model.config import Config
from hybridsearch.model.errors import InputError
from hybridsearch.model.rejection import Rejection
from hybridsearch.model.schema import Document, Field, plain_name
from hybridsearch.sources.choices import Choices
from hybridsearch.sources.dates import parse_date
from hybridsearch.sources.notation import AmbiguityError, Notation
from hybridsearch.sources.profile import Column
from hybridsearch.sources.records import Records
from hybridsearch.sources.spool import plain_json
from hybridsearch.sources.values import as_text

PUBLISHED = "published"  # a product that is withheld has this key, set to False

_CORE: dict[str, dict[str, Any]] = {  # every export has these, filled or not
    "title": {"type": "text", "search": "primary"},
    "description": {"type": "text"},
    "brand": {"type": "keyword", "entity": True},
    "category": {"type": "path", "entity": True},
    "sku": {"type": "identifier"},
    "price": {"type": "number"},
    "in_stock": {"type": "boolean"},
}
_FIELDS = _CORE | {
    "short_description": {"type": "text"},
    "tags": {"type": "keyword", "search": "secondary"},
    "taxonomy": {"type": "path", "search": "secondary"},
    "condition": {"type": "keyword"},
    "compare_at_price": {"type": "number"},
    **{name: {"type": "identifier"} for name in ("barcode", "mpn")},
    **{name: {"type": "stored"} for name in ("image", "url")},
    **{name: {"type": "private"} for name in ("cost", "stock_quantity", "purchase_note")},
}
OPTIONS = ("color", "size", "material", "pattern", "gender", "age_group")  # a feed has a column for each
_OPTION = {"type": "keyword", "search": "primary"}
_COMMA = re.compile(r"(?<!\\),")


class Cells(dict[str, Any]):
    """A row, by plain names. A fraction from a workbook or DataFrame is a float, and any other cell is a string."""

    def first(self, *names: str) -> Any:
        """The first filled cell among columns that mean the same, or ""."""
        return next(filter(None, map(self.get, names)), "")

    def text(self, *names: str) -> str:
        return as_text(self.first(*names))

    def word(self, *names: str) -> str:
        return self.text(*names).casefold()

    def option_field(self, option: str) -> str:
        """The field for an option, such as Size, apart from the names that mean something else."""
        name = plain_name(option).replace("colour", "color")
        taken = name in (*_FIELDS, "id", "variants", PUBLISHED, "") or name in self or name.startswith("meta_")
        return f"option_{name}".rstrip("_") if taken else name


@dataclass(frozen=True, slots=True)
class Export:
    name: str
    id_columns: tuple[str, ...]
    recognises: Callable[[set[str]], bool]  # by the header's plain names
    group: Callable[[Cells], str]  # what the rows of one product share; empty for a row that starts its own
    product: Callable[[list[Cells], Config], Document]  # from its rows, in the file's order
    aliases: Callable[[Cells], list[str]] = lambda _: []  # the groups that belong to a row that starts its own


def preset_fields(columns: Mapping[str, Column], header: Collection[str]) -> dict[str, Field]:
    """The fields of an export's products. One that is neither fixed nor a column that was asked for is an option."""
    settings = _CORE | {
        name: {"type": "private"} if name.startswith("meta_") else _FIELDS.get(name, _OPTION)
        for name, column in columns.items()
        if column.values and (name in _FIELDS or name.startswith("meta_") or name in OPTIONS or name not in header)
    }
    if (category := columns.get("category")) and 0 < category.values == category.units[""]:
        settings["category"] = {"type": "path"}  # a category's number means nothing to a shopper
    return {name: Field.model_validate(field) for name, field in settings.items()}


def products(export: Export, rows: Records, choices: Choices, source: str) -> Records:
    """Each product with its first line. A column that the user names gets through as well."""
    asked = {plain_name(name) for name in (*choices.named, *choices.known_fields, choices.config.id or "")}
    asked -= {*_FIELDS, *export.id_columns, "id", PUBLISHED}
    for line, group in _groups(export, rows):
        try:
            product = export.product(group, choices.config)
            if not product["title"] and product.get(PUBLISHED, True):
                raise InputError("none of its rows has a title; export the whole product, or delete the row")
        except AmbiguityError as error:
            raise InputError(f"{source}, line {line}: {error}") from None
        except InputError as error:
            yield line, Rejection(group[0].text(*export.id_columns) or None, str(error))
            continue
        extra = asked & group[0].keys() - {key for variant in product.get("variants", ()) for key in variant}
        yield line, {name: next(filter(None, (row[name] for row in group)), "") for name in extra} | product


def _groups(export: Export, rows: Records) -> Iterator[tuple[int, list[Cells]]]:
    """A product's rows lie far apart once the file has been sorted, so they meet in a temporary database."""
    with closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE rows (line INTEGER PRIMARY KEY, key TEXT, cells BLOB)")
        database.execute("CREATE TABLE firsts (key TEXT PRIMARY KEY, line INTEGER, own INTEGER)")
        names: list[str] = []
        for line, row in rows:
            names = names or column_names(row)
            values = [_cell(value) for value in plain_json(list(row.values()))]
            cells = Cells(zip(names, values, strict=True))
            key = export.group(cells)
            database.execute("INSERT INTO rows VALUES (?, ?, ?)", (line, key, orjson.dumps(values)))
            database.executemany(
                "INSERT INTO firsts VALUES (?, ?, ?) ON CONFLICT (key) "
                "DO UPDATE SET line = excluded.line, own = 1 WHERE excluded.own > own",
                [(name, line, not key) for name in ([key] if key else export.aliases(cells))],
            )
        ordered = database.execute(
            "SELECT coalesce(firsts.line, rows.line), cells FROM rows LEFT JOIN firsts USING (key) "
            "ORDER BY 1, rows.line"
        )
        for line, members in groupby(ordered, key=lambda row: row[0]):
            distinct = dict.fromkeys(data for _, data in members)
            yield line, [Cells(zip(names, orjson.loads(data), strict=True)) for data in distinct]


def column_names(row: Mapping[str, Any]) -> list[str]:
    return [plain_name(name).removeprefix("g_") for name in row]  # a feed converted from XML keeps Google's prefix


def _cell(value: Any) -> Any:
    return value if isinstance(value, float) and value % 1 else as_text(value).strip()


def prices(regular: Any, sale: Any, start: str, end: str, config: Config) -> Document:
    """The sale price while its dates include the present, and otherwise the regular one."""
    now = datetime.now(UTC)
    if sale and not _passed(end, now, config, whole_day=True) and (not start or _passed(start, now, config)):
        return {"price": sale, "compare_at_price": regular}
    return {"price": regular}


def _passed(text: str, now: datetime, config: Config, *, whole_day: bool = False) -> bool:
    def passed(iso: str) -> bool:
        moment = datetime.fromisoformat(iso)
        day = timedelta(days=whole_day and "T" not in iso)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) <= now - day

    if not text:
        return False
    if (readings := parse_date(text)) is None:
        raise InputError(f"the sale's date {text[:40]!r} is no date; write it as 2030-12-31")
    verdicts = {passed(iso) for iso in readings if iso}
    return verdicts.pop() if len(verdicts) == 1 else passed(Notation(date_order=config.date_order).date(text) or "")


def comma_list(cell: str) -> list[str]:
    """An exporter parts values only with commas, and escapes one inside a value. A bar or a semicolon is text."""
    return list(dict.fromkeys(filter(None, (value.replace("\\,", ",").strip() for value in _COMMA.split(cell)))))


def one_or_many(values: list[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else values
