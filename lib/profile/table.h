/*
 * The table: perfd's one way to hold samples. What is being counted now, a block of history, a
 * recording file's content and a query's result are all tables.
 *
 * The problem. A busy CPU shows the same few thousand stacks and branches again and again, and
 * users ask about any set of processes at any past moment. So each distinct thing is described
 * once, and time and ownership cost a byte or two for each count.
 *
 * The data. A table is a dictionary and a list of epochs. The dictionary numbers series (whose
 * samples), objects (which code), stacks and edges, and holds the names of the code that they
 * touch. An epoch (epoch.h) holds, for one range of time and each series, its totals and rows of
 * counts by those numbers.
 *
 * The invariants.
 *  - A table stands alone: nothing in it points to a process, a file or another table.
 *  - The dictionary only grows, and every entry refers only to entries that exist. A frame's
 *    parent is older than the frame.
 *  - A series' totals equal the sum of its rows, unless the table's flags say what was given up.
 *  - Entries stay in the order in which they were met. A window's branches follow each other, so
 *    this order compresses as well as a sorted one, and costs no sorting.
 *
 * One dictionary for all of history would store each stack once only. It was rejected because
 * nothing could then be deleted, or handed to one user, without a garbage collector.
 */
#pragma once

#include "base/build_id.h"
#include "base/texts.h"
#include "profile/counts.h"

/* No stack is deeper, with the kernel's frames and the calls that a window adds. */
#define TABLE_DEPTH_MAX 4096

/* No time in a table lies beyond the year 10,000, so sums and differences of times are safe. */
#define TIME_MAX_MS (INT64_C(253402300800) * MS_PER_S)

/* A location is an object's number above an offset in that object. */
static inline uint64_t location_make(uint32_t object, uint32_t offset)
{
	return (uint64_t)object << 32 | offset;
}

static inline uint32_t location_object(uint64_t location)
{
	return location >> 32;
}

static inline uint32_t location_offset(uint64_t location)
{
	return location;
}

/* These numbers are stored, as are all in this file. */
enum object_kind {
	OBJECT_UNKNOWN,	  /* Addresses at which no mapping is known. */
	OBJECT_FILE,	  /* An ELF file. Offsets are the file's. */
	OBJECT_VDSO,	  /* The same, for the kernel's library. */
	OBJECT_ANONYMOUS, /* Executable memory that no perf map describes. */
	OBJECT_JIT,	  /* One entry of a perf map. */
	OBJECT_KERNEL,	  /* The kernel's text, or one function of a module or BPF program. */
	OBJECT_MARK,	  /* No code: a note within a stack. Its offset is an enum stack_end. */
	N_OBJECT_KINDS,
};

/* The `user` of an object that several users have run. */
#define USER_MANY ((uid_t)-2)

/* Something that holds code. */
struct object {
	/* A file's identity. All three are 0 if perfd could not open it, and in a replay. */
	uint64_t device;
	uint64_t inode;
	uint64_t ctime_ns;

	uint64_t address; /* Of offset 0, unless it is a file: those have placements. */
	uint64_t scope;	  /* For code in no file: the process_scope() of its process. */
	uint64_t entry;	  /* Tells apart the functions that lay at one address in turn. */
	uint32_t pid;	  /* Of that process. */
	/* In `texts`. For code in no file, the program's; in the kernel, the module. */
	uint32_t path;
	struct build_id build_id;
	uint8_t kind;
	uint8_t is_program; /* It was a process's executable, not just a library. */
	uint8_t unused;

	uid_t user; /* For a file, the user whose samples lie in it. Not part of the key. */
};

/* The pid of a series that adds up short-lived processes of one program. */
#define PID_FOLDED ((pid_t)-1)

/* Whose samples: the threads of one name, in one run of a program. Times are since 1970. */
struct series {
	int64_t start_ms; /* Of the process, or 0 if unknown. */
	int64_t run_ms; /* Of the fork or exec that began the run. With `pid`, it identifies it. */
	pid_t pid;
	uid_t uid;
	uid_t owner; /* Who may see its code besides root: `uid`, or else 0. */
	/* In `texts`. */
	uint32_t comm;
	uint32_t thread;
	uint32_t exe;
	uint32_t cgroup;
	uint32_t unit;

	int64_t end_ms; /* Not part of the key. 0 unless the run is known to have ended. */
};

/* Where a series had a file mapped. */
struct placement {
	uint32_t series;
	uint32_t object;
	uint64_t address; /* Of offset 0. */
};

/* Where several functions cover a location, the one with the highest rank names it. */
enum name_rank {
	RANK_NONE,   /* No function: code between those that are known, for a debug file to name. */
	RANK_BOUNDS, /* Only its extent is known. It has no name, and goes by where it lies. */
	RANK_PERF_MAP,
	RANK_PRIVATE_SYMBOL, /* From a debug file that holds for one user only. */
	RANK_SYMBOL,
	N_RANKS,
};

/* A function with this scope is shown only to a viewer with root's rights. */
#define SCOPE_ROOT (UINT64_C(1) << 61)

/* Set in every process_scope(). */
#define SCOPE_PROCESS (UINT64_C(1) << 63)

struct function {
	uint64_t location;
	uint64_t scope; /* 0 for all; else process_scope(), user_scope() or SCOPE_ROOT. */
	uint64_t tag;	/* If not 0, the id of the added map that named it. See `revoked`. */
	uint32_t size;
	uint32_t rank;

	uint32_t name; /* In `names`. Not part of the key. */
};

/* A reader ignores kinds that it does not know. */
enum fact_kind {
	FACT_STRIPPED,	 /* Code here lacks symbols. `number` is the uid of the file's owner. */
	FACT_SEGMENT,	 /* An executable segment starts here. `number` is its link-time address. */
	FACT_DEBUG_LINK, /* `text` is the name in .gnu_debuglink, and `number` the checksum. */
	FACT_REFUSED,	 /* `text` is a debug file's path, and `number` an enum debug_verdict. */
	FACT_NAMED,	 /* A debug file has named this table's code in the file. */
	FACT_JITDUMP,	 /* The function here is described at byte `number` of the file `text`. */
};

/* Something more that is known about an object, or about a place in it. */
struct fact {
	uint64_t location;
	uint64_t number;
	uint32_t kind;
	uint32_t text; /* In `texts`. */
};

/* A stack is the number of its innermost frame. */
struct frame {
	uint32_t parent; /* 0 in the outermost. */
	uint32_t site; /* A number in `sites`. A caller's site lies within its call instruction. */

	uint32_t hint; /* For rows_add(). Not part of the key. */
};

#define EDGE_RUN_BITS (32 - KIND_BITS)
#define EDGE_RUN_MAX ((1U << EDGE_RUN_BITS) - 1)

/* A branch, taken or not, and the straight run of code after it. */
struct edge {
	uint64_t from;
	uint64_t to;
	uint32_t context; /* In a recording, the stack of the callers of the code at `to`; or 0. */
	uint32_t kind : KIND_BITS;
	/* After a taken branch: 1 + the distance from `to` to the next taken one; 0 if unknown. */
	uint32_t run : EDGE_RUN_BITS;

	/* These are not part of the key. */
	uint32_t hint;	 /* For rows_add(). */
	uint16_t branch; /* While a sample is being counted: the index in its `branches`, */
	uint16_t cycles; /* and the cycles that hardware measured, if it was taken. */
};

/* Sets both bit fields in one store. GCC would store half of the word, and stall on its load. */
static inline void edge_set_kind_and_run(struct edge *edge, uint32_t kind, uint32_t run)
{
	uint32_t word = kind | run << KIND_BITS;

	memcpy((char *)edge + offsetof(struct edge, hint) - sizeof(word), &word, sizeof(word));
}

static inline void edge_add_to_kind(struct edge *edge, uint32_t flags)
{
	edge_set_kind_and_run(edge, edge->kind | flags, edge->run);
}

#define SHAPE(type, key_size) ((struct set_shape){ sizeof(type), key_size })
#define OBJECT_SHAPE SHAPE(struct object, offsetof(struct object, user))
#define FACT_SHAPE SHAPE(struct fact, sizeof(struct fact))
#define SERIES_SHAPE SHAPE(struct series, offsetof(struct series, end_ms))
#define PLACEMENT_SHAPE SHAPE(struct placement, sizeof(struct placement))
#define FUNCTION_SHAPE SHAPE(struct function, offsetof(struct function, name))
#define FRAME_SHAPE SHAPE(struct frame, offsetof(struct frame, hint))
#define EDGE_SHAPE SHAPE(struct edge, offsetof(struct edge, hint))
#define WORD_SHAPE SHAPE(uint64_t, sizeof(uint64_t))

/* What a reader wants of an epoch, and so of the dictionary. */
enum part {
	PART_TOTALS,
	PART_STACKS,
	PART_EDGES,
	N_PARTS,
};

#define WITH_STACKS (1U << PART_STACKS)
#define WITH_EDGES (1U << PART_EDGES)

/* Only for reading a block's dictionary: its objects and their facts, without any rows. */
#define WITH_OBJECTS (1U << N_PARTS)

enum table_flag {
	TABLE_FOLDED = 1 << 0,	    /* Short-lived processes were folded into their programs. */
	TABLE_NO_EDGES = 1 << 1,    /* Some edges were given up. They still count in the totals. */
	TABLE_NO_CONTEXTS = 1 << 2, /* Some edges lost their contexts. */
};

struct table {
	struct texts texts;
	struct texts names;
	struct set series;
	struct set objects;
	struct set facts;
	struct set placements;
	struct set functions;
	struct set revoked; /* The tags of functions that no longer count. */
	struct set sites;   /* Locations. */
	struct set frames;
	struct set edges;

	struct epoch *epochs; /* By time, but each sum before the epochs that it adds up. */
	size_t n_epochs;
	size_t epochs_capacity;
	size_t n_epoch_bytes;

	unsigned int measured;
	unsigned int flags;
	uint32_t architecture; /* In `texts`, as uname(2) spells it. */
	bool failed;	       /* Memory ran out, and something got the number 0. */
};

static inline uint64_t process_scope(pid_t pid, int64_t start_ms)
{
	return (uint64_t)start_ms << 22 ^ (uint32_t)pid ^ SCOPE_PROCESS;
}

/* A function with this scope is used only while all samples in its file are that user's. */
static inline uint64_t user_scope(uid_t uid)
{
	return UINT64_C(1) << 62 | uid;
}

/* These return NULL without memory. */
struct table *table_new(void);

/* A read-only copy, without indexes, of the totals and of the other @parts. */
struct table *table_copy(const struct table *table, unsigned int parts);

void table_free(struct table *table);
DEFINE_CLEANUP(struct table *, table_free)

/* For a table that will only be written or merged into others. */
void table_drop_indexes(struct table *table);

size_t table_dictionary_bytes(const struct table *table);

static inline bool table_has_failed(const struct table *table)
{
	return table->failed || table->texts.buffer.failed || table->names.buffer.failed;
}

/* These find or add an entry, and return its number. */
uint32_t table_add_series(struct table *table, const struct series *series);
uint32_t table_add_object(struct table *table, const struct object *object);
uint32_t table_add_site(struct table *table, uint64_t location);
uint32_t table_add_frame(struct table *table, uint32_t parent, uint32_t site);
uint32_t table_add_edge(struct table *table, const struct edge *edge);
void table_add_placement(struct table *table, struct placement placement);
void table_add_fact(struct table *table, struct fact fact, const char *text);
void table_revoke(struct table *table, uint64_t tag);

/* A function that is there already keeps its name, unless that is still mangled. */
void table_add_function(struct table *table, struct function function, const char *name);

/* Lets a caller skip decompressing a name that the table has already. */
bool table_has_function(const struct table *table, const struct function *function);

static inline const char *table_text(const struct table *table, uint32_t id)
{
	return texts_get(&table->texts, id);
}

#define TABLE_ACCESSOR(name, type, set) \
	static inline type *table_##name(const struct table *table, uint32_t number) \
	{ \
		return (type *)table->set.items + number; \
	}

/* Each is valid until its set next grows. */
TABLE_ACCESSOR(series, struct series, series)
TABLE_ACCESSOR(object, struct object, objects)
TABLE_ACCESSOR(fact, struct fact, facts)
TABLE_ACCESSOR(placement, struct placement, placements)
TABLE_ACCESSOR(function, struct function, functions)
TABLE_ACCESSOR(tag, uint64_t, revoked)
TABLE_ACCESSOR(site, uint64_t, sites)
TABLE_ACCESSOR(frame, struct frame, frames)
TABLE_ACCESSOR(edge, struct edge, edges)

static inline const struct object *table_object_at(const struct table *table, uint64_t location)
{
	return table_object(table, location_object(location));
}

static inline uint64_t table_frame_location(const struct table *table, uint32_t frame)
{
	return *table_site(table, table_frame(table, frame)->site);
}

static inline bool table_is_kernel(const struct table *table, uint64_t location)
{
	return table_object_at(table, location)->kind == OBJECT_KERNEL;
}

/* A range of time, and its counts as epoch.h encodes them. */
struct epoch {
	int64_t start_ms;
	int64_t end_ms;
	uint32_t n_inner; /* If not 0, this epoch is the sum of the next so many, inner sums too. */
	bool is_thin;	  /* Its edges are kept only in the sum that it is part of. */
	struct buffer parts[N_PARTS];

	/* In a table that was read from a block, `parts` are empty and these say where they lie. */
	uint64_t offsets[N_PARTS + 1];
};
