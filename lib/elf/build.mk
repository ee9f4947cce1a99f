# The one reader of ELF files. lib/build.mk builds its sources with the rest of lib/.

BUILD_PACKAGES += libelf-dev libiberty-dev liblzma-dev libzstd-dev zlib1g-dev
SHARED_LIBS += -lelf -liberty -llzma
