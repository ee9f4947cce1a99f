/* Passes through one region, named like markup, until it is killed. */
#include <perfd/timer.h>
#include <unistd.h>

int main(void)
{
	for (;;) {
		PERFD_REGION("<b>step</b>");

		usleep(1000);
	}
}
