import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hybridsearch import HybridSearcher, Indexer, cli
from hybridsearch.encoders import towers
from hybridsearch.encoders.towers import Fields, Towers
from hybridsearch.judgments import Judgments, write_judgments
from hybridsearch.model.errors import ConfigError, EncoderError, InputError, RankerError
from hybridsearch.training import fitting
from hybridsearch.training.fitted import known_queries, query_digest, without
from hybridsearch.training.ranker import train
from hybridsearch.training.tower import train_tower
from tests.indexing.shops import WordEncoder, head_of, opened
from tests.training.encoders.tiny_shop import write_model
from tests.training.shop import BRANDS, PRODUCTS, judgments, open_shop

torch = pytest.importorskip("torch")


class TowerAlone:
    name = "tower"

    def score(self, features):
        return features["tower"]


def chances(location, ids, query="steel drill", **options):
    with HybridSearcher(location, encoder=WordEncoder()) as searcher:
        result = searcher.rerank(query, ids, ranker=TowerAlone(), **options)
    assert not result.degraded
    found = {hit.id: hit.features["tower"] for hit in result.hits}
    return [found[id] for id in ids]


def install(location, model, seed=0):
    return Indexer(location, encoder=WordEncoder(seed), config={"tower": model and str(model)}).sync(PRODUCTS.values())


def twins(**variations):
    return [{"id": id, "title": "steel drill", "added": "2024-06-01", **fields} for id, fields in variations.items()]


@pytest.fixture(scope="module", autouse=True)
def _few_steps():
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hybridsearch.training.tower.network._MAX_CHECKS", 4)
        yield


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tower")
    trained = train_tower(open_shop(folder / "shop"), judgments(), folder / "tower.npz")
    assert trained.after < 0.8 * trained.before and set(trained.fields) == {"added", "rating", "brand"}
    return trained.file


@pytest.fixture
def shop(tmp_path, model):
    install(tmp_path / "shop", model)
    return tmp_path / "shop"


def test_it_learns_from_fields_and_a_write_refreshes_the_product_vector(location, model):
    install(location, None)
    report = install(location, model)
    assert (report.rebuilt, report.encoded) == (True, 0)
    indexer = Indexer(location, encoder=WordEncoder())
    documents = twins(
        both={"rating": 4.6, "brand": "Corvid"},
        rated={"rating": 4.6, "brand": "Arvo"},
        branded={"rating": 2.0, "brand": "Corvid"},
        neither={"rating": 2.0, "brand": "Arvo"},
    )
    indexer.index(documents)
    both, rated, branded, neither = chances(location, ["both", "rated", "branded", "neither"])
    assert both > rated > neither and both > branded > neither and both > 3 * neither

    report = indexer.update([{"id": "neither", "rating": 4.6}])
    assert (report.encoded, report.rebuilt) == (0, False) and chances(location, ["neither"]) == [rated]
    report = indexer.sync([*PRODUCTS.values(), *documents])
    assert (report.changed, report.rebuilt) == (1, False) and chances(location, ["neither"]) == [neither]


def test_unseen_values_count_as_missing_and_extreme_numbers_as_the_last_knot(shop, model):
    documents = twins(none={}, unseen={"brand": "Nobody"}, top={"rating": 5}, huge={"rating": 1e30})
    Indexer(shop, encoder=WordEncoder()).index(documents)
    none, unseen, top, huge = chances(shop, ["none", "unseen", "top", "huge"])
    assert 0 < min(none, unseen) <= max(none, unseen) < top == huge < 1
    served = Towers.from_bytes(model.read_bytes(), origin="")
    vectors = served.product_vectors(np.ones((3, 16), np.float32), [{}, {"brand": ["Nobody"]}, {"brand": ["Arvo"]}])
    assert (vectors[0] == vectors[1]).all() and (vectors[0] != vectors[2]).any()


def test_it_survives_a_field_that_changes_type(shop):
    before = chances(shop, ["p0"])  # which has no rating
    config = {"fields": {"rating": {"type": "keyword"}}}
    report = Indexer(shop, encoder=WordEncoder(), config=config).sync(PRODUCTS.values())
    assert report.rebuilt and not report.lost_tower
    assert chances(shop, ["p0"]) == before and 0 < chances(shop, ["p1"])[0] < 1


def test_the_query_tower_learns_from_the_context_of_lists_without_a_query(tmp_path):
    ids, random = list(PRODUCTS), np.random.default_rng(0)
    contexts = {f"list{number}": {"brand": [BRANDS[number % 4]]} for number in range(300)}
    grades = {
        key: {id: float(PRODUCTS[id]["brand"] in context["brand"]) for id in random.choice(ids, 12).tolist()}
        for key, context in contexts.items()
    }
    lists = Judgments(dict.fromkeys(contexts, ""), grades, contexts=contexts)
    trained = train_tower(open_shop(tmp_path / "shop"), lists, tmp_path / "tower.npz")
    install(tmp_path / "shop", trained.file)
    one_of_each = [next(id for id in ids if PRODUCTS[id]["brand"] == brand) for brand in BRANDS]
    table = [chances(tmp_path / "shop", one_of_each, "", context={"brand": brand}) for brand in BRANDS]
    assert np.abs(np.array(table) - np.eye(4)).max() < 0.25
    with HybridSearcher(tmp_path / "shop", encoder=WordEncoder()) as searcher:
        assert len(without(lists, known_queries(searcher.snapshot()))) == 300 - trained.fitted


def test_numpy_serves_what_torch_computes(model):
    from hybridsearch.training.tower.network import Network

    served = Towers.from_bytes(model.read_bytes(), origin="")
    fields, random = served.recipe.fields, np.random.default_rng(0)
    network = Network(16, fields.embeddings).eval()
    network.load_state_dict({name: torch.tensor(each) for name, each in served.weights.items()})
    vectors = torch.nn.functional.normalize(torch.tensor(random.normal(size=(21, 16)), dtype=torch.float32))
    values = [{"rating": [random.uniform(0, 6)], "brand": list(BRANDS[: at % 4])} for at in range(20)]
    cosines = vectors[1:] @ vectors[0]
    queries = [vectors[:1].expand(20, -1), *map(torch.tensor, fields.bags([{}] * 20))]
    expected = network(queries, [vectors[1:], *map(torch.tensor, fields.bags(values))], cosines).sigmoid()
    products = served.product_vectors(vectors[1:].numpy() * 127, values)
    found = served.clicks(served.query_vector(vectors[0].numpy(), {}), products, cosines.numpy())
    assert found == pytest.approx(expected.detach().numpy(), abs=1e-5)


@given(st.lists(st.floats(-1e9, 1e9), min_size=2, max_size=9, unique=True).map(sorted), st.floats(-1e10, 1e10))
def test_a_number_is_interpolated_between_its_knots(knots, number):
    rows, weights = Fields(numbers={"a": (0, 1), "b": knots}, keywords={}).bags([{"b": [number]}])
    heights = np.arange(len(knots))
    assert weights[0] @ (rows[0] - 2) == pytest.approx(np.interp(number, knots, heights), abs=1e-5)


def test_a_ranker_reads_it_on_unfitted_queries_and_is_refused_with_another(shop, model, tmp_path, monkeypatch):
    seen, windows = set(), fitting.judged_windows

    def watched(snapshot, judged, **options):
        seen.update(map(query_digest, judged.queries.values()))
        return windows(snapshot, judged, **options)

    monkeypatch.setattr(fitting, "judged_windows", watched)
    searcher = HybridSearcher(shop, encoder=WordEncoder())
    report = train(searcher, judgments(), leave_out=["metadata", "history"])
    first = searcher.snapshot().towers
    assert report.promoted and report.importance["tower"] > 0.1
    assert report.differences["fusion"].mean > 0.1  # nothing else tells it of ratings and brands
    assert len(seen) > 30 and len(first.recipe.fitted) > 30 and seen.isdisjoint(first.recipe.fitted)

    other = replace(first, weights={name: each * 2 for name, each in first.weights.items()})
    (tmp_path / "other.npz").write_bytes(other.to_bytes())
    for choice in (tmp_path / "other.npz", "none"):
        install(shop, choice)
        with pytest.raises(RankerError, match=r"does not fit.*'tower'"):
            searcher.snapshot().ranker(report.name)
        Indexer(shop).rollback()
        assert searcher.snapshot().active_ranker().name == report.name


def test_the_location_keeps_the_model_until_the_encoder_changes(shop, model):
    assert not install(shop, model).rebuilt and not install(shop, None).rebuilt
    with opened(shop) as store:
        assert store.manifest(store.head().live).tower.blob in store.head().blobs()
    live = head_of(shop).live
    with pytest.raises(EncoderError, match="another encoder"):
        install(shop, model, seed=1)
    assert head_of(shop).live == live
    assert install(shop, None, seed=1).lost_tower
    assert "tower" not in HybridSearcher(shop, encoder=WordEncoder(1)).snapshot().features


def test_bad_files_and_settings_are_refused(shop, model, tmp_path, monkeypatch):
    array = io.BytesIO()
    np.save(array, np.zeros(3))
    whole = model.read_bytes()
    for data in (b"", b"id,title\n", array.getvalue(), whole[:-100], whole[:200] + bytes(200) + whole[400:]):
        (tmp_path / "bad").write_bytes(data)
        with pytest.raises(EncoderError, match="not a two-tower model"):
            install(shop, tmp_path / "bad")
    with pytest.raises(ConfigError, match="cannot read"):
        install(shop, tmp_path / "absent")
    searcher = HybridSearcher(shop, encoder=WordEncoder())
    with pytest.raises(InputError, match="would be overwritten"):
        train_tower(searcher, judgments(), model)
    with pytest.raises(RankerError, match="too few judgments"):
        train_tower(searcher, judgments(limit=20), tmp_path / "new.npz")
    Indexer(tmp_path / "titles", encoder=WordEncoder()).sync([{"id": "1", "title": "steel drill"}])
    with pytest.raises(InputError, match="no number, date or keyword field"):
        train_tower(HybridSearcher(tmp_path / "titles", encoder=WordEncoder()), judgments(), tmp_path / "new.npz")
    assert not (tmp_path / "new.npz").exists()
    monkeypatch.setattr(towers, "FORMAT", 0)
    with pytest.raises(EncoderError, match="upgrade hybridsearch"):
        install(shop, model)


def test_from_the_command_line_to_a_searcher_without_torch(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYBRIDSEARCH_CACHE", str(tmp_path / "cache"))
    (tmp_path / "products.jsonl").write_bytes(b"\n".join(map(orjson.dumps, PRODUCTS.values())))
    write_judgments(tmp_path / "judged.csv", judgments())
    write_model(tmp_path / "encoder")
    for main, line in (
        (cli.index_main, "hybrid-index products.jsonl --to shop --encoder encoder"),
        (cli.main, "hybridsearch tower shop --judgments judged.csv --out tower.npz"),
        (cli.index_main, "hybrid-index products.jsonl --to shop --tower tower.npz"),
    ):
        monkeypatch.setattr(sys, "argv", line.split())
        with pytest.raises(SystemExit) as ended:
            main()
        assert ended.value.code == 0
    assert "--tower tower.npz" in capsys.readouterr().out
    (tmp_path / "tower.npz").unlink()
    script = """
import sys, types, hybridsearch
ranker = types.SimpleNamespace(name="alone", score=lambda features: features["tower"])
result = hybridsearch.HybridSearcher("shop").search("drill", ranker=ranker)
assert result.ranker == "alone" and result.hits[0].source["rating"] > 3.5 and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
