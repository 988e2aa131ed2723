from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from hybridsearch.text.word_lists import Neighbours, Ranks

WORD = st.text("abcdAáб", min_size=1, max_size=7)
WORDS = st.lists(WORD, max_size=60, unique=True)


@given(WORDS, WORD, st.integers(1, 3))
def test_neighbours_are_those_of_a_plain_scan(words, word, slips):
    expected = {(each, count) for each in words if (count := OSA.distance(word, each)) <= slips}
    assert set(Neighbours(words).within(word, slips=slips)) == expected


@given(WORDS, WORD)
def test_ranks_are_places_in_the_list(words, other):
    ranks = Ranks(words)
    assert [ranks.of(word) for word in words] == list(range(len(words)))
    assert other in words or ranks.of(other) is None
