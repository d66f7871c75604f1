# libFuzzer targets for the code that parses what a box sends. The tests run each briefly.
.PHONY: fuzz

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 30
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZ_ARCHIVE := $(BUILD)/fuzz/libbox.a
FUZZ_PROGRAMS := $(FUZZ_NAMES:%=$(BUILD)/fuzz/%)

$(BUILD)/fuzz/obj/%.o: %.c
	@mkdir -p $(@D)
	$(call BRIEFLY,CC) $(FUZZ_CC) $(LANGUAGE) $(WARNINGS) $(FUZZ_FLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/fuzz/obj/manager/profiles/builtin.o: $(BUILD)/generated/builtin.inc
$(BUILD)/fuzz/obj/manager/session/sandbox.o: $(BUILD)/generated/filter.inc

$(FUZZ_ARCHIVE): $(patsubst %.c,$(BUILD)/fuzz/obj/%.o,$(filter-out %/main.c tui/%,$(SOURCES)))
	@rm -f $@
	$(call BRIEFLY,AR) $(AR) qcs $@ $^

$(FUZZ_PROGRAMS): $(BUILD)/fuzz/%: $(BUILD)/fuzz/obj/tests/fuzz/fuzz_%.o $(FUZZ_ARCHIVE)
	$(call BRIEFLY,LD) $(FUZZ_CC) $(FUZZ_FLAGS) -o $@ $^ -lcjson $(NETTLE) -lhttp_parser -larchive

# make fuzz FUZZ=http FUZZ_SECONDS=600
# What it learns, and any input that fails, stays in the build folder. See test_fuzz.py for setarch.
fuzz:
	@scripts/install-deps build fuzz
	@$(MAKE) --no-print-directory $(JOBS) $(FUZZ_PROGRAMS)
	@set -e; for name in $(or $(FUZZ),$(FUZZ_NAMES)); do \
		echo "Fuzzing $$name for $(FUZZ_SECONDS) s"; \
		mkdir -p $(BUILD)/fuzz/corpus/$$name; \
		setarch -R $(BUILD)/fuzz/$$name -max_total_time=$(FUZZ_SECONDS) -verbosity=0 \
			-print_final_stats=1 -artifact_prefix=$(BUILD)/fuzz/$$name- \
			$(BUILD)/fuzz/corpus/$$name tests/fuzz/seeds/$$name; \
	done

-include $(wildcard $(BUILD)/fuzz/obj/*/*.d $(BUILD)/fuzz/obj/*/*/*.d)
