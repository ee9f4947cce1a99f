ifeq ($(ARCH),x86_64)

# The programs whose code and whose runs the interpreter is checked against.
TEST_PACKAGES += libssl3 lua5.4 nodejs sqlite3 zstd
BENCH_PACKAGES += binutils bzip2 default-jdk-headless valgrind

INTERPRETER_TOOLS := $(BUILD)/interpreter
interpreter_objects = $(call objects,release,$(patsubst %,tests/interpreter/%.c,$(1)))
LOADED_OBJECTS := $(call interpreter_objects,loaded) \
	$(call objects,release,daemon/base/log.c \
		$(addprefix daemon/source/live/,kernel_windows.c machine.c software.c tsc.c))
TRACED_OBJECTS := $(call interpreter_objects,native tracee)
WORKLOADS = $(PYTHON) -B tests/interpreter/workloads.py

.PHONY: test-lockstep rank-ends

test-lockstep: $(INTERPRETER_TOOLS)/lockstep ## Compare a million windows with the CPU; takes long
	$(WORKLOADS) lockstep $(BUILD) $(K)

rank-ends: $(INTERPRETER_TOOLS)/rank_ends ## Rank why windows end early; K=lua selects a program
	$(WORKLOADS) rank $(BUILD) $(K)

test-programs: $(addprefix $(INTERPRETER_TOOLS)/,against_zydis check_kernel_windows lockstep \
	measure_windows rank_ends same_windows single_instructions)
bench-programs: $(INTERPRETER_TOOLS)/pauses

$(INTERPRETER_TOOLS)/against_zydis: $(call interpreter_objects,native encodings)
$(INTERPRETER_TOOLS)/check_kernel_windows: $(LOADED_OBJECTS) $(call interpreter_objects,kernel_text)
$(INTERPRETER_TOOLS)/lockstep: $(TRACED_OBJECTS) $(call interpreter_objects,judge replica)
$(INTERPRETER_TOOLS)/measure_windows: $(LOADED_OBJECTS)
$(INTERPRETER_TOOLS)/rank_ends: $(TRACED_OBJECTS) $(LOADED_OBJECTS)
$(INTERPRETER_TOOLS)/same_windows: $(TRACED_OBJECTS) $(LOADED_OBJECTS)
$(INTERPRETER_TOOLS)/single_instructions: $(TRACED_OBJECTS) \
	$(call interpreter_objects,encodings judge)

$(INTERPRETER_TOOLS)/%: $(BUILD)/release/tests/interpreter/%.o
	@mkdir -p $(@D)
	$(LINK) $^ -lbpf -lelf -lZydis -o $@

$(BUILD)/fuzz/x86: $(call objects,fuzzed,tests/interpreter/native.c)

endif
