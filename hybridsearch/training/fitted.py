"""The queries that a model has already learned from, which it scores too well. They are known by their hashes."""

import hashlib
from collections.abc import Collection

import orjson

from hybridsearch.encoders.files import FITTED_QUERIES
from hybridsearch.judgments import Judgments
from hybridsearch.judgments.splits import normal_query
from hybridsearch.search.snapshot import Snapshot


def fitted_queries(models: Collection[object]) -> set[str]:
    """Hashes of the queries that these models were fine-tuned on. A ranker trained on those would over-trust them."""
    folders = (files.folder for model in models if (files := getattr(model, "files", None)))
    paths = (path for folder in folders if (path := folder / FITTED_QUERIES).exists())
    return {digest for path in paths for digest in orjson.loads(path.read_bytes())}


def known_queries(snapshot: Snapshot) -> set[str]:
    """The same for an index's encoders and its two-tower model, which knows a query with no text by its id."""
    return fitted_queries(snapshot.encoders.values()).union(snapshot.towers.recipe.fitted if snapshot.towers else ())


def without(judgments: Judgments, hashes: set[str]) -> Judgments:
    queries = judgments.queries.items()
    return judgments.select(id for id, text in queries if query_digest(text.strip() or id) not in hashes)


def query_digest(text: str) -> str:
    return hashlib.sha256(normal_query(text).encode()).hexdigest()
