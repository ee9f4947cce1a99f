/*
 * With -DPLUGIN, a library that times regions. Else a program that times one too, and loads and
 * unloads that library twice while a thread that has used it is still running.
 */
#include <dlfcn.h>
#include <pthread.h>

#include <perfd/timer.h>

#ifdef PLUGIN

void work(const char *name);
void work(const char *name)
{
	PERFD_REGION(__func__);
	PERFD_REGION(name);
}

#else

static void *use_plugin(void *path)
{
	void *plugin = dlopen(path, RTLD_NOW);
	void (*work)(const char *name) = dlsym(plugin, "work");

	work("first");
	work("second");
	dlclose(plugin);
	return NULL;
}

int main(int argc, char **argv)
{
	PERFD_REGION(__func__);
	pthread_t thread;

	for (int i = 0; i < 2; i++)
		if (pthread_create(&thread, NULL, use_plugin, argv[argc - 1]) == 0)
			pthread_join(thread, NULL);
	return 0;
}

#endif
