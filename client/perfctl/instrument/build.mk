BUILD_PACKAGES += libpfm4-dev
TEST_PACKAGES += llvm

$(BUILD)/perfctl: $(BUILD)/libperfd.a
