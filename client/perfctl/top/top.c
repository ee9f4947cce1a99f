#include "perfctl/top/top.h"

#include <curses.h>
#include <poll.h>

#include "perfctl/verbs.h"
#include "protocol.h"

#define CALL_TIMEOUT_S 3
#define DEFAULT_WINDOW "10s"

static void top_deinit(struct top *top)
{
	sheet_deinit(&top->sheet);
	json_object_put(top->status);
	json_object_put(top->reply);
	for (size_t i = 0; i < TOP_PAGES_MAX; i++)
		json_object_put(top->pages[i].selected);
}

/* Narrows @query to the processes of one @group. */
static void enter_group(struct query *query, json_object *group)
{
	const char *by = TAKE(query->group_by);
	const char **filter = streq(by, "comm")	    ? &query->comm
			      : streq(by, "uid")    ? &query->uid
			      : streq(by, "cgroup") ? &query->cgroup
						    : &query->unit;

	*filter = field_string(group, "name");
}

static struct call page_call(struct top *top)
{
	json_object *process = top_entered(top, &view_processes);
	json_object *function = top_entered(top, &view_functions);
	json_object *group = top_entered(top, &view_groups);
	const struct top_page *page = top_page(top);
	struct query query = top->query;

	/* The filter is applied here, so it needs all the rows that perfd will give. */
	query.limit = *page->filter ? "10000" : query.limit ?: "500";
	query.sort = page->sort;
	if (process)
		return (struct call){
			.path = page->view->path,
			.id = json_object_get_string(field_get(process, "pid")),
			.query = {
				{ "sort", query.sort },
				{ "limit", query.limit },
				{ "function", function ? field_string(function, "name") ?: "" : NULL },
				{ "module", function ? field_string(function, "module") ?: "" : NULL },
			},
		};
	if (group)
		enter_group(&query, group);
	return query_call(&query);
}

static int fetch_one(struct top *top, struct call call, json_object **ret)
{
	int r;

	call.timeout_s = CALL_TIMEOUT_S;
	r = client_call(top->client, &call, ret);
	snprintf(top->error, sizeof(top->error), "%s", client_response(top->client)->error);
	return r;
}

static int fetch(struct top *top)
{
	int r;

	sheet_deinit(&top->sheet);
	json_object_put(TAKE(top->status));
	json_object_put(TAKE(top->reply));
	top->stale = false;

	r = fetch_one(top, (struct call){ .path = PERFD_PATH_STATUS }, &top->status);
	if (r < 0)
		return r;
	if (!top->query.window)
		top->query.window = field_get(top->status, "replay") ? "all" : DEFAULT_WINDOW;
	return fetch_one(top, page_call(top), &top->reply);
}

static bool is_same_row(const struct view *view, json_object *a, json_object *b)
{
	for (size_t i = 0; i < ARRAY_SIZE(view->key); i++)
		if (!json_object_equal(field_get(a, view->key[i]), field_get(b, view->key[i])))
			return false;
	return true;
}

/* Sets the reply out for the screen as it is now, and keeps the cursor on its row and in sight. */
static void lay_out(struct top *top)
{
	struct top_page *page = top_page(top);
	struct sheet_options options = { VIEW_BAR | query_traits(&top->query), COLS, page->sort,
					 page->filter };
	size_t visible = top_visible_rows(), n;

	sheet_deinit(&top->sheet);
	if (sheet_init(&top->sheet, page->view, top->reply, &options) < 0) {
		sheet_deinit(&top->sheet);
		snprintf(top->error, sizeof(top->error), "out of memory");
	}
	n = top->sheet.n_rows;
	for (size_t i = 0; i < n && page->selected; i++)
		if (is_same_row(page->view, page->selected, top->sheet.rows[i].object))
			page->cursor = i;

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
		uint64_t time_ns = now_ns(CLOCK_MONOTONIC);
		int key;

		if (top->stale || (!top->paused && time_ns >= due_ns)) {
			fetch(top);
			time_ns = now_ns(CLOCK_MONOTONIC);
			due_ns = time_ns + delay_ns;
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
	CLEANUP(top_deinit) struct top top = { .client = invocation->client };
	const char *delay = invocation_option(invocation, "delay") ?: "1";
	int status = query_init(&top.query, invocation);
	char *end;
	double delay_s = strtod(delay, &end);

	if (status != 0)
		return status;
	if ((*end && !streq(end, "s")) || !(delay_s >= 0.1 && delay_s <= 3600))
		return cli_usage(invocation, "--delay is 0.1 to 3600 seconds, not '%s'", delay);

	top_start_over(&top);
	top.pages[0].sort = top.query.sort ?: top.pages[0].sort;
	if (fetch(&top) < 0)
		return invocation_call_failed(invocation);
	if (invocation->json || !isatty(STDOUT_FILENO) || !isatty(STDIN_FILENO) ||
	    streq(getenv("TERM") ?: "dumb", "dumb"))
		return query_show(invocation, &top.query);
	return run_screen(&top, (uint64_t)(delay_s * NS_PER_S));
}

const struct verb verb_top = {
	.name = "top",
	.summary = "Watch processes, functions and branches live",
	.description = "Enter goes from a process to its functions, and on to their branches. Press ? for\n"
		       "the other keys. The window is 10s at first. Piped, it prints one plain table.\n",
	.examples = "  perfctl top\n"
		    "  perfctl top --group-by unit --window 1m\n",
	.options = {
		QUERY_OPTIONS,
		{ "delay", "SECONDS", "Time between updates (default 1)", 'd' },
	},
	.run = run_top,
};
