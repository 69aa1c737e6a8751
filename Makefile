PYTHON ?= python3
BIN := .venv/bin
INSTALL := pip install --quiet --disable-pip-version-check --editable

.PHONY: demo test test-backends check reference bench

demo: .venv/installed
	$(BIN)/python samples/demo.py

test: .venv/installed-dev
	$(BIN)/pytest -n auto

# The agent frameworks hold other SDKs' versions back, so they get an environment of their own.
test-backends: .venv-extras/installed
	REQUIRE_BACKENDS=1 .venv-extras/bin/pytest -n auto tests/parity

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/installed
	$(BIN)/python -m cassette.reference

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m $(INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m $(INSTALL) '.[dev]'
	@touch .venv/installed $@

.venv-extras/installed: pyproject.toml
	$(PYTHON) -m venv .venv-extras
	.venv-extras/bin/python -m $(INSTALL) '.[trpc,adk,agents]' pytest pytest-asyncio pytest-xdist
	@touch $@
