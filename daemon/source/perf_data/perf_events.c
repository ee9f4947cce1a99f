#include "source/perf_data/perf_events.h"

#define EVENTS_MAX 4096
#define IDS_MAX (1 << 20)

/* Linux 6.0 added this to read_format. */
#define FORMAT_LOST (1U << 4)

/* Linux 6.8 added this to branch_sample_type. */
#define BRANCH_COUNTERS (1U << 19)

#define WORD sizeof(uint64_t)

void perf_events_deinit(struct perf_events *events)
{
	free(events->attrs);
	free(events->ids);
}

static bool has_only_chains(const struct perf_event_attr *attr)
{
	return (attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK)) ==
	       PERF_SAMPLE_CALLCHAIN;
}

int perf_events_add(struct perf_events *events, struct bytes attr, struct bytes ids)
{
	size_t n_ids = events->n_ids + ids.left / WORD;
	struct perf_event_attr *added;

	if (events->n_attrs == EVENTS_MAX || n_ids > IDS_MAX)
		return -E2BIG;
	if (RESERVE(events->attrs, events->attrs_capacity, events->n_attrs + 1) < 0 ||
	    RESERVE(events->ids, events->ids_capacity, n_ids) < 0)
		return -ENOMEM;

	while (events->n_ids < n_ids)
		events->ids[events->n_ids++] =
			(struct event_id){ bytes_u64(&ids), events->n_attrs };
	added = &events->attrs[events->n_attrs++];
	*added = (struct perf_event_attr){};
	bytes_copy(&attr, added, MIN(attr.left, sizeof(*added)));

	if (event_has_branches(added) && !events->have_branches) {
		events->have_branches = true;
		events->leader = events->n_attrs;
	} else if (has_only_chains(added) && !events->leader) {
		events->leader = events->n_attrs;
	}
	return 0;
}

bool event_has_branches(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       !(attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

static bool is_raw(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_RAW || attr->type >= PERF_TYPE_MAX;
}

/*
 * Whether @attr is the leader, or the same event in other CPU time: in the other mode, or on the
 * other cores of a hybrid CPU. A generic event names its PMU in the upper half of `config`, and a
 * raw one in `type`.
 */
static bool is_like_leader(const struct perf_events *events, const struct perf_event_attr *attr)
{
	const struct perf_event_attr *leader = &events->attrs[events->leader - 1];

	if (attr->type != leader->type)
		return is_raw(attr) && is_raw(leader) && attr->config == leader->config;
	if (attr->config != leader->config)
		return attr->type == PERF_TYPE_HARDWARE &&
		       (uint32_t)attr->config == (uint32_t)leader->config;
	return attr == leader || (attr->exclude_user && leader->exclude_kernel) ||
	       (attr->exclude_kernel && leader->exclude_user);
}

bool perf_events_use(const struct perf_events *events, const struct perf_event_attr *attr)
{
	if (events->have_branches)
		return event_has_branches(attr);
	return has_only_chains(attr) && is_like_leader(events, attr);
}

bool perf_events_are_timed(const struct perf_events *events)
{
	return events->n_attrs > 0 && events->attrs[0].sample_id_all &&
	       events->attrs[0].sample_type & PERF_SAMPLE_TIME;
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(((const struct event_id *)a)->id, ((const struct event_id *)b)->id);
}

static const struct perf_event_attr *event_by_id(struct perf_events *events, uint64_t id)
{
	const struct event_id key = { .id = id }, *found;

	/* The records that perf makes up itself have id 0, and the first event's layout. */
	if (id == 0 || events->n_ids == 0)
		return &events->attrs[0];
	if (EXCHANGE(events->n_sorted_ids, events->n_ids) != events->n_ids)
		qsort(events->ids, events->n_ids, sizeof(key), compare_ids);
	found = bsearch(&key, events->ids, events->n_ids, sizeof(key), compare_ids);
	return found ? &events->attrs[found->event] : NULL;
}

/* Few are present, so a loop is quicker than the call that __builtin_popcountll() becomes. */
static size_t count_fields(uint64_t present, uint64_t among)
{
	size_t n = 0;

	for (uint64_t left = present & among; left; left &= left - 1)
		n++;
	return n;
}

static uint64_t word_at(struct bytes body, size_t index)
{
	bytes_take(&body, index, WORD);
	return bytes_u64(&body);
}

/* The last word has @position 1. */
static uint64_t word_from_end(struct bytes body, size_t position)
{
	return position * WORD <= body.left ? word_at(body, body.left / WORD - position) : 0;
}

/* perf sees to it that all events of a file have their id in the same place. */
static const struct perf_event_attr *event_of_sample(struct perf_events *events, struct bytes body)
{
	const uint64_t before_id =
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	uint64_t type = events->attrs[0].sample_type;

	if (events->n_attrs == 1 || !(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return &events->attrs[0];
	return event_by_id(
		events,
		word_at(body, type & PERF_SAMPLE_IDENTIFIER ? 0 : count_fields(type, before_id)));
}

uint64_t perf_events_record_time(struct perf_events *events, const struct perf_event_header *record)
{
	const uint64_t from_time = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
				   PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
	const struct perf_event_attr *attr = events->attrs;
	struct bytes body = record_body(record);

	if (!perf_events_are_timed(events))
		return 0;

	/* Without an identifier, all events' records end alike. */
	if (attr->sample_type & PERF_SAMPLE_IDENTIFIER)
		attr = event_by_id(events, word_from_end(body, 1));
	if (!attr || !(attr->sample_type & PERF_SAMPLE_TIME))
		return 0;
	return word_from_end(body, count_fields(attr->sample_type, from_time));
}

static void skip_counter_values(struct bytes *body, uint64_t format)
{
	uint64_t n_counters = format & PERF_FORMAT_GROUP ? bytes_u64(body) : 1;

	bytes_take(body,
		   count_fields(format,
				PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING),
		   WORD);
	bytes_take(body, n_counters,
		   WORD * (1 + count_fields(format, PERF_FORMAT_ID | FORMAT_LOST)));
}

static uint64_t optional_word(struct bytes *body, bool present)
{
	return present ? bytes_u64(body) : 0;
}

static uint64_t sample_cpu_ns(const struct perf_event_attr *attr, uint64_t period)
{
	bool counts_time =
		attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;

	if (counts_time && period)
		return period;
	if (attr->freq)
		return attr->sample_freq ? NS_PER_S / attr->sample_freq : 0;
	return counts_time ? attr->sample_period : 0;
}

/* A guest's addresses mean nothing in its host's process, so it counts as the kernel. */
static bool in_kernel(const struct perf_event_header *record, uint64_t ip)
{
	unsigned int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	return mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN ? (int64_t)ip < 0
							: mode != PERF_RECORD_MISC_USER;
}

static struct bytes take_words(struct bytes *body, uint64_t n)
{
	const uint8_t *words = bytes_take(body, n, WORD);

	return (struct bytes){ words, words ? n * WORD : 0 };
}

static void decode_branches(const struct perf_event_attr *attr, struct bytes *body,
			    struct file_sample *ret)
{
	uint64_t n = ret->n_branches = bytes_u64(body);

	optional_word(body, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
	ret->branches = bytes_take(body, n, sizeof(struct branch));
	if (attr->branch_sample_type & BRANCH_COUNTERS)
		take_words(body, n);
}

static void decode_user_stack(const struct perf_event_attr *attr, struct bytes *body,
			      struct file_sample *ret)
{
	uint64_t abi = bytes_u64(body), size, n_valid;

	ret->register_mask = abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : attr->sample_regs_user;
	ret->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
	ret->registers = take_words(body, count_fields(ret->register_mask, UINT64_MAX));

	size = bytes_u64(body);
	ret->user_stack = take_words(body, size / WORD);
	n_valid = optional_word(body, size > 0);
	ret->user_stack.left = MIN(ret->user_stack.left, n_valid / WORD * WORD);
}

/* In the order of perf_event_open(2). What follows the user stack is of no use here. */
static void decode_fields(const struct perf_event_attr *attr, struct bytes *body,
			  struct file_sample *ret)
{
	const uint64_t unused =
		PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	uint64_t type = attr->sample_type;

	optional_word(body, type & PERF_SAMPLE_IDENTIFIER);
	ret->ip = optional_word(body, type & PERF_SAMPLE_IP);
	ret->pid = type & PERF_SAMPLE_TID ? (pid_t)bytes_u32(body) : 0;
	ret->tid = type & PERF_SAMPLE_TID ? (pid_t)bytes_u32(body) : 0;
	ret->time_ns = optional_word(body, type & PERF_SAMPLE_TIME);
	bytes_take(body, count_fields(type, unused), WORD);
	ret->cpu_ns = sample_cpu_ns(attr, optional_word(body, type & PERF_SAMPLE_PERIOD));

	if (type & PERF_SAMPLE_READ)
		skip_counter_values(body, attr->read_format);
	ret->call_chain = take_words(body, optional_word(body, type & PERF_SAMPLE_CALLCHAIN));
	if (type & PERF_SAMPLE_RAW)
		bytes_take(body, bytes_u32(body), 1);

	ret->n_branches = ret->register_mask = 0;
	if (type & PERF_SAMPLE_BRANCH_STACK)
		decode_branches(attr, body, ret);
	if (type & PERF_SAMPLE_REGS_USER && type & PERF_SAMPLE_STACK_USER)
		decode_user_stack(attr, body, ret);
}

int perf_events_decode_sample(struct perf_events *events, const struct perf_event_header *record,
			      struct file_sample *ret, const char **ret_why)
{
	struct bytes body = record_body(record);
	const struct perf_event_attr *attr = events->n_attrs ? event_of_sample(events, body) : NULL;

	if (!attr) {
		*ret_why = "a sample belongs to no event of the file";
		return -EBADMSG;
	}
	if (!perf_events_use(events, attr))
		return 0;

	ret->typed = attr->branch_sample_type & PERF_SAMPLE_BRANCH_TYPE_SAVE;
	ret->max_frames = attr->sample_max_stack ?: CHAIN_DEPTH_MAX;
	decode_fields(attr, &body, ret);

	/* Other events sample the same time again. */
	if (events->n_attrs > 1 && !is_like_leader(events, attr))
		ret->cpu_ns = 0;
	if (body.overrun) {
		*ret_why = "a sample's fields run past its end";
		return -EBADMSG;
	}

	/* A task that has been reaped has pid -1, which the sink would take for the kernel. */
	ret->pid = MAX(ret->pid, 0);
	ret->kernel = in_kernel(record, ret->ip);
	return 1;
}
