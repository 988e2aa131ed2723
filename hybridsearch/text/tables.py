"""Text files and tables as people save them: any common separator, with empty rows and a title above the header."""

import csv
import gzip
import io
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from statistics import median_low
from typing import Any, TextIO

from hybridsearch.model.errors import InputError
from hybridsearch.model.schema import plain_name

Cells = tuple[int, list[str]]  # the line on which a row starts, and its cells

_SEPARATORS = ",\t;|"
_SAMPLE_ROWS = 200
_MAX_CELL_CHARS = 2**24


def shown_path(path: str | PathLike[str]) -> str:
    return "standard input" if path == "-" else str(path)


@contextmanager
def open_text(path: str | PathLike[str]) -> Iterator[TextIO]:
    """Open a UTF-8 file, gzipped or not, or standard input for "-". Line ends are left as they are."""
    name = shown_path(path)
    try:
        with ExitStack() as stack:
            stream: Any = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
            if not hasattr(stream, "peek"):
                stream = io.BufferedReader(stream)
                stack.callback(stream.detach)
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
            text = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
            stack.callback(text.detach)  # or it would close standard input
            yield text
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text (byte {error.object[error.start]:#x}); save it as UTF-8") from None
    except EOFError, zlib.error, gzip.BadGzipFile:
        raise InputError(f"{name} is a gzip file that is damaged or cut short; export or copy it again") from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}; check the path") from None


def read_table(path: str | PathLike[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row of a CSV or TSV file, keyed by its columns' plain names, with the line on which it starts."""
    with open_text(path) as lines:
        yield from keyed_rows(split_cells(lines, shown_path(path)), shown_path(path))


def split_cells(lines: Iterable[str], name: str) -> Iterator[Cells]:
    """Split lines at the separator that gives the first rows the most even width."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARS))
    lines = iter(lines)
    sample = list(islice(lines, _SAMPLE_ROWS))
    separator = max(_SEPARATORS, key=lambda candidate: _evenness(sample, candidate))
    last = ""
    reader = csv.reader(
        (last := line for line in chain(sample, lines)), delimiter=separator, skipinitialspace=True, strict=True
    )

    def next_cells() -> list[str] | None:
        try:
            return next(reader, None)
        except csv.Error:
            # Feeds with tabs often quote nothing, so a cell may begin with a quoted word.
            whole = reader.line_num == start and last.count("\t") == width - 1 and last.count('"') % 2 == 0
            if separator == "\t" and whole:
                return last.rstrip("\r\n").split("\t")
            raise

    start, width = 1, 0
    try:
        for cells in iter(next_cells, None):
            if len(cells) < width and not last.endswith(("\n", "\r")) and "".join(cells).strip():
                raise InputError(
                    f"{name} ends on line {start} after {len(cells)} of {width} cells, so it looks cut short; "
                    "export it again, or end its last line"
                )
            yield start, cells
            start, width = reader.line_num + 1, len(cells)
    except csv.Error as error:
        raise InputError(
            f"{name}, line {start}: {error}; the file is cut short, or a quote inside a quoted cell is not doubled"
        ) from None


def keyed_rows(rows: Iterable[Cells], name: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Find the header among a sheet's rows, and key the rows below it. Every row has every column."""
    rows = (row for row in rows if any(map(str.strip, row[1])))
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample:
        return
    # A title is narrower than the table under it, or leaves most of its cells empty.
    usual = median_low([_extent(cells) for _, cells in sample[len(sample) // 2 :]])
    fits = (i for i, (_, cells) in enumerate(sample) if _extent(cells) >= usual and 2 * sum(map(bool, cells)) > usual)
    at = next(fits, 0)
    header = sample[at][1]
    width = _extent(header)
    names = plain_names(header[:width])
    for line, cells in chain(sample[at + 1 :], rows):
        if cells == header:  # two exports joined end to end
            continue
        if len(cells) != width:
            if _extent(cells) > width:
                raise InputError(
                    f"{name}, line {line}: {_extent(cells)} cells under a header of {width}; "
                    "quote a cell that holds the separator, or name the extra column"
                )
            cells = cells + [""] * (width - len(cells))
        yield line, dict(zip(names, map(str.strip, cells), strict=False))


def _evenness(sample: list[str], separator: str) -> tuple[int, int]:
    """How many lines belong to rows of the commonest width above one cell, and that width."""
    widths: Counter[int] = Counter()
    reader = csv.reader(sample, delimiter=separator, skipinitialspace=True, strict=True)
    with suppress(csv.Error):  # the sample may end inside a cell, and a wrong separator breaks the quoting
        for cells in reader:
            widths[len(cells)] += reader.line_num - widths.total()
    return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))


def _extent(cells: list[str]) -> int:
    return max((at for at, cell in enumerate(cells, 1) if cell.strip()), default=0)


def plain_names(header: list[str]) -> list[str]:
    """Plain names, numbered where they are empty or repeat."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = plain_name(cell) or f"column_{position}"
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)
