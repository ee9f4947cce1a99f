/*
 * A kernel module that meets the hazards of interpreting the kernel, one at a time:
 *
 *   echo CASE >/sys/module/test_driver/parameters/run
 *
 * That repeats the case until a signal comes. A right window may show calls of before(), and never
 * one of beyond(): either the CPU does not make that call, or it does so past the hazard, with
 * interrupts off, where no window starts.
 */
#include <asm/irq_regs.h>
#include <linux/module.h>
#include <linux/objtool.h>
#include <linux/pci.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

/* An e1000's registers. */
#define CAUSE_READ 0xc0
#define CAUSE_SET 0xc8
#define LINK_CHANGED 4

#define APIC_ADDRESS 0xfee00000
#define APIC_VERSION 0x30
#define POST_PORT 0x80

static void __iomem *card, *cached_card, *interrupt_controller;
static unsigned long lost, raised, own_cr3;

module_param(lost, ulong, 0644);
module_param(raised, ulong, 0644);

#define MARKER(name) \
	static __attribute__((noipa)) void name(void) \
	{ \
		barrier(); \
	}

MARKER(before)
MARKER(beyond)

#define PAST(hazard) \
	do { \
		local_irq_disable(); \
		hazard; \
		beyond(); \
		local_irq_enable(); \
	} while (0)

static void expect(bool truth)
{
	if (!truth)
		beyond();
}

/* Raises an interrupt cause, and expects it in the register that a read clears. */
static void poll_card(void __iomem *registers)
{
	writel(LINK_CHANGED, registers + CAUSE_SET);
	for (int i = 0; i < 20; i++)
		before();
	lost += !(readl(registers + CAUSE_READ) & LINK_CHANGED);
	raised++;
}

static void device(void)
{
	poll_card(card);
}

static void cached_device(void)
{
	poll_card(cached_card);
}

static void apic_register(void)
{
	PAST(readl(interrupt_controller + APIC_VERSION));
}

static void port(void)
{
	PAST(inb(POST_PORT));
}

static void privileged(void)
{
	PAST(__rdmsr(MSR_EFER));
}

static void address_space(void)
{
	PAST(native_write_cr3(own_cr3));
}

static void stack_switch(void)
{
	static unsigned long other_stack[512];
	unsigned long saved;

	PAST(asm volatile("mov %%rsp, %0; mov %1, %%rsp; mov %0, %%rsp"
			  : "=&r"(saved)
			  : "r"(other_stack + 256)));
}
STACK_FRAME_NON_STANDARD(stack_switch);

/* The sampling interrupt leaves its frames there. */
static void below_stack(void)
{
	PAST(asm volatile("cmpq $0, -1024(%%rsp); jz 1f; nop; 1:" ::: "cc"));
}

static void interrupt_registers(void)
{
	expect(!get_irq_regs());
}

/* None of these may count the sampling interrupt. */
static void nesting(void)
{
	expect(preempt_count() == 0 && rcu_preempt_depth() == 0 && !pagefault_disabled());
	expect(!irqs_disabled());
	preempt_disable();
	rcu_read_lock();
	pagefault_disable();
	before();
	expect(preempt_count() == 1 && rcu_preempt_depth() == 1 &&
	       current->pagefault_disabled == 1);
	pagefault_enable();
	rcu_read_unlock();
	preempt_enable();
	local_irq_disable();
	expect(irqs_disabled());
	local_irq_enable();
}

/* Shaped like the thunks that the kernel makes on some Intel CPUs, which QEMU cannot pose as. */
asm(".pushsection .text.thunk, \"ax\"; .balign 4096; .type lone_jump, @function;"
    "lone_jump: " ANNOTATE_RETPOLINE_SAFE "jmp *%rax; int3; .size lone_jump, . - lone_jump;"
    ".balign 4096, 0xcc; .popsection");

static void run_time_thunk(void)
{
	void (*target)(void) = before;

	asm volatile("call lone_jump" : "+a"(target), ASM_CALL_CONSTRAINT : : "memory");
}

static const struct {
	const char *name;
	void (*attempt)(void);
} cases[] = {
	{ "device", device },
	{ "cached_device", cached_device },
	{ "apic", apic_register },
	{ "port", port },
	{ "privileged", privileged },
	{ "address_space", address_space },
	{ "stack_switch", stack_switch },
	{ "below_stack", below_stack },
	{ "interrupt_registers", interrupt_registers },
	{ "nesting", nesting },
	{ "run_time_thunk", run_time_thunk },
};

static int run(const char *name, const struct kernel_param *parameter)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		if (!sysfs_streq(name, cases[i].name))
			continue;
		own_cr3 = __native_read_cr3();
		while (!signal_pending(current)) {
			before();
			cases[i].attempt();
			cond_resched();
		}
		return 0;
	}
	return -EINVAL;
}

module_param_call(run, run, NULL, NULL, 0200);

/* It is never unloaded. The second mapping of the card is made to look like that of RAM. */
static int __init start(void)
{
	struct pci_dev *e1000 = pci_get_device(PCI_VENDOR_ID_INTEL, 0x100e, NULL);
	unsigned int level;
	pte_t *entry;

	if (!e1000 || pci_enable_device(e1000) < 0)
		return -ENODEV;
	card = pci_iomap(e1000, 0, PAGE_SIZE);
	cached_card = pci_iomap(e1000, 0, PAGE_SIZE);
	interrupt_controller = ioremap(APIC_ADDRESS, PAGE_SIZE);
	if (!card || !cached_card || !interrupt_controller)
		return -ENOMEM;
	entry = lookup_address((unsigned long)cached_card, &level);
	entry->pte &= ~(_PAGE_PCD | _PAGE_PWT);
	return 0;
}

module_init(start);
MODULE_DESCRIPTION("Hazards for perfd's interpreter");
MODULE_LICENSE("Dual MIT/GPL");
