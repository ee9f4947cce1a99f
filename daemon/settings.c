#include "settings.h"

#include <getopt.h>
#include <ini.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/sysinfo.h>

#include "log.h"
#include "protocol.h"

#define FREQUENCY_DEFAULT_HZ 99
#define FREQUENCY_MAX_HZ 50000
#define CONFIG_LINE_MAX 16384

struct parser {
	struct settings settings;
	char error[256];
};

static const char *const source_kinds[] = { "auto", "hardware", "software", "replay" };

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
		return reject(parser, key, value, "auto, hardware or software");
	parser->settings.source.kind = kind;
	return true;
}

static bool set_kernel_branches(struct parser *parser, const char *key, const char *value)
{
	return set_boolean(parser, key, value, &parser->settings.source.kernel_branches);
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

static const struct {
	const char *key;
	bool (*set)(struct parser *parser, const char *key, const char *value);
} setters[] = {
	{ "frequency", set_frequency },		{ "source", set_source },
	{ "window_instructions", set_window },	{ "kernel_branches", set_kernel_branches },
	{ "isolated_cpus", set_isolated_cpus }, { "log_level", set_log_level },
};

/* inih's handler, which returns 0 to refuse a line. */
static int apply_line(void *context, const char *section, const char *key, const char *value)
{
	struct parser *parser = context;
	size_t length = strlen(value);

	if (length >= 2 && value[0] == '"' && value[length - 1] == '"')
		value = strndupa(value + 1, length - 2);
	if (*section && strcasecmp(section, "perfd") != 0)
		return reject(parser, "the section", section, "[perfd] or none");

	for (size_t i = 0; i < ARRAY_SIZE(setters); i++)
		if (strcasecmp(key, setters[i].key) == 0)
			return setters[i].set(parser, key, value);

	for (enum cap_id id = 0; id < N_CAPS; id++)
		if (cap_minimum(id) && strncasecmp(key, "max_", 4) == 0 &&
		    strcasecmp(key + 4, cap_name(id)) == 0)
			return set_number(parser, key, value, cap_minimum(id), INT32_MAX,
					  &parser->settings.limits[id]);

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
		.settings.source.kernel_branches = true,
		.settings.log_level = LOG_INFO,
	};
	int r = 0;

	for (enum cap_id id = 0; id < N_CAPS; id++)
		parser.settings.limits[id] = cap_default(id, options->replay, get_nprocs());

	/* The system's file is about the system's sampling, not about a user's replay. */
	if (options->config || !options->replay)
		r = read_file(&parser, options->config ?: SETTINGS_DEFAULT_PATH, options->config);
	if (r == 0)
		r = apply_options(&parser, options);
	if (r < 0)
		return r;

	*ret = parser.settings;
	return 0;
}

static const char usage[] =
	"Usage: perfd [--socket PATH] [--frequency HZ] [--source SOURCE] [--config FILE]\n"
	"       perfd [--socket PATH] --replay PERF.DATA\n"
	"\n"
	"Samples branch stacks on every CPU, and serves statistics as JSON on a Unix socket.\n"
	"\n"
	"Options:\n"
	"  --socket PATH     Where to listen (default " PERFD_DEFAULT_SOCKET ")\n"
	"  --frequency HZ    Samples a second on each CPU (default 99)\n"
	"  --source SOURCE   auto (the default), hardware or software\n"
	"  --config FILE     Settings (default " SETTINGS_DEFAULT_PATH ", if it exists)\n"
	"  --check-config    Check the settings, and exit\n"
	"  --replay FILE     Serve a recording of `perf record -b`, or - for standard input\n"
	"  --help            Show this text\n"
	"  --version         Show the version\n"
	"\n"
	"Examples:\n"
	"  sudo systemctl start perfd && sudo perfctl query\n"
	"  perfd --socket ./perfd.sock --replay perf.data\n";

int options_parse(int argc, char **argv, struct options *ret)
{
	static const struct option long_options[] = {
		{ "socket", required_argument, NULL, 's' },
		{ "frequency", required_argument, NULL, 'F' },
		{ "source", required_argument, NULL, 'S' },
		{ "config", required_argument, NULL, 'c' },
		{ "check-config", no_argument, NULL, 'C' },
		{ "replay", required_argument, NULL, 'r' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{},
	};
	struct options options = {};
	int option;

	while ((option = getopt_long(argc, argv, "hF:", long_options, NULL)) >= 0) {
		switch (option) {
		case 's':
			options.socket = optarg;
			break;
		case 'F':
			options.frequency = optarg;
			break;
		case 'S':
			options.source = optarg;
			break;
		case 'c':
			options.config = optarg;
			break;
		case 'C':
			options.check_config = true;
			break;
		case 'r':
			options.replay = optarg;
			break;
		case 'h':
			fputs(usage, stdout);
			return 0;
		case 'V':
			puts("perfd " PERFD_VERSION);
			return 0;
		default:
			return log_failure(-EINVAL, "try perfd --help");
		}
	}
	if (optind < argc)
		return log_failure(-EINVAL, "unexpected argument \"%s\"; try perfd --help",
				   argv[optind]);
	if (options.replay && (options.frequency || options.source))
		return log_failure(-EINVAL, "--replay does not go with --frequency or --source");
	if (apply_options(&(struct parser){}, &options) < 0)
		return -EINVAL;

	*ret = options;
	return 1;
}
