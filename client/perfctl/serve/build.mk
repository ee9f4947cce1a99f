BUILD_PACKAGES += libmicrohttpd-dev
PERFCTL_LIBS += -lmicrohttpd

# The assembler embeds these, so the compiler's dependency files do not list them.
$(foreach kind,release sanitized,$(call objects,$(kind),client/perfctl/serve/web.c)): \
	$(wildcard client/web/*.html client/web/*.css client/web/*.js client/web/*.svg)
