ifeq ($(ARCH),x86_64)

test-programs: $(BUILD)/predictor/kernels

# Its addresses are fixed, and its indirect calls are hidden from the compiler.
$(BUILD)/predictor/kernels: $(wildcard tests/predictor/*.[ch])
	@mkdir -p $(@D)
	$(CC) -O2 -g -fno-pie -no-pie -mno-red-zone $(filter %.c,$^) -lm -o $@

endif
