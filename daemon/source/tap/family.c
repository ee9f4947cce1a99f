#include "source/tap/family.h"

/* The kernel's PID_MAX_LIMIT. */
#define PIDS_MAX (4 << 20)

#define ATTACH_ATTEMPTS 4

/* The event loop waits for the attaching, so a process with more threads gets one attempt. */
#define RETRIED_THREADS_MAX 1024

/* A process's threads and its children, each sorted by pid. */
struct tasks {
	struct pids threads;
	struct pids children;
};

static void pids_deinit(struct pids *pids)
{
	free(pids->items);
}

static void tasks_deinit(struct tasks *tasks)
{
	pids_deinit(&tasks->threads);
	pids_deinit(&tasks->children);
}

static int pids_add(struct pids *pids, pid_t pid)
{
	if (RESERVE(pids->items, pids->capacity, pids->n + 1) < 0)
		return -ENOMEM;
	pids->items[pids->n++] = pid;
	return 0;
}

static int compare_pids(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

static void pids_sort(struct pids *pids)
{
	if (pids->n > 0)
		qsort(pids->items, pids->n, sizeof(pid_t), compare_pids);
}

static bool pids_include(const struct pids *all, const struct pids *some)
{
	for (size_t i = 0; i < some->n; i++)
		if (all->n == 0 ||
		    !bsearch(&some->items[i], all->items, all->n, sizeof(pid_t), compare_pids))
			return false;
	return true;
}

static int list_children(struct pids *children, pid_t pid, pid_t tid)
{
	CLEANUP(fclosep) FILE *file = NULL;
	char path[64];
	int r = 0;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/children", pid, tid);
	file = fopen(path, "re");
	if (!file)
		return errno == ENOENT || errno == ESRCH ? 0 : -errno;
	for (pid_t child; r == 0 && fscanf(file, "%d", &child) == 1;)
		r = pids_add(children, child);
	return r;
}

static int tasks_list(struct tasks *tasks, pid_t pid, bool with_children)
{
	CLEANUP(closedirp) DIR *folder = NULL;
	char path[64];
	int r = 0;

	tasks->threads.n = tasks->children.n = 0;
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	folder = opendir(path);
	if (!folder)
		return errno == ENOENT || errno == ESRCH ? 0 : -errno;

	for (struct dirent *entry; r == 0 && (entry = readdir(folder));) {
		uint64_t tid;

		if (parse_number(entry->d_name, 1, INT32_MAX, &tid) < 0)
			continue;
		r = tasks->threads.n < TAP_THREADS_MAX ? pids_add(&tasks->threads, tid) : -E2BIG;
		if (r == 0 && with_children)
			r = list_children(&tasks->children, pid, tid);
	}
	pids_sort(&tasks->threads);
	pids_sort(&tasks->children);
	return r;
}

static void set_member(struct family *family, pid_t pid, bool is_member)
{
	if (family_has(family, pid) != is_member && pid > 0 && pid < PIDS_MAX)
		family->members[pid / 8] ^= 1 << pid % 8;
}

bool family_has(const struct family *family, pid_t pid)
{
	return family->members && pid > 0 && pid < PIDS_MAX &&
	       family->members[pid / 8] >> pid % 8 & 1;
}

bool family_take_fork(struct family *family, pid_t pid, pid_t parent)
{
	bool is_member = family_has(family, parent);

	set_member(family, pid, is_member);
	return is_member;
}

/* One walk over the processes and their descendants. */
struct walk {
	struct family *family;
	const struct tap_settings *settings;
	const struct program *program;
	struct attachment attachment;
	size_t n_threads;
	struct pids queue;
};

static void walk_deinit(struct walk *walk)
{
	pids_deinit(&walk->queue);
}

static int walk_add(struct walk *walk, pid_t pid)
{
	if (family_has(walk->family, pid))
		return 0;
	set_member(walk->family, pid, true);
	return pids_add(&walk->queue, pid);
}

static int attach_threads(struct walk *walk, const struct pids *threads)
{
	if (walk->n_threads + threads->n > TAP_THREADS_MAX)
		return -E2BIG;
	for (size_t i = 0; i < threads->n; i++) {
		int r = program_attach(walk->program, TARGET_THREAD(threads->items[i]),
				       walk->attachment, &walk->family->events);

		if (r < 0 && r != -ESRCH)
			return r;
	}
	return 0;
}

/*
 * A task that is born during the attaching may or may not have inherited an event, and giving it
 * one could sample it twice. So if a new task shows up, the process's events are closed, with their
 * inherited copies, and attached again. After ATTACH_ATTEMPTS the newest tasks may be missed.
 * @before ends up with the tasks that existed before the last attempt, and so inherited nothing.
 */
static int attach_process(struct walk *walk, pid_t pid, struct tasks *before)
{
	CLEANUP(tasks_deinit) struct tasks after = {};
	size_t n_older_events = walk->family->events.n;

	for (int attempt = 1;; attempt++) {
		int r = attach_threads(walk, &before->threads);

		r = r ?: tasks_list(&after, pid, walk->settings->takes_descendant);
		if (r < 0 || attempt == ATTACH_ATTEMPTS || after.threads.n > RETRIED_THREADS_MAX ||
		    (pids_include(&before->threads, &after.threads) &&
		     pids_include(&before->children, &after.children)))
			return r;
		event_set_truncate(&walk->family->events, n_older_events);
		*before = EXCHANGE(after, *before);
	}
}

static int visit(struct walk *walk, pid_t pid, bool is_named)
{
	const struct tap_settings *settings = walk->settings;
	CLEANUP(tasks_deinit) struct tasks tasks = {};
	int r = tasks_list(&tasks, pid, settings->takes_descendant);

	if (r == 0 && (is_named || settings->takes_descendant(settings->context, pid))) {
		r = attach_process(walk, pid, &tasks) ?: pids_add(&walk->family->founders, pid);
		walk->n_threads += tasks.threads.n;
	} else {
		set_member(walk->family, pid, false);
	}
	for (size_t i = 0; r == 0 && i < tasks.children.n; i++)
		r = walk_add(walk, tasks.children.items[i]);
	return r;
}

int family_attach(struct family *family, const struct tap_settings *settings,
		  const struct program *program, struct attachment attachment)
{
	CLEANUP(walk_deinit) struct walk walk = { family, settings, program, attachment };
	size_t n_named;
	int r = 0;

	family->members = calloc(PIDS_MAX / 8, 1);
	if (!family->members)
		return -ENOMEM;
	for (size_t i = 0; r == 0 && i < settings->n_pids; i++)
		r = walk_add(&walk, settings->pids[i]);

	n_named = walk.queue.n;
	for (size_t i = 0; r == 0 && i < walk.queue.n; i++)
		r = visit(&walk, walk.queue.items[i], i < n_named);
	return r == 0 && family->events.n == 0 ? -ESRCH : r;
}

void family_deinit(struct family *family)
{
	event_set_deinit(&family->events);
	free(TAKE(family->founders.items));
	free(TAKE(family->members));
}
