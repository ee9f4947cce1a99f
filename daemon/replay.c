#include "replay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/memory.h"
#include "query/roster.h"
#include "source/perf_data/player.h"

/* The local file that code was last read from. */
struct replay_file {
	const struct module *module;
	int fd;
};

static ssize_t on_read_code(void *context, pid_t pid, uint64_t address, void *buffer, size_t size)
{
	struct pipeline *pipeline = context;
	struct process *process = process_table_find(&pipeline->processes, pid);
	const struct mapping *mapping =
		process ? address_space_find(process->space, address) : NULL;
	struct replay_file *file = pipeline->replay_file;
	struct file_call call;
	struct stat st;
	ssize_t length;

	if (!mapping)
		return -ENOENT;
	modules_need(&pipeline->modules, process, mapping->code);
	if (code_is_loading(mapping->code))
		pipeline_settle(pipeline);
	if (!mapping->code->module)
		return -ENOENT;

	if (EXCHANGE(file->module, mapping->code->module) != mapping->code->module) {
		closep(&file->fd);
		file_call_fill(&call, process, mapping->code);
		file->fd = mapped_file_open(&call, &st);
	}
	length = pread(file->fd, buffer, size, code_file_offset(mapping->code, address));
	return length < 0 ? -errno : length;
}

static int play_perf_data(struct pipeline *pipeline, int fd, const char *name,
			  struct replay_summary *ret)
{
	struct replay_file file = { .fd = -1 };
	struct sink sink = pipeline->sink;
	int r;

	sink.read_code = on_read_code;
	pipeline->replay_file = &file;
	process_table_restart(&pipeline->processes);
	r = perf_data_play(fd, name, &sink, ret);
	pipeline->replay_file = NULL;
	closep(&file.fd);
	if (r < 0)
		return r;

	process_table_finish(&pipeline->processes);
	pipeline_settle(pipeline);
	resolver_retry(&pipeline->resolver);
	return 0;
}

static int add_blocks(struct store *store, struct bytes file, struct replay_summary *ret)
{
	struct block_source block;
	int r;

	while ((r = recording_file_next_block(&file, &block)) > 0) {
		CLEANUP(block_reader_freep) struct block_reader *reader = NULL;
		const struct table *table;

		r = block_reader_new(block, WITH_STACKS | WITH_EDGES, &reader)
			    ?: block_reader_check(reader);
		if (r < 0)
			return r;
		table = block_reader_table(reader);
		store->measured |= table->measured;
		snprintf(ret->architecture, sizeof(ret->architecture), "%s",
			 table_text(table, table->architecture) ?: "unknown");
		if (store_add_block(store, block, table) < 0)
			return -ENOMEM;
	}
	return r;
}

static int read_whole(int fd, struct buffer *out)
{
	for (;;) {
		uint8_t *room = buffer_room(out, MAX(out->size / 2, 1 << 16));
		ssize_t length = room ? read(fd, room, out->capacity - out->size) : -1;

		if (length <= 0)
			return length < 0 ? -errno : 0;
		out->size += length;
	}
}

static int load_recording(struct store *store, int fd, struct replay_summary *ret)
{
	CLEANUP(buffer_deinit) struct buffer content = {};
	struct recording_header header = {};
	int r = read_whole(fd, &content);
	struct bytes file = buffer_bytes(&content);

	r = r ?: recording_file_read_header(&file, &header) ?: add_blocks(store, file, ret);
	for (size_t i = 0; r == 0 && i < header.n_spans; i++)
		store_add_span(store, header.spans[i]);
	free(header.spans);

	store->gaps |= header.gaps;
	ret->frequency_hz = header.frequency_hz;
	ret->n_cpus = header.n_cpus;
	ret->n_lost = header.n_lost_samples;
	return r;
}

static int list_run(struct ledger *ledger, const struct run *merged)
{
	CLEANUP(run_unrefp)
	struct run *run = run_new(merged->pid, merged->start_ms, merged->run_ms);

	if (!run)
		return -ENOMEM;
	run->uid = merged->uid;
	run->owner = merged->owner;
	run->end_ms = merged->end_ms;
	if (run_describe(run, merged->comm, merged->exe, merged->cgroup, merged->unit) < 0)
		return -ENOMEM;
	if (run->pid != PID_FOLDED)
		ledger_list(ledger, run);
	ledger_add(ledger, run, &merged->total, TIME_MAX_MS);
	return 0;
}

/* The samples of recording files have not passed through the ledger. */
static int fill_ledger(struct pipeline *pipeline)
{
	CLEANUP(query_deinit) struct query query = {};
	CLEANUP(roster_deinit) struct roster roster = {};
	int r = query_init(&query, pipeline->store, &SELECTION_ALL, 0)
			?: roster_from_query(&roster, &query, false) ?: roster_finish(&roster);

	for (size_t i = 0; r == 0 && i < roster.n_runs; i++)
		r = list_run(&pipeline->ledger, roster.runs[i]);
	return r < 0 ? log_failure(r, "cannot add up the files: %s", strerror(-r)) : 0;
}

/* Gives what has arrived so far at a pipe or a socket, and leaves it there. */
static ssize_t peek_stream(int fd, char *data, size_t size)
{
	ssize_t length = recv(fd, data, size, MSG_PEEK);
	int copy[2];

	if (length >= 0 || errno != ENOTSOCK || pipe2(copy, O_CLOEXEC) < 0)
		return length;
	length = tee(fd, copy[1], size, 0);
	if (length > 0)
		length = read(copy[0], data, length);
	close(copy[0]);
	close(copy[1]);
	return length;
}

static bool is_recording_file(int fd)
{
	char magic[sizeof(RECORDING_MAGIC)] = "";
	ssize_t size = strlen(RECORDING_MAGIC), length;
	bool is_open = true;

	if (pread(fd, magic, size, 0) >= 0 || errno != ESPIPE)
		return streq(magic, RECORDING_MAGIC);

	/* A writer may pause within the magic number. */
	while ((length = peek_stream(fd, magic, size)) > 0 && length < size && is_open)
		is_open = poll(&(struct pollfd){ fd, POLLRDHUP }, 1, 10) == 0;
	return streq(magic, RECORDING_MAGIC);
}

static void add_summary(struct replay_summary *sum, const struct replay_summary *file)
{
	if (sum->n_files++ == 0) {
		memcpy(sum->architecture, file->architecture, sizeof(sum->architecture));
		sum->frequency_hz = file->frequency_hz;
	}
	if (sum->frequency_hz != file->frequency_hz)
		sum->frequency_hz = 0;
	sum->n_cpus += file->n_cpus;
	sum->n_lost += file->n_lost;
	sum->truncated |= file->truncated;
}

struct input {
	const char *name;
	int fd; /* Until it has been read. */
	struct stat st;
};

/* Opens the last of @n inputs. */
static int open_input(struct input *inputs, size_t n, const char *path)
{
	struct input *input = &inputs[n - 1];
	bool is_standard = streq(path, "-");

	input->name = is_standard ? "standard input" : path;
	input->fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				: open(path, O_RDONLY | O_CLOEXEC);
	if (input->fd < 0 || fstat(input->fd, &input->st) < 0)
		return log_failure(-errno, "cannot open %s: %m", input->name);
	if (isatty(input->fd))
		return log_failure(-EINVAL, "%s is a terminal, and not a recording", input->name);
	for (const struct input *other = inputs; other < input; other++)
		if (other->st.st_dev == input->st.st_dev && other->st.st_ino == input->st.st_ino)
			return log_failure(-EINVAL,
					   "%s and %s are one file, which would be counted twice",
					   other->name, input->name);
	return 0;
}

static int load_if_recording(struct pipeline *pipeline, struct input *input,
			     struct replay_summary *sum)
{
	struct replay_summary summary = {};
	int r;

	if (!is_recording_file(input->fd))
		return 0;
	r = load_recording(pipeline->store, input->fd, &summary);
	closep(&input->fd);
	if (r < 0)
		return log_failure(r, "cannot replay %s: %s", input->name,
				   recording_file_strerror(r));
	sum->n_recording_files++;
	add_summary(sum, &summary);
	return 0;
}

static int play_if_unread(struct pipeline *pipeline, struct input *input,
			  struct replay_summary *sum)
{
	struct replay_summary summary = {};
	int r;

	if (input->fd < 0)
		return 0;
	r = play_perf_data(pipeline, TAKE_FD(input->fd), input->name, &summary);
	add_summary(sum, &summary);
	return r;
}

int replay_files(struct pipeline *pipeline, const char *const *paths, size_t n_paths)
{
	CLEANUP(freep) struct input *inputs = calloc(n_paths, sizeof(*inputs));
	struct replay_summary summary = {};
	size_t n = 0;
	int r = 0;

	if (!inputs)
		return log_failure(-ENOMEM, "out of memory");
	pipeline->root_uid = geteuid();
	memory_set_reuse(true);
	for (; r == 0 && n < n_paths; n++)
		r = open_input(inputs, n + 1, paths[n])
			    ?: load_if_recording(pipeline, &inputs[n], &summary);
	r = r ?: fill_ledger(pipeline);
	for (size_t i = 0; i < n; i++) {
		r = r ?: play_if_unread(pipeline, &inputs[i], &summary);
		closep(&inputs[i].fd);
	}
	memory_set_reuse(false);
	if (r < 0)
		return r;

	store_set_architecture(pipeline->store, summary.architecture);
	return source_new_replay(&summary, &pipeline->source);
}
