BUILD_PACKAGES += libdebuginfod-dev libzydis-dev
TEST_PACKAGES += debuginfod elfutils iproute2 mold xz-utils
PERFCTL_LIBS += -lZydis
