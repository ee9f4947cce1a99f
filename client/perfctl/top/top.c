#include "perfctl/top/top.h"

#include <curses.h>
#include <limits.h>
#include <poll.h>

#include "duration.h"
#include "perfctl/output/outline.h"
#include "perfctl/verbs.h"
#include "protocol.h"

#define STATUS_TIMEOUT_S 3
#define DELAY_MIN_MS 100
#define DEFAULT_WINDOW "10s"

/* After a fetch, top waits at least this many times as long as it took, to spare perfd. */
#define REST_FACTOR 4

static void top_deinit(struct top *top)
{
	selection_deinit(&top->selection);
	sheet_deinit(&top->sheet);
	json_object_put(top->status);
	json_object_put(top->reply);
	json_object_put(top->function);
	for (size_t i = 0; i < TOP_PAGES_MAX; i++) {
		json_object_put(top->pages[i].selected);
		free(top->pages[i].pids);
	}
}

/* Narrows @selection to the processes of one @group. The selection borrows @spare for its name. */
static void enter_group(struct selection *selection, const char *by, json_object *group,
			char spare[PATH_MAX])
{
	const char *name = field_string(group, "name") ?: "";

	/* A trailing "/." selects a cgroup without those below it, as a group has it. */
	snprintf(spare, PATH_MAX, "%s%s", name, *name && strcasecmp(by, "cgroup") == 0 ? "/." : "");
	for (enum selector i = 0; i < N_SELECTORS; i++)
		if (strcasecmp(selector_names[i], by) == 0)
			selection->values[i] = spare;
}

static void enter_process(struct selection *selection, json_object *process)
{
	selection->values[SELECT_PID] = (char *)json_object_get_string(field_get(process, "pid"));
	selection->values[SELECT_RUN] = (char *)json_object_get_string(field_get(process, "run"));
}

/*
 * perfd's `search` covers all rows, but matches only a whole pid, and no user's name. Other filters
 * are applied by the sheet, to as many rows as perfd gives.
 */
static void add_filter(struct top *top, struct call *call)
{
	const struct top_page *page = top_page(top);
	const char *filter = page->filter;
	bool searches = filter[strspn(filter, "0123456789")] &&
			(page->view == &view_processes || page->view == &view_functions);

	call_add(call, "search", searches ? filter : NULL);
	if ((*filter && !searches) || page->view == &view_stacks)
		call_add(call, "limit", "10000");
	else
		call_add(call, "limit", top->limit ?: "500");
}

static int fetch_one(struct top *top, const struct call *call, json_object **ret)
{
	int r = client_call(top->client, call, ret);

	snprintf(top->error, sizeof(top->error), "%s", client_response(top->client)->error);
	return r;
}

static bool is_same_row(const struct view *view, json_object *a, json_object *b)
{
	for (size_t i = 0; i < ARRAY_SIZE(view->key) && view->key[i]; i++)
		if (!json_object_equal(field_get(a, view->key[i]), field_get(b, view->key[i])))
			return false;
	return true;
}

/* Sets `top->function` to the present figures of the function that was @entered, if it has any. */
static void fetch_function(struct top *top, const struct selection *selection, json_object *entered)
{
	const char *name = field_string(entered, "name") ?: field_string(entered, "module");
	struct call call = { .path = view_functions.path,
			     .query = { { "search", name }, { "limit", "10000" } } };
	CLEANUP(json_object_putp) json_object *reply = NULL;
	json_object *row;

	selection_apply(selection, &call, NULL);
	client_call(top->client, &call, &reply);
	for (size_t i = 0; !top->function && (row = field_item(reply, "functions", i)); i++)
		if (is_same_row(&view_functions, row, entered))
			top->function = json_object_get(row);
}

static int fetch_page(struct top *top)
{
	json_object *process = top_entered(top, &view_processes);
	json_object *function = top_entered(top, &view_functions);
	json_object *group = top_entered(top, &view_groups);
	const struct view *view = top_page(top)->view;
	struct selection borrowed = top->selection;
	struct call call = { .path = view->path, .query = { { "sort", top_page(top)->sort } } };
	char spare[PATH_MAX];
	int r;

	if (top_listed_pids(top))
		borrowed.values[SELECT_PID] = top_listed_pids(top);
	if (group)
		enter_group(&borrowed, top->group_by, group, spare);
	if (process)
		enter_process(&borrowed, process);
	if (function) {
		call_add(&call, view == &view_stacks ? "callers" : "function",
			 field_string(function, "name") ?: "");
		call_add(&call, "module", field_string(function, "module") ?: "");
		call_add(&call, "offset", field_string(function, "offset"));
	}
	call_add(&call, "by", view == &view_groups ? top->group_by : NULL);
	add_filter(top, &call);
	selection_apply(&borrowed, &call, NULL);

	r = fetch_one(top, &call, &top->reply);
	if (r == 0 && function)
		fetch_function(top, &borrowed, function);
	if (r == 0 && view == &view_stacks && outline_add_frames(top->reply, OUTLINE_MIN_SHARE) < 0)
		snprintf(top->error, sizeof(top->error), "out of memory");
	return r;
}

static bool names_times(const struct selection *selection)
{
	return selection->values[SELECT_SINCE] || selection->values[SELECT_UNTIL];
}

struct shown top_range(const struct top *top)
{
	const char *window = top->selection.values[SELECT_WINDOW];
	struct shown shown = { "all time" };

	if (names_times(&top->selection) && !top->reply)
		return (struct shown){ "-" };
	if (names_times(&top->selection))
		return show_range(field_u64(top->reply, "since_ms"),
				  field_u64(top->reply, "until_ms"));
	if (selection_has_range(&top->selection))
		snprintf(shown.text, sizeof(shown.text), "last %s", window);
	return shown;
}

static int fetch(struct top *top)
{
	const struct call status = { .path = PERFD_PATH_STATUS, .timeout_s = STATUS_TIMEOUT_S };
	int r;

	sheet_deinit(&top->sheet);
	json_object_put(TAKE(top->status));
	json_object_put(TAKE(top->reply));
	json_object_put(TAKE(top->function));
	top->stale = false;

	r = fetch_one(top, &status, &top->status);
	if (r < 0)
		return r;
	if (!top->selection.values[SELECT_WINDOW] && !names_times(&top->selection))
		selection_set(&top->selection, SELECT_WINDOW,
			      field_get(top->status, "replay") ? "all" : DEFAULT_WINDOW);
	return fetch_page(top);
}

/* Sets the reply out for the screen as it is now, and keeps the cursor on its row and in sight. */
static void lay_out(struct top *top)
{
	struct top_page *page = top_page(top);
	unsigned self = top_entered(top, &view_functions) ? 0 : VIEW_SELF;
	struct sheet_options options = { VIEW_BAR | self | query_traits(&top->selection), COLS,
					 page->sort, page->filter };
	size_t visible = top_visible_rows(), n;

	sheet_deinit(&top->sheet);
	if (sheet_init(&top->sheet, page->view, top->reply, &options) < 0) {
		sheet_deinit(&top->sheet);
		snprintf(top->error, sizeof(top->error), "out of memory");
	}
	n = top->sheet.n_rows;

	/* A call tree can have equal rows, so the search starts where the cursor is. */
	for (size_t i = 0; i < n && page->selected; i++) {
		size_t at = (page->cursor + i) % n;

		if (is_same_row(page->view, page->selected, top->sheet.rows[at].object)) {
			page->cursor = at;
			break;
		}
	}

	page->cursor = MIN(page->cursor, n ? n - 1 : 0);
	page->scroll = MIN(page->scroll, MIN(page->cursor, n > visible ? n - visible : 0));
	if (page->cursor >= page->scroll + visible)
		page->scroll = page->cursor - visible + 1;
}

static bool terminal_is_gone(void)
{
	struct pollfd input = { .fd = STDIN_FILENO };

	return poll(&input, 1, 0) > 0;
}

static void run_loop(struct top *top, uint64_t delay_ns)
{
	uint64_t due_ns = now_ns(CLOCK_MONOTONIC) + delay_ns;

	while (!top->done && !terminal_is_gone()) {
		uint64_t time_ns = now_ns(CLOCK_MONOTONIC), fetch_ns;
		int key;

		if (top->stale || (!top->paused && time_ns >= due_ns)) {
			fetch(top);
			fetch_ns = now_ns(CLOCK_MONOTONIC) - time_ns;
			time_ns += fetch_ns;
			due_ns = time_ns + MAX(delay_ns, top->reply ? REST_FACTOR * fetch_ns : 0);
		}
		lay_out(top);
		top_draw(top);

		timeout(top->paused ? -1 : (int)((due_ns - time_ns) / NS_PER_MS) + 1);
		key = getch();
		if (key != ERR && key != KEY_RESIZE)
			top_press(top, key);
	}
}

static int run_screen(struct top *top, uint64_t delay_ns)
{
	SCREEN *screen = newterm(NULL, stdout, stdin);

	if (!screen)
		return cli_fail(
			"cannot drive a terminal of type '%s'. Set TERM, or use 'perfctl query'",
			getenv("TERM") ?: "");
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	set_escdelay(50);
	curs_set(0);
	top_set_up_colors();

	run_loop(top, delay_ns);

	endwin();
	delscreen(screen);
	return EXIT_SUCCESS;
}

static int run_top(struct invocation *invocation)
{
	CLEANUP(top_deinit)
	struct top top = {
		.group_by = invocation_option(invocation, "group-by"),
		.limit = invocation_option(invocation, "limit"),
	};
	const char *delay = invocation_option(invocation, "delay") ?: "1";
	int64_t delay_ms;
	int status;

	if (duration_parse(delay, DELAY_MIN_MS, MS_PER_HOUR, &delay_ms) < 0)
		return cli_usage(invocation,
				 "--delay is '%s', but must be from 100ms to 1h; "
				 "the units are " DURATION_UNITS,
				 delay);
	status = selection_init(&top.selection, invocation, invocation->n_arguments);
	if (status != 0)
		return status;

	top.client = invocation->client;
	top_start_over(&top);
	top.pages[0].sort = invocation_option(invocation, "sort") ?: top.pages[0].sort;
	if (fetch(&top) < 0)
		return invocation_call_failed(invocation);
	if (invocation->json || !isatty(STDOUT_FILENO) || !isatty(STDIN_FILENO) ||
	    streq(getenv("TERM") ?: "dumb", "dumb"))
		return query_show(invocation, &top.selection);
	return run_screen(&top, delay_ms * NS_PER_MS);
}

const struct verb verb_top = {
	.name = "top",
	.synopsis = "[PID...] [OPTIONS]",
	.summary = "Watch processes, functions, callers and branches live",
	.description = "Enter goes from a process to its functions, and on to their branches. Press ? for\n"
		       "the other keys. The window is 10s at first. Piped, it prints one plain table.\n",
	.examples = "  perfctl top\n"
		    "  perfctl top --group-by unit --window 1m\n",
	.options = {
		QUERY_OPTIONS,
		{ "delay", "TIME", "Time between updates (default 1s)", 'd' },
	},
	.max_arguments = INT_MAX,
	.run = run_top,
};
