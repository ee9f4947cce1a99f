#include "api/request.h"

#include <inttypes.h>
#include <stdarg.h>
#include <strings.h>

#include "protocol.h"
#include "stats/functions.h"
#include "symbols/jit/map_reading.h"

#define MAPS_WAIT_NS (500 * NS_PER_MS)
#define SYMBOLS_WAIT_NS (2 * NS_PER_S)

void request_deinit(struct request *request)
{
	if (request->state)
		request->free_state(TAKE(request->state));
	process_unref(TAKE(request->process));
	closep(&request->body_fd);
	reply_deinit(&request->reply);
}

int request_fail(struct request *request, unsigned int status, const char *code, const char *format,
		 ...)
{
	struct reply *reply = &request->reply;
	char message[4096];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	request->status = status;
	request->content_type = NULL;
	reply_deinit(reply);
	if (reply_init(reply) < 0)
		return -ENOMEM;
	reply_begin_object(reply, "error");
	reply_string(reply, "code", code);
	reply_string(reply, "message", message);
	reply_end_object(reply);
	return -EINVAL;
}

bool request_is_privileged(const struct request *request)
{
	return request->caller.uid == 0 ||
	       (!request->pipeline->processes.live && request->caller.uid == geteuid());
}

bool request_owns(const struct request *request, const struct process *process)
{
	return request_is_privileged(request) || process_is_owned_by(process, request->caller.uid);
}

const char *request_text(const struct request *request, const char *key)
{
	for (size_t i = 0; i < request->n_parameters; i++)
		if (streq(request->parameters[i].key, key))
			return request->parameters[i].value;
	return NULL;
}

int request_number(struct request *request, const char *key, uint64_t min, uint64_t max,
		   uint64_t *value)
{
	const char *text = request_text(request, key);

	if (!text || parse_number(text, min, max, value) == 0)
		return 0;
	return request_fail(request, 400, PERFD_ERROR_BAD_REQUEST,
			    "%s is \"%.40s\", but must be a whole number from %" PRIu64
			    " to %" PRIu64,
			    key, text, min, max);
}

int request_choice(struct request *request, const char *key, const char *const *choices,
		   size_t n_choices, size_t *value)
{
	const char *text = request_text(request, key);
	char list[512] = "";
	size_t length = 0;

	if (!text)
		return 0;
	for (size_t i = 0; i < n_choices; i++) {
		if (!choices[i])
			continue;
		if (strcasecmp(text, choices[i]) == 0) {
			*value = i;
			return 0;
		}
		if (length < sizeof(list))
			length += snprintf(list + length, sizeof(list) - length, "%s%s",
					   length ? ", " : "", choices[i]);
	}
	return request_fail(request, 400, PERFD_ERROR_BAD_REQUEST,
			    "%s is \"%.40s\", but must be one of: %s", key, text, list);
}

int request_window(struct request *request, uint64_t default_s, struct window *ret)
{
	struct window window = { .length_s = default_s, .now_ns = pipeline_now(request->pipeline) };
	const char *text = request_text(request, "window");

	if (text && streq(text, "all"))
		window.length_s = default_s ? PERFD_WINDOW_MAX_S : 0;
	else if (text && parse_duration(text, PERFD_WINDOW_MAX_S, &window.length_s) < 0)
		return request_fail(
			request, 400, PERFD_ERROR_BAD_REQUEST,
			"window is \"%.40s\", but must be all, or from 1s to 1h, such as 5m", text);
	if (window.length_s)
		window.start_s = history_window_start(window.now_ns / NS_PER_S, window.length_s);
	*ret = window;
	return 0;
}

void reply_window(struct request *request, const struct window *window)
{
	uint64_t start_ns = MAX(window->start_s * NS_PER_S, request->pipeline->start_ns);

	reply_number(&request->reply, "time_ms",
		     pipeline_time_ms(request->pipeline, window->now_ns));
	reply_number(&request->reply, "window_ms", (window->now_ns - start_ns) / NS_PER_MS);
}

bool request_waits_for_names(struct request *request)
{
	uint64_t waited_ns = now_ns(CLOCK_MONOTONIC) - request->arrived_ns;
	struct process *process = request->process;

	if (process->maps && process->maps->stuck)
		return false;

	/* A JVM writes its map when asked to, which may be long after its last sample. */
	if (!request->has_waited && (!process->exited || !process->table->live))
		process_maps_refresh(&request->pipeline->maps, process, MAP_NEED_QUERY);
	if (!request->has_waited && process->scan.active)
		process_scan(process, 0);
	return (waited_ns < MAPS_WAIT_NS && process_maps_is_reading(process->maps)) ||
	       (waited_ns < SYMBOLS_WAIT_NS && process_symbols_are_coming(process));
}
