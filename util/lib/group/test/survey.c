/* Hosts, and whether their ranks are crowded, from made-up placements and cgroups. */
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <criterion/criterion.h>

#include <fisched/coll.h>

#include "util/lib/group/survey.h"

TestSuite(survey, .timeout = 10);

#define RANKS 4

static uint32_t flags_of(const struct placement placements[RANKS])
{
	struct fisched_location locations[RANKS];
	struct survey survey;

	cr_assert_eq(survey_hosts(placements, sizeof(*placements), RANKS, locations, &survey), 0);
	return survey.flags;
}

Test(survey, hosts_are_numbered_from_zero)
{
	const struct placement placements[] = { { .host = UINT64_MAX },
						{ .host = 7 },
						{ .host = UINT64_MAX, .no_shm = true },
						{ .host = UINT32_MAX } };
	const struct fisched_location expected[RANKS] = {
		{ .host = 0 }, { .host = 1 }, { .host = 0 }, { .host = 2 }
	};
	struct fisched_location locations[RANKS];
	struct survey survey;

	cr_assert_eq(survey_hosts(placements, sizeof(*placements), RANKS, locations, &survey), 0);
	cr_assert_eq(survey.num_hosts, 3);
	cr_assert_eq(survey.flags, FISCHED_LAYOUT_NO_SHM);
	cr_assert_arr_eq(locations, expected, sizeof(locations));
}

Test(survey, crowded_if_a_pool_has_more_ranks_than_cpus)
{
	for (int kind = 0; kind < POOL_KINDS; kind++) {
		struct placement placements[RANKS] = { 0 };

		for (uint32_t rank = 0; rank < RANKS; rank++)
			placements[rank].pools[kind] = (struct cpu_pool){ rank, 1 };
		cr_assert_eq(flags_of(placements), 0, "each has a CPU of its own");
		placements[3].pools[kind].id = 0;
		cr_assert_eq(flags_of(placements), FISCHED_LAYOUT_CROWDED);
		placements[3].host = 1;
		cr_assert_eq(flags_of(placements), FISCHED_LAYOUT_CROWDED, "it is a container");
		placements[3].kernel = 1;
		cr_assert_eq(flags_of(placements), 0, "another kernel has other CPUs");
		for (uint32_t rank = 0; rank < RANKS; rank++)
			placements[rank].pools[kind] = (struct cpu_pool){ 0, 3 };
		cr_assert_eq(flags_of(placements), 0);
		placements[3].kernel = 0;
		cr_assert_eq(flags_of(placements), FISCHED_LAYOUT_CROWDED);
	}
}

Test(survey, crowded_if_affinities_overlap)
{
	struct placement placements[RANKS] = {
		{ .pools[POOL_AFFINITY] = { 1, 1 }, .first_cpu = 4, .end_cpu = 5 },
		{ .pools[POOL_AFFINITY] = { 2, 1 }, .first_cpu = 5, .end_cpu = 6 },
		{ .pools[POOL_AFFINITY] = { 3, 2 }, .first_cpu = 4, .end_cpu = 6 },
		{ .pools[POOL_AFFINITY] = { 3, 2 }, .first_cpu = 4, .end_cpu = 6 },
	};

	cr_assert_eq(flags_of(placements), FISCHED_LAYOUT_CROWDED);
	placements[2].kernel = placements[3].kernel = 1;
	cr_assert_eq(flags_of(placements), 0);
}

static char root[] = "/tmp/fisched_cgroups.XXXXXX";

static void make_root(void)
{
	cr_assert(mkdtemp(root));
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *where)
{
	(void)status, (void)type, (void)where;
	return remove(path);
}

static void remove_root(void)
{
	nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", root, name);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	file = fopen(path, "we");
	cr_assert(file);
	fputs(text, file);
	fclose(file);
}

static struct cpu_pool quota_for(const char *cgroups)
{
	char list[PATH_MAX];

	put("list", cgroups);
	snprintf(list, sizeof(list), "%s/list", root);
	return cgroup_quota(list, root);
}

Test(survey, the_tightest_quota_above_a_cgroup_counts, .init = make_root, .fini = remove_root)
{
	put("job/cpu.max", "250000 100000\n");
	put("job/a/cpu.max", "max 100000\n");
	put("job/b/cpu.max", "800000 100000\n");
	put("job/c/cpu.max", "50000 100000\n");
	cr_assert_eq(quota_for("0::/\n").cpus, 0);
	cr_assert_eq(quota_for("0::/job/a\n").cpus, 3);
	cr_assert_eq(quota_for("0::/job/b\n").cpus, 3);
	cr_assert_eq(quota_for("0::/job/c\n").cpus, 1);
	cr_assert_eq(quota_for("0::/job/a\n").id, quota_for("0::/job/b\n").id);
	cr_assert_neq(quota_for("0::/job/a\n").id, quota_for("0::/job/c\n").id);
}

Test(survey, a_container_has_its_quota_at_the_root, .init = make_root, .fini = remove_root)
{
	put("cpu/cpu.cfs_quota_us", "-1\n");
	put("cpu/cpu.cfs_period_us", "50000\n");
	cr_assert_eq(quota_for("3:cpu,cpuacct:/docker/1f\n").cpus, 0);
	put("cpu/cpu.cfs_quota_us", "200000\n");
	cr_assert_eq(quota_for("4:memory:/\n3:cpu,cpuacct:/docker/1f\n0::/\n").cpus, 4);
	cr_assert_eq(quota_for("3:cpuset:/docker/1f\nnonsense\n").cpus, 0);
}
