/*
 * A block is a sealed table: compressed, checksummed and never changed. History and recording files
 * are made of blocks, and docs/formats.md gives their bytes.
 *
 * Each section of the dictionary and each part of an epoch is compressed apart, so a reader pays
 * only for what it asks about. Blocks are untrusted: functions here fail with -EBADMSG for damage,
 * and with -EPROTONOSUPPORT for a block from a later release.
 */
#pragma once

#include "base/bytes.h"
#include "profile/table.h"

#define BLOCK_VERSION 1

/* Appends @table to @out. Returns 0 or -ENOMEM. */
int block_write(const struct table *table, struct buffer *out);

/* The same with less compression, for a block that will soon be merged into another. */
int block_write_quickly(const struct table *table, struct buffer *out);

/* Where a block's bytes are. */
struct block_source {
	uint64_t size;
	const uint8_t *bytes; /* All of them; or NULL, and read() fetches them. */
	int (*read)(void *context, uint64_t offset, size_t size, uint8_t *ret);
	void *context;
};

struct block_reader;

/* Reads the list of epochs, and as much of the dictionary as @parts refer to. */
int block_reader_new(struct block_source source, unsigned int parts, struct block_reader **ret);
void block_reader_free(struct block_reader *reader);
DEFINE_CLEANUP(struct block_reader *, block_reader_free)

const struct table *block_reader_table(const struct block_reader *reader);

/* @ret is valid until the next call. */
int block_reader_part(struct block_reader *reader, const struct epoch *epoch, enum part part,
		      struct bytes *ret);

/* Verifies the checksum of every epoch's parts. */
int block_reader_check(struct block_reader *reader);
