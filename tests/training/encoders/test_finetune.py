import hashlib
import json
import time
from dataclasses import replace

import numpy as np
import pytest

from hybridsearch import HybridSearcher
from hybridsearch.encoders import CrossEncoder, OnnxEncoder
from hybridsearch.model.errors import ConfigError, InputError
from hybridsearch.training.encoders import compare_encoders, finetune
from hybridsearch.training.fitted import fitted_queries, without
from tests.training.encoders.tiny_shop import PRODUCTS, judgments, make_shop, write_model

pytestmark = pytest.mark.usefixtures("one_thread")
JUDGED = judgments()


@pytest.fixture(scope="module")
def tuned(searcher, tmp_path_factory, one_thread):
    return finetune(searcher, JUDGED, tmp_path_factory.mktemp("out") / "tuned")


def ndcg_before_and_after(searcher, folder):
    return [each.ndcg for each in compare_encoders(searcher, JUDGED.split("test"), [folder]).encoders]


def test_it_learns_the_shoppers_words(searcher, tuned):
    before, after = ndcg_before_and_after(searcher, tuned.folder)
    assert before < 0.4 < 0.7 < after
    assert tuned.changed and tuned.after > tuned.before and tuned.agreement > 0.98


def test_the_cosine_loss_learns_them_too(searcher, tmp_path):
    before, after = ndcg_before_and_after(searcher, finetune(searcher, JUDGED, tmp_path, loss="cosine").folder)
    assert after > before + 0.1


def test_the_folder_holds_no_pickle_and_no_query(tuned):
    files = [path for path in tuned.folder.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".safetensors"}
    assert not any(text.encode() in path.read_bytes() for path in files for text in JUDGED.queries.values())
    assert [path.name for path in tuned.folder.parent.iterdir()] == ["tuned"]


def test_the_index_knows_the_fitted_queries_and_some_are_left_for_the_ranker(tuned, tmp_path):
    with HybridSearcher(make_shop(tmp_path / "shop", tuned.folder)) as searcher:
        (encoder,) = searcher.snapshot().encoders.values()
    assert encoder.files.folder != tuned.folder
    fitted = fitted_queries([encoder])
    train = {hashlib.sha256(text.encode()).hexdigest() for text in JUDGED.split("train").queries.values()}
    assert fitted < train and len(fitted) == tuned.fitted > 100
    assert len(without(JUDGED.split("train"), fitted)) >= tuned.held_out >= 40


def test_a_model_trained_again_still_lists_its_earlier_queries(searcher, tuned, tmp_path):
    few = JUDGED.select(list(JUDGED.queries)[:40])
    again = finetune(searcher, few, tmp_path, model=tuned.folder, time_budget_s=0.01)
    assert fitted_queries([OnnxEncoder.load(again.folder)]) >= fitted_queries([OnnxEncoder.load(tuned.folder)])


def test_prefixes_pooling_and_token_limit_survive_under_another_name(searcher, tmp_path, monkeypatch):
    from sentence_transformers import SentenceTransformer

    read, preprocess = set(), SentenceTransformer.preprocess

    def spy(model, texts, prompt=None, **options):
        read.add((prompt, "zzo" in texts[0]))
        return preprocess(model, texts, prompt=prompt, **options)

    monkeypatch.setattr(SentenceTransformer, "preprocess", spy)
    start = write_model(tmp_path / "e5-small-v2", pooling="cls_token", token_limit=200)
    ours = OnnxEncoder.load(finetune(searcher, JUDGED, tmp_path / "ours", model=start, time_budget_s=0.01).folder)
    assert read == {("query: ", True), ("passage: ", False)}
    assert (replace(ours.recipe, head=()), ours.token_limit) == (OnnxEncoder.load(start).recipe, 200)


def test_a_cross_encoder_learns_the_grades(searcher, tmp_path):
    start = write_model(tmp_path / "start", cross_encoder=True)
    liked = JUDGED.select(JUDGED.queries)
    for key in liked.queries:
        liked.grades[key] = {id: 2.0 * id.endswith("large") for id in liked.grades[key]}
    trained = finetune(searcher, liked, tmp_path / "out", model=start, cross_encoder=True)
    scores = CrossEncoder.load(trained.folder).score("red mazzo", [each["title"] for each in PRODUCTS])
    assert np.mean(scores[1::2] > scores[::2]) > 0.95
    assert len(json.loads((trained.folder / "fitted_queries.json").read_text())) == trained.fitted > 0


@pytest.mark.parametrize(("scores", "best"), [([0.5, 0.495, 0.495, 0.4, 0.3], 0), ([0.1, 0.5, 0.495, 0.3, 0.2], 2)])
def test_two_worse_checks_stop_the_run_and_the_best_model_is_saved(searcher, tmp_path, monkeypatch, scores, best):
    vectors = []

    def scripted(model, *_):
        def check():
            vectors.append(model.encode("red mazzo"))
            return scores[len(vectors) - 1]

        return check

    monkeypatch.setattr("hybridsearch.training.encoders.checks.recall_check", scripted)
    trained = finetune(searcher, JUDGED, tmp_path)
    assert len(vectors) == len(scores) and trained.after == scores[best]
    assert trained.changed == bool(trained.fitted) == bool(best)
    assert np.linalg.norm(vectors - OnnxEncoder.load(tmp_path).encode_queries(["red mazzo"]), axis=1).argmin() == best


def test_the_budget_ends_the_run(searcher, tmp_path, monkeypatch):
    monkeypatch.setattr("hybridsearch.training.encoders.recipes._MIN_STEPS", 10**9)
    started = time.monotonic()
    finetune(searcher, JUDGED, tmp_path, time_budget_s=1)
    assert 0.5 < time.monotonic() - started < 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "cosin"}, "did you mean 'cosine'"),
        ({"holdout": 1}, "share from 0"),
        ({"time_budget_s": float("nan")}, "above 0"),
        ({"min_gain": 3}, "the highest gain is 2"),
        ({"cross_encoder": True, "loss": "cosine"}, "leave the loss out"),
    ],
)
def test_a_wrong_option_is_refused_and_nothing_is_written(searcher, tmp_path, options, message):
    with pytest.raises((ConfigError, InputError), match=message):
        finetune(searcher, JUDGED, tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_a_folder_with_files_is_never_overwritten(searcher, stock):
    with pytest.raises(InputError, match="would be overwritten"):
        finetune(searcher, JUDGED, stock)
