#include "perfctl/serve/actions.h"

#include <microhttpd.h>
#include <pwd.h>

#include "perfctl/commands/findings.h"
#include "perfctl/formats/format.h"
#include "perfctl/output/document.h"
#include "perfctl/output/show.h"
#include "perfctl/selection.h"
#include "perfctl/serve/errand.h"
#include "protocol.h"

#define PASSWD_BYTES 16384

static void add_files(json_object *reply, const char *key, const struct invocation *invocation,
		      const char *option)
{
	json_object *files = document_add(reply, key, json_object_new_array());
	const char *path;

	for (size_t i = 0; (path = invocation_next_option(invocation, option, &i));)
		document_add_text(files, NULL, path);
}

static void add_formats(json_object *reply)
{
	json_object *formats = document_add(reply, "formats", json_object_new_array());
	char names[] = FORMAT_NAMES;

	for (char *rest = names; rest;) {
		const struct format *format = format_find(strsep(&rest, ", "));
		json_object *item;

		if (!format)
			continue;
		item = document_add(formats, NULL, json_object_new_object());
		document_add_text(item, "name", format->name);
		document_add(item, "needs_binary", json_object_new_boolean(format->needs_binary));
	}
}

static bool answer_config(struct exchange *exchange)
{
	CLEANUP(json_object_putp) json_object *reply = json_object_new_object();

	add_files(reply, "files", exchange->invocation, "from");
	add_files(reply, "base_files", exchange->invocation, "base-from");
	add_formats(reply);
	document_add(reply, "sees_all",
		     json_object_new_boolean(!gateway_sees_only_own(exchange->client)));
	return exchange_respond_json(exchange, MHD_HTTP_OK, reply);
}

/* Looks up each of `users`, which are numbers or names with commas between them. */
static bool answer_users(struct exchange *exchange)
{
	CLEANUP(json_object_putp) json_object *reply = json_object_new_object();
	CLEANUP(freep) char *list = strdup(exchange_parameter(exchange, "users") ?: "");
	json_object *users = document_add(reply, "users", json_object_new_array());

	for (char *rest = list; rest;) {
		const char *text = strsep(&rest, ",");
		struct passwd entry, *user = NULL;
		char buffer[PASSWD_BYTES];
		json_object *item;
		uint64_t uid;

		if (parse_number(text, 0, UID_UNKNOWN - 1, &uid) == 0)
			getpwuid_r(uid, &entry, buffer, sizeof(buffer), &user);
		else
			getpwnam_r(text, &entry, buffer, sizeof(buffer), &user);
		if (!user)
			continue;
		item = document_add(users, NULL, json_object_new_object());
		document_add_number(item, "uid", user->pw_uid);
		document_add_text(item, "name", user->pw_name);
	}
	return exchange_respond_json(exchange, MHD_HTTP_OK, reply);
}

static void add_selection(struct errand *errand, const struct exchange *exchange)
{
	for (enum selector i = 0; i < N_SELECTORS; i++) {
		const char *name = selector_names[i], *value = exchange_parameter(exchange, name);

		if (!value)
			continue;
		if (i == SELECT_SINCE || i == SELECT_UNTIL)
			errand_add(errand, "--%s=@%sms", name, value);
		else if (i == SELECT_UID && streq(value, "all"))
			errand_add(errand, "--all-users");
		else
			errand_add(errand, "--%s=%s", name, *value ? value : SELECTION_NONE);
	}
}

static void add_option(struct errand *errand, const struct exchange *exchange, const char *name)
{
	if (exchange_parameter(exchange, name))
		errand_add(errand, "--%s=%s", name, exchange_parameter(exchange, name));
}

static bool refuse_errand(struct exchange *exchange, const struct errand *errand)
{
	return exchange_refuse(exchange, MHD_HTTP_UNPROCESSABLE_CONTENT, "failed", errand->notes);
}

static bool respond_with_output(struct exchange *exchange, struct errand *errand,
				const char *content_type)
{
	if (errand_run(errand, exchange->invocation) < 0)
		return refuse_errand(exchange, errand);
	exchange->notes = errand->notes;
	return exchange_respond(exchange, MHD_HTTP_OK, content_type, errand->output.bytes,
				errand->output.size);
}

static bool answer_annotate(struct exchange *exchange)
{
	const char *offset = exchange_parameter(exchange, "offset");
	CLEANUP(errand_deinit) struct errand errand = {};

	errand_add(&errand, "annotate");
	errand_add(&errand, "--json");
	add_selection(&errand, exchange);
	add_option(&errand, exchange, "module");
	errand_add(&errand, "--");
	errand_add(&errand, "%s%s%s", exchange_parameter(exchange, "function") ?: "",
		   offset ? "@" : "", offset ?: "");
	return respond_with_output(exchange, &errand, "application/json");
}

static bool answer_findings(struct exchange *exchange)
{
	CLEANUP(json_object_putp) json_object *reply = NULL;
	CLEANUP(errand_deinit) struct errand errand = {};

	errand_add(&errand, "findings");
	errand_add(&errand, "--json");
	add_selection(&errand, exchange);
	if (errand_run(&errand, exchange->invocation) < 0)
		return refuse_errand(exchange, &errand);

	buffer_append(&errand.output, "", 1);
	if (!errand.output.failed)
		reply = json_tokener_parse((const char *)errand.output.bytes);
	return findings_aim_at_files(reply, exchange->invocation) == 0 &&
	       exchange_respond_json(exchange, MHD_HTTP_OK, reply);
}

static bool answer_flame(struct exchange *exchange)
{
	CLEANUP(errand_deinit) struct errand errand = {};

	errand_add(&errand, "flame");
	errand_add(&errand, "--output=-");
	add_selection(&errand, exchange);
	return respond_with_output(exchange, &errand, MEDIA_BINARY);
}

/* Returns 1 if the selection has samples in the file at @path, 0 if not, or a negative errno. */
static int is_profiled(struct exchange *exchange, const char *path)
{
	struct call call = { .path = PERFD_PATH_PROFILES, .timeout_s = CALL_NO_TIMEOUT };
	CLEANUP(json_object_putp) json_object *reply = NULL;
	json_object *profile;
	int r;

	for (enum selector i = 0; i < N_SELECTORS; i++)
		call_add(&call, selector_names[i], exchange_parameter(exchange, selector_names[i]));
	call_add(&call, "limit", WORD("%d", PERFD_LIMIT_MAX));
	r = client_call(exchange->client, &call, &reply);
	for (size_t i = 0; r == 0 && (profile = field_item(reply, "profiles", i)); i++)
		r = streq(field_string(profile, "path") ?: "", path);
	return r;
}

static bool answer_export(struct exchange *exchange)
{
	const char *binary = exchange_parameter(exchange, "binary");
	CLEANUP(errand_deinit) struct errand errand = {};
	int r = binary ? is_profiled(exchange, binary) : 1;

	/* The token lets its holder see profiles, but not have any file on this machine opened. */
	if (r < 0)
		return exchange_call_failed(exchange);
	if (r == 0)
		return exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, PERFD_ERROR_NO_PROFILE,
				       "the selection has no samples in that binary");

	errand_add(&errand, "export");
	errand_add(&errand, "--output=-");
	add_selection(&errand, exchange);
	add_option(&errand, exchange, "format");
	add_option(&errand, exchange, "binary");
	return respond_with_output(exchange, &errand, MEDIA_BINARY);
}

const struct gateway_action web_actions[] = {
	{ "/config", answer_config },
	{ "/users", answer_users },
	{ "/annotate", answer_annotate },
	{ "/flame", answer_flame },
	{ "/export", answer_export },
	{ "/findings", answer_findings },
	{},
};
