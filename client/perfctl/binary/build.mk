BUILD_PACKAGES += libzydis-dev
PERFCTL_LIBS += -lZydis
