"""The result contract, on every backend, with one shard and three, under fusion and under a trained ranker."""

import re
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hybridsearch.backends.cluster import searching
from hybridsearch.backends.cluster.transport import Transport
from hybridsearch.model.errors import QueryError
from tests.search import outfitter as oracle
from tests.search.outfitter import BRANDS, KINDS, PRODUCTS, TRAITS, WINDOW, build, ids, open_searcher

ALL = 500
EDGES = {"*-20": {"lt": 20}, "20-60": {"gte": 20, "lt": 60}, "60-*": {"gte": 60}}
FACETS = {"brand": None, "category": None, "size": None, "price": [20, 60]}

vocabulary = st.sampled_from([*KINDS, *TRAITS, "arvo", "corvid", "zip", "shelter", "lamp"])
texts = st.lists(vocabulary, min_size=1, max_size=3, unique=True).map(" ".join)
queries = st.sampled_from(["tent", "", "warm tent"]) | texts
ticks = {
    "brand": st.lists(st.sampled_from(BRANDS), min_size=1, max_size=3),
    "category": st.sampled_from(["Camp", "Camp > Sleep", "Wear"]),
    "size": st.sampled_from(["S", "M", ["M", "L"]]),
    "price": st.sampled_from(list(EDGES.values())),
    "in_stock": st.booleans(),
}
others = {"store": st.just("leeds"), "rating": st.sampled_from([{"exists": False}, {"gt": 1, "lte": 4.5}])}
leaves = st.one_of(st.fixed_dictionaries({name: each}) for name, each in (ticks | others).items())
pairs = st.lists(leaves, min_size=2, max_size=2)
scopes = st.one_of(
    st.just({}),
    leaves,
    *(st.fixed_dictionaries({k: v}) for k, v in {"$not": leaves, "$or": pairs, "$and": pairs}.items()),
)
refinements = st.lists(st.sampled_from(list(ticks)), max_size=2, unique=True).flatmap(
    lambda names: st.fixed_dictionaries({name: ticks[name] for name in names})
)
rankers = st.sampled_from(["fusion", "rated"])
modes = st.sampled_from([None, "lexical", "hybrid"])
collapses = st.sampled_from([None, "family"])
sorts = st.sampled_from(["price", "-price", "rating", "-rating"])
some = settings(max_examples=15)


@pytest.fixture(scope="module", params=[1, 3], ids=["1 shard", "3 shards"])
def shop(request, backend_kind, new_location, add_ranker):
    if backend_kind == "embedded" and request.param > 1:
        pytest.skip("a folder has no shards")
    with open_searcher(add_ranker(build(new_location(), shards=request.param))) as opened:
        yield opened


def _whole(shop, query, **options):
    result = shop.search(query, size=ALL, **options)
    assert not result.degraded
    return result


@some
@given(texts, scopes, rankers, modes)
@example("tent", {}, "rated", "lexical")
@example("shelter", {}, "fusion", None)
def test_matches_are_the_window_that_passes_the_cut_off_and_all_that_have_every_word(shop, query, scope, ranker, mode):
    result, schema = _whole(shop, query, filters=scope, ranker=ranker, mode=mode), shop.snapshot().schema
    listed, matches = ids(result.hits + result.related), set(ids(result.hits))
    passing = [id for id in PRODUCTS if oracle.passing_variants(id, scope)]
    certain = {id for id in passing if oracle.has_all_words(id, query)}
    assert len(set(listed)) == len(listed)
    assert certain <= matches <= set(listed) <= set(passing)
    assert (result.total, result.total_is_exact, result.ranker) == (len(matches), True, ranker)

    by_words = sorted((id for id in passing if oracle.lexical(id, query)), key=lambda id: (-_bm25(id, query), id))
    cosines = {id: oracle.cosine(schema, id, query) for id in passing}
    least = min(sorted(cosines.values())[-WINDOW:], default=0)
    near = {id for id in passing if cosines[id] > least - 0.02} if result.plan.mode == "hybrid" else set()
    lexical_leg = set(sorted(by_words, key=lambda id: id not in certain)[:WINDOW])
    assert lexical_leg <= set(listed) <= certain | lexical_leg | near
    assert set(listed) >= {id for id in near if cosines[id] > least + 0.02}
    for hit in result.hits + result.related:
        assert hit.features["cosine"] == pytest.approx(cosines[hit.id], abs=0.01)
        for name in oracle.SEARCHED:
            assert hit.features[f"bm25.{name}"] == pytest.approx(oracle.bm25(hit.id, name, query), rel=1e-4)
        assert hit.variant in oracle.passing_variants(hit.id, scope)

    ranked = [hit for hit in result.hits if len(hit.features) > 1 + len(oracle.SEARCHED)]
    rest = ids(result.hits[len(ranked) :])
    assert ranked == result.hits[: len(ranked)]
    assert rest == [id for id in by_words if id in rest]
    for part in (ranked, result.related):
        assert all((-a.score, a.id) < (-b.score, b.id) for a, b in pairwise(part))
    assert np.isfinite([hit.score for hit in result.hits + result.related]).all()

    other = "rated" if ranker == "fusion" else "fusion"
    assert set(ids(_whole(shop, query, filters=scope, ranker=other, mode=mode).hits)) == matches


def _bm25(id, query):
    return round(oracle.lexical(id, query), 9)


@some
@given(queries, scopes, refinements, collapses, rankers)
@example("tent", {}, {"size": "M", "in_stock": True}, None, "rated")
@example("warm tent", {"store": "leeds"}, {"brand": ["Arvo"], "price": EDGES["20-60"]}, "family", "fusion")
def test_refining_narrows_the_matches_and_facets_count_them(shop, query, scope, refine, collapse, ranker):
    matches = ids(_whole(shop, query, filters=scope).hits)

    def count(ticked):
        return len({oracle.group(id, collapse) for id in matches if oracle.passing_variants(id, scope, ticked)})

    options = {"filters": scope, "refine": refine, "ranker": ranker}
    refined = _whole(shop, query, **options)
    assert sorted(ids(refined.hits)) == sorted(id for id in matches if oracle.passing_variants(id, scope, refine))
    assert all(hit.variant in oracle.passing_variants(hit.id, scope, refine) for hit in refined.hits + refined.related)

    result = _whole(shop, query, facets=FACETS, collapse=collapse, **options)
    assert ids(result.hits + result.related) == oracle.first_of_each_group(
        ids(refined.hits + refined.related), collapse
    )
    assert result.total == len(result.hits) == count(refine)
    assert result.facets["price"] == {label: count(refine | {"price": ends}) for label, ends in EDGES.items()}
    for name, known in {"brand": BRANDS, "size": "SML", "category": {"Camp", *KINDS.values()}}.items():
        assert result.facets[name] == {value: n for value in known if (n := count(refine | {name: value}))}
    ticked = shop.search(query, size=0, collapse=collapse, **options | {"refine": refine | {"price": ["20-60"]}})
    assert ticked.total == result.facets["price"]["20-60"]


@some
@given(queries, scopes, refinements, sorts, collapses)
def test_a_field_sort_orders_exactly_the_matches(shop, query, scope, refine, sort, collapse):
    matches = [id for id in ids(_whole(shop, query, filters=scope).hits) if oracle.passing_variants(id, scope, refine)]
    matches.sort(key=lambda id: oracle.sort_key(id, sort, scope, refine))
    result = _whole(shop, query, filters=scope, refine=refine, sort=sort, collapse=collapse)
    assert (ids(result.hits), result.related) == (oracle.first_of_each_group(matches, collapse), [])
    for hit in result.hits if "price" in sort else ():
        assert hit.variant["price"] == min(each["price"] for each in oracle.passing_variants(hit.id, scope, refine))


@settings(max_examples=6)
@given(texts, scopes, refinements, st.none() | sorts, collapses, rankers, st.just(13))
@example("tent", {}, {}, None, None, "rated", 7)
@example("tent", {}, {}, "price", None, "fusion", 7)
def test_pages_put_together_equal_one_large_request(shop, query, scope, refine, sort, collapse, ranker, size):
    options = {"filters": scope, "refine": refine, "sort": sort, "collapse": collapse, "ranker": ranker}
    whole = _whole(shop, query, **options)
    length = len(whole.hits + whole.related)
    pages = [shop.search(query, offset=at, size=size, **options) for at in range(0, length + 1, size)]
    assert all(len(page.hits + page.related) == size for page in pages[:-1])
    assert {page.total for page in pages} == {whole.total}
    for part in ("hits", "related"):
        joined = [(hit.id, pytest.approx(hit.score)) for page in pages for hit in getattr(page, part)]
        assert joined == [(hit.id, hit.score) for hit in getattr(whole, part)]


def test_the_total_reaches_past_the_window_and_is_not_the_whole_index(shop):
    result = shop.search("tent", facets=["brand"], mode="lexical")
    unbranded = shop.search("tent", refine={"brand": {"exists": False}}, mode="lexical").total
    assert result.total == sum(result.facets["brand"].values()) + unbranded
    assert 75 <= result.total <= 75 + WINDOW


def test_far_documents_come_back_when_all_the_near_ones_fail_the_filter(shop):
    far = [id for id in PRODUCTS if "tent" not in oracle.words(id, *oracle.SEARCHED)][:5]
    result = shop.search("tent", filters={"id": far})
    assert sorted(ids(result.hits + result.related)) == sorted(far)


def test_the_best_refined_matches_are_ranked_even_beyond_the_window(shop):
    beyond = ids(_whole(shop, "tent", ranker="rated").hits[-12:])
    hits = shop.search("tent", refine={"id": beyond}, ranker="rated", size=12).hits
    ratings = [hit.source.get("rating", 0) for hit in hits]
    assert sorted(ids(hits)) == sorted(beyond) != ids(hits)
    assert sum(ratings[:6]) > sum(ratings[6:])


def test_an_empty_leg_a_single_hit_and_ties_give_finite_scores(shop):
    for ranker in ("fusion", "rated"):
        for query, scope in (("shelter", {}), ("tent", {"id": "p0"}), ("arvo", {})):
            scores = [hit.score for hit in _whole(shop, query, filters=scope, ranker=ranker).hits]
            assert scores
            assert np.isfinite(scores).all()


def test_identifiers_phrases_and_gibberish(shop):
    variant = PRODUCTS["p37"]["variants"][-1]
    for typed in (variant["sku"], variant["sku"].lower().replace("-", ""), variant["sku"].replace("-", " ")):
        result = shop.search(typed, ranker="rated")
        assert (ids(result.hits)[0], result.hits[0].variant) == ("p37", variant)
    quoted = _whole(shop, '"warm tent"')
    holders = {id for id in PRODUCTS if any("warm tent" in PRODUCTS[id].get(name, "") for name in oracle.SEARCHED)}
    assert {id for id in holders if oracle.has_all_words(id, "warm tent")} <= set(ids(quoted.hits))
    assert set(ids(quoted.hits + quoted.related)) <= holders
    nothing = shop.search("xqzvkj", facets=["brand"])
    assert (nothing.hits, nothing.related, nothing.total, nothing.facets) == ([], [], 0, {"brand": {}})


def test_rerank_drops_nothing_and_agrees_with_search(shop):
    found = shop.search("warm tent", ranker="rated", size=5).hits
    far = next(id for id in PRODUCTS if oracle.has_all_words(id, "boot"))
    result = shop.rerank("warm tent", ["gone", far, *reversed(ids(found)), far], ranker="rated")
    assert sorted(ids(result.hits)) == sorted(["gone", far, *ids(found)])
    assert [(hit.id, pytest.approx(hit.score)) for hit in found] == [
        (hit.id, hit.score) for hit in result.hits if hit.id in ids(found)
    ]
    assert (result.hits[-1].id, result.hits[-1].source) == ("gone", {})
    assert shop.rerank("tent", []).hits == []
    assert ids(shop.rerank("tent", ["", "p0"]).hits) == ["p0", ""]
    assert ids(shop.rerank("", ["p0", "gone"], ranker="rated").hits) == ["p0", "gone"]


@pytest.mark.parametrize("scope", [{}, {"category": "Wear"}, {"brand": "Arvo", "size": "S", "in_stock": False}])
def test_each_suggestion_finds_something_that_passes_the_filter(shop, scope):
    passing = [id for id in PRODUCTS if oracle.passing_variants(id, scope)]
    for typed in ("t", "warm ", "soft j", "jakc"):
        suggestions = shop.suggest(typed, filters=scope)
        assert suggestions or scope
        assert all(any(oracle.has_all_words(id, each) for id in passing) for each in suggestions)
    assert ("tent" in shop.suggest("te", filters=scope)) == any(oracle.has_all_words(id, "tent") for id in passing)


@some
@given(texts, scopes, rankers, modes)
def test_asking_for_facets_changes_no_hit(shop, query, scope, ranker, mode):
    """Without them the page is made from the candidates, and a cluster gets the legs apart."""
    faceted, plain = (
        _whole(shop, query, filters=scope, ranker=ranker, mode=mode, facets=each) for each in (FACETS, ())
    )
    assert plain.total == faceted.total
    for part in ("hits", "related"):
        mine, theirs = ([(hit.source, hit.score) for hit in getattr(result, part)] for result in (plain, faceted))
        assert mine == theirs


def record_requests(monkeypatch):
    sent, exchange = [], Transport._exchange
    monkeypatch.setattr(Transport, "_exchange", lambda self, *parts: sent.append(parts) or exchange(self, *parts))
    return sent


@pytest.mark.parametrize("facets", [FACETS, ()], ids=["facets", "plain"])
@pytest.mark.parametrize("small_chars", [0, 10**6], ids=["large documents", "small"])
def test_a_page_takes_two_requests(shop, backend_kind, monkeypatch, facets, small_chars):
    if backend_kind == "embedded":
        pytest.skip("a folder takes no requests")
    shop.search("")  # which shows how large the documents are
    monkeypatch.setattr(searching, "SMALL_DOCUMENT_CHARS", small_chars)
    sent = record_requests(monkeypatch)
    shop.search("warm tent", filters={"store": "leeds"}, facets=facets, highlight=True, ranker="rated", offset=10)
    has_knn = ["knn" in str(body) for _, path, body, _ in sent if "_search" in path]
    assert has_knn == ([False, True] if small_chars and not facets else [True, False])
    assert len(sent) <= 3  # the periodic check for changes


@pytest.mark.parametrize("facets", [FACETS, ()], ids=["facets", "plain"])
def test_a_large_catalogue_gets_a_longer_walk(shop, backend_kind, monkeypatch, facets):
    if backend_kind == "embedded":
        pytest.skip("a folder has no graph")
    sent = record_requests(monkeypatch)
    walks = []
    for documents in (50_000, 60_000_000):
        monkeypatch.setattr(shop.snapshot().lexicon, "documents", documents)
        assert shop.search("warm tent", facets=facets).hits
        walks.append(max(map(int, re.findall(r"'(?:k|num_candidates)': (\d+)", str(sent)))))
    assert walks == [120, 500]


@pytest.mark.parametrize(
    "query",
    [
        'title:tent AND (boot OR "warm) NOT ~2 ^9 /te.*/ \\',
        "<script>alert(1)</script> tent'; DROP TABLE --",
        '{"match_all": {}} {{tent}} ${x} %s',
        "\ud800 tent\0\u202e 😀 電動 ﷺ",
        "tent " * 400,
        " ".join(f"w{n} tent" for n in range(200)),
        "9" * 2000,
        '"' * 2000,
        "*",
    ],
    ids=range(9),
)
def test_query_syntax_markup_and_long_input_are_only_text(shop, query):
    result = shop.search(query, highlight=True, facets=["brand"])
    assert not result.degraded
    assert result.total < len(PRODUCTS)
    assert isinstance(shop.suggest(query), list)


odd = st.sampled_from(
    ["", " ", "*", "\0", "é" * 9000, "1e400", "-0", "1-2", "Camp > ", -0.0, 1e299, 5e-324, 2**64, True]
)
odd_filters = st.dictionaries(
    st.sampled_from(["id", "title", "category", "price", "rating", "in_stock", "sku"]),
    odd | st.lists(odd, max_size=2) | st.dictionaries(st.sampled_from(["gt", "lte", "exists"]), odd),
    max_size=1,
)


@some
@given(st.text() | texts, odd_filters, odd_filters, st.sampled_from(["id", "title", "category", "sku", "in_stock"]))
def test_odd_text_and_filters_are_answered_or_refused_before_they_reach_the_engine(shop, text, scope, refine, field):
    with suppress(QueryError):
        result = shop.search(text, filters=scope, refine=refine, facets=[field], sort=field, highlight=True)
        assert (len(result.hits), result.degraded) == (min(result.total, 10), {})
        assert len(shop.suggest(text, filters=scope)) <= 8


def test_limits_are_refusals(shop):
    assert shop.search("tent", offset=9990).hits == []
    with pytest.raises(QueryError, match="limit is 10,000"):
        shop.search("tent", offset=9991)
    with pytest.raises(QueryError, match="limit is 2,000"):
        shop.search("a" * 2001)
