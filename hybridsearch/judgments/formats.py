"""Recognises a file or folder of judgments, and reads it as rows."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from hybridsearch.judgments.rows import Row, cell_seconds, cell_text, find_columns, number
from hybridsearch.judgments.topics import with_query_text
from hybridsearch.model.errors import InputError
from hybridsearch.model.schema import plain_name
from hybridsearch.text.tables import open_text, read_table

_SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("dev", "val", "valid", "validation"), "dev"
)
_JUDGMENT_FILE = re.compile(r"qrel|judg|label|examples", re.IGNORECASE)
_TREC_LINE = re.compile(r"\s*[^\s,;]+\s+(?:Q0|[\d.]+)\s+\S+\s+-?[\d.]+\s*")


def read_rows(path: Path) -> list[Row]:
    if not path.is_dir():
        beir = path.absolute().parent.name == "qrels"
        rows = list(_file_rows(path))
        if beir and (split := _SPLIT_NAMES.get(path.name.partition(".")[0].lower())):
            rows = [replace(row, split=split) for row in rows]
        return with_query_text(rows, path, [path.parent, path.absolute().parent.parent] if beir else [path.parent])
    if (path / "qrels").is_dir():
        files = sorted(file for file in (path / "qrels").iterdir() if file.name.partition(".")[0] in _SPLIT_NAMES)
        return [row for file in files for row in read_rows(file)]
    files = sorted(file for file in path.iterdir() if file.is_file() and _JUDGMENT_FILE.search(file.name))
    if len(files) != 1:
        found = ", ".join(file.name for file in files) or "no qrels/ folder and no file of judgments"
        raise InputError(f"{path} holds {found}; name the one file to read")
    return read_rows(files[0])


def _file_rows(path: Path) -> Iterator[Row]:
    if path.suffix.lower() == ".parquet":
        return _table_rows(path, _parquet(path))
    with open_text(path) as lines:
        first = next((line for line in lines if line.strip()), "")
    if first.lstrip().startswith(("{", "[")):
        return _opensearch_rows(path)
    if _TREC_LINE.fullmatch(first):
        return _trec_rows(path)
    return _table_rows(path, read_table(path))


def _trec_rows(path: Path) -> Iterator[Row]:
    with open_text(path) as lines:
        for line, text in enumerate(lines, 1):
            if len(cells := text.split()) == 4:
                yield Row(f"{path}, line {line}", cells[0], "", cells[2], cells[3])
            elif cells:
                raise InputError(f"{path}, line {line}: found {len(cells)} cells; expected 'query 0 document grade'")


def _opensearch_rows(path: Path) -> Iterator[Row]:
    with open_text(path) as file:
        text = file.read()
    try:
        data = orjson.loads(text)
        if "hits" in data:  # as the judgments API returns a stored list
            if len(lists := data["hits"]["hits"]) != 1:
                raise InputError(f"{path} holds {len(lists)} judgment lists; fetch the one that you want by its id")
            data = lists[0]["_source"]
        for entry in data if isinstance(data, list) else data["judgmentRatings"]:
            query = entry["query"].strip()
            for rating in entry["ratings"]:
                yield Row(f"{path}, query {query!r}", "", query, str(rating["docId"]), str(rating["rating"]))
    except (orjson.JSONDecodeError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not an OpenSearch judgment list ({type(error).__name__}: {error}); expected "
            '{"judgmentRatings": [{"query": ..., "ratings": [{"docId": ..., "rating": ...}]}]}'
        ) from None


def _parquet(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            names = {plain_name(name): name for name in file.schema_arrow.names}
            wanted = {names[name]: name for name in find_columns(list(names)).values()}
            rows = (row for batch in file.iter_batches(columns=list(wanted)) for row in batch.to_pylist())
            for line, row in enumerate(rows, 1):
                yield line, {wanted[name]: "" if value is None else str(value).strip() for name, value in row.items()}
    except (OSError, ArrowException) as error:
        raise InputError(f"cannot read {path} as Parquet ({error}); check the path, or export it again") from None


def _table_rows(path: Path, table: Iterable[tuple[int, dict[str, str]]]) -> Iterator[Row]:
    columns: dict[str, str] = {}
    for line, row in table:
        if not columns:
            columns = find_columns(list(row))
            if not (columns.keys() >= {"id", "grade"} and columns.keys() & {"query", "query_id"}):
                names = ", ".join(islice(row, 12))
                raise InputError(f"{path} has the columns {names}; judgments need a header with query, id and grade")
        cells = {part: row[name] for part, name in columns.items() if row[name]}
        if "grade" in cells:  # a row with no grade is still waiting for one
            yield _table_row(f"{path}, line {line}", cells)


def _table_row(where: str, cells: Mapping[str, str]) -> Row:
    if "id" not in cells or not cells.keys() & {"query", "query_id"}:
        raise InputError(f"{where}: a grade without its {'query' if 'id' in cells else 'id'}; fill it in")
    extras: dict[str, Any] = {}
    for part, (parse, expected) in _EXTRAS.items():
        if part in cells:
            try:
                extras[part] = parse(cells[part])
            except ValueError, KeyError:
                raise InputError(f"{where}: the {part} is {cells[part][:40]!r}; write it as {expected}") from None
    query_id, query, id = (cell_text(cells.get(part, "")) for part in ("query_id", "query", "id"))
    return Row(where, query_id, query, id, cells["grade"], **extras)


def _weight(cell: str) -> float:
    if (weight := number(cell)) is None or weight < 0:
        raise ValueError(cell)
    return weight


def _count(cell: str) -> int:
    if not (whole := re.fullmatch(r"(\d{1,3}(?:[.,'\s]\d{3})+|\d+)(?:[.,]00?)?", cell)):
        raise ValueError(cell)
    return int(re.sub(r"\D", "", whole[1]))


def _context(cell: str) -> Any:
    if not isinstance(context := orjson.loads(cell), dict):
        raise ValueError(cell)
    return context


_EXTRAS = {
    "weight": (_weight, "a number, 0 or more"),
    "unjudged_weight": (_weight, "a number, 0 or more"),
    "count": (_count, "a whole number"),
    "time": (cell_seconds, "a date with one reading, such as 2025-01-31 14:05, or seconds since 1970"),
    "split": (lambda cell: _SPLIT_NAMES[cell.lower()], "train, dev or test"),
    "context": (_context, "a JSON object"),
    "gains": (cell_text, "text"),
}
