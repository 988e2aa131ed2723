import gzip
import json

import pytest

from hybridsearch.judgments import read_impressions, read_logs
from hybridsearch.model.errors import InputError


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def ubi(action, id, ordinal, query_id="1", application="web"):
    attributes = {"object": {"object_id": id}, "position": {"ordinal": ordinal}}
    return {"action_name": action, "query_id": query_id, "application": application, "event_attributes": attributes}


def test_ubi_in_any_order_over_several_files(tmp_path):
    events = [ubi("click", "b", 2), ubi("add_to_cart", "b", 2), ubi("impression", "b", 3), ubi("impression", "a", 1)]
    events += [ubi("impression", "z", 0, "3", "app") | {"user_query": "axe"}, ubi("click", "y", 2, "2")]
    events += [{"action_name": "search", "event_attributes": None}, ubi("click", "never shown", 9)]
    (tmp_path / "events.ndjson").write_text(lines(r for event in events for r in ({"index": {}}, event)))
    queries = [
        {"query_id": "1", "user_query": "saw", "client_id": "u", "timestamp": "2025-01-01T01:00:00.000+0100"},
        {"_source": {"query_id": "2", "user_query": "drill", "query_response_hit_ids": ["x", "y"]}},
        {"query_id": "2", "user_query": "drill", "query_response_hit_ids": []},
    ]
    (tmp_path / "queries.json").write_text(json.dumps(queries, indent=1))
    logs = read_logs(tmp_path)
    pages = {page.query: page for page in logs.impressions}
    assert {query: (page.ids, page.positions, page.events) for query, page in pages.items()} == {
        "saw": (("a", "b"), (0, 2), {"b": "cart"}),
        "drill": (("x", "y"), (0, 1), {"y": "click"}),
        "axe": (("z",), (0,), {}),
    }
    assert (pages["saw"].time, pages["saw"].context) == (1735689600, {"user": "u"})
    assert logs.skipped == {"'search' events": 1, "events on nothing that was shown": 1}


def test_metarank_with_its_items_and_read_twice(tmp_path):
    def fields(**values):
        return [{"name": name, "value": value} for name, value in values.items()]

    shown = {"event": "ranking", "items": [{"id": "7"}, {"id": "8"}]}
    records = [
        {"event": "item", "item": "7", "timestamp": 2, "fields": fields(price=5)},
        {"event": "item", "item": "7", "timestamp": 1, "fields": fields(title="Saw", price=9)},
        shown | {"id": "r", "timestamp": "1600000001000", "user": "u", "fields": fields(query="saw", device="phone")},
        shown | {"id": "s", "timestamp": "1600000000000"},
        {"event": "interaction", "ranking": "r", "item": "8", "type": "purchase"},
    ]
    path = tmp_path / "events.jsonl.gz"
    path.write_bytes(gzip.compress(lines(records).encode("utf-8-sig")))
    logs = read_logs(path, path)
    assert logs.documents == [{"id": "7", "title": "Saw", "price": 5}]
    assert [(page.query, page.time, page.events, page.context) for page in logs.impressions] == [
        (None, 1600000000, {}, {}),
        ("saw", 1600000001, {"8": "purchase"}, {"device": "phone", "user": "u"}),
    ]


@pytest.mark.parametrize(
    ("text", "message"), [("query,id\nsaw,1\n", "no log that we know"), ("[{", "no log"), ('{"v": 9}', "upgrade")]
)
def test_another_file_is_refused(tmp_path, text, message):
    (tmp_path / "log").write_text(text)
    with pytest.raises(InputError, match=message):
        read_impressions(tmp_path / "log")


def test_a_ubi_impression_at_a_point_on_the_screen_is_not_damage(tmp_path):
    seen = ubi("impression", "a", 1)
    seen["event_attributes"]["position"] = {"xy": {"x": 40, "y": 300}}
    (tmp_path / "events.json").write_text(lines([seen, seen]))
    (tmp_path / "queries.json").write_text(
        lines([{"query_id": "1", "user_query": "saw", "query_response_hit_ids": ["a", "b"]}])
    )
    logs = read_logs(tmp_path)
    assert (logs.impressions[0].ids, logs.skipped) == (("a", "b"), {"impression events with no ordinal": 2})
