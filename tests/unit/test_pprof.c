#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <zlib.h>

#include "made_store.h"
#include "pprof.pb-c.h"
#include "profile/container.h"
#include "profile/frame_name.h"
#include "profile/pprof.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void free_profile(Pprof__Profile **profile)
{
	pprof__profile__free_unpacked(*profile, NULL);
}

static Pprof__Profile *unpack(const struct buffer *file)
{
	static uint8_t plain[1 << 16];
	z_stream stream = { file->bytes, file->size, 0, plain, sizeof(plain) };

	assert_int_equal(inflateInit2(&stream, 16 + MAX_WBITS), Z_OK);
	assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
	inflateEnd(&stream);
	return pprof__profile__unpack(NULL, stream.total_out, plain);
}

/* Two threads of one program are sampled at f1 > f2, the second one twice. */
static Pprof__Profile *write_profile(const struct pprof_options *options)
{
	CLEANUP(made_store_freep) struct made_store *made = made_store_new(NULL, EPOCH_MS);
	CLEANUP(run_unrefp) struct run *run = made_run(7, 0, "server", EPOCH_MS);
	CLEANUP(breakdown_deinit) struct breakdown breakdown = {};
	CLEANUP(query_deinit) struct query query = {};
	CLEANUP(merge_deinit) struct merge merge = {};
	CLEANUP(buffer_deinit) struct buffer file = {};
	const struct selection selection = all_history();
	const struct merge_rules rules = { .parts = WITH_STACKS,
					   .weighs_stacks = true,
					   .project = project_to_labels };

	for (int i = 0; i < 3; i++)
		made_store_count(made, &(struct made_sample){
					       run, EPOCH_MS, i ? "worker" : "boss", { 1, 2 } });
	made_store_advance(made, EPOCH_MS + 2 * MS_PER_S);
	assert_int_equal(query_init(&query, made->store, &selection, WITH_STACKS), 0);
	assert_int_equal(query_merge(&query, rules, &merge), 0);
	assert_int_equal(breakdown_init(&breakdown, &merge), 0);
	assert_int_equal(pprof_write(&breakdown, options, &file), 0);
	return unpack(&file);
}

static const char *name_of(const Pprof__Profile *profile, size_t depth, size_t line)
{
	for (size_t i = 0; i < profile->n_locations; i++) {
		const Pprof__Location *location = profile->locations[i];

		if (location->id == profile->samples[0]->location_ids[depth])
			return profile->strings
				[profile->functions[location->lines[line]->function_id - 1]->name];
	}
	return "";
}

static void test_samples_have_stacks_and_labels(void **state)
{
	CLEANUP(free_profile) Pprof__Profile *profile = write_profile(&(struct pprof_options){});

	assert_int_equal(profile->n_samples, 2);
	assert_string_equal(name_of(profile, 0, 0), "f2");
	assert_string_equal(name_of(profile, 1, 0), "f1");
	for (size_t i = 0; i < 2; i++) {
		const Pprof__Sample *sample = profile->samples[i];

		assert_string_equal(profile->strings[sample->labels[0]->key], "program");
		assert_string_equal(profile->strings[sample->labels[0]->value], "server");
		assert_string_equal(profile->strings[sample->labels[1]->value],
				    sample->values[0] == 2 ? "worker" : "boss");
	}
}

static size_t find_two(void *context, uint64_t location, struct pprof_line *ret)
{
	ret[0] = (struct pprof_line){ "inner", "a.h", 3, 1 };
	ret[1] = (struct pprof_line){ "not the profile's name", "a.c", 12, 10 };
	return 2;
}

static void test_inlined_frames_lie_within_the_profiles_function(void **state)
{
	CLEANUP(free_profile)
	Pprof__Profile *profile = write_profile(&(struct pprof_options){ .find_lines = find_two });

	assert_string_equal(name_of(profile, 0, 0), "inner");
	assert_string_equal(name_of(profile, 0, 1), "f2");
	assert_int_equal(profile->n_functions, 3);
}

static void test_names_are_plain_text(void **state)
{
	char text[] = "a\033[2J\n\xff\xc2\x9b\xc3\xa9\xe2\x80";

	assert_string_equal(frame_name_clean(text), "a?[2J????\xc3\xa9??");
}

static void test_containers_are_found_in_each_runtimes_paths(void **state)
{
	static const char *const paths[] = {
		"/docker/" ID,
		"/system.slice/docker-" ID ".scope",
		"/kubepods.slice/kubepods-pod1_2.slice/cri-containerd-" ID ".scope",
		"/machine.slice/libpod-" ID ".scope/container",
	};
	char id[CONTAINER_ID_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		assert_string_equal(container_of_cgroup(paths[i], id) ?: "", "0123456789ab");
	assert_null(container_of_cgroup("/machine.slice/libpod-conmon-" ID ".scope", id));
	assert_null(container_of_cgroup("/system.slice/nginx.service", id));
	assert_null(container_of_cgroup(NULL, id));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_samples_have_stacks_and_labels),
		cmocka_unit_test(test_inlined_frames_lie_within_the_profiles_function),
		cmocka_unit_test(test_names_are_plain_text),
		cmocka_unit_test(test_containers_are_found_in_each_runtimes_paths),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
