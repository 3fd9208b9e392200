# Needs only make and Python 3.11 or newer. Each target sets up what it uses in .venv, from constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test lint format openapi images constraints

run: .venv/has-service
	$(BIN)/fitwell serve

test: .venv/has-tools
	$(BIN)/pytest

lint: .venv/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/has-tools
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

openapi: .venv/has-service
	$(BIN)/python openapi/generate.py
	$(BIN)/python examples/generate.py

images: .venv/has-tools
	$(BIN)/python docs/make_images.py

# Needs uv. Add UPGRADE=--upgrade to move every pin.
constraints:
	uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 --no-annotate $(UPGRADE) \
		--custom-compile-command 'make constraints' --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fitwell needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/has-service: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/has-tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dask,test,bench,lint]'
	@touch .venv/has-service $@
