UV := $(or $(shell command -v uv),.uv/bin/uv)
BIN := .venv/bin
MEMBERS := kernels $(wildcard packages/*) apps
READY := .venv/.ready

setup: $(READY)

$(READY): constraints.txt pyproject.toml $(MEMBERS:=/pyproject.toml) kernels/CMakeLists.txt $(wildcard kernels/csrc/*) | $(UV)
	$(UV) venv --quiet --allow-existing --python '>=3.11,<3.14' .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv --constraints constraints.txt \
		--group dev $(addprefix -e ,$(MEMBERS))
	touch $@

.uv/bin/uv:
	python3 -m venv .uv && .uv/bin/pip install --quiet uv

demo: setup
	$(BIN)/mammo demo

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One peer needs Python 3.12 and one is GPL, so they get their own environment. PEER_PYTHON may be a path.
PEER_PYTHON ?= >=3.12
.peers/.ready: Makefile | $(UV)
	$(UV) venv --quiet --allow-existing --python '$(PEER_PYTHON)' .peers
	$(UV) pip install --quiet --python .peers pictologics==0.9.0 'pylibjpeg[libjpeg,openjpeg]' \
		-e packages/mammo-io
	touch $@

bench: setup .peers/.ready
	PYTHONPATH=kernels/src .peers/bin/python benchmarks/texture.py
	.peers/bin/python benchmarks/reading.py
	$(BIN)/python benchmarks/masks.py
	$(BIN)/python benchmarks/spatial.py

# Needs only torch, triton and numpy, and installs nothing.
gpu-check:
	PYTHONPATH=kernels/src $(or $(wildcard $(BIN)/python),python3) benchmarks/spatial.py --device cuda

.PHONY: setup demo test lint bench gpu-check
