# Installation: programs, units, configuration, manual pages, completion, and the Debian package.

BUILD_PACKAGES += scdoc
TEST_PACKAGES += bash-completion git man-db systemd
DEB_PACKAGES := dpkg-dev

# systemd looks under these prefixes only. An installation under any other stays within it.
SYSTEM_PREFIX := $(filter /usr /usr/local,$(PREFIX:%/=%))
SYSCONFDIR ?= $(if $(SYSTEM_PREFIX),,$(PREFIX))/etc
CONFIG_FILE := $(SYSCONFDIR)/perfd/perfd.conf
CONFIG_OPTION := $(if $(filter-out /etc,$(SYSCONFDIR)), --config $(CONFIG_FILE))
THIS_SYSTEM := $(if $(DESTDIR),,$(SYSTEM_PREFIX))

UNITS := $(notdir $(wildcard systemd/*.service systemd/*.socket))
MANUALS := perfctl.1 perfd.conf.5 perfd.8

# Each is MODE:SOURCE:DESTINATION, with the destination under PREFIX.
SERVICE_FILES := 755:$(BUILD)/perfd:bin/perfd 755:$(BUILD)/perfctl:bin/perfctl \
	644:systemd/perfd.sysusers:lib/sysusers.d/perfd.conf \
	$(foreach unit,$(UNITS),644:systemd/$(unit):lib/systemd/system/$(unit)) \
	$(foreach name,perfd perfctl, \
		644:systemd/completion.bash:share/bash-completion/completions/$(name)) \
	$(foreach page,$(MANUALS), \
		644:$(BUILD)/man/$(page):share/man/man$(subst .,,$(suffix $(page)))/$(page)) \
	644:systemd/debian/copyright:share/doc/perfd/copyright \
	$(foreach page,$(wildcard README.md CHANGELOG.md docs/*.* docs/*/*.*),644:$(page):share/doc/perfd/$(page))

service_field = $(word $(1),$(subst :, ,$(2)))
service_target = '$(DESTDIR)$(PREFIX)/$(call service_field,3,$(1))'

define service_install
@install -D -m $(call service_field,1,$(1)) $(call service_field,2,$(1)) $(call service_target,$(1))

endef

.PHONY: install-service uninstall-service deb

install: install-service
uninstall: uninstall-service

install-service: $(foreach file,$(SERVICE_FILES),$(call service_field,2,$(file)))
	$(foreach file,$(SERVICE_FILES),$(call service_install,$(file)))
	@cd '$(DESTDIR)$(PREFIX)/lib/systemd/system' && sed -i -E $(UNITS) \
		-e 's|=/usr/bin/perfd|&$(CONFIG_OPTION)|' -e 's|=/usr/bin/perf|=$(PREFIX)/bin/perf|'
	@[ -e '$(DESTDIR)$(CONFIG_FILE)' ] || [ -L '$(DESTDIR)$(CONFIG_FILE)' ] || \
		install -D -m 644 systemd/perfd.conf '$(DESTDIR)$(CONFIG_FILE)'
	@$(if $(THIS_SYSTEM),systemd/tell-systemd installed $(UNITS))

uninstall-service:
	@$(if $(THIS_SYSTEM),systemd/tell-systemd removing $(UNITS))
	@rm -f $(foreach file,$(SERVICE_FILES),$(call service_target,$(file)))
	@if cmp -s systemd/perfd.conf '$(DESTDIR)$(CONFIG_FILE)'; then rm '$(DESTDIR)$(CONFIG_FILE)'; \
	elif [ -e '$(DESTDIR)$(CONFIG_FILE)' ]; then echo 'Kept your $(DESTDIR)$(CONFIG_FILE)'; fi
	@find '$(DESTDIR)$(SYSCONFDIR)/perfd' '$(DESTDIR)$(PREFIX)/share/doc/perfd' \
		-type d -empty -delete 2>/dev/null || true
	@$(if $(THIS_SYSTEM),systemd/tell-systemd removed)

$(BUILD)/man/perfctl.1: $(BUILD)/perfctl
$(BUILD)/man/perfd.8: $(BUILD)/perfd
$(BUILD)/man/perfd.conf.5: systemd/perfd.conf

$(BUILD)/man/%: systemd/man/%.scd systemd/man/expand $(wildcard systemd/man/*.awk)
	@mkdir -p $(@D)
	systemd/man/expand $(BUILD) <$< >$@.scd
	scdoc <$@.scd >$@

DEB := $(BUILD)/perfd_$(VERSION)_$(shell dpkg --print-architecture 2>/dev/null).deb

deb: ## Install what is missing, and build a Debian package in the build folder
	@tests/install-packages $(BUILD_PACKAGES) $(DEB_PACKAGES)
	@$(MAKE) -s -j$(JOBS) $(DEB)
	@echo $(DEB)

# What `install` builds is made first, so that a parallel make does not build it twice.
$(DEB): all $(MANUALS:%=$(BUILD)/man/%)
	rm -rf $(BUILD)/deb
	umask 022 && $(MAKE) install PREFIX=/usr SYSCONFDIR=/etc DESTDIR=$(abspath $(BUILD))/deb/debian/tmp
	systemd/debian/package $(BUILD)/deb $(VERSION) $@
