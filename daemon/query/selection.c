#include "query/selection.h"

#include "profile/container.h"
#include "query/pod.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* The kernel cuts a task's name at this length, but a user may give the whole name. */
#define COMM_MAX_LENGTH 15

bool selection_is_by_process(const struct selection *selection)
{
	return selection->n_pids > 0 || selection->start_ms || selection->run_ms;
}

bool selection_is_filtered(const struct selection *selection)
{
	return selection_is_by_process(selection) || selection->uid != UID_UNKNOWN ||
	       selection->comm || selection->thread || selection->cgroup || selection->unit ||
	       selection->container || selection->pod;
}

static bool has_pid(const struct selection *selection, pid_t pid)
{
	for (size_t i = 0; i < selection->n_pids; i++)
		if (selection->pids[i] == pid)
			return true;
	return selection->n_pids == 0;
}

/* The kernel may cut a name within a character, and a reply then has U+FFFD in its place. */
static bool has_name(const char *name, const char *wanted)
{
	const char *cut;

	if (!wanted || strncmp(name ?: "", wanted, COMM_MAX_LENGTH) == 0)
		return true;
	cut = name ? strstr(wanted, REPLACEMENT_CHARACTER) : NULL;
	return cut && strncmp(name, wanted, cut - wanted) == 0 && name[cut - wanted] & 0x80;
}

static bool is_within(const char *cgroup, const char *path)
{
	size_t length = strlen(path);
	bool is_alone = length >= 2 && streq(path + length - 2, "/.");

	if (!cgroup || length == 0)
		return !cgroup && length == 0;
	length -= is_alone;
	while (length > 0 && path[length - 1] == '/')
		length--;
	if (strncmp(cgroup, path, length) != 0)
		return false;
	return !cgroup[length] || (cgroup[length] == '/' && !(is_alone && cgroup[length + 1]));
}

static bool is_container(const char *cgroup, const char *wanted)
{
	char spare[CONTAINER_ID_SIZE];
	const char *id = container_of_cgroup(cgroup, spare);

	if (!id || !*wanted)
		return !id && !*wanted;
	return strncasecmp(id, wanted, MIN(strlen(id), strlen(wanted))) == 0;
}

static bool is_pod(const char *cgroup, const char *wanted)
{
	char spare[POD_UID_SIZE];
	const char *uid = pod_of_cgroup(cgroup, spare);

	if (!uid || !*wanted)
		return !uid && !*wanted;
	return strncasecmp(uid, wanted, strlen(wanted)) == 0;
}

/* As for systemctl, "nginx" stands for "nginx.service". */
static bool is_unit(const char *unit, const char *wanted)
{
	const char *rest = skip_prefix(unit ?: "", wanted);

	return rest && (*rest == '\0' || streq(rest, ".service"));
}

bool selection_matches(const struct selection *selection, const struct run *run)
{
	return has_pid(selection, run->pid) &&
	       (!selection->start_ms || run->start_ms == selection->start_ms) &&
	       (!selection->run_ms || run->run_ms == selection->run_ms) &&
	       (selection->uid == UID_UNKNOWN || run->uid == selection->uid) &&
	       has_name(run->comm, selection->comm) && has_name(run->thread, selection->thread) &&
	       (!selection->cgroup || is_within(run->cgroup, selection->cgroup)) &&
	       (!selection->unit || is_unit(run->unit, selection->unit)) &&
	       (!selection->container || is_container(run->cgroup, selection->container)) &&
	       (!selection->pod || is_pod(run->cgroup, selection->pod));
}

void run_from_series(struct run *run, const struct table *table, const struct series *series)
{
	run->pid = series->pid;
	run->uid = series->uid;
	run->owner = series->owner;
	run->start_ms = series->start_ms;
	run->run_ms = series->run_ms;
	run->end_ms = series->end_ms;
	run->comm = table_text(table, series->comm);
	run->exe = table_text(table, series->exe);
	run->cgroup = table_text(table, series->cgroup);
	run->unit = table_text(table, series->unit);
	run->thread = table_text(table, series->thread);
}
