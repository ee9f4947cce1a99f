/*
 * Names for generated code, written as a perf map that perfd and Linux perf read.
 *
 * Nothing is written unless the environment has PERFD_MAP=1 or PERFD_MAP=side, or the program
 * calls perfd_map_set_mode(). Every call is safe across threads and fork(), holds no descriptor
 * afterwards, and returns 0 or a negative errno.
 */
#ifndef PERFD_MAP_H
#define PERFD_MAP_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum perfd_map_mode {
	PERFD_MAP_OFF,
	/* /tmp/perf-PID.map, which perfd and perf both read. */
	PERFD_MAP_ON,
	/* /tmp/perf-PID.libperfd.map, for when V8 overwrites perf-PID.map. Only perfd reads it. */
	PERFD_MAP_SIDE
};

/* Overrides the environment. */
int perfd_map_set_mode(enum perfd_map_mode mode);

/* Whether entries are written, so that a caller can skip building names. */
int perfd_map_enabled(void);

/*
 * Names @size bytes at @code, replacing any earlier name. Control characters become spaces, and a
 * name is cut at about 4,000 bytes. A size of 0 writes nothing. Fails with -ELOOP or -EPERM if
 * the map's path is a symlink, or anything but a plain file of this user's.
 */
int perfd_map_add(const void *code, size_t size, const char *name);

/* Says that code was freed, so that perfd does not give its name to whatever comes next. */
int perfd_map_retire(const void *code, size_t size);

/* Follows a code generator through its buffer. One thread may use it at a time. */
struct perfd_map_generator {
	const void *mark;
	const char *suffix;
};

/* Sets the mark to @start. @suffix, if not NULL, ends every name; it is not copied. */
void perfd_map_begin(struct perfd_map_generator *generator, const void *start, const char *suffix);

/* Names everything from the mark to @end, and moves the mark there. A NULL @name only moves it. */
int perfd_map_mark(struct perfd_map_generator *generator, const void *end, const char *name);

#ifdef __cplusplus
}
#endif

#endif
