#include "perfctl/binary/source_texts.h"

#include "perfctl/output/show.h"

#define TEXT_MAX_BYTES 200
#define TAB_COLUMNS 4

/* For all files together. One that does not fit any more goes without text. */
#define SOURCES_MAX_BYTES (64 << 20)

struct source_file {
	const char *name, *folder;
	char *text;
	uint32_t *starts; /* Of the lines in @text. There are none if it could not be read. */
	size_t n_lines, capacity;
};

void source_texts_deinit(struct source_texts *texts)
{
	for (size_t i = 0; i < texts->n_files; i++) {
		free(texts->files[i].text);
		free(texts->files[i].starts);
	}
	free(texts->files);
}

static int open_source(const struct source_file *file)
{
	CLEANUP(freep) char *path = NULL;

	if (file->name[0] == '/' || !file->folder)
		return open_regular_file(file->name);
	path = show_text("%s/%s", file->folder, file->name);
	return path ? open_regular_file(path) : -ENOMEM;
}

/* Returns how many bytes it has read, which is at most @room. */
static size_t read_source(struct source_file *file, size_t room)
{
	CLEANUP(closep) int fd = open_source(file);
	struct stat status;
	ssize_t size;

	/* Files in /proc claim to be empty, and reading some of them blocks or consumes them. */
	if (fd < 0 || fstat(fd, &status) < 0 || status.st_size == 0 ||
	    (uint64_t)status.st_size > room)
		return 0;
	file->text = calloc(status.st_size + 1, 1);
	size = file->text ? read(fd, file->text, status.st_size) : 0;

	for (ssize_t at = 0; at < size; at++) {
		if (at > 0 && file->text[at - 1] != '\n')
			continue;
		if (RESERVE(file->starts, file->capacity, file->n_lines + 1) < 0)
			break;
		file->starts[file->n_lines++] = at;
	}
	return status.st_size;
}

static const struct source_file *find_file(struct source_texts *texts,
					   const struct source_line *line)
{
	struct source_file *file;

	for (size_t i = 0; i < texts->n_files; i++)
		if (texts->files[i].name == line->file && texts->files[i].folder == line->folder)
			return &texts->files[i];

	if (RESERVE(texts->files, texts->capacity, texts->n_files + 1) < 0)
		return NULL;
	file = &texts->files[texts->n_files++];
	*file = (struct source_file){ .name = line->file, .folder = line->folder };
	texts->n_bytes += read_source(file, SOURCES_MAX_BYTES - texts->n_bytes);
	return file;
}

static const char *find_line(struct source_texts *texts, const struct source_line *line)
{
	const struct source_file *file = line->file ? find_file(texts, line) : NULL;

	if (!file || line->number < 1 || (size_t)line->number > file->n_lines)
		return NULL;
	return file->text + file->starts[line->number - 1];
}

int source_texts_indent(struct source_texts *texts, const struct source_line *line)
{
	const char *c = find_line(texts, line) ?: "";
	int width = 0;

	for (; (*c == ' ' || *c == '\t') && width < TEXT_MAX_BYTES; c++)
		width += *c == ' ' ? 1 : TAB_COLUMNS - width % TAB_COLUMNS;
	return width;
}

char *source_texts_find(struct source_texts *texts, const struct source_line *line)
{
	const char *start = find_line(texts, line);
	char *text;

	if (!start)
		return NULL;
	start += strspn(start, " \t");
	text = strndup(start, MIN(strcspn(start, "\r\n"), TEXT_MAX_BYTES));
	for (char *tab = text; tab && (tab = strchr(tab, '\t'));)
		*tab = ' ';
	return text;
}
