# make            build            make check         lint and tests
# make run        open a box       make check-agents  the real agents against a mock model
# make install    see README.md    make bench         speed, as ratios to peers

VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all deps run clean

all:

include mk/build.mk mk/install.mk mk/fuzz.mk mk/check.mk mk/package.mk
include mk/analyze.mk mk/sanitize.mk mk/coverage.mk

deps:
	@scripts/install-deps build

# The packages must be there before the build starts, also under -j.
run: deps
	@$(MAKE) --no-print-directory $(JOBS) all
	$(BUILD)/bin/box $(or $(ARGS),.)

clean:
	rm -rf $(BUILD)
