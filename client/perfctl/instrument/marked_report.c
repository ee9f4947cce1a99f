#include "perfctl/instrument/marked_report.h"

#include "perfctl/binary/disassemble.h"
#include "perfctl/instrument/mca.h"

/* Each loop costs a run of llvm-mca. */
#define LOOPS_MAX 16

static uint64_t address_of(const struct marked_region *region, size_t index)
{
	return region->code->address + region->places[index];
}

static struct instruction decode(const struct marked_report *report,
				 const struct marked_region *region, size_t index)
{
	uint64_t place = region->places[index];
	struct instruction instruction;

	disassemble(report->binary->file.header.e_machine, region->code->bytes + place,
		    region->code->size - place, address_of(region, index), &instruction);
	return instruction;
}

static const struct site_counts *counts_of(const struct marked_report *report,
					   const struct marked_region *region, size_t index)
{
	return marked_profile_at(report->profile, region->code->offset + region->places[index]);
}

static void add_counts(json_object *row, const struct site_counts *counts)
{
	document_add_number(row, "samples", counts->samples);
	document_add_number(row, "taken", counts->taken);
	document_add_number(row, "not_taken", counts->not_taken);
	document_add_number(row, "mispredicted", counts->mispredicted);
}

static void add_measured(const struct marked_report *report, const struct marked_region *region,
			 size_t first, size_t end, json_object *measured)
{
	json_object *types = document_add(measured, "types", json_object_new_object());
	struct site_counts sum = report->profile->none;

	for (size_t i = first; i < end; i++) {
		const struct site_counts *counts = counts_of(report, region, i);

		site_counts_add(&sum, counts);
		if (counts->type)
			document_add_number(types, counts->type,
					    json_object_get_double(field_get(types, counts->type)) +
						    counts->taken);
	}
	add_counts(measured, &sum);
	document_add_number(measured, "process_samples", report->profile->n_samples);
}

static int add_predicted(const struct marked_report *report, const struct marked_region *region,
			 size_t first, size_t end, json_object *predicted)
{
	CLEANUP(freep) uint8_t *code = calloc(end - first, INSTRUCTION_MAX_BYTES);
	size_t size = 0;

	if (!code)
		return cli_fail("out of memory");
	for (size_t i = first; i < end; i++) {
		size_t length = decode(report, region, i).size;

		memcpy(code + size, region->code->bytes + region->places[i], length);
		size += length;
	}
	return mca_predict(report->binary->file.header.e_machine, report->cpu, code, size,
			   predicted);
}

/* Describes instructions @first up to @end: the whole region, or a loop in it. */
static int add_span(const struct marked_report *report, const struct marked_region *region,
		    size_t first, size_t end, json_object *row)
{
	bool predicts = report->predicts && end > first;
	json_object *measured =
		document_add(row, "measured", report->profile ? json_object_new_object() : NULL);
	json_object *predicted =
		document_add(row, "predicted", predicts ? json_object_new_object() : NULL);

	document_add_number(row, "instructions", (double)(end - first));
	if (report->profile)
		add_measured(report, region, first, end, measured);
	return predicts ? add_predicted(report, region, first, end, predicted) : 0;
}

/* An innermost loop runs from a backward branch's target to it, and holds no other one. */
static int add_loops(const struct marked_report *report, const struct marked_region *region,
		     json_object *loops)
{
	size_t earliest = 0, n_loops = 0;
	int status = 0;

	for (size_t last = 0; !status && last < region->n_places && n_loops < LOOPS_MAX; last++) {
		struct instruction branch = decode(report, region, last);
		size_t first = last;
		json_object *loop;

		if ((branch.flow != FLOW_BRANCH && branch.flow != FLOW_JUMP) ||
		    branch.target > address_of(region, last))
			continue;
		while (first > earliest && address_of(region, first) > branch.target)
			first--;
		earliest = last + 1;
		if (address_of(region, first) != branch.target)
			continue;

		loop = document_add(loops, NULL, json_object_new_object());
		document_add_hex(loop, "address", branch.target);
		status = add_span(report, region, first, last + 1, loop);
		n_loops++;
	}
	return status;
}

static void add_code(const struct marked_report *report, const struct marked_region *region,
		     json_object *code)
{
	for (size_t i = 0; i < region->n_places; i++) {
		json_object *line = document_add(code, NULL, json_object_new_object());

		document_add_hex(line, "address", address_of(region, i));
		document_add_text(line, "text", decode(report, region, i).text);
		if (report->profile)
			add_counts(line, counts_of(report, region, i));
	}
}

int marked_report_region(const struct marked_report *report, const struct marked_region *region,
			 json_object *row)
{
	const struct marker *begin = region->begin;
	const struct binary_function *function = binary_function_at(report->binary, begin->offset);
	CLEANUP(freep) char *function_name = function ? binary_function_name(function) : NULL;
	int status;

	document_add_text(row, "name", begin->name);
	document_add_text(row, "function", function_name);
	document_add_hex(row, "address",
			 region->code->address + begin->offset - region->code->offset);
	document_add_number(row, "begins", (double)region->n_begins);
	document_add_number(row, "ends", (double)region->n_ends);
	document_add(row, "traps", json_object_new_boolean(begin->traps));

	status = add_span(report, region, 0, region->n_places, row)
			 ?: add_loops(report, region,
				      document_add(row, "loops", json_object_new_array()));
	add_code(report, region, document_add(row, "code", json_object_new_array()));
	return status;
}
