"""The search log: what was shown and what shoppers did, as JSON Lines written off the request path."""

import logging
import math
import os
import threading
import time
from base64 import b64encode
from collections import deque
from pathlib import Path
from typing import Any
from uuid import uuid4
from weakref import WeakSet

import numpy as np
import orjson

from hybridsearch.judgments.impressions import KINDS, LOG_VERSION
from hybridsearch.model.errors import ConfigError, QueryError, hint
from hybridsearch.model.result import SearchResult

_Entry = tuple[float, SearchResult | None, dict[str, Any]]  # the time, then a result and its context, or an event

_PAUSE_S = 0.2  # between batches: waking the writer for every search would cost the searches a thread switch each
_BATCH = 200
_JSON = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY

_logger = logging.getLogger(__name__)
_logs: WeakSet[SearchLog] = WeakSet()


class SearchLog:
    """Pass one as `HybridSearcher(on_search=SearchLog("logs/"))`, and call `event` when a shopper acts on a hit.

    In a folder, each process writes its own file for each day. A path that ends in `.jsonl` is one file, to which all
    processes append. A search never waits for the disk: past `max_queued` records, or when a write fails, records are
    counted in `dropped` and a warning is logged.
    """

    def __init__(self, path: str | Path, *, max_queued: int = 5000) -> None:
        self.path = Path(path).absolute()
        self._max_queued = max_queued
        self._one_file = self.path.suffix in (".jsonl", ".ndjson") and not self.path.is_dir()
        folder = self.path.parent if self._one_file else self.path
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigError(f"cannot keep a log in {folder}: {error.strerror}; choose another folder") from error
        if not os.access(self.path if self.path.exists() else folder, os.W_OK):
            raise ConfigError(f"cannot write to {self.path}; allow it, or choose another place for the log")
        self._reset()
        _logs.add(self)

    def __call__(self, result: SearchResult) -> None:
        self._put((time.time(), result, dict(result.context or ())))  # the caller may reuse its context

    def event(self, query_id: str, id: str, kind: str = "click") -> None:
        """Records a "click", "cart" or "purchase" of the document `id`, from the result with this `query_id`."""
        if kind not in KINDS:
            raise QueryError(f"unknown kind of event {kind!r}; {hint(str(kind), KINDS)}")
        self._put((time.time(), None, {"query_id": str(query_id), "id": str(id), "kind": kind}))

    def flush(self) -> None:
        """Returns once everything recorded so far has been written."""
        with self._writing:
            left = len(self._queue)
            while left:
                batch = [self._queue.popleft() for _ in range(min(left, _BATCH))]
                left -= len(batch)
                self._write(batch)

    def close(self) -> None:
        """Flushes, as the end of the process also does. No file stays open, and the writer stops once it is idle."""
        self.flush()

    def __enter__(self) -> SearchLog:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _reset(self) -> None:
        """Also runs in a forked child, where the writer is gone, a lock may be held, and the queue is the parent's."""
        self.dropped = 0
        self._queue: deque[_Entry] = deque()
        self._state, self._writing, self._filling = threading.Lock(), threading.Lock(), threading.Event()
        self._running = False
        self._warned_at = -math.inf
        self._name = uuid4().hex[:12]  # a process id is not unique among containers that share the folder

    def _put(self, entry: _Entry) -> None:
        with self._state:
            if len(self._queue) >= self._max_queued:
                self.dropped += 1
                return
            self._queue.append(entry)
            if 2 * len(self._queue) >= self._max_queued:
                self._filling.set()
            if self._running:
                return
            self._running = True
        try:
            # Python waits for a thread that is no daemon, also in multiprocessing's children, which skip atexit.
            threading.Thread(target=self._run, name="hybridsearch-log", daemon=False).start()
        except RuntimeError:  # the interpreter is shutting down
            self._running = False
        if not (self._running and threading.main_thread().is_alive()):
            self.flush()

    def _run(self) -> None:
        reported = self.dropped
        while True:
            self._filling.wait(_PAUSE_S)
            self._filling.clear()
            with self._state:
                if not self._queue:
                    self._running = False
                    return
            exiting = not threading.main_thread().is_alive()  # asked first, so that the flush gets its last record
            self.flush()
            if self.dropped > reported:
                reported = self.dropped
                self._drop(0, "they come faster than they can be written")
            if exiting:  # busy daemon threads must not keep the process alive; they now write for themselves
                return

    def _write(self, batch: list[_Entry]) -> None:
        lines = []
        for moment, result, fields in batch:
            try:
                record = {"type": "event", **fields} if result is None else _search_record(result, fields)
                lines.append(orjson.dumps({"v": LOG_VERSION, "time": moment, **record}, _plain, _JSON))
            except Exception as error:  # one odd record must not stop the writer
                self._drop(1, type(error).__name__)
        day = time.strftime("%Y-%m-%d", time.gmtime())
        try:
            with (self.path if self._one_file else self.path / f"{day}-{self._name}.jsonl").open("a+b", 0) as file:
                if file.seek(0, os.SEEK_END):
                    file.seek(-1, os.SEEK_END)
                    torn = file.read(1) != b"\n"
                else:
                    torn = False
                data = b"\n" * torn + b"".join(lines)
                written = file.write(data)  # one write, so that processes' lines don't mix
            if written < len(data):
                self._drop(data[written:].count(b"\n"), "the disk is full")
        except OSError as error:
            self._drop(len(lines), str(error.strerror))

    def _drop(self, count: int, reason: str) -> None:
        with self._state:
            self.dropped += count
        if time.monotonic() - self._warned_at > 60:
            self._warned_at = time.monotonic()
            _logger.warning("the search log %s has dropped %d records: %s", self.path, self.dropped, reason)


def _search_record(result: SearchResult, context: dict[str, Any]) -> dict[str, Any]:
    hits = [*result.hits, *result.related]
    names = list(dict.fromkeys(name for hit in hits for name in hit.features))
    rows = np.array([[hit.features.get(name, math.nan) for name in names] for hit in hits], dtype="<f4")
    return {
        "type": "search",
        "query_id": result.query_id,
        "query": result.query,
        "offset": result.offset,
        "ranker": result.ranker,
        "experiment": result.experiment,
        "intent": result.plan.intent,
        "mode": result.plan.mode,
        "context": context,
        "ids": [hit.id for hit in hits],
        "scores": [float(hit.score) for hit in hits],
        "sponsored": [hit.id for hit in hits if hit.sponsored],
        "pinned": [hit.id for hit in hits if hit.pinned],
        "teams": {hit.id: hit.team for hit in hits if hit.team is not None},
        "feature_names": names,
        "features": b64encode(rows.tobytes()).decode(),  # JSON's numbers have no NaN, and take three times the room
    }


def _plain(value: Any) -> Any:
    return list(value) if isinstance(value, set | frozenset) else str(value)


def _after_fork() -> None:
    for log in _logs:
        log._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
