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

# In their own order, the slow tests of the commands start first.
test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python tools/check_public.py

reference: setup
	$(BIN)/mkdocs build --strict

# The peers get environments of their own: one is GPL, one needs Python 3.12 and one builds only on 3.11.
# Either interpreter may be given as a path.
PEER_PYTHON ?= >=3.12
OLD_PEER_PYTHON ?= 3.11
.peers/new/.ready: Makefile | $(UV)
	$(UV) venv --quiet --allow-existing --python '$(PEER_PYTHON)' $(@D)
	$(UV) pip install --quiet --python $(@D) pictologics==0.9.0 'pylibjpeg[libjpeg,openjpeg]' -e packages/mammo-io
	touch $@

.peers/old/.ready: Makefile | $(UV)
	$(UV) venv --quiet --allow-existing --python '$(OLD_PEER_PYTHON)' $(@D)
	$(UV) pip install --quiet --python $(@D) --constraints constraints.txt setuptools wheel versioneer \
		-e packages/mammo-features
	$(UV) pip install --quiet --python $(@D) --no-build-isolation pyradiomics==3.0.1
	touch $@

.peers/registration/.ready: Makefile | $(UV)
	$(UV) venv --quiet --allow-existing --python '>=3.11,<3.14' $(@D)
	$(UV) pip install --quiet --python $(@D) antspyx==0.6.3 itk-elastix==0.25.4 -e apps
	touch $@

bench: setup .peers/new/.ready .peers/old/.ready .peers/registration/.ready
	.peers/new/bin/python benchmarks/reading.py
	PYTHONPATH=kernels/src .peers/new/bin/python benchmarks/texture.py --peer pictologics
	.peers/old/bin/python benchmarks/texture.py --peer pyradiomics
	.peers/old/bin/python benchmarks/features.py
	PYTHONPATH=tools $(BIN)/python benchmarks/real_sets.py
	$(BIN)/python benchmarks/spatial.py
	.peers/registration/bin/python benchmarks/registration.py
	$(BIN)/python benchmarks/regnet_step.py
	$(BIN)/python benchmarks/risk_epoch.py
	$(BIN)/python benchmarks/frozen_speed.py
	$(BIN)/python benchmarks/evaluation.py
	$(BIN)/python benchmarks/command_times.py
	$(BIN)/python benchmarks/function_times.py
	$(BIN)/python benchmarks/budget.py

install-check: | $(UV)
	UV=$(abspath $(UV)) python3 tools/check_install.py

gpu-check:
	$(or $(wildcard $(BIN)/python),python3) tools/gpu_check.py

sanitize: setup
	UV=$(UV) tools/sanitize.sh

.PHONY: setup demo test lint reference bench install-check gpu-check sanitize
