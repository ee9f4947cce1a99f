#include "store/database.h"

#include <sqlite3.h>
#include <sys/stat.h>

#define APPLICATION_ID 1886545508 /* "prfd" */
#define SCHEMA_VERSION 1
#define STRING(number) #number
#define SPELL(number) STRING(number)

/* A block is cut into rows of this size, since SQLite reads a large value only from its start. */
#define CHUNK_BYTES 65536
#define CHUNK_BITS 20
#define BUSY_TIMEOUT_MS 2000

/* clang-format off */
static const char schema[] =
	"PRAGMA auto_vacuum = FULL;"
	"BEGIN;"
	"PRAGMA application_id = " SPELL(APPLICATION_ID) ";"
	"PRAGMA user_version = " SPELL(SCHEMA_VERSION) ";"
	"CREATE TABLE blocks (id INTEGER PRIMARY KEY AUTOINCREMENT, uid, start_ms, end_ms, stage,"
	" reductions, size, dictionary_bytes, samples, listed);"
	"CREATE TABLE chunks (id INTEGER PRIMARY KEY, bytes);"
	"CREATE TABLE spans (start_ms, end_ms);"
	"CREATE TABLE losses (uid, until_ms);"
	"COMMIT";

static const char prepare_to_write[] =
	"PRAGMA journal_mode = WAL;"
	"PRAGMA synchronous = NORMAL;"
	"PRAGMA secure_delete = FAST;"
	"BEGIN;"
	"DELETE FROM chunks WHERE id IN (SELECT chunks.id FROM blocks JOIN chunks"
	" ON chunks.id >= blocks.id << " SPELL(CHUNK_BITS)
	" AND chunks.id < (blocks.id + 1) << " SPELL(CHUNK_BITS) " WHERE NOT listed);"
	"DELETE FROM blocks WHERE NOT listed;"
	"COMMIT";
/* clang-format on */

struct database {
	sqlite3 *connection;
	sqlite3_stmt *chunk_query;
	int64_t chunk_id; /* Of the row that `chunk_query` stands on, or 0. */
};

DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)
DEFINE_CLEANUP(char *, sqlite3_free)

static int errno_of(const struct database *database, int code)
{
	switch (code & 0xff) {
	case SQLITE_OK:
	case SQLITE_ROW:
	case SQLITE_DONE:
		return 0;
	case SQLITE_ERROR: /* A table or column is missing. */
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
		return -EBADMSG;
	case SQLITE_NOMEM:
		return -ENOMEM;
	case SQLITE_FULL:
		return -ENOSPC;
	case SQLITE_READONLY:
		return -EROFS;
	case SQLITE_BUSY:
		return -EBUSY;
	default:
		return -(sqlite3_system_errno(database->connection) ?: EIO);
	}
}

static int execute(struct database *database, const char *sql)
{
	return errno_of(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
}

static int prepare(struct database *database, const char *sql, sqlite3_stmt **ret)
{
	return errno_of(database, sqlite3_prepare_v2(database->connection, sql, -1, ret, NULL));
}

/* Returns 1 for a row, 0 at the end, or a negative errno. */
static int step(struct database *database, sqlite3_stmt *statement)
{
	int code = sqlite3_step(statement);

	return code == SQLITE_ROW ? 1 : errno_of(database, code);
}

/* Runs @sql with @n_values as its parameters, and then @bytes if that is not NULL. */
static int run(struct database *database, const char *sql, const int64_t *values, int n_values,
	       const uint8_t *bytes, size_t size)
{
	CLEANUP(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = prepare(database, sql, &statement);

	for (int i = 0; r == 0 && i < n_values; i++)
		sqlite3_bind_int64(statement, i + 1, values[i]);
	if (r == 0 && bytes)
		sqlite3_bind_blob(statement, n_values + 1, bytes, size, SQLITE_STATIC);
	return r ?: step(database, statement);
}

#define VALUES(...) ((const int64_t[]){ __VA_ARGS__ })
#define RUN(database, sql, ...) \
	run(database, sql, VALUES(__VA_ARGS__), ARRAY_SIZE(VALUES(__VA_ARGS__)), NULL, 0)

static int read_number(struct database *database, const char *sql, int64_t *ret)
{
	CLEANUP(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = prepare(database, sql, &statement) ?: step(database, statement);

	*ret = r > 0 ? sqlite3_column_int64(statement, 0) : 0;
	return MIN(r, 0);
}

/* Returns -ENOENT for an empty database, which is what a crash during its making leaves. */
static int check_version(struct database *database)
{
	int64_t application = 0, version = 0, n_tables = 0;
	int r = read_number(database, "PRAGMA application_id", &application)
			?: read_number(database, "PRAGMA user_version", &version);

	if (r == 0 && application == APPLICATION_ID && version >= SCHEMA_VERSION)
		return version == SCHEMA_VERSION ? 0 : -EPROTONOSUPPORT;
	r = r ?: read_number(database, "SELECT count(*) FROM sqlite_master", &n_tables);
	return r ?: n_tables == 0 ? -ENOENT : -EBADMSG;
}

void database_close(struct database *database)
{
	if (!database)
		return;
	sqlite3_finalize(database->chunk_query);
	sqlite3_close(database->connection);
	free(database);
}

static int connect_to(const char *name, int flags, struct database **ret)
{
	struct database *database = *ret = calloc(1, sizeof(*database));
	int r;

	if (!database)
		return -ENOMEM;
	r = errno_of(database, sqlite3_open_v2(name, &database->connection, flags, NULL));
	if (r == 0)
		sqlite3_busy_timeout(database->connection, BUSY_TIMEOUT_MS);
	return r ?: execute(database, "PRAGMA cache_size = -128");
}

/* Reading a WAL database needs write access to its folder, unless it is opened as immutable. */
static int connect_to_unchanging(const char *path, struct database **ret)
{
	sqlite3_str *text = sqlite3_str_new(NULL);
	CLEANUP(sqlite3_freep) char *uri = NULL;

	sqlite3_str_appendall(text, "file:");
	for (const unsigned char *c = (const unsigned char *)path; *c; c++)
		sqlite3_str_appendf(text, "%%%02x", *c);
	sqlite3_str_appendall(text, "?immutable=1");
	uri = sqlite3_str_finish(text);
	return uri ? connect_to(uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, ret) : -ENOMEM;
}

/* Opening it as immutable ignores the log and the locks, so that is no cure for a passing error. */
static bool may_be_unwritable(int error)
{
	return error < 0 && error != -EBADMSG && error != -EPROTONOSUPPORT && error != -ENOMEM &&
	       error != -EBUSY && error != -EMFILE && error != -ENFILE;
}

int database_open_to_read(const char *path, struct database **ret)
{
	CLEANUP(database_closep) struct database *database = NULL;
	int r;

	if (access(path, F_OK) < 0)
		return -errno;
	r = connect_to(path, SQLITE_OPEN_READONLY, &database) ?: check_version(database);
	if (may_be_unwritable(r)) {
		database_close(TAKE(database));
		r = connect_to_unchanging(path, &database) ?: check_version(database);
	}
	if (r < 0)
		return r;
	*ret = TAKE(database);
	return 0;
}

static int check_whole(const char *path)
{
	CLEANUP(database_closep) struct database *database = NULL;
	int r = database_open_to_read(path, &database);
	int64_t is_sound;

	if (!database)
		return r;
	r = read_number(database, "SELECT quick_check = 'ok' FROM pragma_quick_check", &is_sound);
	return r ?: is_sound ? 0 : -EBADMSG;
}

int database_open_to_write(const char *path, struct database **ret)
{
	CLEANUP(database_closep) struct database *database = NULL;
	int r = check_whole(path);

	if (r < 0 && r != -ENOENT)
		return r;

	/* SQLite would make the file readable by all, and gives its other files the same mode. */
	if (r == -ENOENT && mknod(path, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
		return -errno;
	if (access(path, W_OK) < 0)
		return -errno;
	r = connect_to(path, SQLITE_OPEN_READWRITE, &database) ?: check_version(database);
	if (r == -ENOENT)
		r = execute(database, schema);
	r = r ?: execute(database, prepare_to_write);
	if (r < 0)
		return r;
	*ret = TAKE(database);
	return 0;
}

void database_index_deinit(struct database_index *index)
{
	free(index->blocks);
	free(index->spans);
	free(index->losses);
	*index = (struct database_index){};
}

static bool is_range(int64_t start_ms, int64_t end_ms)
{
	return start_ms >= 0 && start_ms <= end_ms && end_ms < TIME_MAX_MS;
}

static int take_block(struct database_index *index, const int64_t *row)
{
	if (row[0] <= 0 || row[0] >> (63 - CHUNK_BITS) || !is_range(row[2], row[3]) || row[6] <= 0)
		return -EBADMSG;
	if (RESERVE(index->blocks, index->blocks_capacity, index->n_blocks + 1) < 0)
		return -ENOMEM;
	index->blocks[index->n_blocks++] = (struct block_facts){
		row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7], row[8],
	};
	return 0;
}

static int take_span(struct database_index *index, const int64_t *row)
{
	if (!is_range(row[0], row[1]))
		return -EBADMSG;
	if (RESERVE(index->spans, index->spans_capacity, index->n_spans + 1) < 0)
		return -ENOMEM;
	index->spans[index->n_spans++] = (struct span){ row[0], row[1] };
	return 0;
}

static int take_loss(struct database_index *index, const int64_t *row)
{
	if (RESERVE(index->losses, index->losses_capacity, index->n_losses + 1) < 0)
		return -ENOMEM;
	index->losses[index->n_losses++] = (struct loss){ row[0], row[1] };
	return 0;
}

static int read_rows(struct database *database, const char *sql, struct database_index *index,
		     int (*take)(struct database_index *index, const int64_t *row))
{
	CLEANUP(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = prepare(database, sql, &statement);
	int64_t row[9] = {};

	while (r == 0 && (r = step(database, statement)) > 0) {
		for (int i = 0; i < sqlite3_column_count(statement); i++)
			row[i] = sqlite3_column_int64(statement, i);
		r = take(index, row);
	}
	return r;
}

int database_read_index(struct database *database, struct database_index *ret)
{
	return read_rows(database,
			 "SELECT id, uid, start_ms, end_ms, stage, reductions, size, "
			 "dictionary_bytes, samples FROM blocks WHERE listed ORDER BY start_ms",
			 ret, take_block)
		       ?: read_rows(database, "SELECT start_ms, end_ms FROM spans", ret, take_span)
		       ?: read_rows(database, "SELECT uid, until_ms FROM losses", ret, take_loss);
}

static int find_chunk(struct database *database, int64_t id)
{
	int r = 0;

	if (database->chunk_id == id)
		return 0;
	if (!database->chunk_query)
		r = prepare(database, "SELECT bytes FROM chunks WHERE id = ?",
			    &database->chunk_query);
	if (r < 0)
		return r;

	sqlite3_reset(database->chunk_query);
	sqlite3_bind_int64(database->chunk_query, 1, id);
	r = step(database, database->chunk_query);
	database->chunk_id = r > 0 ? id : 0;
	return r == 0 ? -EBADMSG : MIN(r, 0);
}

int database_read(struct database *database, int64_t disk_id, uint64_t offset, size_t size,
		  uint8_t *ret)
{
	while (size > 0) {
		size_t within = offset % CHUNK_BYTES, n = MIN(size, CHUNK_BYTES - within);
		int r = find_chunk(database, (disk_id << CHUNK_BITS) + offset / CHUNK_BYTES);
		const uint8_t *chunk;

		if (r < 0)
			return r;
		chunk = sqlite3_column_blob(database->chunk_query, 0);
		if (!chunk && sqlite3_errcode(database->connection) == SQLITE_NOMEM)
			return -ENOMEM;
		if (!chunk || (size_t)sqlite3_column_bytes(database->chunk_query, 0) < within + n)
			return -EBADMSG;
		ret = mempcpy(ret, chunk + within, n);
		offset += n;
		size -= n;
	}
	return 0;
}

static int add_block(struct database *database, struct block_facts *block, const uint8_t *bytes)
{
	int r = RUN(database, "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, 1)",
		    block->uid, block->start_ms, block->end_ms, block->stage, block->reductions,
		    block->size, block->dictionary_bytes, block->n_samples);

	block->disk_id = sqlite3_last_insert_rowid(database->connection);
	for (uint64_t offset = 0; r == 0 && offset < block->size; offset += CHUNK_BYTES)
		r = run(database, "INSERT INTO chunks VALUES (?, ?)",
			&(int64_t){ (block->disk_id << CHUNK_BITS) + offset / CHUNK_BYTES }, 1,
			bytes + offset, MIN(CHUNK_BYTES, block->size - offset));
	return r;
}

static int remove_block(struct database *database, int64_t id)
{
	return RUN(database, "DELETE FROM chunks WHERE id >= ? AND id < ?", id << CHUNK_BITS,
		   (id + 1) << CHUNK_BITS)
		       ?: RUN(database, "DELETE FROM blocks WHERE id = ?", id);
}

static int apply_within_transaction(struct database *database, struct database_change *change)
{
	struct database_index *index = &change->index;
	int r = execute(database, "DELETE FROM spans; DELETE FROM losses");

	for (size_t i = 0; r == 0 && i < change->n_unused; i++)
		r = remove_block(database, change->unused[i]);
	for (size_t i = 0; r == 0 && i < change->n_unlisted; i++)
		r = RUN(database, "UPDATE blocks SET listed = 0 WHERE id = ?", change->unlisted[i]);
	for (size_t i = 0; r == 0 && i < index->n_blocks; i++)
		r = add_block(database, &index->blocks[i], change->bytes[i]);
	for (size_t i = 0; r == 0 && i < index->n_spans; i++)
		r = RUN(database, "INSERT INTO spans VALUES (?, ?)", index->spans[i].start_ms,
			index->spans[i].end_ms);
	for (size_t i = 0; r == 0 && i < index->n_losses; i++)
		r = RUN(database, "INSERT INTO losses VALUES (?, ?)", index->losses[i].uid,
			index->losses[i].until_ms);
	return r;
}

int database_apply(struct database *database, struct database_change *change)
{
	int r = execute(database, "BEGIN IMMEDIATE");

	r = r ?: apply_within_transaction(database, change);
	r = r ?: execute(database, "COMMIT");
	if (r < 0)
		execute(database, "ROLLBACK");

	/* A checkpoint syncs the change to the disk, and empties the write-ahead log. */
	sqlite3_wal_checkpoint_v2(database->connection, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL,
				  NULL);
	sqlite3_db_release_memory(database->connection);
	return r;
}

int stored_block_read(void *context, uint64_t offset, size_t size, uint8_t *ret)
{
	const struct stored_block *block = context;

	return database_read(block->database, block->disk_id, offset, size, ret);
}
