"""One judgment as a file states it, and the spelling of its cells. Every format is read into these rows."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import orjson

# The names that the formats give each column, best first.
COLUMNS = {
    "query": ("query", "query_text", "search_term", "user_query", "keywords"),
    "query_id": ("query_id", "qid"),
    "id": ("corpus_id", "product_id", "doc_id", "docid", "document_id", "product_uid", "item_id", "id", "sku"),
    "grade": ("grade", "esci_label", "label", "rating", "relevance", "judgment", "judgement", "score"),
    "weight": ("weight",),
    "unjudged_weight": ("unjudged_weight",),
    "count": ("count",),
    "time": ("time", "timestamp"),
    "split": ("split",),
    "context": ("context",),
    "gains": ("gains",),
}

_MIN_SECONDS = 1e8  # early in 1973. A smaller number in a table is a date, or nothing
_DAY_S = 86_400

# What a spreadsheet would run as a formula, or rewrite as a number or a date (007, 1E5, 3/4, a long barcode).
_NOT_TEXT = re.compile(r"'*(?:\s*[=+\-@]|(?!(?:0|[1-9]\d{0,10})\Z)\.?\d[\d.,:/eE% -]*\Z)")


@dataclass(frozen=True, slots=True)
class Row:
    where: str  # the file and line, for messages
    query_id: str  # empty where the file gives only the text
    query: str
    id: str
    label: str
    weight: float | None = None
    unjudged_weight: float | None = None
    count: int | None = None
    time: float | None = None
    split: str | None = None
    context: Mapping[str, Any] | None = None
    gains: str | None = None  # what the grade measures


def find_columns(names: list[str]) -> dict[str, str]:
    """Which of a table's columns plays each part."""
    found = {part: next((name for name in known if name in names), None) for part, known in COLUMNS.items()}
    return {part: name for part, name in found.items() if name}


def text_cell(text: str) -> str:
    """Text, behind an apostrophe if a spreadsheet would take it for something else."""
    return "'" + text if _NOT_TEXT.match(text) else text


def cell_text(cell: str) -> str:
    """The inverse of `text_cell`."""
    return cell[1:] if cell.startswith("'") and _NOT_TEXT.match(cell) else cell


def context_cell(context: Mapping[str, Any] | None) -> str:
    return "" if context is None else orjson.dumps(dict(context), default=str).decode()


def number(text: str) -> float | None:
    """A finite number, with a decimal point or comma. None for anything else."""
    try:
        value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def seconds(time: Any) -> float:
    """Seconds since 1970, from a date (UTC if it names no zone) or from a number of seconds or milliseconds."""
    value = number(str(time))
    if value is None:
        return _date_seconds(str(time))
    if not 0 <= value < 1e14:
        raise ValueError(time)
    return value / 1000 if value > 1e11 else value  # 1e11 is 1973 in milliseconds, and the year 5138 in seconds


def cell_seconds(cell: str) -> float:
    """The same for a table, where `20250131` and a spreadsheet's day number, such as `45688.5`, are dates too."""
    if (value := number(cell)) is None or value >= _MIN_SECONDS:
        return seconds(cell)
    day, part = divmod(value, 1)
    return _date_seconds(f"{day:.0f}") + part * _DAY_S


def _date_seconds(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        from hybridsearch.sources.dates import parse_date  # a searcher needs none of that package

        if len(readings := {reading for reading in parse_date(text) or () if reading}) != 1:
            raise  # no date, or one like 01/02/2024, which is two
        moment = datetime.fromisoformat(readings.pop())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
