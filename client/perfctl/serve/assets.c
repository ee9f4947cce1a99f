#include "perfctl/serve/assets.h"

#include "perfctl/field.h"

/* clang-format off */
#define SCRIPT(X, name) X(name, "/" #name ".js", #name ".js", "text/javascript")
#define FOR_EACH_ASSET(X) \
	X(page, "/", "index.html", "text/html") \
	X(style, "/style.css", "style.css", "text/css") \
	X(charts, "/charts.css", "charts.css", "text/css") \
	X(icon, "/icon.svg", "icon.svg", "image/svg+xml") \
	SCRIPT(X, app) SCRIPT(X, branches) SCRIPT(X, code) SCRIPT(X, compare) SCRIPT(X, controls) \
	SCRIPT(X, data) SCRIPT(X, details) SCRIPT(X, dom) SCRIPT(X, download) SCRIPT(X, findings) \
	SCRIPT(X, flame) SCRIPT(X, flame_page) SCRIPT(X, flame_paint) SCRIPT(X, flame_tree) \
	SCRIPT(X, format) SCRIPT(X, mix) SCRIPT(X, processes) SCRIPT(X, profile) \
	SCRIPT(X, selection) SCRIPT(X, state) SCRIPT(X, summary) SCRIPT(X, table) SCRIPT(X, theme) \
	SCRIPT(X, timeline) SCRIPT(X, widgets)

#define EMBED(name, path, file, type) \
	extern const char web_asset_##name[] __attribute__((visibility("hidden"))); \
	__asm__(".pushsection .rodata\n" \
		".globl web_asset_" #name "\n" \
		"web_asset_" #name ": .incbin \"client/web/" file "\"\n" \
		".byte 0\n" \
		".popsection");
#define DESCRIBE(name, path, file, type) { path, type "; charset=utf-8", web_asset_##name },

FOR_EACH_ASSET(EMBED)

const struct asset assets[] = { FOR_EACH_ASSET(DESCRIBE) { 0 } };
/* clang-format on */

/* In dependency order. Each import must take one line and rename nothing, for write_module(). */
static const char *const flame_modules[] = {
	web_asset_dom,	       web_asset_format, web_asset_theme,      web_asset_flame_tree,
	web_asset_flame_paint, web_asset_flame,	 web_asset_flame_page,
};

/*
 * Leaves out the imports: a page opened from a file cannot import, so all modules form one script.
 */
static void write_module(FILE *file, const char *text)
{
	while (*text) {
		size_t length = strcspn(text, "\n");

		length += text[length] == '\n';
		if (!skip_prefix(text, "import "))
			fwrite(text, 1, length, file);
		text += length;
	}
}

/* Escapes "<", which JSON has only within strings, so that no name can close the script element. */
static void write_json(FILE *file, const char *id, const char *json)
{
	fprintf(file, "<script type=\"application/json\" id=\"%s\">", id);
	while (*json) {
		size_t length = strcspn(json, "<");

		fwrite(json, 1, length, file);
		json += length;
		if (*json == '<' && json++)
			fputs("\\u003c", file);
	}
	fputs("</script>\n", file);
}

int assets_write_flame_page(FILE *file, const char *title, const char *reply)
{
	CLEANUP(json_object_putp) json_object *string = json_object_new_string(title);
	const char *quoted = string ? json_object_to_json_string(string) : NULL;

	if (!quoted)
		return -ENOMEM;
	fprintf(file,
		"<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
		"<title>Flame graph</title>\n<style>\n%s%s</style>\n"
		"<body class=\"alone\"><noscript>This page needs JavaScript.</noscript>\n",
		web_asset_style, web_asset_charts);
	write_json(file, "title", quoted);
	write_json(file, "reply", reply);
	fputs("<script type=\"module\">\n", file);
	for (size_t i = 0; i < ARRAY_SIZE(flame_modules); i++)
		write_module(file, flame_modules[i]);
	fputs("</script>\n", file);
	return 0;
}
