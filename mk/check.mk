.PHONY: check check-agents bench lint tidy format test test-programs stage sample

PYTHON ?= /usr/bin/python3
# The tests make namespaces and a setuid copy as root, and run box itself as an ordinary user.
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo) env BOX_BUILD="$(abspath $(BUILD))" \
	PYTHONDONTWRITEBYTECODE=1
PYTEST = $(AS_ROOT) $(PYTHON) -m pytest $(if $(WORKERS),-n $(WORKERS) --dist loadfile)

C_FILES := $(wildcard base/*.[ch] helper/*.[ch] registry/*.[ch] manager/*/*.[ch] \
	manager/*/*/*.[ch] tui/*.[ch] tests/*/*.[ch] scripts/*.c)
SHELL_FILES := .ci/run $(shell grep -lE '^\#!/bin/(ba)?sh' scripts/*) $(wildcard completions/*.bash)
PYTHON_SOURCE := $(wildcard scripts/*.py tests/bench/*.py tests/probe/*.py tests/samples/*.py \
	sdk/python/box_sandbox/*.py)
FILES ?= $(filter %.c,$(C_FILES))
JOBS = -j$(shell nproc)

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) -pie -o $@ $^ -lcmocka $(TEST_LIBRARIES)

$(BUILD)/saboteur: $(BUILD)/obj/tests/harness/saboteur.o
	$(LINK) -pie -o $@ $^ -lseccomp

# Tests and benchmarks run an installed copy.
stage: all
	@rm -rf $(BUILD)/stage && mkdir $(BUILD)/stage
	@$(MAKE) --no-print-directory install DESTDIR= PREFIX="$(abspath $(BUILD))/stage" >/dev/null

test-programs: stage $(UNIT_TESTS) $(BUILD)/saboteur

# make test TESTS="tests/e2e/sandbox/test_run.py -k status"
# WORKERS=3 runs that many test files at once, each worker in namespaces of its own.
test: test-programs $(if $(TESTS),$(if $(findstring fuzz,$(TESTS)),$(FUZZ_PROGRAMS)),$(FUZZ_PROGRAMS))
	$(PYTEST) $(or $(TESTS),tests/unit tests/fuzz tests/e2e)

check:
	@scripts/install-deps build test lint fuzz
	@$(MAKE) --no-print-directory $(JOBS) lint analyze test-programs $(FUZZ_PROGRAMS)
	@$(MAKE) --no-print-directory test

check-agents:
	@scripts/install-deps build test
	@$(MAKE) --no-print-directory $(JOBS) stage
	scripts/install-agents $(BUILD)/agents
	$(PYTEST) $(or $(TESTS),tests/agents)

# make bench BENCH="helper run"
bench:
	@scripts/install-deps build test bench
	@$(MAKE) --no-print-directory $(JOBS) stage
	$(if $(filter peers network,$(or $(BENCH),network)),scripts/install-peer $(BUILD)/peer)
	cd tests && $(AS_ROOT) $(PYTHON) -m bench $(BENCH)

# After a stored format has got a new version: see docs/testing.md.
sample: stage
	cd tests && $(AS_ROOT) $(PYTHON) -m samples

format:
	clang-format -i $(C_FILES)

tidy: $(FILES:%=$(BUILD)/tidy/%.ok)

# The object stands for the file and every header that it includes.
$(BUILD)/tidy/%.c.ok: $(BUILD)/obj/%.o .clang-tidy
	@mkdir -p $(@D)
	@clang-tidy --quiet $*.c -- $(LANGUAGE) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

lint: tidy
	@clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) scripts/check_includes.py
	shellcheck $(SHELL_FILES)
	$(PYTHON) -m flake8 tests scripts sdk
	MYPYPATH=tests:sdk/python $(PYTHON) -m mypy --cache-dir $(BUILD)/mypy $(PYTHON_SOURCE)
	$(if $(MANUALS),mandoc -T lint -W warning $(MANUALS))
