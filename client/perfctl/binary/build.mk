BUILD_PACKAGES += libelf-dev libiberty-dev libzydis-dev
PERFCTL_LIBS += -lelf -liberty -lZydis
