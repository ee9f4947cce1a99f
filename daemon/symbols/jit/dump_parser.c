#include "symbols/jit/dump_parser.h"

#include <elf.h>

#include "jit/jitdump.h"
#include "symbols/jit/dump_entry.h"
#include "symbols/table_writer.h"
#include "unwind/prologue.h"

#define READ_BYTES (128 << 10)
#define READ_MAX_BYTES (4 * (size_t)JITDUMP_RECORD_MAX_BYTES)

/* A function whose rules would take more than this gets none. */
#define RULES_MAX_BYTES 16384

struct parser {
	struct table_writer *writer;
	struct jitdump_header header;
	struct buffer input;
	struct buffer text;

	/* Of the function at hand. */
	struct buffer rules;
	uint64_t last_address;
};

static void parser_deinit(struct parser *parser)
{
	table_writer_free(parser->writer);
	buffer_deinit(&parser->input);
	buffer_deinit(&parser->text);
	buffer_deinit(&parser->rules);
}

static void on_rule(uint64_t address, struct rule rule, void *context)
{
	struct parser *parser = context;

	if (parser->rules.size <= RULES_MAX_BYTES)
		dump_entry_add_rule(&parser->rules,
				    address - EXCHANGE(parser->last_address, address), rule);
}

/*
 * The address in a function's .eh_frame assumes the layout of the file that `perf inject` would
 * make, and runtimes have got that wrong. So only distances from the first entry's start are used.
 */
static void make_rules(struct parser *parser, const struct jitdump_function *function)
{
	CLEANUP(eh_frame_freep) struct eh_frame *frame = NULL;
	struct eh_function first;

	parser->rules.size = parser->last_address = 0;
	if (parser->header.machine != EM_X86_64 || function->has_moved)
		return;
	if (function->eh_frame.left > 0)
		frame = eh_frame_new((struct eh_section){ function->eh_frame },
				     (struct eh_section){});
	if (frame && eh_frame_next(frame, &first)) {
		parser->last_address = first.start;
		eh_frame_run(frame, on_rule, parser);
	} else {
		prologue_run(function->code, on_rule, parser);
	}
	if (parser->rules.size > RULES_MAX_BYTES)
		parser->rules.size = 0;
}

static int add_function(struct parser *parser, const struct jitdump_function *function,
			uint64_t position)
{
	struct dump_entry entry = {
		parser->header.counts_cycles ? 0 : function->time_ns,
		function->address,
		function->size,
		function->old_address,
		position,
		.name = function->name ?: "",
	};
	size_t n_spare;

	make_rules(parser, function);
	entry.rules = (struct bytes){ parser->rules.bytes, parser->rules.size };
	parser->text.size = 0;
	dump_entry_encode(&entry, &parser->text);
	if (parser->text.failed || parser->rules.failed)
		return -ENOMEM;
	n_spare = strlen(entry.name) - strnlen(entry.name, MAP_NAME_MAX_BYTES);
	return table_writer_add(parser->writer, position, 1, (const char *)parser->text.bytes,
				parser->text.size - n_spare);
}

/* Reads up to @size bytes, and leaves `failed` set if there is no memory for them. */
static struct bytes read_input(struct parser *parser, int fd, uint64_t offset, size_t size)
{
	uint8_t *room = buffer_room(&parser->input, size);
	ssize_t length = room ? pread(fd, room, size, offset) : 0;

	return (struct bytes){ room, MAX(length, 0) };
}

/* Takes the whole functions in @in, and returns why it has stopped; or a negative errno. */
static int take_functions(struct parser *parser, struct map_progress *progress, struct bytes in,
			  bool is_end)
{
	for (;;) {
		struct jitdump_function function;
		size_t n_before = in.left;
		enum jitdump_result result = jitdump_read_function(&in, &function);
		int r = 0;

		if (result == JITDUMP_WHOLE || (result == JITDUMP_BEGUN && is_end))
			r = add_function(parser, &function, progress->offset);
		if (r < 0 || result < JITDUMP_OTHER)
			return r < 0 ? r : (int)result;
		progress->n_lines += result == JITDUMP_WHOLE;
		progress->offset += n_before - in.left;
	}
}

static int take_chunk(struct parser *parser, int fd, struct map_chunk *chunk)
{
	struct map_progress *progress = &chunk->progress;
	size_t size = READ_BYTES;
	int result;

	do {
		uint64_t start = progress->offset;
		struct bytes in = read_input(parser, fd, start, size);
		bool is_end = in.left < size;

		result = parser->input.failed ? -ENOMEM
					      : take_functions(parser, progress, in, is_end);
		if (result <= JITDUMP_DAMAGED)
			break;
		if (is_end && progress->offset < start + in.left)
			progress->tail = result == JITDUMP_BEGUN ? MAP_TAIL_GOOD : MAP_TAIL_WAITING;
		if (is_end)
			break;
		size = progress->offset > start ? READ_BYTES : MIN(2 * size, READ_MAX_BYTES + 4096);
	} while (progress->offset < chunk->end);
	return result;
}

int dump_chunk_parse(const int inputs[2], int output, void *context)
{
	CLEANUP(parser_deinit) struct parser parser = { table_writer_new(output) };
	struct bytes start = read_input(&parser, inputs[0], 0, 4096);
	struct map_chunk *chunk = context;
	struct map_progress *progress = &chunk->progress;
	int result = jitdump_read_header(&start, &parser.header);

	if (!parser.writer || parser.input.failed)
		return -ENOMEM;
	progress->tail = result == JITDUMP_SHORT ? MAP_TAIL_WAITING : MAP_TAIL_NONE;
	if (result == JITDUMP_WHOLE) {
		progress->offset = MAX(progress->offset, parser.header.size);
		result = take_chunk(&parser, inputs[0], chunk);
	}

	/* Nothing marks where a record starts, so all after damage is lost. */
	if (result == JITDUMP_DAMAGED)
		progress->tail = MAP_TAIL_BAD;
	return result < 0 ? result : table_writer_finish(parser.writer);
}
