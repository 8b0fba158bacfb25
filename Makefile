PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Tests run in a process for each core, so libraries must not start threads of their own.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1

FLINK_VERSION := 1.20.3
FLINK := build/flink-$(FLINK_VERSION)
FLINK_TESTS := tests/pipelines/runners/flink
RANKS_TESTS := tests/training/ranks
MEDIA_TESTS := tests/pipelines/media

.PHONY: setup demo test test-ranks test-media test-flink lint

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m pipelines.curate.preload
	touch $@

demo: setup
	$(BIN)/fodder demo

test: setup
	$(ONE_THREAD) $(BIN)/pytest --quiet --numprocesses auto --maxprocesses 8 --dist loadfile \
		$(addprefix --ignore=,$(RANKS_TESTS) $(MEDIA_TESTS) $(FLINK_TESTS))

test-ranks: setup
	$(ONE_THREAD) $(BIN)/pytest --quiet $(RANKS_TESTS)

test-media: setup
	$(ONE_THREAD) $(BIN)/pytest --quiet $(MEDIA_TESTS)

# Needs Java. The runner fetches Beam's job server by itself.
test-flink: setup $(FLINK)
	$(ONE_THREAD) FODDER_TEST_FLINK=$(FLINK)/pyflink $(BIN)/pytest --quiet $(FLINK_TESTS)

# These packages carry Flink's distribution. They pin another Beam, so they stay out of .venv.
$(FLINK): | $(INSTALLED)
	rm -rf $@.part
	$(BIN)/python -m pip install --quiet --no-deps --no-compile --target $@.part \
		apache-flink==$(FLINK_VERSION) apache-flink-libraries==$(FLINK_VERSION)
	mv $@.part $@

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
