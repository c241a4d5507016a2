PYTHON ?= python3
BIN := .venv/bin
# The torch builds that are tested, and that bring no CUDA. Later aarch64 ones crash on a Pi 4.
ifeq ($(shell uname -m),aarch64)
TORCH := torch==2.9.1
else
TORCH := torch==2.13.0
endif
# PyPI's x86 Linux torch comes with gigabytes of CUDA. To skip those, name a CPU-only index here.
PIP_FLAGS ?=

.PHONY: demo test test-fast kills lint bench-install clean

demo: .venv/.demo
	$(BIN)/edge-runtime demo $(ARGS)

test: .venv/.dev
	$(BIN)/pytest -n 6 --dist worksteal $(ARGS)

test-fast: .venv/.dev
	$(BIN)/pytest -n 2 --dist worksteal --ignore tests/processes $(ARGS)

kills: .venv/.dev
	KILL_ROUNDS=100 $(BIN)/pytest -s tests/processes/test_kills.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench-install: .venv/.bench

.venv/.%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_FLAGS) $(TORCH) --editable '.[$*]'
	touch $@

clean:
	rm -rf .venv build *.egg-info
