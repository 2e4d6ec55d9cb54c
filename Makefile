PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PYTEST := $(BIN)/pytest -q
WORKERS ?= 3

# Set-up writes nothing outside the checkout.
export UV_CACHE_DIR := $(CURDIR)/.cache/uv
export PIP_NO_CACHE_DIR := 1
# Some images set this, and every worker would then compile the tests again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test test-slow conformance test-cluster test-release test-oldest test-newest
.PHONY: compare dist soak mutants bench lint docs stubs lock

setup: $(READY)

$(READY): pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements/dev.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		--requirement requirements/dev.txt --editable .
	touch $@

demo: $(READY)
	$(BIN)/python -m devtools.demo

test: $(READY)
	$(PYTEST) -n $(WORKERS) --dist worksteal -m "not (slow or conformance or cluster or release)"

test-slow: $(READY)
	$(PYTEST) -n $(WORKERS) --dist worksteal -m "slow and not (conformance or cluster or release)"

conformance: $(READY)
	$(PYTEST) -n 2 --dist loadgroup -m conformance

compare: $(READY)
	$(BIN)/python -m devtools.compare

test-cluster: $(READY)
	$(PYTEST) -m cluster

test-release: $(READY)
	$(PYTEST) -m release

test-oldest test-newest: test-%: $(READY)
	$(BIN)/python -m devtools.versions $* -q

dist: $(READY)
	$(BIN)/python -m devtools.distribution

soak: $(READY)
	$(BIN)/python -m devtools.simulation --seeds 10000

mutants: $(READY)
	$(BIN)/python -m devtools.mutants

bench: $(READY)
	$(BIN)/python -m devtools.bench

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/python -m devtools.reference

stubs: $(READY)
	$(BIN)/python -m devtools.stubs

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra sandbox --group dev pyproject.toml --output-file requirements/dev.txt
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group dist pyproject.toml --output-file requirements/dist.txt
