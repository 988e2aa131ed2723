"""Writes the plain table of judgments, with cells that stay text in a spreadsheet."""

import csv
import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import uuid4

from hybridsearch.judgments.judgments import Judgments
from hybridsearch.judgments.rows import context_cell, find_columns, text_cell
from hybridsearch.judgments.splits import normal_query
from hybridsearch.model.errors import InputError
from hybridsearch.model.schema import plain_name
from hybridsearch.text.tables import open_text

_PLAIN = ["query", "id", "grade"]


def write_judgments(path: str | Path, judgments: Judgments) -> None:
    """Replaces the file, whole or not at all. The optional columns are written only where they hold something."""
    path = Path(path)
    optional = {
        "query_id": any(query_id != normal_query(text) for query_id, text in judgments.queries.items()),
        "weight": judgments.weights,
        "unjudged_weight": judgments.unjudged,
        "count": judgments.counts,
        "time": judgments.times,
        "split": judgments.splits,
        "context": judgments.contexts or not all(judgments.queries.values()),
        "gains": judgments.gains != "linear",
    }
    columns = _PLAIN + [name for name, used in optional.items() if used]
    draft = path.with_name(f".{uuid4().hex}.tmp")
    with writing("judgments", path):
        try:
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.write(",".join(columns) + "\r\n")
                writer = csv.DictWriter(file, columns, extrasaction="ignore", quoting=csv.QUOTE_NONNUMERIC)
                writer.writerows(_rows(judgments))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def append_judgment(path: str | Path, query: str, id: str, grade: float) -> None:
    """Adds one row, in the file's own separator and order of columns. It replaces an earlier grade for the pair."""
    if not (query.strip() and id.strip() and 0 <= grade < math.inf):
        raise InputError(f"cannot record {query!r}, {id!r}, {grade!r}; give a query, an id and a grade of 0 or more")
    path, text = Path(path), io.StringIO()
    with writing("judgments", path), path.open("a+b", buffering=0) as file:
        if file.seek(0, os.SEEK_END):
            separator, names = appendable_header(path)
            file.seek(-1, os.SEEK_END)
            text.write("" if file.read(1) == b"\n" else "\r\n")
        else:
            separator, names = ",", _PLAIN
            text.write(",".join(names) + "\r\n")
        columns = find_columns(names)
        cells = {columns["query"]: text_cell(query), columns["id"]: text_cell(id), columns["grade"]: grade}
        csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC).writerow(cells.get(n, "") for n in names)
        file.write(text.getvalue().encode())  # one write, so that several graders' rows don't mix


def _rows(judgments: Judgments) -> Iterator[dict[str, Any]]:
    for query_id, text in judgments.queries.items():
        time, context = judgments.times.get(query_id), judgments.contexts.get(query_id, None if text else {})
        shared = {
            "query": text_cell(text),
            "query_id": text_cell(query_id),
            "unjudged_weight": judgments.unjudged.get(query_id),
            "count": judgments.counts.get(query_id),
            "time": None if time is None else datetime.fromtimestamp(time, UTC).isoformat(),
            "split": judgments.splits.get(query_id),
            "context": context_cell(context),
            "gains": text_cell(judgments.gains),
        }
        weights = judgments.weights.get(query_id, {})
        for id, grade in judgments.grades.get(query_id, {}).items():
            yield shared | {"id": text_cell(id), "grade": grade, "weight": weights.get(id)}


def appendable_header(path: Path) -> tuple[str, list[str]]:
    """The separator and the columns of a file that rows can be added to."""
    with open_text(path) as lines:
        for line in () if path.suffix == ".gz" else islice(lines, 20):
            for separator in ",\t;|":
                names = [plain_name(cell) for cell in line.split(separator)]
                if find_columns(names).keys() >= set(_PLAIN):
                    return separator, names
    raise InputError(f"{path} is not a plain table with the columns query, id and grade; grade into another file")


@contextmanager
def writing(what: str, path: str | Path) -> Iterator[None]:
    """Turns the disk's refusal into a one-line error."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {what} to {path}: {error.strerror}; choose another path") from error
