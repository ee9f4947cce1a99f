/* What a format writes from: a recording file's counts added up, and their part in one binary. */
#pragma once

#include "perfctl/formats/arcs.h"
#include "perfctl/binary/image.h"
#include "perfctl/problem.h"
#include "profile/binaries.h"
#include "profile/breakdown.h"
#include "profile/recording_file.h"

/* What the user may choose about a file. Each may be 0 or NULL. */
struct format_options {
	const char *tool; /* The converter to run. */
	unsigned int gcc_version;
	bool estimates_misses;
};

struct profile_data {
	struct format_options options;
	struct problem problem;

	struct buffer file; /* The recording file itself. */
	struct recording_header header;
	struct breakdown breakdown;
	struct binaries binaries;

	struct image image; /* Need not be open for formats that take all binaries. */

	/* profile_data_focus() fills these in. */
	bool *is_in_image;	/* By object. */
	bool is_kernel;		/* The image is a vmlinux. */
	uint64_t kernel_offset; /* The file offset of a kernel's _text. */
	bool is_matched_by_name;
	struct arcs branches; /* Both are merged, and lie within the image's code. */
	struct arcs samples;
};

/*
 * Adds up `file`, with the totals and with @parts of its epochs. Returns 0, or an error that
 * recording_file_strerror() explains.
 */
int profile_data_load(struct profile_data *data, unsigned int parts, bool keeps_contexts);
void profile_data_deinit(struct profile_data *data);

/* Finds what was counted in `image`. Returns 0 or -ENOMEM. */
int profile_data_focus(struct profile_data *data);

/* Keeps only the stacks that pass through `image`, or through JIT code that it made. */
int profile_data_keep_stacks_of_image(struct profile_data *data);

/* The samples that the stacks hold. */
uint64_t profile_data_samples(const struct profile_data *data);

/* The offset of @location in `image`, or NOWHERE if it is not in that code. */
uint64_t profile_data_offset(const struct profile_data *data, uint64_t location);

/* Gives @edge as an arc without counts. Returns false if it is no branch of `image`. */
bool profile_data_arc(const struct profile_data *data, const struct edge *edge, struct arc *ret);

/* Whether @object is @image's build: by build id, else by inode and ctime, else by base name. */
bool object_is_image(const struct table *table, const struct object *object,
		     const struct image *image);

static inline const struct table *profile_data_table(const struct profile_data *data)
{
	return data->breakdown.profile.table;
}
