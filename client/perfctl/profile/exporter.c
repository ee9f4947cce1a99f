#include "perfctl/profile/exporter.h"

#include <signal.h>

#include "perfctl/profile/output_file.h"
#include "perfctl/profile/summary.h"
#include "perfctl/output/show.h"

#define LISTED_BINARIES_MAX 20

int exporter_init(struct exporter *exporter, struct invocation *invocation)
{
	bool one_user = invocation_option(invocation, "uid");
	bool all_users = invocation_option(invocation, "all-users");

	exporter->invocation = exporter->catalog.invocation = invocation;
	exporter->data.catalog = &exporter->catalog;
	exporter->catalog.uid = all_users ? "all" : one_user ? exporter->uid : NULL;
	if (one_user && all_users)
		return cli_usage(invocation, "give --uid or --all-users, not both");
	return invocation_uid(invocation, exporter->uid);
}

void exporter_deinit(struct exporter *exporter)
{
	catalog_clear(&exporter->catalog);
	image_deinit(&exporter->data.image);
	arcs_deinit(&exporter->data.branches);
	arcs_deinit(&exporter->data.samples);
}

int exporter_check_spared(const struct exporter *exporter, const struct image *image)
{
	if (image_is_at(image, exporter->output))
		return cli_usage(exporter->invocation, "the profile would overwrite %s",
				 image->path);
	return 0;
}

int exporter_open_binary(struct exporter *exporter, const char *path)
{
	int r = image_open(&exporter->data.image, path);

	if (r == -ENOEXEC)
		return cli_fail("%s is not an ELF program or library with code in it", path);
	if (r < 0)
		return cli_fail("cannot read %s: %s", path, binary_strerror(r));
	return exporter_check_spared(exporter, &exporter->data.image);
}

int exporter_prepare(struct exporter *exporter)
{
	struct invocation *invocation = exporter->invocation;
	const char *format = invocation_option(invocation, "format");
	const char *binary = invocation_option(invocation, "binary");
	int r;

	exporter->format = format ? format_find(format) : NULL;
	exporter->output = invocation_option(invocation, "output");
	if (!exporter->format)
		return cli_usage(invocation, "--format must be " FORMAT_NAMES);
	if (!exporter->output)
		return cli_usage(invocation, "say where to write the profile, with -o FILE");
	if (invocation->json && streq(exporter->output, "-"))
		return cli_usage(invocation, "--json and -o - cannot share standard output");

	r = output_file_check(exporter->output);
	if (r < 0)
		return cli_fail("cannot write %s: %s", exporter->output, strerror(-r));
	return binary ? exporter_open_binary(exporter, binary) : 0;
}

static const char *why_not(const struct exporter *exporter, json_object *entry)
{
	const struct image *image = &exporter->data.image;

	if (!image->path || !streq(basename(entry_path(entry)), basename(image->path)) ||
	    catalog_entry_is_of(&exporter->catalog, entry, image))
		return "";
	if (field_get(entry, "build_id"))
		return " (another build)";
	return field_get(entry, "file") ? " (no build id, and another file or changed since)"
					: " (perfd could not read it while it ran)";
}

static void list_binaries(const struct exporter *exporter)
{
	json_object *entry;
	size_t n = 0;

	for (size_t i = 0; (entry = catalog_entry(&exporter->catalog, i)); i++) {
		if (!entry_is_kind(entry, "file"))
			continue;
		if (n++ == 0)
			cli_note("these binaries were seen:");
		if (n <= LISTED_BINARIES_MAX || *why_not(exporter, entry))
			safe_print_line(stderr, "%9s samples  %-12.12s  %s%s",
					show_count(field_number(entry, "samples")).text,
					field_string(entry, "build_id") ?: "-", entry_path(entry),
					why_not(exporter, entry));
	}
	if (n == 0)
		cli_note("no binary was seen");
	else if (n > LISTED_BINARIES_MAX)
		cli_note("%zu in all%s", n,
			 exporter->catalog.recording ? "" : "; 'perfctl export --list' shows them");
}

/* Root's own samples are the default, and the ones that are wanted are often a service's. */
static void suggest_other_users(const struct exporter *exporter)
{
	CLEANUP(catalog_clear)
	struct catalog all = { exporter->invocation, exporter->catalog.recording, "all" };
	json_object *entry;

	if (geteuid() != 0 || exporter->catalog.uid || exporter->catalog.is_replay ||
	    catalog_load(&all) != 0)
		return;
	for (size_t i = 0; (entry = catalog_entry(&all, i)); i++) {
		if (profile_data_includes(&exporter->data, exporter->format, entry) &&
		    field_u64(entry, "uid") != 0) {
			cli_note("user %ju has samples: add --uid %ju or --all-users",
				 (uintmax_t)field_u64(entry, "uid"),
				 (uintmax_t)field_u64(entry, "uid"));
			return;
		}
	}
}

int exporter_fail_empty(const struct exporter *exporter)
{
	const struct profile_data *data = &exporter->data;

	cli_fail("no %s%s%s, so %s was not written", data->samples.n ? "branches" : "samples",
		 data->image.path ? " in " : "", data->image.path ?: "", exporter->output);
	list_binaries(exporter);
	if (exporter->catalog.n_dropped_samples > 0)
		cli_note("perfd has dropped %s cold samples at its limit",
			 show_count((double)exporter->catalog.n_dropped_samples).text);
	suggest_other_users(exporter);
	return EXIT_FAILURE;
}

/* A format that takes all binaries reads their rows itself, one binary at a time. */
static int gather(struct exporter *exporter)
{
	const struct format *format = exporter->format;
	struct profile_data *data = &exporter->data;
	uint64_t n_samples = 0;
	json_object *entry;
	int status = 0;

	for (size_t i = 0; status == 0 && (entry = catalog_entry(data->catalog, i)); i++) {
		if (!profile_data_includes(data, format, entry))
			continue;
		n_samples += field_u64(entry, "samples");
		data->sampled_path = data->sampled_path ?: entry_path(entry);
		if (format->takes_all_binaries)
			continue;
		if (!field_get(entry, "build_id") && !field_get(entry, "file"))
			cli_note(
				"the replay has no build id for %s; assuming that %s is that build",
				entry_path(entry), data->image.path);
		status = catalog_read_rows(data->catalog, entry, &data->branches, &data->samples);
	}
	if (status == 0 && profile_data_clean(data) < 0)
		return cli_fail("out of memory");
	if (status == 0 && (format->takes_all_binaries ? n_samples : data->branches.n) == 0)
		return exporter_fail_empty(exporter);
	return status;
}

static int write_file(struct exporter *exporter)
{
	CLEANUP(output_file_deinit) struct output_file output = {};
	int r = output_file_open(&output, exporter->output);

	r = r ?: exporter->format->write(&exporter->data, output.file);
	r = r ?: output_file_commit(&output);
	return r < 0 ? cli_fail("cannot write %s: %s", exporter->output, strerror(-r)) : r;
}

int exporter_write(struct exporter *exporter)
{
	int status;

	status = gather(exporter) ?: write_file(exporter);
	return status
		       ?: summary_show(exporter->invocation, exporter->format, &exporter->data,
				       exporter->output);
}
