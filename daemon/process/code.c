#include "process/code.h"

#define DELETED " (deleted)"

enum code_kind code_kind_of(const char *path)
{
	static const char *const anonymous[] = { "//", "/dev/zero", "/SYSV", "/anon_hugepage" };

	if (streq(path, "[vdso]"))
		return CODE_VDSO;
	if (skip_prefix(path, "/memfd:"))
		return CODE_MEMFD;
	for (size_t i = 0; i < ARRAY_SIZE(anonymous); i++)
		if (skip_prefix(path, anonymous[i]))
			return CODE_ANONYMOUS;
	return path[0] == '/' ? CODE_FILE : CODE_ANONYMOUS;
}

bool code_is_deleted(const char *path)
{
	size_t length = strlen(path);

	return length > strlen(DELETED) && streq(path + length - strlen(DELETED), DELETED);
}

struct code *code_new(const struct mapping_event *event)
{
	size_t length = strlen(event->path);
	struct code *code;
	char *path;

	if (code_is_deleted(event->path))
		length -= strlen(DELETED);

	code = malloc(sizeof(*code) + length + 1);
	if (!code)
		return NULL;
	path = (char *)(code + 1);
	*(char *)mempcpy(path, event->path, length) = '\0';

	*code = (struct code){
		.n_refs = 1,
		.kind = code_kind_of(path),
		.start = event->start,
		.end = event->end,
		.offset = event->offset,
		.device = event->device,
		.inode = event->inode,
		.generation = event->generation,
		.mapped_ns = event->time_ns,
		.build_id = event->build_id,
		.is_foreign = event->is_foreign,
		.path = path,
	};
	return code;
}

void code_unref(struct code *code)
{
	if (!code || --code->n_refs > 0)
		return;
	if (code->release)
		code->release(code);
	free(code);
}
