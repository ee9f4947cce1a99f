ifeq ($(ARCH),x86_64)

BUILD_PACKAGES += libzydis-dev libzycore-dev

X86_TABLES := $(BUILD)/generated/x86_tables.h
GENERATED += $(X86_TABLES)

$(BUILD)/generated/x86_generator: $(wildcard bpf/x86/generator/*) include/record.h \
		$(addprefix bpf/x86/,arena.h form.h prefixes.h) bpf/window/window_end.h
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) -O2 $(filter %.c,$^) -lZydis -o $@

$(X86_TABLES): $(BUILD)/generated/x86_generator
	$< >$@

$(BUILD)/generated/software.bpf.o: $(X86_TABLES)

endif
