import csv
import gzip
import io
import json
import os
import subprocess
import sys
import tracemalloc
from datetime import date

import pandas as pd
import pyarrow
import pytest
import urllib3
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hybridsearch.model.config import Config
from hybridsearch.model.errors import InputError
from hybridsearch.sources import json_records, read_catalogue, typed_tables
from hybridsearch.text.tables import read_table

DOCUMENTS = [
    {"id": "007", "title": 'Café table, 30"', "price": 1299.5, "added": "2024-03-25", "in_stock": True},
    {"id": "8", "title": "Garden hose", "price": 1.234, "added": "2024-01-02", "in_stock": False},
    {"id": "9", "title": "Gift card"},
]
CSV = (
    "id,title,price,added,in_stock\n"
    '007,"Café table, 30""",1299.50,2024-03-25,true\n8,Garden hose,1.234,2024-01-02,false\n9,Gift card,,,\n'
)
EUROPEAN = (
    "Stock list;;;;\r\nExported:;today;;;\r\n\r\nID;Title;PRICE ;Added;In Stock?\r\n"
    '007;"Café table, 30""";1.299,50 €;25/03/2024;YES\r\n;;;;\r\n8;Garden hose;1,234;02/01/2024;No\r\n9;Gift card;;;'
)
LINES = "".join(json.dumps(document) + "\n" for document in DOCUMENTS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("a.CSV", "\ufeff" + CSV.replace("\n", "\r")),
        ("a.csv", EUROPEAN),
        ("a.tsv", "sep=\t\n" + EUROPEAN.replace(";", "\t")),
        ("a.csv.gz", gzip.compress(CSV.encode(), mtime=0)),
        ("a.jsonl", "\n" + LINES),
        ("a.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)),
        ("a.json", json.dumps(DOCUMENTS)),
        ("a.json", json.dumps({"count": 3, "products": DOCUMENTS}, indent=2)),
        ("a.json", json.dumps({"products": DOCUMENTS})),
    ],
)
def test_every_way_of_saving_gives_the_same_catalogue(read, saved, name, content):
    found = read(saved(content, name))
    assert found.documents == DOCUMENTS
    assert found.schema == read(DOCUMENTS).schema


def test_frames_parquet_and_workbooks(read, tmp_path):
    frame = pd.DataFrame(DOCUMENTS).assign(added=[date(2024, 3, 25), date(2024, 1, 2), pd.NaT])
    frame.rename(columns=str.upper).to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    for source in (frame, frame.convert_dtypes(), frame.set_index("id"), tmp_path / "a.parquet", tmp_path / "a.xlsx"):
        assert read(source).documents == DOCUMENTS


@pytest.mark.parametrize("content", [CSV, LINES])
def test_standard_input(read, monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    assert read("-").documents == DOCUMENTS
    assert not sys.stdin.closed


def test_an_existing_index_without_its_embeddings(read, cluster_location):
    for document in DOCUMENTS:
        body = {name: value for name, value in document.items() if name != "id"} | {"embedding": [0.5] * 64}
        urllib3.request("PUT", f"{cluster_location}/_doc/{document['id']}?refresh=true", json=body, timeout=60)
    assert sorted(read(cluster_location).documents, key=lambda document: document["id"]) == DOCUMENTS


def test_a_json_list_is_read_across_chunks(read, saved, monkeypatch):
    monkeypatch.setattr(json_records, "CHUNK_CHARS", 7)
    assert read(saved(json.dumps(DOCUMENTS, indent=1), "a.json")).documents == DOCUMENTS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CSV[:45], "line 2.*cut short"),
        ("a.csv", CSV[:-6], "line 4.*cut short"),
        ("a.csv", CSV + "10,Saw, hand,5,2024-01-01,true\n", "line 5: 6 cells under a header of 5"),
        ("a.csv", CSV.encode("cp1252"), "not UTF-8"),
        ("a.csv", "id,title\n", "no products"),
        ("a.csv", "", "no products"),
        ("a.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:-12], "cut short"),
        ("a.jsonl", LINES[:-9], "line 3: not JSON"),
        ("a.json", json.dumps(DOCUMENTS)[:-1], "item 4: not JSON"),
        ("a.json", "\n".join(json.dumps(each, indent=1) for each in DOCUMENTS), "line 8: a second object"),
        ("a.json", "// notes\n[]", "begins with '// notes'"),
        ("a.xml", "<rss></rss>", "XML"),
        ("a.xlsx", "id,title", "as a workbook"),
        ("a.parquet", "id,title", "as Parquet"),
    ],
)
def test_a_broken_file_fails_whole(read, saved, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(saved(content, name))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet"])
def test_a_missing_file(read, tmp_path, name):
    with pytest.raises(InputError, match="check the path"):
        read(tmp_path / name)


def test_what_is_loaded_whole_has_a_limit(read, saved, tmp_path, monkeypatch):
    pd.DataFrame(DOCUMENTS).to_excel(tmp_path / "a.xlsx")
    whole = saved(json.dumps({"products": DOCUMENTS}, indent=1), "a.json")
    for module, path in ((typed_tables, tmp_path / "a.xlsx"), (json_records, whole)):
        monkeypatch.setattr(module, "MAX_LOADED_BYTES", 200)
        with pytest.raises(InputError, match="loaded whole"):
            read(path)
    assert read(saved(LINES, "a.jsonl")).documents == DOCUMENTS


def test_parquet_columns_that_differ_only_in_case_are_both_kept(read, tmp_path):
    pd.DataFrame([{"id": "1", "title": "Saw", "Price": 5, "price": 4}]).to_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").documents == [{"id": "1", "title": "Saw", "price": 5, "price_4": 4}]


def test_32_bit_prices_keep_their_cents_and_a_frames_row_numbers_are_no_field(read, tmp_path):
    frame = pd.DataFrame({"id": ["a", "b", "c"], "title": "Saw", "price": [19.99, None, 0.1]}, index=[0, 1, 5])
    expected, frame = read(frame).documents, frame.astype({"price": "float32"})
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, frame.astype({"price": "Float32"}), tmp_path / "a.parquet"):
        assert read(source).documents == expected


def test_a_parquet_file_is_not_held_whole(tmp_path):
    frame = pd.DataFrame({"text": [os.urandom(200).hex() for _ in range(40_000)]})
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=1000)
    before = pyarrow.total_allocated_bytes()
    most = max(pyarrow.total_allocated_bytes() for _ in typed_tables.parquet_rows(tmp_path / "a.parquet"))
    assert most - before < 8_000_000  # of 16 MB


def test_one_product_with_a_list_of_objects_is_not_taken_for_their_wrapper(read, saved):
    found = read(saved('{"handle": "saw", "title": "Saw", "images": [{"id": 5, "alt": "From the front"}]}', "a.jsonl"))
    assert [document["id"] for document in found.documents] == ["saw"]


def test_a_generator_that_raises_fails_before_the_first_document():
    def documents():
        yield DOCUMENTS[0]
        raise ConnectionError("the database went away")

    with pytest.raises(ConnectionError):
        read_catalogue(documents(), config=Config())


def test_a_totals_row_is_no_product(read, saved):
    found = read(saved(CSV + "Total,,1300.73,,\n"))
    assert found.documents == DOCUMENTS
    assert [(rejection.id, rejection.line) for rejection in found.rejections] == [("Total", 5)]


CELL = st.text('ab1 ,;\t|"\né', max_size=8).map(str.strip)


@settings(derandomize=True, max_examples=150, deadline=None)
@example(rows=[("1", ",\n1", ",")] * 2, separator=";")
@given(rows=st.lists(st.tuples(CELL.filter(bool), CELL, CELL), max_size=6), separator=st.sampled_from(",;\t|"))
def test_a_table_reads_back_as_the_csv_module_wrote_it(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("X", "Y y", "z"), *rows])
    assert [row for _, row in read_table(path)] == [dict(zip(("x", "y_y", "z"), row, strict=True)) for row in rows]


def test_memory_does_not_follow_the_source():
    def peak(rows):
        tracemalloc.start()
        documents = ({"id": n, "title": f"Drill {n}", "description": f"{n} " + "word " * 400} for n in range(rows))
        with read_catalogue(documents, config=Config()) as catalogue:
            assert sum(1 for _ in catalogue) == rows
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(5000) - peak(1000) < 2_000_000  # the further rows are 8 MB


def test_importing_is_light():
    code = "import sys, hybridsearch.sources; print({'pandas', 'pyarrow', 'selectolax'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
