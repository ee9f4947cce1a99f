BUILD_PACKAGES += libbpf-dev libdw-dev libinih-dev libjson-c-dev liblz4-dev libmicrohttpd-dev \
	libseccomp-dev libsqlite3-dev libsystemd-dev libunistring-dev

DAEMON_SOURCES := $(wildcard daemon/*.c daemon/*/*.c daemon/*/*/*.c) $(NATIVE_SOURCES)
DAEMON_LIBS := -lbpf -linih -ljson-c -llz4 -lmicrohttpd -lseccomp -lsystemd -lsqlite3 \
	-lunistring $(SHARED_LIBS)

TESTED_SOURCES += $(filter-out daemon/main.c,$(DAEMON_SOURCES))
TESTED_LIBS += $(DAEMON_LIBS)

all: $(BUILD)/perfd

$(BUILD)/perfd: $(call objects,release,$(DAEMON_SOURCES)) $(BUILD)/shared.a
	$(LINK) $^ $(DAEMON_LIBS) -o $@
