VM_SOURCES += tests/e2e/programs/fork_storm.c tests/e2e/programs/rhythm.c
VM_FLAGS_load_hardware := -lbpf
VM_FILES += $(BUILD)/perfctl

$(VM_BIN)/load_hardware: $(BUILD)/generated/hardware.skel.h
