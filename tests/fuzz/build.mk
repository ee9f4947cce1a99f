FUZZ_PACKAGES := libclang-rt-dev xz-utils
FUZZ_CFLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))

# A short pass with a fixed seed, unless FUZZ_SECONDS asks for a search.
FUZZ_LENGTH = $(if $(FUZZ_SECONDS),-max_total_time=$(FUZZ_SECONDS),-seed=1 -runs=20000 -max_total_time=8)

.PHONY: fuzz

fuzz: ## Run each fuzzer briefly, or for FUZZ_SECONDS; K=word selects some
	@tests/install-packages $(BUILD_PACKAGES) $(FUZZ_PACKAGES) libcmocka-dev
	@$(MAKE) -s -j$(JOBS) $(foreach name,$(FUZZERS),$(if $(findstring $(or $(K),$(name)),$(name)),fuzz-$(name)))

$(BUILD)/fuzzed/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CLANG) $(BASE_CFLAGS) $(FUZZ_CFLAGS) -fsanitize=fuzzer-no-link -Wno-missing-prototypes \
		-MD -MP -c $< -o $@

$(BUILD)/fuzzed/tested.a: $(call objects,fuzzed,$(TESTED_SOURCES) $(UNIT_HELPERS))
	rm -f $@
	$(AR) rcsT $@ $^

$(BUILD)/fuzz/%: $(BUILD)/fuzzed/tests/fuzz/fuzz_%.o $(BUILD)/fuzzed/tested.a
	@mkdir -p $(@D)
	$(CLANG) $(FUZZ_CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -Wl,--as-needed $^ $(TESTED_LIBS) -lcmocka -o $@

# An ELF file to start from, which has a build id, a PLT and mangled names.
$(BUILD)/fuzz/elf.corpus/plugin.so: tests/e2e/programs/plugin.c
	@mkdir -p $(@D)
	$(CC) -shared -fPIC -fno-builtin -DNAME=_ZN1a1bEl -Wl,-z,noseparate-code,-z,norelro $< -o $@
fuzz-elf: $(BUILD)/fuzz/elf.corpus/plugin.so

# The same when it is stripped, with a debug link and its symbols in .gnu_debugdata.
$(BUILD)/fuzz/elf.corpus/stripped.so: $(BUILD)/fuzz/elf.corpus/plugin.so
	xz --check=none -c $< >$@.xz
	objcopy -S --add-gnu-debuglink=$< --add-section .gnu_debugdata=$@.xz $< $@
fuzz-elf: $(BUILD)/fuzz/elf.corpus/stripped.so

$(BUILD)/fuzz/unwind.corpus/eh_frame: $(BUILD)/fuzz/elf.corpus/plugin.so
	@mkdir -p $(@D)
	objcopy -O binary --only-section .eh_frame $< $@
fuzz-unwind: $(BUILD)/fuzz/unwind.corpus/eh_frame

fuzz-%: $(BUILD)/fuzz/%
	@mkdir -p $<.corpus
	ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=512 $< $(FUZZ_LENGTH) \
		-timeout=20 -malloc_limit_mb=-1 -artifact_prefix=$<- $<.corpus \
		$(wildcard tests/fuzz/seeds/$*) >$<.log 2>&1 || { tail -n 60 $<.log; false; }
	echo "fuzz $*: $$(tail -n 1 $<.log)"
