"""The stages. Each gives rows of measurements, and a row's `group` holds the rows that it is compared with."""

import random
import sys
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean, median
from time import perf_counter

import numpy as np
import urllib3

from benchmarks.peers.corpus import corpus_file, read_corpus, read_lines
from benchmarks.peers.encoders import CORES
from benchmarks.peers.process import PYTHON, TORCH_PYTHON, Process
from hybridsearch.evaluation.metrics import ndcg
from hybridsearch.judgments import read_judgments

GROUPS = {
    "embedded": ("ours", "lancedb", "txtai"),
    "cluster": ("ours", "opensearch", "opensearch_deep", "haystack", "langchain"),
}
SHARES_AN_INDEX = {"langchain": "opensearch", "opensearch_deep": "opensearch"}
SEARCH_ONLY = ("opensearch_deep",)  # otherwise the same as another
ROUND_QUERIES = 50
THROUGHPUT_QUERIES = 100  # a round's; with fewer, the clients would be idle for much of it
WARM_QUERIES = 60
WARM_SERVER_SEARCHES = 3000  # the JVM takes thousands to compile a kind of request
STARTS = 3
RERANK_QUERIES = 10


@dataclass(frozen=True)
class Entrant:
    group: str
    system: str
    encoder: str

    def row(self, **measures):
        return {"group": self.group, "system": self.system, "encoder": self.encoder} | measures


@dataclass(frozen=True)
class Bench:
    data: Path
    long_data: Path | None
    work: Path
    url: str | None
    name: str  # the start of each index's name on the server
    fp32_folder: str
    entrants: list[Entrant]
    queries: int
    documents: int
    index_rounds: int
    fresh: bool

    @property
    def whole_systems(self):
        return [each for each in self.entrants if each.system not in SEARCH_ONLY]

    def process(self, entrant, *, cut=False):
        place = {"folder": self.work / ("cut" if cut else "full"), "name": self.name + "-cut" * cut}
        place["folder"].mkdir(exist_ok=True)
        place |= {"url": self.url} if entrant.group == "cluster" else {}
        return Process(PYTHON, "searching", entrant.system, place, entrant.encoder == "fp32" and self.fp32_folder)

    def built(self, entrant):
        """A process whose full-size index is there."""
        process = self.process(entrant)
        if not process.count():
            sys.exit(f"error: {entrant.system} has no {entrant.group} index; run the stage `build` first")
        return process

    def test_queries(self):
        """The queries to time with their grades, and others to warm up with."""
        test = read_judgments(self.data, split="test")
        ids = random.Random(0).sample(sorted(test.grades), min(self.queries or len(test.grades), len(test.grades)))
        texts = [test.queries[id] for id in ids]
        others = sorted(set(read_judgments(self.data).queries.values()) - set(texts))
        return texts, [test.grades[id] for id in ids], others or texts


def build(bench):
    owners = [(each.group, SHARES_AN_INDEX.get(each.system, each.system)) for each in bench.entrants]
    for group, system in dict.fromkeys(owners):
        say(f"build: {system}, {group}")
        is_ours = system == "ours"
        with bench.process(Entrant(group, system, "int8" if is_ours else "fp32")) as process:
            process.build(corpus_file(bench.data), bench.work / "vectors.npy", bench.fresh)
            if is_ours:
                process.train(bench.data)


def search(bench):
    texts, grades, others = bench.test_queries()
    seconds, rankings, busy_s = defaultdict(list), defaultdict(list), defaultdict(float)
    shuffled = random.Random(0).sample
    with ExitStack() as stack:
        processes = {entrant: stack.enter_context(bench.built(entrant)) for entrant in bench.entrants}
        say("search: warming up")
        for entrant, process in processes.items():
            owed = min(_warming_owed(bench, entrant), 8 * len(texts))
            process.warm(random.choices(others, k=max(WARM_QUERIES, owed)))
        say(f"search: {len(texts)} queries, one client")
        for start in range(0, len(texts), ROUND_QUERIES):
            for entrant in shuffled(bench.entrants, len(processes)):
                times, ids = processes[entrant].latencies(texts[start : start + ROUND_QUERIES])
                seconds[entrant] += times
                rankings[entrant] += ids
        say("search: eight clients")
        loaded = texts[: max(len(texts) // 2, 2 * THROUGHPUT_QUERIES)]
        for start in range(0, len(loaded), THROUGHPUT_QUERIES):
            for entrant in shuffled(bench.entrants, len(processes)):
                busy_s[entrant] += processes[entrant].throughput(loaded[start : start + THROUGHPUT_QUERIES])
        return [
            entrant.row(
                p50_ms=1000 * median(seconds[entrant]),
                p95_ms=1000 * float(np.percentile(seconds[entrant], 95)),
                searches_per_s=len(loaded) / busy_s[entrant],
                ndcg=fmean(map(ndcg, rankings[entrant], grades, strict=True)),
                mean_hits=fmean(map(len, rankings[entrant])),
                queries=len(texts),
                **process.details(),
            )
            for entrant, process in processes.items()
        ]


def _warming_owed(bench, entrant):
    """How many more searches the system's index must serve to count as warm. Those of earlier runs count."""
    if entrant.group != "cluster":
        return 0
    index, requests = {"ours": ("ours*", 2), "haystack": ("content", 2)}.get(entrant.system, ("text", 1))
    stats = urllib3.request("GET", f"{bench.url}/{bench.name}-{index}/_stats/search", timeout=60).json()
    return WARM_SERVER_SEARCHES - stats["_all"]["total"]["search"]["query_total"] // requests


def start(bench):
    texts = bench.test_queries()[0]
    seconds, memory = defaultdict(list), {}
    for turn in range(STARTS):
        say(f"start: round {turn + 1} of {STARTS}")
        for entrant in bench.whole_systems:
            started = perf_counter()
            with bench.process(entrant) as process:
                process.open()
                process.search(texts[0])
                seconds[entrant].append(perf_counter() - started)
                if turn == 0:
                    process.latencies(texts[:50])
                    memory[entrant] = process.resident_mb()
    return [each.row(first_result_s=median(seconds[each]), resident_mb=memory[each]) for each in seconds]


def index(bench):
    rows = []
    for length, folder, size in (("short", bench.data, bench.documents), ("long", bench.long_data, None)):
        if folder is None:
            continue
        lines = read_lines(corpus_file(folder), size or max(bench.documents // 10, 10))
        file = bench.work / "cut.jsonl"
        file.write_text("".join(lines), encoding="utf-8")
        if length == "short":
            _warm_server(bench, lines)
        with bench.process(Entrant("embedded", "txtai", "fp32"), cut=True) as process:
            batched = process.choose_batching(file)
        rates, extras = defaultdict(list), defaultdict(dict)
        for turn, entrant in product(range(bench.index_rounds), bench.whole_systems):
            say(f"index: {len(lines):,} {length} documents, {entrant.system} {entrant.encoder}, {entrant.group}")
            with bench.process(entrant, cut=True) as process:
                rates[entrant].append(len(lines) / process.index(file, batched))
                if entrant.system == "ours" and turn == 0:
                    costs = process.bare_costs()
                    extras[entrant] = costs | {"ceiling_per_s": len(lines) * CORES / sum(costs.values())}
                process.drop()
        for entrant, each in rates.items():
            row = entrant.row(documents=len(lines), documents_per_s=median(each), rounds=each, **extras[entrant])
            row |= {"batched": batched} if entrant.encoder == "fp32" else {}
            rows.append(row | {"group": f"{entrant.group}, {len(lines):,} {length} documents"})
    return rows


def _warm_server(bench, lines):
    """So that the first to be timed does not pay for the server's compiling."""
    file = bench.work / "warm.jsonl"
    file.write_text("".join(lines[:1500]), encoding="utf-8")
    for system in ("ours", "opensearch") if bench.url else ():
        with bench.process(Entrant("cluster", system, "int8"), cut=True) as process:
            process.index(file, False)
            process.drop()


def rerank(bench):
    queries, texts = bench.test_queries()[0][:RERANK_QUERIES], read_corpus(corpus_file(bench.data))[1]
    peers = [("sentence-transformers", "fp32"), ("sentence-transformers", "int8")]
    choices, rows = random.Random(0).choices, []
    with ExitStack() as stack:
        processes = {}
        for system, precision in [("ours", "int8"), *peers]:
            say(f"rerank: loading {system} {precision}")
            python, folder = PYTHON if system == "ours" else TORCH_PYTHON, bench.work.parent / "cross-encoder"
            process = stack.enter_context(Process(python, "reranking", system, precision, folder))
            process.score("a", ["a"])
            processes[system, precision] = process
        for size in (20, 100):
            tasks = [(query, choices(texts, k=size)) for query in queries]
            for process in processes.values():
                process.warm("warming up", tasks[0][1])
            turns = [{key: process.score(*task) for key, process in processes.items()} for task in tasks]
            for key in processes:
                agreement = fmean(_rank_correlation(turn[key][1], turn[peers[0]][1]) for turn in turns)
                p50_ms = 1000 * median(turn[key][0] for turn in turns)
                rows.append(Entrant(f"{size} candidates", *key).row(p50_ms=p50_ms, agreement=agreement))
    return rows


def _rank_correlation(a, b):
    from scipy.stats import spearmanr

    return float(spearmanr(a, b).statistic)


def say(text):
    print(text, file=sys.stderr, flush=True)


STAGES = {"build": build, "search": search, "start": start, "index": index, "rerank": rerank}
