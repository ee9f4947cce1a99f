# What perfd and perfctl both link.

BUILD_PACKAGES += libprotobuf-c-dev libunistring-dev libxxhash-dev libzstd-dev protobuf-c-compiler \
	uthash-dev zlib1g-dev

SHARED_SOURCES := $(wildcard lib/*/*.c) $(BUILD)/generated/pprof.pb-c.c
SHARED_LIBS := -lprotobuf-c -lunistring -lz -lzstd
GENERATED += $(BUILD)/generated/pprof.pb-c.h

include lib/elf/build.mk

TESTED_SOURCES += $(SHARED_SOURCES)

$(BUILD)/shared.a: $(call objects,release,$(SHARED_SOURCES))
	rm -f $@
	$(AR) rcsT $@ $^

vpath %.proto lib/profile

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: %.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<
