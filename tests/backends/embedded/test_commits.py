"""The cache follows the record through changes, and through its own loss."""

import random
import shutil

import pytest

from hybridsearch.backends.embedded import commit, snapshot
from hybridsearch.backends.requests import PageRequest
from tests.backends.catalogues import make_catalogue, make_entry
from tests.backends.checks import check_any_match, check_page, check_retrieval
from tests.backends.drawing import Drawer
from tests.backends.oracle import Oracle

CATALOGUE = make_catalogue(60)


@pytest.fixture
def cache(folder):
    return folder / "generations/g1/cache"


@pytest.fixture
def index(backend):
    made = backend.create_index("g1", CATALOGUE.layout())
    made.write(CATALOGUE.entries)
    made.commit()
    return made


def check(index, schema, entries, *, requests=5, seed=0):
    oracle = Oracle(schema, entries)
    drawer = Drawer(oracle, random.Random(seed))
    check_page(index, oracle, PageRequest(None, size=1000, term_facets=list(schema.columns)))
    for _ in range(requests):
        check_retrieval(index, oracle, drawer.retrieval())
        check_page(index, oracle, drawer.page_request())
        check_any_match(index, oracle, [drawer.text(), drawer.text()], drawer.filter())


@pytest.mark.parametrize("variants", [False, True])
def test_answers_stay_exact_through_many_changes(backend, cache, monkeypatch, variants):
    """Deleted and replaced documents leave no trace, not even in BM25's statistics."""
    monkeypatch.setattr(commit, "SMALL_SEGMENT", 2)
    chance, catalogue = random.Random(0), make_catalogue(150, variants=variants)
    schema, index = catalogue.schema, backend.create_index("g1", catalogue.layout())
    held, changes, most_segments = {}, catalogue.entries, 0
    for step in range(1, 19):
        index.write(changes)
        held |= {entry.document["id"]: entry for entry in changes}
        gone = chance.sample(sorted(held), len(held) if step == 16 else chance.choice([0, 0, 1, 2]))
        index.delete(gone)
        held = {id: entry for id, entry in held.items() if id not in gone}
        index.commit()
        check(index, schema, held.values(), requests=3, seed=step)
        most_segments = max(most_segments, len(list(cache.glob("*.text"))))
        changes = make_catalogue(170, seed=step, variants=variants).entries[: chance.choice([0, 1, 1, 2, 12])]
        if held and step % 3 == 0:
            changes = [make_entry(schema, held[chance.choice(sorted(held))].document | {"family": f"new{step}"})]
    assert 3 <= most_segments <= 5


def test_a_new_price_leaves_postings_and_vectors_alone(index, cache):
    before = set(cache.glob("*.text"))
    repriced = [make_entry(CATALOGUE.schema, entry.document | {"price": 1.25}) for entry in CATALOGUE.entries]
    index.write(repriced)
    index.commit()
    assert set(cache.glob("*.text")) == before
    check(index, CATALOGUE.schema, repriced)


def test_one_new_document_leaves_large_segments_alone(backend, cache):
    catalogue = make_catalogue(400)
    index = backend.create_index("g1", catalogue.layout())
    index.write(catalogue.entries[5:])
    index.commit()
    before = {*cache.glob("*.text"), *cache.glob("*.stored")}
    for entry in catalogue.entries[:5]:
        index.write([entry])
        index.commit()
    after = {*cache.glob("*.text"), *cache.glob("*.stored")}
    assert (len(before), len(after), before < after) == (2, 4, True)


@pytest.mark.parametrize("pattern", ["current.json", "*.text", "*.stored", "*.table"])
@pytest.mark.parametrize("damage", ["removed", "emptied", "cut", "overwritten"])
def test_a_damaged_cache_is_built_again(index, backend, cache, pattern, damage):
    [path] = cache.glob(pattern)
    data = path.read_bytes()
    path.unlink()
    if damage != "removed":
        half = len(data) // 2
        path.write_bytes({"emptied": b"", "cut": data[:half], "overwritten": bytes(half) + data[half:]}[damage])
    check(backend.open_index("g1", CATALOGUE.layout()), CATALOGUE.schema, CATALOGUE.entries, requests=1)
    assert len(list(cache.iterdir())) == 4


def test_an_older_cache_is_replaced_and_a_newer_one_is_left(index, backend, cache, monkeypatch):
    def search_with(format):
        monkeypatch.setattr(snapshot, "_FORMAT", format)
        check(backend.open_index("g1", CATALOGUE.layout()), CATALOGUE.schema, CATALOGUE.entries, requests=1)
        return {path.name for path in cache.iterdir()}

    ours = snapshot._FORMAT
    assert search_with(ours) != (newer := search_with(ours + 1))
    assert search_with(ours) == newer


def test_a_copied_cache_is_used_as_it_is(index, backend, cache):
    shutil.copytree(cache.parent, cache.parent.with_name("g2"), copy_function=shutil.copyfile)
    check(backend.open_index("g2", CATALOGUE.layout()), CATALOGUE.schema, CATALOGUE.entries)
    assert {path.name for path in cache.parent.parent.glob("g2/cache/*")} == {path.name for path in cache.iterdir()}


def test_a_cache_from_another_history_is_not_built_on(index, cache, tmp_path):
    record = cache.with_name("record.sqlite")
    shutil.copyfile(record, tmp_path / "backup")
    index.write([make_entry(CATALOGUE.schema, {"id": "lost", "title": "drill"})])
    index.commit()
    shutil.copyfile(tmp_path / "backup", record)
    added = make_entry(CATALOGUE.schema, {"id": "added", "title": "saw"})
    index.write([added])
    index.commit()
    check(index, CATALOGUE.schema, [*CATALOGUE.entries, added])
