"""The shortlist from codes, against exact cosines."""

import numpy as np
import pytest

from hybridsearch.backends.embedded import EmbeddedBackend
from hybridsearch.backends.embedded.codes import Codes
from hybridsearch.backends.embedded.vectors import CODES_FROM
from hybridsearch.backends.protocol import Layout
from hybridsearch.backends.requests import Retrieval
from hybridsearch.model.arrays import quantise
from hybridsearch.model.filter import EVERYTHING, In, Not, Range
from hybridsearch.model.query import TextQuery
from tests.backends.catalogues import found_ids, make_entry, make_schema

SIZE = 9000


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


class Shop:
    """Vectors of unequal lengths in 30 clusters, a tenth of them replaced and a twentieth deleted since.

    Like some encoders', they vary in fewer directions than they have dimensions, and all point much the same way.
    """

    def __init__(self, folder, dimensions, size=SIZE):
        chance, schema, ids = np.random.default_rng(0), make_schema(), np.arange(size)
        centres, self.clusters = chance.normal(size=(30, 64)) + 2.5, ids % 30
        directions = chance.normal(size=(64, dimensions))
        self.prices, self.live = chance.random(size), ids >= size // 20
        self.queries = unit((centres + chance.normal(size=centres.shape) * 0.7) @ directions)
        self.vectors = np.zeros((size, dimensions), np.int8)
        backend = EmbeddedBackend(folder)
        backend.prepare()
        self.index = backend.create_index("g1", Layout(schema, dimensions))
        for written in (ids, ids[-size // 10 :]):
            drawn = unit((centres[self.clusters[written]] + chance.normal(size=(len(written), 64)) * 0.7) @ directions)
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


@pytest.fixture(scope="module", params=[21, 257, 1100])  # an odd number of parts, a short one, and too many
def shop(request, tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("vectors"), request.param)


@pytest.mark.parametrize(("share", "is_shortlisted"), [(1, True), (0.9, True), (0.2, True), (0.02, False)])
def test_the_nearest_are_found_under_any_filter(shop, monkeypatch, share, is_shortlisted):
    scans, scan = [], Codes.nearest
    monkeypatch.setattr(Codes, "nearest", lambda *arguments: scans.append(1) or scan(*arguments))
    recalls = [shop.recall(query, Range("price", high=share), shop.prices <= share) for query in shop.queries]
    assert np.mean(recalls) >= (0.95 if is_shortlisted else 1)
    assert bool(scans) == is_shortlisted


def test_a_filter_may_shut_out_the_whole_neighbourhood(shop):
    recalls = [
        shop.recall(query, Not(In("family", (str(cluster),))), shop.clusters != cluster)
        for cluster, query in enumerate(shop.queries)
    ]
    assert np.mean(recalls) >= 0.95


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_search_and_build(shop, fork, tmp_path):
    def search():
        for each in (shop, Shop(tmp_path, 16, CODES_FROM)):
            assert each.recall(each.queries[0], EVERYTHING, each.live) > 0.8

    search_first = shop.recall(shop.queries[0], EVERYTHING, shop.live)
    child = fork(search)
    child.join(60)
    assert (search_first > 0.8, child.exitcode) == (True, 0)


def test_rows_that_alternate_in_kind_are_all_coded_well(tmp_path):
    chance, schema, backend = np.random.default_rng(0), make_schema(), EmbeddedBackend(tmp_path)
    vectors = quantise(unit(chance.normal(size=(8000, 16)) @ chance.normal(size=(16, 96))))
    vectors[::2] = vectors[0]  # such as placeholders
    backend.prepare()
    index = backend.create_index("g1", Layout(schema, 96))
    index.write([make_entry(schema, {"id": f"{id:04}"}, vector) for id, vector in enumerate(vectors)])
    index.commit()
    units = unit(vectors)
    for query in [each for each in units[1:100:2] if each @ units[0] < 0]:
        found = map(int, found_ids(index.retrieve(Retrieval(TextQuery(), 50, query))))
        assert len({*found} & {*np.argsort(-units @ query)[:50]}) >= 47


def test_equal_vectors_are_taken_by_id(tmp_path):
    schema, backend, ids = make_schema(), EmbeddedBackend(tmp_path), [f"{id:03}" for id in range(100)]
    backend.prepare()
    index = backend.create_index("g1", Layout(schema, 4))
    index.write([make_entry(schema, {"id": id}, np.array([127, 3, 0, 0], np.int8)) for id in reversed(ids)])
    index.commit()
    assert sorted(found_ids(index.retrieve(Retrieval(TextQuery(), 5, unit(np.ones(4)))))) == ids[:5]


@pytest.mark.parametrize("dimensions", [1, 4, 384])
def test_a_catalogue_of_one_vector_still_has_neighbours(tmp_path, dimensions):
    schema, backend, vector = make_schema(), EmbeddedBackend(tmp_path), np.full(dimensions, 127, np.int8)
    backend.prepare()
    index = backend.create_index("g1", Layout(schema, dimensions))
    index.write([make_entry(schema, {"id": str(id), "price": id % 2}, vector) for id in range(CODES_FROM)])
    index.commit()
    for query in (unit(vector), unit(-vector)):
        found = found_ids(index.retrieve(Retrieval(TextQuery(), 5, query, Range("price", low=1))))
        assert [int(id) % 2 for id in found] == [1] * 5
