"""All that differs between the two engines: how a vector is mapped, written and searched."""

from importlib.resources import files
from typing import Protocol

import orjson

from hybridsearch.backends.cluster.transport import Json
from hybridsearch.model.arrays import Bytes

OURS = "hybridsearch"  # the one object of a document that holds all our fields
VECTOR = f"{OURS}.vector"


class Dialect(Protocol):
    name: str
    dimensions_key: str
    newer_setting: str  # in the template, but unknown to some versions, which do not need it

    def vector(self, values: Bytes) -> object: ...

    def nearest(self, values: Bytes, k: int, walk: int, scope: Json | None) -> tuple[Json, int]:
        """A query for at least the `k` nearest among `walk` candidates on each shard, and the most it matches there."""


class _Elasticsearch:
    name = "elasticsearch"
    dimensions_key = "dims"
    newer_setting = "index.dense_vector.hnsw_filter_heuristic"

    def vector(self, values: Bytes) -> object:
        return values.tobytes().hex()

    def nearest(self, values: Bytes, k: int, walk: int, scope: Json | None) -> tuple[Json, int]:
        query = {"field": VECTOR, "query_vector": self.vector(values), "k": k, "num_candidates": max(k, walk)}
        return {"knn": query | ({"filter": scope} if scope else {})}, k


class _OpenSearch:
    name = "opensearch"
    dimensions_key = "dimension"
    newer_setting = "index.knn.derived_source.enabled"

    def vector(self, values: Bytes) -> object:
        return values if values.flags.c_contiguous else values.copy()

    def nearest(self, values: Bytes, k: int, walk: int, scope: Json | None) -> tuple[Json, int]:
        k = max(k, walk)  # with Lucene's HNSW, k is the length of the walk
        return {"knn": {VECTOR: {"vector": values, "k": k} | ({"filter": scope} if scope else {})}}, k


DIALECTS: dict[str, Dialect] = {"elasticsearch": _Elasticsearch(), "opensearch": _OpenSearch()}


def template(dialect: Dialect) -> Json:
    """A fresh copy of the settings and mappings of an index."""
    body: Json = orjson.loads(files("hybridsearch.index_templates").joinpath(f"{dialect.name}.json").read_bytes())
    return body
