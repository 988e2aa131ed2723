"""HTTP's own faults, which no engine can be made to show."""

import socket
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from hybridsearch.backends.cluster.connections import UrlSender
from hybridsearch.model.config import Connection
from hybridsearch.model.errors import UnavailableError

OK = b"HTTP/1.1 200 OK\r\n"


@contextmanager
def answering(parts, *, pause_s=0.0):
    """Gives a function that asks once, and the requests that came. Every connection gets `parts`, and is closed."""
    requests = []

    def serve():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as line:
                    requests.append(line.recv(4096))
                    for part in parts:
                        line.sendall(part)
                        time.sleep(pause_s)

    def ask(timeout_s=5.0):
        with sender.exchange("GET", "/", None, timeout_s) as reply:
            return reply()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        sender = UrlSender(f"http://127.0.0.1:{listener.getsockname()[1]}", Connection(), anonymous=True)
        threading.Thread(target=serve, daemon=True).start()
        yield ask, requests
        sender.close()


@pytest.mark.parametrize(
    "parts",
    [
        [OK + b"Content-Length: 5\r\n\r\n[1", b",2]"],
        [OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\n[1\r\n", b"3\r\n,2]\r\n0\r\n\r\n"],
        [OK + b"Connection: close\r\n\r\n[1", b",2]"],
    ],
)
def test_a_reply_is_read_whole_and_a_closed_connection_is_opened_again(parts):
    with answering(parts, pause_s=0.01) as (ask, _):
        assert [ask(), ask()] == [(200, [1, 2])] * 2


def test_a_request_that_was_partly_answered_is_not_sent_again():
    with answering([OK + b"Content-Length: 5\r\n\r\n[1"]) as (ask, requests), pytest.raises(UnavailableError):
        ask()
    assert len(requests) == 1


def test_the_timeout_holds_for_a_reply_that_trickles():
    parts = [OK + b"Content-Length: 41\r\n\r\n", *[b" "] * 40, b"1"]
    with answering(parts, pause_s=0.02) as (ask, _), pytest.raises(UnavailableError, match="did not answer"):
        ask(timeout_s=0.3)
