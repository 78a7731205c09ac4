PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: run test lint openapi bench calibrate

run: .venv/.installed
	$(BIN)/modelpick serve --port $(PORT)

test: .venv/.installed-dev
	$(BIN)/modelpick compile
	$(BIN)/pytest -q $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

openapi: .venv/.installed-dev
	$(BIN)/modelpick openapi > openapi/openapi.json
	$(BIN)/python clients/python/generate.py openapi/openapi.json

bench: .venv/.installed-bench
	$(BIN)/python -m benchmarks.speed $(ARGS)

calibrate: .venv/.installed-dev
	$(BIN)/python -m benchmarks.calibration $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.installed-dev: pyproject.toml clients/python/pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]' --editable clients/python
	touch $@ .venv/.installed

.venv/.installed-bench: .venv/.installed-dev
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[bench]'
	touch $@
