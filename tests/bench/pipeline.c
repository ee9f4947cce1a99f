/*
 * Feeds the pipeline made-up samples as fast as it takes them, and prints branches a second.
 *
 *   pipeline CPUS PROCESSES SITES
 *
 * Each process walks a random graph of SITES branches over four mappings, some far hotter than
 * others. The limits are those of a machine with that many CPUs.
 */
#include "pipeline.h"
#include "process/hosts.h"

#define BRANCHES_PER_SAMPLE 40
#define N_PREPARED 65536
#define N_MAPPINGS 4
#define MAPPING_BYTES (UINT64_C(1) << 28)
#define BASE UINT64_C(0x7f0000000000)
#define RATE_HZ 99

static uint64_t site_address(uint64_t site)
{
	return BASE + site / 64 % N_MAPPINGS * MAPPING_BYTES + site * 32;
}

static void prepare(struct branch *branches, uint64_t n_sites)
{
	for (size_t i = 0; i < N_PREPARED; i++) {
		double uniform = drand48();
		uint64_t site = uniform * uniform * uniform * uniform * n_sites;

		for (size_t j = 0; j < BRANCHES_PER_SAMPLE; j++) {
			uint64_t next =
				site % 7 == 6 && drand48() < 0.3 ? site / 2 : (site + 1) % n_sites;

			*branches++ = (struct branch){
				site_address(site) + 16,
				site_address(next),
				(1 + site % BRANCH_RET) << BRANCH_TYPE_SHIFT,
			};
			site = next;
		}
	}
}

static void map_processes(struct pipeline *pipeline, pid_t n_processes)
{
	for (pid_t pid = 1; pid <= n_processes; pid++)
		for (uint64_t i = 0; i < N_MAPPINGS; i++)
			pipeline->sink.mapping(pipeline,
					       &(struct mapping_event){
						       .pid = pid,
						       .start = BASE + i * MAPPING_BYTES,
						       .end = BASE + (i + 1) * MAPPING_BYTES,
						       .inode = 1 + i,
						       .is_foreign = true,
						       .build_id = { 20, { 1 + i, pid } },
						       .path = "/no/such/file",
					       });
}

static double feed(struct pipeline *pipeline, const struct branch *branches, uint64_t n_cpus,
		   pid_t n_processes)
{
	const struct sink *sink = &pipeline->sink;
	uint64_t start_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID), n = 0, time_ns = 0;

	while (now_ns(CLOCK_PROCESS_CPUTIME_ID) < start_ns + 3 * NS_PER_S) {
		for (uint64_t i = 0; i < n_cpus * RATE_HZ / 10; i++, n++) {
			const struct branch *own = &branches[n % N_PREPARED * BRANCHES_PER_SAMPLE];

			time_ns += NS_PER_S / RATE_HZ / n_cpus;
			sink->sample(pipeline, &(struct sample){
						       .time_ns = time_ns,
						       .ip = own->from,
						       .cpu_ns = NS_PER_S / RATE_HZ,
						       .pid = 1 + lrand48() % n_processes,
						       .branches = own,
						       .n_branches = BRANCHES_PER_SAMPLE,
					       });
		}
		sink->batch_end(pipeline, time_ns);
		pipeline_settle(pipeline);
	}
	return 1e9 * n * BRANCHES_PER_SAMPLE / (now_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns);
}

int main(int argc, char **argv)
{
	CLEANUP(sd_event_unrefp) sd_event *event = NULL;
	CLEANUP(pipeline_freep) struct pipeline *pipeline = NULL;
	CLEANUP(freep) struct branch *branches = NULL;
	uint64_t n_cpus, n_processes, n_sites;
	struct settings settings;

	if (argc == 2 && streq(argv[1], READER_ARGUMENT))
		return reader_serve(reader_tasks) < 0;
	if (argc != 4 || parse_number(argv[1], 1, 8192, &n_cpus) < 0 ||
	    parse_number(argv[2], 1, 65536, &n_processes) < 0 ||
	    parse_number(argv[3], 1, 1 << 22, &n_sites) < 0 ||
	    settings_load(&(struct options){ .config = "/dev/null" }, &settings) < 0)
		return 2;
	for (enum cap_id id = 0; id < N_CAPS; id++)
		settings.limits[id] = cap_default(id, false, n_cpus);

	branches = calloc(N_PREPARED * BRANCHES_PER_SAMPLE, sizeof(*branches));
	if (!branches || sd_event_new(&event) < 0 ||
	    pipeline_new(event, &settings, &host_recorded, &pipeline) < 0)
		return 1;
	prepare(branches, n_sites);
	map_processes(pipeline, n_processes);
	printf("%.0f\n", feed(pipeline, branches, n_cpus, n_processes));
	return 0;
}
