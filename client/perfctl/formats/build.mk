PERFCTL_SOURCES += $(BUILD)/generated/propeller.pb-c.c
GENERATED += $(BUILD)/generated/propeller.pb-c.h

vpath %.proto client/perfctl/formats
