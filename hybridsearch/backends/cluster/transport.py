"""Requests to a cluster: what each failure means, and the one retry loop."""

import random
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

import orjson

from hybridsearch.model.errors import LocationError, UnavailableError

Json = dict[str, Any]
Reply = tuple[int, Any]  # the status, and the parsed body or None if it is not JSON

REQUEST_TIMEOUT_S = 120.0
PATIENCE_S = 180.0  # long enough for a node to restart
FIRST_PATIENCE_S = 15.0  # long enough for the shard of an index that another writer has just made to start
FIRST_WAIT_S = 0.1
LONGEST_WAIT_S = 5.0

SEARCH_PARAMETERS = "allow_partial_search_results=false&filter_path=error,timed_out,_shards"

_PASSING_STATUSES = (408, 429, 502, 503, 504)
_PASSING_FAULT = re.compile(r"node_|shard_|already_closed|task_cancelled|transport_exception")


class Sender(Protocol):
    """One exchange with a cluster."""

    name: str  # holds no credential

    def exchange(
        self, method: str, path: str, body: bytes | None, timeout_s: float
    ) -> AbstractContextManager[Callable[[], Reply]]:
        """Start a request, and give a function that waits for the reply. With none, raises `UnavailableError`."""

    def close(self) -> None: ...


class RefusedError(LocationError):
    """The server understood, and said no."""

    status = 0
    kind = ""  # the engine's name for the fault, such as "index_not_found_exception"


class Transport:
    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self._has_answered = self._is_engine = False
        self.name = sender.name
        self.close = sender.close

    def request(self, method: str, path: str, body: Json | None = None, *, timeout_s: float | None = None) -> Json:
        """With a `timeout_s` it tries once. Without, it waits out overload and restarts, so it must be repeatable."""
        return self.retrying(lambda limit_s: self.once(method, path, body, limit_s), timeout_s)

    def search(self, path: str, body: Json, *, timeout_s: float | None = None) -> Json:
        """As `request`, but never returns the results of only some shards."""
        return self.retrying(lambda limit_s: self.whole(self.once("POST", path, body, limit_s)), timeout_s)

    @contextmanager
    def searching(self, path: str, body: Json, timeout_s: float) -> Iterator[Callable[[], Json]]:
        """Start a search, and give a function that waits for its answer. It tries once."""
        with self._exchange("POST", path, body, timeout_s) as reply:
            yield lambda: self.whole(self._answer(*reply()))

    def retrying[T](self, attempt: Callable[[float], T], timeout_s: float | None = None) -> T:
        if timeout_s is not None:
            return attempt(timeout_s)
        started, wait_s = time.monotonic(), FIRST_WAIT_S
        while True:
            try:
                return attempt(REQUEST_TIMEOUT_S)
            except UnavailableError:
                # A server that has never answered is more likely a wrong address than a restart.
                patience_s = PATIENCE_S if self._has_answered else FIRST_PATIENCE_S if self._is_engine else 0
                if time.monotonic() - started >= patience_s:
                    raise
            time.sleep(wait_s * random.uniform(0.5, 1))
            wait_s = min(wait_s * 2, LONGEST_WAIT_S)

    def once(self, method: str, path: str, body: Json | bytes | None, timeout_s: float) -> Json:
        with self._exchange(method, path, body, timeout_s) as reply:
            return self._answer(*reply())

    def _exchange(
        self, method: str, path: str, body: Json | bytes | None, timeout_s: float
    ) -> AbstractContextManager[Callable[[], Reply]]:
        data = orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY) if isinstance(body, dict) else body
        # AWS checks the signature against the fully encoded URL, while botocore signs it as it is given.
        return self._sender.exchange(method, path.replace(",", "%2C").replace("*", "%2A"), data, timeout_s)

    def _answer(self, status: int, answer: object) -> Json:
        self._has_answered = self._has_answered or status < 500
        if isinstance(answer, dict) and (status < 300 or answer.get("found") is False):
            return answer
        error = answer.get("error") if isinstance(answer, dict) else None
        self._is_engine = self._is_engine or isinstance(error, dict)
        raise self.fault(status, error)

    def whole(self, answer: Json) -> Json:
        shards = answer.get("_shards")
        if shards is None:
            raise self.fault(200, None)
        if answer.get("timed_out") or shards["failed"] or shards["successful"] < shards["total"]:
            causes = [root_cause(failure["reason"]) for failure in shards.get("failures", ())]
            cause = causes[0] if causes else "it ran late" if answer.get("timed_out") else "a shard is missing"
            raise UnavailableError(f"{self.name} answered only in part ({cause}); check its health and try again")
        return answer

    def fault(self, status: int, error: object) -> LocationError:
        """The error to raise. It quotes only an engine's own error, since a gateway's may echo the credentials."""
        kind, cause = (str(error.get("type")), root_cause(error)) if isinstance(error, dict) else ("", "")
        if status in _PASSING_STATUSES or (status >= 500 and _PASSING_FAULT.search(kind + cause)):
            return UnavailableError(f"{self.name} is busy or down ({cause or f'HTTP {status}'}); try again later")
        if status == 401:
            message = "needs valid credentials; set HYBRIDSEARCH_USERNAME and _PASSWORD, _API_KEY or _AWS_REGION"
        elif status == 403 and kind != "cluster_block_exception":
            action = re.search(r"(indices|cluster):[\w/*]+", cause)
            message = f"denies {action[0] if action else 'the request'} to these credentials; grant it to their role"
        elif status == 413:
            message = "refuses a request as too large (HTTP 413); raise the limit of the server or its proxy"
        elif 300 <= status < 400:
            message = f"redirects (HTTP {status}), and redirects are not followed; give the cluster's own URL"
        elif cause:
            message = f"refuses the request: {cause}"
        else:
            message = f"does not answer as Elasticsearch or OpenSearch would (HTTP {status}); check the URL"
        refused = RefusedError(f"{self.name} {message}")
        refused.status, refused.kind = status, kind
        return refused


def left_s(deadline: float) -> float:
    """Until a time by `time.monotonic`. Never 0, which a socket would take as a request not to block."""
    return max(deadline - time.monotonic(), 0.001)


def root_cause(error: Json) -> str:
    """An engine's error and its deepest cause, on one line."""
    deepest = first = (error.get("root_cause") or [error])[0]
    while error := error.get("caused_by", {}):
        deepest = error
    reasons = dict.fromkeys(" ".join(str(each.get("reason")).split())[:300] for each in (first, deepest))
    return f"{first.get('type')}: {': '.join(reasons)}"
