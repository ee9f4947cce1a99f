/* A compressed section, a .gnu_debugdata or a .gnu_debuglink, as the first byte chooses. */
#include "elf/debug_file.h"
#include "one_section.h"

static const char *const names[] = { ".debug_info", ".zdebug_info", ".gnu_debugdata",
				     ".gnu_debuglink" };

/* A link must not lead out of the folders that are searched. */
static void check_link(const struct elf_file *file)
{
	struct debug_clues clues = elf_file_debug_clues(file);
	char path[PATH_MAX];

	for (enum debug_place place = 0; place < N_DEBUG_PLACES; place++)
		if (debug_path(&clues, "/usr/bin/app", place, path) && strstr(path, "/../"))
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(freep) uint8_t *image = NULL;
	CLEANUP(elf_file_deinit) struct elf_file file = {};
	CLEANUP(elf_file_deinit) struct elf_file inner = {};
	size_t choice = size > 0 ? data[0] % ARRAY_SIZE(names) : 0;
	GElf_Shdr section;

	if (size == 0)
		return 0;
	open_with_section(&file, &image, names[choice], choice == 0 ? SHF_COMPRESSED : 0,
			  (struct bytes){ data + 1, size - 1 });
	if (!elf_file_find_section(&file, names[choice], &section))
		abort();
	elf_section_content(&file, &section);
	if (elf_file_open_mini_debug(&file, &inner))
		elf_file_build_id(&inner);
	check_link(&file);
	if (file.n_buffered_bytes > ELF_EXPANDED_MAX_BYTES)
		abort();
	return 0;
}
