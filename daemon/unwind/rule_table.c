#include "unwind/rule_table.h"

#include "base/bytes.h"
#include "base/hash.h"

/* A change of rule further than this from the one before starts a run. */
#define RUN_DISTANCE_MAX 7

#define RULE_SHAPE ((struct set_shape){ sizeof(struct rule), sizeof(struct rule) })
#define RUN_SHAPE ((struct set_shape){ sizeof(uint64_t), sizeof(uint64_t) })

/* In the order of the file. Those that need aligning come first. */
enum piece {
	PIECE_RULES,
	PIECE_RUN_STARTS, /* A uint32_t for each run, and one for the end. */
	PIECE_STEP_GROUPS,
	PIECE_FUNCTION_GROUPS,
	PIECE_RUNS,
	PIECE_STEPS,	 /* Their values are runs, from 1. */
	PIECE_FUNCTIONS, /* Their values are sizes. */
	N_PIECES,
};

struct trailer {
	uint32_t sizes[N_PIECES];
};

struct rule_table {
	struct cap *cap;
	uid_t payer;
	size_t n_bytes;
	size_t n_rules;
	size_t n_run_starts;
	const uint32_t *run_starts;
	struct bytes runs;
	struct steps steps;
	struct steps functions;
	struct rule rules[]; /* Then the other pieces. */
};

void rule_table_free(struct rule_table *table)
{
	if (table)
		cap_refund(table->cap, table->payer, table->n_bytes);
	free(table);
}

static bool find_pieces(struct rule_table *table, const uint32_t *sizes)
{
	const uint8_t *next = (const uint8_t *)table->rules;
	const void *starts[N_PIECES];

	for (enum piece piece = 0; piece < N_PIECES; next += sizes[piece++]) {
		starts[piece] = next;
		if (piece < PIECE_RUNS && sizes[piece] % sizeof(uint32_t) != 0)
			return false;
	}
	table->n_rules = sizes[PIECE_RULES] / sizeof(struct rule);
	table->n_run_starts = sizes[PIECE_RUN_STARTS] / sizeof(uint32_t);
	table->run_starts = starts[PIECE_RUN_STARTS];
	table->runs = (struct bytes){ starts[PIECE_RUNS], sizes[PIECE_RUNS] };
	table->steps = (struct steps){ starts[PIECE_STEP_GROUPS], starts[PIECE_STEPS],
				       sizes[PIECE_STEP_GROUPS] / sizeof(struct step_group),
				       sizes[PIECE_STEPS] };
	table->functions = (struct steps){ starts[PIECE_FUNCTION_GROUPS], starts[PIECE_FUNCTIONS],
					   sizes[PIECE_FUNCTION_GROUPS] / sizeof(struct step_group),
					   sizes[PIECE_FUNCTIONS] };
	return true;
}

static bool is_sound(const struct rule_table *table)
{
	for (size_t i = 0; i < table->n_rules; i++)
		if (!rule_is_sound(&table->rules[i]))
			return false;
	for (size_t i = 1; i < table->n_run_starts; i++)
		if ((uint64_t)table->run_starts[i] - table->run_starts[i - 1] >
			    RULE_RUN_MAX_BYTES ||
		    table->run_starts[i] > table->runs.left)
			return false;
	return steps_are_sound(&table->steps) && steps_are_sound(&table->functions);
}

int rule_table_take(int fd, struct cap *cap, uid_t payer, struct rule_table **ret)
{
	CLEANUP(rule_table_freep) struct rule_table *table = NULL;
	off_t end = lseek(fd, 0, SEEK_END) - (off_t)sizeof(struct trailer);
	struct trailer trailer;
	ssize_t size = 0;

	if (pread(fd, &trailer, sizeof(trailer), end) != sizeof(trailer))
		return -EBADMSG;
	for (enum piece piece = 0; piece < N_PIECES; piece++)
		size += trailer.sizes[piece];
	if (size > end)
		return -EBADMSG;
	if (!cap_take_for(cap, payer, size))
		return -ENOSPC;
	table = malloc(sizeof(*table) + size);
	if (!table) {
		cap_refund(cap, payer, size);
		return -ENOMEM;
	}

	*table = (struct rule_table){ cap, payer, size };
	if (pread(fd, table->rules, size, end - size) != size ||
	    !find_pieces(table, trailer.sizes) || !is_sound(table) || ftruncate(fd, end - size) < 0)
		return -EBADMSG;
	*ret = TAKE(table);
	return 0;
}

struct rule rule_table_find(const struct rule_table *table, uint64_t offset)
{
	struct step step = table ? steps_find(&table->steps, offset) : (struct step){};
	const uint32_t *start;
	struct bytes rows;
	uint64_t number;

	if (step.value == 0 || step.value >= table->n_run_starts)
		return (struct rule){};
	start = &table->run_starts[step.value - 1];
	rows = (struct bytes){ table->runs.next + start[0], start[1] - start[0] };
	do
		number = bytes_varint(&rows);
	while (rows.left > 0 && (step.start += bytes_varint(&rows)) <= offset);
	return number < table->n_rules ? table->rules[number] : (struct rule){};
}

bool rule_table_find_function(const struct rule_table *table, uint64_t offset, uint64_t *ret_start,
			      uint64_t *ret_end)
{
	struct step step = steps_find(table ? &table->functions : &(struct steps){}, offset);
	uint64_t end = MIN(step.start + (uint32_t)step.value, step.end);

	*ret_start = offset < end ? step.start : end;
	*ret_end = offset < end ? end : step.end;
	return offset < end;
}

void rule_writer_deinit(struct rule_writer *writer)
{
	set_deinit(&writer->rules);
	set_deinit(&writer->known_runs);
	buffer_deinit(&writer->runs);
	buffer_deinit(&writer->run_starts);
	step_writer_deinit(&writer->steps);
	step_writer_deinit(&writer->functions);
}

static void mark_run_start(struct rule_writer *writer)
{
	buffer_append(&writer->run_starts, &(uint32_t){ writer->runs.size }, sizeof(uint32_t));
}

/* Runs are told apart by their hashes. A file that made two collide would mislead only itself. */
static void end_run(struct rule_writer *writer)
{
	uint32_t n_before = MAX(writer->known_runs.n, 1), number;
	uint64_t key = writer->run_size;

	if (writer->run_size == 0)
		return;
	if (writer->run_size < sizeof(key)) {
		uint64_t bytes;

		memcpy(&bytes, writer->run, sizeof(bytes));
		key |= bytes << 8 * (sizeof(key) - writer->run_size);
	} else {
		key = hash_bytes(writer->run, writer->run_size, 0);
	}

	number = set_add(&writer->known_runs, RUN_SHAPE, &key);
	writer->runs.failed |= number == 0;
	if (number == n_before) {
		mark_run_start(writer);
		buffer_append(&writer->runs, writer->run, writer->run_size);
	}
	step_writer_add(&writer->steps, writer->run_offset, number);
	writer->run_size = 0;
}

void rule_writer_add(struct rule_writer *writer, uint64_t offset, struct rule rule)
{
	uint32_t number = set_add(&writer->rules, RULE_SHAPE, &rule);
	uint64_t distance = offset - writer->last_offset;

	writer->runs.failed |= number == 0;
	if (number == writer->last_rule || offset < writer->last_offset || offset > UINT32_MAX)
		return;
	if (distance > RUN_DISTANCE_MAX || writer->run_size + 6 > RULE_RUN_MAX_BYTES)
		end_run(writer);
	if (writer->run_size > 0)
		writer->run[writer->run_size++] = distance;
	else
		writer->run_offset = offset;
	writer->run_size = varint_put(writer->run + writer->run_size, number) - writer->run;
	writer->last_offset = offset;
	writer->last_rule = number;
}

void rule_writer_add_function(struct rule_writer *writer, uint64_t offset, uint32_t size)
{
	end_run(writer);
	if (offset >= writer->functions.last_offset && offset <= UINT32_MAX)
		step_writer_add(&writer->functions, offset, size);
}

int rule_writer_finish(struct rule_writer *writer, int fd)
{
	struct buffer rules = { writer->rules.items, writer->rules.n * sizeof(struct rule) };
	const struct buffer *pieces[N_PIECES] = {
		&rules,
		&writer->run_starts,
		&writer->steps.groups,
		&writer->functions.groups,
		&writer->runs,
		&writer->steps.bytes,
		&writer->functions.bytes,
	};
	struct trailer trailer;

	end_run(writer);
	mark_run_start(writer);
	for (enum piece piece = 0; piece < N_PIECES; piece++) {
		ssize_t size = trailer.sizes[piece] = pieces[piece]->size;

		if (pieces[piece]->failed)
			return -ENOMEM;
		if (size > 0 && write(fd, pieces[piece]->bytes, size) != size)
			return -EIO;
	}
	return write(fd, &trailer, sizeof(trailer)) == sizeof(trailer) ? 0 : -EIO;
}
