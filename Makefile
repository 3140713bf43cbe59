PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: run test test-all lint

run: $(VENV)/.installed
	@$(BIN)/beamchat

test: $(VENV)/.installed-dev
	$(BIN)/pytest -m "not slow"

test-all: $(VENV)/.installed-dev
	$(BIN)/pytest

# mypy does not read setuptools' package-dir, so it gets the installed layout as symlinks.
lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@mkdir -p .typecheck/beamchat
	@touch .typecheck/beamchat/__init__.py
	@for package in bot engine migrations models; do ln -sfn ../../$$package .typecheck/beamchat/$$package; done
	MYPYPATH=.typecheck $(BIN)/mypy -p beamchat

# Set-up stays off standard input and output, which belong to `echo おはよう | make run`.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "beamchat needs Python 3.11 or newer: set PYTHON.")'
	@$(PYTHON) -m venv $(VENV) </dev/null >&2

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing beamchat into $(VENV). This takes a minute, once." >&2
	@$(BIN)/pip install --quiet --constraint constraints.txt --editable . </dev/null >&2
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]' </dev/null
	@touch $@ $(VENV)/.installed
