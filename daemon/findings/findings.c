#include "findings/findings.h"

#include "findings/rules.h"

#define SAMPLES_MIN 100
#define FINDINGS_MAX 10

static void finding_deinit(struct finding *finding)
{
	free(finding->text);
	free(finding->command);
	free(finding->next_step);
}

static int compare_costs(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return COMPARE(b->cost_share, a->cost_share) ?: strcmp(a->text, b->text);
}

int findings_init(struct findings *findings, struct profile *profile,
		  const struct selection *selection)
{
	struct subject subject = { findings, profile, selection,
				   .time = (double)profile_time(profile) };

	*findings = (struct findings){};
	if (counts_all_samples(&profile->total) < SAMPLES_MIN)
		return 0;
	subject.failed = branch_list_init(&subject.list, profile, selection->sees_all) < 0;
	if (!subject.failed) {
		find_misses(&subject);
		find_scattered_code(&subject);
		find_overheads(&subject);
	}
	subject.failed |= subject.list.labels.failed;
	branch_list_deinit(&subject.list);
	if (subject.failed)
		return -ENOMEM;

	if (findings->n > 1)
		qsort(findings->items, findings->n, sizeof(*findings->items), compare_costs);
	while (findings->n > FINDINGS_MAX)
		finding_deinit(&findings->items[--findings->n]);
	return 0;
}

void findings_deinit(struct findings *findings)
{
	for (size_t i = 0; i < findings->n; i++)
		finding_deinit(&findings->items[i]);
	free(findings->items);
}
