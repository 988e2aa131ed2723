"""Features against values worked out by hand, or by plain Python."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hybridsearch import HybridSearcher, Indexer
from hybridsearch.model.arrays import quantise
from hybridsearch.ranking.features.history import Episode, History
from hybridsearch.ranking.trigrams import trigram_score
from hybridsearch.search.clock import Clock
from hybridsearch.search.request import Request
from hybridsearch.search.scoring import feature_table
from hybridsearch.search.window import open_window
from tests.indexing.shops import WordEncoder

DOCUMENTS = [
    {"id": "a", "title": "Cordless drill 18V", "brand": "Arvo", "price": 80, "added": "2024-01-01"},
    {"id": "b", "title": "Battery for cordless drill", "brand": "Belmont", "added": "2024-01-08"},
    {"id": "c", "title": "Drill bit", "brand": "Arvo", "price": 4.5},
]


@pytest.fixture(scope="module")
def table_for(tmp_path_factory):
    folder = tmp_path_factory.mktemp("features")
    Indexer(folder, encoder=WordEncoder()).index(DOCUMENTS)
    snapshot = HybridSearcher(folder, encoder=WordEncoder()).snapshot()

    def table(text, **context):
        window = open_window(snapshot, Request(text, mode="hybrid", context=context), Clock(10), include=list("abc"))
        assert list(window.candidates.ids) == ["a", "b", "c"]
        return feature_table(snapshot, window.candidates)

    return table


def test_word_features(table_for):
    table = table_for("cordless drill 18 volt")
    assert table["words.share"].tolist() == [1, 0.5, 0.25]
    assert table["words.all"].tolist() == [1, 0, 0]
    assert table["words.numbers"].tolist() == [1, 0, 0]
    assert table["words.pairs"] == pytest.approx([1, 1 / 3, 0])
    idf = [math.log(1 + (3 - count + 0.5) / (count + 0.5)) for count in (2, 3, 1, 1)]
    assert table["words.coverage"] == pytest.approx([1, sum(idf[:2]) / sum(idf), idf[1] / sum(idf)])


def test_a_word_after_the_titles_first_phrase_is_not_its_head(table_for):
    before_head = table_for("drill")["words.last_to_head"]
    assert before_head[0] > 0 > before_head[1]


def test_metadata_is_missing_where_the_document_has_none(table_for):
    table = table_for("arvo drill", now=1704067200 + 10.5 * 86400)  # noon on 11 January 2024
    np.testing.assert_array_equal(table["number.price"], [80, np.nan, 4.5])
    np.testing.assert_array_equal(table["age.added"], [10, 3, np.nan])
    assert table["entity.brand"].tolist() == [1, 0, 1]
    assert np.isnan(table_for("drill")["entity.brand"]).all()


def test_relative_scores(table_for):
    table = table_for("cordless drill")
    lexical, cosine = table["lexical"], table["cosine"]
    assert table["z.lexical"] == pytest.approx((lexical - lexical.mean()) / lexical.std(), abs=1e-5)
    ranks = [[1 + sum(other > own for other in column) for own in column] for column in (lexical, cosine)]
    assert table["rrf"] == pytest.approx([1 / (60 + a) + 1 / (60 + b) for a, b in zip(*ranks, strict=True)])


@pytest.mark.parametrize("text", ["", "?", "zzz", "the", "drill"])
def test_every_feature_has_a_value_for_every_candidate_whatever_the_query(table_for, text):
    table = table_for(text)
    assert not np.isinf(table.matrix(list(table))).any()


def test_history(table_for):
    table = table_for("cordless drill")
    same = quantise(table.candidates.query_vectors["main"])
    history = History.fit(
        [
            Episode(same, {"a": 1.0, "b": 0.0, "c": 0.5}, {"drill": 1.0, "cordless": 0.0}),
            Episode(-same, {"a": 0.5}, {}),
        ]
    )
    columns = history.columns(table.candidates, np.zeros(3, np.float32))
    assert columns["history.gain"].tolist() == [1.5, 0, 0.5]
    assert columns["history.lift"] == pytest.approx([0.5 / 4, -0.5 / 3, 0])
    assert columns["history.similar_gain"] == pytest.approx([1, 0, 0.5], abs=0.01)  # the opposite query counts for 0
    assert columns["history.similar_lift"] == pytest.approx([0.25, 0, -0.25], abs=0.01)  # among the relevant
    # Each of the three is liked alike, and the first query keeps two judgments. No candidate counts for itself.
    assert columns["history.together"] == pytest.approx([0.5 / 3 / 2, 0, 0.5 / 3 / 2])
    a_leads = history.columns(table.candidates, np.array([100, 0, 0], np.float32))
    assert a_leads["history.together"] == pytest.approx([0, 0, 0.5 / 2], abs=1e-6)
    assert columns["history.words_missed"] == pytest.approx([0, 0, -math.log(1.02 - 0.25)], abs=1e-3)


words = st.lists(st.text("abé", min_size=1, max_size=5), min_size=1, max_size=4)


@given(words, st.lists(words, min_size=1, max_size=5))
def test_trigram_bm25_agrees_with_plain_python(query, documents):
    def trigrams(text):
        return [text.encode()[at : at + 3] for at in range(len(text.encode()) - 2)]

    idf = {token: 1.0 + len(token) for token in query}
    texts = [f" {' '.join(tokens)} " for tokens in documents]
    mean_length = np.mean([len(text.encode()) for text in texts])
    expected = []
    for text in texts:
        counts, norm = Counter(trigrams(text)), 1.2 * (0.25 + 0.75 * len(text.encode()) / mean_length)
        grams = [(gram, idf[token] / len(token.encode())) for token in idf for gram in trigrams(f" {token} ")]
        expected.append(sum(weight * counts[gram] / (counts[gram] + norm) for gram, weight in grams))
    assert trigram_score(idf, texts, len(texts)) == pytest.approx(expected, rel=1e-5)
