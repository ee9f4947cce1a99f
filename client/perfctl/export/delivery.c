#include "perfctl/export/delivery.h"

#include "perfctl/export/summary.h"
#include "perfctl/output/show.h"
#include "perfctl/output/output_file.h"
#include "protocol.h"

#define LISTED_BINARIES_MAX 20
#define GCC_VERSION_MAX 99

int delivery_select(struct invocation *invocation, struct selection *selection, int n_pid_arguments)
{
	bool all_users = invocation_option(invocation, "all-users");
	int status = selection_init(selection, invocation, n_pid_arguments);

	if (status == 0 && all_users && selection->values[SELECT_UID])
		return cli_usage(invocation, "give --uid or --all-users, not both");
	return status == 0 && all_users ? selection_set(selection, SELECT_UID, "all") : status;
}

static int read_format(struct invocation *invocation, struct exporter *exporter)
{
	const char *name = invocation_option(invocation, "format");
	const char *gcc_version = invocation_option(invocation, "gcc-version");
	struct format_options *options = &exporter->data.options;
	const struct format *format = name ? format_find(name) : &format_recording;
	uint64_t number = 0;

	exporter->format = format;
	options->tool = invocation_option(invocation, "tool");
	options->estimates_misses = invocation_option(invocation, "estimate-misses");
	if (!format)
		return cli_usage(invocation, "--format must be " FORMAT_NAMES);
	if (format == &format_recording && invocation_option(invocation, "binary"))
		return cli_usage(invocation,
				 "a recording file holds every binary; --binary needs a --format");
	if (options->tool && !format->find_tool)
		return cli_usage(invocation, "--tool is for --format clang");
	if (options->estimates_misses && format != &format_bolt)
		return cli_usage(invocation, "--estimate-misses is for --format bolt");
	if (gcc_version && format != &format_gcc)
		return cli_usage(invocation, "--gcc-version is for --format gcc");
	if (gcc_version && parse_number(gcc_version, 1, GCC_VERSION_MAX, &number) < 0)
		return cli_usage(invocation, "--gcc-version is '%s', but must be a number like 12",
				 gcc_version);
	options->gcc_version = number;
	return 0;
}

static int check_output(struct invocation *invocation, const struct format *format)
{
	const char *output = invocation_option(invocation, "output");
	int r;

	if (!output)
		return cli_usage(invocation, "say where to write the profile, with -o FILE");
	if (invocation->json && streq(output, "-"))
		return cli_usage(invocation, "--json and -o - cannot share standard output");
	if (streq(output, "-") && streq(format->media_type, MEDIA_BINARY) && isatty(STDOUT_FILENO))
		return cli_usage(invocation, "the format %s is not text, and this is a terminal",
				 format->name);
	r = output_file_check(output);
	return r < 0 ? cli_fail("cannot write %s: %s", output, strerror(-r)) : 0;
}

int delivery_refuse_overwrite(const struct invocation *invocation, const char *output,
			      const struct image *image)
{
	struct stat written;

	if (stat(output, &written) < 0 || !S_ISREG(written.st_mode))
		return 0;
	if (image_is_at(image, output))
		return cli_usage(invocation, "-o would overwrite %s", image->path);
	for (size_t i = 0; i < invocation->n_options; i++) {
		const struct given_option *option = &invocation->options[i];

		if ((streq(option->name, "from") || streq(option->name, "base-from")) &&
		    is_same_file(option->value, output))
			return cli_usage(invocation, "-o would overwrite %s", option->value);
	}
	return 0;
}

void delivery_print_caveat(struct exporter *exporter)
{
	if (exporter->caveat.text[0] && !streq(exporter->caveat.text, exporter->printed.text))
		cli_note("%s", exporter->caveat.text);
	exporter->printed = exporter->caveat;
}

int delivery_prepare(struct invocation *invocation, struct exporter *exporter)
{
	const char *binary = invocation_option(invocation, "binary");
	int status =
		read_format(invocation, exporter) ?: check_output(invocation, exporter->format);
	int r;

	if (status != 0)
		return status;
	r = (binary ? exporter_open_binary(exporter, binary) : 0) ?: exporter_check_tool(exporter);
	if (r < 0)
		return cli_fail("%s", exporter_error(exporter, r));
	return delivery_refuse_overwrite(invocation, invocation_option(invocation, "output"),
					 &exporter->data.image);
}

static const char *mismatch_reason(const struct profile_data *data,
				   const struct binary_total *binary)
{
	const struct image *image = &data->image;

	if (!image->path || !streq(basename(binary->path ?: ""), basename(image->path)) ||
	    object_is_image(profile_data_table(data), binary->object, image))
		return "";
	return binary->object->build_id.size > 0
		       ? " (another build)"
		       : " (no build id, and another file or changed since)";
}

static int compare_binaries(const void *a, const void *b)
{
	return COMPARE(((const struct binary_total *)b)->n_samples,
		       ((const struct binary_total *)a)->n_samples);
}

static void list_binaries(const struct profile_data *data)
{
	size_t n_all = data->binaries.set.n, n = 0;
	CLEANUP(freep)
	struct binary_total *sorted = copy_array(data->binaries.set.items, n_all, sizeof(*sorted));

	if (!sorted)
		return;
	qsort(sorted, n_all, sizeof(*sorted), compare_binaries);
	for (const struct binary_total *binary = sorted; binary < sorted + n_all; binary++) {
		char hex[BUILD_ID_TEXT_SIZE];

		if (!binary->object || binary->kind != BINARY_FILE)
			continue;
		if (n++ == 0)
			cli_note("these binaries were seen:");
		build_id_format(&binary->object->build_id, hex);
		if (n <= LISTED_BINARIES_MAX || *mismatch_reason(data, binary))
			safe_print_line(stderr, "%9s %-7s  %-12.12s  %s%s",
					show_count((double)binary->n_samples).text,
					binary->n_samples == 1 ? "sample" : "samples",
					*hex ? hex : "-", binary->path ?: "-",
					mismatch_reason(data, binary));
	}
	if (n == 0)
		cli_note("no binary was seen");
	else if (n > LISTED_BINARIES_MAX)
		cli_note("%zu in all", n);
}

static bool is_wanted(const struct profile_data *data, json_object *entry)
{
	const char *build_id = field_string(entry, "build_id");

	if (!data->image.binary)
		return true;
	if (build_id)
		return binary_has_build_id(data->image.binary, build_id);
	return field_u64(entry, "file.inode") == data->image.stat.st_ino;
}

/* An export holds only the caller's samples by default, and root often wants a service user's. */
static void suggest_other_users(struct client *client, const struct profile_data *data,
				struct call call)
{
	CLEANUP(json_object_putp) json_object *reply = NULL;
	json_object *entry;

	for (size_t i = 0; i < CALL_PARAMETERS_MAX; i++)
		if (call.query[i].value && streq(call.query[i].name, "uid"))
			return;
	call.path = PERFD_PATH_PROFILES;
	call_add(&call, "uid", "all");
	call_add(&call, "limit", WORD("%d", PERFD_LIMIT_MAX));
	if (client_call(client, &call, &reply) < 0)
		return;
	for (size_t i = 0; (entry = field_item(reply, "profiles", i)); i++) {
		uintmax_t uid = field_u64(entry, "uid");

		if (field_get(entry, "uid") && uid != geteuid() && is_wanted(data, entry)) {
			cli_note("user %ju has samples: add --uid %ju or --all-users", uid, uid);
			return;
		}
	}
}

int delivery_gather(struct invocation *invocation, struct exporter *exporter,
		    const struct call *selection)
{
	int r = exporter_fetch(exporter, invocation->client, *selection);

	if (r == -EREMOTEIO)
		return invocation_call_failed(invocation);
	r = r ?: exporter_focus(exporter);
	if (r == -ENODATA) {
		cli_fail("%s, so nothing was written", exporter_error(exporter, r));
		list_binaries(&exporter->data);
		summary_print_gaps(exporter);
		suggest_other_users(invocation->client, &exporter->data, *selection);
		return EXIT_FAILURE;
	}
	if (r < 0)
		return cli_fail("%s", exporter_error(exporter, r));
	delivery_print_caveat(exporter);
	return 0;
}

void delivery_print_range(const struct selection *selection, const struct exporter *exporter)
{
	const struct recording_header *header = &exporter->data.header;

	if (!selection_has_range(selection) || exporter->data.file.size == 0)
		return;
	if (header->n_spans == 0)
		cli_note("there is no history of that range; 'perfctl status' shows what there is");
	else
		cli_note("this covers %s", show_range(header->spans[0].start_ms,
						      header->spans[header->n_spans - 1].end_ms)
						   .text);
}

int delivery_write(struct invocation *invocation, struct exporter *exporter)
{
	CLEANUP(output_file_deinit) struct output_file output = {};
	const char *path = invocation_option(invocation, "output");
	int r = delivery_refuse_overwrite(invocation, path, &exporter->data.image);

	if (r != 0)
		return r;
	r = output_file_open(&output, path) ?: exporter_write(exporter, output.file)
					    ?: output_file_commit(&output);
	if (r < 0)
		return cli_fail("cannot write %s: %s", path, exporter_error(exporter, r));
	return summary_show(invocation, exporter, path, output.path != NULL);
}
