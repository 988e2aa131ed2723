import time

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from hybridsearch import HybridSearcher, Indexer
from hybridsearch.model.errors import EncoderError
from hybridsearch.service import faults
from tests.indexing.shops import WordEncoder, products
from tests.service.shop import error_of, serving


def test_a_stage_that_fails_is_named_and_its_reason_goes_to_the_log(shop, monkeypatch, caplog):
    def fail(texts):
        raise EncoderError("cannot read /models/private/model.onnx")

    encoder = WordEncoder(dimensions=64)
    with HybridSearcher(shop, encoder=encoder) as searcher, serving(searcher) as client:
        monkeypatch.setattr(encoder, "encode_queries", fail)
        searched, explained = client.get("/search", q="tent"), client.post("/explain", query="tent")
    assert searched.json()["hits"]
    assert list(searched.json()["degraded"]) == list(explained.json()["result"]["degraded"]) == ["encoder"]
    assert b"/models" not in searched.data + explained.data
    assert "/models/private" in caplog.text


def test_a_plugins_exception_is_answered_like_any_error(shop, caplog):
    def rule(query):
        raise RuntimeError("cannot read /rules/private")

    with (
        HybridSearcher(shop, encoder=WordEncoder(dimensions=64), intents=[rule]) as searcher,
        serving(searcher) as client,
    ):
        assert "/rules" not in error_of(client.get("/search", q="tent"), 500)
    assert "/rules/private" in caplog.text


def test_a_private_field_is_answered_as_one_that_does_not_exist(tmp_path):
    config = {"fields": {"margin": {"type": "private"}}}
    Indexer(tmp_path, encoder=WordEncoder(), config=config).sync([each | {"margin": 3} for each in products(5)])
    with HybridSearcher(tmp_path, encoder=WordEncoder()) as searcher, serving(searcher) as client:
        for use in ("sort", "collapse", "facets"):
            private, absent = (error_of(client.get("/search", **{use: name}), 400) for name in ("margin", "margio"))
            assert private.replace("margin", "margio") == absent


def test_no_span_holds_the_query(client, monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    client.get("/search", q="tent")
    client.get("/health")  # by now the search's span has ended
    spans = {span.name: span for span in exporter.get_finished_spans()}
    assert spans["hybridsearch.search"].context.trace_id == spans["GET /search"].context.trace_id
    assert "tent" not in str([dict(span.attributes) for span in spans.values()])


def test_the_service_outlives_a_restart_of_the_cluster(private_server, monkeypatch, caplog):
    monkeypatch.setattr(faults, "_logged_at", {})
    server = private_server("es9")
    location = f"{server.url}/products"
    Indexer(location, encoder=WordEncoder()).sync(products(30))
    with HybridSearcher(location, encoder=WordEncoder()) as searcher, serving(searcher) as client:
        before = [hit["id"] for hit in client.get("/search", q="drill").json()["hits"]]
        assert before

        server.kill()
        down = [client.get(path) for path in ("/ready", *["/search?q=drill"] * 20)]
        assert all(str(server.port) not in error_of(response, 503) for response in down)
        assert client.get("/health").status == 200
        assert 0 < caplog.text.count(server.url) < 5

        server.start()
        deadline = time.monotonic() + 60
        while client.get("/ready").status != 200 and time.monotonic() < deadline:
            time.sleep(0.2)
        after = client.get("/search", q="drill")
        assert [hit["id"] for hit in after.json()["hits"]] == before
        assert server.url.encode() not in after.data
