#include "symbols/jit/dump_entry.h"

static void put(struct buffer *out, uint64_t value)
{
	buffer_varint(out, MIN(value, UINT64_MAX - 1) + 1);
}

static uint64_t get(struct bytes *in)
{
	return bytes_varint(in) - 1;
}

void dump_entry_add_rule(struct buffer *rules, uint64_t distance, struct rule rule)
{
	uint32_t words[4];

	memcpy(words, &rule, sizeof(words));
	put(rules, distance);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		put(rules, words[i]);
}

void dump_entry_encode(const struct dump_entry *entry, struct buffer *out)
{
	const uint64_t numbers[] = { entry->time_ns,	 entry->address,  entry->size,
				     entry->old_address, entry->position, entry->rules.left };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		put(out, numbers[i]);
	buffer_append(out, entry->rules.next, entry->rules.left);
	buffer_append(out, entry->name, strlen(entry->name));
}

bool dump_entry_decode(const char *text, struct dump_entry *ret)
{
	struct bytes in = { (const uint8_t *)text, strlen(text) };

	ret->time_ns = get(&in);
	ret->address = get(&in);
	ret->size = get(&in);
	ret->old_address = get(&in);
	ret->position = get(&in);
	ret->rules = (struct bytes){ .left = get(&in) };
	ret->rules.next = bytes_take(&in, ret->rules.left, 1);
	ret->name = (const char *)in.next;
	return !in.overrun && ret->size > 0 && ret->size <= UINT32_MAX &&
	       ret->address + ret->size > ret->address;
}

bool dump_entry_find_rule(const struct dump_entry *entry, uint64_t offset, struct rule *ret)
{
	struct bytes in = entry->rules;
	uint32_t words[4] = {};
	uint64_t at = 0;

	while (in.left > 0 && (at += get(&in)) <= offset)
		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			words[i] = get(&in);
	memcpy(ret, words, sizeof(*ret));
	return !in.overrun && ret->kind > RULE_UNSUPPORTED && rule_is_sound(ret);
}
