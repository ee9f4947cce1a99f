#include "settings.h"

#include <grp.h>
#include <ini.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/sysinfo.h>

#include "base/log.h"

#define KEEP_DAYS_DEFAULT 30
#define KEEP_DAYS_MAX 36500
#define BYTES_MAX (UINT64_C(1) << 50)
#define CONFIG_LINE_MAX 16384

struct parser {
	struct settings settings;
	char error[256];
};

static const char *const source_kinds[] = { "auto", "hardware", "software", "samples", "replay" };

const char *source_kind_name(enum source_kind kind)
{
	return source_kinds[kind];
}

static int find_word(const char *word, const char *const *words, size_t n_words)
{
	for (size_t i = 0; i < n_words; i++)
		if (strcasecmp(word, words[i]) == 0)
			return i;
	return -1;
}

static bool reject(struct parser *parser, const char *key, const char *value, const char *expected)
{
	snprintf(parser->error, sizeof(parser->error), "%.40s is \"%.60s\", but must be %s", key,
		 value, expected);
	return false;
}

static bool set_number(struct parser *parser, const char *key, const char *value, uint64_t min,
		       uint64_t max, uint64_t *ret)
{
	char expected[80];

	if (parse_number(value, min, max, ret) == 0)
		return true;
	snprintf(expected, sizeof(expected), "a whole number from %" PRIu64 " to %" PRIu64, min,
		 max);
	return reject(parser, key, value, expected);
}

static bool set_unsigned(struct parser *parser, const char *key, const char *value,
			 unsigned int min, unsigned int max, unsigned int *ret)
{
	uint64_t number;

	if (!set_number(parser, key, value, min, max, &number))
		return false;
	*ret = number;
	return true;
}

/* Bytes, or with K, M, G or T as for systemd: "512M", "2 GiB". */
static bool set_bytes(struct parser *parser, const char *key, const char *value, uint64_t min,
		      uint64_t *ret)
{
	/* Three spellings for each power of 1,024. */
	static const char *const units[] = { "",    "B", "",   "K",   "KB", "KiB", "M",	 "MB",
					     "MiB", "G", "GB", "GiB", "T",  "TB",  "TiB" };
	char expected[128], *rest;
	uint64_t number = strtoull(value, &rest, 10);
	int unit = find_word(rest + strspn(rest, " "), units, ARRAY_SIZE(units));
	int shift = unit / 3 * 10;

	if (*value >= '0' && *value <= '9' && unit >= 0 && number <= BYTES_MAX >> shift &&
	    number << shift >= min) {
		*ret = number << shift;
		return true;
	}
	snprintf(expected, sizeof(expected),
		 "a whole number of bytes from %" PRIu64 " to 1024T, such as 512M or 2G", min);
	return reject(parser, key, value, expected);
}

static bool set_boolean(struct parser *parser, const char *key, const char *value, bool *ret)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };
	int index = find_word(value, words, ARRAY_SIZE(words));

	if (index < 0)
		return reject(parser, key, value, "yes or no");
	*ret = index % 2;
	return true;
}

static bool set_frequency(struct parser *parser, const char *key, const char *value)
{
	return set_unsigned(parser, key, value, 1, FREQUENCY_MAX_HZ,
			    &parser->settings.source.frequency_hz);
}

static bool set_window(struct parser *parser, const char *key, const char *value)
{
	return set_unsigned(parser, key, value, WINDOW_INSTRUCTIONS_MIN, WINDOW_INSTRUCTIONS_MAX,
			    &parser->settings.source.window_instructions);
}

static bool set_source(struct parser *parser, const char *key, const char *value)
{
	int kind = find_word(value, source_kinds, SOURCE_REPLAY);

	if (kind < 0)
		return reject(parser, key, value, "auto, hardware, software or samples");
	parser->settings.source.kind = kind;
	return true;
}

static bool set_kernel_branches(struct parser *parser, const char *key, const char *value)
{
	return set_boolean(parser, key, value, &parser->settings.source.kernel_branches);
}

static bool set_stacks(struct parser *parser, const char *key, const char *value)
{
	return set_boolean(parser, key, value, &parser->settings.source.stacks);
}

static bool set_isolated_cpus(struct parser *parser, const char *key, const char *value)
{
	return set_boolean(parser, key, value, &parser->settings.source.isolated_cpus);
}

static bool set_log_level(struct parser *parser, const char *key, const char *value)
{
	static const char *const names[] = { "error", "warning", "info", "debug" };
	static const int levels[] = { LOG_ERR, LOG_WARNING, LOG_INFO, LOG_DEBUG };
	int index = find_word(value, names, ARRAY_SIZE(names));

	if (index < 0)
		return reject(parser, key, value, "error, warning, info or debug");
	parser->settings.log_level = levels[index];
	return true;
}

static bool set_keep_days(struct parser *parser, const char *key, const char *value)
{
	return set_unsigned(parser, key, value, 1, KEEP_DAYS_MAX, &parser->settings.keep_days);
}

static bool set_admin_group(struct parser *parser, const char *key, const char *value)
{
	const struct group *group = *value ? getgrnam(value) : NULL;
	uint64_t gid = group ? group->gr_gid : GID_NONE;

	if (*value && !group && parse_number(value, 0, GID_NONE - 1, &gid) < 0)
		return reject(parser, key, value, "a group that exists, or a group's number");
	parser->settings.admin_gid = gid;
	return true;
}

/* Release 0.1.0 had these limits, and its configuration files must still work. */
static bool ignore_old_limit(struct parser *parser, const char *key, const char *value)
{
	log_warning("%s no longer has any effect; max_history_bytes took its place", key);
	return true;
}

static bool set_limit(struct parser *parser, const char *key, const char *value, enum cap_id id)
{
	uint64_t *limit = &parser->settings.limits[id];

	if (strstr(cap_name(id), "_bytes"))
		return set_bytes(parser, key, value, cap_minimum(id), limit);
	return set_number(parser, key, value, cap_minimum(id), INT32_MAX, limit);
}

static const struct {
	const char *key;
	bool (*set)(struct parser *parser, const char *key, const char *value);
} setters[] = {
	{ "frequency", set_frequency },
	{ "source", set_source },
	{ "window_instructions", set_window },
	{ "kernel_branches", set_kernel_branches },
	{ "isolated_cpus", set_isolated_cpus },
	{ "stacks", set_stacks },
	{ "log_level", set_log_level },
	{ "keep_days", set_keep_days },
	{ "admin_group", set_admin_group },
	{ "max_history_buckets", ignore_old_limit },
	{ "max_profile_bytes", ignore_old_limit },
};

/* inih's handler, which returns 0 to refuse a line. */
static int apply_line(void *context, const char *section, const char *key, const char *value)
{
	struct parser *parser = context;
	size_t length = strlen(value);

	if (length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0])
		value = strndupa(value + 1, length - 2);
	if (*section && strcasecmp(section, "perfd") != 0)
		return reject(parser, "the section", section, "[perfd] or none");

	for (size_t i = 0; i < ARRAY_SIZE(setters); i++)
		if (strcasecmp(key, setters[i].key) == 0)
			return setters[i].set(parser, key, value);

	for (enum cap_id id = 0; id < N_CAPS; id++)
		if (cap_minimum(id) && strncasecmp(key, "max_", 4) == 0 &&
		    strcasecmp(key + 4, cap_name(id)) == 0)
			return set_limit(parser, key, value, id);

	snprintf(parser->error, sizeof(parser->error),
		 "there is no setting \"%.60s\"; perfd.conf(5) lists them", key);
	return false;
}

/* Like fgets(), but a lone CR ends a line too. Otherwise one comment could hide a whole file. */
static char *read_line(char *line, int size, void *file)
{
	int length = 0, c = 0;

	while (length < size - 1 && c != '\n' && (c = getc(file)) != EOF) {
		if (c == '\r' && (c = getc(file)) != '\n') {
			ungetc(c, file);
			c = '\n';
		}
		line[length++] = c;
	}
	line[length] = '\0';
	return length > 0 ? line : NULL;
}

static int read_file(struct parser *parser, const char *path, bool required)
{
	CLEANUP(fclosep) FILE *file = fopen(path, "re");
	int line;

	if (!file && errno == ENOENT && !required)
		return 0;
	if (!file)
		return log_failure(-errno, "cannot read %s: %m", path);

	ini_allow_multiline = false;
	ini_inline_comment_prefixes = ";#";
	ini_max_line = CONFIG_LINE_MAX;
	ini_stop_on_first_error = true;
	line = ini_parse_stream(read_line, file, apply_line, parser);
	if (ferror(file) || line < 0)
		return log_failure(-EIO, "cannot read %s: %m", path);
	if (line > 0)
		return log_failure(-EINVAL, "%s:%d: %s", path, line,
				   *parser->error ? parser->error : "expected NAME = VALUE");
	return 0;
}

static int apply_options(struct parser *parser, const struct options *options)
{
	if ((options->frequency && !set_frequency(parser, "--frequency", options->frequency)) ||
	    (options->source && !set_source(parser, "--source", options->source)))
		return log_failure(-EINVAL, "%s", parser->error);
	return 0;
}

int settings_load(const struct options *options, struct settings *ret)
{
	struct parser parser = {
		.settings.source.frequency_hz = FREQUENCY_DEFAULT_HZ,
		.settings.source.window_instructions = WINDOW_INSTRUCTIONS_DEFAULT,
		.settings.source.stacks = true,
		.settings.source.kernel_branches = true,
		.settings.log_level = LOG_INFO,
		.settings.keep_days = KEEP_DAYS_DEFAULT,
		.settings.admin_gid = GID_NONE,
	};
	bool replays = options->n_replays > 0;
	int r = 0;

	for (enum cap_id id = 0; id < N_CAPS; id++)
		parser.settings.limits[id] = cap_default(id, replays, get_nprocs());

	/* A replay reads a configuration file only if --config names one. */
	if (options->config || !replays)
		r = read_file(&parser, options->config ?: CONFIG_DEFAULT_PATH, options->config);
	if (r == 0)
		r = apply_options(&parser, options);
	if (r < 0)
		return r;

	if (replays)
		parser.settings.keep_days = 0;
	*ret = parser.settings;
	return 0;
}

int settings_check_options(const struct options *options)
{
	return apply_options(&(struct parser){}, options);
}
