# The Debian package, and the checks that box installs and builds elsewhere: see docs/install.md.
.PHONY: deb check-install check-ports check-clang check-arm64

deb:
	@scripts/install-deps build deb
	scripts/build-deb $(BUILD) $(VERSION)

# make check-install SUITE=trixie
check-install:
	@scripts/install-deps roots
	$(if $(filter 0,$(shell id -u)),,sudo) tests/install/run.sh $(SUITE)

check-ports:
	@scripts/install-deps build ports
	@$(MAKE) --no-print-directory $(JOBS) check-clang check-arm64

check-clang:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/clang CC=clang all

SYSROOT := $(abspath $(BUILD))/arm64/sysroot
ARM64_CC := aarch64-linux-gnu-gcc --sysroot=$(SYSROOT)

$(SYSROOT)/complete: scripts/install-deps
	@rm -rf $(@D)
	scripts/make-sysroot $(@D) arm64 $$(scripts/install-deps --list libraries)
	@touch $@

check-arm64: $(SYSROOT)/complete
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/arm64 CC="$(ARM64_CC)" AR=aarch64-linux-gnu-ar all
