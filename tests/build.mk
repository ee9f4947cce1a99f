TEST_PACKAGES += curl default-jdk-headless g++ lld mount nodejs gzip libcmocka-dev procps \
	python3-pytest python3-pytest-xdist util-linux

PYTHON ?= /usr/bin/python3
PYTEST = PERFD_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m pytest -o cache_dir=$(abspath $(BUILD))/pytest -q -rs

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_HELPERS := $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c))

.PHONY: run test test-extras test-programs test-unit test-e2e

run: ## Install what is missing, build, and show perfd at work (needs root)
	@tests/install-packages $(BUILD_PACKAGES)
	@$(MAKE) -s -j$(JOBS) all
	@tests/demo $(BUILD)

test: ## Install what is missing, then run the unit and end-to-end tests (needs root)
	@tests/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@$(MAKE) -s -j$(JOBS) test-programs $(UNIT_TESTS)
	@$(MAKE) -s test-unit test-e2e

test-extras: ## Install the large programs without which some tests skip (needs root)
	@tests/install-packages $(EXTRA_TEST_PACKAGES)

# Whatever the end-to-end tests run from the build folder.
test-programs: all

test-unit: $(UNIT_TESTS) ## Run the unit tests, under ASan and UBSan
	@set -e; for test in $^; do $$test; done

# Each test's daemon samples the whole machine, so more than two files at a time gain little.
# Samples are random, so a test that fails is shown, and then gets one more try by itself.
test-e2e: test-programs ## Run the end-to-end tests; K=word selects some
	$(PYTEST) --cache-clear -n 2 --dist loadfile tests/e2e $(if $(K),-k '$(K)') || \
		{ test $$? = 1 && $(PYTEST) --last-failed tests/e2e $(if $(K),-k '$(K)'); }

$(BUILD)/sanitized/tested.a: $(call objects,sanitized,$(TESTED_SOURCES) $(UNIT_HELPERS))
	rm -f $@
	$(AR) rcsT $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/tested.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -Wl,--as-needed $^ $(TESTED_LIBS) -lcmocka -o $@
