#include "image.h"

#include "util.h"

/* A record, with the label that it belongs to. */
struct entry {
	const struct label_record *label;
	const struct image_record *record;
};

struct merge {
	struct entry *entries;
	size_t n_entries, entries_capacity;
	const struct label_record **labels; /* Of the image being read. */
	size_t n_labels, labels_capacity;
	struct image_header header;
};

static void merge_deinit(struct merge *merge)
{
	free(merge->entries);
	free(merge->labels);
}

static bool label_is_valid(const struct label_record *label)
{
	size_t room = label->head.size - sizeof(*label);
	const char *text = label->text;

	for (int i = 0; i < 2; i++) {
		size_t length = strnlen(text, room);

		if (length == room || length > IMAGE_TEXT_MAX)
			return false;
		text += length + 1;
		room -= length + 1;
	}
	return true;
}

static bool record_is_valid(const struct image_record *record, size_t room, size_t n_labels)
{
	const struct counter_record *counter = (const void *)record;

	if (record->size == 0 || record->size > room || record->size % IMAGE_LINE_BYTES != 0)
		return false;
	if (record->kind == RECORD_LABEL)
		return record->label == n_labels && n_labels < IMAGE_MAX_LABELS &&
		       label_is_valid((const void *)record);
	if (record->label >= n_labels)
		return false;

	switch (record->kind) {
	case RECORD_TOTALS:
		return record->size == image_round_up(sizeof(struct totals_record));
	case RECORD_OCTAVE:
		return record->size == image_round_up(sizeof(struct octave_record)) &&
		       record->octave < OCTAVES;
	case RECORD_COUNTER:
		return record->size == sizeof(*counter) &&
		       memchr(counter->name, 0, sizeof(counter->name));
	default:
		return false;
	}
}

static void add_saturating(uint64_t *sum, uint64_t value)
{
	if (__builtin_add_overflow(*sum, value, sum))
		*sum = UINT64_MAX;
}

static void collect_header(struct image_header *merged, const struct image_header *header)
{
	if (!merged->magic) {
		merged->magic = IMAGE_MAGIC;
		merged->owner = header->owner;
		merged->ticks_hz = header->ticks_hz;
	} else if (merged->owner != header->owner) {
		merged->owner = IMAGE_NO_OWNER;
	}
	add_saturating(&merged->dropped, header->dropped);
	merged->incomplete |= header->incomplete != 0;
}

/* Returns 0, -EBADMSG on reaching damage, or -ENOMEM. */
static int collect(struct merge *merge, const struct image_bytes *image)
{
	const struct image_header *header = image->data;
	size_t offset = sizeof(*header), size;

	if (image->size < sizeof(*header) || header->magic != IMAGE_MAGIC)
		return -EBADMSG;
	collect_header(&merge->header, header);
	size = MIN(image->size, header->size);
	merge->n_labels = 0;

	while (offset + IMAGE_LINE_BYTES <= size) {
		const struct image_record *record = (const void *)((const char *)header + offset);

		if (!record_is_valid(record, size - offset, merge->n_labels))
			return -EBADMSG;
		if (RESERVE(merge->labels, merge->labels_capacity, merge->n_labels + 1) < 0 ||
		    RESERVE(merge->entries, merge->entries_capacity, merge->n_entries + 1) < 0)
			return -ENOMEM;
		if (record->kind == RECORD_LABEL)
			merge->labels[merge->n_labels++] = (const void *)record;
		merge->entries[merge->n_entries++] =
			(struct entry){ merge->labels[record->label], record };
		offset += record->size;
	}
	return offset == header->size ? 0 : -EBADMSG;
}

static int compare_labels(const struct label_record *a, const struct label_record *b)
{
	if (a == b)
		return 0;
	return strcmp(a->text, b->text) ?: strcmp(label_location(a->text), label_location(b->text));
}

/* Entries that compare equal are to be added together. */
static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	int order = compare_labels(a->label, b->label) ?: COMPARE(a->record->kind, b->record->kind);

	if (order == 0 && a->record->kind == RECORD_OCTAVE)
		return COMPARE(a->record->octave, b->record->octave);
	if (order == 0 && a->record->kind == RECORD_COUNTER)
		return strcmp(((const struct counter_record *)a->record)->name,
			      ((const struct counter_record *)b->record)->name);
	return order;
}

static void add_totals(struct totals_record *sum, const struct totals_record *more)
{
	add_saturating(&sum->count, more->count);
	add_saturating(&sum->total_ticks, more->total_ticks);
	add_saturating(&sum->self_ticks, more->self_ticks);
	sum->min_ticks = MIN(sum->min_ticks, more->min_ticks);
	sum->max_ticks = MAX(sum->max_ticks, more->max_ticks);
}

static void add_octave(struct octave_record *sum, const struct octave_record *more)
{
	for (size_t step = 0; step < OCTAVE_STEPS; step++)
		add_saturating(&sum->counts[step], more->counts[step]);
}

static void add_counter(struct counter_record *sum, const struct counter_record *more)
{
	add_saturating(&sum->count, more->count);
	add_saturating(&sum->total, more->total);
}

static void add_record(struct image_record *sum, const struct image_record *more)
{
	if (sum->kind == RECORD_TOTALS)
		add_totals((void *)sum, (const void *)more);
	else if (sum->kind == RECORD_OCTAVE)
		add_octave((void *)sum, (const void *)more);
	else if (sum->kind == RECORD_COUNTER)
		add_counter((void *)sum, (const void *)more);
}

static bool repeats_previous(const struct merge *merge, size_t index)
{
	return index > 0 &&
	       compare_entries(&merge->entries[index - 1], &merge->entries[index]) == 0;
}

/* A merged image is sorted already, so merging it again takes linear time. */
static bool is_sorted(const struct merge *merge)
{
	for (size_t i = 1; i < merge->n_entries; i++)
		if (compare_entries(&merge->entries[i - 1], &merge->entries[i]) > 0)
			return false;
	return true;
}

static struct image_header *write_merged(const struct merge *merge)
{
	size_t size = sizeof(struct image_header);
	struct image_record *last = NULL;
	struct image_header *merged;
	uint32_t n_labels = 0;

	for (size_t i = 0; i < merge->n_entries; i++)
		size += repeats_previous(merge, i) ? 0 : merge->entries[i].record->size;
	merged = size <= UINT32_MAX ? malloc(size) : NULL;
	if (!merged)
		return NULL;

	*merged = merge->header;
	merged->size = sizeof(*merged);
	for (size_t i = 0; i < merge->n_entries; i++) {
		const struct image_record *record = merge->entries[i].record;

		if (last && repeats_previous(merge, i)) {
			add_record(last, record);
			continue;
		}
		last = memcpy((char *)merged + merged->size, record, record->size);
		n_labels += record->kind == RECORD_LABEL;
		last->label = n_labels - 1;
		merged->size += record->size;
	}
	return merged;
}

struct image_header *perfd_image_merge(const struct image_bytes *images, size_t n_images)
{
	CLEANUP(merge_deinit) struct merge merge = { .header.owner = IMAGE_NO_OWNER };

	for (size_t i = 0; i < n_images; i++) {
		int r = collect(&merge, &images[i]);

		if (r == -ENOMEM)
			return NULL;
		merge.header.incomplete |= r < 0;
	}
	merge.header.magic = IMAGE_MAGIC;
	if (!is_sorted(&merge))
		qsort(merge.entries, merge.n_entries, sizeof(*merge.entries), compare_entries);
	return write_merged(&merge);
}
