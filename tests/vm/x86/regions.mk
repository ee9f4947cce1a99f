VM_SOURCES += tests/e2e/programs/regions.c
$(VM_BIN)/regions: $(BUILD)/libperfd.a
