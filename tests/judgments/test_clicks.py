import json
from dataclasses import replace

import numpy as np
import pytest
import typer
import xgboost
from typer.testing import CliRunner

from benchmarks.simulated_clicks import simulate_clicks
from hybridsearch.cli.clicks import clicks
from hybridsearch.evaluation.metrics import score_run
from hybridsearch.judgments import Impression, Judgments, SearchLog, click_judgments, read_impressions, read_judgments
from hybridsearch.judgments.bias import estimate_bias, tally
from hybridsearch.model.errors import InputError
from hybridsearch.model.plan import Plan
from hybridsearch.model.result import Hit, SearchResult
from tests.training.shop import open_shop

# Relevance needs two features, and the old ranker knows only the first.
FEATURES = np.random.default_rng(0).normal(size=(150, 20, 2))
IDS = [str(n) for n in range(20)]
GAINS = (FEATURES.sum(axis=2) - 0.5).clip(0, 2).round()
TRUTH = Judgments(
    {f"q{n}": f"q{n}" for n in range(150)}, {f"q{n}": dict(zip(IDS, GAINS[n], strict=True)) for n in range(150)}
)


def ranked(scores):
    return {f"q{n}": [IDS[at] for at in np.argsort(-row)] for n, row in enumerate(scores)}


def simulate(**options):
    return simulate_clicks(ranked(FEATURES[:, :, 0]), TRUTH, **{"searches": 9000} | options)


def pages(count, ids, events, query="saw", **extras):
    return [Impression(str(n), query, None, tuple(ids), tuple(range(len(ids))), events, **extras) for n in range(count)]


@pytest.mark.parametrize("steepness", [0, 0.5, 1.3])
def test_the_true_curve_is_found_although_better_results_are_on_top(steepness):
    bias = estimate_bias(tally(simulate(steepness=steepness, page_size=10)))
    assert bias.measured
    assert bias.examination == pytest.approx(np.arange(1.0, 11) ** -steepness, rel=0.25)
    assert bias.click_rate[9] / bias.click_rate[0] < 0.6 * 10**-steepness


def test_a_log_of_unchanging_pages_says_that_it_cannot_tell():
    bias = estimate_bias(tally(simulate(shuffle=0)))
    assert not bias.measured
    assert (np.diff(bias.examination) < 0).all()
    assert bias.examination[9] > bias.click_rate[9] / bias.click_rate[0]


def test_a_ranker_learns_most_of_the_true_gain_and_more_than_from_raw_clicks():
    def quality(scores):
        return score_run(ranked(scores), TRUTH.select(f"q{n}" for n in range(100, 150))).means["ndcg@10"]

    def trained(judgments):
        labels = [judgments.grades.get(f"q{n}", {}).get(id, 0) for n in range(100) for id in IDS]
        data = xgboost.DMatrix(FEATURES[:100].reshape(-1, 2), labels, group=[20] * 100, nthread=1)
        model = xgboost.train(
            {"objective": "rank:ndcg", "ndcg_exp_gain": False, "max_depth": 3, "nthread": 1}, data, 30
        )
        return quality(model.inplace_predict(FEATURES.reshape(-1, 2)).reshape(150, 20)) - quality(FEATURES[:, :, 0])

    log = simulate()
    debiased, raw = (trained(click_judgments(log, debias=flag, holdout=False).judgments) for flag in (True, False))
    assert debiased > max(0.8 * trained(TRUTH), raw)


def test_purchases_beat_carts_beat_clicks_and_thin_evidence_is_dropped():
    log = pages(40, "abcd", {"a": "click", "b": "cart", "c": "purchase"}) + pages(1, "e", {"e": "purchase"})
    judgments = click_judgments(log + pages(40, "x", {}, "axe"), debias=False, holdout=False).judgments
    assert list(judgments.queries) == ["saw"]
    assert judgments.grades["saw"] == pytest.approx({"a": 1, "b": 2, "c": 4, "d": 0}, rel=0.01)
    assert judgments.counts == {"saw": 41}
    assert all(0.9 < weight < 1 for weight in judgments.weights["saw"].values())


def test_pairs_that_were_seen_alike_are_kept_and_trusted_alike():
    log = pages(60, "abcde", {"a": "click"}) + pages(8, "fg", {"f": "click"})
    judgments = click_judgments(log, debias=False, holdout=False).judgments
    grades, weights = judgments.grades["saw"], judgments.weights["saw"]
    assert grades["f"] > grades["g"] == 0
    assert weights["f"] == weights["g"] < weights["a"] == weights["b"]


def test_a_click_that_may_be_a_stray_one_is_no_judgment():
    log = pages(60, "abcde", {"a": "click"}) + pages(5, "f", {}) + pages(1, "f", {"f": "click"})
    kept = {sure: click_judgments(log, debias=False, holdout=False, confidence=sure) for sure in (0.5, 0.9)}
    assert kept[0.5].judgments.grades["saw"]["f"] > 0
    assert "f" not in kept[0.9].judgments.grades["saw"]


def test_a_large_log_holds_out_no_more_queries_than_it_needs(monkeypatch):
    log = simulate()
    usual = click_judgments(log).judgments
    monkeypatch.setattr("hybridsearch.judgments.clicks._ENOUGH_HELD_OUT", 8)
    monkeypatch.setattr("hybridsearch.judgments.clicks._MIN_HELD_OUT", 1)
    capped = click_judgments(log).judgments
    assert capped.split("dev") and capped.split("test")
    assert len(capped.split("train")) > 120 > len(usual.split("train"))


def test_a_log_too_small_to_split_by_time_still_has_dev_and_test_queries():
    log = simulate(searches=1800)
    graded, whole = click_judgments(log), click_judgments(log, holdout=False).judgments
    assert not graded.by_time and graded.judgments.grades == whole.grades
    assert min(len(graded.judgments.split(name)) for name in ("dev", "test")) >= 10


def test_clicks_on_a_page_sorted_by_a_field_are_not_relevance(tmp_path):
    with SearchLog(tmp_path / "logs") as log, open_shop(tmp_path / "shop", on_search=log) as searcher:
        for _ in range(8):
            plain, worst_first = searcher.search("drill"), searcher.search("drill", sort="rating")
            for result in (plain, worst_first):
                log.event(result.query_id, result.hits[0].id)
    grades = click_judgments(read_impressions(tmp_path / "logs"), holdout=False).judgments.grades["drill"]
    assert [id for id in grades if grades[id]] == [plain.hits[0].id] != [worst_first.hits[0].id]


def test_clicks_on_sponsored_and_pinned_hits_change_nothing():
    log = [replace(page, placed=frozenset(page.ids[2:3])) for page in simulate(searches=2000)]
    lured = [replace(page, events={**page.events, page.ids[2]: "purchase"}) for page in log]
    assert click_judgments(lured).judgments == click_judgments(log).judgments


def test_the_future_has_no_say_in_training():
    log = simulate()
    judgments = click_judgments(log).judgments
    train, test = judgments.split("train"), judgments.split("test")
    end = max(train.times.values())
    assert end < min(test.times.values())
    other_future = [replace(page, events={page.ids[1]: "cart"}) if page.time > end + 50 else page for page in log]
    assert click_judgments(other_future).judgments.split("train") == train


def test_lists_without_queries_are_judged_one_by_one():
    log = pages(3, "ab", {"b": "click"}, None, context={"user": "u"})
    judgments = click_judgments(log, holdout=False).judgments
    assert (judgments.queries["2"], judgments.grades["2"]) == ("", {"a": 0, "b": 1})
    assert judgments.contexts["2"] == {"user": "u"}
    assert list(click_judgments(log + pages(9, "ab", {"a": "click"}), holdout=False).judgments.queries) == ["saw"]


@pytest.mark.parametrize("log", [[], pages(9, "ab", {}), pages(9, "a", {"a": "click"}, placed=frozenset("a"))])
def test_a_log_without_organic_clicks_gives_no_judgments(log):
    assert len(click_judgments(log).judgments) == 0


def run_command(*arguments):
    app = typer.Typer()
    app.command()(clicks)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def test_the_command_goes_from_a_log_to_a_file_and_reads_out_experiments(tmp_path):
    with SearchLog(tmp_path / "logs") as log:
        for n in range(80):
            mixed = n % 2
            hits = [Hit(id, 0, {}, {}, team=team if mixed else None) for id, team in (("a", "fusion"), ("b", "new"))]
            options = {"experiment": "mix" if mixed else "ab", "ranker": "new" if n % 4 else "fusion"}
            log(SearchResult("=saw", Plan("", "hybrid", ""), hits, query_id=str(n), context={"user": n}, **options))
            if n % 4:
                log.event(str(n), "b")
    output = run_command(tmp_path / "logs", "--out", tmp_path / "j.csv", "--no-holdout")
    for expected in ("80 impressions: 60 clicks", "mostly assumed", "mix: new wins", "against the control +100.00%"):
        assert expected in output
    judgments = read_judgments(tmp_path / "j.csv", split="train")
    assert judgments.grades["=saw"]["b"] > judgments.grades["=saw"]["a"] == 0
    assert judgments.gains.startswith("debiased clicks") and 0 < judgments.unjudged["=saw"] < 0.1


def test_the_command_overwrites_neither_its_log_nor_good_judgments(tmp_path):
    records = [
        {"event": "ranking", "id": "r", "fields": [{"name": "query", "value": "saw"}], "items": [{"id": "a"}]},
        {"event": "interaction", "ranking": "r", "item": "a", "type": "click"},
    ]
    (tmp_path / "log").write_text(json.dumps(records))
    (tmp_path / "j.csv").write_text("kept")
    with pytest.raises(InputError, match="one of the logs"):
        run_command(tmp_path / "log", "--out", tmp_path / "log")
    with pytest.raises(InputError, match="enough evidence"):
        run_command(tmp_path / "log", "--out", tmp_path / "j.csv")
    assert (tmp_path / "j.csv").read_text() == "kept"
