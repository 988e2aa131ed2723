"""What HTTP adds to a search, and how `hybridsearch serve` behaves at saturation.

    python benchmarks/service.py                                        the demo shop, for five minutes
    python benchmarks/service.py --location ./shop --judgments judged/  your own index and queries
    python benchmarks/service.py --restart os3                          the demo shop on a server that is killed mid-run

It starts its own service on 127.0.0.1, and loads nothing else. It exits with 1 if a target is missed: at most 1.5 ms
added to the p50, no answer but 200 and 503, flat memory, and searches served again after the restart.
"""

import argparse
import http.client
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import urlencode

from hybridsearch import HybridSearcher, Indexer, read_judgments
from hybridsearch.service.guard import KEY_VARIABLE, MAX_IN_FLIGHT

ROOT = Path(__file__).resolve().parent.parent
DEMO = ROOT / "examples" / "demo"
MAX_OVERHEAD_MS = 1.5
MAX_GROWTH = 0.05  # of the memory, over the second half of the run
BACK_OFF_S = 0.05
PERIODS = 10


@contextmanager
def serving(location, workers):
    command = [sys.executable, "-c", "from hybridsearch.cli import main; main()", "serve", location, "--port=0"]
    environment = os.environ | {KEY_VARIABLE: ""}
    with subprocess.Popen(
        [*command, f"--workers={workers}"], stderr=subprocess.PIPE, text=True, env=environment
    ) as run:
        try:
            while not (line := run.stderr.readline()).startswith("Serving on"):
                sys.stderr.write(line or sys.exit("error: the service did not start"))
            threading.Thread(target=sys.stderr.writelines, args=[run.stderr], daemon=True).start()
            yield run.pid, int(line.rpartition(":")[2])
        finally:
            run.terminate()


def connect(port):
    return closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60))


def get(connection, query):
    connection.request("GET", f"/search?{urlencode({'q': query})}")
    response = connection.getresponse()
    body = response.read()
    if response.status == 503:
        return "refused" if b"overloaded" in body else "unavailable"
    return "served" if response.status == 200 else "error"


def overhead_ms(location, port, queries, count):
    """Each query goes to the library and to the service in turn, so that both meet the same machine."""
    library, service = [], []
    with HybridSearcher(location) as searcher, connect(port) as connection:
        for query in itertools.islice(itertools.cycle(queries), count + 50):
            started = time.perf_counter()
            searcher.search(query)
            between = time.perf_counter()
            if (outcome := get(connection, query)) != "served":
                sys.exit(f"error: the service's answer to {query!r} counts as {outcome}")
            library.append((between - started) * 1000)
            service.append((time.perf_counter() - between) * 1000)
    library_ms, service_ms = statistics.median(library[50:]), statistics.median(service[50:])
    print(
        f"p50 of {count:,} searches: library {library_ms:.2f} ms, HTTP {service_ms:.2f} ms, with the client's own time"
    )
    return service_ms - library_ms


def memory_mb(pid):
    """Resident, of the service and its workers."""
    table = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,rss="], capture_output=True, text=True, check=True).stdout
    rows = [list(map(int, row.split())) for row in table.splitlines()]
    return sum(kb for own, parent, kb in rows if pid in (own, parent)) / 1024


def saturate(pid, port, queries, *, clients, seconds):
    """For each period, the counts of outcomes and the memory."""
    started, answers, periods = time.monotonic(), [], []

    def client(number):
        with connect(port) as connection:
            for at in itertools.count(number * len(queries) // clients):
                if (sent := time.monotonic()) > started + seconds:
                    return
                try:
                    outcome = get(connection, queries[at % len(queries)])
                except OSError, http.client.HTTPException:
                    outcome = "error"
                    connection.close()
                answers.append((outcome, (time.monotonic() - sent) * 1000))
                if outcome != "served":
                    time.sleep(BACK_OFF_S)

    threads = [threading.Thread(target=client, args=[number], daemon=True) for number in range(clients)]
    for thread in threads:
        thread.start()
    print(f"{clients} clients")
    print(" until s   served  refused  unavailable  errors  served p99 ms  refused p99 ms  memory MB")
    for period in range(1, PERIODS + 1):
        time.sleep(max(0, started + seconds * period / PERIODS - time.monotonic()))
        for thread in threads if period == PERIODS else ():
            thread.join()
        taken = [answers.pop() for _ in range(len(answers))]
        counts = Counter(outcome for outcome, _ in taken)
        times = [sorted(ms for outcome, ms in taken if outcome == kind) or [0] for kind in ("served", "refused")]
        served_ms, refused_ms = (each[int(0.99 * len(each))] for each in times)
        periods.append((counts, memory_mb(pid)))
        tally = f"{counts['served']:8,} {counts['refused']:8,} {counts['unavailable']:12,} {counts['error']:7,}"
        elapsed_s = time.monotonic() - started
        print(f"{elapsed_s:8.1f} {tally} {served_ms:14.0f} {refused_ms:15.0f} {periods[-1][1]:10.1f}", flush=True)
    return periods


def restart(server, port, query, recovered):
    print("Killing the server", flush=True)
    server.kill()
    server.start()
    up = time.monotonic()
    with connect(port) as connection:
        while not recovered.is_set() and time.monotonic() < up + 60:
            if get(connection, query) == "served":
                print(f"Served again {time.monotonic() - up:.1f} s after the server came back", flush=True)
                recovered.set()
            time.sleep(BACK_OFF_S)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--location", help="an index that exists; it is only read")
    place.add_argument("--restart", choices=["os3", "es9", "os2", "es8"], help="a private server, to kill under load")
    parser.add_argument("--judgments", default=DEMO / "judgments.csv", help="where the queries come from")
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--searches", type=int, default=2000, help="for the overhead")
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    queries, recovered = list(read_judgments(arguments.judgments).queries.values()), threading.Event()

    with ExitStack() as stack:
        location = arguments.location or f"{stack.enter_context(tempfile.TemporaryDirectory())}/shop"
        if arguments.restart:
            sys.path.insert(0, str(ROOT))
            from tests.servers import private_server

            server = stack.enter_context(private_server(arguments.restart))
            location = f"{server.url}/shop"
        if not arguments.location:
            Indexer(location).sync(DEMO / "products.csv")
        pid, port = stack.enter_context(serving(location, arguments.workers))
        added_ms = overhead_ms(location, port, queries, arguments.searches)
        if arguments.restart:
            killer = threading.Timer(arguments.seconds / 5, restart, [server, port, queries[0], recovered])
            killer.start()
            stack.callback(killer.join)
        clients = MAX_IN_FLIGHT * arguments.workers * 3 // 2
        periods = saturate(pid, port, queries, clients=clients, seconds=arguments.seconds)

    total = sum((counts for counts, _ in periods), Counter())
    errors = total["error"] + (0 if arguments.restart else total["unavailable"])
    growth = periods[-1][1] / periods[PERIODS // 2 - 1][1] - 1
    targets = {
        f"HTTP adds {added_ms:.2f} ms": added_ms <= MAX_OVERHEAD_MS,
        f"{total['served'] / arguments.seconds:,.0f} served a second, {total['refused']:,} refused": total["served"]
        > 0,
        f"{errors:,} errors": not errors,
        f"memory changed by {growth:+.1%} over the second half": growth <= MAX_GROWTH,
    } | ({"recovery from the restart": recovered.is_set()} if arguments.restart else {})
    for text, met in targets.items():
        print(f"{'ok    ' if met else 'MISSED'} {text}")
    sys.exit(not all(targets.values()))


if __name__ == "__main__":
    main()
