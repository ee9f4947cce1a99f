ifeq ($(ARCH),x86_64)

# Real programs to unwind. Without one, its tests skip.
EXTRA_TEST_PACKAGES += golang-go linux-perf postgresql rustc

test-programs: $(BUILD)/unwinder/against_libdw

$(BUILD)/unwinder/against_libdw: $(call objects,release,tests/unwinder/against_libdw.c \
		tests/interpreter/tracee.c $(filter-out daemon/main.c,$(DAEMON_SOURCES))) $(BUILD)/shared.a
	@mkdir -p $(@D)
	$(LINK) $^ $(DAEMON_LIBS) -ldw -o $@

endif
