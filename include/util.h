/* Scope cleanup and the few macros that the daemon, the client and the tests share. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* For comparison functions: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

#define MS_PER_S INT64_C(1000)
#define MS_PER_MINUTE (60 * MS_PER_S)
#define MS_PER_HOUR (60 * MS_PER_MINUTE)
#define MS_PER_DAY (24 * MS_PER_HOUR)

#define UID_UNKNOWN ((uid_t)-1)

#define CLEANUP(function) __attribute__((cleanup(function)))

/* Defines `destructor` + `p`, for CLEANUP(). */
#define DEFINE_CLEANUP(type, destructor) \
	static inline void destructor##p(type *object) \
	{ \
		if (*object) \
			destructor(*object); \
	}

#define EXCHANGE(variable, value) \
	({ \
		__typeof__(variable) previous_ = (variable); \
		(variable) = (value); \
		previous_; \
	})

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Hands a resource on, so that its variable's cleanup does nothing. */
#define TAKE(pointer) \
	({ \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL; \
		taken_; \
	})
#define TAKE_FD(fd) EXCHANGE(fd, -1)

static inline void freep(void *pointer)
{
	free(*(void **)pointer);
}

static inline void closep(int *fd)
{
	if (*fd >= 0)
		close(TAKE_FD(*fd));
}

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)

static inline int array_reserve(void **array, size_t *capacity, size_t n, size_t item_size)
{
	size_t grown = MAX(n, *capacity + *capacity / 2 + 4);
	void *moved;

	if (n <= *capacity)
		return 0;
	moved = reallocarray(*array, grown, item_size);
	if (!moved)
		return -ENOMEM;
	*array = moved;
	*capacity = grown;
	return 0;
}

/* Makes room for @n items in a heap array whose @capacity is a size_t. Returns 0 or -ENOMEM. */
#define RESERVE(array, capacity, n) \
	array_reserve((void **)&(array), &(capacity), n, sizeof(*(array)))

/* A copy on the heap. NULL means out of memory, even if @n is 0. */
static inline void *copy_array(const void *array, size_t n, size_t item_size)
{
	void *copy = calloc(n + 1, item_size);

	return copy && n > 0 ? memcpy(copy, array, n * item_size) : copy;
}

static inline uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline uint64_t now_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return timespec_ns(time);
}

static inline bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* Returns what follows @prefix in @text, or NULL if it does not start so. */
static inline const char *skip_prefix(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* Parses the whole of @text as a decimal number. Returns 0, -EINVAL or -ERANGE. */
static inline int parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *ret)
{
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(text, &end, 10);
	if (*text < '0' || *text > '9' || *end)
		return -EINVAL;
	if (errno || value < min || value > max)
		return -ERANGE;
	*ret = value;
	return 0;
}
