#include <curses.h>

#include "perfctl/function.h"
#include "perfctl/output/mix.h"
#include "perfctl/output/show.h"
#include "perfctl/top/top.h"

enum {
	LINE_STATUS,
	LINE_BAR,
	LINE_LEGEND,
	LINE_PLACE,
	LINE_TITLES,
	LINE_FIRST_ROW
};

/* Colour pairs 1 to N_MIX_CLASSES belong to the classes of the mix. */
enum {
	PAIR_TITLES = N_MIX_CLASSES + 1,
	PAIR_CURSOR
};

static const struct {
	const char *name;
	char symbol; /* Tells the classes apart without colour. */
	short color;
} classes[N_MIX_CLASSES] = {
	[MIX_COND] = { "COND", '|', COLOR_GREEN },  [MIX_JUMP] = { "JUMP", '=', COLOR_CYAN },
	[MIX_CALL] = { "CALL", '#', COLOR_YELLOW }, [MIX_IND] = { "IND", '*', COLOR_RED },
	[MIX_RET] = { "RET", '<', COLOR_MAGENTA },  [MIX_OTHER] = { "other", '.', COLOR_BLUE },
};

static const char *const help[] = {
	"Up Down j k     Move; also PgUp, PgDn, Home and End",
	"Enter Right     Open: group, process, function, branches",
	"Esc Left        Go back",
	"f               The functions of all these processes together",
	"c               The call tree of a group or process; a function's callers",
	"/ F4            Filter by name or pid; Enter keeps the filter, Esc clears it",
	"< > s F6        Change the sort order",
	"w               Change the window of time",
	"g               Group by comm, uid, cgroup, unit, container, pod or thread",
	"p Space         Pause",
	"q F10           Quit",
	"",
	"CPU             Time on a CPU within the window; 100% is one CPU",
	"SAMPLES         For a process, those in user code; KERNEL has the others",
	"SHARE TOTAL     A function's share of the samples; with all that it calls",
	"BRANCHES        Taken branches that the samples saw",
	"MIX             Conditional, direct jump, direct call, indirect, return",
	"TAKEN           How often the instruction, when reached, went to this target",
	"MISS            Mispredicted, where the hardware measures it",
	"EST.MISS .LOSS  Estimates: of mispredictions, and of the time that they cost",
	"-               Not measured",
	"Press any key to go back.",
};

void top_set_up_colors(void)
{
	const char *no_color = getenv("NO_COLOR");

	if ((no_color && *no_color) || !has_colors() || start_color() == ERR)
		return;
	use_default_colors();
	for (int i = 0; i < N_MIX_CLASSES; i++)
		init_pair(i + 1, classes[i].color, -1);
	init_pair(PAIR_TITLES, COLOR_BLACK, COLOR_GREEN);
	init_pair(PAIR_CURSOR, COLOR_BLACK, COLOR_CYAN);
}

static attr_t color(int pair, attr_t otherwise)
{
	return COLOR_PAIRS > 0 ? COLOR_PAIR(pair) : otherwise;
}

size_t top_visible_rows(void)
{
	return MAX(1, LINES - LINE_FIRST_ROW - 2);
}

/* A place on a line. Text that would pass the screen's edge is shortened, and never wraps. */
struct pen {
	int y, x;
};

PRINTF(3) static void put(struct pen *pen, attr_t attributes, const char *format, ...)
{
	CLEANUP(freep) char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = show_vtext(format, arguments);
	va_end(arguments);
	if (!text)
		return;
	attrset(attributes);
	mvaddstr(pen->y, pen->x, show_fit(safe_text(text), COLS - pen->x));
	attrset(A_NORMAL);
	pen->x += show_width(text);
}

static void put_cell(struct pen *pen, attr_t attributes, const struct sheet *sheet, size_t column,
		     const char *text)
{
	int width = sheet->widths[column], end = pen->x + width;

	if (sheet->columns[column]->style == LISTING_NUMBER)
		pen->x = end - show_width(text);
	put(pen, attributes, "%s", text);
	pen->x = end + 1;
}

static void put_bar(struct pen pen, json_object *branches, int width, attr_t attributes)
{
	int cells[N_MIX_CLASSES];

	mix_divide(branches, MAX(0, width), cells);
	for (int i = 0; i < N_MIX_CLASSES; i++) {
		mvhline(pen.y, pen.x, classes[i].symbol | (attributes ?: color(i + 1, A_NORMAL)),
			cells[i]);
		pen.x += cells[i];
	}
}

static void draw_status(const struct top *top)
{
	json_object *status = top->status;
	struct pen pen = { LINE_STATUS, 0 };

	put(&pen, A_BOLD, "perfd ");
	if (top->paused)
		put(&pen, A_REVERSE, "PAUSED");
	if (!status) {
		put(&pen, A_BOLD, " not connected; trying again");
		return;
	}
	put(&pen, A_NORMAL, " %s", field_string(status, "source") ?: "-");
	if (!field_get(status, "replay"))
		put(&pen, A_NORMAL, ", %s Hz on %s",
		    show_count(field_number(status, "effective_frequency_hz")).text,
		    show_counted(field_number(status, "cpus"), "CPU", "CPUs").text);
	put(&pen, A_NORMAL, ", %s, %s lost", show_samples(field_number(status, "samples")).text,
	    show_count(field_number(status, "lost_samples")).text);
	if (field_bool(status, "throttled"))
		put(&pen, A_BOLD, ", throttled");
}

static void draw_mix(json_object *branches)
{
	struct pen bar = { LINE_BAR, 0 }, legend = { LINE_LEGEND, 7 };

	if (!mix_is_measured(branches))
		return;
	put(&bar, A_NORMAL, "Mix   [");
	put_bar(bar, branches, COLS - bar.x - 1, 0);
	mvaddch(LINE_BAR, COLS - 1, ']');
	for (int i = 0; i < N_MIX_CLASSES; i++) {
		double count = mix_class_count(branches, i);

		if (i == MIX_OTHER && count == 0)
			continue;
		put(&legend, color(i + 1, A_BOLD), "%c%s", classes[i].symbol, classes[i].name);
		put(&legend, A_NORMAL, " %s ", show_percent(count, mix_typed(branches)).text);
	}
}

/* What the page is about, to be freed. */
static char *describe_subject(const struct top *top)
{
	json_object *group = top_entered(top, &view_groups);
	json_object *process = top_entered(top, &view_processes);
	json_object *function = top_entered(top, &view_functions);

	if (function)
		return function_spell(function);
	if (process)
		return show_text("%s (pid %s)", field_string(process, "comm") ?: "[unknown]",
				 show_number(field_number(process, "pid")).text);
	if (top_listed_pids(top))
		return show_text("pid %s", top_listed_pids(top));
	if (group)
		return show_text("%s %s", top->group_by,
				 field_string(group, "name") ?: SELECTION_NONE);
	return NULL;
}

static const char *describe_rows(struct top *top)
{
	const struct view *view = top_page(top)->view;

	if (view == &view_stacks)
		return top_entered(top, &view_functions) ? "Callers" : "Call tree";
	if (view == &view_branches)
		return "Branches";
	return view == &view_functions ? "Functions" : "Processes";
}

static void draw_place(struct top *top)
{
	const struct top_page *page = top_page(top);
	CLEANUP(freep) char *subject = describe_subject(top);
	CLEANUP(freep)
	char *order = show_text("%s%s%s", top_range(top).text, page->sort ? ", by " : "",
				page->sort ?: "");
	struct pen pen = { LINE_PLACE, 0 };
	char place[1024];

	if (page->view == &view_groups)
		snprintf(place, sizeof(place), "Processes by %s", top->group_by);
	else
		snprintf(place, sizeof(place), "%s%s%s", describe_rows(top), subject ? " of " : "",
			 subject ?: "");
	put(&pen, A_BOLD, "%s", show_fit(place, MAX(20, COLS - show_width(order ?: "") - 2)));
	put(&pen, A_NORMAL, ", %s", order ?: "");
}

static void draw_titles(const struct sheet *sheet, const char *sort)
{
	attr_t plain = color(PAIR_TITLES, A_UNDERLINE);
	struct pen pen = { LINE_TITLES, 0 };

	mvhline(pen.y, 0, ' ' | plain, COLS);
	for (size_t i = 0; i < sheet->n_columns; i++) {
		const struct view_column *column = sheet->columns[i];
		bool sorted = column->sort && sort && streq(column->sort, sort);

		put_cell(&pen, sorted ? color(PAIR_CURSOR, plain | A_BOLD) : plain, sheet, i,
			 column->title);
	}
}

static void draw_row(const struct sheet *sheet, const struct sheet_row *row, int y, bool selected)
{
	attr_t cursor = selected ? color(PAIR_CURSOR, A_REVERSE) : A_NORMAL;
	struct pen pen = { y, 0 };

	mvhline(y, 0, ' ' | cursor, COLS);
	for (size_t i = 0; i < sheet->n_columns; i++) {
		if (sheet->columns[i]->needs & VIEW_BAR)
			put_bar(pen, field_get(row->object, "branches"), sheet->widths[i], cursor);
		put_cell(&pen, cursor, sheet, i, row->cells[i]);
	}
}

/* Wraps at spaces, so that a command that the message suggests can be read whole. */
static void draw_message(char *text)
{
	struct pen pen = { LINE_FIRST_ROW + 1, 1 };

	while (text) {
		const char *word = strsep(&text, " ");

		if (pen.x > 1 && pen.x + show_width(word) >= COLS)
			pen = (struct pen){ pen.y + 1, 1 };
		put(&pen, A_NORMAL, "%s ", word);
	}
}

static void draw_rows(struct top *top)
{
	const struct top_page *page = top_page(top);
	const struct sheet *sheet = &top->sheet;
	char message[sizeof(top->error)] = "Nothing has been sampled here yet.";

	for (size_t i = page->scroll; i < MIN(sheet->n_rows, page->scroll + top_visible_rows());
	     i++)
		draw_row(sheet, &sheet->rows[i], LINE_FIRST_ROW + (int)(i - page->scroll),
			 i == page->cursor);
	if (sheet->n_rows > 0)
		return;
	if (*top->error)
		memcpy(message, top->error, sizeof(message));
	else if (*page->filter)
		snprintf(message, sizeof(message), "Nothing matches the filter.");
	draw_message(message);
}

/*
 * There is room for one note. `partial` matters more than `hint`, except for `folded`, which is the
 * normal state of a busy machine.
 */
static void draw_note(const struct top *top)
{
	const char *note = NULL, *folded = NULL;
	json_object *gap;
	attr_t weight;

	for (size_t i = 0; !note && (gap = field_item(top->reply, "partial", i)); i++)
		if (streq(field_string(gap, "reason") ?: "", "folded"))
			folded = field_string(gap, "message");
		else
			note = field_string(gap, "message");
	note = note ?: field_string(top->reply, "hint");
	weight = note ? A_BOLD : A_DIM;
	note = note ?: folded;
	if (note && LINES - 2 > LINE_FIRST_ROW)
		put(&(struct pen){ LINES - 2, 0 }, weight, "%s", note);
}

static void draw_keys(struct top *top)
{
	static const char *const keys[][2] = {
		{ "?", "Help" },   { "Enter", "Open" }, { "c", "Calls" },
		{ "Esc", "Back" }, { "/", "Filter" },	{ "s", "Sort" },
		{ "w", "Window" }, { "g", "Group" },	{ "q", "Quit" },
	};
	const char *filter = top_page(top)->filter;
	struct pen pen = { LINES - 1, 0 };

	move(pen.y, 0);
	clrtoeol();
	if (top->typing || *filter) {
		put(&pen, A_BOLD, "Filter: %s%s", filter, top->typing ? "_" : "");
		put(&pen, A_NORMAL, "  (%sEsc clears it)", top->typing ? "Enter keeps it, " : "");
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		put(&pen, A_BOLD, "%s", keys[i][0]);
		put(&pen, color(PAIR_CURSOR, A_REVERSE), " %s", keys[i][1]);
		pen.x++;
	}
}

void top_draw(struct top *top)
{
	erase();
	if (top->helping) {
		put(&(struct pen){ 0, 0 }, A_BOLD, "perfctl top " PERFD_VERSION);
		for (size_t i = 0; i < ARRAY_SIZE(help); i++)
			put(&(struct pen){ (int)i + 2, 1 }, A_NORMAL, "%s", help[i]);
	} else {
		draw_status(top);
		draw_mix(top_entered(top, &view_functions) ? field_get(top->function, "branches")
							   : field_get(top->reply, "total"));
		draw_place(top);
		draw_titles(&top->sheet, top_page(top)->sort);
		draw_rows(top);
		draw_note(top);
		draw_keys(top);
	}
	refresh();
}
