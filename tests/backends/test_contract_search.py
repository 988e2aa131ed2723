"""Both requests, on every backend with one and three shards, against the oracle."""

from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import count

import bm25s
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridsearch.backends import open_backend
from hybridsearch.backends.requests import MAX_DEPTH, MAX_FACET_VALUES, PageRequest, Retrieval, Sort
from hybridsearch.model.filter import And, In, Range
from hybridsearch.model.query import TextQuery
from tests.backends.catalogues import (
    DIMENSIONS,
    Catalogue,
    found_ids,
    make_catalogue,
    make_entry,
    make_schema,
    page_ids,
)
from tests.backends.checks import check_any_match, check_page, check_retrieval
from tests.backends.drawing import page_requests, retrievals
from tests.backends.oracle import Oracle

DRILL = TextQuery(terms=("drill",), required=((("drill",),),))
AXES = np.eye(DIMENSIONS, dtype=np.float32)


@pytest.fixture(scope="module", params=[1, 3], ids=["1-shard", "3-shards"])
def load(request, new_location):
    """A function that writes a catalogue to an index of its own, and returns that and its oracle."""
    names = count()
    with ExitStack() as stack:
        backend = stack.enter_context(closing(open_backend(new_location())))
        backend.prepare()

        def write(catalogue):
            index = backend.create_index(f"g{next(names)}", catalogue.layout(shards=request.param))
            assert index.write(catalogue.entries) == []
            index.commit()
            return index, Oracle(catalogue.schema, catalogue.entries)

        yield write


@pytest.fixture(scope="module")
def plain(load):
    return load(make_catalogue(120, seed=1))


@pytest.fixture(scope="module")
def with_variants(load):
    return load(make_catalogue(90, seed=2, variants=True))


@pytest.fixture(scope="module", params=["plain", "with_variants"])
def shop(request, plain, with_variants):
    return plain if request.param == "plain" else with_variants


@pytest.fixture(scope="module")
def tied(load):
    """1,200 drills with one title and three prices, near the first axis. Five far from it are in Leeds."""
    schema, chance = make_schema(), np.random.default_rng(0)
    entries = []
    for number in range(1205):
        far = number >= 1200
        document = {"id": str(number), "title": "saw" if far else "drill", "price": number % 3}
        document |= {"brand": "Leeds" if far else "York", "family": f"f{number % 1100}"}
        entries.append(make_entry(schema, document, AXES[0] * (-100 if far else 100) + chance.integers(-20, 20, 16)))
    return load(Catalogue(schema, entries))


@settings(max_examples=60)
@given(data=st.data())
def test_retrieval_agrees_with_the_oracle(shop, data):
    check_retrieval(*shop, data.draw(retrievals(shop[1])))


@settings(max_examples=15)
@given(data=st.data())
def test_any_match_agrees_with_the_oracle(shop, data):
    requests = [data.draw(retrievals(shop[1])) for _ in range(4)]
    check_any_match(*shop, [request.text for request in requests], requests[0].filter)


@settings(max_examples=100)
@given(data=st.data())
def test_pages_agree_with_the_oracle(shop, data):
    check_page(*shop, data.draw(page_requests(shop[1])))


@pytest.mark.parametrize("step", [1, 10], ids=["at-the-end", "throughout"])
def test_browsing_goes_by_id_wherever_the_few_that_pass_lie(load, step):
    schema, passing = make_schema(), range(399, 0, -step)[:40]
    documents = [{"id": f"{id:03}", "price": int(id in passing)} for id in range(400)]
    index, oracle = load(Catalogue(schema, [make_entry(schema, each, np.int8(127 * AXES[0])) for each in documents]))
    for offset in (0, 2, 39):
        check_page(index, oracle, PageRequest(None, offset, 2, Range("price", low=1)))


def test_bm25_agrees_with_bm25s(plain):
    index, oracle = plain
    terms = ["drill", "steel", "工具", "Makita"]
    found = index.retrieve(Retrieval(TextQuery(terms=tuple(terms)), size=1, include=oracle.ids))
    for name in ("title", "brand"):  # short enough for Lucene to keep their exact lengths
        texts = {id: entry.tokens[name] for id, entry in oracle.entries.items() if name in entry.tokens}
        reference = bm25s.BM25(method="lucene", k1=1.2, b=0.75)
        reference.index(list(texts.values()), show_progress=False)
        expected = dict(zip(texts, reference.get_scores(terms), strict=True))
        scores = found.bm25[:, oracle.schema.searched.index(name)]
        assert np.count_nonzero(scores) > 5
        np.testing.assert_allclose(scores, [expected.get(id, 0) for id in found_ids(found)], rtol=1e-4)


def test_the_largest_query_is_answered(plain):
    terms = ("drill", *(f"w{number}" for number in range(63)))
    slots = tuple(((term,), ("drill",)) for term in terms)
    text = TextQuery(terms, slots, identifiers=("sku1",), phrases=(("drill",),) * 4)
    check_retrieval(*plain, Retrieval(text, size=20, vector=AXES[0]))
    check_page(*plain, PageRequest(text, term_facets=["brand"]))


def test_the_longest_lists_are_answered(plain):
    unknown = [f"unknown{number}" for number in range(10_000)]
    check_retrieval(*plain, Retrieval(DRILL, size=5, include=[*unknown[:4990], *plain[1].ids[:10]]))
    check_page(*plain, PageRequest(None, filter=In("id", (*unknown[10:], *plain[1].ids[:10]))))
    check_page(*plain, PageRequest(DRILL, offset=MAX_DEPTH - 10, size=10))


def test_a_query_without_words_finds_nothing(plain):
    index, oracle = plain
    found = index.retrieve(Retrieval(TextQuery(), size=10))
    assert (found.records, found.bm25.shape) == ([], (0, len(oracle.schema.searched)))
    assert index.page(PageRequest(TextQuery())).total == 0


def test_conditions_hold_on_one_variant(load):
    schema = make_schema(variants=True)
    offers = [{"color": "white", "price": 40}, {"color": "black", "price": 60}]
    helmet = {"id": "1", "title": "helmet", "color": ["black", "white"], "price": 40, "variants": offers}
    other = {"id": "2", "title": "helmet", "color": "black", "price": 55}
    index, _ = load(Catalogue(schema, [make_entry(schema, helmet), make_entry(schema, other)]))
    black, cheap = In("color", ("black",)), Range("price", high=50)
    assert index.page(PageRequest(None, filter=And((black, cheap)))).total == 0
    assert index.page(PageRequest(None, filter=cheap, refine={"color": black})).total == 0
    assert index.page(PageRequest(None, filter=cheap, term_facets=["color"])).term_facets == {"color": {"white": 1}}
    assert page_ids(index.page(PageRequest(None, sort=Sort("price")))) == ["1", "2"]
    assert page_ids(index.page(PageRequest(None, filter=black, sort=Sort("price")))) == ["2", "1"]


def test_far_documents_that_pass_the_filter_come_back(tied):
    found = tied[0].retrieve(Retrieval(DRILL, size=10, vector=AXES[0], filter=In("brand", ("Leeds",))))
    assert sorted(found_ids(found)) == ["1200", "1201", "1202", "1203", "1204"]


def test_an_all_tied_leg_is_cut_by_id(tied):
    found = tied[0].retrieve(Retrieval(DRILL, size=4, vector=-AXES[0]))
    assert set(found_ids(found)) >= {"0", "1", "10", "100"}
    assert np.isfinite(found.bm25).all()


@pytest.mark.parametrize("sort", [None, Sort("price"), Sort("price", descending=True)])
def test_pages_of_seven_join_into_one_large_page(tied, sort):
    index, oracle = tied
    ids = tuple(str(number) for number in range(75))
    request = PageRequest(DRILL, size=100, filter=In("id", ids), first=ids[40:20:-1], sort=sort)
    joined = [id for at in range(0, 84, 7) for id in page_ids(index.page(replace(request, offset=at, size=7)))]
    assert joined == page_ids(index.page(request)) == [each.id for each in oracle.listing(request)]
    assert sorted(joined) == sorted(ids)


def test_a_long_window_keeps_its_order(tied):
    first = [str(number * 7 % 1200) for number in range(1100)]
    assert (
        page_ids(tied[0].page(PageRequest(DRILL, offset=1020, size=80, first=first, term_facets=["brand"])))
        == first[1020:]
    )


def test_a_facet_and_the_missing_add_up_to_the_total(plain):
    index, oracle = plain
    page = index.page(PageRequest(DRILL, size=200, term_facets=["brand"]))
    missing = sum("brand" not in document for document in page.documents)
    assert 0 < missing < sum(page.term_facets["brand"].values()) + missing == page.total < len(oracle.ids)


def test_a_facet_keeps_its_most_common_values(tied):
    request = PageRequest(DRILL, size=0, term_facets=["family"])
    assert len(tied[0].page(request).term_facets["family"]) == MAX_FACET_VALUES
    check_page(*tied, request)


def test_an_empty_index_answers(load):
    empty = load(make_catalogue(0, variants=True))
    check_retrieval(*empty, Retrieval(DRILL, size=10, vector=AXES[0], include=["1"]))
    facets = {"term_facets": ["color"], "range_facets": {"price": [Range("price", 0, 1)]}}
    check_page(*empty, PageRequest(DRILL, collapse="family", **facets))
    check_page(*empty, PageRequest(None, sort=Sort("price")))


def test_equal_vectors_give_the_same_neighbours_however_the_legs_are_sent(load):
    schema, names = make_schema(), np.random.default_rng(0).permutation(40)
    index, _ = load(Catalogue(schema, [make_entry(schema, {"id": f"{n:02}"}, 100 * AXES[0]) for n in names]))
    index.page(PageRequest(None))  # which shows that the documents are small
    together, apart = (
        sorted(found_ids(index.retrieve(Retrieval(TextQuery(), 5, AXES[0], whole_page=each))))[:5]
        for each in (False, True)
    )
    assert together == apart
