"""What differs between the input and an index, worked out in a temporary database so that memory stays flat."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from typing import Any, Literal, Self

import orjson
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from hybridsearch.model.errors import InputError
from hybridsearch.model.schema import Document

BATCH_DOCUMENTS = 500
_BATCH_BYTES = 4 * 2**20

Slice = tuple[int, int]  # K of N, from 1
Side = Literal["live", "building"]

_TABLES = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -4000;
    CREATE TABLE bodies (body BLOB);
    -- `line` is null for a document carried over from the live index, and `body` for another slice's.
    CREATE TABLE wanted (id TEXT PRIMARY KEY, line INT, digest TEXT, body INT) WITHOUT ROWID;
    CREATE TABLE live (id TEXT PRIMARY KEY, digest TEXT) WITHOUT ROWID;
    CREATE TABLE building (id TEXT PRIMARY KEY, digest TEXT) WITHOUT ROWID;
    CREATE TABLE named (id TEXT PRIMARY KEY, leaves INT) WITHOUT ROWID;
"""
_ABSENT = "FROM live LEFT JOIN named USING (id) WHERE id NOT IN (SELECT id FROM wanted)"


def digest(document: Document) -> str:
    return xxh3_64_hexdigest(orjson.dumps(document, option=orjson.OPT_SORT_KEYS))


def in_batches[T](items: Iterable[T]) -> Iterator[list[T]]:
    return map(list, batched(items, BATCH_DOCUMENTS))


class Changes:
    """Every answer covers this slice's share alone, unless it says otherwise.

    deletes_absent  Whether a live document that the input does not mention leaves the index.
    """

    def __init__(self, slice: Slice | None) -> None:
        self.deletes_absent = False
        self._slice = slice
        self._ids_hash = 0
        self._db = sqlite3.connect("")  # on disk, with no name, so even a killed run leaves nothing
        self._db.executescript(_TABLES)
        self._db.create_function("owns", 1, self.owns, deterministic=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: object, __: object) -> None:
        self._db.close()
        if getattr(error, "sqlite_errorname", None) in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_CANTOPEN"):
            raise InputError(f"cannot write a temporary file: {error}; set TMPDIR to a larger disk") from None

    def owns(self, id: str | None) -> bool:
        """A row with no id belongs to the first slice."""
        if self._slice is None:
            return True
        return self._slice[0] == (1 if id is None else 1 + xxh3_64_intdigest(id.encode()) % self._slice[1])

    @property
    def ids_hash(self) -> str:
        """Of the whole input, in any order."""
        return f"{self._ids_hash:x}"

    def want(self, document: Document, line: int | None) -> None:
        id = document["id"]
        if self._slice and line is not None:
            self._ids_hash ^= xxh3_64_intdigest(id.encode())
        row: tuple[str | None, int | None] = (None, None)
        if self.owns(id):
            cursor = self._db.execute("INSERT INTO bodies VALUES (?)", [orjson.dumps(document)])
            row = (digest(document), cursor.lastrowid)
        self._db.execute("INSERT OR REPLACE INTO wanted VALUES (?, ?, ?, ?)", [id, line, *row])

    def remove(self, ids: Iterable[str]) -> None:
        self._db.executemany("INSERT OR REPLACE INTO named VALUES (?, 1)", zip(ids))

    def spare(self, ids: Iterable[str]) -> None:
        """Keep the live documents of rejected rows."""
        self._db.executemany("INSERT OR IGNORE INTO named VALUES (?, 0)", zip(ids))

    def withdraw(self, id: str) -> int | None:
        """Treat a wanted document as a rejected row after all, and return its line."""
        line: int | None = self._one("SELECT line FROM wanted WHERE id = ?", id)
        self._db.execute("DELETE FROM wanted WHERE id = ?", [id])
        self.spare([id])
        return line

    def found(self, side: Side, digests: Iterable[tuple[str, str]]) -> None:
        self._db.execute(f"DELETE FROM {side}")
        self._db.executemany(f"INSERT OR REPLACE INTO {side} VALUES (?, ?)", digests)

    def mentioned(self) -> Iterator[list[str]]:
        return self._ids("SELECT id FROM wanted UNION ALL SELECT id FROM named WHERE leaves")

    def leaving(self) -> Iterator[list[str]]:
        return self._ids(f"SELECT id {_ABSENT} AND coalesce(leaves, ?) AND owns(id)", self.deletes_absent)

    def carry(self, read: Callable[[list[str]], Iterable[Document]]) -> None:
        """Want the live documents that neither leave nor are replaced, as a rebuild must."""
        query = f"SELECT id {_ABSENT} AND NOT coalesce(leaves, ?) AND owns(id) ORDER BY id"
        for ids in self._ids(query, self.deletes_absent):
            for document in read(ids):
                self.want(document, None)

    def unwanted(self) -> Iterator[list[str]]:
        """What an earlier run put in the building generation and this one does not want."""
        return self._ids("SELECT id FROM building WHERE id NOT IN (SELECT id FROM wanted) AND owns(id)")

    def to_write(self, side: Side) -> tuple[int, Iterator[list[Document]]]:
        """How many wanted documents `side` lacks or has otherwise, and those in the input's order."""
        differing = f"wanted LEFT JOIN {side} USING (id) WHERE body NOT NULL AND wanted.digest IS NOT {side}.digest"

        def batches() -> Iterator[list[Document]]:
            batch: list[Document] = []
            size = 0
            for (body,) in self._db.execute(f"SELECT body FROM bodies WHERE rowid IN (SELECT body FROM {differing})"):
                batch.append(orjson.loads(body))
                if len(batch) == BATCH_DOCUMENTS or (size := size + len(body)) > _BATCH_BYTES:
                    yield batch
                    batch, size = [], 0
            if batch:
                yield batch

        return self._one(f"SELECT count(*) FROM {differing}"), batches()

    def is_empty(self, side: Side) -> bool:
        return not self._one(f"SELECT EXISTS (SELECT * FROM {side})")

    def wanted_count(self) -> int:
        count: int = self._one("SELECT count(body) FROM wanted")
        return count

    def whole_loss(self) -> tuple[int, int]:
        """How many live documents leave, and how many there are, over all slices."""
        leaving = self._one(f"SELECT count(*) {_ABSENT} AND coalesce(leaves, ?)", self.deletes_absent)
        return leaving, self._one("SELECT count(*) FROM live")

    def unmentioned_count(self) -> int:
        count: int = self._one(f"SELECT count(*) {_ABSENT} AND leaves IS NULL AND owns(id)")
        return count

    def counts(self) -> dict[str, Any]:
        """The input against the live index, by `IndexReport`'s names."""
        rows, known, same = self._db.execute(
            "SELECT count(*), count(live.id), count(CASE WHEN wanted.digest = live.digest THEN 1 END) "
            "FROM wanted LEFT JOIN live USING (id) WHERE body NOT NULL AND line NOT NULL"
        ).fetchone()
        return {
            "added": rows - known,
            "changed": known - same,
            "unchanged": same,
            "withheld": self._one("SELECT count(*) FROM named WHERE leaves AND owns(id)"),
            "deleted": sum(map(len, self.leaving())),
        }

    def _one(self, query: str, *parameters: object) -> Any:
        return self._db.execute(query, parameters).fetchone()[0]

    def _ids(self, query: str, *parameters: object) -> Iterator[list[str]]:
        return in_batches(id for (id,) in self._db.execute(query, parameters))
