#include "options.h"

#include <getopt.h>

#include "base/log.h"
#include "protocol.h"

static const char usage[] =
	"Usage: perfd [--socket PATH] [--frequency HZ] [--source SOURCE] [--config FILE]\n"
	"             [--state-dir DIR]\n"
	"       perfd [--socket PATH] --replay FILE [--replay FILE]... [--replay-base FILE]...\n"
	"\n"
	"Samples call stacks and branches on every CPU, and serves them as JSON on a Unix socket.\n"
	"\n"
	"Options:\n"
	"  --socket PATH       Where to listen (default " PERFD_DEFAULT_SOCKET ")\n"
	"  --frequency HZ      Samples a second on each CPU (default 29)\n"
	"  --source SOURCE     auto (the default), hardware, software or samples\n"
	"  --config FILE       Settings (default " CONFIG_DEFAULT_PATH ", if it exists)\n"
	"  --check-config      Check the settings, and exit\n"
	"  --state-dir DIR     Keep history in this folder (default: in memory only)\n"
	"  --replay FILE       Serve a recording file or a perf.data; - is standard input\n"
	"  --replay-base FILE  Serve this file as the base that /v1/diff compares with\n"
	"  --serve-fd FD       For perfctl: serve on this inherited socket, and log only warnings\n"
	"  --help              Show this text\n"
	"  --version           Show the version\n"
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
		{ "state-dir", required_argument, NULL, 'd' },
		{ "replay", required_argument, NULL, 'r' },
		{ "replay-base", required_argument, NULL, 'b' },
		{ "serve-fd", required_argument, NULL, 'f' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{},
	};
	CLEANUP(freep) const char **replays = calloc(2 * (size_t)argc + 1, sizeof(*replays));
	struct options options = {};
	uint64_t fd;
	int option;

	if (!replays)
		return log_failure(-ENOMEM, "out of memory");
	options.bases = replays + argc;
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
			replays[options.n_replays++] = optarg;
			break;
		case 'b':
			options.bases[options.n_bases++] = optarg;
			break;
		case 'd':
			options.state_dir = optarg;
			break;
		case 'f':
			if (parse_number(optarg, 1, INT32_MAX, &fd) < 0)
				return log_failure(-EINVAL, "--serve-fd takes a file descriptor");
			options.serve_fd = fd;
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
	if (options.n_replays > 0 && (options.frequency || options.source || options.state_dir))
		return log_failure(
			-EINVAL, "--replay does not go with --frequency, --source or --state-dir");
	if (options.n_bases > 0 && options.n_replays == 0)
		return log_failure(-EINVAL, "--replay-base goes with --replay");
	if (options.serve_fd && (options.socket || options.n_replays == 0))
		return log_failure(-EINVAL, "--serve-fd goes with --replay, in place of --socket");
	if (options.state_dir && !*options.state_dir)
		return log_failure(-EINVAL, "--state-dir is empty, but must name a folder");

	options.replays = TAKE(replays);
	*ret = options;
	return 1;
}
