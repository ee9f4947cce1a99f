BUILD_PACKAGES += libdebuginfod-dev libdw-dev libzydis-dev
TEST_PACKAGES += debuginfod elfutils iproute2 mold xz-utils
PERFCTL_LIBS += -lZydis -ldw
