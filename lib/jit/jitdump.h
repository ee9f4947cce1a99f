/*
 * Reads jitdump files, as Linux's tools/perf/Documentation/jitdump-specification.txt defines them.
 * They are untrusted, and usually still being written.
 *
 * A function's lines and unwind data are records of their own, which come before its code. Here
 * they are read together with it, so a function's position is that of the first of its records.
 */
#pragma once

#include "base/bytes.h"

/* A longer record is damage. */
#define JITDUMP_RECORD_MAX_BYTES (64 << 20)

struct jitdump_header {
	uint32_t size;
	uint32_t machine;   /* As in an ELF header. */
	bool counts_cycles; /* Its times are not those of a clock. */
};

struct jitdump_function {
	uint64_t time_ns;
	uint64_t address;
	uint64_t size;

	/* For a JIT_CODE_MOVE record, which has none of the fields after `old_address`. */
	bool has_moved;
	uint64_t old_address;

	const char *name;
	struct bytes code;  /* Empty in a function that has not been written whole. */
	struct bytes lines; /* For jitdump_next_line(). */
	struct bytes eh_frame;
};

struct jitdump_line {
	uint64_t address; /* Where the line's code starts. */
	uint32_t number;
	const char *file;
};

enum jitdump_result {
	JITDUMP_DAMAGED,
	JITDUMP_SHORT, /* More bytes are needed. */
	JITDUMP_BEGUN, /* More are needed, but the function's name and address are known. */
	JITDUMP_OTHER, /* A record that is no function's. */
	JITDUMP_WHOLE,
};

/* Whether a file is called as a jitdump is: jit-PID.dump. */
bool jitdump_is_path(const char *path);

/* These move @in past what they have read, unless it is cut short or damaged. */
enum jitdump_result jitdump_read_header(struct bytes *in, struct jitdump_header *ret);
enum jitdump_result jitdump_read_function(struct bytes *in, struct jitdump_function *ret);

/* What to subtract from the addresses of @function's lines. */
uint64_t jitdump_lines_bias(const struct jitdump_function *function);

/*
 * Takes the next line off a function's `lines`. @line holds the one before, or zeros, since a line
 * need not repeat its file.
 */
bool jitdump_next_line(struct bytes *lines, struct jitdump_line *line);
