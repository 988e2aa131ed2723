import csv
import json
import sys
import tomllib

import pytest

from hybridsearch import cli
from tests.indexing.shops import WordEncoder, assert_holds, documents_of, head_of, products


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and gives its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hybridsearch.indexing.encoding.DEFAULT_ENCODER", "words")
    monkeypatch.setattr("hybridsearch.model.plugins.plugin_names", lambda kind: {"words", "other"})
    monkeypatch.setattr("hybridsearch.model.plugins.load_plugin", lambda kind, name: WordEncoder(int(name == "other")))

    def run(line):
        monkeypatch.setattr(sys, "argv", line.split())
        with pytest.raises(SystemExit) as ended:
            (cli.index_main if sys.argv[0] == "hybrid-index" else cli.main)()
        return (ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def export(tmp_path):
    def export(rows):
        with (tmp_path / "shop.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)

    return export


def test_a_nightly_run_is_quiet_on_stderr(run, export, location):
    export(products(10))
    status, out, err = run(f"hybrid-index shop.csv --to {location}")
    assert (status, err) == (0, "")
    assert ["price", "number", "filter"] in [line.split() for line in out.splitlines()]
    export(products(10, start=1))
    status, out, err = run(f"hybrid-index shop.csv --to {location}")
    assert (status, err) == (0, "")
    assert "1 added, 0 changed, 9 unchanged, 1 deleted, 1 encoded, 0 rejected." in out
    assert_holds(location, products(10, start=1), WordEncoder())


def test_a_run_says_what_shoppers_get(run, export):
    export([each | {"cost": 1, "paid": 2} for each in products(3)])
    out = run("hybrid-index shop.csv --to shop")[1]
    assert "Shoppers get with every hit: id, title, brand, paid, price.\nKept private: cost.\n" in out
    assert documents_of("shop")["p0"].keys() == {"id", "title", "brand", "paid", "price"}


def test_a_dry_run_prints_a_config_that_gives_the_same_index(run, export, tmp_path):
    export([{"code": each.pop("id"), "year": 2020, **each} for each in products(5)])
    flags = "--id code --keyword year --text brand --language german"
    status, out, _ = run(f"hybrid-index shop.csv --to shop {flags} --dry-run")
    config = tomllib.loads(out)
    assert (status, config["id"], config["language"]) == (0, "code", "german")
    assert [config["fields"][name]["type"] for name in ("year", "brand")] == ["keyword", "text"]
    assert [path.name for path in tmp_path.iterdir()] == ["shop.csv"]
    (tmp_path / "shop.toml").write_text(out)
    assert run("hybrid-index shop.csv --to a --config shop.toml")[0] == 0
    assert run(f"hybrid-index shop.csv --to b {flags}")[0] == 0
    assert head_of("a").live.manifest == head_of("b").live.manifest


@pytest.mark.parametrize(("flag", "name"), [("", "shop.csv.rejects.jsonl"), ("--rejects bad.jsonl", "bad.jsonl")])
def test_rejected_rows_are_listed_and_change_the_status(run, export, tmp_path, flag, name):
    rows = products(3)
    export([*rows, rows[0] | {"price": 99}, rows[1] | {"id": ""}])
    status, _, err = run(f"hybrid-index shop.csv --to shop {flag}")
    listed = [json.loads(line) for line in (tmp_path / name).read_text().splitlines()]
    assert (status, [(row["line"], row["id"]) for row in listed]) == (3, [(5, "p0"), (6, None)])
    assert listed[1]["reason"] in err
    assert f"2 of 5 rows were rejected; see {name}" in err
    assert len(documents_of("shop")) == 3
    export(rows)
    assert run(f"hybrid-index shop.csv --to shop {flag}")[0] == 0
    assert not (tmp_path / name).exists() or not (tmp_path / name).read_text()


def test_a_short_export_needs_permission(run, export):
    export(products(10))
    run("hybrid-index shop.csv --to shop")
    export(products(2))
    assert "delete 8 of the 10" in run("hybrid-index shop.csv --to shop")[0]
    assert run("hybrid-index shop.csv --to shop --allow-mass-delete")[0] == 0
    assert len(documents_of("shop")) == 2


def test_slices_a_new_encoder_and_rollback(run, export):
    export(products(10))
    run("hybrid-index shop.csv --to shop")
    assert "goes live after slice 2" in run("hybrid-index shop.csv --to shop --encoder other --slice 1/2")[1]
    assert "is live" in run("hybrid-index shop.csv --to shop --encoder other --slice 2/2")[1]
    assert_holds("shop", products(10), WordEncoder(1))
    assert run("hybridsearch rollback shop")[0] == 0
    assert_holds("shop", products(10), WordEncoder(0))
    assert "0 encoded, 0 rejected.\nA new generation is live." in run("hybrid-index shop.csv --to shop --rebuild")[1]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("hybrid-index absent.csv --to shop", "absent.csv"),
        ("hybrid-index shop.csv --to shop --text titel", "did you mean 'title'"),
        ("hybrid-index shop.csv --to shop --language englsh", "did you mean 'english'"),
        ("hybrid-index shop.csv --to shop --language englsh --dry-run", "did you mean 'english'"),
        ("hybrid-index shop.csv --to shop --encoder ./absent", "absent"),
        ("hybrid-index shop.csv --to shop --slice 2", "expected K/N"),
        ("hybrid-index shop.csv --to shop --rejects shop.csv", "a file of its own"),
        ("hybridsearch rollback shop", "there is no index"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(run, export, tmp_path, line, words):
    export(products(3))
    message = run(line)[0]
    assert words in message
    assert "\n" not in message
    assert [path.name for path in tmp_path.iterdir()] == ["shop.csv"]


def test_a_server_without_its_scheme_does_not_become_a_folder(run, tmp_path):
    (tmp_path / "one.csv").write_text("id,title\n1,Kettle\n")
    assert "http://" in run("hybrid-index one.csv --to localhost:9200/products")[0]
    assert [path.name for path in tmp_path.iterdir()] == ["one.csv"]
