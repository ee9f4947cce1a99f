#include "api/request.h"

#include <inttypes.h>
#include <stdarg.h>
#include <strings.h>

#include "protocol.h"

void request_deinit(struct request *request)
{
	work_cancel(&request->work);
	while (request->is_running)
		workers_collect(request->pipeline->workers, true);

	if (request->state)
		request->free_state(TAKE(request->state));
	if (request->base)
		request_deinit(request->base);
	free(TAKE(request->base));
	query_deinit(&request->query);
	store_unref(TAKE(request->store));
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
	reply_deinit(reply);
	reply_begin_object(reply, "error");
	reply_string(reply, "code", code);
	reply_string(reply, "message", message);
	reply_end_object(reply);
	return -EINVAL;
}

int request_fail_not_owner(struct request *request, pid_t pid, const char *verb)
{
	return request_fail(request, 403, PERFD_ERROR_FORBIDDEN,
			    "process %d is not yours, or has not always been open to you; "
			    "only its owner and root may %s",
			    pid, verb);
}

int request_fail_no_process(struct request *request)
{
	return request_fail(request, 404, PERFD_ERROR_NO_PROCESS,
			    "no process %" PRIu64 " is running or has been sampled %s", request->id,
			    request->selection.range.end_ms ? "in that range" : "lately");
}

int request_fail_no_function(struct request *request, const char *name)
{
	pid_t pid = request->selection.pids[0];

	if (request->selection.n_pids == 1)
		return request_fail(request, 404, PERFD_ERROR_NO_FUNCTION,
				    "nothing was sampled in %.200s of process %d; "
				    "`perfctl functions %d` lists what was",
				    name, pid, pid);
	return request_fail(request, 404, PERFD_ERROR_NO_FUNCTION,
			    "nothing was sampled in %.200s; `perfctl functions` lists what was",
			    name);
}

bool request_is_root(const struct request *request)
{
	return request->caller.uid == 0 || request->caller.uid == request->pipeline->root_uid;
}

bool request_is_of_replay(const struct request *request)
{
	struct source_status source;

	source_get_status(request->pipeline->source, &source);
	return source.kind == SOURCE_REPLAY;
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

int request_address(struct request *request, const char *key, uint64_t *value)
{
	const char *text = request_text(request, key);
	const char *digits = skip_prefix(text ?: "", "0x") ?: "";
	size_t length = strspn(digits, "0123456789abcdefABCDEF");

	if (text && (length == 0 || length > 2 * sizeof(*value) || digits[length]))
		return request_fail(request, 400, PERFD_ERROR_BAD_REQUEST,
				    "%s is \"%.40s\", but must be hexadecimal, such as 0x42c0", key,
				    text);
	if (text)
		*value = strtoull(digits, NULL, 16);
	return 0;
}

int request_flag(struct request *request, const char *key, bool *value)
{
	static const char *const words[] = { "false", "true", "0", "1" };
	size_t choice = *value;
	int r = request_choice(request, key, words, ARRAY_SIZE(words), &choice);

	*value = choice % 2;
	return r;
}

int request_find_recording(struct request *request, uint64_t id, struct recording **ret)
{
	*ret = recordings_find(&request->pipeline->recordings, id);
	if (!*ret)
		return request_fail(request, 404, PERFD_ERROR_NO_RECORDING,
				    "there is no recording %" PRIu64
				    "; one ends with the process that started it",
				    id);
	if (!request_sees_all(request) && (*ret)->client.uid != request->caller.uid)
		return request_fail(request, 403, PERFD_ERROR_FORBIDDEN,
				    "recording %" PRIu64 " is not yours", id);
	return 0;
}
