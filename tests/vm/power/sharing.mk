VM_SOURCES += tests/e2e/programs/rhythm.c
