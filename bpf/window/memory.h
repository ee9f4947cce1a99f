/*
 * The thread's memory, as the window sees it. A line is copied into the arena when it is first
 * touched, and stores change only that copy. No byte is read before its page has been checked.
 *
 * An architecture includes this once it has defined its struct machine.
 */
#pragma once

#include "window/portable.h"
#include "window/window_end.h"

/*
 * The file that includes the interpreter defines these. host_page() gives a page's entry (page.h).
 * host_read() copies the line at @address, in the page with that @entry, to offset @at of the
 * arena; or it returns false.
 */
INLINE __u64 host_page(struct machine *m, __u64 address);
INLINE bool host_read(struct machine *m, __u64 at, __u64 address, __u64 entry);

INLINE void memory_reset(struct machine *m)
{
	zero(&m->hints, sizeof(m->hints));
	m->n_lines = FIRST_LINE;
	m->n_pages = 0;
	m->pending_store.size = 0;
}

/* Returns 0, which is no offset in memory, for `return refuse(...)`. */
INLINE __u64 refuse(struct machine *m, enum window_end end)
{
	m->end = end;
	return 0;
}

/* Sets the bit of @entry's page frame in `hints.frames`, and returns whether it was set already. */
INLINE bool note_frame(struct machine *m, __u64 entry)
{
	__u64 frame = entry / PAGE_BYTES, *word = &ELEMENT(m->hints.frames, frame / 64);
	__u64 before = *word;

	*word |= 1ULL << (frame & 63);
	return *word == before;
}

/*
 * Whether @entry's page frame is already known under another address, and either is writable. A
 * store through one address would then be missed by a load through the other.
 */
OUTLINE int is_alias(struct machine *m, __u64 entry)
{
	REQUIRE(m);
	for (__u64 i = 0; i < MAX_PAGES && i < m->n_pages; i++) {
		__u64 other = m->pages[i].entry;

		if ((other ^ entry) < PAGE_BYTES)
			return !!((other | entry) & PAGE_WRITABLE);
	}
	return false;
}

/* Returns the entry of the page with that @number, or 0 if it has not been checked. */
OUTLINE __u64 search_pages(struct machine *m, __u64 number)
{
	REQUIRE(m);
	for (__u64 i = 0; i < MAX_PAGES && i < m->n_pages; i++)
		if (m->pages[i].number == number)
			return m->pages[i].entry;
	return 0;
}

INLINE __u64 page_entry(struct machine *m, __u64 address)
{
	__u64 number = address / PAGE_BYTES, entry;
	__u8 *hint = &ELEMENT(m->hints.pages, number);

	if (*hint) {
		const struct page *page = &ELEMENT(m->pages, *hint - 1);

		entry = page->number == number ? page->entry : search_pages(m, number);
		if (entry)
			return entry;
	}
	FORGET();
	if (m->n_pages >= MAX_PAGES)
		return END_MEMORY_LIMIT;

	entry = host_page(m, address);
	if (!(entry & PAGE_READABLE))
		return entry;
	if (note_frame(m, entry) && is_alias(m, entry))
		return END_ALIASED_PAGE;
	ELEMENT(m->pages, m->n_pages++) = (struct page){ number, entry };
	*hint = m->n_pages;
	return entry;
}

/* Neighbouring lines never share a hint, so a hit on an access's last byte covers its first. */
INLINE __u8 *line_hint(struct machine *m, __u64 address)
{
	return &ELEMENT(m->hints.lines, address / LINE_SIZE);
}

/* Returns the slot of the line that ends at @last_byte, or 0. */
OUTLINE __u64 search_lines(struct machine *m, __u64 last_byte)
{
	REQUIRE(m);
	for (__u64 slot = FIRST_LINE; slot < N_SLOTS && slot < m->n_lines; slot++)
		if (m->lines[slot].last_byte == last_byte)
			return slot;
	return 0;
}

INLINE __u64 read_line(struct machine *m, __u64 last_byte, __u64 entry)
{
	__u64 slot = m->n_lines;
	__u8 *bytes = cell(m, slot * SLOT_SIZE);

	if (slot >= N_SLOTS)
		return refuse(m, END_MEMORY_LIMIT);
	zero(bytes + SHADOW, LINE_SIZE);
	if (!host_read(m, slot * SLOT_SIZE, last_byte - (LINE_SIZE - 1), entry))
		return refuse(m, END_ABSENT_PAGE);

	ELEMENT(m->lines, slot) =
		(struct line){ .last_byte = last_byte, .allowed[ACCESS_READ] = last_byte };
	m->n_lines = slot + 1;
	return slot;
}

/* Like locate(), for one byte. */
OUTLINE __u64 locate_byte(struct machine *m, __u64 address, __u64 access)
{
	__u64 last_byte = address | (LINE_SIZE - 1), entry, slot;
	struct line *line;

	REQUIRE(m);
	entry = page_entry(m, address);
	if (!(entry & PAGE_READABLE))
		return refuse(m, entry);
	if (!(entry & PAGE_READABLE << (access & 3)))
		return refuse(m, access == ACCESS_WRITE ? END_READ_ONLY_PAGE : END_PROTECTED_PAGE);

	slot = *line_hint(m, address);
	if (slot && ELEMENT(m->lines, slot).last_byte != last_byte)
		slot = search_lines(m, last_byte);
	if (!slot)
		slot = read_line(m, last_byte, entry);
	if (!slot)
		return 0;
	*line_hint(m, address) = slot;

	line = &ELEMENT(m->lines, slot);
	line->allowed[bounded(access, 3)] = last_byte;
	if (line->allowed[ACCESS_WRITE] && line->allowed[ACCESS_FETCH])
		return refuse(m, END_SELF_MODIFYING);
	return slot * SLOT_SIZE + address % LINE_SIZE;
}

/* The offset of memory that needs no more checks and lies in one line, or else 0. */
INLINE __u64 locate_cached(struct machine *m, __u64 address, __u64 size, __u64 access)
{
	__u64 slot = *line_hint(m, address);
	__u64 allowed = ELEMENT(m->lines, slot).allowed[access];

	if (UNLIKELY(allowed != ((address + size - 1) | (LINE_SIZE - 1))))
		return 0;
	return slot * SLOT_SIZE + address % LINE_SIZE;
}

INLINE __u64 locate_part(struct machine *m, __u64 address, __u64 access)
{
	return locate_cached(m, address, 1, bounded(access, 3)) ?: locate_byte(m, address, access);
}

/* Like locate(), for an access that lies across two lines. */
OUTLINE __u64 locate_split(struct machine *m, __u64 address, __u64 size, __u64 access)
{
	__u64 first_size = LINE_SIZE - address % LINE_SIZE, first_at, second_at;
	__u64 joined_at = JOINED_AT + access * VECTOR_SIZE;

	REQUIRE(m);
	first_at = locate_part(m, address, access);
	second_at = first_at ? locate_part(m, address + first_size, access) : 0;
	if (!second_at)
		return 0;

	arena_copy(m, joined_at, first_at, first_size);
	arena_copy(m, joined_at + first_size, second_at, size - first_size);
	if (access == ACCESS_WRITE)
		m->pending_store = (struct split){ first_at, second_at, first_size, size };
	return joined_at;
}

/*
 * Returns the arena offset of up to VECTOR_SIZE bytes of memory. If the thread would fault there,
 * or we must not look, it returns 0 and sets `end`. After a store, call finish_store().
 */
INLINE __u64 locate(struct machine *m, __u64 address, __u64 size, __u64 access)
{
	__u64 at = locate_cached(m, address, size, access);

	if (LIKELY(at))
		return at;
	if (address % LINE_SIZE + size > LINE_SIZE)
		return locate_split(m, address, size, access);
	return locate_byte(m, address, access);
}

OUTLINE int finish_store(struct machine *m)
{
	const __u64 joined_at = JOINED_AT + ACCESS_WRITE * VECTOR_SIZE;
	struct split split;

	REQUIRE(m);
	split = m->pending_store;
	m->pending_store.size = 0;
	arena_copy(m, split.first_at, joined_at, split.first_size);
	return arena_copy(m, split.second_at, joined_at + split.first_size,
			  split.size - split.first_size);
}
