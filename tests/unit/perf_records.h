/* Makes perf's records for tests, and writes down what a source does with them. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>

#include <linux/perf_event.h>

#include "source/sink.h"
#include "util.h"

struct blob {
	size_t size;
	uint8_t bytes[1 << 16];
};

#define PAIR(low, high) ((uint64_t)(uint32_t)(low) | (uint64_t)(high) << 32)
#define TYPED(type) ((uint64_t)(type) << BRANCH_TYPE_SHIFT)

#define WORDS(...) (const uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ })

void blob_add(struct blob *blob, const void *bytes, size_t size);

/* Each returns the record that it added. Side-band records end in a pid, a tid and a time. */
struct perf_event_header *add_record(struct blob *blob, uint32_t type, uint16_t misc,
				     const void *body, size_t size);
struct perf_event_header *add_mmap(struct blob *blob, uint64_t time_ns, pid_t pid, uint64_t start,
				   const char *path);
struct perf_event_header *add_comm(struct blob *blob, uint64_t time_ns, pid_t pid, pid_t tid,
				   const char *comm, uint16_t misc);
struct perf_event_header *add_task(struct blob *blob, uint64_t time_ns, uint32_t type, pid_t pid,
				   pid_t tid, pid_t parent);

/* A word for each call, such as "fork(7<1)@10" or "sample(7:1000>2000/4)@20", and a space. */
struct transcript {
	char text[4096];
	struct sample last_sample;
	struct mapping_event last_mapping;
	uint64_t last_flags; /* Of the last sample's newest branch. */
	unsigned int n_code_reads;
	const void *code; /* What read_code finds at the start of every page. */
	size_t code_size;
};

struct sink transcript_sink(struct transcript *transcript);
