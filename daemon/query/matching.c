#include "query/matching.h"

#include <ctype.h>

#include "base/hash.h"

#define RUST_HASH_DIGITS 16

/* What a function is matched by. */
struct key {
	uint32_t name; /* In `texts`. */
	uint32_t module;
};

struct module {
	uint64_t name; /* In `texts`. */

	uint64_t weights[N_SIDES]; /* Of its named functions. */
	uint64_t builds[N_SIDES];  /* A digest of its files' build ids. */
	bool is_on[N_SIDES];
	uint32_t partner; /* The new side's module that a base-only one stands for. */
	bool is_taken;
};

struct overlap {
	uint32_t modules[N_SIDES];

	uint64_t weight; /* Of the base's functions whose names both have. */
};

struct matcher {
	const struct labels *labels;
	struct texts texts;
	struct set modules;
	struct key *keys[N_SIDES]; /* By label; `module` is a number in `modules`. */
	uint64_t *weights[N_SIDES];
};

#define KEY_SHAPE SHAPE(struct key, sizeof(struct key))
#define MODULE_SHAPE SHAPE(struct module, offsetof(struct module, weights))
#define OVERLAP_SHAPE SHAPE(struct overlap, offsetof(struct overlap, weight))

static void matcher_deinit(struct matcher *matcher)
{
	texts_deinit(&matcher->texts);
	set_deinit(&matcher->modules);
	for (enum side side = 0; side < N_SIDES; side++) {
		free(matcher->keys[side]);
		free(matcher->weights[side]);
	}
}

static struct module *module_at(const struct matcher *matcher, uint32_t number)
{
	return (struct module *)matcher->modules.items + number;
}

static uint32_t add_module(struct matcher *matcher, const char *name)
{
	return set_add(&matcher->modules, MODULE_SHAPE,
		       &(struct module){ texts_add(&matcher->texts, name) });
}

/* Takes off, in place, what tells the copies of one function apart. */
static char *strip_copy_marks(char *name)
{
	static const char *const suffixes[] = {
		" [clone .", ".constprop.", ".isra.", ".part.",
		".cold",     ".lto_priv.",  ".llvm.", ".__uniq.",
	};
	char *at;

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		size_t length = strlen(suffixes[i]);

		at = strstr(name, suffixes[i]);
		if (at && (suffixes[i][0] == ' ' || !isalpha((unsigned char)at[length])))
			*at = '\0';
	}
	at = strrchr(name, ':');
	if (at && at > name && at[1] == 'h' && strlen(at + 2) == RUST_HASH_DIGITS &&
	    strspn(at + 2, "0123456789abcdef") == RUST_HASH_DIGITS)
		at[-1] = '\0';

	/* V8 says which of its compilers made the code: "JS:*parse", "JS:~parse". */
	if (skip_prefix(name, "JS:") && name[3] && strchr("*~^+", name[3]))
		memmove(name + 3, name + 4, strlen(name + 3));
	return name;
}

static int describe_side(struct matcher *matcher, enum side side, const struct tree *tree)
{
	const struct labels *labels = &matcher->labels[side];
	uint64_t *weights = matcher->weights[side] = calloc(labels->n, sizeof(*weights));
	struct key *keys = matcher->keys[side] = calloc(labels->n, sizeof(*keys));

	if (!weights || !keys)
		return -ENOMEM;
	for (uint32_t i = 1; i < tree->nodes.n; i++)
		weights[tree_node(tree, i)->label] += tree_node(tree, i)->n_total_samples;

	for (uint32_t i = 1; i < labels->n; i++) {
		const struct label *label = labels_get(labels, i);
		CLEANUP(freep) char *name = strdup(label->name ?: "");

		keys[i].module = add_module(matcher, label->module);
		if (!name || !keys[i].module)
			return -ENOMEM;
		keys[i].name = texts_add(&matcher->texts, strip_copy_marks(name));
		module_at(matcher, keys[i].module)->is_on[side] = true;
		module_at(matcher, keys[i].module)->weights[side] += label->name ? weights[i] : 0;
	}
	return 0;
}

static int note_builds(struct matcher *matcher, enum side side)
{
	const struct table *table = matcher->labels[side].profile->table;

	for (uint32_t i = 1; i < table->objects.n; i++) {
		const struct object *object = table_object(table, i);
		uint32_t number = add_module(matcher, object_module(table, object));
		uint64_t digest = hash_bytes(&object->build_id, sizeof(object->build_id),
					     object->build_id.size > 0 ? 0 : object->ctime_ns);

		if (number == 0)
			return -ENOMEM;
		if (object->kind == OBJECT_FILE)
			module_at(matcher, number)->builds[side] |= digest;
	}
	return 0;
}

static bool is_only_on(const struct matcher *matcher, uint32_t module, enum side side)
{
	return !module_at(matcher, module)->is_on[!side];
}

/* A name that several of the new side's own modules have counts for the heaviest of them. */
static int find_overlaps(const struct matcher *matcher, struct set *overlaps)
{
	CLEANUP(set_deinit) struct set holders = {};
	struct holder {
		uint64_t name;
		uint32_t label;
	} * holder;
	const struct set_shape shape = SHAPE(struct holder, sizeof(uint64_t));
	const struct key *keys = matcher->keys[SIDE_NEW];

	for (uint32_t i = 1; i < matcher->labels[SIDE_NEW].n; i++) {
		uint32_t number;

		if (!keys[i].name || !is_only_on(matcher, keys[i].module, SIDE_NEW))
			continue;
		number = set_add(&holders, shape, &(struct holder){ keys[i].name, i });
		if (number == 0)
			return -ENOMEM;
		holder = (struct holder *)holders.items + number;
		if (matcher->weights[SIDE_NEW][i] > matcher->weights[SIDE_NEW][holder->label])
			holder->label = i;
	}
	for (uint32_t i = 1; i < matcher->labels[SIDE_BASE].n; i++) {
		struct key key = matcher->keys[SIDE_BASE][i];
		uint32_t number = set_find(&holders, shape, &(uint64_t){ key.name });

		if (number == 0 || !is_only_on(matcher, key.module, SIDE_BASE))
			continue;
		holder = (struct holder *)holders.items + number;
		number = set_add(overlaps, OVERLAP_SHAPE,
				 &(struct overlap){ { key.module, keys[holder->label].module } });
		if (number == 0)
			return -ENOMEM;
		((struct overlap *)overlaps->items)[number].weight +=
			matcher->weights[SIDE_BASE][i];
	}
	return 0;
}

static int pair_modules(struct matcher *matcher)
{
	CLEANUP(set_deinit) struct set overlaps = {};
	int r = find_overlaps(matcher, &overlaps);

	for (uint32_t i = 1; r == 0 && i < overlaps.n; i++) {
		const struct overlap *overlap = (struct overlap *)overlaps.items + i;
		struct module *base = module_at(matcher, overlap->modules[SIDE_BASE]);
		struct module *new = module_at(matcher, overlap->modules[SIDE_NEW]);

		if (2 * overlap->weight > base->weights[SIDE_BASE] &&
		    !EXCHANGE(new->is_taken, true)) {
			base->partner = overlap->modules[SIDE_NEW];
			new->builds[SIDE_BASE] = base->builds[SIDE_BASE];
		}
	}
	return r;
}

static bool is_rebuilt(const struct matcher *matcher, uint32_t module)
{
	const uint64_t *builds = module_at(matcher, module)->builds;

	return builds[SIDE_BASE] && builds[SIDE_NEW] && builds[SIDE_BASE] != builds[SIDE_NEW];
}

/* A stripped function is named by where it lies, which means nothing in another build. */
static void finish_keys(struct matcher *matcher, enum side side)
{
	const struct labels *labels = &matcher->labels[side];
	const struct table *table = labels->profile->table;
	struct key *keys = matcher->keys[side];

	for (uint32_t i = 1; i < labels->n; i++)
		keys[i].module = module_at(matcher, keys[i].module)->partner ?: keys[i].module;
	for (uint32_t i = 1; i < table->functions.n; i++) {
		struct key *key = &keys[labels->by_function[i]];

		if (key->module && table_function(table, i)->rank == RANK_BOUNDS &&
		    is_rebuilt(matcher, key->module))
			key->name = 0;
	}
}

/* The new side comes last, so that a function that it has is described as it is now. */
static int number_side(struct matching *matching, const struct matcher *matcher, enum side side,
		       struct set *keys)
{
	const struct labels *labels = &matcher->labels[side];
	CLEANUP(freep) uint64_t *heaviest = calloc(keys->n + labels->n, sizeof(*heaviest));

	matching->numbers[side] = calloc(labels->n, sizeof(uint32_t));
	if (!heaviest || !matching->numbers[side])
		return -ENOMEM;
	for (uint32_t i = 1; i < labels->n; i++) {
		uint32_t number = set_add(keys, KEY_SHAPE, &matcher->keys[side][i]);

		if (number == 0)
			return -ENOMEM;
		matching->numbers[side][i] = number;
		matching->is_rebuilt[number] = is_rebuilt(matcher, matcher->keys[side][i].module);
		matching->has_rebuilt |= matching->is_rebuilt[number];
		if (matcher->weights[side][i] < heaviest[number])
			continue;
		heaviest[number] = matcher->weights[side][i];
		matching->functions[number] = *labels_get(labels, i);
		matching->functions[number].is_shared = false;
		if (!matcher->keys[side][i].name)
			matching->functions[number].name = NULL;
	}
	matching->n = MAX(keys->n, 1);
	return 0;
}

int matching_init(struct matching *matching, const struct labels labels[N_SIDES],
		  const struct tree trees[N_SIDES])
{
	CLEANUP(matcher_deinit) struct matcher matcher = { labels };
	CLEANUP(set_deinit) struct set keys = {};
	int r = 0;

	*matching = (struct matching){
		calloc(labels[SIDE_BASE].n + labels[SIDE_NEW].n, sizeof(struct label)),
		calloc(labels[SIDE_BASE].n + labels[SIDE_NEW].n, sizeof(bool)),
	};
	for (enum side side = 0; r == 0 && side < N_SIDES; side++)
		r = describe_side(&matcher, side, &trees[side]) ?: note_builds(&matcher, side);
	if (r < 0 || !matching->functions || !matching->is_rebuilt || matcher.texts.buffer.failed)
		return -ENOMEM;

	r = pair_modules(&matcher);
	for (enum side side = 0; r == 0 && side < N_SIDES; side++) {
		finish_keys(&matcher, side);
		r = number_side(matching, &matcher, side, &keys);
	}
	return r;
}

void matching_deinit(struct matching *matching)
{
	free(matching->functions);
	free(matching->is_rebuilt);
	for (enum side side = 0; side < N_SIDES; side++)
		free(matching->numbers[side]);
}
