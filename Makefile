# make run          the default study, on our own states
# make paper        the paper's study; REN=DIR reads Ren and Chen's files from DIR/F1 instead of downloading them
# make predictor    retrain the shipped predictor
# make singlet      prove lower bounds for the singlet with four and five settings
# make test, lint
# CORES=N limits the cores, and ARGS="..." passes further flags to Snakemake.

CORES ?= all
UV := $(or $(shell command -v uv),.uv/bin/uv)
BIN := .venv/bin
READY := .venv/.installed
SNAKEMAKE = $(BIN)/snakemake --logger eprsteer --cores $(CORES)

.PHONY: run paper predictor singlet test lint

run: $(READY)
	$(SNAKEMAKE) $(ARGS)

paper: $(READY)
	$(SNAKEMAKE) --configfile config/paper.yaml $(if $(REN),--config "ren_source=$(REN)") $(ARGS)

predictor: $(READY)
	$(SNAKEMAKE) results/predictor/predictor/weights.nc --configfile config/predictor.yaml $(ARGS)
	cp results/predictor/predictor/weights.nc src/eprsteer/learn/predictor/weights.nc

singlet: $(READY)
	$(SNAKEMAKE) singlet --configfile config/singlet.yaml $(ARGS)
	cat results/singlet/singlet/m?.csv

# With a worker on each core, BLAS's own threads would only spin while they wait for one.
test: $(READY) .venv/validator/.installed
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/lint-imports
	$(BIN)/snakemake --lint

$(READY): envs/requirements.txt pyproject.toml .venv/pyvenv.cfg | $(UV)
	$(UV) pip install --python .venv --compile-bytecode --requirement envs/requirements.txt
	$(UV) pip install --python .venv --no-deps --no-build-isolation --editable .
	touch $@

# The tests run the RO-Crate validator from here.
.venv/validator/.installed: envs/validator.txt .venv/pyvenv.cfg | $(UV)
	$(UV) venv --clear --python .venv .venv/validator
	$(UV) pip install --python .venv/validator --requirement envs/validator.txt
	touch $@

# uv finds the interpreter of .python-version, or downloads it.
.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --clear --seed .venv

.uv/bin/uv:
	python3 -m venv .uv
	.uv/bin/python -m pip install --quiet uv==0.14.0
