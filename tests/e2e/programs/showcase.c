/*
 * Runs forever with a branch that no CPU can predict, beside harmless look-alikes that the findings
 * must pass over. Its argument, if any, becomes its command name.
 */
#include <stdint.h>
#include <sys/prctl.h>

#define APART __attribute__((noipa))
#define ON_ITS_OWN_PAGE __attribute__((noipa, aligned(4096)))

static volatile uint64_t sink;

ON_ITS_OWN_PAGE static void only_target(void)
{
	sink++;
}

APART static void even_target(void)
{
	sink += 2;
}

APART static void odd_target(void)
{
	sink += 3;
}

static void (*volatile one_target)(void) = only_target;
static void (*volatile two_targets[])(void) = { even_target, odd_target };

ON_ITS_OWN_PAGE static void call_one(void)
{
	one_target();
	sink++;
}

APART static void call_either(uint64_t random)
{
	two_targets[random >> 63]();
	sink++;
}

APART static void toss_coin(uint64_t random)
{
	if ((random >> 62) & 1)
		sink++;
	sink++;
}

APART static void rarely(uint64_t random)
{
	if (random >> 58 == 0)
		sink++;
	sink++;
}

ON_ITS_OWN_PAGE int main(int argc, char **argv)
{
	if (argc > 1)
		prctl(PR_SET_NAME, argv[1]);
	for (uint64_t random = 1;; random = random * 6364136223846793005 + 1442695040888963407) {
		call_one();
		call_either(random);
		toss_coin(random);
		rarely(random);
	}
}
