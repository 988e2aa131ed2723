"""The top hits that nobody has graded, as a table to fill in."""

import csv
from pathlib import Path

from hybridsearch.evaluation.evaluation import TOP, Evaluation
from hybridsearch.judgments.formats import read_rows
from hybridsearch.judgments.rows import context_cell, text_cell
from hybridsearch.judgments.writing import writing
from hybridsearch.model.errors import InputError

_COLUMNS = ("query", "id", "grade", "title", "rank", "query_id", "split", "context")


def write_unjudged(path: str | Path, evaluation: Evaluation) -> int:
    """Writes a row, with an empty grade, for each unjudged hit in a top 10, and returns their number.

    `read_judgments` reads the rows that have been given a grade. They keep their query's id, split and context.
    """
    path, judgments = Path(path), evaluation.judgments
    check_ungraded(path)
    rows = []
    for query_id, ids in evaluation.run.items():
        query, context = text_cell(judgments.queries[query_id]), judgments.contexts.get(query_id)
        about = [text_cell(query_id), judgments.splits.get(query_id, ""), context_cell(context)]
        rows += [
            [query, text_cell(id), "", text_cell(evaluation.titles.get(id, "")), rank, *about]
            for rank, id in enumerate(ids[:TOP], 1)
            if id not in judgments.grades.get(query_id, ())
        ]
    # Without the byte order mark, Excel garbles accents.
    with writing("the unjudged hits", path), path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows([_COLUMNS, *rows])
    return len(rows)


def check_ungraded(path: Path) -> None:
    """Refuses to write over anything but an export that nobody has started on."""
    try:
        free = not (path.is_file() and path.stat().st_size and read_rows(path))
    except InputError:
        free = False
    if not free:
        raise InputError(f"{path} holds grades or other data, which would be overwritten; choose another name")
