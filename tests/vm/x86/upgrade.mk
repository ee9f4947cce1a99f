# The previous release's package and perfctl, and a program that is built with its libperfd. They
# are built from git's history, and without that the test of upgrading skips.
RELEASE_COMMIT := 2e03b31
RELEASE := $(VM_CACHE)/release-$(RELEASE_COMMIT)

ifneq ($(shell git cat-file -t $(RELEASE_COMMIT) 2>/dev/null),)
VM_FILES += $(addprefix $(RELEASE)/released,.deb _perfctl _load)
endif

$(addprefix $(RELEASE)/released,.deb _perfctl _load) &:
	rm -rf $(RELEASE)
	mkdir -p $(RELEASE)/tree
	git archive $(RELEASE_COMMIT) | tar -x -C $(RELEASE)/tree
	cd $(RELEASE)/tree && env -u MAKEFLAGS -u BUILD -u WERROR make -s deb && \
		$(CC) -O2 -Iinclude tests/vm/x86/service_load.c build/libperfd.a -o ../released_load && \
		cp build/perfctl ../released_perfctl && cp build/perfd_*.deb ../released.deb
	rm -rf $(RELEASE)/tree
