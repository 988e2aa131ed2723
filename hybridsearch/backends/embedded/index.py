"""One generation: writes go to the record, and searches to the latest snapshot."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from hybridsearch.backends.embedded.arrayfile import DamagedError
from hybridsearch.backends.embedded.commit import build_snapshot
from hybridsearch.backends.embedded.database import Database
from hybridsearch.backends.embedded.files import locked, read_if_present, replace_file, reported
from hybridsearch.backends.embedded.paging import Listing
from hybridsearch.backends.embedded.retrieval import any_match, retrieve
from hybridsearch.backends.embedded.snapshot import CURRENT, Snapshot, is_newer
from hybridsearch.backends.protocol import Entry, Layout, Stored
from hybridsearch.backends.requests import Found, Page, PageRequest, Retrieval
from hybridsearch.model.filter import Filter
from hybridsearch.model.query import TextQuery
from hybridsearch.model.rejection import Rejection


class EmbeddedIndex:
    def __init__(self, folder: Path, layout: Layout) -> None:
        self._folder, self._layout = folder, layout
        self._cache = folder / "cache"
        self._current = self._cache / CURRENT
        self._database = Database(folder / "record.sqlite", layout)
        self._held: tuple[bytes | None, Snapshot] | None = None  # with what `CURRENT` said when it was opened

    def create(self) -> None:
        with reported(self._folder), locked(self._folder):
            if not self._current.exists():
                self._database.create()
                self._commit()

    def retrieve(self, request: Retrieval) -> Found:
        return retrieve(self._snapshot(), request)

    def page(self, request: PageRequest) -> Page:
        return Listing(self._snapshot(), request).page()

    def any_match(self, texts: Sequence[TextQuery], filter: Filter, *, timeout_s: float = 10.0) -> list[bool]:
        return any_match(self._snapshot(), texts, filter)

    def get(self, ids: Sequence[str]) -> dict[str, Stored]:
        with reported(self._folder):
            return self._database.get(ids)

    def scan(self) -> Iterator[Stored]:
        with reported(self._folder):
            for _, document, record in self._database.by_id("document, record", batch=500):
                yield Stored(orjson.loads(document), record)

    def digests(self) -> Iterator[tuple[str, str]]:
        with reported(self._folder):
            for key, digest in self._database.by_id("digest", batch=10_000):
                yield key.decode(), digest

    def count(self) -> int:
        with reported(self._folder):
            return self._database.count()

    def write(self, entries: Sequence[Entry]) -> list[Rejection]:
        with reported(self._folder), locked(self._folder):
            return self._database.write(entries) if entries else []

    def delete(self, ids: Sequence[str]) -> None:
        with reported(self._folder), locked(self._folder):
            if ids:
                self._database.delete(ids)

    def compact(self, documents: int) -> None:
        """A commit leaves nothing to merge."""

    def commit(self) -> None:
        with reported(self._folder), locked(self._folder):
            self._commit()

    def _commit(self) -> Snapshot:
        stamps = self._database.stamps()
        listing = read_if_present(self._current)
        snapshot = self._opened(listing)
        if snapshot is None or snapshot.stamp != stamps[-1]:
            self._cache.mkdir(exist_ok=True)
            old = snapshot if snapshot and snapshot.stamp in stamps else None
            self._remove_all_but(snapshot)  # what a killed commit left may be large
            snapshot = build_snapshot(self._database, self._layout, self._cache, stamps[-1], old)
        if snapshot.listing() != listing:
            replace_file(self._current, snapshot.listing())
        self._remove_all_but(snapshot)
        if len(stamps) > 1:
            self._database.forget_stamps_before(snapshot.stamp)
        return snapshot

    def _remove_all_but(self, snapshot: Snapshot | None) -> None:
        """Searches that are under way keep the files that they have mapped."""
        needed = {file.seal.name for file in (*snapshot.text, *snapshot.stored, snapshot.table)} if snapshot else set()
        for path in self._cache.iterdir():
            if path.name != CURRENT and path.name not in needed:
                path.unlink()

    def _opened(self, listing: bytes | None) -> Snapshot | None:
        with suppress(DamagedError):
            return Snapshot.open(self._cache, self._layout.schema, listing)
        return None

    def _snapshot(self) -> Snapshot:
        with reported(self._folder):
            while True:
                listing, held = read_if_present(self._current), self._held
                if held and held[0] == listing:
                    return held[1]
                snapshot = self._opened(listing)
                if snapshot is None and read_if_present(self._current) != listing:
                    continue  # a commit removed the files just now
                self._held = held = (listing, snapshot) if snapshot else self._repaired()
                return held[1]

    def _repaired(self) -> tuple[bytes | None, Snapshot]:
        """Build the cache again: in place if this process may write there, or else for itself alone.

        A later release's stays, or two that run side by side would replace each other's at every search.
        """
        with locked(self._folder):
            listing, held = read_if_present(self._current), self._held
            may_write = all(os.access(path, os.W_OK) for path in (self._folder, *self._folder.iterdir()))
            if may_write and not is_newer(listing):
                snapshot = self._commit()
                return snapshot.listing(), snapshot
            if held and held[0] == listing:  # another thread was first
                return held
            with TemporaryDirectory() as private:
                stamp = self._database.stamps()[-1]
                self._held = listing, build_snapshot(self._database, self._layout, Path(private), stamp, None)
                return self._held
