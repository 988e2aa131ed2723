"""`hybrid-index`."""

import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import orjson
import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn
from rich.progress import Progress as Bars

from hybridsearch.cli.options import ConfigOption
from hybridsearch.indexing import Indexer, IndexReport, Progress
from hybridsearch.model.config import load_config
from hybridsearch.model.errors import ConfigError
from hybridsearch.model.schema import Schema

REJECTED_STATUS = 3  # 1 is an error, and 2 a wrong command line
_SHOWN_REJECTIONS = 3


def index(
    file: Annotated[str, typer.Argument(help="The catalogue: a file, - for standard input, or an index's URL.")],
    to: Annotated[str, typer.Option(metavar="LOCATION", help="A folder, or a cluster's URL and index name.")],
    id: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column that identifies a product.")] = None,
    text: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Search this column. Repeatable.")] = None,
    keyword: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Filter on this one. Repeatable.")] = None,
    language: Annotated[str | None, typer.Option(help="The catalogue's language, such as german.")] = None,
    encoder: Annotated[str | None, typer.Option(help="A hub name, a folder or a plugin's name.")] = None,
    tower: Annotated[str | None, typer.Option(metavar="FILE", help="A two-tower model, or none to remove it.")] = None,
    config: ConfigOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the schema as a config file, and stop.")] = False,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Fill a new generation in any case.")] = False,
    allow_mass_delete: Annotated[
        bool, typer.Option("--allow-mass-delete", help="Delete all that the catalogue lacks, however much.")
    ] = False,
    slice: Annotated[str | None, typer.Option(metavar="K/N", help="Write the Kth share of N writers.")] = None,
    rejects: Annotated[Path | None, typer.Option(metavar="FILE", help="Where rejected rows are listed.")] = None,
) -> None:
    """Make an index of a catalogue, or bring one up to date with it.

    Exits with 3 if some rows were rejected and the rest indexed.
    """
    flags = {name: value for name, value in (("id", id), ("language", language), ("tower", tower)) if value}
    indexer = Indexer(to, config=load_config(config).model_copy(update=flags), encoder=encoder)
    if dry_run:
        typer.echo(indexer.dry_run(file, text=text or (), keyword=keyword or ()), nl=False)
        return
    share = _parse_slice(slice) if slice else None
    if rejects and (rejects.resolve() == Path(file).resolve() or not rejects.parent.is_dir() or rejects.is_dir()):
        raise ConfigError(f"cannot list rejected rows in {rejects}; name a file of its own, in a folder that exists")
    with Bars(
        *Bars.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    ) as bars:
        report = indexer.sync(
            file,
            allow_mass_delete=allow_mass_delete,
            rebuild=rebuild,
            slice=share,
            text=text or (),
            keyword=keyword or (),
            progress=_Shown(bars),
        )
    _print_report(report)
    _list_rejections(report, rejects or _rejects_path(file, share), always=rejects is not None)


class _Shown(Progress):
    def __init__(self, bars: Bars) -> None:
        self._bars, self._task = bars, bars.add_task("Reading", total=None)

    def read(self, schema: Schema, id_column: str) -> None:
        self._bars.stop()
        width = min(max(map(len, schema.fields)), 40)
        typer.echo(f"Schema ({schema.language}, by {id_column!r}):")
        for name, field in schema.fields.items():
            uses = [f"searched as {field.search}"] * (field.search != "off")
            uses += ["filter"] * (name in schema.columns and field.type != "text") + ["by variant"] * field.variant
            typer.echo(f"  {_printable(name):{width}}  {field.type:10}  {', '.join(uses)}".rstrip())
        private = [name for name, field in schema.fields.items() if field.type == "private"]
        public = [name for name in ("id", *schema.fields) if name not in private]
        typer.echo(f"Shoppers get with every hit: {', '.join(map(_printable, public))}.")
        typer.echo(f"Kept private: {', '.join(map(_printable, private)) or 'nothing'}.")
        typer.echo('To hide a column, give it type = "private" under [fields] in a config; --dry-run prints one.')
        self._bars.update(self._task, description="Comparing")
        self._bars.start()

    def wrote(self, done: int, total: int) -> None:
        self._bars.update(
            self._task, description="Writing" if done < total else "Finishing", completed=done, total=total
        )


def _printable(name: str) -> str:
    """A file's keys must not drive the terminal."""
    return name if name.isprintable() else repr(name)


def _parse_slice(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d{1,4})/(\d{1,4})", text)):
        raise ConfigError(f"--slice is {text!r}; expected K/N, such as 2/4")
    return int(found[1]), int(found[2])


def _print_report(report: IndexReport) -> None:
    counts = {name: getattr(report, name) for name in ("added", "changed", "unchanged", "deleted", "encoded")}
    counts |= {"unpublished": report.withheld} if report.withheld else {}
    typer.echo(", ".join(f"{count:,} {name}" for name, count in counts.items()) + f", {len(report.failed):,} rejected.")
    for name, count in report.missing.items():
        typer.echo(f"Left out {count:,} of the values of {name!r}, which did not fit its type.")
    if report.rebuilt:
        typer.echo("A new generation is live.")
    if report.lost_tower:
        typer.echo("It has no two-tower model. To have one again, run hybridsearch tower.")
    if report.waiting_for:
        typer.echo(f"The new generation goes live after slice {', '.join(map(str, report.waiting_for))}.")


def _rejects_path(file: str, share: tuple[int, int] | None) -> Path:
    stem = "hybrid-index" if file == "-" or "://" in file else Path(file).name
    return Path(f"{stem}.{share[0]}of{share[1]}.rejects.jsonl" if share else f"{stem}.rejects.jsonl")


def _list_rejections(report: IndexReport, path: Path, *, always: bool) -> None:
    for rejection in report.failed[:_SHOWN_REJECTIONS]:
        typer.echo(f"rejected line {rejection.line}: {rejection.reason}", err=True)
    if report.spared:
        typer.echo(f"kept {report.spared:,} absent products, since a rejected row with no id may be one", err=True)
    try:
        if report.failed or always:
            path.write_bytes(b"".join(orjson.dumps(asdict(each)) + b"\n" for each in report.failed))
        elif path.exists():
            path.unlink()  # an earlier run's, which would mislead
        where = f"see {path}"
    except OSError as error:  # the index is written, and the exit status must still say how that went
        where = f"cannot list them in {path} ({error.strerror}); name another file with --rejects"
    if report.failed:
        typer.echo(f"{len(report.failed):,} of {report.submitted:,} rows were rejected; {where}", err=True)
        raise typer.Exit(REJECTED_STATUS)
