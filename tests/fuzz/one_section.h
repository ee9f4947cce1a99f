/* Wraps a fuzzer's input in an ELF file, so that it is not spent on finding valid headers. */
#pragma once

#include "elf/elf_file.h"

#define SECTION_ADDRESS 0x1000

/*
 * Opens a file, held in *@image, which is to be freed, whose one executable segment is a section
 * called @name with
 * @content. The content comes last, so that the sanitizer sees a read past its end.
 */
static inline void open_with_section(struct elf_file *file, uint8_t **image, const char *name,
				     uint64_t flags, struct bytes content)
{
	struct headers {
		Elf64_Ehdr file;
		Elf64_Phdr segment;
		Elf64_Shdr sections[3];
		char names[32];
	} headers = {
		.file = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				       EV_CURRENT },
			  .e_type = ET_DYN,
			  .e_machine = EM_X86_64,
			  .e_version = EV_CURRENT,
			  .e_phoff = offsetof(struct headers, segment),
			  .e_shoff = offsetof(struct headers, sections),
			  .e_phnum = 1,
			  .e_shnum = 3,
			  .e_shstrndx = 2 },
		.segment = { PT_LOAD, PF_X, sizeof(headers), SECTION_ADDRESS, 0, content.left },
		.sections[1] = { 1, SHT_PROGBITS, flags, SECTION_ADDRESS, sizeof(headers),
				 content.left },
		.sections[2] = { 0, SHT_STRTAB, 0, 0, offsetof(struct headers, names),
				 sizeof(headers.names) },
	};

	snprintf(headers.names + 1, sizeof(headers.names) - 1, "%s", name);
	*image = malloc(sizeof(headers) + content.left);
	if (!*image)
		abort();
	memcpy(mempcpy(*image, &headers, sizeof(headers)), content.next, content.left);
	if (elf_file_init(file, *image, sizeof(headers) + content.left) < 0)
		abort();
}
