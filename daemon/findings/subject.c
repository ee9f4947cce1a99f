#include "findings/subject.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/shell.h"

static void put_option(FILE *out, const char *option, const char *value)
{
	if (!value)
		return;
	shell_put_word(out, option);
	shell_put_word(out, *value ? value : "[none]");
}

static void put_selection(FILE *out, const struct selection *selection)
{
	for (size_t i = 0; i < selection->n_pids; i++)
		fprintf(out, " --pid %d", selection->pids[i]);
	if (selection->uid != UID_UNKNOWN)
		fprintf(out, " --uid %u", selection->uid);
	put_option(out, "--comm", selection->comm);
	put_option(out, "--thread", selection->thread);
	put_option(out, "--cgroup", selection->cgroup);
	put_option(out, "--unit", selection->unit);
	put_option(out, "--container", selection->container);
	put_option(out, "--pod", selection->pod);
	if (selection->run_ms)
		fprintf(out, " --run %" PRId64, selection->run_ms);
	if (selection->range.end_ms)
		fprintf(out, " --since @%" PRId64, selection->range.start_ms / MS_PER_S);
	if (selection->range.end_ms && selection->range.end_ms < TIME_MAX_MS)
		fprintf(out, " --until @%" PRId64,
			(selection->range.end_ms + MS_PER_S - 1) / MS_PER_S);
}

/* Returns NULL without memory. */
static char *spell_command(const struct report *report, const struct selection *selection)
{
	char *command = NULL;
	size_t size;
	FILE *out = open_memstream(&command, &size);

	if (!out)
		return NULL;
	fputs("perfctl", out);
	shell_put_word(out, report->words[0]);
	put_selection(out, selection);
	for (size_t i = 1; i < ARRAY_SIZE(report->words) && report->words[i]; i++)
		shell_put_word(out, report->words[i]);
	if (report->argument && report->argument[0] == '-')
		shell_put_word(out, "--");
	if (report->argument)
		shell_put_word(out, report->argument);
	if (fclose(out) != 0)
		free(TAKE(command));
	return command;
}

void subject_report(struct subject *subject, const struct report *report, const char *format, ...)
{
	struct findings *findings = subject->findings;
	struct finding *finding;
	va_list arguments;

	if (RESERVE(findings->items, findings->capacity, findings->n + 1) < 0) {
		subject->failed = true;
		return;
	}
	finding = &findings->items[findings->n++];
	*finding = (struct finding){ report->kind, report->estimate, report->time / subject->time,
				     report->location,
				     .command = spell_command(report, subject->selection) };

	va_start(arguments, format);
	if (vasprintf(&finding->text, format, arguments) < 0)
		finding->text = NULL;
	va_end(arguments);
	if (!finding->command ||
	    asprintf(&finding->next_step, "%s: %s", report->advice, finding->command) < 0)
		finding->next_step = NULL;
	subject->failed |= !finding->text || !finding->next_step;
}

bool subject_is_system(const struct subject *subject, uint64_t location)
{
	static const char *const folders[] = { "/bin/",	    "/sbin/",	  "/lib",
					       "/usr/bin/", "/usr/sbin/", "/usr/lib" };
	const struct table *table = subject->profile->table;
	const struct object *object = table_object_at(table, location);

	if (object->kind != OBJECT_FILE)
		return !object_is_jit(object);
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (skip_prefix(table_text(table, object->path) ?: "", folders[i]))
			return true;
	return false;
}

/* A C++ name can fill a paragraph. The cut falls between UTF-8 characters. */
struct shown show_label(const struct label *label)
{
	const char *name = label->name ?: label->module ?: "unknown code";
	int length = (int)strnlen(name, NAME_SHOWN_MAX);
	struct shown shown;

	while (length > 0 && (name[length] & 0xc0) == 0x80)
		length--;
	snprintf(shown.text, sizeof(shown.text), "%.*s%s", length, name, name[length] ? "..." : "");
	return shown;
}

struct shown show_location(struct subject *subject, uint64_t location)
{
	struct spelling place = labels_spell(&subject->list.labels, location);
	struct shown shown = place.has_offset ? show_label(place.label) : (struct shown){};
	size_t length = strlen(shown.text);

	if (length > 0)
		snprintf(shown.text + length, sizeof(shown.text) - length, "+0x%" PRIx64,
			 (uint64_t)place.offset);
	else
		snprintf(shown.text, sizeof(shown.text), "0x%" PRIx64,
			 profile_address(subject->profile, location));
	return shown;
}
