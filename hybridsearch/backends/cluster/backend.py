"""A location on a cluster: the alias `products`, over `products-hs.gen.<generation>`, beside `products-hs.state`."""

import re

from hybridsearch.backends.cluster.clients import client_sender
from hybridsearch.backends.cluster.companion import Companion
from hybridsearch.backends.cluster.documents import Documents
from hybridsearch.backends.cluster.index import ClusterIndex
from hybridsearch.backends.cluster.survey import survey
from hybridsearch.backends.cluster.transport import Json, Sender, Transport
from hybridsearch.backends.cluster.urls import connect
from hybridsearch.backends.protocol import GENERATION, Backend, Index, Layout, State, Survey, checked_generation
from hybridsearch.model.config import Connection
from hybridsearch.model.errors import ConfigError, LocationError

_MARK = "-hs."  # no location's name has it, so one location's indexes are never taken for another's
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,159}")


def open_cluster(location: str, *, client: object, connection: Connection) -> Backend:
    """`location` is a URL, or with a `client` only the alias. Nothing is sent until the first operation."""
    sender: Sender
    if client is None:
        sender, alias = connect(location, connection)
    elif "/" in location:
        raise ConfigError('with a client, the location is only a name, such as "products"; leave out the rest')
    else:
        sender, alias = client_sender(client), location
    if not _NAME.fullmatch(alias) or _MARK in alias:
        raise ConfigError(
            f"{alias[:200]!r} cannot name a location; use up to 160 lower-case letters, digits, dots, hyphens and "
            f"underscores, beginning with a letter or digit and without {_MARK!r}"
        )
    return ClusterBackend(Transport(sender), alias, name=f"{sender.name}/{alias}" if client is None else alias)


class ClusterBackend:
    poll_s = 2.0

    def __init__(self, transport: Transport, alias: str, *, name: str) -> None:
        self.name = name
        self._transport, self._alias = transport, alias
        self._prefix = f"{alias}{_MARK}gen."
        self._companion = Companion(transport, f"{alias}{_MARK}state", name)

    def prepare(self) -> None:
        for kind, items in self._resolve(self._alias).items():
            for item in items:
                is_ours = kind == "aliases" and all(index.startswith(self._prefix) for index in item["indices"])
                if item["name"] == self._alias and not is_ours:
                    raise LocationError(
                        f"{self.name} is an index or alias that hybridsearch did not make; choose another name"
                    )
        self._companion.prepare()

    def destroy(self) -> None:
        if self._companion.made_for():
            for generation in self.generations():
                self.drop_index(generation)
            self._companion.drop()

    def read_state(self, key: str, *, timeout_s: float | None = None) -> State | None:
        return self._companion.read_state(key, timeout_s)

    def swap_state(self, key: str, data: bytes, version: str | None) -> str | None:
        return self._companion.swap_state(key, data, version)

    def read_blob(self, key: str) -> bytes:
        return self._companion.read_blob(key)

    def write_blob(self, key: str, data: bytes) -> None:
        self._companion.write_blob(key, data)

    def delete_blob(self, key: str) -> None:
        self._companion.delete_blob(key)

    def create_index(self, generation: str, layout: Layout) -> Index:
        index = self.open_index(generation, layout)
        index.create()
        return index

    def open_index(self, generation: str, layout: Layout) -> ClusterIndex:
        return ClusterIndex(self._transport, self._index_name(generation), layout, self._companion)

    def drop_index(self, generation: str) -> None:
        Documents(self._transport, self._index_name(generation)).drop()

    def generations(self) -> list[str]:
        names = (index["name"].removeprefix(self._prefix) for index in self._resolve(self._prefix)["indices"])
        return sorted(filter(GENERATION.fullmatch, names))

    def point_at(self, generation: str) -> None:
        # Not for writing: a document that another tool put there would have no tokens or vector.
        add = {"index": self._index_name(generation), "alias": self._alias, "is_write_index": False}
        remove = {"index": f"{self._prefix}*", "alias": self._alias}
        self._transport.request("POST", "/_aliases", {"actions": [{"remove": remove}, {"add": add}]})

    def survey(self, *, timeout_s: float) -> Survey:
        return survey(self._transport, self._alias, f"{self._alias}{_MARK}", timeout_s)

    def close(self) -> None:
        self._transport.close()

    def _index_name(self, generation: str) -> str:
        return self._prefix + checked_generation(generation)

    def _resolve(self, prefix: str) -> Json:
        return self._transport.request("GET", f"/_resolve/index/{prefix}%2A?expand_wildcards=all")
