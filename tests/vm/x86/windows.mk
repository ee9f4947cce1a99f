VM_SOURCES += tests/e2e/programs/known_mix.S tests/e2e/programs/hazards.c
VM_FLAGS_known_mix := -nostdlib -static

VM_SOURCES += tests/e2e/programs/shapes.c
VM_FLAGS_shapes := -pthread -fomit-frame-pointer -fno-optimize-sibling-calls -fno-builtin
