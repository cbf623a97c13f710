# make instances   write the C++ library to build/instances
# make compile     build it with hipcc; choose instances with SELECT='--where dtype=bf16 ...'
# make inductor    build the ck4inductor wheel into dist
# make test        the quick tests, which need no CK download
# make test-tree   the tests on the pinned CK tree; test-toolchain, lint and bench check the rest
#
# CK_DIR names a CK tree other than the pinned one, and ARCH another GPU.

PYTHON ?= python3
ARCH ?= gfx942
SELECT ?=
TORCH ?= newest
BIN := .venv/bin

# Paths reach the commands through the environment, where a space or a `$` means nothing.
override CK_DIR := $(value CK_DIR)
export CK_DIR ARCH
CHOICE = --arch "$$ARCH" $(SELECT)

.PHONY: instances compile inductor inductor-sweep verify verify-layers verify-derived emulate-examples
.PHONY: verdicts hit-rates gradient-hit-rates judge-derived examples confirm operations no-crash same-code prebuilt-layers
.PHONY: estimates verify-experts expert-speeds verify-gradients test test-tree test-wide test-toolchain test-rocm7 test-torch lint bench clean

instances: .venv/.run
	$(BIN)/ck-gen generate $(CHOICE) -o build/instances

compile: .venv/.run
	$(BIN)/ck-gen compile $(CHOICE) -o build/compiled

inductor: .venv/.run
	$(BIN)/ck-gen inductor $(ARCH:%=--arch %) -o dist

inductor-sweep: .venv/.torch
	$(BIN)/python -m tools.inductor_sweep

prebuilt-layers: .venv/.torch
	$(BIN)/python -m tools.prebuilt_layers

verify: .venv/.dev
	$(BIN)/python -m tools.verify_sample $(GPUS)

verify-layers: .venv/.dev
	$(BIN)/python -m tools.verify_layers

verify-gradients: .venv/.dev
	$(BIN)/python -m tools.verify_gradients "$$ARCH"

verify-derived: .venv/.dev
	$(BIN)/python -m tools.verify_derived

judge-derived: .venv/.dev
	$(BIN)/python -m tools.judge_derived "$$ARCH" $(TABLES)

emulate-examples: .venv/.dev
	$(BIN)/python -m tools.emulate_examples

verdicts: .venv/.dev
	$(BIN)/python -m tools.verdicts $(BATCHES)

hit-rates: .venv/.dev
	$(BIN)/python -m tools.rank_convolutions "$$WINNERS"

gradient-hit-rates: .venv/.dev
	$(BIN)/python -m tools.rank_gradients "$$WINNERS" $(SAMPLE)

verify-experts: .venv/.dev
	$(BIN)/python -m tools.verify_experts $(PARTS)

estimates: .venv/.dev
	$(BIN)/python -m tools.check_estimates "$$CONFIGS" "$$TIMES"

expert-speeds: .venv/.dev
	$(BIN)/python -m tools.rank_experts "$$TIMES"

confirm: .venv/.dev
	$(BIN)/python -m tools.confirm_registrations "$$ARCH" $(TREES)

operations: .venv/.dev
	$(BIN)/python -m tools.compile_operations "$$ARCH"

examples: .venv/.dev
	$(BIN)/python -m tools.read_examples

no-crash: .venv/.dev
	$(BIN)/python -m tools.provoke_crash 500

same-code: .venv/.dev
	$(BIN)/python -m tools.same_code

test: .venv/.dev
	$(BIN)/pytest -n 2

test-tree: .venv/.dev
	$(BIN)/pytest -n 2 -m 'pinned_tree and not toolchain and not wide' --durations 10

test-wide: .venv/.torch
	$(BIN)/pytest -n 2 -m wide

test-toolchain: .venv/.torch
	$(BIN)/pytest -n 2 -m 'toolchain and not wide' --dist loadfile --durations 10

# These two install what keeps changing, so CI depends on neither.
test-rocm7: .venv/.torch
	.ci/toolchain/with-rocm7 $(BIN)/pytest -n 2 -m toolchain --dist loadfile
	.ci/toolchain/with-rocm7 $(BIN)/python -m tools.verify_sample --few
	CLANG=23 .ci/toolchain/with-rocm7 $(BIN)/python -m tools.verify_sample --few
	CLANG=23 .ci/toolchain/with-rocm7 $(BIN)/pytest -m toolchain tests/inductor -k sample_of_cases

test-torch: build/torch-$(TORCH)/.installed
	build/torch-$(TORCH)/bin/pytest -m toolchain tests/inductor

build/torch-%/.installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --upgrade --editable '.[dev]' torch$(if $(filter newest,$*),,==$*)
	touch $@

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: .venv/.torch
	$(BIN)/python -m benchmarks

clean:
	rm -rf build/instances build/compiled dist

.venv/.run: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: .venv/.run
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv/.torch: .venv/.dev
	$(BIN)/pip install --quiet torch==2.13.0
	touch $@
