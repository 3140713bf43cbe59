PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
BENCH := .venv-bench

.PHONY: run test test-all lint bench

run: $(VENV)/.installed
	@$(BIN)/beamchat

test: $(VENV)/.installed-dev
	$(BIN)/pytest -m "not slow" --numprocesses 2 --dist loadfile

# One at a time: the tests of load and of training each need both cores.
test-all: test $(VENV)/.installed-reference
	$(BIN)/pytest -m slow

# The peers have an environment of their own. Run it on an otherwise idle Linux machine.
bench: $(BENCH)/.installed
	$(BENCH)/bin/python benchmarks/exports.py runs/bench
	$(BENCH)/bin/python benchmarks/race.py runs/bench > runs/bench/race.jsonl
	$(BENCH)/bin/python benchmarks/report.py runs/bench
	$(BENCH)/bin/python benchmarks/bot.py
	$(BENCH)/bin/python benchmarks/engine.py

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

$(VENV)/.installed-reference: $(VENV)/.installed-dev
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[reference]' </dev/null
	@touch $@

$(BENCH)/.installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv $(BENCH)
	$(BENCH)/bin/pip install --quiet --editable . --requirement benchmarks/requirements.txt
	$(BENCH)/bin/pip uninstall --quiet --yes torchvision  # unused, and it breaks beside a CPU build of torch
	@touch $@
