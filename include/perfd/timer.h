/*
 * Region timers on the CPU's cycle counter.
 *
 *	{ PERFD_REGION("parse"); ... }
 *
 * Totals lie in memory that perfd finds by itself, and PERFD_REPORT=exit prints them. Regions may
 * nest, overlap and run in any thread, but not in a signal handler. A child of fork() starts from
 * zero. With -DPERFD_NO_TIMERS everything here compiles to nothing, and evaluates no argument.
 */
#ifndef PERFD_TIMER_H
#define PERFD_TIMER_H

#include <stdint.h>
#include <stdio.h>

#include "counters.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A name and a location, which stay valid for the life of the process. */
struct perfd_label;

/* One pass through a region. Its fields are the library's. */
struct perfd_timer {
	const struct perfd_label *label;
	const void *thread;
	uint64_t nested_ticks;
	uint64_t start_ticks;
};

struct perfd_counted_timer {
	struct perfd_timer timer;
	const struct perfd_counters *group;
	struct perfd_snapshot before;
};

/* A region's totals over all threads. Times from min_ns on are PERFD_UNAVAILABLE if count is 0. */
struct perfd_totals {
	uint64_t count;
	uint64_t total_ns;
	uint64_t self_ns; /* Outside the regions nested in it. */
	uint64_t min_ns;
	uint64_t mean_ns;
	uint64_t p50_ns; /* Percentiles are within about 3%. */
	uint64_t p90_ns;
	uint64_t p99_ns;
	uint64_t max_ns;
};

#ifndef PERFD_NO_TIMERS

/*
 * Returns the one label for this name and location, which it copies and cuts at 255 bytes each.
 * @location may be NULL. Returns NULL if memory is short; a timer on that records nothing.
 */
const struct perfd_label *perfd_label_get(const char *name, const char *location);

void perfd_timer_start(struct perfd_timer *timer, const struct perfd_label *label);

/* Adds the pass to its region. A timer that is already stopped adds nothing. */
void perfd_timer_stop(struct perfd_timer *timer);

/* The same, and adds up what @group counts meanwhile. The calling thread must have opened it. */
void perfd_counted_timer_start(struct perfd_counted_timer *timer, const struct perfd_label *label,
			       const struct perfd_counters *group);
void perfd_counted_timer_stop(struct perfd_counted_timer *timer);

/* Returns 0, -ENOENT if no pass has begun, or -ENOMEM. It reads every region, so is not cheap. */
int perfd_timer_totals(const struct perfd_label *label, struct perfd_totals *ret);

/* Prints a table of all regions, the longest first. Returns 0 or a negative errno. */
int perfd_timer_report(FILE *stream);

/*
 * Hands the totals to perfd, as exit() does. Call it before _exit() or exec in a process that may
 * be too young for perfd to have found its memory.
 */
void perfd_timer_flush(void);

/*
 * The label for @name at this file and line. A string literal or __func__ is looked up once. Any
 * other name is looked up each time, under a lock.
 */
#define PERFD_LABEL(name) PERFD_LABEL_(name)
#define PERFD_LABEL_(name) \
	__extension__({ \
		static const struct perfd_label *perfd_kept_; \
		const char *perfd_name_ = (name); \
		const struct perfd_label *perfd_label_ = \
			__atomic_load_n(&perfd_kept_, __ATOMIC_ACQUIRE); \
		if (__builtin_expect(!perfd_label_, 0)) { \
			perfd_label_ = perfd_label_get(perfd_name_, PERFD_HERE); \
			if ((#name)[0] == '"' || perfd_name_ == &__func__[0]) \
				__atomic_store_n(&perfd_kept_, perfd_label_, __ATOMIC_RELEASE); \
		} \
		perfd_label_; \
	})

#define PERFD_SCOPE_(type, variable, ...) \
	struct type variable __attribute__((cleanup(type##_stop))); \
	type##_start(&variable, __VA_ARGS__)

/* Times the rest of the block, under a label that may have been made at run time. */
#define PERFD_REGION_LABELLED(label) PERFD_SCOPE_(perfd_timer, PERFD_UNIQUE_(__COUNTER__), label)

/* Times the rest of the block, and adds up what @group counts in it. */
#define PERFD_REGION_COUNTED(name, group) \
	PERFD_SCOPE_(perfd_counted_timer, PERFD_UNIQUE_(__COUNTER__), PERFD_LABEL(name), group)

#else

#define PERFD_IGNORE_(value) ((void)(0 ? (value) : NULL))
#define PERFD_ALWAYS_(type, value, a, b) \
	__extension__({ \
		PERFD_IGNORE_(a); \
		PERFD_IGNORE_(b); \
		(type)(value); \
	})

#define perfd_label_get(name, location) PERFD_ALWAYS_(const struct perfd_label *, 0, name, location)
#define perfd_timer_start(timer, label) (PERFD_IGNORE_(timer), PERFD_IGNORE_(label))
#define perfd_timer_stop(timer) PERFD_IGNORE_(timer)
#define perfd_counted_timer_start(timer, label, group) \
	(perfd_timer_start(timer, label), PERFD_IGNORE_(group))
#define perfd_counted_timer_stop(timer) PERFD_IGNORE_(timer)
#define perfd_timer_totals(label, ret) PERFD_ALWAYS_(int, -2 /* ENOENT */, label, ret)
#define perfd_timer_report(stream) PERFD_ALWAYS_(int, 0, stream, stream)
#define perfd_timer_flush() ((void)0)
#define PERFD_LABEL(name) perfd_label_get(name, PERFD_HERE)
#define PERFD_REGION_LABELLED(label) PERFD_IGNORE_(label)
#define PERFD_REGION_COUNTED(name, group) (PERFD_IGNORE_(name), PERFD_IGNORE_(group))

#endif

/* Times the rest of the block. */
#define PERFD_REGION(name) PERFD_REGION_LABELLED(PERFD_LABEL(name))

/* This file and line, as a location. */
#define PERFD_HERE __FILE__ ":" PERFD_LINE_(__LINE__)

#define PERFD_LINE_(line) PERFD_DIGITS_(line)
#define PERFD_DIGITS_(line) #line
#define PERFD_UNIQUE_(number) PERFD_PASTE_(number)
#define PERFD_PASTE_(number) perfd_region_##number

#ifdef __cplusplus
}
#endif

#endif
