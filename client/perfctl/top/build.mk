BUILD_PACKAGES += libncurses-dev
PERFCTL_LIBS += -lncursesw -ltinfo
