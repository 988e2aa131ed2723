"""What each feature of search costs on any index, through Python, asyncio, HTTP and the command line.

    python -m benchmarks.features ./shop

Queries, fields and values are chosen from the index's own schema and documents. Nothing is written to the location.
"""

import argparse
import asyncio
import json
import random
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from time import perf_counter

import numpy as np
import urllib3

from hybridsearch import HybridSearcher, HybridSearchError
from hybridsearch.model.schema import VARIANTS, field_values

COMMAND = [sys.executable, "-c", "from hybridsearch.cli import main; main()"]
WAYS = ("python", "async", "http", "command")
SAMPLE_DOCUMENTS = 5000
WARM_QUERIES = 3
DEEP_OFFSET = 500


@dataclass(frozen=True)
class Case:
    name: str
    asks: list[tuple[str, dict]] = field(default_factory=list)  # queries with their options; none if no field suits
    about: str = "no field suits"
    call: str = "search"


def choose_cases(searcher, count):
    snapshot = searcher.snapshot()
    schema, rng = snapshot.schema, random.Random(0)
    documents = [stored.document for stored in islice(snapshot.index.scan(), SAMPLE_DOCUMENTS)]
    documents = [document for document in documents if title_words(document, schema)]
    if not documents:
        sys.exit("error: the index has no document with a title; index a catalogue first")
    picked = rng.choices(documents, k=count + WARM_QUERIES)
    queries = [phrase(title_words(document, schema), rng) for document in picked]

    def case(name, about="", *, texts=queries, call="search", **options):
        return Case(name, [(text, options) for text in texts], about, call)

    def own_value(name, column, holders):
        """Each query keeps to a value that the document behind it has, so that there is something to find."""
        asks = [
            (phrase(title_words(document, schema), rng), {"filters": {column: field_values(holder, column)[0]}})
            for document, holder in rng.choices(holders, k=len(queries))
        ]
        return Case(name, asks, column)

    keywords = _value_counts(documents, schema, ("keyword", "path"))
    numbers = _value_counts(documents, schema, ("number",))
    by_variety = sorted(keywords, key=lambda name: -len(keywords[name]))
    narrow = by_variety[0] if by_variety else "id"
    number = max(numbers, key=lambda name: ("price" in name.lower(), numbers[name].total()), default=None)
    shares = {
        (name, value): times / len(documents)
        for name, counts in (keywords | _value_counts(documents, schema, ("boolean",))).items()
        for value, times in counts.most_common(1)
    }
    if shares:
        column, value = widest = min(shares, key=lambda key: abs(shares[key] - 0.7))
        loose = case("loose filter", f"{column}, {shares[widest]:.0%} pass", filters={column: value})
    else:
        loose = case("loose filter", "all but one id", filters={"$not": {"id": documents[0]["id"]}})
    variants = [(document, variant) for document in documents for variant in document.get(VARIANTS, ())]
    varying = [name for name in by_variety if any(field_values(variant, name) for _, variant in variants)]
    facets = sorted(keywords, key=lambda name: -keywords[name].total())[:3]
    long = [" ".join(w for d in rng.choices(documents, k=20) for w in title_words(d, schema))[:300] for _ in queries]
    common = _commonest_words(documents, schema, rng, len(queries))
    offsets = {word: min(max(searcher.search(word).total - 10, 0), DEEP_OFFSET) for word in set(common)}
    deep = [(word, {"offset": offsets[word]}) for word in common]
    group = next((name for name in by_variety if all(len(field_values(d, name)) < 2 for d in documents)), narrow)

    cases = [
        case("plain"),
        own_value("tight filter", narrow, [(each, each) for each in documents if field_values(each, narrow)]),
        loose,
        case("facets", ", ".join(facets), facets=facets) if facets else Case("facets"),
        case("sort", number or schema.primary[0], sort=number or schema.primary[0]),
        case("collapse", group, collapse=group),
        own_value("variants", varying[0], [pair for pair in variants if field_values(pair[1], varying[0])])
        if varying
        else Case("variants"),
        Case("deep page", deep, f"offset up to {max(options['offset'] for _, options in deep)}"),
        case("suggest", texts=[text[: max(2, len(text) // 2)] for text in queries], call="suggest"),
        case("explain", call="explain"),
        case("long query", "300 characters", texts=long),
        case("browse", texts=[""] * len(queries)),
    ]
    if number:
        middle = float(np.median(list(numbers[number].elements())))
        cases.insert(3, case("range filter", f"{number} up to {middle:g}", filters={number: {"lte": middle}}))
    return cases


def title_words(document, schema):
    return " ".join(map(str, field_values(document, schema.primary[0]))).lower().split()


def phrase(words, rng):
    length = min(rng.randint(1, 3), len(words))
    start = rng.randint(0, len(words) - length)
    return " ".join(words[start : start + length])


def _commonest_words(documents, schema, rng, count):
    counts = Counter(word for document in documents for word in title_words(document, schema))
    words = [word for word, _ in counts.most_common() if word.isalpha() and len(word) > 4] or list(counts)
    return rng.choices(words[:20], k=count)


def _value_counts(documents, schema, types):
    """For each column of these types that has several values, and is not different in almost every document."""
    names = [name for name, column in schema.columns.items() if column.type in types and name != "id"]
    counts = {name: Counter(value for each in documents for value in field_values(each, name)) for name in names}
    return {name: own for name, own in counts.items() if len(own) > 1 and own.total() > 1.2 * len(own)}


class Ways:
    """Each method makes one call of a case, and returns its seconds, or None where that way has no such call."""

    def __init__(self, location, searcher, loop, url):
        self._location, self._searcher, self._loop, self._url = location, searcher, loop, url
        self._pool = urllib3.PoolManager(retries=False)
        self.hits = []

    def by_python(self, call, text, options):
        started = perf_counter()
        outcome = getattr(self._searcher, call)(text, **options)
        seconds = perf_counter() - started
        result = outcome.result if call == "explain" else outcome
        if call != "suggest" and result.degraded:
            print(f"warning: {text!r} left work out: {result.degraded}", file=sys.stderr)
        self.hits.append(len(result) if call == "suggest" else len(result.hits) + len(result.related))
        return seconds

    def by_async(self, call, text, options):
        async def timed():
            started = perf_counter()
            await self._searcher.asearch(text, **options)
            return perf_counter() - started

        return self._loop.run(timed()) if call == "search" else None

    def by_http(self, call, text, options):
        started = perf_counter()
        answer = self._pool.request("POST", f"{self._url}/{call}", json={"query": text} | options)
        body = answer.json()
        if answer.status != 200:
            sys.exit(f"error: POST /{call} answered {answer.status}: {body}")
        return perf_counter() - started

    def by_command(self, call, text, options):
        if call == "suggest":
            return None
        flags = ["--explain"] * (call == "explain") + [f"--facet={name}" for name in options.get("facets", ())]
        for name in options.keys() - {"facets"}:
            flags.append(f"--{name}={json.dumps(options[name]) if name == 'filters' else options[name]}")
        started = perf_counter()
        subprocess.run([*COMMAND, "query", *flags, "--", self._location, text], stdout=subprocess.DEVNULL, check=True)
        return perf_counter() - started


@contextmanager
def serving(location):
    """The URL of `hybridsearch serve`, once it listens."""
    with subprocess.Popen([*COMMAND, "serve", location, "--port=0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr:
                if line.startswith("Serving on "):
                    break
                sys.stderr.write(line)
            else:
                sys.exit("error: hybridsearch serve did not start; see above, or leave http out of --ways")
            yield line.split()[-1]
        finally:
            server.terminate()


def measure(case, ways, names, command_runs):
    """Each way's p50 and p95 in milliseconds. The ways take turns, so that a slow moment is shared among them."""
    seconds, ways.hits = {name: [] for name in names}, []
    resident = [name for name in names if name != "command"]
    for turn, (text, options) in enumerate(case.asks, -WARM_QUERIES):
        # The first to see a query leaves the caches warm for the rest, so the order changes.
        for name in random.Random(turn).sample(resident, len(resident)):
            if (taken := getattr(ways, f"by_{name}")(case.call, text, options)) and turn >= 0:
                seconds[name].append(taken)
    if "command" in names:
        seconds["command"] = [t for ask in case.asks[:command_runs] if (t := ways.by_command(case.call, *ask))]
    times = {name: (1000 * np.percentile(own, [50, 95])).tolist() for name, own in seconds.items() if own}
    mean_hits = float(np.mean(ways.hits)) if ways.hits else None
    return {"feature": case.name, "about": case.about, "mean_hits": mean_hits, "ms": times}


def _cell(times):
    return " / ".join(f"{ms:,.1f}" for ms in dict.fromkeys(times or ()))  # a single run has one time


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("location")
    parser.add_argument("--queries", type=int, default=50, help="for each feature (default 50)")
    parser.add_argument("--command-runs", type=int, default=1, help="for each feature; each is a new process")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows here")
    options = parser.parse_args()
    rows = []
    with ExitStack() as stack:
        searcher = stack.enter_context(HybridSearcher(options.location))
        url = stack.enter_context(serving(options.location)) if "http" in options.ways else None
        ways = Ways(options.location, searcher, stack.enter_context(asyncio.Runner()), url)
        print(f"{searcher.snapshot().index.count():,} documents. Times are p50 / p95, in milliseconds.\n")
        print(f"| Feature | On | Mean hits | {' | '.join(options.ways)} |\n" + "|---" * (3 + len(options.ways)) + "|")
        for case in choose_cases(searcher, options.queries):
            rows.append(row := measure(case, ways, options.ways, options.command_runs))
            cells = [case.name, case.about, f"{row['mean_hits']:.1f}" if ways.hits else ""]
            cells += [_cell(row["ms"].get(way)) for way in options.ways]
            print(f"| {' | '.join(cells)} |", flush=True)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    try:
        main()
    except HybridSearchError as error:
        sys.exit(f"error: {error}")
