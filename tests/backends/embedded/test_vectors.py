"""The codes and the HNSW graph, against exact cosines."""

import numpy as np
import pytest

from hybridsearch.backends.embedded import EmbeddedBackend, vectors
from hybridsearch.backends.embedded.approximate import Codes, Graph
from hybridsearch.backends.protocol import Layout
from hybridsearch.backends.requests import Retrieval
from hybridsearch.model.filter import EVERYTHING, In, Not, Range
from hybridsearch.model.query import TextQuery
from tests.backends.catalogues import found_ids, make_entry, make_schema

SIZE = 9000


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


class Shop:
    """Vectors of unequal lengths in 30 clusters, a tenth of them replaced and a twentieth deleted since."""

    def __init__(self, folder, dimensions, size=SIZE):
        chance, schema, ids = np.random.default_rng(0), make_schema(), np.arange(size)
        centres, self.clusters = chance.normal(size=(30, dimensions)), ids % 30
        self.prices, self.live = chance.random(size), ids >= size // 20
        self.queries = unit(centres + chance.normal(size=centres.shape) * 0.7)
        self.vectors = np.zeros((size, dimensions), np.int8)
        backend = EmbeddedBackend(folder)
        backend.prepare()
        self.index = backend.create_index("g1", Layout(schema, dimensions))
        for written in (ids, ids[-size // 10 :]):
            drawn = unit(centres[self.clusters[written]] + chance.normal(size=(len(written), dimensions)) * 0.7)
            self.vectors[written] = drawn * chance.uniform(60, 127, (len(written), 1))
            documents = ({"id": str(id), "price": self.prices.item(id), "family": str(id % 30)} for id in written)
            self.index.write([make_entry(schema, each, self.vectors[int(each["id"])]) for each in documents])
            self.index.commit()
        self.index.delete([str(id) for id in ids[~self.live]])
        self.index.commit()

    def recall(self, query, condition, passing):
        found = [*map(int, found_ids(self.index.retrieve(Retrieval(TextQuery(), 50, query, condition))))]
        assert len(found) == 50
        assert (passing & self.live)[found].all()
        exact = np.argsort(-np.where(passing & self.live, unit(self.vectors) @ query, -2))[:50]
        return len(set(found) & set(exact)) / 50


@pytest.fixture(scope="module", autouse=True)
def small_graphs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vectors, "GRAPH_FROM", vectors.CODES_FROM)
        yield


# faiss has another kernel for lengths that its registers don't divide, and 257 leaves the last part of a code short.
@pytest.fixture(scope="module", params=[32, 21, 257])
def shop(request, tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("vectors"), request.param)


@pytest.mark.parametrize(
    ("share", "ways"), [(1, {Graph}), (0.9, {Graph}), (0.4, {Codes}), (0.1, {Codes}), (0.02, set())]
)
def test_the_nearest_are_found_under_any_filter(shop, monkeypatch, share, ways):
    used = set()
    for way in (Codes, Graph):
        monkeypatch.setattr(
            way, "nearest", lambda own, *rest, real=way.nearest: used.add(type(own)) or real(own, *rest)
        )
    recalls = [shop.recall(query, Range("price", high=share), shop.prices <= share) for query in shop.queries]
    assert np.mean(recalls) >= (0.95 if ways else 1)
    assert used == ways


def test_a_filter_may_shut_out_the_whole_neighbourhood(shop):
    recalls = [
        shop.recall(query, Not(In("family", (str(cluster),))), shop.clusters != cluster)
        for cluster, query in enumerate(shop.queries)
    ]
    assert np.mean(recalls) >= 0.95


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_search_and_build(shop, fork, tmp_path):
    def search():
        for each in (shop, Shop(tmp_path, 16, vectors.CODES_FROM)):
            assert each.recall(each.queries[0], EVERYTHING, each.live) > 0.8
            assert each.recall(each.queries[0], Range("price", high=0.4), each.prices <= 0.4) > 0.8

    search_first = shop.recall(shop.queries[0], EVERYTHING, shop.live)
    child = fork(search)
    child.join(60)
    assert (search_first > 0.8, child.exitcode) == (True, 0)


def test_equal_vectors_are_taken_by_id(tmp_path):
    schema, backend, ids = make_schema(), EmbeddedBackend(tmp_path), [f"{id:03}" for id in range(100)]
    backend.prepare()
    index = backend.create_index("g1", Layout(schema, 4))
    index.write([make_entry(schema, {"id": id}, np.array([127, 3, 0, 0], np.int8)) for id in reversed(ids)])
    index.commit()
    assert sorted(found_ids(index.retrieve(Retrieval(TextQuery(), 5, unit(np.ones(4)))))) == ids[:5]
