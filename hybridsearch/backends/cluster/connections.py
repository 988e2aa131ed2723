"""HTTP to a cluster's URL, over kept connections.

The standard library's client takes a third of urllib3's time for a request, and lets the caller work between sending
one and reading its reply.
"""

import os
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection, IncompleteRead
from socket import socket
from urllib.parse import urlsplit

import orjson

from hybridsearch.backends.cluster.auth import Signer, setting, signer
from hybridsearch.backends.cluster.transport import Reply, left_s
from hybridsearch.model.config import Connection
from hybridsearch.model.errors import ConfigError, LocationError, UnavailableError

CONNECT_TIMEOUT_S = 2.0
KEPT_CONNECTIONS = 64

_PART_BYTES = 1 << 17
_HUNG_UP = (ConnectionError, ssl.SSLEOFError)


class UrlSender:
    def __init__(self, base: str, connection: Connection, *, anonymous: bool) -> None:
        self._idle: dict[int, deque[HTTPConnection]] = {}  # by process: a forked child would read its parent's replies
        self.name, parts = base, urlsplit(base)
        self._prefix = parts.path
        self._sign: Signer = (lambda *_: {}) if anonymous else signer(connection)
        self._open: Callable[[], HTTPConnection] = partial(HTTPConnection, parts.netloc)
        if parts.scheme == "https":
            self._open = partial(HTTPSConnection, parts.netloc, context=_tls_context(setting(connection, "ca_certs")))

    @contextmanager
    def exchange(self, method: str, path: str, body: bytes | None, timeout_s: float) -> Iterator[Callable[[], Reply]]:
        headers = {"Content-Type": "application/json", **self._sign(method, self.name + path, body)}
        deadline, is_reusable = time.monotonic() + timeout_s, False
        idle = self._idle.setdefault(os.getpid(), deque())
        try:
            line = idle.pop()
        except IndexError:
            line = self._open()

        def send() -> None:
            if line.sock is None:
                self._connect(line, deadline)
            line.sock.settimeout(left_s(deadline))
            with suppress(*_HUNG_UP):  # a server that refuses a large body may hang up, and still say why
                line.request(method, self._prefix + path, body, headers)

        def begin() -> tuple[socket, HTTPResponse]:
            (sock := line.sock).settimeout(left_s(deadline))  # a reply that ends the connection takes it from `line`
            return sock, line.getresponse()

        def reply() -> Reply:
            nonlocal is_reusable
            with self._explained(timeout_s):
                try:
                    sock, response = begin()
                except _HUNG_UP:  # the server may have closed a kept connection
                    line.close()
                    send()
                    sock, response = begin()
                status, data = response.status, _body(response, sock, deadline)
            is_reusable = True
            try:
                return status, orjson.loads(data)
            except orjson.JSONDecodeError:
                return status, None

        try:
            with self._explained(timeout_s):
                send()
            yield reply
        finally:
            if is_reusable and len(idle) < KEPT_CONNECTIONS:
                idle.append(line)
            else:
                line.close()

    def close(self) -> None:
        for idle in list(self._idle.values()):
            with suppress(IndexError):
                while True:
                    idle.pop().close()

    __del__ = close

    def _connect(self, line: HTTPConnection, deadline: float) -> None:
        line.timeout = min(left_s(deadline), CONNECT_TIMEOUT_S)
        try:
            line.connect()
        except ssl.SSLCertVerificationError as error:
            raise LocationError(
                f"cannot trust {self.name} ({error.verify_message}); "
                "check the host name, or set HYBRIDSEARCH_CA_CERTS to its authority's certificate"
            ) from None
        except OSError as error:
            raise self._unreachable(error) from None

    @contextmanager
    def _explained(self, timeout_s: float) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise UnavailableError(f"{self.name} did not answer within {timeout_s:.3g} s; check its load") from None
        except (OSError, HTTPException) as error:
            raise self._unreachable(error) from None

    def _unreachable(self, error: Exception) -> UnavailableError:
        reason = getattr(error, "strerror", None) or type(error).__name__
        return UnavailableError(
            f"cannot reach {self.name} ({reason}); check that it runs there, and whether it takes http or https"
        )


def _body(response: HTTPResponse, sock: socket, deadline: float) -> bytes:
    """In parts, since a socket's timeout starts again with each."""
    parts: list[bytes] = []
    with response:
        while response.length != 0 and not response.isclosed():
            if parts and time.monotonic() > deadline:
                raise TimeoutError
            sock.settimeout(left_s(deadline))
            parts.append(response.read1(_PART_BYTES))
    if response.length:
        raise IncompleteRead(b"")
    return b"".join(parts)


def _tls_context(ca_certs: str | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_certs)
    except OSError as error:
        raise ConfigError(f"cannot read {ca_certs}: {error.strerror}; ca_certs takes a PEM file") from None
    # Python's strict profile refuses a private authority that states no key usage, as many do not.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
