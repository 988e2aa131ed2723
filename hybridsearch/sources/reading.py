"""The passes that turn a source into a catalogue. All of them end before the first document is handed out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import batched
from typing import Any

from hybridsearch.model.config import Config
from hybridsearch.model.errors import InputError
from hybridsearch.model.rejection import Rejection
from hybridsearch.model.schema import Schema
from hybridsearch.sources.catalogue import Catalogue, Verdicts
from hybridsearch.sources.choices import Choices, choose_id, match
from hybridsearch.sources.cleaning import Cleaner, Enricher, clean_id, enriched
from hybridsearch.sources.formats import recognise
from hybridsearch.sources.formats.export import PUBLISHED, preset_fields
from hybridsearch.sources.layout import Layout
from hybridsearch.sources.notation import AmbiguityError, notations
from hybridsearch.sources.profile import Profile
from hybridsearch.sources.records import Records, open_source
from hybridsearch.sources.spool import Spool

_BATCH_ROWS = 256


def read_catalogue(
    source: Any,
    *,
    config: Config,
    known: Schema | None = None,
    known_id: str | None = None,
    text: Sequence[str] = (),
    keyword: Sequence[str] = (),
    enrich: Sequence[Enricher] = (),
    partial: bool = False,
) -> Catalogue:
    """Read a path, "-", an index's URL, a DataFrame or an iterable of dicts to its end.

    known     The location's schema. Its fields keep their settings and order, and new ones follow them.
    known_id  The id column that was used before.
    partial   The records are patches, in which None removes a field. They are not enriched, but `clean` can do
              that once they are merged.
    """
    choices = Choices(config, known, text, keyword)
    opened = open_source(source, config.connection, partial=partial)
    export, opened = recognise(opened, choices) if opened.tabular and not partial else (None, opened)
    with ExitStack() as scratch, ExitStack() as result:
        raw = scratch.enter_context(closing(Spool()))
        profile = _gather(opened.records, raw, choices, plain=not opened.typed)
        if not profile.rows and (opened.file or known is None):
            fault = next((f"the first is rejected: {reason}" for _, _, reason in raw), "check the export")
            raise InputError(f"found no products in {opened.name}; {fault}")

        asked = None if export and match(config.id or "id", ("id", *export.id_columns)) else config.id
        id_column = known_id or "id"
        if profile.rows:
            id_column = choose_id(profile, opened.name, asked=asked, known=known_id, partial=partial)
        layout = Layout.of(profile, id_column, choices, opened)
        columns = layout.columns(profile)
        if export:
            columns.pop(PUBLISHED, None)
        preset = preset_fields(columns, opened.header) if export else layout.preset
        fields = choices.fields(columns, preset, typed=opened.typed)
        cleaner = Cleaner(fields, notations(columns, config, typed=opened.typed), strict=partial, partial=partial)
        verdicts = result.enter_context(closing(Verdicts()))
        _clean(raw, verdicts, layout, cleaner, opened.name)
        missing = cleaner.missing

        if enrich and not partial:
            rich = scratch.enter_context(closing(Spool()))
            for line, id, body in verdicts.spool:
                rich.add(line, id, enriched(body, enrich) if isinstance(body, dict) else body)
            verdicts.close()
            added = _profile(rich, choices).columns
            new = {name: column for name, column in added.items() if name not in fields and name != "id"}
            fields = choices.fields(columns | new, fields, typed=True)
            cleaner = Cleaner(fields, notations(added, config, typed=True))
            verdicts = result.enter_context(closing(Verdicts()))
            _clean(rich, verdicts, Layout("id"), cleaner, opened.name)
            missing += cleaner.missing

        if export and id_column == "id":
            id_column = export.id_columns[0]
        catalogue = Catalogue(
            verdicts,
            schema=choices.schema(fields, columns),
            id_column=known_id if partial and known_id else id_column,
            format=export.name if export else None,
            missing=missing,
            file=opened.file,
        )
        result.pop_all()
        return catalogue


def _gather(records: Records, spool: Spool, choices: Choices, *, plain: bool) -> Profile:
    """Spool and profile records. Unless they are `plain` JSON already, they are profiled as they come back out."""
    profile = Profile(choices.opaque)
    for batch in batched(_spooled(records, spool), _BATCH_ROWS):
        if plain:
            profile.add(batch)
    return profile.settled() if plain else _profile(spool, choices)


def _spooled(records: Records, spool: Spool) -> Iterator[Any]:
    for line, record in records:
        if type(record) is dict or isinstance(record, Mapping):
            spool.add(line, None, record)
            yield record
        elif isinstance(record, Rejection):
            spool.add(line, record.id, record.reason)
        else:
            spool.add(line, None, f"it is a {type(record).__name__}; a document is a dict")


def _profile(spool: Spool, choices: Choices) -> Profile:
    profile = Profile(choices.opaque)
    for batch in spool.batches():
        profile.add([body for _, _, body in batch if isinstance(body, dict)])
    return profile.settled()


def _clean(source: Spool, target: Verdicts, layout: Layout, cleaner: Cleaner, name: str) -> None:
    for line, id, body in source:
        if type(body) is dict:
            try:
                id = clean_id(body.get(layout.id_column), layout.id_column)
                record = layout.arrange(id, body)
                body = None if record is None else cleaner.document(id, record)
            except AmbiguityError as error:
                raise InputError(f"{name}, line {line}: {error}") from None
            except InputError as error:
                body = str(error)
        target.add(line, id, body)
