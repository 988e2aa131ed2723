"""A worker in a process of its own: `python -m benchmarks.peers.process`, with calls and answers as lines of JSON."""

import json
import os
import subprocess
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[2]
PYTHON = ROOT / ".cache/bench-venv/bin/python"
TORCH_PYTHON = ROOT / ".cache/bench-torch-venv/bin/python"
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "HAYSTACK_TELEMETRY_ENABLED": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "ORT_DISABLE_TELEMETRY": "1",
}
KEEP_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}  # or a timed start would compile whatever its installer did not
QUIET = {"LANCEDB_LOG": "error", "LANCE_LOG": "error", "PYTHONWARNINGS": "ignore"}


class Process:
    """Has the methods of `Worker(*arguments)` from a module of this package."""

    def __init__(self, python, module, *arguments):
        if not python.exists():
            sys.exit(f"error: {python} is missing; `make bench` installs the peers")
        self._label = " ".join([module, *(each for each in arguments[:1] if isinstance(each, str))])
        self._process = subprocess.Popen(
            [python, "-m", __name__, module, json.dumps(arguments, default=str)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=ROOT,
            env=os.environ | NO_TELEMETRY | QUIET | KEEP_BYTECODE,
            text=True,
        )

    def __getattr__(self, method):
        return partial(self._call, method)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()

    def resident_mb(self):
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self._process.pid)])) / 1024

    def _call(self, method, *arguments):
        print(json.dumps([method, arguments], default=str), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            sys.exit(f"error: {self._label} failed in {method}; see above")
        return json.loads(line)


def main():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a library prints must not pass for an answer
    worker = import_module(f"benchmarks.peers.{sys.argv[1]}").Worker(*json.loads(sys.argv[2]))
    for line in sys.stdin:
        method, arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), file=answers, flush=True)


if __name__ == "__main__":
    main()
