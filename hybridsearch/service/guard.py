"""Decides whether a request is served at all: who sent it, how large it is, and whether there is room for it.

It is plain ASGI and comes before routing, so a refusal costs next to nothing.
"""

import asyncio
import hashlib
import hmac
import re
import time
from collections.abc import Container
from contextlib import suppress
from ipaddress import ip_address

from opentelemetry import trace
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hybridsearch.model.errors import ConfigError
from hybridsearch.service.faults import refusal
from hybridsearch.service.metrics import Metrics

KEY_VARIABLE = "HYBRIDSEARCH_SERVE_KEY"
MAX_IN_FLIGHT = 64  # in each worker, running and waiting together
MAX_BODY_BYTES = 1_000_000
BODY_TIMEOUT_S = 10.0

PROBES = ("/health", "/ready")
_NEVER_BUSY = (*PROBES, "/metrics")  # they matter most under overload
_KEY = re.compile(r"[!-~]{16,}")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")
_LOOPBACK = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]


class Guard:
    """`pages` are the paths that hold no data, and so need no key."""

    def __init__(self, app: ASGIApp, *, key: str | None, pages: Container[str], metrics: Metrics) -> None:
        self._app, self._pages, self._metrics = app, pages, metrics
        self._key_digest = _digest(key) if key else None
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 500
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if scope["query_string"]:  # FastAPI has put it in the request's span, and it holds a shopper's words
            trace.get_current_span().set_attribute("url.query", "REDACTED")

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        try:
            await self._serve(path, scope, receive, answer)
        except HTTPException as error:
            await refusal(error.status_code, error.detail, error.headers)(scope, receive, answer)
        finally:
            self._metrics.request(path, status, time.perf_counter() - started)

    async def _serve(self, path: str, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        public = path in PROBES or path in self._pages
        if self._key_digest is None:
            _check_peer(scope, headers)
            _check_site(headers, public=public)
        elif not public:
            _check_key(headers, self._key_digest)
        if path in _NEVER_BUSY:
            await self._app(scope, receive, send)
            return
        if self._in_flight >= MAX_IN_FLIGHT:
            raise HTTPException(503, "the service is overloaded; try again in a moment")
        self._in_flight += 1
        try:
            await self._app(scope, await _read_body(headers, receive) if scope["method"] == "POST" else receive, send)
        finally:
            self._in_flight -= 1


def checked_key(key: str | None) -> str | None:
    if (key := (key or "").strip()) and not _KEY.fullmatch(key):
        raise ConfigError(f"{KEY_VARIABLE} needs 16 or more ASCII characters and no space; try `openssl rand -hex 24`")
    return key or None


def _digest(key: str) -> bytes:
    """Digests are compared, so that the time tells nothing of the key's length either."""
    return hashlib.sha256(key.encode()).digest()


def _check_key(headers: Headers, digest: bytes) -> None:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(_digest(given.strip()), digest):
        raise HTTPException(
            401, "send the service's key as 'Authorization: Bearer KEY'", {"WWW-Authenticate": "Bearer"}
        )


def _check_peer(scope: Scope, headers: Headers) -> None:
    """With no key, keep out other machines, wherever the application was bound. A Unix socket has no address."""
    if any(name in headers for name in _PROXY_HEADERS):  # a proxy on this machine makes every caller look local
        raise HTTPException(403, f"with no key, no request is served through a proxy; set {KEY_VARIABLE}")
    with suppress(ValueError):
        address = ip_address((scope.get("client") or [""])[0])
        if not (getattr(address, "ipv4_mapped", None) or address).is_loopback:
            raise HTTPException(403, f"with no key, only this machine is served; set {KEY_VARIABLE}")


def _check_site(headers: Headers, *, public: bool) -> None:
    """With no key, keep out other websites that are open in a browser on this machine.

    One that points its own name at 127.0.0.1 shows in `Host`, and any other in `Origin` or `Sec-Fetch-Site`.
    """
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        raise HTTPException(403, f"with no key, only localhost is served; set {KEY_VARIABLE} to use another name")
    own = headers.get("origin", f"http://{host}").partition("://")[2] == host
    if not public and not (own and headers.get("sec-fetch-site", "none") in ("none", "same-origin")):
        raise HTTPException(403, "another website may not call this service; call it from your own server")


async def _read_body(headers: Headers, receive: Receive) -> Receive:
    """Read it all, within the limits, and return a channel that gives it again."""
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "the body must be JSON; send it with 'Content-Type: application/json'")
    body, declared, more = bytearray(), int(headers.get("content-length", 0)), True
    try:
        async with asyncio.timeout(BODY_TIMEOUT_S):
            while more and max(declared, len(body)) <= MAX_BODY_BYTES:
                message = await receive()
                body += message.get("body", b"")
                more = message.get("more_body", False)
    except TimeoutError:
        raise HTTPException(408, f"the body did not arrive within {BODY_TIMEOUT_S:g} s; send it again") from None
    if max(declared, len(body)) > MAX_BODY_BYTES:
        raise HTTPException(413, f"the body has more than {MAX_BODY_BYTES:,} bytes, which is the limit")
    unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again
