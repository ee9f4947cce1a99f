/*
 * Propeller's branch frequencies, in link-time addresses. Messages that follow each other add up
 * to one, so each count is packed as a message of its own.
 */
#include "perfctl/formats/executions.h"
#include "perfctl/formats/format.h"
#include "propeller.pb-c.h"

#define MESSAGE_MAX_BYTES 64

struct writer {
	const struct image *image;
	FILE *file;
};

static int write_message(const struct writer *writer, const Propeller__Frequencies *message)
{
	uint8_t bytes[MESSAGE_MAX_BYTES];
	size_t size = propeller__frequencies__pack(message, bytes);

	return fwrite(bytes, 1, size, writer->file) == size ? 0 : -errno;
}

static int write_taken(const struct writer *writer, const struct arc *edge)
{
	Propeller__Frequencies message = PROPELLER__FREQUENCIES__INIT;
	Propeller__Taken taken = PROPELLER__TAKEN__INIT, *list = &taken;

	taken.from = image_address(writer->image, edge->from);
	taken.to = image_address(writer->image, edge->to);
	taken.count = (int64_t)edge->count;
	message.n_taken = 1;
	message.taken = &list;
	return write_message(writer, &message);
}

/*
 * Hardware records no branch that was not taken, but those within a range must have fallen through.
 */
static int write_not_taken(void *context, const struct execution *execution)
{
	Propeller__Frequencies message = PROPELLER__FREQUENCIES__INIT;
	Propeller__NotTaken not_taken = PROPELLER__NOT_TAKEN__INIT, *list = &not_taken;
	const struct writer *writer = context;

	if (execution->instruction->flow != FLOW_BRANCH || execution->count == execution->n_taken)
		return 0;
	not_taken.address = image_address(writer->image, execution->offset);
	not_taken.count = (int64_t)(execution->count - execution->n_taken);
	message.n_not_taken = 1;
	message.not_taken = &list;
	return write_message(writer, &message);
}

static int write_propeller(struct profile_data *data, FILE *file)
{
	CLEANUP(arcs_deinit) struct arcs edges = {};
	struct writer writer = { &data->image, file };
	int r = arcs_project(&data->branches, arc_as_inner_edge, NULL, &edges);

	FOR_EACH_ARC (&edges, edge)
		r = r ?: write_taken(&writer, edge);
	return r ?: executions_visit(data, write_not_taken, &writer);
}

static enum fitness check_for_propeller(const struct image *image, struct problem *problem)
{
	unsigned int machine = image->binary->file.header.e_machine;

	if (machine != EM_X86_64 && machine != EM_AARCH64) {
		problem_set(problem, "%s is not for x86-64 or arm64, as Propeller needs",
			    image->path);
		return UNFIT;
	}
	if (image_has_section(image, ".llvm_bb_addr_map"))
		return FIT;
	problem_set(problem,
		    "%s has no map of its basic blocks, which Propeller needs: build it with "
		    "clang's -fbasic-block-address-map",
		    image->path);
	return FIT_BUT_LACKING;
}

static struct next_step next_for_propeller(const struct profile_data *data, const char *path)
{
	const char *binary = data->image.path;

	return format_next_command(
		(const char *[]){ "generate_propeller_profiles", WORD("--binary=%s", binary),
				  WORD("--profile=%s", path), "--profile_type=FREQUENCIES_PROTO",
				  WORD("--cc_profile=%s.cc.txt", binary),
				  WORD("--ld_profile=%s.ld.txt", binary), NULL });
}

const struct format format_propeller = {
	.name = "propeller",
	.media_type = MEDIA_BINARY,
	.content = CONTENT_BRANCHES,
	.needs_binary = true,
	.check = check_for_propeller,
	.write = write_propeller,
	.next = next_for_propeller,
};
