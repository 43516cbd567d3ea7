PYTHON ?= python3
BIN = .venv/bin
# Many tests start a command, and without cached bytecode each would compile JAX from source.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test versions benchmarks peers gpu

# Each stamp reinstalls when the dependencies change.
$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[$*]'
	touch $@

demo: .venv/installed
	$(BIN)/python -c 'import pathlib, jshadow.data.sample as sample; sample.write_sample(pathlib.Path("demo/sample"))'
	$(BIN)/python recover.py --images demo/sample/images --masks demo/sample/lazy_masks --out demo/recovered --method paper
	@echo "Generated sample, before recovery:"
	@$(BIN)/python evaluate.py demo/sample --pred demo/sample/lazy_masks
	@echo "Generated sample, after recovery:"
	@$(BIN)/python evaluate.py demo/sample --pred demo/recovered/masks

# XLA's CUDA compiler needs no GPU. It lives apart from the environment, where JAX would try to start it.
.venv/cuda-compiler: .venv/installed-test
ifeq ($(shell uname -s),Linux)
	rm -rf $@ $@.partial
	version=$$($(BIN)/python -c 'import importlib.metadata as m; print(m.version("jaxlib"))') && \
	$(BIN)/python -m pip install --quiet --no-deps --target $@.partial \
		jax-cuda12-plugin==$$version jax-cuda12-pjrt==$$version nvidia-cuda-nvcc-cu12 nvidia-cuda-runtime-cu12
	mv $@.partial $@
endif

# Most of these tests' time is compilation, and their arrays are small.
quick: .venv/installed-test
	$(BIN)/ruff check
	XLA_FLAGS=--xla_backend_optimization_level=0 $(BIN)/pytest -q --numprocesses 2 --dist loadfile -m 'not slow'

test: .venv/installed-test .venv/cuda-compiler
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

# The tests on the lowest versions that pyproject.toml allows, and then on the newest with Python 3.12.
versions: versions-3.11-lowest-direct versions-3.12-highest

# The tests that need PyTorch or the CUDA compiler, which take gigabytes, are left to `make test`.
versions-%: PYTHON_VERSION = $(firstword $(subst -, ,$*))
versions-%: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(PYTHON_VERSION) .venv/$*
	$(BIN)/uv pip install --quiet --python .venv/$* --resolution $(subst $(PYTHON_VERSION)-,,$*) --editable '.[sklearn,tfds]'
	$(BIN)/uv pip install --quiet --python .venv/$* beartype hypothesis pandas playwright pytest pytest-xdist
	.venv/$*/bin/pytest -q --numprocesses 2 --dist loadfile --ignore tests/models --ignore tests/test_gpu_programs.py

benchmarks: .venv/installed-benchmarks .venv/cuda-compiler peers

# Everything that is worth measuring on a GPU. Install the `cuda` extra into .venv first.
gpu: .venv/installed-test
	@$(BIN)/python -c 'import jax, sys; \
		sys.exit("JAX finds no GPU. Install one of its builds: pip install \".[cuda]\"" if jax.default_backend() == "cpu" else 0)'
	$(BIN)/jshadow benchmark --preset paper --out runs/gpu-benchmark-$$(date +%Y%m%d-%H%M%S)
	$(BIN)/pytest -q tests/lssvm tests/regions tests/recovery tests/models

# OpenCV's contrib wheel overwrites the plain one, so the peers that need it live apart.
peers:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet opencv-contrib-python-headless scikit-learn scipy
