#include "perfctl/binary/binary.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "elf/debug_file.h"
#include "elf/demangle.h"
#include "elf/functions.h"
#include "elf/plt.h"

#define BUILD_ID_MAX_BYTES 64

/* perfd keeps no more than the first 20 bytes of a build id. */
#define BUILD_ID_KEPT_DIGITS 40

static int compare_code(const void *a, const void *b)
{
	return COMPARE(((const struct binary_code *)a)->offset,
		       ((const struct binary_code *)b)->offset);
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

	if (binary->file.header.e_type == ET_REL) {
		if (!gelf_getshdr(elf_getscn(binary->file.elf, section), &header))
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
	code.bytes = elf_file_read(&binary->file, code.offset, code.size).next;
	if (!code.bytes)
		return 0;
	if (RESERVE(binary->code, binary->code_capacity, binary->n_code + 1) < 0)
		return -ENOMEM;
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

	while (r == 0 && (section = elf_nextscn(binary->file.elf, section))) {
		has_sections = true;
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
		    (header.sh_flags & SHF_EXECINSTR))
			r = add_code(binary,
				     (struct binary_code){ elf_ndxscn(section), header.sh_offset,
							   header.sh_addr, NULL, header.sh_size });
	}
	for (int i = 0; r == 0 && !has_sections && gelf_getphdr(binary->file.elf, i, &segment); i++)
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

static int64_t keep_name(const char *name, size_t length, void *context)
{
	struct buffer *names = context;
	size_t start = names->size;

	buffer_append(names, name, length);
	buffer_append(names, "", 1);
	return names->failed || start > UINT32_MAX ? -ENOMEM : (int64_t)start;
}

static bool holds_stubs(const struct binary *binary, const struct binary_code *code)
{
	GElf_Shdr section;

	return gelf_getshdr(elf_getscn(binary->file.elf, code->section), &section) &&
	       plt_is_section(elf_section_name(&binary->file, &section));
}

static int read_functions(struct binary *binary)
{
	struct elf_file *debug =
		elf_file_is_stripped(&binary->file) ? &binary->debug : &(struct elf_file){};
	CLEANUP(elf_functions_deinit)
	struct elf_functions found = { &binary->file, debug, &binary->file.layout, keep_name,
				       &binary->names };
	int r = elf_functions_read(&found)
			?: RESERVE(binary->functions, binary->functions_capacity, found.n);
	const struct binary_code *last = NULL;
	bool is_stub = false;

	for (size_t i = 0; r == 0 && i < found.n; i++) {
		const struct elf_function *function = &found.items[i];
		const struct binary_code *code = binary_code_at(binary, function->offset);

		if (code && EXCHANGE(last, code) != code)
			is_stub = holds_stubs(binary, code);
		if (code && !is_stub)
			binary->functions[binary->n_functions++] = (struct binary_function){
				(const char *)binary->names.bytes + function->name,
				function->offset,
				MIN(function->size, code->offset + code->size - function->offset)
			};
	}
	return r;
}

static int read_build_id(struct binary *binary)
{
	struct bytes id = elf_file_build_id_bytes(&binary->file);

	if (id.left == 0 || id.left > BUILD_ID_MAX_BYTES)
		return 0;
	binary->build_id = malloc(2 * id.left + 1);
	for (size_t i = 0; binary->build_id && i < id.left; i++)
		sprintf(binary->build_id + 2 * i, "%02x", id.next[i]);
	return binary->build_id ? 0 : -ENOMEM;
}

int open_regular_file(const char *path)
{
	CLEANUP(closep) int handle = open(path, O_PATH | O_CLOEXEC);
	struct stat status;
	char link[32];
	int fd;

	if (handle < 0 || fstat(handle, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -ENOEXEC;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	fd = open(link, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

/* Tries @path below a root, the first @root_length bytes of @root. Returns a descriptor, or -1. */
static int try_debug_file(const struct debug_clues *clues, const char *root, int root_length,
			  const char *path, struct elf_file *ret)
{
	char whole[2 * PATH_MAX];
	CLEANUP(closep) int fd = -1;

	snprintf(whole, sizeof(whole), "%.*s%s", root_length, root, path);
	fd = open_regular_file(whole);
	if (fd >= 0 && elf_file_map(ret, fd, 0) == 0 &&
	    debug_file_check(clues, ret) == DEBUG_MATCHES)
		return TAKE_FD(fd);
	elf_file_deinit(ret);
	return -1;
}

/* A file that was reached through /proc/PID/root may have its debug file in that container. */
void binary_find_debug_file(struct binary *binary)
{
	struct debug_clues clues = elf_file_debug_clues(&binary->file);
	const char *given = binary->path ?: "";
	CLEANUP(freep) char *real = realpath(given, NULL);
	char path[PATH_MAX], cache[PATH_MAX];
	int root_length = 0, fd = binary->debug_fd;

	if (sscanf(given, "/proc/%*d/root%n", &root_length) != 0)
		root_length = 0;
	for (enum debug_place place = 0; fd < 0 && root_length && place < N_DEBUG_PLACES; place++)
		if (debug_path(&clues, given + root_length, place, path))
			fd = try_debug_file(&clues, given, root_length, path, &binary->debug);
	for (enum debug_place place = 0; fd < 0 && place < N_DEBUG_PLACES; place++)
		if (debug_path(&clues, real ?: "", place, path))
			fd = try_debug_file(&clues, "", 0, path, &binary->debug);
	for (size_t i = 0; fd < 0 && debuginfod_cache(NULL, i, cache); i++)
		if (debug_path_in_cache(&clues, cache, path))
			fd = try_debug_file(&clues, "", 0, path, &binary->debug);
	binary->debug_fd = fd;
}

bool file_has_lines(const struct elf_file *file)
{
	GElf_Shdr section;

	return elf_file_find_section(file, ".debug_line", &section) ||
	       elf_file_find_section(file, ".zdebug_line", &section);
}

static int open_at(int fd, const char *path, uint64_t start, struct binary **ret)
{
	CLEANUP(closep) int owned = fd;
	CLEANUP(binary_freep) struct binary *binary = calloc(1, sizeof(*binary));
	int r;

	if (!binary)
		return -ENOMEM;
	binary->fd = TAKE_FD(owned);
	binary->debug_fd = -1;
	binary->start = start;
	if (path && !(binary->path = strdup(path)))
		return -ENOMEM;
	r = elf_file_map(&binary->file, fd, start);
	if (r < 0)
		return r;
	if (binary->file.header.e_shoff > binary->file.size)
		return -ENODATA;

	/* libdw cannot read a file within an archive. */
	if (elf_file_is_stripped(&binary->file) || !file_has_lines(&binary->file) || start > 0)
		binary_find_debug_file(binary);
	r = read_code(binary) ?: read_build_id(binary) ?: read_functions(binary);
	if (r < 0)
		return r;
	*ret = TAKE(binary);
	return 0;
}

int binary_open_fd(int fd, struct binary **ret)
{
	return open_at(fd, NULL, 0, ret);
}

int binary_open(const char *path, struct binary **ret)
{
	const char *mark = strrchr(path, '!');
	CLEANUP(freep) char *archive = NULL;
	int fd = open_regular_file(path);
	uint64_t start = 0;

	if (fd == -ENOENT && mark && skip_prefix(mark, "!0x") &&
	    (archive = strndup(path, mark - path))) {
		start = strtoull(mark + 1, NULL, 16);
		fd = open_regular_file(archive);
	}
	return fd < 0 ? fd : open_at(fd, path, start, ret);
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	elf_file_deinit(&binary->file);
	closep(&binary->fd);
	elf_file_deinit(&binary->debug);
	closep(&binary->debug_fd);
	buffer_deinit(&binary->names);
	free(binary->path);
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
	CLEANUP(buffer_deinit) struct buffer name = {};

	demangle(function->name, &name);
	return name.failed ? NULL : (char *)buffer_take(&name);
}
