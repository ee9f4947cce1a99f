/* The profile that the rules look at, and how they word and report what they find. */
#pragma once

#include "query/branches.h"
#include "query/selection.h"

#define NAME_SHOWN_MAX 60

struct finding {
	const char *kind;
	bool estimate;
	double cost_share; /* Of the profile's time: what it costs, or what could be gained. */
	uint64_t location; /* Of the instruction to look at, or 0. */
	char *text;
	char *command;
	char *next_step; /* Ends with `command`. */
};

struct findings {
	struct finding *items;
	size_t n;
	size_t capacity;
};

struct subject {
	struct findings *findings;
	struct profile *profile;
	const struct selection *selection;
	struct branch_list list;
	double time; /* The profile's, in the unit of stack_time(). */
	bool failed; /* Memory ran out. */
};

struct report {
	const char *kind;
	bool estimate;
	double time;
	uint64_t location;
	const char *advice; /* The start of `next_step`, before the command. */
	/* A verb of perfctl and its options, up to the first NULL. The selection is added. */
	const char *words[6];
	const char *argument; /* Or NULL. */
};

/* @format gives the finding's text. */
PRINTF(3)
void subject_report(struct subject *subject, const struct report *report, const char *format, ...);

static inline double subject_percent(const struct subject *subject, double time)
{
	return 100 * time / subject->time;
}

/* Whether @location is in code that users do not build: the kernel's, or the distribution's. */
bool subject_is_system(const struct subject *subject, uint64_t location);

struct shown {
	char text[NAME_SHOWN_MAX + sizeof("...+0x1234567812345678")];
};

/* A function's name, or else its module's, cut to fit into a sentence. */
struct shown show_label(const struct label *label);

/* The same with the offset, as perfctl's tables spell a location. */
struct shown show_location(struct subject *subject, uint64_t location);
