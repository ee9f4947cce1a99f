VM_FILES += $(BUILD)/perfctl $(DEB)

$(VM_BIN)/service_load: $(BUILD)/libperfd.a
