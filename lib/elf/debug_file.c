#include "elf/debug_file.h"

#include <stdarg.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"
#define CHECKSUM_PIECE_BYTES (128 << 10)

struct debug_clues elf_file_debug_clues(const struct elf_file *file)
{
	return (struct debug_clues){ elf_file_build_id(file), elf_file_debug_link(file) };
}

PRINTF(2) static bool spell(char ret[PATH_MAX], const char *format, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(ret, PATH_MAX, format, arguments);
	va_end(arguments);
	return length < PATH_MAX;
}

bool debug_path(const struct debug_clues *clues, const char *path, enum debug_place place,
		char ret[PATH_MAX])
{
	const char *link = clues->link.name;
	int length = basename(path) - path;
	char hex[BUILD_ID_TEXT_SIZE];

	build_id_format(&clues->build_id, hex);
	if (place == DEBUG_BY_BUILD_ID)
		return clues->build_id.size >= 2 &&
		       spell(ret, DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2);
	if (path[0] != '/' || debug_clues_are_empty(clues))
		return false;

	switch (place) {
	case DEBUG_BESIDE:
		return *link && spell(ret, "%.*s%s", length, path, link) && !streq(ret, path);
	case DEBUG_IN_SUBFOLDER:
		return *link && spell(ret, "%.*s.debug/%s", length, path, link);
	case DEBUG_BY_FOLDER:
		return *link ? spell(ret, DEBUG_ROOT "%.*s%s", length, path, link)
			     : spell(ret, DEBUG_ROOT "%s.debug", path);
	case DEBUG_BY_OLD_FOLDER:
		return *link && skip_prefix(path, "/usr/") &&
		       spell(ret, DEBUG_ROOT "%.*s%s", length - 4, path + 4, link);
	default:
		return !streq(basename(path), link) && spell(ret, DEBUG_ROOT "%s", path);
	}
}

bool debug_path_in_cache(const struct debug_clues *clues, const char *cache, char ret[PATH_MAX])
{
	char hex[BUILD_ID_TEXT_SIZE];

	return clues->build_id.size >= 2 && cache[0] == '/' &&
	       spell(ret, "%s/%s/debuginfo", cache, build_id_format(&clues->build_id, hex));
}

bool debuginfod_cache(const char *home, size_t index, char ret[PATH_MAX])
{
	const char *chosen = home ? NULL : getenv("DEBUGINFOD_CACHE_PATH");
	const char *caches = home ? NULL : getenv("XDG_CACHE_HOME");

	home = home ?: getenv("HOME") ?: "";
	if (chosen && *chosen)
		return index == 0 && spell(ret, "%s", chosen);
	if (index == 0 && caches && *caches)
		return spell(ret, "%s/debuginfod_client", caches);
	return index < 2 && *home &&
	       spell(ret,
		     index == 0 ? "%s/.cache/debuginfod_client" : "%s/.debuginfod_client_cache",
		     home);
}

static uint32_t checksum_of(struct elf_file *file)
{
	uint32_t checksum = 0;

	for (size_t at = 0; at < file->size; at += CHECKSUM_PIECE_BYTES) {
		checksum = crc32(checksum, file->bytes + at,
				 MIN(file->size - at, CHECKSUM_PIECE_BYTES));
		elf_file_pace(file, CHECKSUM_PIECE_BYTES);
	}
	return checksum;
}

enum debug_verdict debug_file_check(const struct debug_clues *clues, struct elf_file *debug)
{
	struct build_id id;
	GElf_Shdr symbols;

	if (!debug->elf)
		return DEBUG_NOT_ELF;
	id = elf_file_build_id(debug);
	if (clues->build_id.size > 0 && !build_id_equal(&clues->build_id, &id))
		return DEBUG_OTHER_BUILD_ID;
	if (clues->build_id.size == 0 && checksum_of(debug) != clues->link.checksum)
		return DEBUG_OTHER_CHECKSUM;
	return elf_file_find_type(debug, SHT_SYMTAB, &symbols) ? DEBUG_MATCHES : DEBUG_NO_SYMBOLS;
}

const char *debug_verdict_text(uint64_t verdict)
{
	static const char *const texts[N_DEBUG_VERDICTS] = {
		[DEBUG_MATCHES] = "it matches",
		[DEBUG_NOT_ELF] = "it is not a readable ELF file",
		[DEBUG_OTHER_BUILD_ID] = "its build id is not the stripped file's",
		[DEBUG_OTHER_CHECKSUM] = "its checksum is not the one in .gnu_debuglink",
		[DEBUG_NO_SYMBOLS] = "it has no symbols",
		[DEBUG_WRONG_OWNER] = "it belongs to another user, or is not readable by all",
	};

	return verdict < N_DEBUG_VERDICTS ? texts[verdict] : "perfd could not use it";
}
