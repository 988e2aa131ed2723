"""What a backend provides: a place for small state, blobs and indexes, and the operations on one index.

Backends know nothing of analysis, encoders or ranking. Both protocols are safe to share between threads and to carry
across a fork. Faults are raised as `LocationError`, or `UnavailableError` where trying again may work.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from hybridsearch.backends.requests import Found, Page, PageRequest, Retrieval
from hybridsearch.model.arrays import Bytes
from hybridsearch.model.errors import LocationError
from hybridsearch.model.filter import Filter
from hybridsearch.model.query import TextQuery
from hybridsearch.model.rejection import Rejection
from hybridsearch.model.schema import Document, Schema

GENERATION = re.compile(r"[a-z0-9]+")


def checked_generation(name: str) -> str:
    if not GENERATION.fullmatch(name):
        raise LocationError(f"{name[:80]!r} is no generation's name; expected lower-case letters and digits")
    return name


@dataclass(frozen=True, slots=True)
class Layout:
    """The shape of one index, fixed when it is created."""

    schema: Schema
    dimensions: int
    shards: int = 1  # only a cluster has any


@dataclass(frozen=True, slots=True)
class Entry:
    """A document, ready to be written."""

    document: Document  # clean, with its "id"
    tokens: dict[str, list[str]]  # for each of `schema.searched` that has any
    identifiers: list[str]
    vector: Bytes  # never all zero; its length is arbitrary, so it is compared by cosine
    record: bytes  # opaque, and handed back with every candidate
    digest: str  # opaque, and changes whenever the document does


@dataclass(frozen=True, slots=True)
class Stored:
    document: Document
    record: bytes


@dataclass(frozen=True, slots=True)
class State:
    """A small value that changes by compare-and-swap."""

    data: bytes  # UTF-8
    version: str


@dataclass(frozen=True, slots=True)
class Survey:
    """What a location runs on, and whether this process could index there."""

    engine: str  # with its release, if the credentials may see that
    outdated: str | None = None  # what to upgrade to
    read_only: str | None = None  # why indexing would be refused, and how to allow it


class Index(Protocol):
    """One generation's documents.

    Writes are durable once they return, even if the process is then killed, and `get`, `scan`, `digests` and `count`
    see them. Searches, in any process, see them after `commit` at the latest.
    """

    def retrieve(self, request: Retrieval) -> Found: ...

    def page(self, request: PageRequest) -> Page: ...

    def any_match(self, texts: Sequence[TextQuery], filter: Filter, *, timeout_s: float = 10.0) -> list[bool]:
        """For each of at most 64 texts, whether some document that passes `filter` matches it. In one request."""

    def get(self, ids: Sequence[str]) -> dict[str, Stored]:
        """Those of `ids` that exist."""

    def scan(self) -> Iterator[Stored]:
        """Every document, streamed."""

    def digests(self) -> Iterator[tuple[str, str]]:
        """Every id with its digest, streamed, by id. It is safe to write while reading this or `scan`."""

    def count(self) -> int: ...

    def write(self, entries: Sequence[Entry]) -> list[Rejection]:
        """Add or replace documents with distinct ids, and return those that the engine will never take."""

    def delete(self, ids: Sequence[str]) -> None: ...

    def commit(self) -> None:
        """Make every write so far searchable, also those of a writer that was killed."""

    def compact(self, documents: int) -> None:
        """Start making a newly filled index quicker to search. It does not wait, and never fails."""


class Backend(Protocol):
    """A location. Constructing one and reading from it create nothing, and need only read permission."""

    name: str  # for messages; it holds no credential
    poll_s: float  # how long a searcher may go without reading the state again

    def prepare(self) -> None:
        """Make the location writable, if it is not yet. Refuses one that holds something this package did not make."""

    def destroy(self) -> None:
        """Remove all that `prepare` and later writes made, and nothing else."""

    def read_state(self, key: str, *, timeout_s: float | None = None) -> State | None:
        """None if the key, or the whole location, is missing. With a `timeout_s` it tries only once."""

    def swap_state(self, key: str, data: bytes, version: str | None) -> str | None:
        """Write if the key still has `version` (None: is missing). Returns the new version, or None if it lost."""

    def read_blob(self, key: str) -> bytes: ...

    def write_blob(self, key: str, data: bytes) -> None:
        """Store up to 1 GB. A key is only ever given the same bytes."""

    def delete_blob(self, key: str) -> None: ...

    def create_index(self, generation: str, layout: Layout) -> Index:
        """Create the index, or open it if it exists. A generation's name is lower-case letters and digits."""

    def open_index(self, generation: str, layout: Layout) -> Index: ...

    def drop_index(self, generation: str) -> None:
        """Does nothing if it is missing."""

    def generations(self) -> list[str]: ...

    def point_at(self, generation: str) -> None:
        """Atomically move the cluster's alias, which is there for other tools; searchers name the generation."""

    def survey(self, *, timeout_s: float) -> Survey:
        """Changes nothing. Raises if the location cannot be reached."""

    def close(self) -> None:
        """Release connections, but never a caller's own client."""
