BENCH_PACKAGES += bpftrace linux-perf

BENCHMARKS := $(wildcard tests/bench/bench_*.py)

.PHONY: bench bench-programs

bench: ## Run the benchmarks, on a quiet machine; K=word selects some (needs root)
	@tests/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES) $(EXTRA_TEST_PACKAGES) \
		$(BENCH_PACKAGES)
	@$(MAKE) -s -j$(JOBS) bench-programs
	@set -e; for benchmark in $(foreach path,$(BENCHMARKS),$(if $(findstring $(or $(K),$(path)),$(path)),$(path))); do \
		printf '\n== %s\n' $$benchmark; \
		PERFD_BUILD=$(abspath $(BUILD)) $(PYTHON) -B $$benchmark; \
	done

bench-programs: test-programs $(BUILD)/bench/pipeline $(BUILD)/bench/sample_pause

$(BUILD)/bench/pipeline: $(call objects,release,tests/bench/pipeline.c \
		$(filter-out daemon/main.c,$(DAEMON_SOURCES))) $(BUILD)/shared.a
	@mkdir -p $(@D)
	$(LINK) $^ $(DAEMON_LIBS) -o $@

$(BUILD)/bench/sample_pause: $(call objects,release,tests/bench/sample_pause.c)
	@mkdir -p $(@D)
	$(LINK) $^ -o $@

bench-programs: $(BUILD)/bench/slowed $(BUILD)/bench/week

$(BUILD)/bench/slowed $(BUILD)/bench/week: $(BUILD)/bench/%: $(BUILD)/release/tests/bench/%.o \
		$(call objects,release,tests/unit/made_store.c \
		$(filter-out daemon/main.c,$(DAEMON_SOURCES))) $(BUILD)/shared.a
	@mkdir -p $(@D)
	$(LINK) $^ $(DAEMON_LIBS) -o $@
