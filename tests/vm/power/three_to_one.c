/* Calls often() three times for each call of seldom(), and the latter through a pointer. */
static volatile long sink;

__attribute__((noinline)) static void often(void)
{
	sink++;
}

__attribute__((noinline)) static void seldom(void)
{
	sink += 2;
}

int main(void)
{
	void (*volatile pointer)(void) = seldom;

	for (volatile unsigned int i = 0;; i++) {
		if (i % 4)
			often();
		else
			pointer();
	}
}
