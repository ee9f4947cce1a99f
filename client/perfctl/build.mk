BUILD_PACKAGES += libcurl4-openssl-dev libjson-c-dev libsmartcols-dev libunistring-dev
TEST_PACKAGES += python3-jsonschema python3-yaml tmux

PERFCTL_SOURCES := $(wildcard client/perfctl/*.c client/perfctl/*/*.c)
PERFCTL_LIBS := -lcurl -ljson-c -lsmartcols -lunistring -lm $(SHARED_LIBS)

# daemon/query/noise.c uses it too.
DAEMON_LIBS += -lm

# These may add to PERFCTL_SOURCES and PERFCTL_LIBS.
include $(wildcard client/perfctl/*/build.mk)

TESTED_SOURCES += $(filter-out client/perfctl/main.c,$(PERFCTL_SOURCES))
TESTED_LIBS += $(PERFCTL_LIBS)

all: $(BUILD)/perfctl

$(BUILD)/perfctl: $(call objects,release,$(PERFCTL_SOURCES)) $(BUILD)/shared.a
	$(LINK) $(filter %.o %.a,$^) $(PERFCTL_LIBS) -o $@
