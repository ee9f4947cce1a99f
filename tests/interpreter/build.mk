ifeq ($(ARCH),x86_64)

INTERPRETER_TOOLS := $(BUILD)/interpreter
interpreter_objects = $(call objects,release,$(patsubst %,tests/interpreter/%.c,$(1)))
LOADED_OBJECTS := $(call interpreter_objects,loaded) $(BUILD)/release/daemon/source/software.o
TRACED_OBJECTS := $(call interpreter_objects,native tracee)

$(INTERPRETER_TOOLS)/measure_windows: $(LOADED_OBJECTS)
$(INTERPRETER_TOOLS)/lockstep: $(TRACED_OBJECTS) $(call interpreter_objects,judge)
$(INTERPRETER_TOOLS)/rank_ends: $(TRACED_OBJECTS) $(LOADED_OBJECTS)
$(INTERPRETER_TOOLS)/single_instructions: $(TRACED_OBJECTS) $(call interpreter_objects,encodings judge)

$(INTERPRETER_TOOLS)/%: $(BUILD)/release/tests/interpreter/%.o
	@mkdir -p $(@D)
	$(LINK) $^ -lbpf -lZydis -lcmocka -o $@

endif
