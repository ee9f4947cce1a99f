#include "perfctl/selection.h"

#include "perfctl/binary/debuginfod.h"
#include "perfctl/output/show.h"
#include "perfctl/times.h"

/* Debug files take minutes to fetch, so only those of code on this share of the stacks are. */
#define FETCHED_SHARE 0.01

#define NAMES(prefix) \
	{ \
		[SELECT_PID] = prefix "pid", [SELECT_COMM] = prefix "comm", \
		[SELECT_UID] = prefix "uid", [SELECT_CGROUP] = prefix "cgroup", \
		[SELECT_UNIT] = prefix "unit", [SELECT_CONTAINER] = prefix "container", \
		[SELECT_POD] = prefix "pod", [SELECT_THREAD] = prefix "thread", \
		[SELECT_RUN] = prefix "run", [SELECT_SINCE] = prefix "since", \
		[SELECT_UNTIL] = prefix "until", [SELECT_WINDOW] = prefix "window", \
	}

const char *const selector_names[N_SELECTORS] = NAMES("");
static const char *const base_options[N_SELECTORS] = NAMES("base-");
static const char *const base_parameters[N_SELECTORS] = NAMES("base_");

static const char *option_name(const struct selection *selection, enum selector selector)
{
	return selection->is_base ? base_options[selector] : selector_names[selector];
}

static int64_t realtime_ms(void)
{
	return now_ns(CLOCK_REALTIME) / NS_PER_MS;
}

int selection_set(struct selection *selection, enum selector selector, const char *value)
{
	char *copy = value ? strdup(value) : NULL;

	if (value && !copy)
		return cli_fail("out of memory");
	free(EXCHANGE(selection->values[selector], copy));
	if (selector != SELECT_PID)
		return 0;
	selection->n_pids = copy != NULL;
	for (const char *c = copy; c && *c; c++)
		selection->n_pids += *c == ',';
	return 0;
}

/* @text may hold several pids, as pidof and pgrep print them. */
static int add_pids(struct selection *selection, const struct invocation *invocation,
		    const char *text)
{
	CLEANUP(freep) char *copy = strdup(text);
	size_t n_before = selection->n_pids;
	int status = copy ? 0 : cli_fail("out of memory");

	for (char *rest = copy; rest && status == 0;) {
		const char *pid = strsep(&rest, ", \t\r\n"), *had = selection->values[SELECT_PID];
		CLEANUP(freep) char *list = show_text("%s%s%s", had ?: "", had ? "," : "", pid);

		if (!list)
			return cli_fail("out of memory");
		if (*pid)
			status = invocation_check_pid(invocation, pid)
					 ?: selection_set(selection, SELECT_PID, list);
	}
	if (status == 0 && selection->n_pids == n_before)
		return invocation_check_pid(invocation, text);
	return status;
}

static int read_pids(struct selection *selection, const struct invocation *invocation,
		     int n_arguments)
{
	const char *text;
	int status = 0;

	for (int i = 0; status == 0 && i < n_arguments; i++)
		status = add_pids(selection, invocation, invocation->arguments[i]);
	for (size_t i = 0;
	     status == 0 &&
	     (text = invocation_next_option(invocation, option_name(selection, SELECT_PID), &i));)
		status = add_pids(selection, invocation, text);
	return status;
}

static int read_time(struct selection *selection, const struct invocation *invocation,
		     enum selector selector, int64_t now_ms, int64_t *ms)
{
	const char *text = selection->values[selector];
	struct time_error error;

	if (!text)
		return 0;
	if (selection->values[SELECT_WINDOW])
		return cli_usage(invocation, "give --%s or --%s, not both",
				 option_name(selection, SELECT_WINDOW),
				 option_name(selection, selector));
	if (time_parse(text, now_ms, ms, &error) < 0)
		return cli_usage(invocation, "--%s '%s' %s", option_name(selection, selector), text,
				 error.text);
	return selection_set(selection, selector, show_number(*ms).text);
}

static int read_range(struct selection *selection, const struct invocation *invocation)
{
	int64_t now_ms = realtime_ms(), since_ms = 0, until_ms = INT64_MAX;
	int status = read_time(selection, invocation, SELECT_SINCE, now_ms, &since_ms)
			     ?: read_time(selection, invocation, SELECT_UNTIL, now_ms, &until_ms);

	if (status == 0 && since_ms >= until_ms)
		return cli_usage(invocation, "the range is empty: it starts at %s, and ends at %s",
				 show_time(since_ms).text, show_time(until_ms).text);
	return status;
}

/* An empty value is refused, since it usually comes from an unset shell variable. */
static int read_text(struct selection *selection, const struct invocation *invocation,
		     enum selector selector)
{
	const char *text = invocation_option(invocation, option_name(selection, selector));

	if (text && !*text)
		return cli_usage(invocation, "--%s is empty", option_name(selection, selector));
	return selection_set(selection, selector, text && streq(text, SELECTION_NONE) ? "" : text);
}

static int read_options(struct selection *selection, const struct invocation *invocation,
			int n_pid_arguments)
{
	int status = read_pids(selection, invocation, n_pid_arguments);
	char uid[UID_TEXT_SIZE];

	for (enum selector i = SELECT_PID + 1; status == 0 && i < N_SELECTORS; i++)
		status = read_text(selection, invocation, i);
	if (status == 0 && selection->values[SELECT_UID])
		status = invocation_find_user(invocation, selection->values[SELECT_UID], uid)
				 ?: selection_set(selection, SELECT_UID, uid);
	return status ?: read_range(selection, invocation);
}

void selection_fetch_names(struct invocation *invocation, struct call call)
{
	debuginfod_name_samples(invocation->client, call, FETCHED_SHARE);
}

static void wait_for_the_past(const struct selection *selection,
			      const struct invocation *invocation)
{
	if (invocation->client &&
	    (selection->values[SELECT_SINCE] || selection->values[SELECT_UNTIL]))
		client_be_patient(invocation->client);
}

int selection_init(struct selection *selection, struct invocation *invocation, int n_pid_arguments)
{
	struct call call = {};
	int status;

	*selection = (struct selection){};
	status = read_options(selection, invocation, n_pid_arguments)
			 ?: invocation_open_files(invocation);
	wait_for_the_past(selection, invocation);
	if (status != 0 || invocation->verb->skips_debuginfod)
		return status;
	selection_apply(selection, &call, NULL);
	selection_fetch_names(invocation, call);
	return 0;
}

int selection_init_base(struct selection *selection, const struct invocation *invocation)
{
	int status;

	*selection = (struct selection){ .is_base = true };
	status = read_options(selection, invocation, 0);
	wait_for_the_past(selection, invocation);
	return status;
}

void selection_deinit(struct selection *selection)
{
	for (enum selector i = 0; i < N_SELECTORS; i++)
		free(TAKE(selection->values[i]));
}

bool selection_is_empty(const struct selection *selection)
{
	for (enum selector i = 0; i < N_SELECTORS; i++)
		if (selection->values[i])
			return false;
	return true;
}

bool selection_is_one_process(const struct selection *selection)
{
	for (enum selector i = SELECT_PID + 1; i < SELECT_THREAD; i++)
		if (selection->values[i])
			return false;
	return selection->n_pids == 1;
}

bool selection_has_range(const struct selection *selection)
{
	return selection->values[SELECT_SINCE] || selection->values[SELECT_UNTIL] ||
	       !streq(selection->values[SELECT_WINDOW] ?: "all", "all");
}

void selection_apply(const struct selection *selection, struct call *call, const char *process_path)
{
	enum selector first = SELECT_PID;

	if (process_path && selection_is_one_process(selection)) {
		call->path = process_path;
		call->id = selection->values[SELECT_PID];
		first = SELECT_THREAD;
	}
	for (enum selector i = first; i < N_SELECTORS; i++)
		call_add(call, selection->is_base ? base_parameters[i] : selector_names[i],
			 selection->values[i]);
}

static void print_range(const struct selection *selection, json_object *reply)
{
	int64_t since_ms = field_u64(reply, "since_ms"), until_ms = field_u64(reply, "until_ms");
	int64_t asked_ms = strtoll(selection->values[SELECT_SINCE] ?: "0", NULL, 10);
	double sampled_ms = field_number(reply, "window_ms");

	if (until_ms == since_ms && asked_ms > realtime_ms())
		cli_note("the range starts in the future, at %s; a time without a date is today's",
			 show_time(asked_ms).text);
	else if (until_ms == since_ms)
		cli_note("there is no history of that range; 'perfctl status' shows what there is");
	else if (sampled_ms + MS_PER_S < until_ms - since_ms)
		cli_note("this covers %s, of which %s was sampled",
			 show_range(since_ms, until_ms).text,
			 show_duration(sampled_ms * NS_PER_MS).text);
	else
		cli_note("this covers %s", show_range(since_ms, until_ms).text);
}

void selection_print_notes(const struct selection *selection, json_object *reply)
{
	if (selection_has_range(selection) && field_get(reply, "since_ms"))
		print_range(selection, reply);
	for (size_t i = 0; i < field_length(reply, "partial"); i++)
		cli_note("%s", field_string(field_item(reply, "partial", i), "message") ?: "-");
	if (field_string(reply, "hint"))
		cli_note("%s", field_string(reply, "hint"));
}

int selection_show(const struct selection *selection, struct invocation *invocation,
		   struct call call, const char *process_path,
		   int (*print)(struct invocation *invocation, json_object *reply))
{
	CLEANUP(json_object_putp) json_object *reply = NULL;
	int status;

	selection_apply(selection, &call, process_path);
	if (invocation->json)
		return invocation_show(invocation, &call, NULL);
	if (client_call(invocation->client, &call, &reply) < 0)
		return invocation_call_failed(invocation);
	status = print(invocation, reply);
	selection_print_notes(selection, reply);
	return status;
}
