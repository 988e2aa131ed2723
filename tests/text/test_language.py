from unicodedata import category

import pytest
import wordfreq

from hybridsearch.text.analysis import fold
from hybridsearch.text.language import language_words


@pytest.mark.parametrize(("language", "code"), [("english", "en"), ("turkish", "tr")])  # a large list, and a small one
def test_the_words_are_wordfreqs_own(language, code):
    ranked = list(wordfreq.iter_wordlist(code))[:130_000]
    words = [word for word in map(fold, ranked) if word[:1].isalpha() and all(category(c)[0] in "LM" for c in word)]
    assert language_words(language).split() == list(dict.fromkeys(words))


def test_a_language_without_a_list_has_no_words():
    assert language_words("basque").split() == []


@pytest.mark.parametrize(("language", "code"), [("hindi", "hi"), ("tamil", "ta"), ("persian", "fa")])
def test_the_commonest_words_are_kept_in_any_script(language, code):
    assert language_words(language).split()[:5] == list(map(fold, wordfreq.top_n_list(code, 5)))
