# Every target makes .venv and installs what it needs. It takes only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
QUICK := -n auto --maxprocesses 4 --no-servers -m "not (server or slow or soak)"

# The tests start many processes, each of which would compile the code anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo demo-servers test test-quick test-oldest test-newest test-cluster spark lint bench soak

# A short tour: a report over SQLite, CSV and Parquet, the rows behind it, and a copy that is checked and mended.
demo: .venv/installed
	$(BIN)/python docs/examples/files_demo.py

# A report over a throwaway Postgres, CSV and a throwaway MongoDB.
demo-servers: .venv/installed
	$(BIN)/python -m tests.support.servers $(BIN)/python docs/examples/servers_demo.py

test: .venv/installed-dev
	$(BIN)/pytest -rs -n auto --maxprocesses 4 --dist loadgroup

# The tests that need no server and take no more than moments.
test-quick: .venv/installed-dev
	$(BIN)/pytest $(QUICK) $(ARGS)

# The quick tests on exactly the lower bounds in pyproject.toml.
test-oldest: .venv-oldest/installed
	.venv-oldest/bin/pytest $(QUICK) $(ARGS)

# The quick tests on the newest packages, and on the Python that is named: make test-newest PYTHON=python3.14
test-newest:
	$(PYTHON) -m venv --clear .venv-newest
	$(call install-in,.venv-newest)
	.venv-newest/bin/pytest $(QUICK) $(ARGS)

# Spark's tests on a master and two workers, and then those that kill a worker.
test-cluster: .venv/installed-spark
	RELIX_TEST_SPARK=cluster $(BIN)/pytest -rs -m "spark and not soak"
	$(BIN)/pytest -rs -m soak tests/federation/backends/spark/test_lost_workers.py

# Adds the Spark extra, which is large. Without it `make test` skips the tests that need Spark.
spark: .venv/installed-spark

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every benchmark, or some: make bench NAMES=tpch
bench: .venv/installed-dev $(if $(filter spark,$(or $(NAMES),spark)),spark)
	$(BIN)/python -m tests.bench $(NAMES)

# The conformance cases and random trees, with their tables in each backend: make soak BACKENDS=sqlite TREES=1000
# Then the tests that are too slow for CI, and each of our parsers is fuzzed, for 10 minutes or SECONDS_EACH.
# tests/support/servers/install.sh installs MongoDB, MySQL and Postgres 18.
soak: .venv/installed-dev
	$(BIN)/python -m tests.cross_backend $(BACKENDS) $(if $(TREES),--trees $(TREES))
	$(BIN)/pytest -rs -m soak
	$(BIN)/python -m tests.fuzzing $(if $(SECONDS_EACH),--seconds $(SECONDS_EACH))

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ .venv/installed

.venv/installed-spark: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev,spark]'
	touch $@ .venv/installed-dev .venv/installed

# uv, as pip would search for long among the versions that old ones allow.
install-in = $(1)/bin/pip install --quiet --disable-pip-version-check uv && \
	$(1)/bin/uv pip install --quiet --python $(1) --editable '.[dev]'

.venv-oldest/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-oldest
	grep -oE '"[][a-z0-9,-]+>=[0-9.]+' $< | sed -E 's/"|\[.*\]//g; s/>=/==/' > .venv-oldest/bounds.txt
	$(call install-in,.venv-oldest) --constraint .venv-oldest/bounds.txt
	touch $@
