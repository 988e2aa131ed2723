import json
from datetime import UTC, datetime

import pytest

from hybridsearch.judgments import read_judgments
from hybridsearch.model.errors import ConfigError, InputError


@pytest.fixture
def folder(tmp_path):
    def make(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path

    return make


@pytest.fixture
def table(folder):
    return lambda text: folder({"j.csv": text}) / "j.csv"


def test_beir_keeps_its_own_splits(folder):
    header = "query-id\tcorpus-id\tscore\n"
    path = folder(
        {
            "queries.jsonl": '{"_id": "1", "text": "saw"}\n{"_id": 2, "text": "drill"}\n{"_id": "3", "text": "x"}\n',
            "qrels/train.tsv": header + "1\ta\t2\n1\tb\t0\n",
            "qrels/test.tsv": header + "2\t007\t1\n",
        }
    )
    train = read_judgments(path, split="train")
    assert (train.queries, train.grades) == ({"1": "saw"}, {"1": {"a": 2, "b": 0}})
    assert read_judgments(path / "qrels/test.tsv", split="test").grades == {"2": {"007": 1}}
    assert len(read_judgments(path, split="dev")) == 0
    assert read_judgments(path, split="all").split("train") == train
    (path / "qrels/test.tsv").unlink()
    with pytest.raises(InputError, match="no test split, only train"):
        read_judgments(path, split="test")


@pytest.mark.parametrize(
    "topics",
    [
        "51\tgarden hose, long\n",
        "51:garden hose, long\n",
        'qid,query\n51,"garden hose, long"\n',
        "<top>\n<num> Number: 051\n<title> Topic: garden hose,\n long\n<desc> Description:\nA hose.\n</top>",
        '<topics><topic number="51"><query>garden hose, long</query></topic></topics>',
    ],
)
def test_trec_qrels_find_their_topics(folder, topics):
    judgments = read_judgments(folder({"qrels.txt": "51 0 a 2\n\n51 0 spam -2\n", "topics.txt": topics}))
    assert (judgments.queries, judgments.grades) == ({"51": "garden hose, long"}, {"51": {"a": 2, "spam": 0}})


def test_queries_without_a_text_are_named(folder):
    with pytest.raises(InputError, match="no file named queries or topics"):
        read_judgments(folder({"qrels.txt": "1 0 a 2\n"}))
    with pytest.raises(InputError, match="lacks 1 of them, such as '1'"):
        read_judgments(folder({"topics.txt": "2\tsaw\n"}))


def test_wands(folder):
    labels = "id\tquery_id\tproduct_id\tlabel\n0\t4\t10\tExact\n1\t4\t11\tPartial\n2\t4\t12\tIrrelevant\n"
    judgments = read_judgments(
        folder({"label.csv": labels, "query.csv": "query_id\tquery\tquery_class\n4\trug\tRugs\n"})
    )
    assert (judgments.queries, judgments.grades) == ({"4": "rug"}, {"4": {"10": 2, "11": 1, "12": 0}})
    assert judgments.gains == "linear (exact=2, partial=1, irrelevant=0)"


def test_esci_as_csv_and_parquet(table, tmp_path):
    path = table(
        "query_id,query,product_id,esci_label,split\n1,mug,A,E,train\n1,mug,B,substitute,train\n2,pan,C,C,test\n"
    )
    assert read_judgments(path, split="train").grades == {"1": {"A": 3, "B": 2}}
    official = read_judgments(path, gains={"E": 1, "S": 0.1, "C": 0.01, "I": 0})
    assert official.grades == {"1": {"A": 1, "B": 0.1}, "2": {"C": 0.01}}
    assert official.gains == "exact=1, substitute=0.1, complement=0.01, irrelevant=0"
    pytest.importorskip("pyarrow")
    pytest.importorskip("pandas").read_csv(path).to_parquet(tmp_path / "j.parquet")
    assert read_judgments(tmp_path / "j.parquet") == read_judgments(path)


def test_opensearch_judgment_list(table):
    ratings = [{"docId": "A", "rating": "100.000"}, {"docId": 7, "rating": 0}]
    path = table(json.dumps({"judgmentRatings": [{"query": "Tea Towel", "ratings": ratings}]}, indent=1))
    assert read_judgments(path).grades == {"tea towel": {"A": 100, "7": 0}}
    assert read_judgments(path, gains={100: 3, 0: 0}).grades == {"tea towel": {"A": 3, "7": 0}}
    with pytest.raises(ConfigError, match="up to 31"):
        read_judgments(path, gains="exponential")


def test_a_table_as_people_save_it(table):
    path = table("My grades;;;\n\nQuery;ID;Grade;Count\nSaw;a;1;1.200\nsaw ;b;0,5;\n;;;\nsaw;c;;\nSAW;a;3;\n")
    judgments = read_judgments(path)
    assert (judgments.grades, judgments.counts) == ({"saw": {"a": 3, "b": 0.5}}, {"saw": 1200})
    assert read_judgments(path, gains="exponential").grades["saw"]["a"] == 7


@pytest.mark.parametrize(
    ("cell", "hour"), [("45688", 0), ("45688,75", 18), ("20250131", 0), ("2025-01-31 06:00", 6), ("1738281600", 0)]
)
def test_a_time_as_a_spreadsheet_saves_it(table, cell, hour):
    times = read_judgments(table(f"query;id;grade;time\nsaw;a;1;{cell}\n")).times
    assert times == {"saw": datetime(2025, 1, 31, hour, tzinfo=UTC).timestamp()}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no judgments"),
        ("title,price\nsaw,3\n", "has the columns title, price"),
        ("query,id,grade\nsaw,a,1\nsaw,b,good\n", "line 3: the grade is 'good'"),
        ("query,id,grade\nsaw,a,nan\n", "the grade is 'nan'"),
        ("query,id,grade\nsaw,,1\n", "without its id"),
        ("query,id,grade,time\nsaw,a,1,01/02/2024\n", "line 2: the time is '01/02/2024'"),
        ("query,id,grade,time\nsaw,a,1,2024\n", "line 2: the time is '2024'"),
        ('{"hits": {"hits": [{"_source": {"judgmentRatings": []}}, {}]}}', "holds 2 judgment lists"),
        ("query,id,grade,weight\nsaw,a,1,-1\n", "the weight"),
        ('{"hello": 1}', "not an OpenSearch judgment list"),
    ],
)
def test_bad_input_names_its_cause(table, text, message):
    with pytest.raises(InputError, match=message):
        read_judgments(table(text))
