import csv
from dataclasses import replace
from statistics import fmean

import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

from hybridsearch import HybridSearcher, HybridSearchError, read_judgments
from hybridsearch.evaluation import Evaluation, evaluate, sponsor_curve, write_unjudged
from hybridsearch.evaluation.traffic import head_and_tail
from hybridsearch.judgments import Judgments
from hybridsearch.model.errors import InputError, QueryError
from hybridsearch.ranking.fusion import FUSION
from hybridsearch.training.ranker import ndcg_by_query
from tests.evaluation.shop import PRODUCTS, Oracle
from tests.indexing.shops import WordEncoder


def test_the_run_is_what_a_shopper_sees_and_scores_as_in_trec_eval(searcher, judgments):
    evaluation = evaluate(searcher, judgments)
    results = {key: searcher.search(text, size=100) for key, text in judgments.queries.items()}
    assert all(result.related for result in results.values())
    assert evaluation.run == {key: [hit.id for hit in each.hits + each.related] for key, each in results.items()}
    qrels = {key: {id: int(gain) for id, gain in grades.items()} for key, grades in judgments.grades.items()}
    run = {key: {id: -float(rank) for rank, id in enumerate(ids)} for key, ids in evaluation.run.items()}
    expected = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut.10", "recall.100", "recip_rank"}).evaluate(run)
    figures = evaluation.figures()
    for ours, theirs in ((figures.ndcg, "ndcg_cut_10"), (figures.recall, "recall_100"), (figures.mrr, "recip_rank")):
        assert ours == pytest.approx(fmean(each[theirs] for each in expected.values()))


def test_the_judged_view_orders_documents_that_search_never_found(shop, judgments):
    with HybridSearcher(shop, encoder=WordEncoder(), config={"search": {"window": 2}}) as narrow:
        evaluation = evaluate(narrow, judgments, ranker=Oracle(judgments))
    assert all(set(evaluation.judged_run[key]) == set(grades) for key, grades in judgments.grades.items())
    assert evaluation.figures().judged_ndcg == 1
    assert evaluation.figures().recall < 0.6


def test_nothing_is_logged_and_the_searcher_logs_as_before(shop, judgments):
    logged = []
    with HybridSearcher(shop, encoder=WordEncoder(), on_search=logged.append) as logging:
        evaluate(logging, judgments.select(["steel-drill"]), on_query=lambda: logging.search("a shopper's"))
    assert [result.query for result in logged] == ["a shopper's"]


def test_a_degraded_search_is_not_scored(searcher, judgments):
    with pytest.raises(HybridSearchError, match=r"'cordless drill' was degraded \(ranker: raised KeyError"):
        evaluate(searcher, judgments, ranker=Oracle(judgments.select(())))


def test_a_query_with_no_text_has_only_the_judged_view_and_its_context(searcher):
    class Favourite:
        name = "favourite"

        def score(self, features):
            return [id == features.candidates.context["likes"] for id in features.candidates.ids]

    drill = next(each["id"] for each in reversed(PRODUCTS) if "steel drill" in each["title"])
    judgments = Judgments(
        {"home": "", "typed": "steel drill"},
        {"home": {"p1": 0, "p2": 1, "p3": 0}, "typed": {drill: 1}},
        contexts={"home": {"likes": "p2"}, "typed": {"likes": drill}},
    )
    evaluation = evaluate(searcher, judgments, ranker=Favourite())
    figures = evaluation.figures()
    assert (figures.queries, figures.ndcg, figures.judged_queries, figures.judged_ndcg) == (1, 1, 1, 1)
    assert evaluation.by_intent()["browse"].judged_queries == 1


def test_judgments_that_do_not_fit_are_named(searcher):
    with pytest.raises(InputError, match=r"none of the 1 judged ids, such as 'B07', .* look like 'p\d+'"):
        evaluate(searcher, Judgments({"q": "drill"}, {"q": {"B07": 1}}))
    with pytest.raises(InputError, match="no judged queries"):
        evaluate(searcher, Judgments({}, {}))
    with pytest.raises(QueryError, match="query 'long'"):
        evaluate(searcher, Judgments({"long": "drill " * 100_000}, {"long": {"p1": 1}}))
    partly = evaluate(searcher, Judgments({"q": "drill"}, {"q": {"B07": 1, "p1": 0}}))
    assert (partly.missing, partly.judged_run) == ({"B07"}, {"q": ["p1", "B07"]})


def test_sponsored_hits_are_scored_apart():
    judgments = Judgments({"q": "drill"}, {"q": {"paid": 0, "good": 2}})
    evaluation = Evaluation("x", judgments, {"q": ["paid", "good", "other"]}, sponsored={"q": {"paid"}})
    assert (evaluation.figures().mrr, evaluation.figures(organic=True).mrr) == (0.5, 1)
    organic, sponsored = evaluation.by_placement().values()
    assert (organic.hits, organic.judged, organic.mean_gain, sponsored.hits, sponsored.relevant) == (2, 1, 2, 1, 0)


def test_the_head_is_by_count_or_else_by_length():
    judgments = Judgments({"a": "one two three", "b": "one two", "c": "one"}, {})
    assert head_and_tail(judgments).head == ["b", "c"]
    assert "stand in" in head_and_tail(judgments).rule
    assert head_and_tail(replace(judgments, counts={"a": 40, "b": 35, "c": 25})).head == ["a", "b"]


@given(st.lists(st.integers(0, 50), min_size=2).filter(lambda counts: len(set(counts)) > 1))
def test_every_head_query_is_asked_more_than_every_tail_one(counts):
    by_id = dict(zip(map(str, range(len(counts))), counts, strict=True))
    traffic = head_and_tail(Judgments(dict.fromkeys(by_id, "x"), {}, counts=by_id))
    assert min(map(by_id.get, traffic.head)) > max(map(by_id.get, traffic.tail))


def test_unjudged_hits_read_back_once_graded_and_are_then_never_overwritten(tmp_path):
    judgments = Judgments({"007": "=1+1 café"}, {"007": {"a": 1}}, splits={"007": "test"}, contexts={"007": {"u": 1}})
    evaluation = Evaluation("x", judgments, {"007": ["a", "0042", *"bcdefghijk"]}, titles={"0042": "@SUM(A1)"})
    path = tmp_path / "holes.csv"
    assert write_unjudged(path, evaluation) == write_unjudged(path, evaluation) == 9
    rows = list(csv.reader(path.read_text(encoding="utf-8-sig").splitlines()))
    assert rows[1][:5] == ["'=1+1 café", "'0042", "", "'@SUM(A1)", "2"]
    rows[1][2] = "3"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    assert read_judgments(path, split="test") == replace(judgments, grades={"007": {"0042": 3}})
    with pytest.raises(InputError, match="would be overwritten"):
        write_unjudged(path, evaluation)


def test_weighted_judgments_score_as_they_do_for_promotion(searcher, judgments):
    weights = {key: {id: 0.2 + len(id) / 10 for id in grades} for key, grades in judgments.grades.items()}
    weighted = replace(judgments, weights=weights, unjudged=dict.fromkeys(weights, 0.05))
    found = evaluate(searcher, weighted, ranker="fusion").whole
    promotion = ndcg_by_query(searcher.snapshot(), [FUSION], weighted)["fusion"]
    assert found.per_query["ndcg@10"] == pytest.approx({key: min(each, 1) for key, each in promotion.items()}, abs=1e-5)
    assert found.means["ndcg@10"] > evaluate(searcher, judgments, ranker="fusion").figures().ndcg + 0.1
    assert sponsor_curve(searcher, weighted, weights=[0]).points[0].ndcg == pytest.approx(found.means["ndcg@10"])


def test_features_see_the_time_of_the_judgments_as_in_training(searcher):
    class Clockwatcher:
        name, seen = "clockwatcher", ()

        def score(self, features):
            self.seen += (features.candidates.context.get("now"),)
            return features["lexical"]

    evaluate(
        searcher, Judgments({"q": "drill"}, {"q": {"p1": 1}}, times={"q": 1.7e9}), ranker=(ranker := Clockwatcher())
    )
    assert ranker.seen == (1.7e9, 1.7e9)
