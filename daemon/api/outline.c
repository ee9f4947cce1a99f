#include "api/outline.h"

#include "api/fields.h"

struct writer {
	const struct tree *tree;
	uint32_t *order;     /* The nodes to write. */
	uint32_t *places;    /* By node: its index in `order`. */
	uint32_t *functions; /* By label: its index in the reply, plus 1. */
	size_t n;
};

static void writer_deinit(struct writer *writer)
{
	free(writer->order);
	free(writer->places);
	free(writer->functions);
}

static void write_parent(struct reply *reply, const char *key, const void *context, uint32_t node)
{
	const struct writer *writer = context;
	uint32_t parent = tree_node(writer->tree, node)->parent;

	reply_number_if(reply, key, parent > 0, writer->places[parent]);
}

static void write_function(struct reply *reply, const char *key, const void *context, uint32_t node)
{
	const struct writer *writer = context;

	reply_number(reply, key, writer->functions[tree_node(writer->tree, node)->label] - 1);
}

static void write_samples(struct reply *reply, const char *key, const void *tree, uint32_t node)
{
	reply_number(reply, key, tree_node(tree, node)->n_samples);
}

static void write_total(struct reply *reply, const char *key, const void *tree, uint32_t node)
{
	reply_number(reply, key, tree_node(tree, node)->n_total_samples);
}

static const struct outline_field links[] = {
	{ "parent", write_parent },
	{ "function", write_function },
	{},
};

static const struct outline_field counts[] = {
	{ "samples", write_samples },
	{ "total_samples", write_total },
	{},
};

static void write_functions(struct reply *reply, struct writer *writer, const struct label *labels)
{
	uint32_t n_functions = 0;

	reply_begin_array(reply, "functions");
	for (size_t i = 0; i < writer->n; i++) {
		uint32_t label = tree_node(writer->tree, writer->order[i])->label;

		writer->places[writer->order[i]] = i;
		if (writer->functions[label])
			continue;
		writer->functions[label] = ++n_functions;
		reply_begin_object(reply, NULL);
		reply_label(reply, &labels[label]);
		reply_bool(reply, "missing", labels[label].is_mark);
		reply_end_object(reply);
	}
	reply_end_array(reply);
}

static void write_columns(struct reply *reply, const struct writer *writer,
			  const struct outline_field *fields, const void *context)
{
	for (; fields->key; fields++) {
		reply_begin_array(reply, fields->key);
		for (size_t i = 0; i < writer->n; i++)
			fields->write(reply, NULL, context, writer->order[i]);
		reply_end_array(reply);
	}
}

static void write_fields(struct reply *reply, uint32_t node, const struct outline_field *fields,
			 const void *context)
{
	for (; fields->key; fields++)
		fields->write(reply, fields->key, context, node);
}

int reply_outline(struct reply *reply, const struct outline *outline)
{
	const struct tree *tree = outline->tree;
	const struct outline_field *fields = outline->fields ?: counts;
	const void *context = outline->fields ? outline->context : tree;
	CLEANUP(writer_deinit)
	struct writer writer = {
		.tree = tree,
		.places = calloc(tree->nodes.n, sizeof(uint32_t)),
		.functions = calloc(outline->n_labels, sizeof(uint32_t)),
	};

	if (!writer.places || !writer.functions ||
	    tree_order(tree, outline->limit, &writer.order, &writer.n) < 0)
		return -ENOMEM;
	reply_number(reply, "matched", tree->nodes.n - 1);
	reply_bool(reply, "truncated", writer.n < tree->nodes.n - 1);
	write_functions(reply, &writer, outline->labels);

	if (outline->is_compact) {
		reply_begin_object(reply, "columns");
		write_columns(reply, &writer, links, &writer);
		write_columns(reply, &writer, fields, context);
		reply_end_object(reply);
		return 0;
	}
	reply_begin_array(reply, "nodes");
	for (size_t i = 0; i < writer.n; i++) {
		reply_begin_object(reply, NULL);
		write_fields(reply, writer.order[i], links, &writer);
		write_fields(reply, writer.order[i], fields, context);
		reply_end_object(reply);
	}
	reply_end_array(reply);
	return 0;
}
