#include "source/live/software.h"

#include "source/live/kernel_windows.h"
#include "source/live/machine.h"

#define USER_KEY(name, user_key, kernel_key) user_key,
#define KERNEL_KEY(name, user_key, kernel_key) kernel_key,

const char *window_end_name(unsigned int index)
{
	static const char *const names[N_COUNTED_ENDS] = { WINDOW_ENDS(USER_KEY) WINDOW_ENDS(
		KERNEL_KEY) KERNEL_WINDOW_ENDS(KERNEL_KEY) };

	return index < ARRAY_SIZE(names) ? names[index] : NULL;
}

#ifdef __x86_64__

#include <bpf/libbpf.h>
#include <fcntl.h>

#include "software.skel.h"

DEFINE_CLEANUP(struct software_bpf *, software_bpf__destroy)

static bool hides_kernel_memory(void)
{
	CLEANUP(fclosep) FILE *file = fopen("/sys/kernel/security/lockdown", "re");
	char line[128];

	return file && fgets(line, sizeof(line), file) && strstr(line, "[confidentiality]");
}

static const char *explain_load_failure(int error)
{
	if (error == -EPERM)
		return "the kernel does not let this process load BPF programs. Run perfd as root";
	if (hides_kernel_memory())
		return "lockdown=confidentiality keeps the software source from checking page "
		       "tables. Boot with lockdown=integrity";
	if (error == -ENOMEM)
		return "there is not enough memory to load the interpreter. "
		       "Raise perfd's memory limit";
	return "the kernel refused the interpreter. Please report this, with the kernel's version";
}

int software_program_load(const struct source_settings *wanted,
			  int (*share)(struct bpf_object *object, void *context), void *context,
			  const char **ret_why)
{
	CLEANUP(software_bpf__destroyp) struct software_bpf *skeleton = NULL;
	struct machine_settings settings = { .window_instructions = wanted->window_instructions,
					     .kernel_branches = wanted->kernel_branches };
	int r = machine_examine(&settings, ret_why);

	if (r < 0)
		return r;
	skeleton = software_bpf__open();
	if (!skeleton)
		return refuse(-errno, explain_load_failure(-errno), ret_why);
	skeleton->rodata->settings = settings;
	skeleton->rodata->takes_stacks = wanted->stacks;
	bpf_program__set_autoload(skeleton->progs.find_symbol, settings.kernel_branches);
	bpf_program__set_autoload(skeleton->progs.measure_interrupt, settings.kernel_branches);

	r = bpf_map__set_max_entries(skeleton->maps.machines, libbpf_num_possible_cpus());
	if (r == 0)
		r = share(skeleton->obj, context);
	if (r >= 0)
		r = software_bpf__load(skeleton);
	if (r < 0)
		return refuse(r, explain_load_failure(r), ret_why);
	r = machine_calibrate(bpf_program__fd(skeleton->progs.calibrate),
			      &skeleton->bss->calibration, ret_why);
	if (r < 0)
		return r;
	if (settings.kernel_branches)
		kernel_windows_prepare(&settings,
				       &(struct kernel_probes){
					       bpf_program__fd(skeleton->progs.find_symbol),
					       bpf_program__fd(skeleton->progs.measure_interrupt),
					       &skeleton->bss->symbol_query,
					       &skeleton->bss->kernel_calibration,
				       });

	/* The program holds its maps. libbpf's copy of it all would take a megabyte. */
	r = fcntl(bpf_program__fd(skeleton->progs.sample_window), F_DUPFD_CLOEXEC, 0);
	if (r < 0)
		return refuse(-errno, "no descriptor is left. Raise perfd's limit on open files",
			      ret_why);
	return r;
}

#else

int software_program_load(const struct source_settings *wanted,
			  int (*share)(struct bpf_object *object, void *context), void *context,
			  const char **ret_why)
{
	return refuse(-EOPNOTSUPP, "the software source interprets only x86-64", ret_why);
}

#endif
