/*
 * same_windows SEED WINDOWS COMMAND...
 *
 * Requires of the loaded BPF program the windows of the native build, which lockstep has judged. It
 * stops a program at random and interprets natively; then a breakpoint on that very instruction
 * runs the BPF program. Exits with 77 on a machine without hardware breakpoints.
 */
#include <err.h>
#include <linux/hw_breakpoint.h>

#include "loaded.h"
#include "source/live/software.h"
#include "tracee.h"

#define EFLAGS_RESUME (1 << 16)
#define MAX_PAUSE_US 500

struct tally {
	const struct machine *native;
	uint64_t same, cut_short, different, instructions;
};

/* The native build goes by /proc/PID/maps, and so does not see what only page tables say. */
static bool needs_page_tables(enum window_end end)
{
	return end == END_ABSENT_PAGE || end == END_READ_ONLY_PAGE || end == END_ALIASED_PAGE;
}

static void compare_window(const struct sample_record *record, void *context)
{
	struct tally *c = context;
	const struct sample_record *native = &c->native->record;
	bool is_prefix = record->n_branches <= native->n_branches &&
			 memcmp(record + 1, c->native->branches,
				record->n_branches * sizeof(struct branch)) == 0;

	c->instructions += record->n_instructions;
	if (is_prefix && record->n_branches == native->n_branches &&
	    record->n_instructions == native->n_instructions &&
	    record->window_end == native->window_end) {
		c->same++;
	} else if (is_prefix && needs_page_tables(record->window_end)) {
		c->cut_short++;
	} else {
		c->different++;
		fprintf(stderr,
			"at %llx, BPF ran %u instructions to %s, and native code %u to %s\n",
			record->ip, record->n_instructions, window_end_name(record->window_end),
			native->n_instructions, window_end_name(native->window_end));
	}
}

static void run_loaded(struct loaded *loaded, struct tracee *tracee)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_BREAKPOINT,
		.bp_type = HW_BREAKPOINT_X,
		.bp_addr = tracee->regs.rip,
		.bp_len = sizeof(long),
		.sample_period = 1,
	};
	CLEANUP(closep) int event = loaded_attach(loaded, &attr, tracee->tid);

	if (event < 0)
		errx(77, "cannot set a hardware breakpoint: %s", strerror(-event));
	tracee->regs.eflags &= ~EFLAGS_RESUME;
	tracee_set_registers(tracee);
	tracee_step(tracee);
	loaded_drain(loaded);
}

int main(int argc, char **argv)
{
	struct tracee tracee = { 0 };
	CLEANUP(freep) struct machine *m = native_new(&tracee.host);
	struct tally c = { .native = m };
	uint64_t random, windows;
	struct loaded *loaded;

	if (argc < 4 || parse_number(argv[1], 0, UINT64_MAX, &random) < 0 ||
	    parse_number(argv[2], 1, UINT64_MAX, &windows) < 0)
		errx(2, "usage: same_windows SEED WINDOWS COMMAND...");
	loaded = loaded_new(
		&(struct source_settings){ .window_instructions = WINDOW_INSTRUCTIONS_DEFAULT },
		compare_window, &c);
	stay_on_this_cpu();

	for (uint64_t i = 0; i < windows; i++) {
		tracee_stop_at_random(&tracee, argv + 3, &random, MAX_PAUSE_US, false);
		native_start(m, &tracee.regs);
		native_run(m, WINDOW_INSTRUCTIONS_DEFAULT);
		if (!tracee.read_vvar && m->record.n_instructions)
			run_loaded(loaded, &tracee);
		tracee_resume(&tracee);
	}
	tracee_deinit(&tracee);
	loaded_free(loaded);

	printf("{\"same\": %lu, \"cut_short\": %lu, \"different\": %lu, \"instructions\": %lu}\n",
	       c.same, c.cut_short, c.different, c.instructions);
	return c.different ? EXIT_FAILURE : EXIT_SUCCESS;
}
