/*
 * A very small JIT for x86-64 that uses all of libperfd. It compiles two loops, and runs each for
 * as many rounds as its argument says. It builds as C and as C++:
 *
 *	cc -O2 -DPERFD_MARKERS jit.c $(pkg-config --cflags --libs perfd) -o jit
 *	PERFD_MAP=1 PERFD_REPORT=exit ./jit 200
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <perfd/counters.h>
#include <perfd/map.h>
#include <perfd/marker.h>
#include <perfd/timer.h>

#define CODE_SIZE 4096
#define N_PROGRAMS 2
#define N_TURNS 1000000

struct program {
	const char *name;
	const char *location;
	const char *source; /* A loop's body: + adds the counter, * triples, ^ mixes it in. */
	uint64_t (*run)(uint64_t n_turns);
	const struct perfd_label *label;
};

static unsigned char *emit(unsigned char *at, const char *bytes)
{
	while (*bytes)
		*at++ = (unsigned char)*bytes++;
	return at;
}

static unsigned char *compile(unsigned char *at, const char *source)
{
	PERFD_REGION("compile");
	unsigned char *loop = at = emit(at, "\x31\xc0"); /* xor eax, eax */

	for (; *source; source++) {
		if (*source == '+')
			at = emit(at, "\x48\x01\xf8"); /* add rax, rdi */
		else if (*source == '*')
			at = emit(at, "\x48\x8d\x04\x40"); /* lea rax, [rax + rax * 2] */
		else
			at = emit(at, "\x48\x31\xf8"); /* xor rax, rdi */
	}
	at = emit(at, "\x48\xff\xcf\x75"); /* dec rdi; jnz loop */
	*at = (unsigned char)(loop - (at + 1));
	return emit(at + 1, "\xc3"); /* ret */
}

static int compile_all(struct program *programs)
{
	void *code =
		mmap(NULL, CODE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned char *at = (unsigned char *)code;
	struct perfd_map_generator generator;

	if (code == MAP_FAILED)
		return -1;
	perfd_map_begin(&generator, code, "_jit");
	for (int i = 0; i < N_PROGRAMS; i++) {
		memcpy(&programs[i].run, &at, sizeof(at));
		at = compile(at, programs[i].source);
		perfd_map_mark(&generator, at, programs[i].name);
		programs[i].label = perfd_label_get(programs[i].name, programs[i].location);
	}
	return mprotect(code, CODE_SIZE, PROT_READ | PROT_EXEC);
}

static __attribute__((noinline)) uint64_t scramble(uint64_t value)
{
	PERFD_MARKER_BEGIN("scramble");
	for (int i = 0; i < N_TURNS; i++)
		value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
	PERFD_MARKER_END("scramble");
	return value;
}

static uint64_t run_round(const struct program *programs, const struct perfd_counters *group)
{
	PERFD_REGION_COUNTED("round", group);
	uint64_t result = 0;

	for (int i = 0; i < N_PROGRAMS; i++) {
		PERFD_REGION_LABELLED(programs[i].label);
		result += programs[i].run(N_TURNS);
	}
	return scramble(result);
}

int main(int argc, char **argv)
{
	struct program programs[N_PROGRAMS] = {
		{ "sum", "demo.calc:1", "++", NULL, NULL },
		{ "hash", "demo.calc:2", "*^*+", NULL, NULL },
	};
	long n_rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 200;
	struct perfd_snapshot before, after;
	struct perfd_counters *group;
	struct perfd_counts counts;
	uint64_t result = 0;

	if (compile_all(programs) < 0 ||
	    perfd_counters_open("cycles,instructions,task-clock", &group) < 0) {
		perror("jit");
		return 1;
	}

	perfd_counters_snapshot(group, &before);
	for (long round = 0; round < n_rounds; round++)
		result += run_round(programs, group);
	perfd_counters_snapshot(group, &after);

	printf("result %" PRIx64 "\n", result);
	perfd_counters_subtract(&after, &before, &counts);
	perfd_counters_print(group, &counts, stdout);
	perfd_counters_close(group);
	return 0;
}
