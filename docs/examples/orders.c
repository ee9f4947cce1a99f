/* What docs/tutorial.md speeds up: it adds up an order, as many thousand times as it is told. */
#include <stdio.h>
#include <stdlib.h>

#define N_ITEMS 4000

struct item {
	long (*cost)(const struct item *item);
	int price;
	int quantity;
};

static long full_price(const struct item *item)
{
	return (long)item->price * item->quantity;
}

static long half_price(const struct item *item)
{
	return (long)item->price * item->quantity / 2;
}

static long refund(const struct item *item)
{
	return -item->price;
}

int main(int argc, char **argv)
{
	static struct item items[N_ITEMS];
	long n_rounds = 1000 * (argc > 1 ? atol(argv[1]) : 100), total = 0;
	unsigned int seed = n_rounds;

	for (int i = 0; i < N_ITEMS; i++) {
		int kind = rand_r(&seed) % 500;

		items[i].cost = kind > 1 ? full_price : kind ? half_price : refund;
		items[i].price = rand_r(&seed) % 1000;
		items[i].quantity = 1 + rand_r(&seed) % 5;
	}
	while (n_rounds-- > 0)
		for (int i = 0; i < N_ITEMS; i++)
			total += items[i].cost(&items[i]);

	printf("%ld\n", total);
	return 0;
}
