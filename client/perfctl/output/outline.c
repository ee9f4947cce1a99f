/*
 * Real stacks are a hundred frames deep, so a frame is indented only where the tree forks:
 *
 *     main
 *     |- parse
 *     |  read
 *     `- print
 */
#include "perfctl/output/outline.h"

#include <langinfo.h>

#include "perfctl/output/document.h"
#include "perfctl/output/show.h"

struct place {
	size_t n_children; /* Its children that are shown. */
	size_t n_drawn;	   /* How many of those have been added. */
	char *indent;	   /* The prefix of its children's lines. */
};

/* places[0] is the root's, and places[i + 1] is node i's. */
static struct place *parent_of(struct place *places, json_object *node, size_t index)
{
	size_t parent = field_get(node, "parent") ? field_u64(node, "parent") + 1 : 0;

	return &places[parent <= index ? parent : 0];
}

static int add_frame(json_object *reply, json_object *node, struct place *place,
		     struct place *parent)
{
	static const char *const marks[][4] = {
		{ "|- ", "`- ", "|  ", "   " },
		{ "├─ ", "└─ ", "│  ", "   " },
	};
	const char *const *mark = marks[streq(nl_langinfo(CODESET), "UTF-8")];
	bool forks = parent->n_children > 1, is_last = ++parent->n_drawn == parent->n_children;
	CLEANUP(freep)
	char *own = show_text("%s%s", parent->indent ?: "", forks ? mark[is_last] : "");

	place->indent = show_text("%s%s", parent->indent ?: "", forks ? mark[2 + is_last] : "");
	if (!own || !place->indent)
		return -ENOMEM;
	document_add_text(node, "indent", own);
	document_add(node, "label",
		     json_object_get(field_item(reply, "functions", field_u64(node, "function"))));
	return document_add(field_get(reply, "frames"), NULL, json_object_get(node)) ? 0 : -ENOMEM;
}

ssize_t outline_add_frames(json_object *reply, double min_share)
{
	size_t n = field_length(reply, "nodes");
	CLEANUP(freep) struct place *places = calloc(n + 1, sizeof(*places));
	double least = 0;
	json_object *node;
	int r = 0;

	if (!places || !document_add(reply, "frames", json_object_new_array()))
		return -ENOMEM;
	for (size_t i = 0; (node = field_item(reply, "nodes", i)); i++)
		if (!field_get(node, "parent"))
			least += min_share * field_number(node, "total_samples");
	for (size_t i = 0; (node = field_item(reply, "nodes", i)); i++)
		parent_of(places, node, i)->n_children +=
			field_number(node, "total_samples") >= least;
	for (size_t i = 0; r == 0 && (node = field_item(reply, "nodes", i)); i++)
		if (field_number(node, "total_samples") >= least)
			r = add_frame(reply, node, &places[i + 1], parent_of(places, node, i));

	for (size_t i = 0; i <= n; i++)
		free(places[i].indent);
	return r < 0 ? r : (ssize_t)(n - field_length(reply, "frames"));
}
