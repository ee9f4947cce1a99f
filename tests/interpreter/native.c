#include "native.h"

#include <err.h>
#include <stddef.h>

#include "x86/cpu_features.h"
#include "x86/interpreter.h"

static struct host *host_of(const struct machine *m)
{
	return (struct host *)(uintptr_t)m->host;
}

INLINE __u64 host_page(struct machine *m, __u64 address)
{
	return host_of(m)->page(host_of(m), address);
}

INLINE bool host_read(struct machine *m, __u64 at, __u64 address, __u64 entry)
{
	return host_of(m)->read(host_of(m), cell(m, at), address);
}

struct machine *native_new(struct host *host)
{
	struct machine *m = aligned_alloc(_Alignof(struct machine), sizeof(*m));

	if (!m)
		err(EXIT_FAILURE, "aligned_alloc");
	memset(m, 0, sizeof(*m));
	m->host = (uintptr_t)host;
	m->address_bits = 47;
	m->missing_features = cpu_missing_features();
	return m;
}

unsigned long long *general_register(struct user_regs_struct *regs, unsigned int number)
{
	unsigned long long *const registers[] = {
		&regs->rax, &regs->rcx, &regs->rdx, &regs->rbx, &regs->rsp, &regs->rbp,
		&regs->rsi, &regs->rdi, &regs->r8,  &regs->r9,	&regs->r10, &regs->r11,
		&regs->r12, &regs->r13, &regs->r14, &regs->r15,
	};

	return registers[number];
}

void native_start(struct machine *m, const struct user_regs_struct *regs)
{
	struct user_regs_struct copy = *regs;

	machine_reset(m, regs->rip, regs->eflags);
	for (unsigned int i = 0; i < 16; i++)
		put_word(m, GENERAL_AT(i), known(*general_register(&copy, i)));
	put_word(m, FS_BASE_AT, known(regs->fs_base));
	put_word(m, GS_BASE_AT, known(regs->gs_base));
}

int native_decode(struct machine *m, struct instruction *ret)
{
	return decode(m, ret);
}

int native_step(struct machine *m)
{
	return step(m);
}

void native_run(struct machine *m, unsigned int budget)
{
	run_window(m, budget);
}
