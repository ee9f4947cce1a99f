/* Writes a call tree as docs/api.md describes under "Stacks". */
#pragma once

#include "api/reply.h"
#include "profile/tree.h"

struct outline_field {
	const char *key;
	void (*write)(struct reply *reply, const char *key, const void *context, uint32_t node);
};

struct outline {
	const struct tree *tree;
	const struct label *labels; /* By the nodes' `label`. */
	size_t n_labels;
	uint64_t limit;
	bool is_compact;

	/* What to write of a node in place of its two counts. They end with a NULL key. */
	const struct outline_field *fields;
	const void *context;
};

/* `matched`, `truncated`, `functions`, and `nodes` or `columns`. Returns 0 or -ENOMEM. */
int reply_outline(struct reply *reply, const struct outline *outline);
