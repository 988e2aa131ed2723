"""The rows of tables whose cells have types: workbooks, Parquet files and DataFrames."""

from collections.abc import Iterable, Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from hybridsearch.model.errors import InputError
from hybridsearch.sources.limits import MAX_LOADED_BYTES, too_large_to_load
from hybridsearch.sources.values import as_text
from hybridsearch.text.tables import Cells, keyed_rows, plain_names

_SINGLE_PRECISION = ("float", "float32", "float[pyarrow]")  # as pyarrow, pandas and polars call it


def workbook_rows(path: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Those of the visible sheet with the most cells."""
    sheet = _largest_sheet(path)
    fractions: dict[int, dict[int, float]] = {}  # they stay numbers, since the text 1.234 could be read in two ways

    def texts() -> Iterator[Cells]:
        for line, cells in enumerate(sheet.iter_rows(), 1):
            if cells.count("") < len(cells):
                fractions[line] = {at: cell for at, cell in enumerate(cells) if isinstance(cell, float) and cell % 1}
                yield line, [*map(_cell, cells)]

    for line, row in keyed_rows(texts(), path):
        numbers = fractions.pop(line)
        yield line, row | {name: numbers[at] for at, name in enumerate(row) if at in numbers}


def _largest_sheet(path: str) -> Any:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if _unpacked_bytes(path) <= MAX_LOADED_BYTES:
            with CalamineWorkbook.from_path(path) as book:
                names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
                sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
                return max(sheets, key=lambda sheet: sheet.height * sheet.width)
    except (BadZipFile, CalamineError, NotImplementedError, OSError, ValueError) as error:
        raise InputError(f"cannot read {path} as a workbook: {error}; check the path, or save it as CSV") from None
    raise InputError(f"{path}: {too_large_to_load('a workbook')}")


def _unpacked_bytes(path: str) -> int:
    if path.lower().endswith(".xls"):  # the one kind that is no zip file
        return Path(path).stat().st_size
    with ZipFile(path) as archive:
        return sum(part.file_size for part in archive.infolist() if "media/" not in part.filename)


def _cell(value: Any) -> str:
    return as_text(value.date() if isinstance(value, datetime) and value.time() == time() else value)


def parquet_rows(path: str) -> Iterator[dict[str, Any]]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:  # or it holds all that it has read
            # pandas saves the row numbers of a filtered frame.
            kept = [at for at, name in enumerate(file.schema_arrow.names) if not name.startswith("__index_level_")]
            for batch in file.iter_batches(batch_size=2048):
                batch = batch.select(kept)
                names = plain_names(batch.schema.names)
                rows = batch.rename_columns(names).to_pylist(maps_as_pydicts="lossy")
                yield from _with_precision(rows, names, batch.schema.types)
    except (pyarrow.ArrowException, OSError, OverflowError, ValueError) as error:
        fault = str(error).partition("\n")[0]
        raise InputError(f"cannot read {path} as Parquet: {fault}; check the path, or export it again") from None


def frame_rows(frame: Any, *, partial: bool) -> Iterator[dict[str, Any]]:
    if hasattr(frame, "iter_rows"):  # polars
        names, rows = frame.columns, frame.iter_rows(named=True)
    else:
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index()
        names = [str(name) for name in frame.columns]
        rows = (dict(zip(names, cells, strict=True)) for cells in frame.itertuples(index=False, name=None))
    for row in _with_precision(rows, names, frame.dtypes):
        # A frame has a cell for every column, so an empty one cannot mean "remove this field".
        yield {name: cell for name, cell in row.items() if not _is_empty(cell)} if partial else row


def _with_precision(rows: Iterable[dict[str, Any]], names: list[str], types: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """The libraries widen a 32-bit 19.99 to 19.989999771. Narrowed again, it is spooled as 19.99."""
    narrow = [name for name, kind in zip(names, types, strict=True) if str(kind).lower() in _SINGLE_PRECISION]
    for row in rows:
        row.update((name, np.float32(row[name])) for name in narrow if not _is_empty(row[name]))
        yield row


def _is_empty(cell: Any) -> bool:
    return type(cell).__name__ in ("NoneType", "NAType", "NaTType") or (isinstance(cell, float) and cell != cell)
