PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# OpenCL on the CPU, for the tests of that device. Elsewhere they need an OpenCL driver from the system.
POCL := 'pocl-binary-distribution; sys_platform == "linux" and platform_machine == "x86_64"'

.PHONY: demo test

demo: $(VENV)/.installed
	$(BIN)/python examples/digits/train.py

test: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev,opencl]' $(POCL)
	touch $@
