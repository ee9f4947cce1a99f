TEST_PACKAGES += libc6-dev-arm64-cross linux-perf pkgconf

LIBPERFD_SOURCES := $(wildcard client/libperfd/*.c lib/regions/*.c)
LIBPERFD_HEADERS := $(wildcard include/perfd/*.h)
TESTED_SOURCES += $(filter client/%,$(LIBPERFD_SOURCES))

.PHONY: install-libperfd uninstall-libperfd

all: $(BUILD)/libperfd.a
install: install-libperfd
uninstall: uninstall-libperfd

# Position-independent, so that it can go into a shared library too.
$(call objects,release,$(LIBPERFD_SOURCES)): BASE_CFLAGS += -fPIC -fno-semantic-interposition

$(BUILD)/libperfd.a: $(call objects,release,$(LIBPERFD_SOURCES))
	rm -f $@
	$(AR) rcs $@ $^

install-libperfd: $(BUILD)/libperfd.a
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/include/perfd' $(LIBPERFD_HEADERS)
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/lib' $<
	sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@VERSION@|$(VERSION)|' client/libperfd/perfd.pc.in | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(PREFIX)/lib/pkgconfig/perfd.pc'

uninstall-libperfd:
	rm -f $(foreach file,$(LIBPERFD_HEADERS) lib/libperfd.a lib/pkgconfig/perfd.pc,\
		'$(DESTDIR)$(PREFIX)/$(file)')
	rmdir '$(DESTDIR)$(PREFIX)/include/perfd' 2>/dev/null || true
