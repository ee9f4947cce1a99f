BUILD_PACKAGES += libmicrohttpd-dev
PERFCTL_LIBS += -lmicrohttpd

# The assembler embeds these, so the compiler's dependency files do not list them.
$(foreach kind,release sanitized,$(call objects,$(kind),client/perfctl/serve/assets.c)): \
	$(wildcard client/web/*.html client/web/*.css client/web/*.js client/web/*.svg)

# Installing Debian's package would start a service, so the tests use an unpacked copy. Without one
# they skip.
ifeq ($(shell command -v prometheus),)
test-programs: $(BUILD)/prometheus
endif

$(BUILD)/prometheus:
	-rm -rf $@.part && mkdir -p $@.part && (cd $@.part && apt-get -qq download prometheus && \
		dpkg-deb -x prometheus_*.deb .) && mv $@.part/usr/bin $@
	@rm -rf $@.part
