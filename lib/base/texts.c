#include "base/texts.h"

#include "base/hash.h"

struct known_text {
	uint64_t hash;
	uint64_t id;
};

static const struct set_shape shape = { sizeof(struct known_text), sizeof(uint64_t) };

void texts_deinit(struct texts *texts)
{
	buffer_deinit(&texts->buffer);
	set_deinit(&texts->known);
}

static uint32_t append(struct buffer *buffer, const char *text, size_t size)
{
	size_t id = MAX(buffer->size, 1);

	buffer->failed |= id + size > UINT32_MAX;
	if (id + size > UINT32_MAX || !buffer_room(buffer, size + 1))
		return 0;
	buffer->bytes[0] = '\0';
	memcpy(buffer->bytes + id, text, size);
	buffer->size = id + size;
	return id;
}

static struct known_text key_of(const char *text)
{
	return (struct known_text){ hash_bytes(text, strlen(text), (uintptr_t)texts_add) };
}

uint32_t texts_find(const struct texts *texts, const char *text)
{
	struct known_text key = key_of(text ?: "");
	uint32_t number = set_find(&texts->known, shape, &key);

	return number ? ((struct known_text *)texts->known.items)[number].id : 0;
}

uint32_t texts_add(struct texts *texts, const char *text)
{
	struct known_text key, *known;
	uint32_t number;

	if (!text || !*text)
		return 0;
	key = key_of(text);
	number = set_add(&texts->known, shape, &key);
	if (number == 0) {
		texts->buffer.failed = true;
		return 0;
	}

	/* On a collision of hashes, the newer string takes over the entry. Old ids stay valid. */
	known = (struct known_text *)texts->known.items + number;
	if (!known->id || !streq(texts_get(texts, known->id), text))
		known->id = append(&texts->buffer, text, strlen(text) + 1);
	return known->id;
}

size_t texts_bytes(const struct texts *texts)
{
	return texts->buffer.size + set_bytes(&texts->known, shape);
}
