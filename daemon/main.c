/* perfd's entry point: joins the options, the pipeline and the server, and handles signals. */
#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include "api/listener.h"
#include "api/server.h"
#include "base/log.h"
#include "base/memory.h"
#include "process/hosts.h"
#include "replay.h"

#define EXIT_USAGE 2
#define STATUS_INTERVAL_US (10 * 1000 * 1000)

struct service {
	struct options options;
	struct pipeline *pipeline;
	bool has_refused_reload;
};

static void notify_status(const struct service *service)
{
	struct source_status source;

	source_get_status(service->pipeline->source, &source);
	sd_notifyf(false,
		   "READY=1\nSTATUS=%s source at %u Hz on %u CPUs%s: %" PRIu64 " samples, %" PRIu64
		   " lost%s",
		   source_kind_name(source.kind), source.effective_frequency_hz, source.n_cpus,
		   source.throttled ? " (throttled)" : "",
		   counts_all_samples(&service->pipeline->ledger.total), source.n_lost_samples,
		   service->has_refused_reload ? "; the last reload was refused" : "");
}

static int on_status_timer(sd_event_source *timer, uint64_t time_us, void *context)
{
	notify_status(context);
	sd_event_source_set_time_relative(timer, STATUS_INTERVAL_US);
	return sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static int on_reload(sd_event_source *source, const struct signalfd_siginfo *info, void *context)
{
	struct service *service = context;
	struct settings settings;

	sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
		   now_ns(CLOCK_MONOTONIC) / NS_PER_US);
	service->has_refused_reload = settings_load(&service->options, &settings) < 0 ||
				      pipeline_configure(service->pipeline, &settings) < 0;
	if (service->has_refused_reload) {
		log_error("the old configuration stays in force");
	} else {
		log_set_level(settings.log_level);
		log_info("reloaded the configuration");
	}
	notify_status(service);
	return 0;
}

/* The handler of SIGTERM and SIGINT until the event loop runs. Nothing needs saving before then. */
static void exit_at_once(int signal)
{
	_exit(EXIT_SUCCESS);
}

static int watch_events(struct service *service, sd_event *event)
{
	int r = sd_event_add_signal(event, NULL, SIGTERM | SD_EVENT_SIGNAL_PROCMASK, NULL, NULL);

	if (r >= 0)
		r = sd_event_add_signal(event, NULL, SIGINT | SD_EVENT_SIGNAL_PROCMASK, NULL, NULL);
	if (r >= 0)
		r = sd_event_add_signal(event, NULL, SIGHUP | SD_EVENT_SIGNAL_PROCMASK, on_reload,
					service);
	if (r >= 0 && getenv("NOTIFY_SOCKET"))
		r = sd_event_add_time_relative(event, NULL, CLOCK_MONOTONIC, STATUS_INTERVAL_US, 0,
					       on_status_timer, service);
	return r < 0 ? r : sd_event_set_watchdog(event, true);
}

static void prepare_process(void)
{
	struct rlimit files;
	sigset_t hangup;

	/* Each CPU takes descriptors, and so does each client. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });

	memory_prepare();

	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGTERM, exit_at_once);
	signal(SIGINT, exit_at_once);
	/* A reload that is asked for during the start waits for the event loop. */
	sigemptyset(&hangup);
	sigaddset(&hangup, SIGHUP);
	sigprocmask(SIG_BLOCK, &hangup, NULL);
}

static int replay(sd_event *event, const struct settings *settings, const char *const *paths,
		  size_t n_paths, struct pipeline **pipeline)
{
	if (n_paths == 0)
		return 0;
	return pipeline_new(event, settings, &host_recorded, pipeline)
		       ?: replay_files(*pipeline, paths, n_paths);
}

static int start(sd_event *event, const struct options *options, const struct settings *settings,
		 struct pipeline **pipeline, struct pipeline **base)
{
	if (options->n_replays > 0)
		return replay(event, settings, options->bases, options->n_bases, base)
			       ?: replay(event, settings, options->replays, options->n_replays,
					 pipeline);
	return pipeline_new(event, settings, &host_procfs, pipeline)
		       ?: pipeline_start(*pipeline, settings, options->state_dir);
}

static int serve(struct service *service, const struct settings *settings)
{
	CLEANUP(listener_deinit) struct listener listener = LISTENER_INIT;
	CLEANUP(sd_event_unrefp) sd_event *event = NULL;
	CLEANUP(pipeline_freep) struct pipeline *pipeline = NULL;
	CLEANUP(pipeline_freep) struct pipeline *base = NULL;
	CLEANUP(server_freep) struct server *server = NULL;
	const struct options *options = &service->options;
	struct source_status source;
	int r;

	r = sd_event_new(&event);
	if (r < 0)
		return log_failure(r, "cannot make the event loop: %s", strerror(-r));

	r = options->serve_fd ? listener_inherit(&listener, options->serve_fd)
			      : listener_claim(&listener, options->socket);
	r = r ?: start(event, options, settings, &pipeline, &base);
	if (r != 0)
		return r;
	service->pipeline = pipeline;

	r = watch_events(service, event);
	if (r >= 0 && listener_open(&listener) < 0)
		return -EIO;
	if (r >= 0)
		r = server_new(pipeline, base, listener.fd, &server);
	if (r < 0)
		return log_failure(r, "cannot start serving: %s", strerror(-r));

	source_get_status(pipeline->source, &source);
	log_info("listening on %s, with the %s source: %s", listener.address.sun_path,
		 source_kind_name(source.kind), source.reason);
	notify_status(service);
	memory_release_start_up();

	r = sd_event_loop(event);
	sd_notify(false, "STOPPING=1");
	return r < 0 ? log_failure(r, "the event loop failed: %s", strerror(-r)) : 0;
}

int main(int argc, char **argv)
{
	static struct service service;
	struct settings settings;
	int r;

	if (argc == 2 && streq(argv[1], READER_ARGUMENT))
		return reader_serve(reader_tasks) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;

	r = options_parse(argc, argv, &service.options);
	if (r <= 0)
		return r < 0 ? EXIT_USAGE : EXIT_SUCCESS;
	if (settings_check_options(&service.options) < 0)
		return EXIT_USAGE;
	if (settings_load(&service.options, &settings) < 0)
		return EXIT_FAILURE;
	if (service.options.check_config)
		return EXIT_SUCCESS;

	log_set_level(service.options.serve_fd ? LOG_WARNING : settings.log_level);
	prepare_process();
	return serve(&service, &settings) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
