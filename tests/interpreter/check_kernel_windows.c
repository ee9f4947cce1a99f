/*
 * check_kernel_windows HZ INSTRUCTIONS COMMAND...
 *
 * Samples a command with the loaded BPF program, and holds each edge of the kernel's windows
 * against the kernel's code, as Zydis reads it: its type, its target, and that no branch lies
 * between it and the edge before. Prints the counts as JSON. On stderr go the edges that disagree,
 * and the functions in which windows most often ended early.
 *
 * The code is read afterwards, when a static key may have changed, as those of DO_ONCE() do. Edges
 * that fit the key's other state are counted as `repatched`.
 */
#include <err.h>
#include <uthash.h>

#include "disassemble.h"
#include "kernel_text.h"
#include "loaded.h"

#define MAX_FAILURES 20
#define N_SHOWN 12

/* An edge, and where the straight code before it began; or a reason and a function. */
struct seen {
	struct key {
		uint64_t start;
		struct branch branch;
	} key;
	uint64_t count;
	UT_hash_handle hh;
};

struct checker {
	struct kernel_text *text;
	struct seen *edges, *early_ends;
	struct window_counts counts;
	uint64_t busy_ns, complete, types[BRANCH_RET + 1], through_thunks, repatched, disagreements;
};

static struct seen *count_key(struct seen **table, struct key key)
{
	struct seen *seen;

	HASH_FIND(hh, *table, &key, sizeof(key), seen);
	if (!seen) {
		seen = calloc(1, sizeof(*seen));
		if (!seen)
			err(EXIT_FAILURE, "calloc");
		seen->key = key;
		HASH_ADD(hh, *table, key, sizeof(key), seen);
	}
	seen->count++;
	return seen;
}

static ZydisDisassembledInstruction instruction_at(struct checker *c, uint64_t address)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];

	return disassemble(address, bytes,
			   kernel_text_read(c->text, address, bytes, sizeof(bytes)));
}

/* BRANCH_RET or BRANCH_IND, by the name at @address; or else BRANCH_UNKNOWN. */
static enum branch_type named_thunk(const struct checker *c, uint64_t address)
{
	const char *name = kernel_text_name(c->text, address);

	if (strstr(name, "return_thunk") || strstr(name, "safe_ret"))
		return BRANCH_RET;
	return strstr(name, "__x86_indirect_") ? BRANCH_IND : BRANCH_UNKNOWN;
}

/* Those that the kernel makes at run time have no name. */
static enum branch_type thunk_at(struct checker *c, uint64_t address)
{
	ZydisDisassembledInstruction first = instruction_at(c, address);

	if (first.info.mnemonic == ZYDIS_MNEMONIC_JMP &&
	    first.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER)
		return BRANCH_IND;
	return named_thunk(c, address);
}

static const char *check_run(struct checker *c, uint64_t start, uint64_t end)
{
	for (int i = 0; i < WINDOW_INSTRUCTIONS_MAX && start < end; i++) {
		ZydisDisassembledInstruction real = instruction_at(c, start);

		if (branch_type_by_zydis(&real.info) != BRANCH_UNKNOWN) {
			if (!kernel_text_static_key_target(c->text, start))
				return "a branch before it is missing";
			c->repatched++;
		}
		start += real.info.length;
	}
	return start == end ? NULL : "the code before does not lead to it";
}

static const char *check_edge(struct checker *c, const struct branch *edge)
{
	ZydisDisassembledInstruction real = instruction_at(c, edge->from);
	enum branch_type ours = BRANCH_TYPE(edge->flags), type = branch_type_by_zydis(&real.info);
	uint64_t next = edge->from + real.info.length;
	uint64_t target = next + real.info.raw.imm[0].value.s;
	bool is_call = type == BRANCH_CALL || type == BRANCH_IND_CALL;

	/* Only a conditional branch or a pointer leads to a thunk that then shows. */
	if (named_thunk(c, edge->from))
		return ours == named_thunk(c, edge->from) ? NULL : "it is a thunk's own";
	if (BRANCH_LENGTH(edge->flags) != (is_call ? real.info.length : 0))
		return "its length is wrong";
	if (edge->flags & BRANCH_NOT_TAKEN)
		return type == BRANCH_COND && edge->to == next ? NULL : "it cannot fall through";
	if ((type == BRANCH_UNCOND || type == BRANCH_CALL) && ours != type) {
		c->through_thunks++;
		type = thunk_at(c, target);
		return ours == (is_call && type == BRANCH_IND ? BRANCH_IND_CALL : type)
			       ? NULL
			       : "it leads to no such thunk";
	}
	if (ours == BRANCH_UNCOND && real.info.mnemonic == ZYDIS_MNEMONIC_NOP &&
	    kernel_text_static_key_target(c->text, edge->from) == edge->to) {
		c->repatched++;
		return NULL;
	}
	if (ours != type)
		return "its type is wrong";
	if (type != BRANCH_COND && named_thunk(c, edge->to) && real.info.raw.imm[0].is_relative)
		return "it stops at a thunk";
	return !real.info.raw.imm[0].is_relative || edge->to == target ? NULL
								       : "its target is wrong";
}

static bool is_complete(enum window_end end)
{
	return end == END_BUDGET || end == END_SYSCALL ||
	       (end >= END_PRIVILEGED && end <= END_ADDRESS_SPACE_SWITCH);
}

/* It only takes notes, since the ring must not wait. */
static void take_window(const struct sample_record *record, void *context)
{
	const struct branch *branches = (const void *)(record + 1);
	struct checker *c = context;
	uint64_t start = record->ip;

	if (!(record->flags & RECORD_KERNEL))
		return;
	window_counts_add(&c->counts, record);
	c->busy_ns += record->busy_ns;
	for (size_t i = 0; i < record->n_branches; i++) {
		count_key(&c->edges, (struct key){ start, branches[i] });
		start = branches[i].to;
		if (!(branches[i].flags & BRANCH_NOT_TAKEN))
			c->types[BRANCH_TYPE(branches[i].flags) % ARRAY_SIZE(c->types)]++;
	}
	if (is_complete(record->window_end))
		c->complete++;
	else
		count_key(&c->early_ends, (struct key){ start, { .flags = record->window_end } });
}

static void check_edges(struct checker *c)
{
	for (const struct seen *seen = c->edges; seen; seen = seen->hh.next) {
		const struct branch *edge = &seen->key.branch;
		const char *fault = check_edge(c, edge);

		/* A window that starts in a thunk does not show where that led. */
		if (!fault && !thunk_at(c, seen->key.start))
			fault = check_run(c, seen->key.start, edge->from);
		if (fault && c->disagreements++ < MAX_FAILURES)
			fprintf(stderr, "%llx (%s: %s) to %llx (%s), flags %#llx, after %lx: %s\n",
				edge->from, kernel_text_name(c->text, edge->from),
				instruction_at(c, edge->from).text, edge->to,
				kernel_text_name(c->text, edge->to), edge->flags, seen->key.start,
				fault);
	}
}

static int by_count(const struct seen *a, const struct seen *b)
{
	return COMPARE(b->count, a->count);
}

static void report(struct checker *c)
{
	const uint64_t *types = c->types;
	int n_shown = 0;

	HASH_SORT(c->early_ends, by_count);
	for (struct seen *end = c->early_ends; end && n_shown++ < N_SHOWN; end = end->hh.next)
		fprintf(stderr, "%5.1f%%  %s after %lx in %s\n",
			100.0 * end->count / c->counts.n_windows,
			window_end_name(N_USER_ENDS + end->key.branch.flags), end->key.start,
			kernel_text_name(c->text, end->key.start));

	printf("{\"complete\": %lu, \"edges\": %u, \"through_thunks\": %lu, \"disagreements\": %lu, "
	       "\"indirect_calls\": %lu, \"calls\": %lu, \"returns\": %lu, \"repatched\": %lu, ",
	       c->complete, HASH_COUNT(c->edges), c->through_thunks, c->disagreements,
	       types[BRANCH_IND_CALL], types[BRANCH_CALL] + types[BRANCH_IND_CALL],
	       types[BRANCH_RET], c->repatched);
	print_window_counts(&c->counts, c->busy_ns);
	printf("}\n");
}

int main(int argc, char **argv)
{
	static struct checker c;
	uint64_t hz, length;
	struct loaded *loaded;
	int status;

	if (argc < 4 || parse_number(argv[1], 1, 100000, &hz) < 0 ||
	    parse_number(argv[2], WINDOW_INSTRUCTIONS_MIN, WINDOW_INSTRUCTIONS_MAX, &length) < 0)
		errx(2, "usage: check_kernel_windows HZ INSTRUCTIONS COMMAND...");
	loaded = loaded_new(
		&(struct source_settings){ .window_instructions = length, .kernel_branches = true },
		take_window, &c);
	status = loaded_run(loaded, hz, argv + 3);
	loaded_free(loaded);

	c.text = kernel_text_new();
	check_edges(&c);
	report(&c);
	kernel_text_free(c.text);
	return c.disagreements ? EXIT_FAILURE : status;
}
