"""Does what a reader would with each sample, in the current folder."""

import argparse
import configparser
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import urllib3

from hybridsearch import HybridSearcher, Indexer, cli
from hybridsearch.cli.compare import WORSE
from tests.docs.pages import ROOT
from tests.docs.stand_ins import DEMO, products
from tests.servers import free_port

TRAINING = ("finetune", "adapt", "retrain")

_CLUSTER = "https://search:9200/products"
_PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


class _ParsedError(Exception):
    """A benchmark has accepted its arguments."""


class Reader:
    def __init__(self, new_location, stack):
        self.names = {}  # of the page's Python, which runs in order
        self._new_location, self._stack = new_location, stack
        self._port = str(free_port())
        self._stand_ins = {"8080": self._port, "/var/log/searches/": "logs/"}

    def run(self, sample):
        code = sample.code
        if _CLUSTER in code and _CLUSTER not in self._stand_ins:
            self._stand_ins[_CLUSTER] = self._new_location()
            if f"--to {_CLUSTER}" not in code:
                Indexer(self._stand_ins[_CLUSTER]).sync(DEMO / "products.csv")
        code = re.sub("|".join(map(re.escape, self._stand_ins)), lambda found: self._stand_ins[found[0]], code)
        assert not re.search(r"https?://(?!127\.0\.0\.1:|[\w.]+\.example\b)", code), f"a cluster is called {_CLUSTER}"
        match sample.language:
            case "python":
                exec(compile("\n" * (sample.line - 1) + code, sample.page, "exec"), self.names)
            case "console":
                for command in code.split(" && "):
                    self._command(command)
            case "toml":
                self._toml(code)
            case "json":
                json.loads(code)
            case "text" if sample.heading == "Synonyms":
                Path("synonyms.txt").write_text(code)
                self._command("hybridsearch synonyms ./shop synonyms.txt")
            case language:
                assert language == "text", f"nothing runs a {language} block"

    def _toml(self, code):
        settings = tomllib.loads(code)
        if "rule" in settings:
            Path("rules.toml").write_text(code)
            return self._command("hybridsearch rules ./shop rules.toml")
        if "project" in settings:  # tests/examples installs a package with these groups
            example = tomllib.loads((ROOT / "examples/plugins/pyproject.toml").read_text())
            assert settings["project"]["entry-points"].keys() <= example["project"]["entry-points"].keys()
            return None
        shutil.rmtree("configured", ignore_errors=True)
        if settings.keys() <= {"search"}:
            location = shutil.copytree("shop", "configured")
            Indexer(location, config=settings).sync("products.csv")
        else:
            columns = dict.fromkeys(settings.get("fields", {}).keys() - {"generated_queries"}, "1")
            assert not Indexer("configured", config=settings).sync([columns | each for each in products()[:5]]).failed
        with HybridSearcher("configured", timeout_s=60) as searcher:
            result = searcher.search("tent")
        assert result.hits and not result.degraded
        return None

    def _command(self, line):
        words = shlex.split(line, comments=True)
        while re.match(r"[A-Z_]+=", words[0]):
            del words[0]
        match words:
            case ["hybridsearch", "serve", *_]:
                self._serve(words)
            case ["hybridsearch" | "hybrid-index", *_] if not {"|", "<", ">", ">>"} & set(words):
                _our_command(words)
            case ["pip", "install", wanted]:  # `make test-wheel` really installs
                (setup := configparser.ConfigParser()).read(ROOT / "setup.cfg")
                extras = re.fullmatch(r"(?:\.|hybridsearch)(?:\[(.+)\])?", wanted)[1]
                assert not extras or set(extras.split(",")) <= set(setup["options.extras_require"])
            case ["make", *_]:
                subprocess.run([*words, "--dry-run"], cwd=ROOT, check=True)
            case ["docker", "compose", "-f", file, *_]:
                assert (ROOT / file).is_file()
            case ["python", script, *arguments] if script.startswith("benchmarks/"):
                _parse_only(script, arguments)
            case ["python", "examples/demo.py", *_] | ["curl" | "export" | "hybridsearch" | "hybrid-index", *_]:
                line = re.sub("^curl", "curl --silent --fail --noproxy 127.0.0.1", line)
                subprocess.run(["bash", "-eo", "pipefail", "-c", line], env=os.environ | {"PATH": _PATH}, check=True)
            case _:
                raise AssertionError("tests/docs/reader.py does not know how to run this command")

    def _serve(self, words):
        server = self._stack.enter_context(
            subprocess.Popen([*words, "--port", self._port], env=os.environ | {"PATH": _PATH})
        )
        self._stack.callback(server.terminate)
        for _ in range(600):
            with suppress(urllib3.exceptions.HTTPError):
                if urllib3.request("GET", f"http://127.0.0.1:{self._port}/ready", retries=False).status == 200:
                    return
            with suppress(subprocess.TimeoutExpired):
                raise AssertionError(f"it exited with {server.wait(0.2)}")
        raise AssertionError("it never became ready")


def _our_command(words):
    """In this process, which saves importing the libraries for each."""
    if words[1] in TRAINING:
        words = [*words, "--time-budget", "0.5"]
        if "--out" in words:  # a page's samples are alternatives
            shutil.rmtree(words[words.index("--out") + 1], ignore_errors=True)
    with patch.object(sys, "argv", words):
        try:
            (cli.main if words[0] == "hybridsearch" else cli.index_main)()
        except SystemExit as ended:
            assert ended.code == 0 or (words[1], ended.code) == ("compare", WORSE), f"it exited with {ended.code}"


def _parse_only(script, arguments):
    """A benchmark takes minutes whatever its input, so it is stopped once it has read its command line."""
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser):
        raise _ParsedError(parse(parser, arguments))

    with patch.object(argparse.ArgumentParser, "parse_args", parse_and_stop), suppress(_ParsedError):
        runpy.run_path(str(ROOT / script), run_name="__main__")
