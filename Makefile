# Each target sets up what it needs in .venv.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# The tests start Python hundreds of times.
unexport PYTHONDONTWRITEBYTECODE
PYTEST = $(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

.PHONY: test test-all test-wheel lint docs demo bench browser stop-servers

test: .venv/.dev browser
	$(PYTEST)

test-all: .venv/.dev browser
	HYBRIDSEARCH_TEST_SERVERS=os3,es9,os2,es8 $(PYTEST) -m ''

# Enough tests to go through every dependency, on the embedded index. Here they run against a built wheel.
SLICE = tests/formats tests/model tests/ranking tests/sources tests/store tests/text \
	tests/backends/embedded/test_vectors.py tests/cli/test_train.py tests/evaluation/test_report.py \
	tests/evaluation/test_significance.py tests/encoders/test_cross_encoder.py tests/encoders/test_onnx_encoder.py \
	tests/service/test_api.py tests/docs/test_reference.py
SLICE_TOOLS = hypothesis~=6.179.0 openpyxl pandas polars pytest pytest-asyncio pytrec-eval-terrier urllib3

test-wheel: | $(BIN)/uv
	rm -rf .cache/$@ build
	$(BIN)/uv venv --quiet --python $(BIN)/python .cache/$@
	$(BIN)/uv pip install --quiet --python .cache/$@ '.[serve]' $(SLICE_TOOLS)
	HYBRIDSEARCH_TEST_SERVERS= HYBRIDSEARCH_CACHE=$(CURDIR)/.cache/$@/models \
		.cache/$@/bin/pytest -o pythonpath= $(or $(ARGS),$(SLICE))

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.base
	$(BIN)/python -m tests.docs.commands

demo: .venv/.base
	$(BIN)/python examples/demo.py $(if $(FILE),"$$FILE")

# make bench DATA=a/beir/folder ARGS='--long another/folder'
bench: .venv/.dev .cache/bench-venv/.done .cache/bench-torch-venv/.done
	$(BIN)/python -m benchmarks.peers "$${DATA:?name a BEIR folder, as in make bench DATA=FOLDER}" $(ARGS)

# The peers stay out of .venv. Their bytecode is compiled now, so that no timed start pays for it.
.cache/bench-venv/.done: benchmarks/requirements.txt setup.cfg | $(BIN)/uv
.cache/bench-torch-venv/.done: benchmarks/requirements-torch.txt | $(BIN)/uv
.cache/bench-venv/.done .cache/bench-torch-venv/.done:
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(@D) --requirements $(filter %.txt,$^)
	touch $@

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet uv

# For the playground's tests. Only root on Debian gets it here; without it they are skipped, or fail with CI set.
browser:
	@command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null \
		|| { test "$$(id -u)" = 0 && apt-get update -qq && apt-get install -qq --no-install-recommends chromium; } \
		|| echo "Install chromium to test the playground."

stop-servers: .venv/.dev
	$(BIN)/python -m tests.servers stop os3 es9 os2 es8

.venv/.base: setup.cfg | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# The tests need torch, which uv installs in a fraction of pip's time. It does not read pip's settings, though.
.venv/.dev: setup.cfg | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]' \
		|| $(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.base

# A venv that another tool made may have no pip.
$(BIN)/pip:
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	test -x $@ || $(BIN)/python -m ensurepip --default-pip
