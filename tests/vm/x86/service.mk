VM_FILES += $(BUILD)/perfctl $(DEB) $(BUILD)/vm/installed.tar systemd/tell-systemd

$(VM_BIN)/service_load: $(BUILD)/libperfd.a

# The guests have no compiler, so they are given what `make install` puts in place.
$(BUILD)/vm/installed.tar: all $(MANUALS:%=$(BUILD)/man/%)
	rm -rf $(@:.tar=)
	$(MAKE) install PREFIX=/usr/local DESTDIR=$(abspath $(@:.tar=))
	tar -C $(@:.tar=) -cf $@ etc usr
