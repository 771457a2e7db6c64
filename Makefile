# Every target sets up what it needs: Python packages in .venv, test servers in a cache folder.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt

# Packages are installed uncompiled, and every command that the tests start would compile them again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench preview servers

demo: .venv/.runtime
	$(BIN)/whypending demo

test: .venv/.dev servers
	$(BIN)/pytest -q -ra --numprocesses auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev servers
	$(BIN)/python -m benchmarks $(ARGS)

preview: .venv/.dev
	@test -e out/demo.duckdb || $(BIN)/whypending demo >/dev/null
	$(BIN)/python -m whypending.dashboards.building
	$(BIN)/python -m scripts.preview $(ARGS)

servers:
	@scripts/install-servers

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("whypending needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	@touch $@ .venv/.runtime
