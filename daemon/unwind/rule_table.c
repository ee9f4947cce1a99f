#include "unwind/rule_table.h"

#include "base/bytes.h"

#define ROWS_PER_GROUP 16
#define RULE_SHAPE ((struct set_shape){ sizeof(struct rule), sizeof(struct rule) })

/* Its rows are a rule's number, and then pairs of a distance and a number. */
struct group {
	uint32_t offset; /* Of its first row's code. */
	uint32_t position;
};

struct trailer {
	uint32_t n_rules;
	uint32_t n_groups;
	uint32_t n_row_bytes;
};

struct rule_table {
	struct cap *cap;
	struct trailer sizes;
	struct rule rules[]; /* Then the groups and the rows. */
};

static uint64_t content_bytes(const struct trailer *sizes)
{
	return sizes->n_rules * sizeof(struct rule) + sizes->n_groups * sizeof(struct group) +
	       sizes->n_row_bytes;
}

static const struct group *groups_of(const struct rule_table *table)
{
	return (const struct group *)&table->rules[table->sizes.n_rules];
}

void rule_table_free(struct rule_table *table)
{
	if (table)
		table->cap->used -= content_bytes(&table->sizes);
	free(table);
}

static bool is_sound(const struct rule_table *table)
{
	const struct group *groups = groups_of(table);

	for (const struct rule *rule = table->rules; rule < table->rules + table->sizes.n_rules;
	     rule++)
		if (rule->kind >= N_RULE_KINDS || rule->base >= N_REGISTERS ||
		    rule->return_register > N_REGISTERS)
			return false;

	/* A group's size bounds the time that a look-up takes. */
	for (uint32_t i = 0; i < table->sizes.n_groups; i++) {
		uint64_t end = i + 1 < table->sizes.n_groups ? groups[i + 1].position
							     : table->sizes.n_row_bytes;

		if (end - groups[i].position > ROWS_PER_GROUP * 2 * VARINT_MAX_BYTES)
			return false;
	}
	return true;
}

int rule_table_take(int fd, struct cap *cap, struct rule_table **ret)
{
	CLEANUP(rule_table_freep) struct rule_table *table = NULL;
	off_t end = lseek(fd, 0, SEEK_END) - (off_t)sizeof(struct trailer);
	struct trailer sizes;
	ssize_t size;

	if (pread(fd, &sizes, sizeof(sizes), end) != sizeof(sizes) ||
	    content_bytes(&sizes) > (uint64_t)end)
		return -EBADMSG;
	size = content_bytes(&sizes);
	if (!cap_take(cap, size))
		return -ENOSPC;
	table = malloc(sizeof(*table) + size);
	if (!table) {
		cap->used -= size;
		return -ENOMEM;
	}

	*table = (struct rule_table){ cap, sizes };
	if (pread(fd, table->rules, size, end - size) != size || !is_sound(table) ||
	    ftruncate(fd, end - size) < 0)
		return -EBADMSG;
	*ret = TAKE(table);
	return 0;
}

struct rule rule_table_find(const struct rule_table *table, uint64_t offset)
{
	const struct group *group = table ? groups_of(table) : NULL, *end;
	uint64_t number, at;
	struct bytes rows;

	if (!table || table->sizes.n_groups == 0 || offset < group->offset)
		return (struct rule){};
	end = group + table->sizes.n_groups;
	for (size_t n = table->sizes.n_groups; n > 1; n -= n / 2)
		group = group[n / 2].offset <= offset ? group + n / 2 : group;

	rows.next = (const uint8_t *)end + group->position;
	rows.left =
		(group + 1 < end ? group[1].position : table->sizes.n_row_bytes) - group->position;
	at = group->offset;
	do
		number = bytes_varint(&rows);
	while (rows.left > 0 && (at += bytes_varint(&rows)) <= offset);
	return number < table->sizes.n_rules ? table->rules[number] : (struct rule){};
}

void rule_writer_deinit(struct rule_writer *writer)
{
	set_deinit(&writer->rules);
	buffer_deinit(&writer->groups);
	buffer_deinit(&writer->rows);
}

void rule_writer_add(struct rule_writer *writer, uint64_t offset, struct rule rule)
{
	uint32_t number = set_add(&writer->rules, RULE_SHAPE, &rule);

	writer->rows.failed |= number == 0;
	if (number == writer->last_rule || offset < writer->last_offset || offset > UINT32_MAX)
		return;
	if (writer->n_rows++ % ROWS_PER_GROUP == 0)
		buffer_append(&writer->groups, &(struct group){ offset, writer->rows.size },
			      sizeof(struct group));
	else
		buffer_varint(&writer->rows, offset - writer->last_offset);
	buffer_varint(&writer->rows, number);
	writer->last_offset = offset;
	writer->last_rule = number;
}

static bool write_all(int fd, const void *bytes, size_t size)
{
	return size == 0 || write(fd, bytes, size) == (ssize_t)size;
}

int rule_writer_finish(struct rule_writer *writer, int fd)
{
	struct trailer sizes = { writer->rules.n, writer->groups.size / sizeof(struct group),
				 writer->rows.size };

	if (writer->groups.failed || writer->rows.failed)
		return -ENOMEM;
	if (!write_all(fd, writer->rules.items, sizes.n_rules * sizeof(struct rule)) ||
	    !write_all(fd, writer->groups.bytes, writer->groups.size) ||
	    !write_all(fd, writer->rows.bytes, writer->rows.size) ||
	    !write_all(fd, &sizes, sizeof(sizes)))
		return -EIO;
	return 0;
}
