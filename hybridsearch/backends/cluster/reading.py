"""Any existing index as a source of documents."""

import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from urllib.parse import quote

from hybridsearch.backends.cluster.dialects import OURS
from hybridsearch.backends.cluster.fields import decode_document
from hybridsearch.backends.cluster.transport import REQUEST_TIMEOUT_S, Json, RefusedError, Transport
from hybridsearch.backends.cluster.urls import connect
from hybridsearch.model.config import Connection
from hybridsearch.model.errors import InputError, LocationError, UnavailableError
from hybridsearch.model.schema import Document

BATCH_SIZE = 500
_KEEP_ALIVE = "30m"  # between two batches, the reader may have to encode one


def read_index(url: str, *, connection: Connection) -> Iterator[Document]:
    """Every document of an index or alias as it was at the start, with the engine's id under "_id".

    It raises rather than end early, because a sync deletes the documents that it does not see.
    """
    sender, name = connect(url, connection)
    with closing(Transport(sender)) as transport:
        answer = _start(transport, name)
        expected, seen = answer["hits"]["total"]["value"], 0
        try:
            while hits := answer["hits"]["hits"]:
                seen += len(hits)
                yield from (_document(hit, name) for hit in hits)
                # Never retried: a scroll moves on even if its answer is lost.
                body = {"scroll": _KEEP_ALIVE, "scroll_id": answer["_scroll_id"]}
                answer |= transport.search("/_search/scroll", body, timeout_s=REQUEST_TIMEOUT_S)
        finally:
            with suppress(LocationError):
                transport.request("DELETE", "/_search/scroll", {"scroll_id": answer.get("_scroll_id")}, timeout_s=5)
    if seen != expected:
        raise UnavailableError(f"{sender.name}/{name} gave {seen:,} of its {expected:,} documents; try again")


def _start(transport: Transport, name: str) -> Json:
    parameters = f"scroll={_KEEP_ALIVE}&allow_partial_search_results=false&allow_no_indices=false"
    body = {"size": BATCH_SIZE, "sort": ["_doc"], "track_total_hits": True}
    try:
        return transport.search(f"/{quote(name, safe='')}/_search?{parameters}", body)
    except RefusedError as error:
        if error.kind == "index_not_found_exception":
            raise InputError(f"{transport.name} has no index or alias {name!r}; check the name") from None
        raise


def _document(hit: Json, name: str) -> Document:
    if (source := hit.get("_source")) is None:
        raise InputError(f"{name} keeps no _source, so its documents cannot be read; index them from their origin")
    ours = source.get(OURS)
    if isinstance(ours, dict) and {"document", "record"} <= ours.keys():
        try:
            source = decode_document(ours["document"])
        except TypeError, ValueError, zlib.error:  # a source's head is not read, so its format shows only here
            raise InputError(f"{name} holds documents in an unknown format; upgrade hybridsearch") from None
    document: Document = source | {"_id": hit["_id"]}
    return document
