#include "options.h"

#include <getopt.h>

#include "base/log.h"
#include "protocol.h"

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
	"  --config FILE     Settings (default " CONFIG_DEFAULT_PATH ", if it exists)\n"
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

	*ret = options;
	return 1;
}
