#include "perfctl/output/mix.h"

#include <math.h>

const struct mix_type mix_types[] = {
	{ "COND", "conditional jump", MIX_COND },
	{ "UNCOND", "direct jump", MIX_JUMP },
	{ "IND", "indirect jump", MIX_IND },
	{ "CALL", "direct call", MIX_CALL },
	{ "IND_CALL", "indirect call", MIX_IND },
	{ "RET", "return", MIX_RET },
	{ "SYSCALL", "system call", MIX_OTHER },
	{ "SYSRET", "return from a system call", MIX_OTHER },
	{ "COND_CALL", "conditional call", MIX_CALL },
	{ "COND_RET", "conditional return", MIX_RET },
	{ "ERET", "return from an exception", MIX_OTHER },
	{ "IRQ", "interrupt", MIX_OTHER },
	{ "SERROR", "system error", MIX_OTHER },
	{ "NO_TX", "not in a transaction", MIX_OTHER },
	{ "FAULT_ALGN", "alignment fault", MIX_OTHER },
	{ "FAULT_DATA", "data fault", MIX_OTHER },
	{ "FAULT_INST", "instruction fault", MIX_OTHER },
	{ "ARCH_1", "the architecture's own", MIX_OTHER },
	{ "ARCH_2", "the architecture's own", MIX_OTHER },
	{ "ARCH_3", "the architecture's own", MIX_OTHER },
	{ "ARCH_4", "the architecture's own", MIX_OTHER },
	{ "ARCH_5", "the architecture's own", MIX_OTHER },
	{ "ARM64_FIQ", "fast interrupt", MIX_OTHER },
	{ "ARM64_DEBUG_HALT", "debug halt", MIX_OTHER },
	{ "ARM64_DEBUG_EXIT", "debug exit", MIX_OTHER },
	{ "ARM64_DEBUG_INST", "instruction debug", MIX_OTHER },
	{ "ARM64_DEBUG_DATA", "data debug", MIX_OTHER },
	{ 0 },
};

bool mix_is_measured(json_object *branches)
{
	return field_u64(branches, "total") > 0 || field_get(branches, "cond_not_taken") ||
	       field_get(branches, "mispredicted");
}

double mix_typed(json_object *branches)
{
	return field_number(branches, "total") - field_number(branches, "unknown");
}

double mix_type_count(json_object *branches, const struct mix_type *type)
{
	return field_u64(field_get(branches, "types"), type->name);
}

double mix_class_count(json_object *branches, enum mix_class class)
{
	double count = 0;

	for (const struct mix_type *type = mix_types; type->name; type++)
		if (type->class == class)
			count += mix_type_count(branches, type);
	return count;
}

void mix_divide(json_object *branches, int width, int ret_cells[N_MIX_CLASSES])
{
	double typed = mix_typed(branches), sum = 0;
	int start = 0;

	/* Rounding the boundaries, not the lengths, keeps the bar's width exact. */
	for (int i = 0; i < N_MIX_CLASSES; i++) {
		sum += mix_class_count(branches, i);
		ret_cells[i] = typed > 0 ? (int)lround(width * MIN(sum / typed, 1)) - start : 0;
		start += ret_cells[i];
	}
}

static void print_perf_line(FILE *file, const char *label, double count, double typed)
{
	if (count > 0)
		fprintf(file, "%8s: %5.1f%%\n", label, 100 * count / typed);
}

void mix_print_perf(FILE *file, json_object *branches)
{
	static const char *const subsets[][2] = {
		{ "COND_FWD", "cond_fwd" },
		{ "COND_BWD", "cond_bwd" },
		{ "CROSS_4K", "cross_4k" },
		{ "CROSS_2M", "cross_2m" },
	};
	double typed = mix_typed(branches);

	fputs("#\n# Branch Statistics:\n#\n", file);
	for (size_t i = 0; i < ARRAY_SIZE(subsets); i++)
		print_perf_line(file, subsets[i][0], field_number(branches, subsets[i][1]), typed);
	for (const struct mix_type *type = mix_types; type->name; type++)
		print_perf_line(file, type->name, mix_type_count(branches, type), typed);
}
