# A second build, with sanitizers and coverage counters, and the suite on it.
# See docs/internals/testing.md.
.PHONY: sanitize sanitized-test

SANITIZED := $(BUILD)/sanitize
SANITIZE_CC ?= clang
# The sanitizers' runtime cannot be linked statically, and does not see into fortified calls.
SANITIZED_MAKE = $(MAKE) --no-print-directory BUILD=$(SANITIZED) PROBE=1 CC=$(SANITIZE_CC) STATIC= \
	CPPFLAGS=-U_FORTIFY_SOURCE CFLAGS='-O0 -g1 $$(INSTRUMENT)'

# TESTS and WORKERS are as for `make test`.
sanitize:
	@scripts/install-deps build test sanitize
	@$(SANITIZED_MAKE) $(JOBS) test-programs
	@$(SANITIZED_MAKE) sanitized-test

ifdef PROBE
# The probe lets one kind of pointer arithmetic go on, and makes all others fatal again.
INSTRUMENT := -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fsanitize-recover=pointer-overflow -fprofile-instr-generate -fcoverage-mapping -fprofile-update=atomic
$(BUILD)/obj/%.o: override CPPFLAGS += -mllvm -runtime-counter-relocation
$(BUILD)/obj/tests/probe/%.o $(BUILD)/obj/tests/harness/%.o: INSTRUMENT :=
$(BUILD)/saboteur: INSTRUMENT :=

$(ARCHIVE): $(BUILD)/obj/tests/probe/mount.o
$(PROGRAMS) $(UNIT_TESTS): $(BUILD)/obj/tests/probe/probe.o
$(PROGRAMS) $(UNIT_TESTS): override LDFLAGS += \
	-Wl,--wrap=setrlimit,--wrap=__ubsan_handle_pointer_overflow
$(PROGRAMS): override LDFLAGS += -Wl,--wrap=plan_helper_args
$(LIBEXEC)/box-helper: $(BUILD)/obj/tests/probe/kept.o
$(LIBEXEC)/box-helper: override LDFLAGS += -Wl,--wrap=fd_read_all

sanitized-test: AS_ROOT += PYTHONPATH=tests
sanitized-test:
	@$(AS_ROOT) rm -rf $(BUILD)/counters
	$(PYTEST) -p probe.plugin $(or $(TESTS),tests/unit tests/e2e)
endif
