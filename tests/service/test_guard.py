import asyncio
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hybridsearch.model.errors import ConfigError
from hybridsearch.service import create_app, guard
from tests.service.shop import BEARER, KEY, error_of, serving


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "shop.example"},
        {"Host": "localhost.shop.example"},
        {"Host": "127.0.0.1.shop.example"},
        {"Origin": "https://shop.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"X-Forwarded-For": "192.0.2.7"},
        {"Forwarded": "for=192.0.2.7"},
    ],
)
def test_without_a_key_other_websites_and_proxies_are_refused(client, headers):
    error_of(client.get("/search", headers), 403)
    error_of(client.post("/search", headers), 403)


@pytest.mark.parametrize(("peer", "status"), [("192.0.2.7", 403), ("::ffff:127.0.0.1", 200), ("::1", 200), (None, 200)])
def test_without_a_key_other_machines_are_refused_whatever_host_they_name(searcher, peer, status):
    scope = {"type": "http", "method": "GET", "path": "/search", "query_string": b"", "client": peer and (peer, 1)}
    sent = asyncio.Queue()
    asyncio.run(create_app(searcher)(scope | {"headers": [(b"host", b"localhost")]}, asyncio.Queue().get, sent.put))
    assert sent.get_nowait()["status"] == status


def test_without_a_key_the_services_own_page_is_served(client):
    for host in (f"localhost:{client.port}", "[::1]:8080", "127.0.0.1"):
        headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        assert client.post("/search", headers).status == 200
    assert client.get("/", {"Sec-Fetch-Site": "cross-site"}).status == 200  # a link to the playground


@pytest.mark.parametrize("content_type", ["text/plain", "application/x-www-form-urlencoded", ""])
def test_what_a_form_can_send_is_refused(client, content_type):
    assert "application/json" in error_of(client.send("/search", b"{}", content_type), 415)


def test_with_a_key_all_that_holds_data_needs_it(searcher):
    with serving(searcher, key=KEY) as client:
        document = client.get("/openapi.json", BEARER).json()
        assert document["security"] == [{"key": []}]
        for path in document["paths"].keys() - {"/health", "/ready"} | {"/openapi.json"}:
            error_of(client.get(path), 401)
            error_of(client.post(path), 401)
        for wrong in (f"Bearer {KEY}x", f"Bearer {KEY[:-1]}", f"Basic {KEY}", KEY, "Bearer", "Bearer é"):
            assert KEY not in error_of(client.get("/search", {"Authorization": wrong}), 401)
        assert client.get("/search", BEARER | {"Host": "search.shop.example"}).status == 200
        assert [client.get(path).status for path in ("/health", "/ready", "/", "/static/main.js")] == [200] * 4


def test_an_applications_key_is_held_to_the_same_rule(searcher):
    with pytest.raises(ConfigError, match="16 or more"):
        create_app(searcher, key="secret")
    with serving(searcher, key=f"{KEY}\n") as client:  # as read from a file
        assert client.get("/search", BEARER).status == 200


def exchange(client, framing, body=b""):
    head = f"POST /search HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{framing}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", client.port), timeout=30) as connection:
        connection.sendall(head.encode() + body)
        return int(connection.recv(4096).split()[1])


def test_a_body_is_limited_in_size_and_time(client, monkeypatch):
    assert client.send("/search", b"{}".ljust(guard.MAX_BODY_BYTES)).status == 200
    assert exchange(client, f"Content-Length: {guard.MAX_BODY_BYTES + 1}") == 413  # before any of it is sent
    assert exchange(client, "Transfer-Encoding: chunked", (b"10000\r\n" + b" " * 0x10000 + b"\r\n") * 16) == 413
    monkeypatch.setattr(guard, "BODY_TIMEOUT_S", 0.1)
    assert exchange(client, "Content-Length: 2", b"{") == 408


@pytest.fixture
def held(searcher, monkeypatch):
    """Searches wait until this is set."""
    release, search = threading.Event(), searcher.search
    monkeypatch.setattr(searcher, "search", lambda *given, **options: release.wait(30) and search(*given, **options))
    return release


def test_overload_is_refused_at_once_and_the_probes_still_answer(searcher, held, monkeypatch):
    monkeypatch.setattr(guard, "MAX_IN_FLIGHT", 4)
    with serving(searcher, threads=2, timeout_s=60) as client, ThreadPoolExecutor(10) as callers:
        calls = [callers.submit(client.get, "/search") for _ in range(10)]
        deadline = time.monotonic() + 20
        while len(refused := [call.result() for call in calls if call.done()]) < 6 and time.monotonic() < deadline:
            time.sleep(0.01)
        probes = [client.get(path).status for path in ("/health", "/ready", "/metrics")]
        held.set()
        assert sorted(call.result().status for call in calls) == [200] * 4 + [503] * 6
        assert [response.headers["Retry-After"] for response in refused] == ["1"] * 6
        assert "overloaded" in error_of(refused[0], 503)
        assert probes == [200] * 3
        assert client.get("/search").status == 200


def test_waiting_for_a_thread_counts_against_the_deadline(searcher, held):
    with serving(searcher, threads=1, timeout_s=0.5) as client, ThreadPoolExecutor(2) as callers:
        client.get("/health")
        threading.Timer(1.2, held.set).start()
        calls = [callers.submit(client.get, "/search") for _ in range(2)]
        assert sorted(call.result().status for call in calls) == [200, 503]
