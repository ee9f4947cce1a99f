/*
 * Which file a mapping is of, without asking a reader again for each of a thousand processes.
 *
 * A mapping gives a device and an inode, but a file can be overwritten in place, and a deleted
 * one's number is reused at once. So the reader that identifies a file also sets an inotify watch
 * on it, which holds no mount. Until that watch reports a change, the numbers mean the same file.
 * Where changes can go unreported, as on NFS, only mappings from before the reader looked are sure.
 */
#pragma once

#include <systemd/sd-event.h>

#include "base/hash.h"
#include "process/code.h"
#include "symbols/elf/file_task.h"

struct known_files {
	struct known_file *by_inode;
	struct known_file *by_watch;
	sd_event_source *source; /* NULL if there is no inotify. */
	uint64_t read_ns;	 /* All changes before this have been taken in. */
	uint64_t n_changes;
};

void known_files_init(struct known_files *files, sd_event *event);
void known_files_deinit(struct known_files *files);

/* For READER_IDENTIFY_FILE, or -1. */
int known_files_inotify(const struct known_files *files);

/* The time and the count of changes when a READER_IDENTIFY_FILE was sent. */
struct known_moment {
	uint64_t time_ns;
	uint64_t n_changes;
};

struct known_moment known_files_now(struct known_files *files);

/* Takes in a reader's @reply about @code, and the watch in it. */
void known_files_add(struct known_files *files, const struct code *code,
		     const struct file_call *reply, struct known_moment asked);

/* Gives the key of @code's file, if that is certain. @mapped_ns is on CLOCK_REALTIME. */
bool known_files_find(struct known_files *files, const struct code *code, uint64_t mapped_ns,
		      struct file_key *ret);

/* Forgets the files that @is_needed refuses. */
void known_files_tidy(struct known_files *files,
		      bool (*is_needed)(const struct file_key *key, bool has_changed,
					void *context),
		      void *context);
