#include "source/perf_data/code_cache.h"

#define CODE_PAGE_SIZE 4096

/* The cache starts again when half of its slots are used: 64 MiB, if all pages could be read. */
#define SLOT_BITS 14
#define N_SLOTS (1U << SLOT_BITS)

/* Processes that share a version only cause each other needless reads. */
#define N_VERSIONS 4096

#define NOT_CLASSIFIED 0xff

struct code_page {
	size_t size;
	uint8_t types[CODE_PAGE_SIZE];
	uint8_t code[CODE_PAGE_SIZE + INSTRUCTION_SIZE_MAX];
};

struct slot {
	uint64_t address;
	pid_t pid;
	uint32_t version;	/* 0 while the slot is free. */
	struct code_page *page; /* NULL if the code is not to be had. */
};

struct code_cache {
	struct sink sink;
	classifier *classify;
	size_t n_used;
	uint32_t n_changes[N_VERSIONS];
	struct slot slots[N_SLOTS];
};

int code_cache_new(const struct sink *sink, classifier *classify, struct code_cache **ret)
{
	struct code_cache *cache = calloc(1, sizeof(*cache));

	if (!cache)
		return -ENOMEM;
	cache->sink = *sink;
	cache->classify = classify;
	*ret = cache;
	return 0;
}

static void clear(struct code_cache *cache)
{
	for (size_t i = 0; i < N_SLOTS; i++)
		free(EXCHANGE(cache->slots[i], (struct slot){}).page);
	cache->n_used = 0;
}

void code_cache_free(struct code_cache *cache)
{
	if (!cache)
		return;
	clear(cache);
	free(cache);
}

void code_cache_forget(struct code_cache *cache, pid_t pid)
{
	cache->n_changes[(uint32_t)pid % N_VERSIONS]++;
}

static struct code_page *read_page(const struct sink *sink, pid_t pid, uint64_t address)
{
	CLEANUP(freep) struct code_page *page = malloc(sizeof(*page));
	ssize_t n =
		page ? sink->read_code(sink->context, pid, address, page->code, sizeof(page->code))
		     : 0;

	if (n <= 0)
		return NULL;
	page->size = n;
	memset(page->types, NOT_CLASSIFIED, sizeof(page->types));
	return TAKE(page);
}

static struct slot *find_slot(struct code_cache *cache, pid_t pid, uint64_t address)
{
	const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
	size_t i = (address / CODE_PAGE_SIZE + ((uint64_t)pid << 36)) * golden_ratio >>
		   (64 - SLOT_BITS);

	while (cache->slots[i].version &&
	       (cache->slots[i].address != address || cache->slots[i].pid != pid))
		i = (i + 1) % N_SLOTS;
	return &cache->slots[i];
}

static struct code_page *get_page(struct code_cache *cache, pid_t pid, uint64_t address)
{
	uint32_t version = cache->n_changes[(uint32_t)pid % N_VERSIONS] << 1 | 1;
	struct slot *slot = find_slot(cache, pid, address);

	if (slot->version == version)
		return slot->page;

	if (!slot->version && cache->n_used == N_SLOTS / 2) {
		clear(cache);
		slot = find_slot(cache, pid, address);
	}
	cache->n_used += !slot->version;
	free(slot->page);
	*slot = (struct slot){ address, pid, version, read_page(&cache->sink, pid, address) };
	return slot->page;
}

void code_cache_classify(struct code_cache *cache, pid_t pid, struct branch *branches, size_t n)
{
	struct code_page *page = NULL;
	uint64_t page_address = 0;

	for (struct branch *branch = branches; branch < branches + n; branch++) {
		size_t offset = branch->from % CODE_PAGE_SIZE;

		/* Neither an empty slot nor the kernel has a file to read. */
		if (BRANCH_TYPE(branch->flags) != BRANCH_UNKNOWN || (int64_t)branch->from <= 0)
			continue;
		if (EXCHANGE(page_address, branch->from - offset) != branch->from - offset)
			page = get_page(cache, pid, page_address);
		if (!page || offset >= page->size)
			continue;

		if (page->types[offset] == NOT_CLASSIFIED)
			page->types[offset] =
				cache->classify(page->code + offset,
						MIN(page->size - offset, INSTRUCTION_SIZE_MAX));
		branch->flags = branch_flags_with_type(branch->flags,
						       type_towards(page->types[offset], branch));
	}
}
