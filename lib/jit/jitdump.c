#include "jit/jitdump.h"

#include <fnmatch.h>

#define MAGIC 0x4a695444
#define HEADER_BYTES 40
#define FLAG_ARCH_TIMESTAMP 1
#define RECORD_HEADER_BYTES 16
#define INJECTED_HEADER_BYTES 64
#define SAME_FILE "\xff"

/* A function has one record of each kind before its code. */
#define RECORDS_PER_FUNCTION_MAX 4

enum record_kind {
	RECORD_LOAD,
	RECORD_MOVE,
	RECORD_LINES,
	RECORD_CLOSE,
	RECORD_UNWINDING,
};

bool jitdump_is_path(const char *path)
{
	return strstr(path, "/jit-") && fnmatch("jit-*.dump", basename(path), 0) == 0;
}

enum jitdump_result jitdump_read_header(struct bytes *in, struct jitdump_header *ret)
{
	struct bytes fields = *in;
	uint32_t magic = bytes_u32(&fields);

	if (in->left < HEADER_BYTES)
		return JITDUMP_SHORT;
	bytes_u32(&fields);
	ret->size = bytes_u32(&fields);
	ret->machine = bytes_u32(&fields);
	bytes_take(&fields, 2, sizeof(uint64_t));
	ret->counts_cycles = bytes_u64(&fields) & FLAG_ARCH_TIMESTAMP;
	if (magic != MAGIC || ret->size < HEADER_BYTES || ret->size > JITDUMP_RECORD_MAX_BYTES)
		return JITDUMP_DAMAGED;
	return ret->size <= in->left && bytes_take(in, ret->size, 1) ? JITDUMP_WHOLE
								     : JITDUMP_SHORT;
}

static const char *take_string(struct bytes *in)
{
	const uint8_t *end = in->overrun || !in->next ? NULL : memchr(in->next, '\0', in->left);

	return bytes_take(in, end ? (size_t)(end - in->next) + 1 : SIZE_MAX, 1);
}

/* The code comes last, after any padding of the name. */
static void read_load(struct bytes body, bool is_whole, struct jitdump_function *function)
{
	bytes_take(&body, 2, sizeof(uint64_t));
	function->address = bytes_u64(&body);
	function->size = bytes_u64(&body);
	bytes_u64(&body);
	function->name = take_string(&body);
	if (is_whole && function->name && function->size <= body.left)
		function->code = (struct bytes){ body.next, function->size };
}

static bool read_move(struct bytes body, struct jitdump_function *function)
{
	bytes_take(&body, 2, sizeof(uint64_t));
	function->has_moved = true;
	function->old_address = bytes_u64(&body);
	function->address = bytes_u64(&body);
	function->size = bytes_u64(&body);
	return !body.overrun;
}

/* The specification puts .eh_frame_hdr first, but perf and the runtimes put it last. */
static struct bytes read_unwinding(struct bytes body)
{
	uint64_t size = bytes_u64(&body), header_size = bytes_u64(&body);
	const uint8_t *data;

	bytes_u64(&body);
	data = bytes_take(&body, size, 1);
	if (!data || header_size >= size)
		return (struct bytes){};
	return (struct bytes){ data + (data[0] == 1 ? header_size : 0), size - header_size };
}

static enum jitdump_result read_records(struct bytes *in, struct jitdump_function *ret)
{
	uint64_t lines_address = 0;

	for (size_t n = 0; n < RECORDS_PER_FUNCTION_MAX; n++) {
		uint32_t kind = bytes_u32(in), size = bytes_u32(in) - RECORD_HEADER_BYTES;
		struct bytes body;

		ret->time_ns = bytes_u64(in);
		if (in->overrun)
			return JITDUMP_SHORT;
		if (size > JITDUMP_RECORD_MAX_BYTES)
			return JITDUMP_DAMAGED;
		body = (struct bytes){ in->next, MIN(size, in->left) };
		bytes_take(in, size, 1);

		if (kind == RECORD_LOAD)
			read_load(body, !in->overrun, ret);
		if (ret->name && ret->address != lines_address)
			ret->lines = (struct bytes){};
		if (in->overrun)
			return ret->name ? JITDUMP_BEGUN : JITDUMP_SHORT;

		if (kind == RECORD_LOAD)
			return ret->name ? JITDUMP_WHOLE : JITDUMP_OTHER;
		if (kind == RECORD_MOVE)
			return read_move(body, ret) ? JITDUMP_WHOLE : JITDUMP_OTHER;
		if (kind == RECORD_UNWINDING) {
			ret->eh_frame = read_unwinding(body);
		} else if (kind == RECORD_LINES) {
			lines_address = bytes_u64(&body);
			bytes_u64(&body);
			ret->lines = body;
		} else {
			break;
		}
	}
	return JITDUMP_OTHER;
}

enum jitdump_result jitdump_read_function(struct bytes *in, struct jitdump_function *ret)
{
	struct bytes rest = *in;
	enum jitdump_result result;

	*ret = (struct jitdump_function){};
	result = read_records(&rest, ret);
	if (result >= JITDUMP_OTHER)
		*in = rest;
	return result;
}

bool jitdump_next_line(struct bytes *lines, struct jitdump_line *line)
{
	const char *file;

	line->address = bytes_u64(lines);
	line->number = bytes_u32(lines);
	bytes_u32(lines);
	file = take_string(lines);
	if (file && (!line->file || !streq(file, SAME_FILE)))
		line->file = file;
	return file;
}

/* V8 and LLVM add the size of the ELF header that `perf inject` puts before the code. */
uint64_t jitdump_lines_bias(const struct jitdump_function *function)
{
	struct bytes lines = function->lines;
	struct jitdump_line line = {};

	while (jitdump_next_line(&lines, &line))
		if (line.address - function->address < INJECTED_HEADER_BYTES)
			return 0;
	return INJECTED_HEADER_BYTES;
}
