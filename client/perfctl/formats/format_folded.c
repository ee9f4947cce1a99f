/* Folded stacks: `root;caller;leaf COUNT`, a line for each stack of functions. */
#include <inttypes.h>

#include "perfctl/formats/format.h"
#include "profile/frame_name.h"
#include "profile/tree.h"

/* A semicolon, as in Java's and Rust's names, would split a frame. */
static char *folded_name(const struct label *label)
{
	char *name = frame_name(label);

	for (char *at = name; at && (at = strchr(at, ';'));)
		*at = ':';
	return name;
}

/* Nodes come depth first, so @line is cut back to the parent's length and one frame is appended. */
static int write_nodes(const struct tree *tree, const struct labels *labels, char **names,
		       FILE *file)
{
	CLEANUP(freep) size_t *lengths = calloc(tree->nodes.n + 1, sizeof(*lengths));
	CLEANUP(buffer_deinit) struct buffer line = {};
	CLEANUP(freep) uint32_t *order = NULL;
	size_t n;

	if (!lengths || tree_order(tree, tree->nodes.n, &order, &n) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < n; i++) {
		const struct node *node = tree_node(tree, order[i]);
		char **name = &names[node->label];

		*name = *name ?: folded_name(labels_get(labels, node->label));
		if (!*name)
			return -ENOMEM;
		line.size = lengths[node->parent];
		buffer_append(&line, ";", node->parent != 0);
		buffer_append(&line, *name, strlen(*name));
		lengths[order[i]] = line.size;
		if (line.failed)
			return -ENOMEM;
		if (node->n_samples > 0) {
			fwrite(line.bytes, 1, line.size, file);
			fprintf(file, " %" PRIu64 "\n", node->n_samples);
		}
	}
	return 0;
}

static int write_folded(struct profile_data *data, FILE *file)
{
	CLEANUP(labels_deinit) struct labels labels = {};
	CLEANUP(tree_deinit) struct tree tree = {};
	CLEANUP(freep) char **names = NULL;
	int r = labels_init(&labels, &data->breakdown.profile) ?: tree_init(&tree, &labels);

	names = r == 0 ? calloc(labels.n, sizeof(*names)) : NULL;
	if (!names)
		return -ENOMEM;
	r = write_nodes(&tree, &labels, names, file);
	for (uint32_t i = 0; i < labels.n; i++)
		free(names[i]);
	return r;
}

const struct format format_folded = {
	.name = "folded",
	.media_type = MEDIA_TEXT,
	.content = CONTENT_STACKS,
	.write = write_folded,
};
