"""Reads our search log, OpenSearch's User Behavior Insights (UBI) and Metarank's events into impressions.

Each record is recognised by its own keys, and events are joined to their pages at the end, so neither the order of the
records nor the way they are spread over files matters.
"""

import codecs
import logging
import math
import sys
from base64 import b64decode
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from operator import index
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from hybridsearch.judgments.impressions import KINDS, LOG_VERSION, Impression
from hybridsearch.judgments.rows import seconds
from hybridsearch.model.errors import InputError
from hybridsearch.model.schema import Document, plain_name
from hybridsearch.text.tables import open_text

Record = dict[str, Any]

_logger = logging.getLogger(__name__)

_SUFFIXES = {".jsonl", ".ndjson", ".json", ".log"}
_PLACES = range(2**31)
_ACTIONS = {
    **dict.fromkeys(("click", "item_click", "product_click", "result_click", "click_through"), "click"),
    **dict.fromkeys(("cart", "add_to_cart", "addtocart", "add_to_basket"), "cart"),
    **dict.fromkeys(("purchase", "buy", "order"), "purchase"),
}


@dataclass(frozen=True, slots=True)
class Logs:
    """Impressions in order of time, Metarank's items as documents, and the count of skipped records by reason."""

    impressions: list[Impression] = field(repr=False)
    documents: list[Document] = field(repr=False)
    skipped: dict[str, int]


def read_impressions(*paths: str | Path) -> list[Impression]:
    """The pages in these files or folders, oldest first."""
    return read_logs(*paths).impressions


def read_logs(*paths: str | Path, features: bool = True) -> Logs:
    """A line that is torn or makes no sense is skipped and counted. `features=False` saves their memory."""
    reader = _Reader(features)
    for file in (file for path in paths for file in _files(Path(path))):
        understood = damaged = 0
        for record in _records(file):
            try:
                reader.add(record, file)
                understood += 1
            except InputError:
                raise
            except LookupError, TypeError, AttributeError, ValueError:
                damaged += 1
        if damaged > 1 and not understood:  # a single one may be a writer's first line, half written
            raise InputError(f"{file} is no log that we know; expected JSON Lines from SearchLog, UBI or Metarank")
        if damaged:
            _logger.warning("%s: skipped %d damaged or unknown records", file, damaged)
        reader.skipped["damaged or unknown records"] += damaged
    return reader.finish()


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := sorted(file for file in path.rglob("*") if file.is_file() and _SUFFIXES.intersection(file.suffixes)):
        return files
    raise InputError(f"{path} holds no .jsonl, .ndjson, .json or .log file; name the folder that the log is written to")


def _records(path: Path) -> Iterator[Any]:
    with open_text(path) as text:
        # Bytes, since a torn line may end inside a character.
        chunks = (chunk.removeprefix(codecs.BOM_UTF8) for chunk in text.buffer)
        lines = filter(None, (line.strip() for chunk in chunks for line in chunk.splitlines()))
        first = next(lines, b"")
        if first.startswith(b"["):
            yield from _parse(first + b"".join(lines)) or [None, None]
        elif first:
            yield from map(_parse, chain([first], lines))


def _parse(data: bytes) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        return None


class _Reader:
    def __init__(self, features: bool) -> None:
        self.skipped: Counter[str] = Counter()
        self._features = features
        self._pages: dict[tuple[str, int], Impression] = {}  # by query id and offset, so a copy counts once
        self._events: list[tuple[str, str, str]] = []
        self._items: list[tuple[float, Document]] = []
        self._ubi_seen: dict[str, dict[str, tuple[str, int]]] = defaultdict(dict)
        self._shared: dict[tuple[Any, ...], Any] = {}  # most pages repeat their positions and feature names

    def add(self, record: Record, file: Path) -> None:
        record = record.get("_source", record)
        if "v" in record:
            if record["v"] > LOG_VERSION:
                raise InputError(f"{file} is a version {record['v']} log, newer than we read; upgrade hybridsearch")
            self._own(record)
        elif "event" in record:
            self._metarank(record)
        elif "action_name" in record or "user_query" in record:
            self._ubi(record)
        elif record.keys() not in ({"index"}, {"create"}):  # the action lines of a bulk file
            raise ValueError("unknown record")

    def finish(self) -> Logs:
        self._place_ubi_impressions()
        pages = sorted((page for page in self._pages.values() if page.ids), key=lambda page: page.time or 0.0)
        by_query: dict[str, list[int]] = defaultdict(list)
        for at, page in enumerate(pages):
            by_query[page.query_id].append(at)
        events: dict[int, dict[str, str]] = defaultdict(dict)
        for query_id, id, kind in self._events:
            if shown := [at for at in by_query.get(query_id, ()) if id in pages[at].ids]:
                events[shown[0]][id] = max(kind, events[shown[0]].get(id, kind), key=KINDS.index)
            else:
                self.skipped["events on nothing that was shown"] += 1
        for at, found in events.items():
            pages[at] = replace(pages[at], events=found)
        self.skipped["searches that showed nothing"] += len(self._pages) - len(pages)
        documents: dict[str, Document] = {}
        for _, item in sorted(self._items, key=lambda entry: entry[0]):
            documents[item["id"]] = {**documents.get(item["id"], {}), **item}
        return Logs(pages, list(documents.values()), dict(+self.skipped))

    def _own(self, record: Record) -> None:
        if record["type"] == "event":
            self._event(record["query_id"], record["id"], record["kind"])
            return
        names, ids, offset = tuple(record["feature_names"]), record["ids"], _PLACES.index(index(record["offset"]))
        extras: Record = {}
        if self._features:
            extras["feature_names"] = self._shared.setdefault(names, names)
            extras["features"] = np.frombuffer(b64decode(record["features"]), "<f4").reshape(len(ids), len(names))
            extras["scores"] = tuple(math.nan if score is None else score for score in record["scores"])
        self._pages[record["query_id"], offset] = self._page(
            record["query_id"],
            record["query"],
            seconds(record["time"]),
            ids,
            offset,
            context=dict(record["context"]),
            ranker=str(record["ranker"]),
            experiment=str(record["experiment"]) if record["experiment"] else None,
            placed=frozenset(record["sponsored"] + record["pinned"]),
            teams={id: str(team) for id, team in record["teams"].items()},
            **extras,
        )

    def _metarank(self, record: Record) -> None:
        fields = {entry["name"]: entry["value"] for entry in record.get("fields") or ()}
        if record["event"] == "item":
            self._items.append((_time(record) or 0.0, fields | {"id": str(record["item"])}))
        elif record["event"] == "ranking":
            query, ids = fields.pop("query", None), [item["id"] for item in record["items"]]
            context = fields | {name: record[name] for name in ("user", "session") if record.get(name)}
            page = self._page(str(record["id"]), query, _time(record), ids, 0, context=context)
            self._pages[page.query_id, 0] = page
        elif record["event"] == "interaction":
            self._event(record.get("ranking"), record["item"], record["type"])

    def _ubi(self, record: Record) -> None:
        query_id, action = str(record.get("query_id") or ""), record.get("action_name")
        attributes = record.get("event_attributes") or {}
        id = (attributes.get("object") or {}).get("object_id")
        if action and plain_name(action) != "impression":
            self._event(query_id, id, action)
            return
        if not query_id:
            raise ValueError("no query id")
        known = self._pages.get((query_id, 0))
        if not (action and known and known.query):
            ids = record.get("query_response_hit_ids") or record.get("query_response_object_ids") or ()
            user = record.get("user_id") or record.get("client_id")
            page = self._page(
                query_id, record.get("user_query"), _time(record), ids, 0, context={"user": user} if user else {}
            )
            if known:  # a search box may send several requests under one id, some of them only for facets
                page = replace(page if page.ids or not known.ids else known, query=page.query or known.query)
            self._pages[query_id, 0] = page
        if action and "ordinal" not in attributes["position"]:  # UBI allows a point on the screen in its place
            self.skipped["impression events with no ordinal"] += 1
        elif action:
            ordinal = attributes["position"]["ordinal"]
            ordinal = int(ordinal["index"] if isinstance(ordinal, dict) else ordinal)
            if id is None or ordinal not in _PLACES:
                raise ValueError("nothing shown")
            self._ubi_seen[query_id].setdefault(str(id), (str(record.get("application")), ordinal))

    def _place_ubi_impressions(self) -> None:
        """What the page reported as seen replaces what the engine returned. Some applications count from 0, some 1."""
        from_zero = {name for seen in self._ubi_seen.values() for name, ordinal in seen.values() if ordinal == 0}
        for query_id, seen in self._ubi_seen.items():
            placed = sorted((ordinal - (name not in from_zero), id) for id, (name, ordinal) in seen.items())
            positions, ids = zip(*placed, strict=True)
            self._pages[query_id, 0] = replace(self._pages[query_id, 0], ids=ids, positions=positions)

    def _page(self, query_id: str, query: Any, time: float | None, ids: Any, offset: int, **extras: Any) -> Impression:
        positions = tuple(range(offset, offset + len(ids)))
        shown = tuple(sys.intern(str(id)) for id in ids)
        text = None if query is None else str(query)
        return Impression(query_id, text, time, shown, self._shared.setdefault(positions, positions), **extras)

    def _event(self, query_id: Any, id: Any, action: str) -> None:
        if kind := _ACTIONS.get(plain_name(action)):
            self._events.append((str(query_id), str(id), kind))
        else:
            self.skipped[f"{action[:40]!r} events"] += 1


def _time(record: Record) -> float | None:
    return seconds(record["timestamp"]) if record.get("timestamp") else None
