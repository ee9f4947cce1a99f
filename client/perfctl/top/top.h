/*
 * The state of `perfctl top`: a stack of pages, from groups down to one function's branches or
 * callers.
 *
 * top.c fetches the reply of the page that is shown, keys.c changes the state, and draw.c only
 * reads it. A page is narrowed by the `selected` rows of the pages that led to it. The cursor
 * follows a row's key and not its index, since rows move with every update.
 *
 * Keeping counts here was rejected: each update asks perfd again, so top agrees with the plain
 * commands.
 */
#pragma once

#include "perfctl/commands/query.h"
#include "perfctl/output/sheet.h"
#include "perfctl/output/show.h"

#define TOP_PAGES_MAX 4

struct top_page {
	const struct view *view;
	const char *sort;
	char filter[64];
	json_object *selected; /* The row that the cursor follows; NULL until it is moved. */
	size_t cursor, scroll;
	char *pids; /* If the page is about the processes that a filter left, their pids. */
};

struct top {
	struct client *client;
	struct selection selection;
	const char *group_by, *limit; /* Or NULL. */
	struct top_page pages[TOP_PAGES_MAX];
	size_t depth; /* The index of the page that is shown. */

	json_object *status;
	json_object *reply; /* NULL if the page could not be fetched, and then @error says why. */
	json_object *function; /* On a page about one function: its row, as of @reply. */
	char error[1024];
	struct sheet sheet;

	bool stale; /* The page must be fetched at once, even if paused. */
	bool paused, typing, helping, done;
};

static inline struct top_page *top_page(struct top *top)
{
	return &top->pages[top->depth];
}

/* The row of @view through which the shown page was entered; NULL if it is about all of them. */
static inline json_object *top_entered(const struct top *top, const struct view *view)
{
	for (size_t i = 0; i < top->depth; i++)
		if (top->pages[i].view == view)
			return top->pages[i].selected;
	return NULL;
}

/* The `pids` that narrow the shown page, or NULL. */
static inline char *top_listed_pids(const struct top *top)
{
	for (size_t i = 0; i <= top->depth; i++)
		if (top->pages[i].pids)
			return top->pages[i].pids;
	return NULL;
}

/* Starts again from the list of groups or of processes, as `group_by` says. */
void top_start_over(struct top *top);
void top_press(struct top *top, int key);

/* Words for the range, such as "last 10s". */
struct shown top_range(const struct top *top);

void top_set_up_colors(void);
size_t top_visible_rows(void);
void top_draw(struct top *top);
