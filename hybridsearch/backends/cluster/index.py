"""One generation on a cluster: its documents, on top of its searches."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import orjson

from hybridsearch.backends.cluster.companion import Companion
from hybridsearch.backends.cluster.dialects import OURS
from hybridsearch.backends.cluster.documents import Documents, put, removal
from hybridsearch.backends.cluster.fields import DIGEST, DOCUMENT, ID, RECORD, decode, decode_document
from hybridsearch.backends.cluster.searching import Searches, hits_of
from hybridsearch.backends.cluster.transport import Json, RefusedError, Transport
from hybridsearch.backends.protocol import Entry, Layout, Stored
from hybridsearch.model.errors import LocationError
from hybridsearch.model.rejection import Rejection
from hybridsearch.model.schema import MAX_ID_BYTES

_DOCUMENTS_AT_ONCE, _DIGESTS_AT_ONCE = 500, 10_000
_FEWEST_TO_MERGE, _DOCUMENTS_A_SEGMENT = 5000, 1_000_000


class ClusterIndex(Searches):
    def __init__(self, transport: Transport, name: str, layout: Layout, companion: Companion) -> None:
        super().__init__(transport, name, layout, companion)
        self._documents = Documents(transport, name)

    def create(self) -> None:
        dialect = self._companion.engine().dialect
        self._documents.create(self._fields.index_body(dialect, self._layout), dialect)

    def get(self, ids: Sequence[str]) -> dict[str, Stored]:
        wanted = list(filter(_is_storable, ids))
        found = self._documents.read(wanted, fields=f"{DOCUMENT},{RECORD}", batch_size=_DOCUMENTS_AT_ONCE)
        return {id_: _stored(source[OURS]["document"], source[OURS]["record"]) for id_, source in found}

    def scan(self) -> Iterator[Stored]:
        for values in self._walk([DOCUMENT, RECORD], _DOCUMENTS_AT_ONCE):
            yield _stored(values[DOCUMENT][0], values[RECORD][0])

    def digests(self) -> Iterator[tuple[str, str]]:
        for values in self._walk([DIGEST], _DIGESTS_AT_ONCE):
            yield values[ID][0], values[DIGEST][0]

    def count(self) -> int:
        self._catch_up()
        total: int = self._search({"size": 0, "track_total_hits": True}, scored=False)["hits"]["total"]["value"]
        return total

    def write(self, entries: Sequence[Entry]) -> list[Rejection]:
        dialect = self._companion.engine().dialect
        actions, rejections = [], []
        for entry in entries:
            id_ = entry.document[ID]
            if not _is_storable(id_):
                rejections.append(Rejection(id_, f"a cluster takes ids of 1 to {MAX_ID_BYTES} bytes"))
                continue
            try:
                actions.append(put(id_, self._fields.source(entry, dialect)))
            except orjson.JSONEncodeError as error:
                rejections.append(Rejection(id_, f"it cannot be written as JSON: {error}"))
        return rejections + self._documents.write(actions)

    def delete(self, ids: Sequence[str]) -> None:
        self._documents.write(map(removal, filter(_is_storable, ids)))

    def commit(self) -> None:
        self._transport.retrying(self._refresh)

    def compact(self, documents: int) -> None:
        """Each segment has its own graph, and a search walks them all. The server merges them in the background."""
        if documents >= _FEWEST_TO_MERGE:
            segments = -(-documents // (self._layout.shards * _DOCUMENTS_A_SEGMENT))
            path = f"/{self._name}/_forcemerge?max_num_segments={segments}&wait_for_completion=false"
            with suppress(LocationError):
                self._transport.request("POST", path, timeout_s=10)

    def _refresh(self, timeout_s: float) -> None:
        answer = self._transport.once("POST", f"/{self._name}/_refresh", None, timeout_s)
        # Replicas that are not allocated count in the total, and have nothing to refresh.
        self._transport.whole({"_shards": answer["_shards"] | {"total": self._layout.shards}})

    def _catch_up(self) -> None:
        """Let a search see the writes so far. A role that may only read has made none, and may not refresh."""
        try:
            self.commit()
        except RefusedError as error:
            if error.status != 403:
                raise

    def _walk(self, names: list[str], batch_size: int) -> Iterator[Json]:
        """Doc values by id. Paging by id holds nothing open on the server, so it survives a restart."""
        self._catch_up()
        body = {"size": batch_size, "sort": [ID], "track_total_hits": False, "docvalue_fields": [ID, *names]}
        while hits := hits_of(self._search(body, scored=False)):
            yield from (hit["fields"] for hit in hits)
            body["search_after"] = hits[-1]["fields"][ID]


def _stored(document: str, record: str) -> Stored:
    return Stored(decode_document(document), decode(record))


def _is_storable(id_: str) -> bool:
    return 0 < len(id_.encode(errors="replace")) <= MAX_ID_BYTES
