VM_SOURCES += tests/e2e/programs/fork_storm.c
VM_FLAGS_load_hardware := -lbpf
VM_FILES += $(BUILD)/perfctl

$(VM_BIN)/load_hardware: $(BUILD)/generated/hardware.skel.h
