/* Runs regions in fork handlers that it has registered before its first region. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <perfd/timer.h>

static void prepare(void)
{
	PERFD_REGION("prepare");
}

static void start_child(void)
{
	PERFD_REGION("child");
}

static void begin(void)
{
	PERFD_REGION("begin");
}

int main(void)
{
	int status = 1;

	alarm(10);
	pthread_atfork(prepare, NULL, start_child);
	begin();
	if (fork() == 0)
		_exit(0);
	wait(&status);
	return status != 0;
}
