PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test

install: .venv/.installed

demo: .venv/.installed
	$(BIN)/dip-hf demo

test: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[train,app,metric]"
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@ .venv/.installed
