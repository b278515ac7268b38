PYTHON ?= python3
SIZE ?= full
MINUTES ?= 20

BIN := .venv/bin

.PHONY: demo test test-browser test-firefox test-slow fuzz lint bench

# Rate the sample into ladder/, replacing what the manual's examples have added to it.
demo: .venv/installed
	@$(BIN)/laddermill run data/sample.csv --config data/sample.toml --out ladder --accept loss

# LONG_TESTS=1 runs the slowest simulations at their full length.
test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --dist worksteal

# Needs Chromium on the PATH.
test-browser: .venv/installed-dev
	$(BIN)/pytest -m browser

# Needs Firefox on the PATH. These are the tests that depend most on the browser: layout, input and loading.
test-firefox: .venv/installed-dev
	TEST_BROWSER=firefox $(BIN)/pytest -m browser tests/report -k 'test_reading or keyboard or stay_text or back_returns'

test-slow: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --dist worksteal -m slow

# The last round is played to its end, so this takes a little longer than MINUTES.
fuzz: .venv/installed-dev
	$(BIN)/python tests/fuzz.py $(MINUTES)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# An ordinary install is what users run, so that is what is timed. SIZE=quick is a tenth of the size.
bench: .venv-bench/installed
	.venv-bench/bin/pip install --quiet --no-deps --force-reinstall .
	.venv-bench/bin/python benchmarks/bench.py --size $(SIZE) $(if $(ONLY),--only $(ONLY))

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

.venv-bench/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet . --requirement benchmarks/requirements.txt
	@touch $@
