LINT_PACKAGES := black clang-format clang-tidy flake8 git node-typescript shellcheck

tracked = $(shell git ls-files $(1))
SHELL_SCRIPTS = $(shell git grep -lE '^\#!/(usr/)?bin/(env )?(ba)?sh' -- ':!*.md' ':!*.py') \
	$(call tracked,'*.sh' '*.bash')

# The test programs that need a macro from whoever compiles them.
TIDY_CFLAGS = $(BASE_CFLAGS) -DNAME=name -DFLAG='"flag"'

.PHONY: lint lint-format lint-scripts lint-tidy

lint: ## Install the linters, and run them on all code
	@tests/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES) $(LINT_PACKAGES)
	@$(MAKE) -s -k -j$(JOBS) lint-format lint-scripts lint-tidy check-web

lint-format:
	clang-format --dry-run -Werror $(call tracked,'*.c' '*.h' '*.cc')

lint-scripts:
	shellcheck -x $(sort $(SHELL_SCRIPTS))
	black -q --check --diff -l 100 $(call tracked,'*.py')
	flake8 $(call tracked,'*.py')

lint-tidy: $(patsubst %,$(BUILD)/tidy/%.ok,$(call tracked,'*.c' 2>/dev/null))

$(BUILD)/tidy/%.bpf.c.ok: TIDY_CFLAGS = $(BPF_CFLAGS)
$(BUILD)/tidy/%.ok: % .clang-tidy | $(GENERATED)
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(TIDY_CFLAGS) >$@.log 2>&1 || { cat $@.log; false; }
	@touch $@
