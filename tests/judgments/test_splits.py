from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridsearch.judgments import Judgments, read_judgments
from hybridsearch.judgments.splits import SPLITS, assign_splits
from hybridsearch.model.errors import InputError


def test_the_hash_split_has_its_shares_and_stays_put():
    keys = [f"query {n}" for n in range(4000)]
    splits = assign_splits(keys, [None] * 4000)
    assert [Counter(splits)[name] / 4000 for name in SPLITS] == pytest.approx([0.7, 0.15, 0.15], abs=0.02)
    assert assign_splits(keys[:50], [None] * 50) == splits[:50]


def test_spellings_of_a_query_stay_together():
    queries = {f"{n}{case}": text for n in range(60) for case, text in enumerate([f"saw {n}", f" SAW  {n}"])}
    judgments = Judgments(queries, {id: {"a": 1} for id in queries})
    for name in SPLITS:
        assert set(Counter(id[:-1] for id in judgments.split(name).queries).values()) == {2}
    with pytest.raises(InputError, match="did you mean 'train'"):
        judgments.split("trian")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abcdefghijklmnop"), st.integers(0, 20)), min_size=2))
def test_a_split_by_time_leaks_neither_a_query_nor_the_future(rows):
    keys, times = zip(*rows, strict=True)
    splits = assign_splits(keys, times)
    parts = [[row for row, split in zip(rows, splits, strict=True) if split == name] for name in SPLITS]
    assert {key for part in parts for key, _ in part} == {key for key, _ in rows}
    for earlier, later in combinations(parts, 2):
        assert not {key for key, _ in earlier} & {key for key, _ in later}
        if earlier and later and 2 * times.count(max(times)) <= len(times):
            assert max(time for _, time in earlier) < min(time for _, time in later)


@pytest.mark.parametrize("spelling", ["2025-03-{:02}", "{} Mar 2025", "17400000{:02}000"])
def test_a_file_with_times_is_split_by_them(tmp_path, spelling):
    path = tmp_path / "j.csv"
    path.write_text("query,id,grade,time\n" + "".join(f"q{day},a,1,{spelling.format(day)}\n" for day in range(1, 21)))
    assert list(read_judgments(path, split="test").queries) == ["q18", "q19", "q20"]


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("time", lambda query, _: 1700000000 + query),
        ("split", lambda query, row: "train" if query % 5 + row else "test"),
    ],
)
def test_what_train_learns_from_is_not_in_the_test_split_that_eval_reads(tmp_path, column, cell):
    path = tmp_path / "j.csv"
    rows = (f"q{query},{row},1,{cell(query, row)}\n" for query in range(100) for row in range(30 if query < 50 else 2))
    path.write_text(f"query,id,grade,{column}\n" + "".join(rows))
    test = read_judgments(path, split="test")
    assert test and test.queries.keys().isdisjoint(read_judgments(path).split("train").queries)


def test_one_large_last_batch_does_not_all_become_the_test_split():
    splits = assign_splits([f"query {n}" for n in range(400)], [1] * 40 + [2] * 360)
    assert splits.count("train") / 400 == pytest.approx(0.7, abs=0.05)
