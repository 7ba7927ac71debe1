PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-quick test-llamacpp test-oldest test-install lint bench

demo: .venv/.local
	$(BIN)/metal run --task sentiment

test: .venv/.dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 -m "not llamacpp and not install"

test-quick: .venv/.dev
	HF_HUB_OFFLINE=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 \
		-m "not model and not browser and not llamacpp and not install"

test-llamacpp: .venv/.dev
	scripts/setup_llamacpp.sh
	METAL_REQUIRE_LLAMACPP=1 $(BIN)/pytest -m llamacpp

test-oldest:
	scripts/setup_oldest.sh
	.tools/oldest/bin/pytest tests/local

test-install: .venv/.dev
	$(BIN)/pytest -m install

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python -m benchmarks.speed.hosted
	$(BIN)/python -m benchmarks.speed.local_models
	$(BIN)/python -m benchmarks.speed.gpu
	$(BIN)/python -m benchmarks.speed.perturbation_speed
	$(BIN)/python -m benchmarks.speed.scale

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "METAL needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.local .venv/.dev: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	@$(BIN)/python -m compileall -q metal tasks perturbations plugins
	@touch $@
