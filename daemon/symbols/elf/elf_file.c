#include "symbols/elf/elf_file.h"

#include <libiberty/demangle.h>

#define USUAL_NAME_BYTES 256

int elf_file_init(struct elf_file *file, int fd)
{
	size_t n_headers;
	GElf_Phdr header;

	elf_version(EV_CURRENT);
	*file = (struct elf_file){ .fd = fd, .elf = elf_begin(fd, ELF_C_READ, NULL) };
	if (elf_kind(file->elf) != ELF_K_ELF || elf_getphdrnum(file->elf, &n_headers) < 0)
		return -ENOEXEC;

	for (size_t i = 0; i < n_headers && gelf_getphdr(file->elf, i, &header); i++)
		if (header.p_type == PT_LOAD && (header.p_flags & PF_X) &&
		    file->n_segments < ELF_SEGMENTS_MAX)
			file->segments[file->n_segments++] = header;
	return 0;
}

void elf_file_deinit(struct elf_file *file)
{
	elf_end(TAKE(file->elf));
}

bool elf_file_find_section(const struct elf_file *file, const char *name, GElf_Shdr *ret)
{
	Elf_Scn *section = NULL;
	size_t names;

	while (elf_getshdrstrndx(file->elf, &names) == 0 &&
	       (section = elf_nextscn(file->elf, section)))
		if (gelf_getshdr(section, ret) && ret->sh_type != SHT_NOBITS &&
		    streq(elf_strptr(file->elf, names, ret->sh_name) ?: "", name))
			return true;
	return false;
}

struct bytes elf_file_read(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	Elf_Data *data = elf_getdata_rawchunk(file->elf, offset, size, ELF_T_BYTE);

	return data ? (struct bytes){ data->d_buf, data->d_size } : (struct bytes){};
}

bool elf_file_find_symbols(const struct elf_file *file, GElf_Word type, struct elf_symbols *ret)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while (file->elf && (section = elf_nextscn(file->elf, section))) {
		if (!gelf_getshdr(section, &header) || header.sh_type != type)
			continue;
		*ret = (struct elf_symbols){ .file = file, .table = header };
		return gelf_getshdr(elf_getscn(file->elf, header.sh_link), &ret->strings);
	}
	return false;
}

/* Returns how many symbols it has read, from @first on. */
static size_t read_piece(struct elf_symbols *symbols, size_t first)
{
	Elf *elf = symbols->file->elf;
	size_t each = gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT), n = symbols->table.sh_size / each;
	Elf_Data data = { .d_buf = &symbols->piece, .d_type = ELF_T_SYM, .d_version = EV_CURRENT };

	data.d_size = each * MIN(n - MIN(n, first), ELF_PIECE_SYMBOLS);
	if (pread(symbols->file->fd, data.d_buf, data.d_size,
		  symbols->table.sh_offset + first * each) != (ssize_t)data.d_size ||
	    !gelf_xlatetom(elf, &data, &data, elf_getident(elf, NULL)[EI_DATA]))
		return 0;
	return data.d_size / each;
}

bool elf_symbols_get(struct elf_symbols *symbols, size_t index, GElf_Sym *ret)
{
	const Elf32_Sym *narrow;

	if (index - symbols->first >= symbols->n_in_piece) {
		symbols->first = index;
		symbols->n_in_piece = read_piece(symbols, index);
		if (symbols->n_in_piece == 0)
			return false;
	}

	narrow = &symbols->piece.narrow[index - symbols->first];
	if (gelf_getclass(symbols->file->elf) == ELFCLASS64)
		*ret = symbols->piece.wide[index - symbols->first];
	else
		*ret = (GElf_Sym){ narrow->st_name,  narrow->st_info,  narrow->st_other,
				   narrow->st_shndx, narrow->st_value, narrow->st_size };
	return true;
}

const char *elf_symbols_name(const struct elf_symbols *symbols, GElf_Word offset,
			     char buffer[NAME_MAX_BYTES])
{
	off_t position = symbols->strings.sh_offset + offset;
	ssize_t length = 0;

	if (offset < symbols->strings.sh_size)
		length = pread(symbols->file->fd, buffer, USUAL_NAME_BYTES, position);
	if (length == USUAL_NAME_BYTES && !memchr(buffer, '\0', length))
		length = pread(symbols->file->fd, buffer, NAME_MAX_BYTES - 1, position);
	buffer[MAX(length, 0)] = '\0';

	/* Go's symbols can hold a module's version after an @, followed by more of the name. */
	if (!strchr(buffer, '/'))
		*strchrnul(buffer, '@') = '\0';
	return buffer;
}

int elf_file_add_symbol(const struct elf_file *file, struct table_writer *writer, uint64_t address,
			uint64_t size, const char *name, const char *suffix)
{
	for (size_t i = 0; *name && i < file->n_segments; i++) {
		const GElf_Phdr *segment = &file->segments[i];
		uint64_t inside = address - segment->p_vaddr, offset = segment->p_offset + inside;
		CLEANUP(freep) char *demangled = NULL;
		char text[NAME_MAX_BYTES];
		int length;

		if (inside >= segment->p_filesz)
			continue;
		size = MIN(MIN(size, segment->p_filesz - inside), UINT32_MAX);
		if (offset + size <= offset)
			return 0;

		if (name[0] == '_')
			demangled = cplus_demangle(name, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);
		length = snprintf(text, sizeof(text), "%s%s", demangled ?: name, suffix);
		return table_writer_add(writer, offset, size, text,
					MIN((size_t)length, sizeof(text) - 1));
	}
	return 0;
}
