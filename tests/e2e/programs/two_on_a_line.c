/* Runs forever with two branches on one line: a busy one that is easy to predict, and a coin toss.
 */
#include <stdint.h>

static volatile uint64_t sink;

__attribute__((noipa)) static void step(uint64_t random)
{
	if (sink++ % 4 != 0 && (random >> 62) & 1)
		sink += 4;
	sink += 8;
}

int main(void)
{
	for (uint64_t random = 1;; random = random * 6364136223846793005 + 1442695040888963407)
		step(random);
}
