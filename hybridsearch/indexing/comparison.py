"""The input against the live index: what is wanted, what leaves, and whether too much does."""

from collections.abc import Iterator

from hybridsearch.indexing.changes import Changes, digest
from hybridsearch.indexing.enrichers import Enrichers
from hybridsearch.indexing.patches import patched
from hybridsearch.indexing.request import Request
from hybridsearch.indexing.spellings import Counts, Spellings
from hybridsearch.indexing.writer import Opened
from hybridsearch.model.errors import InputError
from hybridsearch.model.rejection import Rejection
from hybridsearch.sources import Catalogue, Row
from hybridsearch.store.store import Store

# A sync may delete up to a fifth of the index. So few documents are no sign of a broken export, unless they are most.
MASS_DELETE_SHARE = 0.2
MASS_DELETE_DOCUMENTS = 10


def take_input(
    request: Request, catalogue: Catalogue, enrichers: Enrichers, store: Store, live: Opened | None, changes: Changes
) -> list[Rejection]:
    """Tell `changes` what is wanted. Returns the rows that are rejected."""

    def held() -> Counts:
        return store.lexicon(live.generation, live.manifest).values if live else {}

    documents = (row.document for row in catalogue if isinstance(row, Row))
    spellings = Spellings(catalogue.schema, documents, held, whole=request.kind == "sync")
    rows = _respelt(catalogue, spellings)
    if live and request.kind == "update":
        rows = patched(rows, live.index, catalogue.schema, enrichers.applied)
    failed = []
    for row in rows:
        if isinstance(row, Rejection):
            failed.append(row)
        elif request.kind == "delete":
            changes.remove([row.document["id"]])
        else:
            changes.want(row.document, row.line)
    if not live and not len(catalogue):
        why = f"line {failed[0].line} is rejected: {failed[0].reason}" if failed else "all are unpublished"
        raise InputError(f"found no product to index; {why}")
    changes.remove(catalogue.withheld)
    changes.spare(each.id for each in failed if each.id is not None)
    return failed


def take_live(live: Opened, changes: Changes, *, everything: bool) -> None:
    """Tell `changes` what is live: all of it, or what the input mentions."""
    if everything:
        changes.found("live", live.index.digests())
    else:
        found = (item for ids in changes.mentioned() for item in live.index.get(ids).items())
        changes.found("live", ((id, digest(stored.document)) for id, stored in found))


def delete_absent(request: Request, changes: Changes, failed: list[Rejection], location: str) -> int:
    """Let a sync delete what its input lacks, where that is safe. Returns how many absent documents are spared."""
    changes.deletes_absent = True
    if request.allow_mass_delete:
        return 0
    leaving, total = changes.whole_loss()
    if leaving > min(total / 2, max(MASS_DELETE_SHARE * total, MASS_DELETE_DOCUMENTS)):
        raise InputError(
            f"this would delete {leaving:,} of the {total:,} documents in {location}, so nothing was changed; "
            "check that the export is whole, or pass --allow-mass-delete (allow_mass_delete=True)"
        )
    changes.deletes_absent = all(each.id is not None for each in failed)
    return 0 if changes.deletes_absent else changes.unmentioned_count()


def _respelt(catalogue: Catalogue, spellings: Spellings) -> Iterator[Row | Rejection]:
    for row in catalogue:
        if isinstance(row, Row):
            spellings.apply(row.document)
        yield row
