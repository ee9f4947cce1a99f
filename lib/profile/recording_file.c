#include "profile/recording_file.h"

int recording_file_write(const struct recording_header *header, const struct table *table,
			 struct buffer *out)
{
	uint32_t version = RECORDING_VERSION;
	uint64_t size = 0;
	size_t start;

	buffer_append(out, RECORDING_MAGIC, strlen(RECORDING_MAGIC));
	buffer_append(out, &version, sizeof(version));
	buffer_varint(out, header->frequency_hz);
	buffer_varint(out, header->n_cpus);
	buffer_varint(out, header->n_lost_samples);
	buffer_varint(out, header->gaps);
	buffer_varint(out, header->n_spans);
	for (size_t i = 0; i < header->n_spans; i++) {
		buffer_varint(out, header->spans[i].start_ms);
		buffer_varint(out, header->spans[i].end_ms - header->spans[i].start_ms);
	}

	buffer_append(out, &size, sizeof(size));
	start = out->size;
	if (block_write(table, out) < 0)
		return -ENOMEM;
	size = out->size - start;
	memcpy(out->bytes + start - sizeof(size), &size, sizeof(size));

	buffer_append(out, &(uint64_t){ 0 }, sizeof(uint64_t));
	return out->failed ? -ENOMEM : 0;
}

int recording_file_read_header(struct bytes *file, struct recording_header *ret)
{
	const char *magic = bytes_take(file, 1, strlen(RECORDING_MAGIC));
	uint32_t version = bytes_u32(file);

	*ret = (struct recording_header){};
	if (!magic || memcmp(magic, RECORDING_MAGIC, strlen(RECORDING_MAGIC)) != 0)
		return -ENOEXEC;
	if (file->overrun)
		return -ENODATA;
	if (version != RECORDING_VERSION)
		return version > RECORDING_VERSION ? -EPROTONOSUPPORT : -EBADMSG;

	ret->frequency_hz = bytes_below(file, UINT32_MAX);
	ret->n_cpus = bytes_below(file, UINT32_MAX);
	ret->n_lost_samples = bytes_varint(file);
	ret->gaps = bytes_varint(file);
	ret->n_spans = bytes_below(file, file->left / 2 + 1);
	ret->spans = calloc(ret->n_spans + 1, sizeof(*ret->spans));
	if (!ret->spans)
		return -ENOMEM;
	for (struct span *span = ret->spans; span < ret->spans + ret->n_spans; span++) {
		span->start_ms = bytes_below(file, TIME_MAX_MS);
		span->end_ms = span->start_ms + bytes_below(file, TIME_MAX_MS - span->start_ms);
	}
	return file->overrun ? -ENODATA : 0;
}

int recording_file_next_block(struct bytes *file, struct block_source *ret)
{
	*ret = (struct block_source){ .size = bytes_u64(file) };
	ret->bytes = bytes_take(file, ret->size, 1);

	if (file->overrun)
		return -ENODATA;
	if (ret->size == 0)
		return file->left == 0 ? 0 : -EBADMSG;
	return 1;
}

const char *recording_file_strerror(int error)
{
	switch (error) {
	case -ENOEXEC:
		return "it is not a recording file";
	case -EPROTONOSUPPORT:
		return "a later release of perfd wrote it";
	case -ENODATA:
		return "it is cut short";
	case -EBADMSG:
		return "it is damaged";
	default:
		return strerror(-error);
	}
}
