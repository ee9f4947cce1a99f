#include "profiles/row_table.h"

/*
 * Chance alone practically never gets this far. A program that has worked out the seed from the
 * order of its own export can, and then only loses its own rows.
 */
#define PROBES_MAX 1024

#define SMALL_TABLE_SLOTS 4096
#define SLOTS_MAX (UINT32_C(1) << 30)

void row_table_deinit(struct row_table *table)
{
	free(TAKE(table->slots));
	table->n_slots = table->n_rows = 0;
}

/* The slot that holds @row's like, or the empty one where it belongs; or NULL. */
static inline struct profile_row *probe(const struct row_table *table,
					const struct profile_row *row)
{
	uint32_t i = row_table_home(table, row_table_hash(table, row));

	for (uint32_t left = MIN(table->n_slots, PROBES_MAX); left > 0; left--) {
		struct profile_row *slot = &table->slots[i];

		if (!slot->word || (slot->from == row->from && slot->to == row->to &&
				    !((slot->word ^ row->word) & ROW_KEY_MASK)))
			return slot;
		i = i + 1 == table->n_slots ? 0 : i + 1;
	}
	return NULL;
}

/* The rows are known to differ, and there is room for all. */
static void move_rows(struct row_table *table, struct profile_row *slots, uint32_t n_slots)
{
	struct row_table old = *table;

	table->slots = slots;
	table->n_slots = n_slots;
	FOR_EACH_ROW (&old, row) {
		uint32_t i = row_table_home(table, row_table_hash(table, row));

		while (slots[i].word)
			i = i + 1 == n_slots ? 0 : i + 1;
		slots[i] = *row;
	}
	free(old.slots);
}

/* Large tables grow in small steps, so that they come close to filling their cap. */
static bool grow(struct row_table *table)
{
	uint32_t n = table->n_slots;
	struct profile_row *slots;

	n += n < SMALL_TABLE_SLOTS ? n + 2 : n / 4;
	slots = n <= SLOTS_MAX ? calloc(n, sizeof(*slots)) : NULL;
	if (slots)
		move_rows(table, slots, n);
	return slots;
}

bool row_table_add(struct row_table *table, struct profile_row row)
{
	struct profile_row *slot = probe(table, &row);

	if (slot && slot->word) {
		if (__builtin_add_overflow(slot->word, row.word & ~ROW_KEY_MASK, &slot->word))
			slot->word = row.word | ~ROW_KEY_MASK;
		return true;
	}
	if (table->n_rows >= (uint64_t)table->n_slots * 3 / 4)
		slot = grow(table) ? probe(table, &row) : NULL;
	if (!slot)
		return false;
	*slot = row;
	table->n_rows++;
	return true;
}

int row_table_filter(struct row_table *table,
		     bool (*keep)(const struct profile_row *row, void *context), void *context)
{
	/* Taken first, since a table with holes in it cannot be searched. */
	struct profile_row *slots = calloc(table->n_slots + 1, sizeof(*slots));
	uint32_t n_slots;

	if (!slots)
		return -ENOMEM;
	FOR_EACH_ROW (table, row) {
		if (!keep(row, context)) {
			row->word = 0;
			table->n_rows--;
		}
	}
	n_slots = MIN(table->n_slots, table->n_rows * 5 / 3 + 1);
	move_rows(table, reallocarray(slots, MAX(n_slots, 1), sizeof(*slots)) ?: slots, n_slots);
	return 0;
}

uint64_t row_table_page(const struct row_table *table, uint64_t cursor, size_t n_rows,
			void (*visit)(const struct profile_row *row, void *context), void *context)
{
	uint64_t width = ROW_HASH_END * n_rows / MAX(table->n_rows, 1) + 1;
	uint64_t end = MIN(cursor + width, ROW_HASH_END);
	uint64_t first = row_table_home(table, cursor), last = row_table_home(table, end - 1);

	/* A row lies at its home, or after it with no empty slot between. */
	for (uint64_t i = first; i < first + table->n_slots; i++) {
		const struct profile_row *row = &table->slots[i % table->n_slots];

		if (!row->word && i >= last)
			break;
		if (row->word && row_table_hash(table, row) - cursor < end - cursor)
			visit(row, context);
	}
	return end;
}
