# Each target sets up what it needs in .venv. Only Python 3.11 or later has to be installed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable

.PHONY: demo test lint docs bench clean

demo: $(VENV)/has-serrate
	$(BIN)/python examples/demo.py

# ARGS go to pytest: make test ARGS="-k cache"
test: $(VENV)/has-dev
	$(BIN)/python -m pytest -n auto --dist worksteal $(ARGS)

lint: $(VENV)/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# To read it: python3 -m http.server --bind 127.0.0.1 --directory site
docs: $(VENV)/has-docs
	$(BIN)/mkdocs build --strict

# ARGS go to the race: make bench ARGS="--only softmax --shapes short"
bench: $(VENV)/has-bench
	$(BIN)/python benchmarks/race.py $(ARGS)

clean:
	rm -rf $(VENV) build dist site .hypothesis .*_cache

$(VENV)/created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Serrate needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/has-serrate: pyproject.toml $(VENV)/created
	$(INSTALL) .
	@touch $@

$(VENV)/has-dev $(VENV)/has-docs $(VENV)/has-bench: $(VENV)/has-%: pyproject.toml $(VENV)/created
	$(INSTALL) '.[$*]'
	@touch $@ $(VENV)/has-serrate
