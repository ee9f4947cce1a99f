#include "unwind/prologue.h"

#define MOVES_MAX 8
#define WORD 8

#define PUSH_RBX 0x53
#define PUSH_RBP 0x55

/* One instruction of a prologue, with the one that undoes it. */
struct move {
	uint8_t size;
	uint8_t undo[7];
	struct rule before;
};

struct prologue {
	struct move moves[MOVES_MAX];
	size_t n_moves;
	size_t size;
	struct rule body;
};

/* Decodes `push REGISTER` or `sub $N, %rsp`. Returns how far it lowers rsp, or 0 for other code. */
static uint32_t read_move(const uint8_t *code, size_t left, struct move *ret)
{
	uint32_t distance = 0;

	if (left < sizeof(ret->undo))
		return 0;
	memcpy(ret->undo, code, sizeof(ret->undo));
	ret->size = code[0] == 0x41 ? 2 : 1;
	if ((code[ret->size - 1] & 0xf8) == 0x50) {
		ret->undo[ret->size - 1] += 8;
		return WORD;
	}
	if (code[0] != 0x48 || (code[1] != 0x83 && code[1] != 0x81) || code[2] != 0xec)
		return 0;
	ret->size = code[1] == 0x83 ? 4 : 7;
	ret->undo[2] = 0xc4;
	memcpy(&distance, code + 3, ret->size - 3);
	return distance < (code[1] == 0x83 ? 0x80 : 1 << 24) ? distance : 0;
}

static bool read_prologue(struct bytes code, struct prologue *ret)
{
	*ret = (struct prologue){ .body = rule_after_push(0) };
	while (ret->n_moves < MOVES_MAX) {
		const uint8_t *next = code.next + ret->size;
		struct move *move = &ret->moves[ret->n_moves];
		uint32_t distance = read_move(next, code.left - ret->size, move);

		if (distance == 0)
			break;
		move->before = ret->body;
		ret->body.offset += distance;
		if (*next == PUSH_RBP)
			ret->body.rbp = (struct saved){ -ret->body.offset, SAVED_AT_CFA };
		else if (*next == PUSH_RBX)
			ret->body.rbx = (struct saved){ -ret->body.offset, SAVED_AT_CFA };
		ret->size += move->size;
		ret->n_moves++;
		if (move->size > 2)
			break;
	}

	/* `push %rbp` and `mov %rsp, %rbp` make a frame pointer, which is the better guide. */
	return ret->n_moves > 0 && memcmp(code.next, "\x55\x48\x89\xe5", 4) != 0 &&
	       memcmp(code.next, "\x55\x48\x8b\xec", 4) != 0;
}

/* LLVM pushes rax to keep the stack aligned, and undoes that with any pop, or with an add. */
static size_t match_undo(const struct move *move, const uint8_t *code, size_t left)
{
	if (left >= move->size && memcmp(code, move->undo, move->size) == 0)
		return move->size;
	if (move->size != 1 || move->undo[0] != 0x58)
		return 0;
	if (left >= 4 && memcmp(code, "\x48\x83\xc4\x08", 4) == 0)
		return 4;
	return left >= 1 && code[0] == 0x59;
}

/* A return, perhaps after vzeroupper, or a tail call. Returns its size, or 0. */
static size_t match_leaving(const uint8_t *code, size_t left)
{
	size_t size = left >= 3 && memcmp(code, "\xc5\xf8\x77", 3) == 0 ? 3 : 0;

	if (left > size && code[size] == 0xc3)
		return size + 1;
	if (left > size + 1 && code[size] == 0xff && (code[size + 1] & 0xf8) == 0xe0)
		return size + 2;
	return left > size + 4 && code[size] == 0xe9 ? size + 5 : 0;
}

/* Returns the offset after the epilogue at @at, or 0 if none starts there. @visit may be NULL. */
static size_t run_epilogue(const struct prologue *prologue, struct bytes code, size_t at,
			   rule_visitor *visit, void *context)
{
	size_t size;

	for (size_t i = prologue->n_moves; i-- > 0;) {
		size = match_undo(&prologue->moves[i], code.next + at, code.left - at);
		if (size == 0)
			return 0;
		at += size;
		if (visit)
			visit(at, prologue->moves[i].before, context);
	}
	size = match_leaving(code.next + at, code.left - at);
	if (size > 0 && visit && at + size < code.left)
		visit(at + size, prologue->body, context);
	return size > 0 ? at + size : 0;
}

static size_t find_epilogue(const struct prologue *prologue, struct bytes code, size_t at)
{
	while (at < code.left && !run_epilogue(prologue, code, at, NULL, NULL))
		at++;
	return at;
}

bool prologue_run(struct bytes code, rule_visitor *visit, void *context)
{
	struct prologue prologue;
	size_t at, offset = 0;

	if (code.left == 0 || !read_prologue(code, &prologue))
		return false;
	at = find_epilogue(&prologue, code, prologue.size);
	if (at == code.left)
		return false;

	for (size_t i = 0; i < prologue.n_moves; offset += prologue.moves[i++].size)
		visit(offset, prologue.moves[i].before, context);
	visit(offset, prologue.body, context);
	while (at < code.left)
		at = find_epilogue(&prologue, code,
				   run_epilogue(&prologue, code, at, visit, context));
	return true;
}
