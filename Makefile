# Dagster and Great Expectations have no release for Python 3.15 yet, which may be what python3 is.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: run test test-processes test-cluster lint bench bench-cluster schema

run: .venv/installed
	$(BIN)/creditglm demo

test: .venv/installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal -m "not processes and not cluster"

# Daemons, servers, kills and races: minutes rather than seconds.
test-processes: .venv/installed-dev
	$(BIN)/pytest -n 2 -m processes

# PostgreSQL, SeaweedFS, an MLflow server and a Dask cluster, all on loopback.
test-cluster: .venv/installed-dev .venv/installed-cluster
	$(BIN)/pytest -m cluster

lint: .venv/installed-dev .venv/installed-cluster
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench $(if $(ONLY),$(if $(filter spark,$(ONLY)),.venv-peers/installed),.venv-peers/installed)
	$(BIN)/python -m compileall -q src pipelines assets expectations  # as pip has done for the peers
	$(BIN)/python -m benchmarks $(ONLY)

bench-cluster: .venv/installed-bench .venv/installed-cluster
	$(BIN)/python -m benchmarks.cluster

# Apart, since Great Expectations would import Spark in every run. They need Java.
.venv-peers/installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet h2o==3.46.0.12 numpy pyspark==4.3.0
	@touch $@

# After a change to the study's keys.
schema: .venv/installed
	$(BIN)/python -c 'import json; from creditglm.study.schema import Study; print(json.dumps(Study.model_json_schema(), indent=1))' > src/creditglm/study/study.schema.json

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("creditglm needs Python 3.14. Name it: make PYTHON=/path/to/python3.14" if sys.version_info < (3, 14) else 0)'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv; this takes a few minutes the first time."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv; this takes a few minutes the first time."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	@touch $@ .venv/installed
