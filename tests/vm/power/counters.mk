$(VM_BIN)/count_loop: $(BUILD)/libperfd.a
