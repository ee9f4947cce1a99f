# What perfd and perfctl both link.

BUILD_PACKAGES += libxxhash-dev libzstd-dev uthash-dev

SHARED_SOURCES := $(wildcard lib/*/*.c)
SHARED_LIBS := -lzstd

TESTED_SOURCES += $(SHARED_SOURCES)

$(BUILD)/shared.a: $(call objects,release,$(SHARED_SOURCES))
	rm -f $@
	$(AR) rcsT $@ $^
