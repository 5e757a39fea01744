/* Which entries the cache gives and evicts.  They need no plans for that. */
#include <stdlib.h>

#include <criterion/criterion.h>

#include "util/lib/group/cache.h"

#define MOST_PLANS 16

static void destroy(struct cached_plan *entry)
{
	free(entry);
}

static struct plan_cache cache = { .most_plans = MOST_PLANS, .destroy = destroy };
static struct group groups[2];
static char buffers[1000];

static void empty_cache(void)
{
	cache_destroy(&cache, cache_evict_group(&cache, NULL));
	cr_assert(!cache.num_plans && !cache.num_bytes);
}

TestSuite(cache, .timeout = 10, .fini = empty_cache);

/* Makes a call as an owner would.  True if that took a build. */
static bool call(int group, uint64_t len, int buffer, size_t footprint)
{
	const struct plan_side in = { .whole.buf = &buffers[buffer] }, out = { 0 };
	const struct plan_args args = { &groups[group], &(struct fisched_coll){ .len = len },
					.in = &in, .out = &out };
	struct cached_plan *entry = cache_take(&cache, &args);
	bool builds = !entry;

	if (builds) {
		entry = calloc(1, sizeof(*entry));
		cr_assert(entry);
		entry->reusable.len = entry->reusable.least_len = entry->reusable.most_len = len;
		cached_plan_file(entry, &cache, &args);
		entry->footprint = footprint;
	}
	entry->reusable.input = in.whole;
	if (cache_put(&cache, entry))
		cache_destroy(&cache, cache_evict_excess(&cache));
	return builds;
}

Test(cache, the_least_recently_used_goes)
{
	for (uint64_t len = 0; len < MOST_PLANS; len++)
		cr_assert(call(0, len, 0, 1));
	cr_assert_not(call(0, 0, 0, 1));
	cr_assert(call(0, MOST_PLANS, 0, 1));
	cr_assert_not(call(0, 0, 0, 1));
	cr_assert(call(0, 1, 0, 1));
}

Test(cache, bytes_are_bounded_and_an_oversized_plan_pushes_nothing_out)
{
	call(0, 1, 0, CACHE_MOST_BYTES / 2);
	call(0, 2, 0, CACHE_MOST_BYTES / 2);
	call(0, 3, 0, CACHE_MOST_BYTES + 1);
	cr_assert_eq(cache.num_plans, 2);
	call(0, 4, 0, 1);
	cr_assert_not(call(0, 2, 0, 0));
	cr_assert(call(0, 1, 0, 0));
}

Test(cache, a_group_takes_only_its_own_plans_along)
{
	for (int i = 0; i < 6; i++)
		cr_assert(call(i % 2, i / 2, 0, 1));
	cache_destroy(&cache, cache_evict_group(&cache, &groups[0]));
	for (int i = 0; i < 6; i++)
		cr_assert_eq(call(i % 2, i / 2, 0, 1), i % 2 == 0);
}

static int builds_in_loop(int places, size_t footprint)
{
	int builds = 0;

	for (int i = 0; i < (int)sizeof(buffers); i++)
		builds += call(0, 8, i % places, footprint);
	return builds;
}

Test(cache, new_buffers_move_one_plan)
{
	cr_assert_eq(builds_in_loop(sizeof(buffers), 1), 1);
}

Test(cache, places_that_come_back_often_get_a_small_plan_each)
{
	/* Two of the places may share a slot for their count. */
	int builds = builds_in_loop(5, 1);

	cr_assert(builds >= 2 && builds <= 5, "%d builds", builds);
}

/* Among so many lengths, some hash to the bucket that the kept plan is in. */
Test(cache, a_kept_plan_is_not_taken_by_another_place)
{
	for (uint64_t len = 1; len <= 16 << CACHE_BUCKET_BITS; len++) {
		int builds = 0;

		for (int i = 1; i < 200; i++)
			builds += call(0, len, i % 2 ? 0 : i, 1);
		cr_assert(builds <= 2, "%d builds for %ju bytes", builds, (uintmax_t)len);
		empty_cache();
	}
}

Test(cache, places_that_come_back_seldom_share_one)
{
	cr_assert_eq(builds_in_loop(40, 1), 1);
}

Test(cache, a_large_plan_is_never_copied)
{
	cr_assert_eq(builds_in_loop(2, 1 << 20), 1);
}
