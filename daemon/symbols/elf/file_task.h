/* The reader's side of naming a mapping: finds the very file that was mapped, and parses it. */
#pragma once

#include "process/code.h"
#include "reader/reader.h"
#include "reader/target.h"
#include "symbols/elf/elf_parsers.h"

/* A build id can be forged, and a stripped copy shares it, so this is what tells files apart. */
struct file_key {
	uint64_t device;
	uint64_t inode;
	uint64_t ctime_ns;
	uint64_t embedded; /* For an ELF file within that one, the offset of a mapping of it. */
};

struct file_call {
	/* The reply to READER_IDENTIFY_FILE. READER_LOAD_FILE refuses a file with another `key`. */
	struct file_key key;
	uid_t owner;
	int watch;	  /* In the request's inotify descriptor, or 0 if none could be set. */
	bool is_fleeting; /* It may well be gone as soon as its process is. */

	struct elf_facts facts; /* The reply to READER_LOAD_FILE. */

	struct target target;
	enum code_kind kind;
	bool is_foreign; /* Open `path`, as the build id will tell whether it is the right file. */
	bool still_mapped; /* In the target, at `start`. */
	uint64_t start;
	uint64_t end;
	dev_t device;
	uint64_t inode;
	uint64_t mapped_ns; /* On CLOCK_REALTIME. */
	char path[PATH_MAX];
};

/* Opens the mapped file for reading. Returns -ESTALE if the path now leads to another. */
int mapped_file_open(const struct file_call *call, struct stat *ret);

/* The same with O_PATH. */
int mapped_file_find(const struct file_call *call, struct stat *ret);

int file_identify_task(struct reader_call *call);

/*
 * The reply's file is the symbol table, then the unwind rules. Returns -ENOEXEC if the file is not
 * ELF.
 */
int file_load_task(struct reader_call *call);
