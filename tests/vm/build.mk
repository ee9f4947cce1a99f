# Tests on Debian's kernels, in QEMU. docs/vm-tests.md says how to add one.

GUESTS ?= x86-6.1 x86-6.12 power-6.12
VM_CACHE ?= /var/cache/perfd-vm

VM_PACKAGES := cpio e2fsprogs lld mmdebstrap python3 qemu-system-x86 systemd
VM_TOOLS := bash coreutils curl dash findutils grep gzip jq mawk mount procps sed systemd tar \
	util-linux

# What `prepare` is asked for, by the name under which run.py finds the result.
VM_PIECE_x86-6.1 := kernel amd64 linux-image-cloud-amd64
VM_PIECE_x86-6.12 := kernel amd64 linux-image-6.12-cloud-amd64
VM_PIECE_power-6.12 := kernel ppc64el linux-image-6.12-powerpc64le
VM_PIECE_power-qemu := power-qemu
VM_PIECE_fresh-root := fresh-root
VM_PIECE_x86-root := x86-root $(VM_TOOLS) dbus systemd-sysv libbpf1 libdw1 libinih1 libjson-c5 \
	libmicrohttpd12 libncursesw6 libprotobuf-c1 libsqlite3-0 libxxhash0 libzydis4.0
VM_PIECE_power-root := power-root $(VM_TOOLS) base-files base-passwd libc6-dev libgcc-12-dev \
	$(sort $(filter %-dev,$(BUILD_PACKAGES)))

# A family's files are built by a make whose ARCH is the family's.
VM_FAMILY := $(if $(filter powerpc64le,$(ARCH)),power,x86)
VM_FAMILIES = $(sort $(foreach guest,$(GUESTS),$(firstword $(subst -, ,$(guest)))))
VM_BIN := $(BUILD)/vm/bin

# What a guest has on its PATH. A FAMILY/*.mk may add to both, and set VM_FLAGS_<program>.
VM_SOURCES := $(wildcard tests/vm/$(VM_FAMILY)/*.[cS])
VM_FILES := $(BUILD)/perfd
include $(wildcard tests/vm/$(VM_FAMILY)/*.mk)

vm_program = $(VM_BIN)/$(basename $(notdir $(1)))
VM_PROGRAMS := $(sort $(foreach source,$(VM_SOURCES),$(call vm_program,$(source))))
$(foreach source,$(VM_SOURCES),$(eval $(call vm_program,$(source)): $(source)))

.PHONY: test-vm test-fresh vm-shell vm-ready vm-files vm-files-x86 vm-files-power vm-always

test-vm: vm-ready ## Test on Debian's kernels in QEMU; GUESTS=x86-6.1 and K=word select (needs root)
	@$(PYTHON) -B tests/vm/run.py $(BUILD)/vm $(GUESTS) --select '$(K)'

vm-shell: vm-ready ## Open a shell in the first of GUESTS
	@$(PYTHON) -B tests/vm/run.py $(BUILD)/vm $(firstword $(GUESTS)) --shell

# A FRESH_ROOT of your own is kept, with the packages that were installed in it.
FRESH_ROOT ?= $(BUILD)/vm/fresh
FRESH_TARGETS ?= run test

test-fresh: ## Do `make run` and `make test` in a fresh Debian 12 root (needs root)
	@tests/install-packages git mmdebstrap
	@$(MAKE) -s $(BUILD)/vm/pieces/fresh-root
	@rm -rf --one-file-system $(BUILD)/vm/fresh
	@tests/vm/fresh $(BUILD)/vm/pieces/fresh-root/root $(FRESH_ROOT) $(FRESH_TARGETS)

vm-ready:
	@tests/install-packages $(BUILD_PACKAGES) $(DEB_PACKAGES) $(VM_PACKAGES)
	@$(MAKE) -s -j$(JOBS) $(VM_FAMILIES:%=vm-files-%) $(GUESTS:%=$(BUILD)/vm/pieces/%)

$(BUILD)/vm/pieces/%: vm-always
	$(if $(VM_PIECE_$*),,$(error There is no guest called $*))
	@mkdir -p $(@D)
	piece=$$(tests/vm/prepare $(VM_CACHE) $(VM_PIECE_$*)) && ln -sfn "$$piece" $@

vm-files-x86: $(BUILD)/vm/pieces/x86-root vm-files

vm-files-power: $(BUILD)/vm/pieces/power-root $(BUILD)/vm/pieces/power-qemu
	$(MAKE) vm-files BUILD=$(BUILD)/vm/cross VM_STAGE=$(BUILD)/vm/power ARCH=powerpc64le \
		CC='$(CLANG) --target=powerpc64le-linux-gnu --sysroot=$(abspath $<)/root' \
		CLANG='$(CLANG) -isystem $(abspath $<)/root/usr/include/powerpc64le-linux-gnu' \
		LDFLAGS=-fuse-ld=lld

VM_STAGE := $(BUILD)/vm/x86

vm-files: $(VM_FILES) $(VM_PROGRAMS)
	rm -rf $(VM_STAGE)
	mkdir -p $(VM_STAGE)/bin
	cp tests/vm/guest/main $(wildcard tests/vm/guest/*.sh tests/vm/$(VM_FAMILY)/*.sh) $(VM_STAGE)
	$(if $^,cp $^ $(VM_STAGE)/bin)

$(VM_PROGRAMS): | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) -O2 -g $(LDFLAGS) $(filter %.c %.S %.o,$^) $(filter %.a,$^) \
		$(VM_FLAGS_$(@F)) -o $@
