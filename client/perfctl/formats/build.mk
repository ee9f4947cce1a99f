PERFCTL_SOURCES += $(BUILD)/generated/propeller.pb-c.c
GENERATED += $(BUILD)/generated/propeller.pb-c.h

vpath %.proto client/perfctl/formats

TEST_PACKAGES += autofdo binutils bolt-19 clang-19 gcc-11 golang-go lld llvm-19
BENCH_PACKAGES += bolt-22 libclang-rt-19-dev librust-syn-dev libzstd-dev linux-perf llvm-19-dev \
	llvm-22 tcl

# The benchmark's compiler is linted only where LLVM's headers, which are large, are installed.
ifneq ($(wildcard /usr/lib/llvm-19/include/llvm-c),)
$(BUILD)/tidy/tests/bench/optimize/compile.c.ok: TIDY_CFLAGS += -isystem /usr/lib/llvm-19/include
else
$(BUILD)/tidy/tests/bench/optimize/compile.c.ok: ;
endif
