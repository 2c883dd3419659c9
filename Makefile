PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# NVIDIA's compiler, which checks the CUDA form of each kernel that OpenCL runs. It needs no GPU.
NVRTC := 'cuda-bindings>=13; sys_platform == "linux"' 'nvidia-cuda-nvrtc>=13; sys_platform == "linux"'

.PHONY: demo test test-host test-apart test-gpu test-windows test-arm fuzz coverage stubs

demo: $(VENV)/.installed
	$(BIN)/python examples/digits/train.py

test: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(MAKE) -j2 test-host test-apart

# These wait for compilers and other processes, so they run beside the rest.
APART := tests/yuloh/devices tests/paddle/distributed

test-host: $(VENV)/.installed-dev
	$(BIN)/pytest -q -rfEs $(addprefix --ignore=,$(APART))

test-apart: $(VENV)/.installed-dev
	$(BIN)/pytest -q -rfEs $(APART)

# The benchmark's PyTorch rows need PEERS, a Python that has it.
test-gpu: $(VENV)/.installed-dev
	$(BIN)/python -m pip install -q -e '.[cuda]'
	$(BIN)/python -c "import paddle; paddle.CUDAPlace(0)"
	$(BIN)/pytest -q tests/yuloh/devices/grid tests/yuloh/devices/cuda
	$(BIN)/python benchmarks/gpu.py $(if $(PEERS),--peers $(PEERS),yuloh/compiled yuloh/eager)

# Under Wine and QEMU, on Debian. TESTS chooses some of the tests.
EMULATED ?= $(HOME)/.cache/yuloh/platforms

test-windows:
	for cpu in avx2 sse2; do YULOH_CPU=$$cpu tools/platforms/windows $(EMULATED)/windows -m pytest -q -rfEs $(TESTS) || exit; done

test-arm:
	for cpu in ampere1 cortex-a72; do ARM_CPU=$$cpu tools/platforms/arm $(EMULATED)/arm -m pytest -p host_llvm -q -rfEs $(TESTS) || exit; done

fuzz: $(VENV)/.installed
	$(BIN)/python tools/fuzz_graphs.py --guard
	$(BIN)/python tools/fuzz_state.py --recorded
	$(BIN)/python tools/fuzz_sizes.py --guard
	$(BIN)/python tools/stress_builtins.py

# UPSTREAM is the test/ folder of a checkout of Paddle; docs/coverage.md names the commit.
coverage: $(VENV)/.installed
	$(BIN)/python tools/conformance/surface.py
	$(BIN)/python tools/conformance/upstream.py --tests $(UPSTREAM)

stubs: $(VENV)/.installed-dev
	$(BIN)/python tools/write_stubs.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev,docs,mpi,opencl]' $(NVRTC)
	touch $@
