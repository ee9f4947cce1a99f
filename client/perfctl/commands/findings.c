#include "perfctl/commands/findings.h"

#include <limits.h>

#include "perfctl/output/show.h"
#include "perfctl/selection.h"
#include "perfctl/verbs.h"
#include "protocol.h"

void findings_print(json_object *reply)
{
	json_object *finding;

	for (size_t i = 0; (finding = field_item(reply, "findings", i)); i++) {
		show_paragraph("  *", 4, "%s", field_string(finding, "text") ?: "-");
		if (field_get(finding, "cost_share"))
			show_paragraph("", 4, "Cost: %s%s of the time",
				       field_bool(finding, "estimate") ? "an estimated " : "",
				       show_percent(field_number(finding, "cost_share"), 1).text);
		if (field_string(finding, "source"))
			show_paragraph("", 4, "Where: %s", field_string(finding, "source"));
		show_paragraph("", 4, "Next: %s", field_string(finding, "next_step") ?: "-");
	}
}

static int print_findings(struct invocation *invocation, json_object *reply)
{
	findings_print(reply);
	if (field_length(reply, "findings") == 0)
		cli_note("nothing stands out in what has been sampled");
	return EXIT_SUCCESS;
}

static int run_findings(struct invocation *invocation)
{
	CLEANUP(selection_deinit) struct selection selection = {};

	return selection_init(&selection, invocation, invocation->n_arguments)
		       ?: selection_show(&selection, invocation,
					 (struct call){ .path = PERFD_PATH_FINDINGS },
					 PERFD_PATH_PROCESS_FINDINGS, print_findings);
}

const struct verb verb_findings = {
	.name = "findings",
	.synopsis = "[PID...] [OPTIONS]",
	.summary = "Say what stands out, and what to do about it",
	.examples = "  perfctl findings --unit postgresql --since today\n",
	.options = { SELECTION_OPTIONS },
	.max_arguments = INT_MAX,
	.run = run_findings,
};
