from dataclasses import replace

import pytest
from selectolax.lexbor import LexborHTMLParser

from hybridsearch.evaluation import Evaluation, compare, evaluate, sponsor_curve, write_report
from hybridsearch.judgments import Judgments
from tests.evaluation.shop import PRODUCTS

BIDS = {each["id"]: 1.0 + number for number, each in enumerate(PRODUCTS[::3])}  # the unjudged products
MARKUP = '</style></title><script>alert(1)</script><img src="x"> & {{ 7 * 7 }}'


def _page(tmp_path, evaluation, **parts):
    write_report(tmp_path / "report.html", evaluation, **parts)
    return LexborHTMLParser((tmp_path / "report.html").read_text(encoding="utf-8"))


def test_simulated_bids_start_from_the_evaluation_and_say_what_they_are(searcher, judgments, tmp_path):
    evaluation, curve = evaluate(searcher, judgments), sponsor_curve(searcher, judgments)
    assert curve.simulated and curve.points[0].ndcg == pytest.approx(evaluation.figures().ndcg)
    assert curve.points[-1].exposure > curve.points[0].exposure
    assert curve == sponsor_curve(searcher, judgments)
    page = _page(tmp_path, evaluation, curve=curve)
    assert "simulated bids" in page.text() and f"{evaluation.figures().ndcg:.4f}" in page.text()
    heights = [float(circle.attributes["cy"]) for circle in page.css("svg circle")]
    assert len(heights) == 2 * len(curve.points) and all(15 <= height <= 220 for height in heights)


def test_the_curve_predicts_what_the_shops_own_rule_would_serve(with_rules, judgments, tmp_path):
    with with_rules({"contains": "drill", "sponsor": {"bids": BIDS, "slots": [1, 2]}}) as slots:
        curve = sponsor_curve(slots, judgments, weights=[0, 0.6])
    drills = judgments.select(key for key in judgments.queries if "drill" in key)
    with with_rules({"contains": "drill", "sponsor": {"bids": BIDS, "blend": {"bid": 0.6}}}) as blended:
        served = evaluate(blended, drills)
    assert (curve.simulated, curve.queries) == (False, len(drills))
    assert curve.points[1].ndcg == pytest.approx(served.figures().ndcg)
    assert curve.points[1].ndcg < curve.points[0].ndcg
    assert curve.points[1].sponsored_hits == pytest.approx(served.by_placement()["sponsored"].hits / len(drills))
    text = _page(tmp_path, served, curve=curve).text()
    assert "organic only" in text and "simulated" not in text


def test_markup_stays_text_and_nothing_is_loaded(tmp_path):
    judgments = Judgments({"q": MARKUP}, {"q": {MARKUP: 1, "b": 0}}, gains=MARKUP)
    run = {"q": ["b", MARKUP]}
    evaluation = Evaluation(
        MARKUP, judgments, run, run, intents={"q": MARKUP}, titles={"b": MARKUP}, importance={MARKUP: 3, "b": 1}
    )
    page = _page(tmp_path, evaluation, ablation=compare([evaluation, replace(evaluation, name="b")], judgments))
    assert not page.css("script, img, link, iframe, [src], [href]")
    assert "url(" not in page.html and "@import" not in page.html
    assert page.css_first(".words tbody th").text() == MARKUP
    assert page.css_first(".words li").text().split() == [*MARKUP.split(), "gain", "0"]
    assert "75.0%" in page.text()


def test_judgments_with_no_text_at_all(searcher, tmp_path):
    judgments = Judgments({"home": ""}, {"home": {"p1": 0, "p2": 1}})
    page = _page(tmp_path, evaluate(searcher, judgments), curve=sponsor_curve(searcher, judgments))
    assert [tile.text() for tile in page.css(".tile b")] == ["-", "0.6309", "-", "-", "-"]
