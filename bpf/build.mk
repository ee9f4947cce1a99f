BUILD_PACKAGES += bpftool clang libbpf-dev

BPF_PROGRAMS := $(patsubst bpf/%.bpf.c,%,$(wildcard bpf/*.bpf.c))
BPF_CFLAGS = -target bpf -mcpu=v3 -O2 -g -std=gnu11 -DPERFD_ARCH_$(ARCH) $(INCLUDES) \
	-idirafter /usr/include/$(shell $(CLANG) -print-multiarch) \
	$(filter-out -Wmissing-prototypes,$(WARNINGS))

# The interpreter: adds to BPF_PROGRAMS' prerequisites and sets NATIVE_SOURCES for the daemon.
-include bpf/x86/build.mk

ifneq ($(ARCH),x86_64)
BPF_PROGRAMS := $(filter-out software,$(BPF_PROGRAMS))
endif

GENERATED += $(BPF_PROGRAMS:%=$(BUILD)/generated/%.skel.h)

$(BUILD)/generated/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -MD -MP -MT $@ -MF $(@:.o=.d) -c $< -o $@.full
	$(BPFTOOL) gen object $@ $@.full

$(BUILD)/generated/%.skel.h: $(BUILD)/generated/%.bpf.o
	$(BPFTOOL) gen skeleton $< name $*_bpf >$@
