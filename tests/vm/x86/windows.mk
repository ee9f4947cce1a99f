VM_SOURCES += tests/e2e/programs/known_mix.S tests/e2e/programs/hazards.c
VM_FLAGS_known_mix := -nostdlib -static

VM_SOURCES += tests/e2e/programs/shapes.c
VM_FLAGS_shapes := -pthread -fomit-frame-pointer -fno-optimize-sibling-calls -fno-builtin

VM_SOURCES += tests/e2e/programs/kernel_load.c
VM_FILES += $(BUILD)/interpreter/check_kernel_windows

# The module is built for each guest's kernel, and named for it: test_driver-6.12.ko.
VM_FILES += $(patsubst x86-%,$(VM_BIN)/test_driver-%.ko,$(filter x86-%,$(GUESTS)))

$(VM_BIN)/test_driver-%.ko: tests/vm/x86/driver/test_driver.c $(BUILD)/vm/pieces/x86-%
	@rm -rf $(basename $@) && mkdir -p $(basename $@) && cp $< $(basename $@)
	@echo 'obj-m := test_driver.o' >$(basename $@)/Kbuild
	@env -i PATH="$$PATH" make -s -C $(BUILD)/vm/pieces/x86-$*/headers \
		M=$(abspath $(basename $@)) CONFIG_DEBUG_INFO_BTF_MODULES= modules
	@cp $(basename $@)/test_driver.ko $@

# clang-tidy has no kernel headers.
$(BUILD)/tidy/tests/vm/x86/driver/test_driver.c.ok: ;

MINUTES ?= 60

.PHONY: soak-vm

soak-vm: vm-ready ## Sample the kernel in QEMU at the highest rate, for MINUTES=60 (needs root)
	@$(PYTHON) -B tests/vm/run.py $(BUILD)/vm $(filter x86-%,$(GUESTS)) --soak $(MINUTES)
