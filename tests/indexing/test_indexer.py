import time

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridsearch import HybridSearcher
from hybridsearch.backends.embedded.backend import EmbeddedBackend
from hybridsearch.backends.embedded.index import EmbeddedIndex
from hybridsearch.indexing import Indexer
from hybridsearch.model.errors import ConfigError, EncoderError, InputError, LocationError
from hybridsearch.model.rejection import Rejection
from tests.indexing.shops import WordEncoder, assert_holds, documents_of, head_of, opened, product, products


def counts(report):
    return report.added, report.changed, report.unchanged, report.deleted, report.encoded


def test_a_sync_writes_what_changed_and_encodes_only_new_text(location, encoder):
    indexer, catalogue = Indexer(location, encoder=encoder), products(40)
    first = indexer.sync(catalogue)
    assert (counts(first), first.rebuilt, first.indexed) == ((40, 0, 0, 0, 40), True, 40)
    assert_holds(location, catalogue, encoder)

    encoder.seen.clear()
    catalogue = [catalogue[0] | {"price": 1}, product(1, edition=1), *catalogue[2:37], product(99)]
    second = indexer.sync(catalogue)
    assert (counts(second), second.rebuilt) == ((1, 2, 35, 3, 2), False)
    assert len(encoder.seen) == 2
    assert_holds(location, catalogue, encoder)


def test_a_column_that_hid_products_in_a_file_hides_them_in_an_update(folder, encoder, tmp_path):
    (file := tmp_path / "shop.csv").write_text("id,title,Active\n1,Saw,yes\n2,Axe,no\n3,Awl,yes\n")
    indexer = Indexer(folder, encoder=encoder)
    assert indexer.sync(file).added == 2
    assert indexer.update([{"id": "1", "Active": False}]).deleted == 1


def test_encoding_goes_on_while_a_new_location_is_made_and_no_text_is_encoded_twice(folder, encoder, monkeypatch):
    prepare = EmbeddedBackend.prepare

    def slowly(backend):
        deadline = time.monotonic() + 20
        while len(encoder.seen) < 48:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        prepare(backend)

    monkeypatch.setattr(EmbeddedBackend, "prepare", slowly)
    assert Indexer(folder, encoder=encoder).sync(products(70)).encoded == len(encoder.seen) == 70
    assert_holds(folder, products(70), encoder)


def test_new_prices_need_no_encoder_and_leave_the_head_alone(location, encoder):
    Indexer(location, encoder=encoder).sync(products(20))
    head = head_of(location)
    cheaper = [each | {"price": 1} for each in products(20)]
    assert counts(Indexer(location).sync(cheaper)) == (0, 20, 0, 0, 0)  # this one could not load the encoder
    assert head_of(location) == head
    assert_holds(location, cheaper, encoder)


def test_index_update_and_delete_leave_other_documents(location, encoder):
    indexer, (a, b, c, d) = Indexer(location, encoder=encoder), products(4)
    indexer.index(pd.DataFrame([a, b, c]))
    assert counts(indexer.index([c, d])) == (1, 0, 1, 0, 1)
    report = indexer.update([{"id": "p0", "price": 19.5}, {"id": "nope", "price": 1}, {"id": "p1", "brand": None}])
    assert [(each.id, each.line) for each in report.failed] == [("nope", 2)]
    assert (report.submitted, report.indexed, report.changed) == (3, 2, 2)
    assert indexer.delete(["p2", "nope"]).deleted == 1
    del b["brand"]
    assert_holds(location, [a | {"price": 19.5}, b, d], encoder)


def test_a_new_brand_is_found_and_a_deleted_one_leaves_the_lexicon(location, encoder):
    indexer = Indexer(location, encoder=encoder)
    indexer.sync(products(30))
    indexer.update([{"id": "p3", "brand": "Belmond"}])
    with HybridSearcher(location, encoder=encoder) as searcher:
        assert searcher.search("belmond", mode="lexical").hits[0].id == "p3"
        indexer.delete("p3")
        assert searcher.snapshot().lexicon.words["belmond"] == 0


_numbers = st.lists(st.integers(0, 24), max_size=20, unique=True)


@settings(max_examples=12)
@given(st.lists(st.tuples(st.sampled_from(["sync", "index", "update", "delete"]), _numbers, st.integers(0, 2))))
def test_any_run_of_calls_agrees_with_a_dict(tmp_path_factory, calls):
    folder, encoder = tmp_path_factory.mktemp("calls") / "shop", WordEncoder()
    indexer, expected = Indexer(folder, encoder=encoder), {each["id"]: each for each in products(10)}
    indexer.sync(expected.values())
    for call, numbers, edition in calls[:6]:
        given = {f"p{number}": product(number, edition) for number in numbers}
        if call == "sync":
            indexer.sync(given.values(), allow_mass_delete=True, rebuild=edition == 2)
            expected = given
        elif call == "index":
            indexer.index(given.values())
            expected |= given
        elif call == "update":
            indexer.update([{"id": id, "title": each["title"]} for id, each in given.items()])
            expected = {id: old | {"title": given.get(id, old)["title"]} for id, old in expected.items()}
        else:
            indexer.delete(given.keys())
            expected = {id: old for id, old in expected.items() if id not in given}
        assert_holds(folder, expected.values(), encoder)


@pytest.mark.parametrize(("before", "after"), [(5, 4), (2, 1), (20, 10), (100, 80)])
def test_an_ordinary_sync_may_delete(folder, encoder, before, after):
    Indexer(folder, encoder=encoder).sync(products(before))
    assert Indexer(folder).sync(products(after)).deleted == before - after


@pytest.mark.parametrize("rebuild", [False, True])
@pytest.mark.parametrize(("before", "after"), [(1, 0), (5, 2), (100, 79)])
def test_an_export_cut_short_changes_nothing(folder, encoder, before, after, rebuild):
    indexer = Indexer(folder, encoder=encoder)
    indexer.sync(products(before))
    head = head_of(folder)
    with pytest.raises(InputError, match=f"delete {before - after} of the {before} .*--allow-mass-delete"):
        indexer.sync(products(after, edition=1), rebuild=rebuild)
    assert head_of(folder) == head
    assert_holds(folder, products(before), encoder)
    indexer.sync(products(after), rebuild=rebuild, allow_mass_delete=True)
    assert_holds(folder, products(after), encoder)


def test_unpublished_products_leave_and_count_towards_the_guard(folder, encoder):
    indexer, catalogue = Indexer(folder, encoder=encoder), [each | {"published": True} for each in products(10)]
    indexer.sync(catalogue)
    with pytest.raises(InputError, match="delete 10 of the 10"):
        indexer.sync([each | {"published": False} for each in catalogue])
    report = indexer.update([{"id": "p0", "published": False}])
    assert (report.deleted, report.withheld, report.submitted) == (1, 1, 1)
    assert_holds(folder, catalogue[1:], encoder)


@pytest.mark.parametrize("rebuild", [False, True])
def test_a_rejected_row_keeps_its_document(folder, encoder, rebuild):
    indexer, catalogue = Indexer(folder, encoder=encoder), products(10)
    indexer.sync(catalogue)
    report = indexer.sync([*catalogue[:8], catalogue[8] | {"title": "long " * 300_000}], rebuild=rebuild)
    assert [(each.id, each.line) for each in report.failed] == [("p8", 9)]
    assert (report.submitted, report.indexed, report.deleted) == (9, 8, 1)
    assert_holds(folder, catalogue[:9], encoder)

    report = indexer.sync([*catalogue[:8], catalogue[8] | {"id": None}], rebuild=rebuild)
    assert (report.deleted, report.spared) == (0, 1)
    assert_holds(folder, catalogue[:9], encoder)


@pytest.mark.parametrize("rebuild", [False, True])
def test_a_document_that_the_engine_refuses_keeps_its_old_version(folder, encoder, monkeypatch, rebuild):
    indexer, write = Indexer(folder, encoder=encoder), EmbeddedIndex.write
    indexer.sync(products(5))

    def refusing(self, entries):
        write(self, [entry for entry in entries if entry.document != product(2, edition=1)])
        return [Rejection("p2", "no") for entry in entries if entry.document == product(2, edition=1)]

    monkeypatch.setattr(EmbeddedIndex, "write", refusing)
    report = indexer.sync(products(5, edition=1), rebuild=rebuild)
    assert (report.failed, report.changed, report.deleted) == ([Rejection("p2", "no", 3)], 4, 0)
    assert_holds(folder, [product(number, edition=int(number != 2)) for number in range(5)], encoder)


class Failing(WordEncoder):
    def encode_documents(self, texts):
        vectors = super().encode_documents(texts)
        if self.seen:
            raise RuntimeError("out of memory")
        return vectors


def cut_off():
    yield from products(20, edition=1)
    raise RuntimeError("the database went away")


def test_an_early_failure_leaves_nothing(location, encoder):
    for source, used, error in [
        (cut_off(), encoder, RuntimeError),
        ([{"id": "", "title": "no id"}], encoder, InputError),
        (products(3), object(), EncoderError),
        (products(3), Failing(), RuntimeError),
    ]:
        with pytest.raises(error):
            Indexer(location, encoder=used).sync(source)
        with opened(location) as store:
            assert store.backend.generations() == []
            assert store.backend.read_state("head") is store.backend.read_state("lease") is None


def test_a_failed_first_run_makes_no_folder(folder):
    with pytest.raises(RuntimeError):
        Indexer(folder, encoder=Failing()).sync(products(3))
    for call in (Indexer(folder).rollback, lambda: Indexer(folder).delete("7"), lambda: Indexer(folder).update([])):
        with pytest.raises(LocationError, match="there is no index"):
            call()
    assert not folder.exists()


def test_a_source_that_raises_changes_nothing(folder, encoder):
    Indexer(folder, encoder=encoder).sync(products(20))
    with pytest.raises(RuntimeError, match="went away"):
        Indexer(folder, encoder=encoder).sync(cut_off())
    assert_holds(folder, products(20), encoder)


def test_a_folder_of_other_files_is_left_alone(tmp_path, encoder):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(LocationError, match="no index"):
        Indexer(tmp_path, encoder=encoder).sync(products(3))
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_settings_left_out_are_kept(folder, encoder):
    rows = [{"code": each.pop("id"), **each} for each in products(5)]
    config = {"id": "code", "language": "german", "shards": 2, "search": {"window": 7}}
    first = Indexer(folder, encoder=encoder, config=config).sync(rows)
    again = Indexer(folder).sync(rows)
    assert (again.unchanged, again.rebuilt, again.schema) == (5, False, first.schema)
    assert again.schema.language == "german"
    assert head_of(folder).search.window == 7


def test_search_settings_change_key_by_key(folder, encoder):
    def stored_after(**search):
        Indexer(folder, encoder=encoder, config={"search": search}).sync(products(3))
        return head_of(folder).search.model_dump(mode="json", exclude_defaults=True)

    experiment = {"name": "spring", "kind": "split", "rankers": ["fusion", "ranker-1"]}
    stored_after(window=7)
    assert stored_after(experiment=experiment) == {"window": 7, "experiment": experiment}
    with pytest.raises(ConfigError, match="did you mean 'entity'"):
        stored_after(modes={"entitiy": "hybrid"})
    assert stored_after(experiment="none") == {"window": 7}


def test_a_name_has_one_spelling_whatever_its_case_and_a_code_keeps_its_own(folder, encoder):
    def sync(*brands):
        rows = zip(brands, ["Tools > Saws", "TOOLS > Axes", "Tools > saws"], "aAa", strict=True)
        return indexer.sync(
            {"id": str(id), "title": "Saw", "brand": brand, "category": category, "store": store}
            | {"variants": [{"color": "RED" if id else "Red"}, {"color": "Red"}][: 2 - id]}
            for id, (brand, category, store) in enumerate(rows)
        )

    def facet(name):
        with HybridSearcher(folder, encoder=encoder) as searcher:
            return searcher.search(facets=[name]).facets[name]

    indexer = Indexer(folder, encoder=encoder)
    sync("BOSCH", "Bosch", "Bosch")
    assert (facet("brand"), facet("color"), facet("store")) == ({"Bosch": 3}, {"Red": 2}, {"a": 2, "A": 1})
    assert facet("category") == {"Tools": 3, "Tools > Saws": 2, "Tools > Axes": 1}
    with HybridSearcher(folder, encoder=encoder) as searcher:
        assert searcher.search(filters={"brand": "BOSCH"}, refine={"category": ["tools > SAWS"]}).total == 2
        assert searcher.search(filters={"$not": {"brand": "bosch"}}).total == 0
        assert searcher.search(filters={"store": "A"}).total == 1
    assert sync("BOSCH", "BOSCH", "Bosch").unchanged == 3
    indexer.index([{"id": "3", "title": "Awl", "brand": "bosch"}])
    indexer.update([{"id": "0", "brand": "BOSCH"}, {"id": "1", "brand": None}])
    assert facet("brand") == {"Bosch": 3}
    sync("BOSCH", "BOSCH", "BOSCH")
    assert facet("brand") == {"BOSCH": 3}


def test_an_enricher_is_not_forgotten_by_accident(folder, encoder):
    def band(document):
        return {"band": "low" if document["price"] < 7 else "high"}

    Indexer(folder, encoder=encoder, enrich=band).sync(products(4))
    plain = Indexer(folder, encoder=encoder)
    for call in (plain.sync, plain.index):
        with pytest.raises(ConfigError, match="made with enrich="):
            call(products(4))
    plain.update([{"id": "p0", "price": 50}])
    assert documents_of(folder)["p0"]["band"] == "low"
    Indexer(folder, encoder=encoder, enrich=[band]).update([{"id": "p0", "price": 60}])
    assert documents_of(folder)["p0"]["band"] == "high"
    Indexer(folder, encoder=encoder, enrich=[]).sync(products(4))
    assert plain.sync(products(4)).unchanged == 4


def test_patches_for_one_id_add_up_and_leave_other_text_as_it_is(folder, encoder):
    indexer = Indexer(folder, encoder=encoder)
    indexer.sync([product(0) | {"description": "<p>the tag &lt;b&gt; is bold</p>", "box": {"depth": 1, "width": 2}}])
    before = documents_of(folder)["p0"]
    report = indexer.update([{"id": "p0", "price": 1, "box": {"depth": 3}}, {"id": "p0", "box": {"width": None}}])
    assert documents_of(folder)["p0"] == before | {"price": 1, "box": {"depth": 3}}
    assert report.encoded == 0


def test_a_patch_to_a_product_reaches_its_variants_or_is_rejected(folder, encoder):
    variants = [{"color": "red", "price": 5, "in_stock": True}, {"color": "blue", "price": 5, "in_stock": False}]
    indexer = Indexer(folder, encoder=encoder)
    indexer.sync([{"id": "1", "title": "kettle", "variants": variants}])
    assert not indexer.update([{"id": "1", "price": 9, "in_stock": False}]).failed
    assert documents_of(folder)["1"]["variants"] == [each | {"price": 9, "in_stock": False} for each in variants]
    assert "differ in color" in indexer.update([{"id": "1", "color": "green"}]).failed[0].reason
    indexer.update([{"id": "1", "variants": [{"color": "green", "price": 7}]}])
    assert {name: documents_of(folder)["1"].get(name) for name in ("color", "price", "in_stock")} == {
        "color": "green",
        "price": 7,
        "in_stock": None,
    }


def test_delete_takes_ids_in_any_shape(folder, encoder):
    indexer = Indexer(folder, encoder=encoder)
    indexer.sync([each | {"id": str(number)} for number, each in enumerate(products(13))])
    for ids in ("12", 0, pd.Series([3, 4]), pd.DataFrame({"id": ["5"]}), [{"id": 6}], {"id": 7}, []):
        assert not indexer.delete(ids).failed
    assert set(documents_of(folder)) == {"1", "2", "8", "9", "10", "11"}


def test_a_frames_patches_for_one_id_all_apply(folder, encoder):
    import pandas as pd

    indexer = Indexer(folder, encoder=encoder)
    indexer.index(products(2))
    indexer.update(pd.DataFrame([{"id": "p0", "price": 1.5}, {"id": "p0", "brand": "Elm"}]))
    assert documents_of(folder)["p0"] == products(1)[0] | {"price": 1.5, "brand": "Elm"}


@pytest.mark.parametrize("order", [1, -1])
def test_a_name_may_hold_an_object_in_one_call_and_a_value_in_the_next(folder, encoder, order):
    documents = [{"id": "a", "title": "Drill", "specs": {"watts": 5}}, {"id": "b", "title": "Saw", "specs": "basic"}]
    for document in documents[::order]:
        Indexer(folder, encoder=encoder).index([document])
    with HybridSearcher(folder, encoder=encoder) as searcher:
        for wanted, document in zip([{"specs.watts": 5}, {"specs": "basic"}], documents, strict=True):
            assert [hit.source for hit in searcher.search(filters=wanted).hits] == [document]


def test_sizes_that_began_as_numbers_take_words_and_prices_do_not(folder, encoder):
    indexer = Indexer(folder, encoder=encoder)
    indexer.index([{"id": "a", "title": "Boot", "size": 42, "price": 5}])
    assert indexer.index([{"id": "b", "title": "Shirt", "size": "M", "price": "ask"}]).missing == {"price": 1}
    with HybridSearcher(folder, encoder=encoder) as searcher:
        assert searcher.search(facets=["size"]).facets == {"size": {"42": 1, "M": 1}}
