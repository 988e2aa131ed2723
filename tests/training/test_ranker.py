import math
import random
import time
from dataclasses import replace

import numpy as np
import pytest

from hybridsearch import HybridSearcher, Indexer, SearchLog
from hybridsearch.evaluation import evaluate
from hybridsearch.judgments import Judgments, read_impressions
from hybridsearch.judgments.splits import normal_query
from hybridsearch.model.errors import RankerError
from hybridsearch.ranking import boosted
from hybridsearch.ranking.features import Formula
from hybridsearch.ranking.fusion import FUSION
from hybridsearch.store import rankers
from hybridsearch.training import fitting
from hybridsearch.training.fitted import query_digest
from hybridsearch.training.fitting import fit_ranker
from hybridsearch.training.precomputing import precompute
from hybridsearch.training.ranker import divide, ndcg_by_query, train
from tests.indexing.shops import WordEncoder
from tests.training.shop import BRANDS, PRODUCTS, judgments, open_shop


def ndcg(searcher, judged, **options):
    return evaluate(searcher, judged, **options).whole.means["ndcg@10"]


@pytest.fixture(scope="module")
def trained(new_location):
    location = new_location()
    searcher = open_shop(location, config={"shards": 3})
    return location, searcher, train(searcher, judgments())


@pytest.fixture
def shop(tmp_path):
    return open_shop(tmp_path / "shop")


def test_a_ranker_learns_what_the_text_cannot_show_and_a_running_searcher_picks_it_up(trained):
    _, searcher, report = trained
    assert report.promoted and report.name == "ranker-1"
    assert report.differences["fusion"].low > 0.05
    deadline = time.monotonic() + 5
    while searcher.search("drill").ranker != "ranker-1" and time.monotonic() < deadline:
        time.sleep(0.1)
    assert searcher.search("drill").ranker == "ranker-1"
    unseen = judgments().split("test")
    assert ndcg(searcher, unseen) > ndcg(searcher, unseen, ranker="fusion") + 0.1


def test_queries_that_the_encoder_fitted_are_remembered_but_are_no_rows(shop, monkeypatch):
    learning, dev = judgments().split("train"), judgments().split("dev")
    fitted = {query_digest(text) for text in list(learning.queries.values())[::2]}
    rows, windows = set(), fitting.judged_windows

    def watched(snapshot, judged):
        rows.update(map(query_digest, judged.queries.values()))
        return windows(snapshot, judged)

    monkeypatch.setattr(fitting, "judged_windows", watched)
    monkeypatch.setattr(fitting, "known_queries", lambda snapshot: fitted)
    ranker = fit_ranker(shop.snapshot(), learning, dev, name="a", time_budget_s=30)
    assert rows and rows.isdisjoint(fitted)
    assert len(ranker.history.vectors) == len(learning)


def test_retraining_leaves_totals_and_facets_alone(trained):
    _, searcher, _ = trained
    learned, fused = (searcher.search("steel drill", facets=["brand"], ranker=name) for name in ("ranker-1", "fusion"))
    assert (learned.total, learned.facets) == (fused.total, fused.facets)
    assert [hit.id for hit in learned.hits] != [hit.id for hit in fused.hits]


def test_logged_features_replay_to_exactly_the_served_scores(trained, tmp_path):
    location, _, _ = trained
    log = SearchLog(tmp_path / "log")
    searcher = HybridSearcher(location, encoder=WordEncoder(), on_search=log)
    served = [searcher.search(text, size=50) for text in ("drill", "folding ladder garden", "arvo kettle")]
    log.close()
    ranker, logged = searcher.snapshot().active_ranker(), list(read_impressions(tmp_path / "log"))
    assert np.isnan(logged[0].features[:, logged[0].feature_names.index("number.rating")]).any()
    for result, impression in zip(served, logged, strict=True):
        columns = dict(zip(impression.feature_names, impression.features.T, strict=True))
        assert ranker.replay(columns).tolist() == [hit.score for hit in result.hits + result.related]


def test_contributions_add_up_to_the_score(trained):
    verdicts = trained[1].explain("steel drill", ranker="ranker-1").documents.values()
    assert len(verdicts) == 10
    for verdict in verdicts:
        assert sum(verdict.contributions.values()) == pytest.approx(verdict.score, abs=1e-4)


@pytest.mark.parametrize("queries", [2, 20])
def test_too_few_judgments_keep_fusion(shop, queries):
    report = train(shop, judgments(limit=queries))
    assert (report.name, report.promoted, report.active) == (None, False, "fusion")
    assert "too few judgments" in report.reason
    assert shop.snapshot().head.rankers == ()


def test_an_infinite_feature_is_named(tmp_path):
    with pytest.raises(RankerError, match="'log_stock' is infinite"):
        train(open_shop(tmp_path, features=[Formula("log_stock", lambda _: -math.inf)]), judgments())


def test_a_query_that_the_cross_encoder_fitted_has_no_say_in_promotion(shop, monkeypatch):
    _, _, held_out = divide(judgments())
    fitted = {query_digest(text) for text in list(held_out.queries.values())[3:]}
    monkeypatch.setattr("hybridsearch.training.ranker.fitted_queries", lambda models: fitted)
    assert train(shop, judgments()).differences["fusion"].queries == 3


def test_a_ranker_that_learned_noise_is_stored_and_not_promoted(shop):
    pick = random.Random(3)
    report = train(shop, judgments(lambda *_: pick.randint(0, 3)))
    assert not report.promoted and "does not beat fusion" in report.reason
    assert shop.search("drill").ranker == "fusion"
    assert shop.search("drill", ranker=report.name).ranker == report.name


def test_rankers_have_names_a_history_and_a_way_back(shop):
    train(shop, judgments(), name="spring")
    again = train(shop, judgments(), name="summer")
    assert not again.promoted and again.active == "spring"
    with pytest.raises(RankerError, match="already a ranker called 'spring'"):
        train(shop, judgments(), name="spring")
    store = shop.snapshot().store
    rankers.promote(store, "summer")
    for expected in ("summer", "spring", "fusion"):
        assert shop.search("drill").ranker == expected
        if expected != "fusion":
            rankers.roll_back(store)
    with pytest.raises(RankerError, match="nothing to go back from"):
        rankers.roll_back(store)


def test_fractional_grades_train_a_model_that_is_not_constant(shop):
    report = train(shop, judgments(lambda document, _: document.get("rating", 1) ** 3 / 400))
    assert report.promoted and len(report.importance) > 1


def test_grades_count_as_far_as_their_weights(shop):
    """Half of the queries prefer high ratings and half low ones, so only the weights can decide."""
    high, low = (judgments(lambda each, _, sign=sign: int(sign * (each.get("rating", 3) - 3) > 0)) for sign in (1, -1))
    side = {id: (high, low)[number % 2] for number, id in enumerate(high.queries)}
    mixed = replace(high, grades={id: side[id].grades[id] for id in side})
    for trusted, other in ((high, low), (low, high)):
        doubted = [id for id in side if side[id] is other]
        weighed = replace(mixed, weights={id: dict.fromkeys(mixed.grades[id], 0.02) for id in doubted})
        ranker = fit_ranker(shop.snapshot(), *divide(weighed)[:2], name="a", leave_out=["history"])
        assert ndcg(shop, trusted.split("test"), ranker=ranker) > ndcg(shop, other.split("test"), ranker=ranker) + 0.2


def test_promotion_hardly_counts_a_candidate_that_shoppers_never_saw(shop):
    third = shop.search("steel drill").hits[2].id
    for unjudged, ahead in ((1, 2), (0.05, 0.1), (0, 0)):
        judged = Judgments({"q": "steel drill"}, {"q": {third: 1}}, unjudged={"q": unjudged})
        assert ndcg_by_query(shop.snapshot(), [FUSION], judged)["fusion"]["q"] == pytest.approx(
            1 / math.log2(2 + ahead)
        )


def test_a_feature_that_earns_nothing_is_not_read_unless_it_is_the_callers(tmp_path):
    copy = Formula("copy", lambda candidates: len(candidates.query.tokens))
    searcher = open_shop(tmp_path, features=[copy])
    inputs = fit_ranker(searcher.snapshot(), *divide(judgments())[:2], name="a").recipe.inputs
    assert {"number.rating", "copy"} <= set(inputs) and "query.length" not in inputs


def test_the_callers_context_becomes_features(shop):
    liked = judgments(
        lambda document, context: 3 * (document["brand"] == context["brand"]),
        context=lambda pick: {"brand": pick.choice(BRANDS)},
    )
    assert train(shop, liked).promoted
    offered = {each["brand"] for each in PRODUCTS.values() if each["title"].startswith("steel drill")}
    assert len(offered) > 1
    for brand in offered:
        assert shop.search("steel drill", context={"brand": brand}).hits[0].source["brand"] == brand
    assert math.isnan(shop.search("drill").hits[0].features["context.brand.match"])


def test_a_ranker_is_refused_where_its_features_differ(tmp_path):
    def digit(version):
        return Formula("digit", lambda candidates: [int(id[-1]) for id in candidates.ids], version)

    searcher = open_shop(tmp_path, features=[digit(1)])
    report = train(searcher, judgments(lambda document, _: int(document["id"][-1]) // 3), leave_out=["history"])
    assert report.importance["digit"] > 0.1
    for features, fault in (([], "feature 'digit', which is neither"), ([digit(2)], "version 1 of the feature")):
        other = HybridSearcher(tmp_path, encoder=WordEncoder(), features=features)
        result = other.search("drill")
        assert result.ranker == "fusion" and fault in result.degraded["ranker"]
        with pytest.raises(RankerError, match=fault):
            other.search("drill", ranker="ranker-1")


def test_a_ranker_survives_a_rebuild_and_returns_with_its_encoder(tmp_path):
    train(open_shop(tmp_path), judgments())
    Indexer(tmp_path, encoder=WordEncoder()).sync(PRODUCTS.values(), rebuild=True)
    assert HybridSearcher(tmp_path, encoder=WordEncoder()).search("drill").ranker == "ranker-1"
    Indexer(tmp_path, encoder=WordEncoder(seed=1)).sync(PRODUCTS.values())
    result = HybridSearcher(tmp_path, encoder=WordEncoder(seed=1)).search("drill")
    assert result.ranker == "fusion" and "another encoder" in result.degraded["ranker"]
    Indexer(tmp_path).rollback()
    assert HybridSearcher(tmp_path, encoder=WordEncoder()).search("drill").ranker == "ranker-1"


def test_a_newer_format_is_refused(shop, monkeypatch):
    data = fit_ranker(shop.snapshot(), *divide(judgments())[:2], name="a").to_bytes()
    monkeypatch.setattr(boosted, "FORMAT", 0)
    with pytest.raises(RankerError, match="upgrade hybridsearch"):
        boosted.BoostedRanker.from_bytes(data, read_blob=None)


def test_judgments_of_other_ids_are_an_error(shop):
    judged = judgments()
    grades = {query: {f"sku-{id}": gain for id, gain in each.items()} for query, each in judged.grades.items()}
    with pytest.raises(RankerError, match="holds none of the"):
        train(shop, replace(judged, grades=grades))


@pytest.mark.parametrize("count", [50, 400, 3000])
def test_no_query_is_on_two_sides_and_the_test_split_is_on_none(count):
    queries = {str(n): f"Query {n // 2}" if n % 2 else f"query  {n // 2}" for n in range(count)}
    judged = Judgments(queries, {id: {"a": 1.0} for id in queries})
    parts = [{normal_query(text) for text in part.queries.values()} for part in (*divide(judged), judged.split("test"))]
    assert all(parts)
    assert sum(map(len, parts)) == len(set().union(*parts)) == count // 2


def test_a_split_by_time_never_learns_from_the_future():
    queries = {str(n): f"query {n}" for n in range(300)}
    judged = Judgments(queries, {id: {"a": 1.0} for id in queries}, times={id: float(id) for id in queries})
    learn, tune, held_out = divide(judged)
    assert max(learn.times.values()) < min((tune.times | held_out.times).values())


def test_a_cross_encoder_reorders_only_the_top_and_gives_way_when_late(shop, monkeypatch):
    learn, tune, _ = divide(judgments())
    snapshot = shop.snapshot()
    tune = tune.select(list(tune.queries)[:10])
    ranker = fit_ranker(snapshot, learn, tune, name="two", cross_encoder="cross-encoder/ms-marco-MiniLM-L6-v2")
    rankers.add_ranker(snapshot.store, "two", ranker.to_bytes(), summary="")
    rankers.promote(snapshot.store, "two")
    first_stage = replace(ranker, recipe=ranker.recipe.model_copy(update={"second_stage": None}))

    result, plain = shop.search("drill", size=40), shop.search("drill", size=40, ranker=first_stage)
    read = [not math.isnan(hit.features["cross_encoder"]) for hit in result.hits]
    depth = sum(read)
    assert 20 <= depth < 40 and all(read[:depth])
    assert [hit.id for hit in result.hits[depth:]] == [hit.id for hit in plain.hits[depth:]]
    assert [hit.score for hit in result.hits] != [hit.score for hit in plain.hits]
    columns = {name: np.float32([hit.features[name] for hit in result.hits]) for name in result.hits[0].features}
    assert ranker.replay(columns).tolist() == [hit.score for hit in result.hits]

    assert len(precompute(shop, ["drill\n", ""]).pair_scores) > 1
    monkeypatch.setattr(
        type(ranker.cross_encoder), "score", lambda _, query, texts, budget_s: np.full(len(texts), np.nan)
    )
    monkeypatch.setattr(WordEncoder, "encode_queries", None)
    assert [(hit.id, hit.score) for hit in shop.search("drill", size=40).hits] == [(h.id, h.score) for h in result.hits]
    monkeypatch.undo()

    monkeypatch.setattr(
        type(ranker.cross_encoder), "score", lambda _, query, texts, budget_s: np.full(len(texts), np.nan)
    )
    late = shop.search("ladder")
    assert "took more than" in late.degraded["cross_encoder"]
    assert [hit.id for hit in late.hits] == [hit.id for hit in shop.search("ladder", ranker=first_stage).hits]
