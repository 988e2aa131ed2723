import argparse
import json
import platform
import re
import sys
from pathlib import Path
from time import perf_counter

from benchmarks import peers
from benchmarks.peers.corpus import corpus_file, read_lines
from benchmarks.peers.encoders import CORES, download_fp32
from benchmarks.peers.process import PYTHON, ROOT, Process
from benchmarks.peers.report import NAMES, markdown
from benchmarks.peers.stages import GROUPS, STAGES, Bench, Entrant, say
from tests.servers import shared_server


def parse_options():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.peers", description=peers.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=beir_folder, help="a BEIR folder of short documents, with train and test queries")
    parser.add_argument("--long", type=beir_folder, help="one of long documents, for the stage `index`")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=list(STAGES))
    parser.add_argument("--systems", nargs="+", choices=NAMES, default=list(NAMES))
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--queries", type=int, default=400, help="test queries to search for; 0 for all (default 400)")
    parser.add_argument("--documents", type=int, default=6000, help="short ones to index, and a tenth as many long")
    parser.add_argument("--index-rounds", type=int, default=3, help="of which the median counts (default 3)")
    parser.add_argument("--fresh", action="store_true", help="build the chosen systems' indexes and ranker again")
    parser.add_argument("--work", type=Path, default=ROOT / ".cache/bench", help="where indexes and results are kept")
    return parser.parse_args()


def beir_folder(text):
    if corpus_file(text) is None:
        raise argparse.ArgumentTypeError(f"{text} has no corpus.jsonl or corpus.jsonl.gz")
    return Path(text).resolve()


def main():
    options = parse_options()
    size = len(read_lines(corpus_file(options.data)))
    name = re.sub(r"[^a-z0-9]+", "-", f"{options.data.name.lower()}-{size}")
    work = options.work.resolve() / name
    work.mkdir(parents=True, exist_ok=True)
    bench = Bench(
        data=options.data,
        long_data=options.long,
        work=work,
        url=shared_server("os2") if "cluster" in options.groups else None,
        name=f"bench-{name}",
        fp32_folder=download_fp32(),
        entrants=[
            Entrant(group, system, encoder)
            for group, systems in GROUPS.items()
            for system in systems
            for encoder in (["int8"] if system == "ours" else ["fp32", "int8"])
            if group in options.groups and system in options.systems
        ],
        queries=options.queries,
        documents=options.documents,
        index_rounds=options.index_rounds,
        fresh=options.fresh,
    )
    saved = work / "results.json"
    results = json.loads(saved.read_text()) if saved.exists() else {}
    machine = f"{CORES} {platform.machine()} cores, Python {platform.python_version()}"
    results["setting"] = f"{options.data.name}, {size:,} documents. {machine}. The server runs on the same cores."
    for stage in (stage for stage in STAGES if stage in options.stages):
        started = perf_counter()
        results[stage] = STAGES[stage](bench)
        saved.write_text(json.dumps(results, indent=1))
        say(f"{stage}: done in {perf_counter() - started:.0f} s")
    (work / "results.md").write_text(markdown(results), encoding="utf-8")
    if results.get("search"):
        with Process(PYTHON, "chart") as chart:
            chart.draw(results["search"], work / "results.svg")
    sys.stdout.write(markdown(results))
    say(f"\nThe results are in {work}")


if __name__ == "__main__":
    main()
