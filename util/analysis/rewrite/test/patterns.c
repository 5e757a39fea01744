/* Naive forms of every collective are rewritten: alone, in a crowd, with a mistake, and at random.
 */
#include "fabtests/common/basics.h"
#include "util/analysis/detect/test/scene.h"
#include "util/analysis/rewrite/test/support.h"

TestSuite(patterns, .timeout = 240);

Test(patterns, on_a_subset_through_a_proxy_among_other_traffic)
{
	foreach_kind (kind) {
		for (unsigned int form = 0; form < 8; form++) {
			struct scene scene = { .random = form, .noise = form & 1 ? 20 : 0 };
			struct pattern pattern = on_all(kind, 5);
			struct fisched_job *job;

			memcpy(pattern.ranks, (uint32_t[]){ 1, 2, 3, 6, 8 }, 5 * sizeof(uint32_t));
			pattern.in_place = form & 2;
			/* One that passes signals on takes part in the barrier. */
			pattern.proxy = form & 4 && kind != FISCHED_BARRIER ? 4 : JOB_NONE;
			job = alone(scene, 10, &pattern);
			cr_expect(has_line(detected(job), kind, " members=1-3,6,8\n"),
				  "%s, form %u: %s", fisched_coll_name(kind), form, detected(job));
			optimize_soundly(job, 0, NULL, NULL);
			fisched_job_free(job);
		}
	}
}

static void expect_miss(enum fisched_coll_kind kind, enum slip slip, int which)
{
	struct pattern pattern = on_all(kind, 6);
	struct scene scene = { .slip = slip, .slip_in = which };
	struct fisched_job *job = alone(scene, 6, &pattern);

	cr_expect(!has_line(detected(job), kind, " ranks=6"), "%s, slip %d at %d: %s",
		  fisched_coll_name(kind), slip, which, detected(job));
	optimize_soundly(job, 0, NULL, NULL);
	fisched_job_free(job);
}

Test(patterns, a_near_miss_is_not_the_whole)
{
	static const enum fisched_coll_kind swapped[] = {
		FISCHED_GATHER,
		FISCHED_SCATTER,
		FISCHED_ALLGATHER,
		FISCHED_ALLTOALL,
		FISCHED_REDUCE_SCATTER_BLOCK,
	};

	for (int which = 0; which < 4; which++) {
		foreach_kind (kind) {
			bool reduces = kind == FISCHED_REDUCE_TO_ROOT ||
				       kind == FISCHED_ALLREDUCE ||
				       kind >= FISCHED_REDUCE_SCATTER_BLOCK;

			/* Without one block, an alltoallv is still one. */
			if (kind != FISCHED_ALLTOALLV)
				expect_miss(kind, SLIP_DROP, which);
			if (reduces)
				expect_miss(kind, SLIP_TWICE, which);
		}
		expect_miss(FISCHED_BCAST, SLIP_SHIFT, which);
		expect_miss(FISCHED_ALLGATHER, SLIP_SHIFT, which);
		expect_miss(FISCHED_ALLREDUCE, SLIP_SHIFT, 5 + which);
		expect_miss(FISCHED_ALLREDUCE, SLIP_DROP, 5 + which);
		expect_miss(FISCHED_REDUCE_SCATTER_BLOCK, SLIP_DROP, 6 + which);
		expect_miss(FISCHED_BARRIER, SLIP_DROP, 5 + which);
	}
	for (size_t i = 0; i < countof(swapped); i++)
		expect_miss(swapped[i], SLIP_SWAP, 0);
}

Test(patterns, each_is_replaced_where_it_is_slow)
{
	foreach_kind (kind) {
		for (int in_place = 0; in_place < 2; in_place++) {
			struct pattern pattern = on_all(kind, 16);
			struct fisched_job *job, *new;
			const char *notes;

			pattern.in_place = in_place;
			pattern.proxy = 5;
			job = alone((struct scene){ .serial = true }, 16, &pattern);
			cr_expect_eq(optimize_soundly(job, 0, &notes, &new), 1, "%s", notes);
			cr_expect_lt(simulated(new), simulated(job), "%s", notes);
			cr_expect(has_line(detected(new), kind, " ranks=16"), "%s", notes);
			cr_expect_eq(optimize_soundly(new, 0, &notes, NULL), 0, "again: %s", notes);
			fisched_job_free(new);
			fisched_job_free(job);
		}
	}
}

Test(patterns, floating_point_needs_consent)
{
	struct pattern pattern = on_all(FISCHED_ALLREDUCE, 16);
	struct fisched_job *job;
	const char *notes;

	pattern.datatype = FI_DOUBLE;
	job = alone((struct scene){ 0 }, 16, &pattern);
	cr_expect_eq(optimize_soundly(job, 0, &notes, NULL), 0);
	cr_expect(strstr(notes, "needs consent"), "%s", notes);
	cr_expect_eq(optimize_soundly(job, JOB_REORDER, NULL, NULL), 1);
	fisched_job_free(job);
}

static void add_random_pattern(struct scene *scene)
{
	static const char *const buffers[] = { "a", "b", "c", "d", "e", "f", "g", "h" };
	struct pattern pattern = on_all(scene_random(scene, FISCHED_NEIGHBOR), 0);
	uint32_t ranks = scene->job->num_ranks, in = scene_random(scene, 8);
	bool subset = scene_random(scene, 2);

	for (uint32_t rank = 0; rank < ranks; rank++) {
		if (!subset || scene_random(scene, 4) || rank + 2 >= ranks)
			pattern.ranks[pattern.count++] = rank;
	}
	pattern.root = scene_random(scene, pattern.count);
	pattern.proxy = scene_random(scene, 3) ? JOB_NONE : scene_random(scene, ranks);
	pattern.in = buffers[in];
	pattern.out = buffers[(in + 1 + scene_random(scene, 7)) % 8];
	pattern.len = 8 + 8 * scene_random(scene, 2);
	pattern.in_place = scene_random(scene, 2);
	scene->slip = scene_random(scene, 5) ? SLIP_NONE : scene_random(scene, SLIP_SHIFT + 1);
	scene->slip_in = (int)scene_random(scene, pattern.count);
	scene_add(scene, &pattern);
}

Test(patterns, optimize_keeps_every_byte_of_random_schedules)
{
	unsigned int seeds = test_is_quick() ? 100 : 1000, rewritten = 0;

	for (unsigned int seed = 0; seed < seeds; seed++) {
		struct scene scene = { .random = seed };
		struct fisched_job *job;

		scene.serial = scene_random(&scene, 2);
		scene.noise = 10 * scene_random(&scene, 3);
		scene.tangled = scene_random(&scene, 2);
		scene_begin(&scene, 2 + scene_random(&scene, 19));
		for (uint32_t count = 1 + scene_random(&scene, 3); count; count--) {
			add_random_pattern(&scene);
			scene_add_noise(&scene);
		}
		job = scene_end(&scene);
		rewritten += optimize_soundly(job, 0, NULL, NULL) > 0;
		fisched_job_free(job);
	}
	cr_log_info("%u of %u schedules were rewritten", rewritten, seeds);
	cr_expect_geq(3 * rewritten, seeds);
}
