/* A recording file, as perfd sent it. */
#include "perfctl/formats/format.h"

static int write_recording(struct profile_data *data, FILE *file)
{
	return fwrite(data->file.bytes, 1, data->file.size, file) == data->file.size ? 0 : -errno;
}

static struct next_step next_for_recording(const struct profile_data *data, const char *path)
{
	return format_next_command(
		(const char *[]){ "perfctl", "functions", "--from", path, NULL });
}

const struct format format_recording = {
	.name = "perfd",
	.media_type = MEDIA_BINARY,
	.content = CONTENT_EVERYTHING,
	.has_labels = true,
	.write = write_recording,
	.next = next_for_recording,
};
