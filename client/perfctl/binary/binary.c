#include "perfctl/binary/binary.h"

#include <fcntl.h>
#include <libiberty/demangle.h>
#include <sys/stat.h>

#define BUILD_ID_MAX_BYTES 64
#define MANGLED_MAX_BYTES 4096

/* perfd keeps no more than the first 20 bytes of a build id. */
#define BUILD_ID_KEPT_DIGITS 40

/* Code and functions both start at an offset, by which they are sorted and searched. */
static int compare_code(const void *a, const void *b)
{
	return COMPARE(((const struct binary_code *)a)->offset,
		       ((const struct binary_code *)b)->offset);
}

static int compare_functions(const void *a, const void *b)
{
	return COMPARE(((const struct binary_function *)a)->offset,
		       ((const struct binary_function *)b)->offset);
}

static int locate(uint64_t place, uint64_t start, uint64_t size)
{
	return place < start ? -1 : place - start >= size;
}

static int locate_in_code(const void *offset, const void *item)
{
	const struct binary_code *code = item;

	return locate(*(const uint64_t *)offset, code->offset, code->size);
}

static int locate_in_function(const void *offset, const void *item)
{
	const struct binary_function *function = item;

	return locate(*(const uint64_t *)offset, function->offset, function->size);
}

const struct binary_code *binary_code_at(const struct binary *binary, uint64_t offset)
{
	if (!binary->code)
		return NULL;
	return bsearch(&offset, binary->code, binary->n_code, sizeof(*binary->code),
		       locate_in_code);
}

const struct binary_function *binary_function_at(const struct binary *binary, uint64_t offset)
{
	if (!binary->functions)
		return NULL;
	return bsearch(&offset, binary->functions, binary->n_functions, sizeof(*binary->functions),
		       locate_in_function);
}

const struct binary_code *binary_code_of(const struct binary *binary, size_t section,
					 uint64_t address)
{
	const struct binary_code *code;
	GElf_Shdr header;

	if (binary->header.e_type == ET_REL) {
		if (!gelf_getshdr(elf_getscn(binary->elf, section), &header))
			return NULL;
		code = binary_code_at(binary, header.sh_offset);
		return code && !locate(address, code->address, code->size) ? code : NULL;
	}
	for (size_t i = 0; i < binary->n_code; i++)
		if (!locate(address, binary->code[i].address, binary->code[i].size))
			return &binary->code[i];
	return NULL;
}

static int add_code(struct binary *binary, struct binary_code code)
{
	size_t file_size = 0;
	const char *file = elf_rawfile(binary->elf, &file_size);

	if (!file || code.size == 0 || code.offset > file_size ||
	    code.size > file_size - code.offset)
		return 0;
	if (RESERVE(binary->code, binary->code_capacity, binary->n_code + 1) < 0)
		return -ENOMEM;
	code.bytes = (const uint8_t *)file + code.offset;
	binary->code[binary->n_code++] = code;
	return 0;
}

static int read_code(struct binary *binary)
{
	Elf_Scn *section = NULL;
	GElf_Phdr segment;
	GElf_Shdr header;
	bool has_sections = false;
	size_t n_kept = 0;
	int r = 0;

	while (r == 0 && (section = elf_nextscn(binary->elf, section))) {
		has_sections = true;
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
		    (header.sh_flags & SHF_EXECINSTR))
			r = add_code(binary,
				     (struct binary_code){ elf_ndxscn(section), header.sh_offset,
							   header.sh_addr, NULL, header.sh_size });
	}
	for (int i = 0; r == 0 && !has_sections && gelf_getphdr(binary->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
			r = add_code(binary,
				     (struct binary_code){ 0, segment.p_offset, segment.p_vaddr,
							   NULL, segment.p_filesz });
	if (r < 0 || !binary->code)
		return r;

	/* Sections overlap only in a damaged file. */
	qsort(binary->code, binary->n_code, sizeof(*binary->code), compare_code);
	for (size_t i = 0; i < binary->n_code; i++)
		if (n_kept == 0 ||
		    locate_in_code(&binary->code[i].offset, &binary->code[n_kept - 1]))
			binary->code[n_kept++] = binary->code[i];
	binary->n_code = n_kept;
	return 0;
}

static int read_functions(struct binary *binary, Elf_Data *symbols, size_t names)
{
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		const char *name = elf_strptr(binary->elf, names, symbol.st_name);
		const struct binary_code *code;
		uint64_t start;

		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !symbol.st_size || !name)
			continue;
		code = binary_code_of(binary, symbol.st_shndx, symbol.st_value);
		if (!code)
			continue;
		if (RESERVE(binary->functions, binary->functions_capacity,
			    binary->n_functions + 1) < 0)
			return -ENOMEM;
		start = symbol.st_value - code->address;
		binary->functions[binary->n_functions++] =
			(struct binary_function){ name, code->offset + start,
						  MIN(symbol.st_size, code->size - start) };
	}
	return 0;
}

static void read_build_id(struct binary *binary, Elf_Data *notes)
{
	size_t at = 0, name_at, id_at;
	GElf_Nhdr note;

	while (!binary->build_id && (at = gelf_getnote(notes, at, &note, &name_at, &id_at))) {
		const uint8_t *bytes = notes->d_buf;

		if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof(ELF_NOTE_GNU) ||
		    memcmp(bytes + name_at, ELF_NOTE_GNU, note.n_namesz) != 0 ||
		    note.n_descsz > BUILD_ID_MAX_BYTES)
			continue;
		binary->build_id = calloc(2 * note.n_descsz + 1, 1);
		for (size_t i = 0; binary->build_id && i < note.n_descsz; i++)
			sprintf(binary->build_id + 2 * i, "%02x", bytes[id_at + i]);
	}
}

static int read_tables(struct binary *binary)
{
	Elf_Scn *section = NULL, *symbols = NULL;
	size_t names = 0;
	GElf_Shdr header;
	int r;

	while ((section = elf_nextscn(binary->elf, section)) && gelf_getshdr(section, &header)) {
		if (header.sh_type == SHT_NOTE)
			read_build_id(binary, elf_getdata(section, NULL));
		if (header.sh_type == SHT_SYMTAB || (header.sh_type == SHT_DYNSYM && !symbols)) {
			symbols = section;
			names = header.sh_link;
		}
	}
	r = read_functions(binary, elf_getdata(symbols, NULL), names);
	if (binary->functions)
		qsort(binary->functions, binary->n_functions, sizeof(*binary->functions),
		      compare_functions);
	return r;
}

int binary_open_fd(int fd, struct binary **ret)
{
	CLEANUP(closep) int owned = fd;
	CLEANUP(binary_freep) struct binary *binary = calloc(1, sizeof(*binary));
	struct stat status;
	int r;

	if (!binary)
		return -ENOMEM;
	binary->fd = TAKE_FD(owned);
	if (fstat(fd, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -ENOEXEC;

	elf_version(EV_CURRENT);
	binary->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (elf_kind(binary->elf) != ELF_K_ELF || !gelf_getehdr(binary->elf, &binary->header))
		return -ENOEXEC;
	if (binary->header.e_shoff > (uint64_t)status.st_size)
		return -ENODATA;

	r = read_code(binary) ?: read_tables(binary);
	if (r < 0)
		return r;
	*ret = TAKE(binary);
	return 0;
}

int binary_open(const char *path, struct binary **ret)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? -errno : binary_open_fd(fd, ret);
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	elf_end(binary->elf);
	closep(&binary->fd);
	free(binary->build_id);
	free(binary->code);
	free(binary->functions);
	free(binary);
}

const char *binary_strerror(int error)
{
	if (error == -ENOEXEC)
		return "not an ELF program, library or object file";
	return error == -ENODATA ? "the ELF file is cut short" : strerror(-error);
}

bool binary_has_build_id(const struct binary *binary, const char *hex)
{
	return strncmp(binary->build_id ?: "", hex, BUILD_ID_KEPT_DIGITS) == 0;
}

char *binary_function_name(const struct binary_function *function)
{
	char *name = NULL;

	if (strlen(function->name) <= MANGLED_MAX_BYTES)
		name = cplus_demangle(function->name, DMGL_AUTO | DMGL_PARAMS);
	return name ?: strdup(function->name);
}
