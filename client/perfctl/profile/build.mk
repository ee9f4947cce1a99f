BUILD_PACKAGES += libdw-dev libprotobuf-c-dev protobuf-c-compiler zlib1g-dev
TEST_PACKAGES += autofdo binutils bolt-19 clang-19 gcc-11 golang-go lld llvm-19
BENCH_PACKAGES += libclang-rt-19-dev libzstd-dev linux-perf llvm-19-dev tcl

PERFCTL_SOURCES += $(BUILD)/generated/pprof.pb-c.c
PERFCTL_LIBS += -ldw -lprotobuf-c -lz
GENERATED += $(BUILD)/generated/pprof.pb-c.h

# The benchmark's compiler is linted only where LLVM's headers, which are large, are installed.
ifneq ($(wildcard /usr/lib/llvm-19/include/llvm-c),)
$(BUILD)/tidy/tests/bench/optimize/compile.c.ok: TIDY_CFLAGS += -isystem /usr/lib/llvm-19/include
else
$(BUILD)/tidy/tests/bench/optimize/compile.c.ok: ;
endif

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: client/perfctl/formats/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<
