#include <curses.h>
#include <stddef.h>

#include "perfctl/top/top.h"

#define ESCAPE 27
#define DELETE 127

static void select_row(struct top *top, json_object *row)
{
	json_object_put(EXCHANGE(top_page(top)->selected, json_object_get(row)));
}

static void open_page(struct top *top, const struct view *view)
{
	select_row(top, NULL);
	free(top_page(top)->pids);
	*top_page(top) = (struct top_page){ .view = view, .sort = view->sorts[0] };
	top->stale = true;
}

void top_start_over(struct top *top)
{
	top->depth = 0;
	open_page(top, top->group_by ? &view_groups : &view_processes);
}

static void move_by(struct top *top, long rows)
{
	struct top_page *page = top_page(top);

	if (top->sheet.n_rows == 0)
		return;
	page->cursor = MAX(0, MIN((long)page->cursor + rows, (long)top->sheet.n_rows - 1));
	select_row(top, top->sheet.rows[page->cursor].object);
}

static void move_by_screens(struct top *top, long screens)
{
	move_by(top, screens * (long)top_visible_rows());
}

static bool has_pages_below(const struct top_page *page)
{
	return page->view != &view_branches && page->view != &view_stacks;
}

static const struct view *view_below(const struct view *view)
{
	if (view == &view_groups)
		return &view_processes;
	return view == &view_processes ? &view_functions : &view_branches;
}

static void enter(struct top *top, long unused)
{
	const struct top_page *page = top_page(top);

	move_by(top, 0);
	if (top->sheet.n_rows == 0 || !has_pages_below(page) ||
	    (page->view == &view_groups && !field_string(page->selected, "name") &&
	     strcasecmp(top->group_by, "uid") == 0)) {
		beep();
		return;
	}
	top->depth++;
	open_page(top, view_below(page->view));
}

/* The pids of the listed processes, as the API takes them, to be freed; or NULL. */
static char *list_pids(const struct sheet *sheet)
{
	char *text = NULL;
	size_t size;
	FILE *out = sheet->n_rows > 0 ? open_memstream(&text, &size) : NULL;

	if (!out)
		return NULL;
	for (size_t i = 0; i < sheet->n_rows; i++)
		fprintf(out, "%s%ju", i ? "," : "",
			(uintmax_t)field_u64(sheet->rows[i].object, "pid"));
	fclose(out);
	return text;
}

/* Opens the functions of all the rows of a list. The API cannot select several groups. */
static void open_all_functions(struct top *top, long unused)
{
	const struct top_page *page = top_page(top);
	bool lists_processes = page->view == &view_processes;
	char *pids = lists_processes && *page->filter ? list_pids(&top->sheet) : NULL;

	if (!pids && (*page->filter || (!lists_processes && page->view != &view_groups))) {
		beep();
		return;
	}
	select_row(top, NULL);
	top->depth++;
	open_page(top, &view_functions);
	top_page(top)->pids = pids;
}

/* Opens the call tree of the row under the cursor; for a function, upward. */
static void open_stacks(struct top *top, long unused)
{
	size_t depth = top->depth;

	enter(top, 0);
	if (top->depth > depth)
		open_page(top, &view_stacks);
}

static void leave(struct top *top, long clear_filter_first)
{
	if (clear_filter_first && *top_page(top)->filter)
		*top_page(top)->filter = '\0';
	else if (top->depth > 0)
		top->depth--;
	top->stale = true;
}

/* The neighbour of @current among @choices, which end with NULL and wrap around. */
static const char *cycle(const char *const *choices, const char *current, long step)
{
	long n = 0, index = 0;

	for (; choices[n]; n++)
		if (streq(choices[n], current))
			index = n + step;
	return n ? choices[(index + n) % n] : current;
}

static void change_sort(struct top *top, long step)
{
	struct top_page *page = top_page(top);

	page->sort = cycle(page->view->sorts, page->sort, step);
	if (page->view != &view_branches && streq(page->sort ?: "", "unpredictable") &&
	    !(view_traits(top->reply) & VIEW_MISS_COSTS))
		page->sort = cycle(page->view->sorts, page->sort, step);
	page->cursor = 0;
	select_row(top, NULL);
	top->stale = true;
}

static void change_window(struct top *top, long step)
{
	static const char *const windows[] = { "10s", "1m", "10m", "1h", "all", "2s", NULL };

	selection_set(&top->selection, SELECT_WINDOW,
		      cycle(windows, top->selection.values[SELECT_WINDOW] ?: "", step));
	selection_set(&top->selection, SELECT_SINCE, NULL);
	selection_set(&top->selection, SELECT_UNTIL, NULL);
	top->stale = true;
}

static void change_grouping(struct top *top, long step)
{
	static const char *const keys[] = { "",		 "comm", "uid",	   "cgroup", "unit",
					    "container", "pod",	 "thread", NULL };
	const char *key = cycle(keys, top->group_by ?: "", step);

	top->group_by = *key ? key : NULL;
	top_start_over(top);
}

static void toggle(struct top *top, long offset)
{
	bool *flag = (bool *)((char *)top + offset);

	*flag = !*flag;
}

static const struct binding {
	int keys[4];
	void (*act)(struct top *top, long argument);
	long argument;
} bindings[] = {
	{ { KEY_UP, 'k' }, move_by, -1 },
	{ { KEY_DOWN, 'j' }, move_by, 1 },
	{ { KEY_PPAGE }, move_by_screens, -1 },
	{ { KEY_NPAGE }, move_by_screens, 1 },
	{ { KEY_HOME }, move_by, -INT16_MAX },
	{ { KEY_END }, move_by, INT16_MAX },
	{ { '\n', KEY_ENTER, KEY_RIGHT }, enter, 0 },
	{ { KEY_LEFT, KEY_BACKSPACE, DELETE }, leave, false },
	{ { ESCAPE }, leave, true },
	{ { '>', 's', KEY_F(6) }, change_sort, 1 },
	{ { '<' }, change_sort, -1 },
	{ { 'f' }, open_all_functions, 0 },
	{ { 'c' }, open_stacks, 0 },
	{ { 'w' }, change_window, 1 },
	{ { 'g' }, change_grouping, 1 },
	{ { '/', '\\', KEY_F(3), KEY_F(4) }, toggle, offsetof(struct top, typing) },
	{ { 'p', 'Z', ' ' }, toggle, offsetof(struct top, paused) },
	{ { '?', 'h', KEY_F(1) }, toggle, offsetof(struct top, helping) },
	{ { 'q', KEY_F(10) }, toggle, offsetof(struct top, done) },
};

/* Returns false for a key that is not for the filter, such as an arrow. */
static bool type_filter(struct top *top, int key)
{
	struct top_page *page = top_page(top);
	size_t length = strlen(page->filter);

	if (key == '\n' || key == KEY_ENTER || key == ESCAPE) {
		top->typing = false;
		length = key == ESCAPE ? 0 : length;
	} else if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
		while (length > 0 && (page->filter[--length] & 0xc0) == 0x80)
			;
	} else if (key < ' ' || key > UINT8_MAX) {
		return false;
	} else if (length + 1 < sizeof(page->filter)) {
		page->filter[length++] = (char)key;
	}
	page->filter[length] = '\0';
	top->stale = !top->paused;
	return true;
}

void top_press(struct top *top, int key)
{
	if (key == 0 || EXCHANGE(top->helping, false) || (top->typing && type_filter(top, key)))
		return;
	for (const struct binding *b = bindings; b < bindings + ARRAY_SIZE(bindings); b++)
		for (size_t i = 0; i < ARRAY_SIZE(b->keys); i++)
			if (b->keys[i] == key)
				b->act(top, b->argument);
}
