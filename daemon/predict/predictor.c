#include "predict/predictor.h"

#include <sys/sysinfo.h>

#include "base/bytes.h"
#include "base/hash.h"
#include "profile/misses.h"

/* How many varying branches each level's contexts reach back. */
static const unsigned int lengths[] = { 2, 5, 11, 24, 64 };
#define N_LEVELS ARRAY_SIZE(lengths)
#define HISTORY_SIZE 128

/* How many contexts of one branch a CPU is taken to hold. Current ones hold 5,000 to 30,000. */
#define CPU_CAPACITY 8192

/* A branch counts as varying until it has gone one way so many times in a row. */
#define STREAK_MAX 255
#define CONFIDENCE_MAX 7

/* Thresholds for has_evidence() and add_context(). */
#define EXECUTIONS_MIN 8
#define RETURNS_MIN 8
#define TRACES_MIN 32
#define HARMLESS_LOSS (MISS / 20)

/* A loss is a number of misses in fixed point, since an estimated one may be a fraction. */
#define MISS 128
#define SCORE_MAX (256 * MISS)
#define PRIOR (MISS / 4) /* Keeps a score of few executions from being extreme. */
#define RECENT_MAX 128

/* The sizes of the tables, for each four CPUs. */
#define N_HABITS (1 << 16)
#define N_GUESSES (1 << 17)
#define N_SITES (1 << 12)
#define SCALE_MAX 16

/* The farthest into a straight run that branches which fell through are looked for. */
#define RUN_SEARCHED_MAX 512

/* A window with fewer branches shows too little of what came before each. */
#define WINDOW_EDGES_MIN 12

#define SLOWDOWN_UNCORRECTED 2

#define HABIT_TAG_BITS 13 /* The lowest of a habit's word. */
#define HABITS_AT_ONCE 16
#define TRIALS_AT_ONCE 16
#define N_BASES 8

#define HISTORY_BASE UINT64_C(0x2545f4914f6cdd1d)

/* A branch's usual outcome: whether it is taken, or a hash of an indirect branch's target. */
struct habit {
	uint32_t tag : HABIT_TAG_BITS;
	uint32_t outcome : 8;
	uint32_t confidence : 3;
	uint32_t streak : 8;
};

struct guess {
	uint16_t tag;
	uint8_t outcome;
	uint8_t confidence : 3;
	uint8_t has_returned : 1; /* Its context has come a second time. */
};

/* What a level lost on some executions, and what the shorter levels lost on the same. */
struct score {
	uint16_t own;
	uint16_t shorter;
};

enum pool {
	POOL_UNKNOWN,
	POOL_SMALL, /* The CPU can hold all of the contexts. */
	POOL_LARGE,
};

/* The mean of some losses, in which older ones count for less. */
struct recent {
	uint16_t sum;
	uint16_t n;
};

struct level {
	struct score on_new;	/* On new contexts, if they did as well as those that returned. */
	struct score on_return; /* On contexts that came for the second time. */
	struct score later;
	struct score overall;
	struct recent returns;

	/* Since the generation began. It ends at CPU_CAPACITY contexts, and its guesses with it. */
	uint16_t n_contexts;
	uint16_t n_returns;
	uint16_t n_traces;
	uint8_t generation;
	uint8_t pool;
};

/* A branch that varies. */
struct site {
	uint32_t tag;
	uint32_t last_trace;
	uint8_t n_traces;
	uint8_t hold; /* How many look-ups of other branches in this slot it outlasts. */
	uint8_t debt; /* Losses that have not yet added up to a miss. */
	struct recent losses;
	struct level levels[N_LEVELS];
};

/*
 * An execution of a varying branch. Its site and its guesses are rarely in the cache, so they are
 * fetched as it is queued, and tried once several executions have been.
 */
struct trial {
	struct edge *edge; /* NULL for a branch that hardware did not list. */
	uint64_t site_hash;
	uint64_t context_hashes[N_LEVELS];
	uint8_t n_levels; /* How many of `context_hashes` the trace is long enough for. */
	uint8_t outcome;
	uint8_t loss; /* Of the prediction by its habit alone. */
	bool is_scored;
};

struct predictor {
	size_t scale;
	struct habit *habits;
	struct guess *guesses;
	struct site *sites;
	uint64_t powers[N_LEVELS];

	/* Of the trace at hand. A step is the path from one varying branch to the next. */
	uint32_t trace;
	uint64_t step;
	size_t n_steps;
	uint64_t history[HISTORY_SIZE]; /* A ring of rolling hashes of the first so many steps. */
	size_t n_trials;
	struct trial trials[TRIALS_AT_ONCE];
};

struct predictor *predictor_new(void)
{
	CLEANUP(predictor_freep) struct predictor *predictor = calloc(1, sizeof(*predictor));

	if (!predictor)
		return NULL;
	for (predictor->scale = 1; predictor->scale < MIN((size_t)get_nprocs() / 4, SCALE_MAX);)
		predictor->scale *= 2;
	predictor->habits =
		calloc(predictor->scale * N_HABITS + HABITS_AT_ONCE, sizeof(struct habit));
	predictor->guesses = calloc(predictor->scale * N_GUESSES, sizeof(struct guess));
	predictor->sites = calloc(predictor->scale * N_SITES, sizeof(struct site));

	for (size_t i = 0; i < N_LEVELS; i++) {
		predictor->powers[i] = 1;
		for (size_t j = 0; j < lengths[i]; j++)
			predictor->powers[i] *= HISTORY_BASE;
	}
	return predictor->habits && predictor->guesses && predictor->sites ? TAKE(predictor) : NULL;
}

void predictor_free(struct predictor *predictor)
{
	if (!predictor)
		return;
	free(predictor->habits);
	free(predictor->guesses);
	free(predictor->sites);
	free(predictor);
}

static uint64_t mix(uint64_t value)
{
	unsigned __int128 product = (unsigned __int128)value * UINT64_C(0x9e3779b97f4a7c15);

	return (uint64_t)(product ^ product >> 64) * UINT64_C(0xd6e8feb86659fd93);
}

/* Teaches the outcome @seen to a habit or a guess, and yields the loss: MISS or 0. Branch-free. */
#define LEARN(entry, seen) \
	({ \
		bool wrong_ = (entry)->outcome != (seen); \
		unsigned int confidence_ = (entry)->confidence; \
\
		(entry)->outcome = confidence_ ? (entry)->outcome : (seen); \
		(entry)->confidence = confidence_ + (!wrong_ & (confidence_ < CONFIDENCE_MAX)) - \
				      (wrong_ & (confidence_ > 0)); \
		wrong_ *MISS; \
	})

static void recent_add(struct recent *recent, unsigned int loss)
{
	bool is_full = recent->n == RECENT_MAX;

	*recent = (struct recent){ (recent->sum >> is_full) + loss, (recent->n >> is_full) + 1 };
}

static void score_add(struct score *score, unsigned int own, unsigned int shorter)
{
	bool is_full = score->own + score->shorter > SCORE_MAX;

	*score = (struct score){ (score->own + own) >> is_full,
				 (score->shorter + shorter) >> is_full };
}

/* Scales the shorter levels' @loss by how much better @score says that this level does. */
static unsigned int score_reduce(struct score score, unsigned int loss)
{
	unsigned int shorter = score.shorter + PRIOR;

	return (loss * MIN(score.own + PRIOR, shorter) + shorter / 2) / shorter;
}

/*
 * Among n draws from a pool of p, about n²/2p pairs are equal. But traces overlap in whole
 * stretches or not at all, so it takes many traces before a lack of returns says anything.
 */
static void add_context(struct level *level)
{
	unsigned int n = ++level->n_contexts;

	if (level->n_returns >= RETURNS_MIN && n * n <= 2 * CPU_CAPACITY * level->n_returns) {
		if (level->pool != POOL_SMALL)
			level->overall = level->on_new = (struct score){};
		level->pool = POOL_SMALL;
	} else if (n * level->n_traces > 2 * CPU_CAPACITY) {
		level->pool = POOL_LARGE;
	}

	if (n == CPU_CAPACITY) {
		level->n_contexts = level->n_returns = level->n_traces = 0;
		level->generation++;
	}
}

/* These two return the loss with this level, given the loss @shorter of the shorter levels. */
static unsigned int try_new_context(struct level *level, unsigned int shorter)
{
	add_context(level);
	if (level->pool != POOL_SMALL)
		return shorter;
	score_add(&level->on_new, (level->returns.sum + shorter) / (level->returns.n + 1), shorter);
	return score_reduce(level->on_new, shorter);
}

static unsigned int try_guess(struct level *level, struct guess *guess, uint8_t outcome,
			      unsigned int shorter)
{
	struct score *score = guess->has_returned ? &level->later : &level->on_return;
	bool is_better = score->own <= score->shorter;
	unsigned int own = LEARN(guess, outcome);

	if (!guess->has_returned) {
		guess->has_returned = true;
		level->n_returns++;
		recent_add(&level->returns, own);
	}
	score_add(score, own, shorter);
	return is_better ? own : shorter;
}

static struct guess *guess_at(struct predictor *predictor, uint64_t context_hash)
{
	return &predictor->guesses[context_hash >> 24 & (predictor->scale * N_GUESSES - 1)];
}

static struct site *site_at(struct predictor *predictor, uint64_t site_hash)
{
	return &predictor->sites[site_hash >> 16 & (predictor->scale * N_SITES - 1)];
}

/* Tries and teaches each level's guess. Returns the loss with all levels. */
static unsigned int try_levels(struct predictor *predictor, struct site *site,
			       const struct trial *trial)
{
	unsigned int loss = trial->loss;

	for (size_t i = 0; i < trial->n_levels; i++) {
		struct guess *guess = guess_at(predictor, trial->context_hashes[i]);
		struct level *level = &site->levels[i];
		uint16_t tag = (trial->context_hashes[i] >> 48) + level->generation;
		unsigned int shorter = loss;

		if (guess->tag == tag) {
			loss = try_guess(level, guess, trial->outcome, shorter);
		} else {
			*guess = (struct guess){ tag, trial->outcome };
			loss = try_new_context(level, shorter);
		}
		score_add(&level->overall, loss, shorter);
	}
	for (size_t i = trial->n_levels; i < N_LEVELS; i++)
		loss = score_reduce(site->levels[i].overall, loss);
	return loss;
}

/* Finds or starts the site of @hash. Returns NULL if a busier branch holds its slot. */
static struct site *enter_site(struct predictor *predictor, uint64_t hash)
{
	struct site *site = site_at(predictor, hash);

	if (site->tag != hash >> 32) {
		if (site->hold > 0) {
			site->hold--;
			return NULL;
		}
		*site = (struct site){ .tag = hash >> 32, .debt = MISS / 2 };
	}
	site->hold += site->hold < UINT8_MAX;

	if (EXCHANGE(site->last_trace, predictor->trace) != predictor->trace) {
		site->n_traces += site->n_traces < TRACES_MIN;
		for (struct level *level = site->levels; level < site->levels + N_LEVELS; level++)
			level->n_traces += level->n_traces < UINT16_MAX;
	}
	return site;
}

/* A high loss may only mean that a long pattern has not come round yet. */
static bool has_evidence(const struct site *site)
{
	return site->losses.n >= EXECUTIONS_MIN &&
	       (site->losses.sum < HARMLESS_LOSS * site->losses.n ||
		site->levels[N_LEVELS - 2].pool != POOL_UNKNOWN || site->n_traces == TRACES_MIN);
}

/*
 * Returns the flags for the branch's kind. Whether it is scored must not depend on its outcome, or
 * the estimate would be biased.
 */
static unsigned int run_trial(struct predictor *predictor, const struct trial *trial)
{
	struct site *site = enter_site(predictor, trial->site_hash);
	unsigned int loss, debt;
	bool is_scored;

	if (!site)
		return trial->is_scored * (KIND_SCORED | KIND_MISSED);
	is_scored = trial->is_scored || has_evidence(site);
	loss = try_levels(predictor, site, trial);
	recent_add(&site->losses, loss);
	debt = site->debt + loss;
	site->debt = debt % MISS;
	return is_scored * (KIND_SCORED | debt / MISS * KIND_MISSED);
}

static void run_trials(struct predictor *predictor)
{
	for (size_t i = 0; i < predictor->n_trials; i++) {
		const struct trial *trial = &predictor->trials[i];
		unsigned int flags = run_trial(predictor, trial);

		if (trial->edge)
			edge_add_to_kind(trial->edge, flags);
	}
	predictor->n_trials = 0;
}

/* Gives the trial of the branch at @key its hashes, and queues it. The caller fills in the rest. */
static struct trial *queue_trial(struct predictor *predictor, uint64_t key)
{
	const uint64_t *history = predictor->history;
	uint64_t latest = history[predictor->n_steps % HISTORY_SIZE] + mix(predictor->step + key);
	size_t n_steps = predictor->n_steps, i;
	struct trial *trial;

	if (predictor->n_trials == TRIALS_AT_ONCE)
		run_trials(predictor);
	trial = &predictor->trials[predictor->n_trials++];
	trial->site_hash = mix(key);
	prefetch_bytes(site_at(predictor, trial->site_hash), sizeof(struct site) + CACHE_LINE_SIZE);

	/* The first step began before the trace did. */
	for (i = 0; i < N_LEVELS && lengths[i] < n_steps; i++) {
		trial->context_hashes[i] =
			mix(latest -
			    history[(n_steps - lengths[i]) % HISTORY_SIZE] * predictor->powers[i]);
		__builtin_prefetch(guess_at(predictor, trial->context_hashes[i]));
	}
	trial->n_levels = i;
	return trial;
}

/* Neighbouring addresses have neighbouring habits, so a stretch of code can be searched. */
static struct habit *habit_at(struct predictor *predictor, uint64_t key)
{
	return &predictor->habits[key & (predictor->scale * N_HABITS - 1)];
}

static unsigned int habit_tag(uint64_t key)
{
	return mix(key / N_HABITS) >> (64 - HABIT_TAG_BITS) ?: 1;
}

static void extend_step(struct predictor *predictor, uint64_t key, uint8_t outcome)
{
	predictor->step = (predictor->step + (key << 8 | outcome)) * HISTORY_BASE;
}

static void end_step(struct predictor *predictor)
{
	size_t n = predictor->n_steps++;

	predictor->history[(n + 1) % HISTORY_SIZE] =
		predictor->history[n % HISTORY_SIZE] * HISTORY_BASE +
		mix(EXCHANGE(predictor->step, 0));
}

/* Adds its verdict to @edge, which may be NULL, now or in run_trials(). */
static void judge(struct predictor *predictor, struct edge *edge, uint64_t key, uint8_t outcome)
{
	struct habit *habit = habit_at(predictor, key);
	struct trial *trial;
	bool is_sure;

	/*
	 * Until a branch has gone both ways, `streak` is full and `confidence` counts executions.
	 */
	if (habit->tag != habit_tag(key))
		*habit = (struct habit){ habit_tag(key), outcome, .streak = STREAK_MAX };
	is_sure = habit->streak == STREAK_MAX && habit->confidence == CONFIDENCE_MAX;
	if (habit->streak == STREAK_MAX && habit->outcome == outcome) {
		habit->confidence += !is_sure;
		extend_step(predictor, key, outcome);
		if (edge)
			edge_add_to_kind(edge, is_sure * KIND_SCORED);
		return;
	}

	habit->streak = habit->outcome == outcome ? habit->streak + 1 : 0;
	trial = queue_trial(predictor, key);
	trial->edge = edge;
	trial->outcome = outcome;
	trial->loss = LEARN(habit, outcome);
	trial->is_scored = is_sure;
	extend_step(predictor, key, outcome);
	end_step(predictor);
}

/*
 * Whether any of the next HABITS_AT_ONCE has @tag. A lane's sign bit says so, since clang refuses
 * to compare vectors on POWER.
 */
static inline bool has_tag(const struct habit *habits, int tag)
{
	int32_t words __attribute__((vector_size(16))), found __attribute__((vector_size(16))) = {};
	uint64_t halves[2];

#pragma GCC unroll 4
	for (size_t i = 0; i < HABITS_AT_ONCE; i += sizeof(words) / sizeof(*habits)) {
		memcpy(&words, &habits[i], sizeof(words));
		found |= ((words & ((1 << HABIT_TAG_BITS) - 1)) ^ tag) - 1;
	}
	memcpy(halves, &found, sizeof(halves));
	return (halves[0] | halves[1]) & 0x8000000080000000;
}

/* Hardware lists only taken branches, so any known branch within a straight run fell through. */
static void judge_run(struct predictor *predictor, uint64_t start, size_t size)
{
	for (uint64_t end = start + MIN(size, RUN_SEARCHED_MAX); start != end;) {
		size_t n = MIN(end - start, N_HABITS - start % N_HABITS); /* With one tag. */
		const struct habit *habits = habit_at(predictor, start);
		unsigned int tag = habit_tag(start);

		for (size_t i = 0; i < n; i += HABITS_AT_ONCE) {
			if (!has_tag(&habits[i], tag))
				continue;
			for (size_t j = i; j < MIN(i + HABITS_AT_ONCE, n); j++)
				if (habits[j].tag == tag)
					judge(predictor, NULL, start + j, false);
		}
		start += n;
	}
}

/* Gives code a key that is the same in every table, and in every run of the program. */
struct keys {
	const struct table *table;
	uint64_t program;
	uint32_t objects[N_BASES]; /* A cache by the object's number, */
	uint64_t bases[N_BASES];   /* of the key of its offset 0. */
};

static uint64_t hash_text(const struct table *table, uint32_t id, uint64_t seed)
{
	const char *text = table_text(table, id) ?: "";

	return hash_bytes(text, strlen(text), seed);
}

static uint64_t base_of(const struct keys *keys, const struct object *object)
{
	return hash_text(keys->table, object->path,
			 keys->program + object->ctime_ns + object->scope + object->entry +
				 object->address);
}

static inline uint64_t key_of(struct keys *keys, uint64_t location)
{
	uint32_t number = location_object(location);

	if (keys->objects[number % N_BASES] != number) {
		keys->objects[number % N_BASES] = number;
		keys->bases[number % N_BASES] = base_of(keys, table_object(keys->table, number));
	}
	return keys->bases[number % N_BASES] + location_offset(location);
}

/*
 * Samples are taken by time, so code that misses make slow is overrated. Leaving such traces
 * unscored, in proportion, gives rates by execution. A slowdown of up to SLOWDOWN_UNCORRECTED is
 * left alone: that is most code, whose edges would otherwise be stored both scored and unscored.
 */
static void thin_out(const struct predictor *predictor, const struct trace *trace, double share)
{
	/* Multiples of the golden ratio spread more evenly than random numbers do. */
	double chance = (double)(predictor->trace * 0x9e3779b9U) / UINT32_MAX;

	if (chance > SLOWDOWN_UNCORRECTED * (1 - share))
		for (size_t i = 0; i < trace->n_edges; i++)
			trace->edges[i].kind &= ~(KIND_SCORED | KIND_MISSED);
}

double predictor_judge(struct predictor *predictor, const struct trace *trace)
{
	const struct series *series = table_series(trace->table, trace->series);
	struct keys keys = { trace->table, hash_text(trace->table, series->exe, series->owner) };
	double share;

	if (trace->has_not_taken && trace->n_edges < WINDOW_EDGES_MIN)
		return 0;
	predictor->trace++;
	predictor->n_steps = 0;
	for (size_t i = 0; i < trace->n_edges; i++)
		__builtin_prefetch(habit_at(predictor, key_of(&keys, trace->edges[i].from)));
	for (struct edge *edge = trace->edges; edge < trace->edges + trace->n_edges; edge++) {
		enum branch_type type = kind_type(edge->kind);
		uint64_t key = key_of(&keys, edge->from);
		uint8_t outcome = !(edge->kind & KIND_NOT_TAKEN);

		if (kind_speculation(edge->kind) == SPECULATION_WRONG_PATH)
			continue;
		if (type == BRANCH_IND || type == BRANCH_IND_CALL)
			outcome = mix(location_offset(edge->to)) >> 56;
		if (kind_is_predicted(edge->kind))
			judge(predictor, edge, key, outcome);
		else
			extend_step(predictor, key, outcome);

		if (!trace->has_not_taken && edge->run > 0)
			judge_run(predictor, key_of(&keys, edge->to), edge->run - 1);
	}
	run_trials(predictor);

	share = edges_miss_time_share(trace->edges, trace->n_edges);
	thin_out(predictor, trace, share);
	return share;
}
