/* Prometheus's text format. No label holds a pid, an address or a function's name. */
#include <inttypes.h>

#include "api/routes.h"

static void begin(FILE *out, const char *name, const char *help)
{
	size_t length = strlen(name);
	bool is_counter = length > 6 && streq(name + length - 6, "_total");

	fprintf(out, "# HELP perfd_%s %s\n# TYPE perfd_%s %s\n", name, help, name,
		is_counter ? "counter" : "gauge");
}

static void single(FILE *out, const char *name, const char *help, uint64_t value)
{
	begin(out, name, help);
	fprintf(out, "perfd_%s %" PRIu64 "\n", name, value);
}

static void labelled(FILE *out, const char *name, const char *label, const char *text,
		     uint64_t value)
{
	fprintf(out, "perfd_%s{%s=\"%s\"} %" PRIu64 "\n", name, label, text, value);
}

static void write_source(FILE *out, const struct pipeline *pipeline)
{
	struct source_status source;

	source_get_status(pipeline->source, &source);
	begin(out, "info", "The version, and where samples come from.");
	fprintf(out, "perfd_info{version=\"" PERFD_VERSION "\",source=\"%s\"} 1\n",
		source_kind_name(source.kind));
	single(out, "start_time_seconds", "When the counters started.",
	       pipeline->start_time_ms / 1000);
	if (source.effective_frequency_hz)
		single(out, "frequency_hertz", "Samples a second on each CPU, as it is now.",
		       source.effective_frequency_hz);
	single(out, "throttled", "Whether the rate is held below the configured one.",
	       source.throttled);
	single(out, "lost_samples_total", "Samples that found their ring full.",
	       source.n_lost_samples);
	if (source.kind != SOURCE_SOFTWARE)
		return;

	single(out, "window_instructions_total", "Instructions interpreted.",
	       source.windows.n_instructions);
	begin(out, "windows_total", "Interpreted windows, by why they ended.");
	for (size_t i = 0; window_end_name(i); i++)
		labelled(out, "windows_total", "end", window_end_name(i), source.windows.ends[i]);
}

/* A source that interprets is known to see branches even before the first one. */
static bool has_branches(const struct counts *total, unsigned int measured)
{
	return total->of[COUNT_TAKEN] > 0 || measured & MEASURED_NOT_TAKEN;
}

static void write_totals(FILE *out, const struct counts *counts, unsigned int measured)
{
	const uint64_t *of = counts->of;

	begin(out, "samples_total", "Samples, by the mode that they interrupted.");
	labelled(out, "samples_total", "mode", "user", of[COUNT_SAMPLES]);
	labelled(out, "samples_total", "mode", "kernel", of[COUNT_KERNEL_SAMPLES]);
	if (!has_branches(counts, measured))
		return;

	begin(out, "branches_total", "Taken branches observed, by type.");
	for (unsigned int type = 0; type < N_BRANCH_TYPES; type++)
		if (type <= BRANCH_RET || of[COUNT_TYPE + type])
			labelled(out, "branches_total", "type",
				 branch_type_name(type, measured) ?: "UNKNOWN",
				 of[COUNT_TYPE + type]);

	begin(out, "conditional_branches_total",
	      "Conditional branches observed, by where they went.");
	labelled(out, "conditional_branches_total", "direction", "forward", of[COUNT_FORWARD]);
	labelled(out, "conditional_branches_total", "direction", "backward",
		 counts_backward(counts));
	if (measured & MEASURED_NOT_TAKEN)
		labelled(out, "conditional_branches_total", "direction", "not_taken",
			 of[COUNT_NOT_TAKEN]);

	begin(out, "crossing_branches_total", "Taken branches, by the largest boundary crossed.");
	labelled(out, "crossing_branches_total", "boundary", "4k", of[COUNT_CROSS_4K]);
	labelled(out, "crossing_branches_total", "boundary", "2m", of[COUNT_CROSS_2M]);

	if (measured & MEASURED_MISPREDICTIONS)
		single(out, "mispredicted_branches_total", "Taken branches that were mispredicted.",
		       of[COUNT_MISPREDICTED]);
}

/* Names that are not UTF-8 could become equal if repaired, so their bytes are spelt out. */
static void write_comm(FILE *out, const char *comm)
{
	CLEANUP(freep) char *repaired = utf8_repair(comm);
	bool is_text = repaired && streq(repaired, comm);

	for (const unsigned char *c = (const unsigned char *)comm; *c; c++)
		if (*c < ' ' || *c == 0x7f || *c == '\\' || (*c >= 0x80 && !is_text))
			fprintf(out, "\\\\x%02x", *c);
		else
			fprintf(out, *c == '"' ? "\\%c" : "%c", *c);
}

static void write_comm_value(FILE *out, const char *name, const char *comm,
			     const struct counts *counts, enum counter counter)
{
	uint64_t value = counts->of[counter];

	fprintf(out, "perfd_%s{comm=\"", name);
	write_comm(out, comm);
	if (counter == COUNT_CPU_NS)
		fprintf(out, "\"} %" PRIu64 ".%09" PRIu64 "\n", value / NS_PER_S, value % NS_PER_S);
	else
		fprintf(out, "\"} %" PRIu64 "\n",
			value + (counter == COUNT_CROSS_4K ? counts->of[COUNT_CROSS_2M] : 0));
}

static void write_comms(FILE *out, const struct ledger *ledger, const char *name, const char *help,
			enum counter counter)
{
	begin(out, name, help);
	for (const struct comm_total *entry = ledger->comms; entry; entry = entry->hh.next)
		write_comm_value(out, name, entry->comm, &entry->total, counter);

	/* No program can have this name: a comm has at most 15 bytes. */
	write_comm_value(out, name, "(other programs)", &ledger->other_comms, counter);
}

static void write_programs(FILE *out, const struct ledger *ledger, unsigned int measured)
{
	if (measured & MEASURED_CPU_NS)
		write_comms(out, ledger, "program_cpu_seconds_total",
			    "Sampled CPU time, by program.", COUNT_CPU_NS);
	write_comms(out, ledger, "program_samples_total", "User-mode samples, by program.",
		    COUNT_SAMPLES);
	if (!has_branches(&ledger->total, measured))
		return;
	write_comms(out, ledger, "program_branches_total", "Taken branches observed, by program.",
		    COUNT_TAKEN);
	write_comms(out, ledger, "program_crossing_branches_total",
		    "Taken branches that left their 4 KiB page, by program.", COUNT_CROSS_4K);
	if (measured & MEASURED_MISPREDICTIONS)
		write_comms(out, ledger, "program_mispredicted_branches_total",
			    "Taken branches that were mispredicted, by program.",
			    COUNT_MISPREDICTED);
}

static void write_caps(FILE *out, struct cap *caps)
{
	count_open_files(&caps[CAP_OPEN_FILES]);
	begin(out, "cap_limit", "The limits on what perfd holds.");
	for (enum cap_id id = 0; id < N_CAPS; id++)
		labelled(out, "cap_limit", "cap", cap_name(id), caps[id].limit);
	begin(out, "cap_used", "How much of each limit is in use.");
	for (enum cap_id id = 0; id < N_CAPS; id++)
		labelled(out, "cap_used", "cap", cap_name(id), caps[id].used);
	begin(out, "cap_reached_total", "How often each limit refused or dropped something.");
	for (enum cap_id id = 0; id < N_CAPS; id++)
		labelled(out, "cap_reached_total", "cap", cap_name(id), caps[id].reached);
}

int handle_metrics(struct request *request)
{
	struct pipeline *pipeline = request->pipeline;
	struct buffer *body = &request->reply.body;
	CLEANUP(freep) char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return -ENOMEM;
	store_close_tallies(pipeline->store);
	write_source(out, pipeline);
	write_totals(out, &pipeline->ledger.total, pipeline->store->measured);
	write_programs(out, &pipeline->ledger, pipeline->store->measured);
	write_caps(out, pipeline->caps);

	body->failed = ferror(out);
	if (fclose(out) != 0 || !text)
		return -ENOMEM;
	request->reply.content_type = "text/plain; version=0.0.4; charset=utf-8";
	buffer_append(body, text, size);
	return 0;
}
