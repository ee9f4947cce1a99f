/* The counts of one function or module by address, for a client that has its instructions. */
#include "api/branches.h"
#include "api/routes.h"
#include "protocol.h"

struct span {
	uint64_t start;
	uint64_t end;
	uint64_t count;
};

/* The code that the request asks about. */
struct subject {
	struct branch_view view;
	const char *function;
	const char *module;
	bool with_kernel;
	struct place place;
	struct span *spans; /* Room for one for each edge. */
	size_t n_spans;
};

static void subject_deinit(struct subject *subject)
{
	branch_view_deinit(&subject->view);
	free(subject->spans);
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end);
}

/* Sorts the spans, and adds up equal ones. */
static void merge_spans(struct subject *subject)
{
	struct span *spans = subject->spans;
	size_t n = 0;

	qsort(spans, subject->n_spans, sizeof(*spans), compare_spans);
	for (size_t i = 0; i < subject->n_spans; i++)
		if (n > 0 && compare_spans(&spans[n - 1], &spans[i]) == 0)
			spans[n - 1].count += spans[i].count;
		else
			spans[n++] = spans[i];
	subject->n_spans = n;
}

static bool is_visible(const struct subject *subject, const struct edge *edge)
{
	return !edge->folded && (subject->with_kernel || !edge_touches_kernel(edge));
}

/* "parse" also finds "parse(char const*)". */
static bool name_matches(const char *name, const char *wanted)
{
	const char *rest = name ? skip_prefix(name, wanted) : NULL;

	return rest && (*rest == '\0' || *rest == '(');
}

/* Makes @place that of the whole module if no function was asked for. */
static bool is_asked_for(const struct subject *subject, struct place *place)
{
	if (!place->function ||
	    (subject->module && !streq(place->function->module ?: "", subject->module)))
		return false;
	if (subject->function)
		return name_matches(place->function->name, subject->function);

	if (!place->code || place->code->start == place->code->end)
		return false;
	place->start = place->code->start;
	place->size = place->code->end - place->code->start;
	return true;
}

/* Where a name stands for code in several places, the busiest is meant. */
static bool find_subject(struct subject *subject)
{
	struct function_index *index = &subject->view.index;
	const struct span *best = NULL;

	for (size_t i = 0; i < process_n_edges(index->process); i++) {
		const struct edge *edge = process_edge(index->process, i);
		struct place place = function_index_from(index, edge);

		if (is_visible(subject, edge) && is_asked_for(subject, &place))
			subject->spans[subject->n_spans++] =
				(struct span){ place.start, place.start + place.size, edge->count };
	}
	merge_spans(subject);
	for (size_t i = 0; i < subject->n_spans; i++)
		if (!best || subject->spans[i].count > best->count)
			best = &subject->spans[i];

	for (size_t i = 0; best && i < process_n_edges(index->process); i++) {
		subject->place = function_index_from(index, process_edge(index->process, i));
		if (is_asked_for(subject, &subject->place) && subject->place.start == best->start)
			return true;
	}
	return false;
}

static bool is_in_range(const struct subject *subject, uint64_t address)
{
	return address - subject->place.start < subject->place.size;
}

static bool is_inside(const struct subject *subject, struct place place)
{
	return is_asked_for(subject, &place) && place.start == subject->place.start &&
	       (!subject->function || place.function == subject->place.function);
}

static void reply_subject(struct request *request, const struct subject *subject)
{
	const struct place *place = &subject->place;
	const struct code *code = place->code;
	bool in_file = code && code->kind == CODE_FILE;
	char hex[BUILD_ID_TEXT_SIZE] = "";
	struct reply *reply = &request->reply;

	if (in_file)
		build_id_format(code->module ? &code->module->build_id : &code->build_id, hex);

	reply_number(reply, "pid", request->process->pid);
	reply_string(reply, "function", subject->function ? place->function->name : NULL);
	reply_string(reply, "module", place->function->module);
	reply_bool(reply, "jit", !in_file && place->function->jit);
	reply_string(reply, "path", in_file ? code->path : NULL);
	reply_string(reply, "build_id", hex[0] ? hex : NULL);
	reply_string(reply, "architecture",
		     request->pipeline->architecture[0] ? request->pipeline->architecture : NULL);
	reply_address(reply, "start", place->start);
	reply_number(reply, "size", place->size);
	if (in_file)
		reply_address(reply, "file_offset", code_file_offset(code, place->start));
	else
		reply_null(reply, "file_offset");
}

/* Lists the addresses of the subject's rows of @kinds, or with 0 the ranges that it ran. */
static void reply_spans(struct reply *reply, struct subject *subject, const char *key,
			unsigned int kinds)
{
	struct function_index *index = &subject->view.index;

	subject->n_spans = 0;
	for (size_t i = 0; i < process_n_edges(index->process); i++) {
		const struct edge *edge = process_edge(index->process, i);
		struct span *span = &subject->spans[subject->n_spans];

		if (!is_visible(subject, edge) ||
		    !is_in_range(subject, kinds ? edge->from : edge->to))
			continue;
		if (kinds) {
			*span = (struct span){ edge->from, 0, edge->count };
			subject->n_spans += (edge->kind & kinds) &&
					    is_inside(subject, function_index_from(index, edge));
		} else if (edge->run) {
			*span = (struct span){ edge->to, edge->to + edge->run - 1, edge->count };
			subject->n_spans += is_in_range(subject, span->end) &&
					    is_inside(subject, function_index_to(index, edge));
		}
	}
	merge_spans(subject);

	reply_begin_list(reply, key);
	for (size_t i = 0; i < subject->n_spans; i++) {
		reply_begin_row(reply);
		reply_address(reply, kinds ? "address" : "start", subject->spans[i].start);
		if (!kinds)
			reply_address(reply, "end", subject->spans[i].end);
		reply_number(reply, "count", subject->spans[i].count);
		reply_end_row(reply);
	}
	reply_end_list(reply);
}

int handle_code(struct request *request)
{
	CLEANUP(subject_deinit)
	struct subject subject = {
		.function = request_text(request, "function"),
		.module = request_text(request, "module"),
		.with_kernel = request_is_privileged(request),
	};
	struct branch_view *view = &subject.view;
	struct reply *reply = &request->reply;
	int r;

	if (!subject.function && !subject.module)
		return request_fail(request, 400, PERFD_ERROR_BAD_REQUEST,
				    "give a function, a module, or both");
	r = branch_view_init(view, request);
	if (r != 0)
		return r;
	subject.spans =
		reallocarray(NULL, process_n_edges(request->process) + 1, sizeof(struct span));
	if (!subject.spans)
		return -ENOMEM;
	if (!find_subject(&subject))
		return request_fail(request, 404, PERFD_ERROR_NO_FUNCTION,
				    "nothing was sampled in %.200s of process %d; "
				    "`perfctl functions %d` lists what was",
				    subject.function ?: subject.module, request->process->pid,
				    request->process->pid);

	reply_subject(request, &subject);
	reply_spans(reply, &subject, "samples", KIND_SAMPLE | KIND_KERNEL_SAMPLE);
	reply_spans(reply, &subject, "ranges", 0);
	if (request->pipeline->stats.measured.not_taken)
		reply_spans(reply, &subject, "not_taken", KIND_NOT_TAKEN);
	else
		reply_null(reply, "not_taken");

	reply_begin_list(reply, "branches");
	for (size_t i = 0; i < view->list.n_branches; i++)
		if (is_in_range(&subject, view->list.branches[i].edge->from) &&
		    is_inside(&subject,
			      function_index_from(&view->index, view->list.branches[i].edge)))
			reply_branch(request, view, &view->list.branches[i]);
	reply_end_list(reply);
	return 0;
}
