/*
 * rank_ends WINDOWS COMMAND...
 *
 * Shows what to work on to make windows more complete. It stops a program at random, interprets a
 * window, and ranks the early ends by reason, by the instruction that could not run, and by the
 * origin of the unknown value with the last instruction that brought in a value of that origin.
 */
#include <err.h>
#include <uthash.h>

#include "disassemble.h"
#include "source/live/software.h"
#include "tracee.h"

#define MAX_PAUSE_US 1000
#define N_ORIGINS 5
#define N_SHOWN 15

static const char *const origin_names[N_ORIGINS] = {
	"hidden register", "not modelled", "floating point", "undefined", "environment",
};

struct cause {
	char text[160];
	uint64_t count;
	UT_hash_handle hh;
};

static const char *mnemonic_at(const struct tracee *tracee, uint64_t address)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = tracee_read(tracee, bytes, address, sizeof(bytes));

	return ZydisMnemonicGetString(disassemble(address, bytes, size).info.mnemonic);
}

/* The origins that the flags and the general and live vector registers carry. */
static uint64_t present_origins(struct machine *m)
{
	uint64_t unknown = m->unknown_flags ? m->flags_origin : 0;

	for (unsigned int i = 0; i < 16; i++)
		unknown |= get_word(m, GENERAL_AT(i)).unknown;
	for (unsigned int i = 0; i < N_VECTORS; i++)
		if (m->live_vectors >> i & 1)
			unknown |= get_word(m, VECTOR_AT(i)).unknown;
	return origin_of(unknown);
}

/* Runs a window. Returns false if it was complete, and else describes its end in @ret. */
static bool explain_window(struct tracee *tracee, struct machine *m, struct cause *ret)
{
	uint64_t brought_by[N_ORIGINS] = { 0 }, address = 0;
	int end = GO_ON, length;

	native_start(m, &tracee->regs);
	for (int i = 0; i < WINDOW_INSTRUCTIONS_DEFAULT && !end; i++) {
		uint64_t before = present_origins(m), brought;
		struct instruction in;

		address = m->ip;
		end = native_decode(m, &in) ?: native_step(m);
		brought = present_origins(m) & ~before;
		if (!end && in.form.operation == OP_OPAQUE)
			brought |= in.form.traits & TRAIT_FLOAT ? ORIGIN_FLOAT : ORIGIN_OPAQUE;
		for (int origin = 0; origin < N_ORIGINS; origin++)
			if (brought >> origin & 1)
				brought_by[origin] = address;
	}
	if (end == END_BUDGET || end == END_SYSCALL)
		return false;

	length = snprintf(ret->text, sizeof(ret->text), "%-24s %-10s", window_end_name(end),
			  mnemonic_at(tracee, address));
	if (tracee->read_vvar)
		snprintf(ret->text + length, sizeof(ret->text) - length,
			 " [vvar], which only BPF reads");
	for (int origin = 0; origin < N_ORIGINS; origin++)
		if (m->end_origin >> origin & 1 && length < (int)sizeof(ret->text))
			length += snprintf(ret->text + length, sizeof(ret->text) - length,
					   " %s (%s)", origin_names[origin],
					   mnemonic_at(tracee, brought_by[origin]));
	return true;
}

static void count_cause(struct cause **causes, const struct cause *cause)
{
	struct cause *entry;

	HASH_FIND_STR(*causes, cause->text, entry);
	if (!entry) {
		entry = malloc(sizeof(*entry));
		if (!entry)
			err(EXIT_FAILURE, "malloc");
		*entry = *cause;
		HASH_ADD_STR(*causes, text, entry);
	}
	entry->count++;
}

static int by_count(const struct cause *a, const struct cause *b)
{
	return COMPARE(b->count, a->count);
}

int main(int argc, char **argv)
{
	struct tracee tracee = { 0 };
	CLEANUP(freep) struct machine *m = native_new(&tracee.host);
	uint64_t windows, complete = 0, random = 1, n_shown = 0;
	struct cause *causes = NULL;

	if (argc < 3 || parse_number(argv[1], 1, UINT64_MAX, &windows) < 0)
		errx(2, "usage: rank_ends WINDOWS COMMAND...");
	for (uint64_t i = 0; i < windows; i++) {
		struct cause cause = { 0 };

		tracee_stop_at_random(&tracee, argv + 2, &random, MAX_PAUSE_US, true);
		if (explain_window(&tracee, m, &cause))
			count_cause(&causes, &cause);
		else
			complete++;
		tracee_resume(&tracee);
	}
	tracee_deinit(&tracee);

	printf("%5.1f%%  complete\n", 100.0 * complete / windows);
	HASH_SORT(causes, by_count);
	for (struct cause *cause = causes; cause && n_shown++ < N_SHOWN; cause = cause->hh.next)
		printf("%5.1f%%  %s\n", 100.0 * cause->count / windows, cause->text);
	return EXIT_SUCCESS;
}
