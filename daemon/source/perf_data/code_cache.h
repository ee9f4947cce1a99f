/*
 * The types of branches in a replay, from the code that the sink can find for them.
 *
 * Reading may be slow, so it is done a page at a time, and each address is classified once.
 */
#pragma once

#include "source/classify.h"
#include "source/sink.h"
#include "util.h"

struct code_cache;

int code_cache_new(const struct sink *sink, classifier *classify, struct code_cache **ret);
void code_cache_free(struct code_cache *cache);

/* Call it whenever the process's mappings change. */
void code_cache_forget(struct code_cache *cache, pid_t pid);

/* Fills in the types that are unknown, where it can. */
void code_cache_classify(struct code_cache *cache, pid_t pid, struct branch *branches, size_t n);
