# Static analysis of all C, one file at a time, so that only what has changed is read again.
.PHONY: analyze analyze-gcc analyze-cppcheck

ANALYZE_CC ?= gcc
ANALYZER := -O0 -fanalyzer -Werror
CPPCHECK := cppcheck --quiet --error-exitcode=1 --enable=warning,performance,portability \
	--inline-suppr --std=c11 --library=posix --library=gnu --template=gcc -D__GNUC__ \
	$(filter -D% -I%,$(LANGUAGE))

analyze: analyze-gcc analyze-cppcheck
analyze-gcc: $(FILES:%=$(BUILD)/analyze/%.gcc)
analyze-cppcheck: $(FILES:%=$(BUILD)/analyze/%.cppcheck)

# The object stands for the file and every header that it includes.
$(BUILD)/analyze/%.c.gcc: $(BUILD)/obj/%.o mk/analyze.mk
	@mkdir -p $(@D)
	$(call BRIEFLY,ANALYZE) $(ANALYZE_CC) $(LANGUAGE) $(ANALYZER) -S -o /dev/null $*.c
	@touch $@

$(BUILD)/analyze/%.c.cppcheck: $(BUILD)/obj/%.o mk/analyze.mk
	@mkdir -p $(@D)
	$(call BRIEFLY,CPPCHECK) $(CPPCHECK) $*.c
	@touch $@
