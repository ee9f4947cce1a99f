/* Keeps a finished recording when the file that it was made for could not be written. */
#include <fcntl.h>

#include "perfctl/record/recorder.h"
#include "protocol.h"

#define SUFFIX ".perfd"

/* Makes a new file with mode 0600 from @pattern, which ends in XXXXXX and SUFFIX. */
static bool save(const struct buffer *content, char *pattern)
{
	int fd = mkostemps(pattern, strlen(SUFFIX), O_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
	bool is_whole = file && fwrite(content->bytes, 1, content->size, file) == content->size;

	if (fd < 0)
		return false;
	is_whole &= (file ? fclose(file) : close(fd)) == 0;
	if (!is_whole)
		unlink(pattern);
	return is_whole;
}

static bool fetch_all(const struct recorder *recorder, struct buffer *ret)
{
	struct call call = { .path = PERFD_PATH_EXPORT,
			     .query = { { "recording", recorder->id }, { "uid", "all" } },
			     .timeout_s = CALL_NO_TIMEOUT };

	if (client_fetch(recorder->invocation->client, &call, ret) == 0)
		return true;
	call.query[1].value = NULL;
	return client_fetch(recorder->invocation->client, &call, ret) == 0;
}

void recorder_rescue(struct recorder *recorder, const char *output)
{
	CLEANUP(buffer_deinit) struct buffer content = {};
	bool is_stream = streq(output, "-") || skip_prefix(output, "/dev/");
	const char *stems[] = { is_stream ? "perfctl" : output, "perfctl", "/var/tmp/perfctl",
				"/tmp/perfctl" };

	if (field_u64(recorder->state, "samples") == 0)
		return;
	if (!fetch_all(recorder, &content)) {
		cli_fail("cannot save the recording: %s",
			 client_response(recorder->invocation->client)->error);
		return;
	}
	signal(SIGXFSZ, SIG_IGN);
	for (size_t i = 0; i < ARRAY_SIZE(stems); i++) {
		CLEANUP(freep) char *path = NULL, *next = NULL;
		struct word pattern;

		word_format(&pattern, "%s-XXXXXX" SUFFIX, stems[i]);
		if (!save(&content, pattern.text))
			continue;
		path = realpath(pattern.text, NULL);
		next = shell_words(
			(const char *[]){ "perfctl", "export", "--from", path, "--list", NULL });
		cli_note("the whole recording is saved in %s, which --from reads",
			 path ?: pattern.text);
		cli_note("next: %s", next ?: "-");
		return;
	}
	cli_fail("cannot save the recording either, here or in /var/tmp or /tmp");
}
