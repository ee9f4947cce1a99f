/*
 * The reader's side of following a process's perf maps: finds them, decides whether to trust them,
 * and parses what is new. It keeps no state and no descriptor between calls.
 */
#pragma once

#include "symbols/elf/file_task.h"
#include "symbols/jit/map_parser.h"

#define MAP_FILES_MAX 32
#define MAP_NAME_SIZE 128

enum map_state {
	MAP_ABSENT,
	MAP_IN_USE,
	MAP_SYMLINK,
	MAP_NOT_REGULAR,
	MAP_WRONG_OWNER,
	MAP_LEFTOVER,
	MAP_TOO_LARGE,
	MAP_UNREADABLE,
	MAP_NO_ROOM,
	MAP_HANGING,
};

struct map_file {
	char name[MAP_NAME_SIZE]; /* In the target's /tmp, unless one of these two is set. */
	bool is_dump;
	bool is_uploaded;
	enum map_state state;
	uint64_t not_before_ns; /* A file older than this was left by an earlier program. */

	/* As it was last seen. Times here are on CLOCK_REALTIME. */
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t mtime_ns;
	uint64_t n_hashed; /* `hash` stands for this many bytes at its start. */
	uint64_t hash;
	bool unfinished; /* A chunk of it has been read, and more is waiting. */
	struct map_progress progress;
};

/* The payload of READER_FOLLOW_MAPS, both ways. */
struct map_follow {
	struct target target;
	pid_t inner_pid;
	uint64_t not_before_ns;	  /* For the files that this call discovers. */
	bool look_for_side_files; /* List /tmp, unless its mtime is still `folder_mtime_ns`. */
	uint64_t folder_mtime_ns;

	/* Files are looked at from `cursor` on, until one has something new. */
	uint32_t cursor;
	bool parsed;	/* The reply's descriptor holds the new entries of files[cursor]. */
	bool restarted; /* That file was rewritten, so its earlier entries are void. */
	uint32_t n_files;
	struct file_call dump; /* How to open the jitdump, if `files` has one. */
	struct map_file files[MAP_FILES_MAX];
};

size_t map_follow_size(const struct map_follow *follow);
void map_file_set_name(struct map_file *file, pid_t inner_pid);

int map_follow_task(struct reader_call *call);

/* READER_LOAD_MAP parses a struct map_chunk of the request's file. */
int map_load_task(struct reader_call *call);
