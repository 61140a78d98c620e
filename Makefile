PYTHON ?= python3
SPACE ?= dist/space
BIN := .venv/bin

.PHONY: install demo test space

install: .venv/.installed

demo: .venv/.installed
	$(BIN)/dip-hf demo

test: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/pytest -q -n 2 --dist worksteal

# The package is not on PyPI, so the Space carries its source.
space:
	rm -rf $(SPACE) && mkdir -p $(SPACE)
	git ls-files dip_hf LICENSE NOTICE | tar -cf - -T - | tar -xf - -C $(SPACE)
	cp spaces/README.md spaces/app.py spaces/requirements.txt $(SPACE)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e "."
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@ .venv/.installed
