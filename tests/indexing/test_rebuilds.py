import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import urllib3

from hybridsearch import HybridSearcher
from hybridsearch.backends.cluster.backend import ClusterBackend
from hybridsearch.backends.embedded.index import EmbeddedIndex
from hybridsearch.encoders import describe, load_encoder
from hybridsearch.indexing import Indexer, Progress, encoding
from hybridsearch.model.errors import ConflictError, EncoderError, LocationError
from hybridsearch.store import generations, lease
from hybridsearch.text import analysis
from tests.encoders.tiny_models import write_encoder
from tests.indexing.shops import WordEncoder, assert_holds, head_of, opened, products


@pytest.fixture
def plugins(monkeypatch):
    """Two encoders by name, which searchers can load by themselves."""
    made = {"first": WordEncoder(1), "second": WordEncoder(2)}
    monkeypatch.setattr("hybridsearch.model.plugins.plugin_names", lambda kind: set(made))
    monkeypatch.setattr("hybridsearch.model.plugins.load_plugin", lambda kind, name: made[name])
    return made


class Stop(Progress):
    def __init__(self, after, action=None):
        self.after, self.action = after, action

    def wrote(self, done, total):
        if done >= self.after:
            if not self.action:
                raise KeyboardInterrupt
            self.action()


def test_a_new_field_rebuilds_with_the_old_vectors_and_rolls_back(location, encoder):
    indexer, catalogue = Indexer(location, encoder=encoder), products(20)
    indexer.sync(catalogue)
    with pytest.raises(LocationError, match="no previous generation"):
        indexer.rollback()
    report = indexer.update([{"id": "p0", "rating": 4.5}])
    assert (report.rebuilt, report.changed, report.encoded, report.submitted) == (True, 1, 0, 1)
    rated = [catalogue[0] | {"rating": 4.5}, *catalogue[1:]]
    for expected in (rated, catalogue, rated):
        assert_holds(location, expected, encoder)
        name = indexer.rollback()
        if "://" in location:
            server, _, alias = location.rpartition("/")
            [index] = urllib3.request("GET", f"{server}/_alias/{alias}").json()
            assert index.endswith(name)


def test_only_a_sync_changes_the_encoder(folder, encoder):
    Indexer(folder, encoder=encoder).sync(products(20))
    other = WordEncoder(seed=1)
    for call in (Indexer(folder, encoder=other).index, Indexer(folder, encoder=other).update):
        with pytest.raises(EncoderError, match="call sync"):
            call(products(1, edition=1))
    with pytest.raises(EncoderError, match="pass the same one"):
        Indexer(folder).index(products(1, edition=1))
    assert_holds(folder, products(20), encoder)
    report = Indexer(folder, encoder=other).sync(products(20))
    assert (report.rebuilt, report.encoded, report.unchanged) == (True, 20, 20)
    assert_holds(folder, products(20), other)


def test_an_extra_encoder_is_kept_and_costs_only_its_own_vectors(folder, plugins):
    Indexer(folder, encoder="first").sync(products(5))
    assert Indexer(folder, config={"extra_encoders": {"more": "second"}}).sync(products(5)).rebuilt
    assert not Indexer(folder).sync(products(6)).rebuilt
    assert [len(each.seen) for each in plugins.values()] == [6, 6]
    assert Indexer(folder, config={"encoder": "second", "extra_encoders": {}}).sync(products(6)).encoded == 0
    assert_holds(folder, products(6), plugins["second"])


def test_shards_and_the_analyser_rebuild(folder, encoder, monkeypatch):
    Indexer(folder, encoder=encoder).sync(products(5))
    assert Indexer(folder, config={"shards": 2}).sync(products(5)).rebuilt
    monkeypatch.setattr(analysis, "VERSION", analysis.VERSION + 1)
    assert Indexer(folder).sync(products(5)).rebuilt
    with pytest.raises(LocationError, match="stemmer"):
        Indexer(folder).rollback()


def test_a_field_made_private_leaves_the_documents_that_are_carried_over(folder, encoder):
    Indexer(folder, encoder=encoder).sync(products(5))
    Indexer(folder, encoder=encoder, config={"fields": {"price": {"type": "private"}}}).index(products(1))
    assert_holds(folder, [{name: each[name] for name in ("id", "title", "brand")} for each in products(5)], encoder)


def test_an_interrupted_build_is_invisible_and_resumes(location, encoder):
    indexer = Indexer(location, encoder=encoder)
    with pytest.raises(KeyboardInterrupt):
        indexer.sync(products(60), progress=Stop(after=32))
    assert head_of(location).live is None
    assert indexer.sync(products(58, start=2)).encoded == 28
    assert_holds(location, products(58, start=2), encoder)


def test_an_interrupted_sync_has_its_lexicon_counted_again(location, encoder):
    indexer = Indexer(location, encoder=encoder)
    indexer.sync(products(40))
    with pytest.raises(KeyboardInterrupt):
        indexer.sync(products(40, edition=1), progress=Stop(after=16))
    indexer.delete("p39")
    assert_holds(location, products(16, edition=1) + products(23, start=16), encoder)


def test_a_generation_that_lost_documents_does_not_go_live(folder, encoder, monkeypatch):
    Indexer(folder, encoder=encoder).sync(products(5))
    write = EmbeddedIndex.write
    monkeypatch.setattr(EmbeddedIndex, "write", lambda self, entries: write(self, entries[1:]))
    with pytest.raises(LocationError, match="has 4 documents where 5 were expected"):
        Indexer(folder, encoder=encoder).sync(products(5, edition=1), rebuild=True)
    assert_holds(folder, products(5), encoder)


def test_a_write_during_a_rebuild_is_refused(location, encoder, monkeypatch):
    monkeypatch.setattr(lease, "WAIT_S", 0.05)
    indexer, refusals = Indexer(location, encoder=encoder), []
    indexer.sync(products(5))

    def update():
        with pytest.raises(ConflictError, match="is writing to") as refusal:
            indexer.update([{"id": "p0", "price": 1}])
        refusals.append(refusal)

    indexer.sync(products(5), rebuild=True, progress=Stop(after=5, action=update))
    assert len(refusals) == 1


def test_writers_at_once_take_turns(location, encoder):
    indexer = Indexer(location, encoder=encoder)
    indexer.sync(products(1))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda start: indexer.index(products(3, start=start)), (1, 4, 7, 10)))
    assert_holds(location, products(13), encoder)


def test_old_generations_and_blobs_go_once_searchers_have_moved_on(location, encoder, monkeypatch):
    indexer, heads = Indexer(location, encoder=encoder), []
    for edition in range(3):
        indexer.sync(products(5, edition), rebuild=True)
        heads.append(head_of(location))
    with opened(location) as store:
        store.set_artefact("synonyms", b"torch, lantern")
        assert len(store.backend.generations()) == 3
        monkeypatch.setattr(generations, "GRACE_S", 0)
        indexer.delete([])
        assert set(store.backend.generations()) == {head.live.name for head in heads[1:]}
        with pytest.raises(LocationError):
            store.backend.read_blob(heads[0].live.lexicon)
        assert store.artefact(store.head(), "synonyms") == b"torch, lantern"
        assert store.head().retired == {}
    indexer.rollback()
    assert_holds(location, products(5, edition=1), encoder)


def test_a_searcher_under_load_follows_a_swap_and_a_rollback(location, plugins, monkeypatch):
    monkeypatch.setattr(ClusterBackend, "poll_s", 0.05)
    Indexer(location, encoder="first").sync(products(40))
    stop, served = threading.Event(), []

    def load(searcher):
        while not stop.is_set():
            result = searcher.search("steel drill", mode="hybrid")
            assert result.hits
            # Each edition's prices go with one encoder, so a hit's source tells which cosine it must have.
            for hit in result.hits:
                name = "first" if hit.source in products(40) else "second"
                query, text = plugins[name].encode_queries(
                    ["steel drill", f"{hit.source['title']} {hit.source['brand']}"]
                )
                cosine = query @ text / np.linalg.norm(query) / np.linalg.norm(text)
                assert hit.features["cosine"] == pytest.approx(cosine, abs=0.01)
            served.append(name)
            assert searcher.search("").total == 40

    def wait_for(name, loads):
        start, deadline = len(served), time.monotonic() + 30
        while served[start:][-4:] != [name] * 4 and not any(each.done() for each in loads):
            assert time.monotonic() < deadline
            time.sleep(0.01)

    with HybridSearcher(location) as searcher, ThreadPoolExecutor(2) as pool:
        loads = [pool.submit(load, searcher) for _ in range(2)]
        try:
            wait_for("first", loads)
            Indexer(location, encoder="second").sync(products(40, edition=1))
            wait_for("second", loads)
            Indexer(location).rollback()
            wait_for("first", loads)
        finally:
            stop.set()
        for each in loads:
            each.result()


def test_a_folders_encoder_travels_with_the_index(location, tmp_path, monkeypatch):
    monkeypatch.setenv("HYBRIDSEARCH_CACHE", str(tmp_path / "cache"))
    model = write_encoder(tmp_path / "model")
    Indexer(location, encoder=model).sync(products(3))
    assert not Indexer(location, encoder=model).sync(products(3)).rebuilt
    write_encoder(model, seed=1)  # trained again, under the same name
    assert Indexer(location, encoder=str(model)).sync(products(3)).encoded == 3
    trained = load_encoder(model)
    shutil.rmtree(model)
    monkeypatch.setenv("HYBRIDSEARCH_CACHE", str(tmp_path / "another machine"))
    monkeypatch.setattr(generations, "GRACE_S", 0)
    assert Indexer(location).sync(products(3), rebuild=True).encoded == 0
    assert Indexer(location).index(products(4)).encoded == 1
    assert_holds(location, products(4), trained)


def test_a_hub_name_that_the_index_records_is_not_loaded_for_new_prices(folder, encoder, monkeypatch):
    loads, pinned = [], describe(encoder).model_copy(update={"source": "maker/model", "revision": "abc"})
    monkeypatch.setattr(encoding, "load_encoder", lambda name: loads.append(name) or encoder)
    monkeypatch.setattr(encoding, "describe", lambda _: pinned)
    for price in (1, 2):
        report = Indexer(folder, encoder="maker/model").sync([each | {"price": price} for each in products(3)])
    assert (loads, report.changed) == (["maker/model"], 3)


def test_a_generation_that_someone_copied_by_hand_is_not_swept(location, encoder):
    indexer = Indexer(location, encoder=encoder)
    indexer.sync(products(3))
    with opened(location) as store:
        store.backend.create_index("backup", store.manifest(store.live(store.head())).layout)
        indexer.sync(products(3), rebuild=True)
        assert "backup" in store.backend.generations()
