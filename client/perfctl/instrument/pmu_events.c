#include "perfctl/instrument/pmu_events.h"

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>

/* The library is loaded on demand, as relocating its tables would slow every other command. */
struct libpfm {
	__typeof__(pfm_get_pmu_info) *get_pmu_info;
	__typeof__(pfm_get_event_info) *get_event_info;
	__typeof__(pfm_get_event_next) *get_event_next;
	__typeof__(pfm_get_event_attr_info) *get_event_attr_info;
	__typeof__(pfm_get_os_event_encoding) *get_os_event_encoding;
};

struct walk {
	struct libpfm pfm;
	pfm_pmu_info_t pmu;
	void (*visit)(const struct pmu_event *event, void *context);
	void *context;
};

static bool libpfm_load(struct libpfm *pfm)
{
	void *library = dlopen("libpfm.so.4", RTLD_NOW);
	__typeof__(pfm_initialize) *initialize = library ? dlsym(library, "pfm_initialize") : NULL;

	/* Lets it encode the events of other machines' PMUs. */
	if (!initialize || setenv("LIBPFM_ENCODE_INACTIVE", "1", 1) < 0)
		return false;
	*pfm = (struct libpfm){
		dlsym(library, "pfm_get_pmu_info"),
		dlsym(library, "pfm_get_event_info"),
		dlsym(library, "pfm_get_event_next"),
		dlsym(library, "pfm_get_event_attr_info"),
		dlsym(library, "pfm_get_os_event_encoding"),
	};
	return initialize() == PFM_SUCCESS;
}

static bool get_core_pmu(const struct libpfm *pfm, pfm_pmu_t id, pfm_pmu_info_t *ret)
{
	*ret = (pfm_pmu_info_t){ .size = sizeof(*ret) };
	return pfm->get_pmu_info(id, ret) == PFM_SUCCESS && ret->type == PFM_PMU_TYPE_CORE;
}

static void visit_encoded(const struct walk *walk, const char *name, const char *mask,
			  const char *description)
{
	struct perf_event_attr attr = {};
	pfm_perf_encode_arg_t encoding = { .attr = &attr, .size = sizeof(encoding) };
	char full_name[256];
	struct pmu_event event = {
		.pmu = walk->pmu.name,
		.name = full_name + strlen(walk->pmu.name) + strlen("::"),
		.description = description,
		.is_local = walk->pmu.is_present,
	};

	snprintf(full_name, sizeof(full_name), "%s::%s%s%s", walk->pmu.name, name, mask ? ":" : "",
		 mask ?: "");
	if (walk->pfm.get_os_event_encoding(full_name, PFM_PLM3, PFM_OS_PERF_EVENT, &encoding) !=
		    PFM_SUCCESS ||
	    attr.config1 != 0)
		return;
	event.raw_code = attr.config;
	walk->visit(&event, walk->context);
}

static void visit_event(const struct walk *walk, int index)
{
	pfm_event_info_t info = { .size = sizeof(info) };
	bool has_masks = false;

	if (walk->pfm.get_event_info(index, PFM_OS_NONE, &info) != PFM_SUCCESS)
		return;
	for (int i = 0; i < info.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (walk->pfm.get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
		    mask.type == PFM_ATTR_UMASK) {
			has_masks = true;
			visit_encoded(walk, info.name, mask.name, mask.desc);
		}
	}
	if (!has_masks)
		visit_encoded(walk, info.name, NULL, info.desc);
}

int pmu_events_visit(const char *pmu, void (*visit)(const struct pmu_event *event, void *context),
		     void *context)
{
	struct walk walk = { .visit = visit, .context = context };
	int n_matched = 0;

	if (!libpfm_load(&walk.pfm))
		return -ELIBACC;
	for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
		if (!get_core_pmu(&walk.pfm, id, &walk.pmu) ||
		    (pmu ? strcasecmp(pmu, walk.pmu.name) != 0 : !walk.pmu.is_present))
			continue;
		n_matched++;
		for (int i = walk.pmu.first_event; i >= 0; i = walk.pfm.get_event_next(i))
			visit_event(&walk, i);
	}
	return n_matched;
}

void pmu_events_print_pmus(FILE *file)
{
	struct libpfm pfm;
	pfm_pmu_info_t pmu;

	if (!libpfm_load(&pfm))
		return;
	fputs("libpfm4 knows:", file);
	for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++)
		if (get_core_pmu(&pfm, id, &pmu))
			fprintf(file, " %s", pmu.name);
	fputc('\n', file);
}
