# Each folder describes itself in a build.mk. This file holds what they share. `make help` lists
# the targets.

VERSION := 0.2.0

BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
ARCH ?= $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
JOBS ?= $(shell nproc)

WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wshadow \
	-Wmissing-prototypes $(if $(WERROR),-Werror)
INCLUDES := -Iinclude -Ilib -Idaemon -Ibpf -Iclient -isystem $(BUILD)/generated
BASE_CFLAGS = -std=gnu11 -D_GNU_SOURCE -DPERFD_VERSION='"$(VERSION)"' $(INCLUDES) $(WARNINGS)
HARDENING := -fstack-protector-strong -D_FORTIFY_SOURCE=2
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed,-z,relro,-z,now

# What the build.mk files add to.
BUILD_PACKAGES := gcc libc6-dev # Debian packages that `make` needs,
TEST_PACKAGES :=                # that `make test` also needs,
EXTRA_TEST_PACKAGES :=          # that more tests need, which skip without them,
BENCH_PACKAGES :=               # and that `make bench` needs beyond those.
GENERATED :=                    # Headers that must exist before any C file is compiled.
TESTED_SOURCES :=               # Sources that unit tests and fuzzers may link,
TESTED_LIBS :=                  # and the libraries that those need.

objects = $(patsubst %.c,$(BUILD)/$(1)/%.o,$(2))

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean help install uninstall

all: ## Build perfd, perfctl and libperfd.a

include $(wildcard bpf/build.mk lib/build.mk daemon/build.mk client/*/build.mk systemd/build.mk)
include tests/build.mk tests/lint.mk $(wildcard tests/*/build.mk)

$(BUILD)/release/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/sanitized/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(SANITIZE) -MD -MP -c $< -o $@

install: ## Install under PREFIX, below DESTDIR if given
uninstall: ## Remove what `make install` installed

clean: ## Remove the build folder
	rm -rf $(BUILD)

help: ## List these targets
	@grep -hE '^[a-z-]+:.*## ' $(filter-out %.d,$(MAKEFILE_LIST)) | \
		awk -F ':.*## ' '{ printf "%-16s %s\n", $$1, $$2 }'

-include $(shell find $(addprefix $(BUILD)/,release sanitized generated fuzzed) -name '*.d' 2>/dev/null)
