"""What a night's jobs cost at several sizes: a first `hybrid-index`, one with 1% of the prices changed, train and eval.

    python -m benchmarks.nightly products.csv.gz ./scratch --rows 20000 60000

The catalogue is a CSV file with commas, in UTF-8. It is run cut to each of `--rows`, and then whole. The location must
hold no index, and holds the whole catalogue afterwards. Each run is a process of its own, so start-up counts.
The judgments are made up, and good only for timing: each query is a few words of the one title that it should find.
"""

import argparse
import csv
import gzip
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from benchmarks.features import COMMAND, phrase, title_words
from hybridsearch import HybridSearcher
from hybridsearch.backends import open_backend
from hybridsearch.cli.index import REJECTED_STATUS
from hybridsearch.store.store import HEAD

INDEX = [sys.executable, "-c", "from hybridsearch.cli import index_main; index_main()"]
QUERIES = 1000


@dataclass(frozen=True)
class Measured:
    wall_s: float
    cpu_s: float
    peak_mb: float
    summary: str


def write_cut(source: Path, target: Path, rows: int | None, *, price: str | None, reprice: bool) -> int:
    """Copy the first rows, with a new price in every hundredth that has one if `reprice`. Returns their number."""
    opener = gzip.open if source.suffix == ".gz" else open
    with opener(source, "rt", encoding="utf-8-sig", newline="") as file, target.open("w", encoding="utf-8") as out:
        reader, writer = csv.reader(file), csv.writer(out, lineterminator="\n")
        writer.writerow(header := next(reader))
        found = [at for at, name in enumerate(header) if (name == price if price else "price" in name.lower())]
        if not found:
            sys.exit(f"error: found no price column in {source}; name one of {', '.join(header)} with --price")
        count = changed = 0
        for count, row in enumerate(islice(reader, rows), 1):
            if reprice and changed < count // 100:
                row[found[0]], made = re.subn(r"\d", lambda digit: str(int(digit[0]) % 9 + 1), row[found[0]], count=1)
                changed += made
            writer.writerow(row)
        return count


def write_judgments(location: str, target: Path) -> None:
    chance = random.Random(0)
    with HybridSearcher(location) as searcher, target.open("w", encoding="utf-8") as out:
        snapshot, writer = searcher.snapshot(), csv.writer(out, lineterminator="\n")
        writer.writerow(["query", "id", "grade"])
        for stored in chance.choices(list(islice(snapshot.index.scan(), 5 * QUERIES)), k=QUERIES):
            if words := title_words(stored.document, snapshot.schema):
                writer.writerow([phrase(words, chance), stored.document["id"], 1])


def measure(*command: object) -> Measured:
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    wall_s = time.perf_counter() - started
    if os.waitstatus_to_exitcode(status) not in (0, REJECTED_STATUS):
        sys.exit("error: the command failed; see above")
    peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    summary = next((line for line in output.splitlines() if " added, " in line), "")
    return Measured(wall_s, usage.ru_utime + usage.ru_stime, peak_mb, summary)


def show(rows: int, name: str, run: Measured) -> None:
    print(f"| {rows:,} | {name} | {run.wall_s:.1f} | {run.cpu_s:.1f} | {run.peak_mb:.0f} | {run.summary} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("catalogue", type=Path)
    parser.add_argument("location")
    parser.add_argument("--rows", type=int, nargs="*", default=[], help="smaller sizes to run first")
    parser.add_argument("--price", help="the column to change; by default the first with 'price' in its name")
    options, flags = parser.parse_known_args()  # the others go to hybrid-index
    with closing(open_backend(options.location)) as backend, tempfile.TemporaryDirectory() as folder:
        if backend.read_state(HEAD):
            sys.exit(f"error: {backend.name} holds an index, which this would remove; give an unused location")
        file, judgments, location = Path(folder, "catalogue.csv"), Path(folder, "judgments.csv"), options.location
        print("| Rows | Run | Seconds | CPU seconds | Peak MB | Result |\n" + "|---" * 6 + "|")
        for size in [*options.rows, None]:
            for name in ("first", "1% of prices"):
                rows = write_cut(options.catalogue, file, size, price=options.price, reprice=name != "first")
                show(rows, name, measure(*INDEX, file, "--to", location, "--rejects", Path(folder, "r.jsonl"), *flags))
            write_judgments(location, judgments)
            show(rows, "train", measure(*COMMAND, "train", location, "--judgments", judgments))
            show(rows, "eval", measure(*COMMAND, "eval", location, "--judgments", judgments, "--split", "all"))
            if size:
                backend.destroy()


if __name__ == "__main__":
    main()
