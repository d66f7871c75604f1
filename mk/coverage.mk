# Line coverage of the C source, from the counters that `make sanitize` leaves.
.PHONY: coverage coverage-report

COVERED := $(PROGRAMS:$(BUILD)/%=$(SANITIZED)/%) $(UNIT_TESTS:$(BUILD)/%=$(SANITIZED)/%)

coverage: sanitize
	@$(MAKE) --no-print-directory coverage-report

# The counters of the last run again. Each line's count is in coverage.info, in lcov's format.
coverage-report:
	@llvm-profdata merge -o $(SANITIZED)/coverage.profdata $(SANITIZED)/counters/*/*.profraw
	@llvm-cov export -format=lcov -instr-profile $(SANITIZED)/coverage.profdata \
		$(firstword $(COVERED)) $(addprefix -object ,$(COVERED)) >$(SANITIZED)/coverage.info
	@$(PYTHON) scripts/coverage.py $(SANITIZED)/coverage.info $(SOURCES) $(wildcard helper/*.c)
