/* Bad arguments, and the setting.  Each refusal must have its cause in the log. */
#include <stdlib.h>
#include <string.h>

#include <fisched/coll.h>

#include "util/lib/coll/test/arguments.h"

#define RANKS 4
#define SETTING "FI_SCHED_COLL_ALGORITHM"

static void capture_warnings(struct test *t)
{
	(void)t;
	test_log_capture(FI_LOG_WARN);
}

static void check_refused(int ret, int err, const char *cause)
{
	if (ret != -err || test_log_count(cause) != 1)
		FAIL("got %d, where %d was due with \"%s\" in the log", ret, -err, cause);
	test_log_clear();
}

static void bad_layouts(struct test *t)
{
	struct fisched_layout *layout = NULL;

	(void)t;
	check_refused(fisched_layout_create(0, NULL, 0, &layout), FI_EINVAL, "ranks, not 0");
	check_refused(fisched_layout_create(UINT32_MAX, NULL, 0, &layout), FI_E2BIG,
		      "1 to 16777216 ranks");
	check_refused(fisched_layout_create(1, NULL, 4, &layout), FI_EINVAL, "unknown flags 0x4");
	check_refused(fisched_layout_create(1, NULL, 0, NULL), FI_EINVAL, "nowhere");
	CHECK(!layout);
	fisched_layout_free(NULL);
}

static const struct fisched_block eights[RANKS] = { { 0, 8 }, { 8, 8 }, { 16, 8 }, { 24, 8 } };
static const struct fisched_block odd[RANKS] = { { 0, 7 } };
static const struct fisched_block far[RANKS] = { { 0, 8 }, { INT64_MAX, 8 } };
static const struct fisched_block vast[RANKS] = { { 0, 8 }, { 0, 1ULL << 61 }, { 0, 1ULL << 61 } };
static const struct fisched_neighbor stranger = { .rank = RANKS };
static const struct fisched_neighbor self[] = { { 0, 0, { 0, 8 } },
						{ 0, 0, { 0, 4 } },
						{ 0, 1, { 0, 8 } } };

#define TO_SELF(source)                                                                          \
	FISCHED_NEIGHBOR, .destinations = self, .num_destinations = 1, .sources = &self[source], \
			  .num_sources = 1

static const struct {
	int err;
	const char *cause;
	struct fisched_coll coll;
} bad[] = {
	{ FI_EINVAL, "the kind 17", { .kind = FISCHED_NEIGHBOR + 1 } },
	{ FI_EINVAL, "unknown flags", { .kind = FISCHED_BCAST, .flags = 8 } },
	{ FI_EINVAL, "bcast: there is no root 4", { FISCHED_BCAST, .root = RANKS } },
	{ FI_EINVAL, "too long", { FISCHED_BCAST, .len = UINT64_MAX } },
	{ FI_EINVAL, "too long", { FISCHED_ALLTOALL, .len = 1ULL << 61 } },
	{ FI_EINVAL, "too long", { FISCHED_GATHERV, .root = 1, .len = UINT64_MAX } },
	{ FI_EINVAL, "too long", { FISCHED_ALLGATHERV, .out_blocks = vast } },
	{ FI_EINVAL, "too long", { FISCHED_ALLTOALLV, .in_blocks = vast, .out_blocks = eights } },
	{ FI_EINVAL, "out of range", { FISCHED_ALLGATHERV, .out_blocks = far } },
	{ FI_EINVAL, "elements of 8", { FISCHED_SCAN, .datatype = FI_DOUBLE, .len = 12 } },
	{ FI_EINVAL,
	  "elements of 2",
	  { FISCHED_REDUCE_SCATTER, .datatype = FI_INT16, .out_blocks = odd } },
	{ FI_EINVAL, "elements of 0", { FISCHED_ALLREDUCE, FISCHED_COLL_USER_OP, .len = 8 } },
	{ FI_EOPNOTSUPP, "no reduction", { FISCHED_ALLREDUCE, .op = FI_CSWAP } },
	{ FI_EOPNOTSUPP, "no reduction", { FISCHED_ALLREDUCE, .datatype = 18 } },
	{ FI_EINVAL, "out_blocks is NULL", { .kind = FISCHED_GATHERV } },
	{ FI_EINVAL, "out_blocks is NULL", { .kind = FISCHED_REDUCE_SCATTER } },
	{ FI_EINVAL, "in_blocks is NULL", { .kind = FISCHED_SCATTERV } },
	{ FI_EINVAL, "in_blocks is NULL", { FISCHED_ALLTOALLV, .out_blocks = eights } },
	{ FI_EINVAL, "both 9 and 8", { FISCHED_GATHERV, .len = 9, .out_blocks = eights } },
	{ FI_EINVAL,
	  "both 7 and 8",
	  { FISCHED_ALLTOALLV, .in_blocks = odd, .out_blocks = eights } },
	{ FI_EINVAL, "in place", { .kind = FISCHED_NEIGHBOR, .flags = FISCHED_COLL_IN_PLACE } },
	{ FI_EINVAL, "sources is NULL", { FISCHED_NEIGHBOR, .num_sources = 1 } },
	{ FI_EINVAL, "no rank 4", { FISCHED_NEIGHBOR, .sources = &stranger, .num_sources = 1 } },
	{ FI_EINVAL, "do not match", { FISCHED_NEIGHBOR, .sources = self, .num_sources = 1 } },
	{ FI_EINVAL, "do not match", { TO_SELF(2) } },
	{ FI_ETRUNC, "8 bytes do not fit in 4", { TO_SELF(1) } },
};

static void bad_collectives(struct test *t)
{
	struct fisched_coll coll = { .kind = FISCHED_ALLREDUCE, .flags = FISCHED_COLL_ORDERED };
	struct fisched_graph *graph = NULL;
	struct fisched_layout *layout;

	(void)t;
	CHECK_OK(fisched_layout_create(RANKS, NULL, 0, &layout));
	for (size_t i = 0; i < TEST_COUNT(bad); i++)
		check_refused(fisched_coll_build(layout, 0, &bad[i].coll, NULL, &graph), bad[i].err,
			      bad[i].cause);
	check_refused(fisched_coll_build(NULL, 0, &coll, NULL, &graph), FI_EINVAL, "is NULL");
	check_refused(fisched_coll_build(layout, 0, NULL, NULL, &graph), FI_EINVAL, "is NULL");
	check_refused(fisched_coll_build(layout, 0, &coll, NULL, NULL), FI_EINVAL, "nowhere");
	check_refused(fisched_coll_build(layout, RANKS, &coll, NULL, &graph), FI_EINVAL,
		      "no rank 4");
	check_refused(fisched_coll_build(layout, 0, &coll, "bruck", &graph), FI_ENOENT,
		      "\"bruck\"");
	check_refused(fisched_coll_build(layout, 0, &coll, "ring", &graph), FI_EOPNOTSUPP,
		      "ring cannot keep rank order");
	CHECK(!graph);
	CHECK(!fisched_coll_choose(layout, &bad[0].coll));
	CHECK(!fisched_coll_name(bad[0].coll.kind));
	CHECK(!fisched_coll_algorithm(bad[0].coll.kind, 0));
	fisched_layout_free(layout);
}

static bool chooses(const char *setting, enum fisched_coll_kind kind, uint32_t flags,
		    const char *algorithm)
{
	struct fisched_coll coll = { .kind = kind, .flags = flags, .len = 8 };
	struct fisched_layout *layout;
	bool same;

	CHECK_OK(setenv(SETTING, setting, 1));
	CHECK_OK(fisched_layout_create(RANKS, NULL, 0, &layout));
	same = !strcmp(fisched_coll_choose(layout, &coll), algorithm);
	fisched_layout_free(layout);
	return same;
}

static void setting_overrides(struct test *t)
{
	static const char *const spellings[] = {
		"allreduce=ring,bcast=scatter_allgather",
		" AllReduce = RING , Bcast = Scatter-Allgather, \r\n",
		"bcast=scatter_allgather;allreduce=ring",
		"allreduce=flat\tbcast=scatter_allgather allreduce=ring",
	};

	(void)t;
	for (size_t i = 0; i < TEST_COUNT(spellings); i++) {
		CHECK(chooses(spellings[i], FISCHED_ALLREDUCE, 0, "ring"));
		CHECK(chooses(spellings[i], FISCHED_BCAST, 0, "scatter_allgather"));
	}
	CHECK(!chooses("", FISCHED_ALLREDUCE, 0, "ring"));
	CHECK(!chooses("allgather=ring", FISCHED_ALLREDUCE, 0, "ring"));
	CHECK(!chooses("allreduce=ring", FISCHED_ALLREDUCE, FISCHED_COLL_ORDERED, "ring"));
	CHECK(chooses("allreduce=direct", FISCHED_ALLREDUCE, FISCHED_COLL_ORDERED, "direct"));
}

static void bad_settings(struct test *t)
{
	static const char *const settings[][2] = {
		{ "ring", SETTING ": \"ring\" is not collective=algorithm" },
		{ "allreduce:ring", "\"allreduce:ring\" is not" },
		{ "bcast=linear,allreduc=ring",
		  "no collective \"allreduc\", only barrier.*neighbor" },
		{ "=ring", "no collective \"\"" },
		{ "allreduce=", "allreduce has no algorithm \"\"" },
		{ "scan=%s%n", "no algorithm \"%s%n\", only recursive_doubling, pipeline" },
		{ "allreduce=rings", "no algorithm \"rings\"" },
	};
	struct fisched_layout *layout;

	(void)t;
	for (size_t i = 0; i < TEST_COUNT(settings); i++) {
		CHECK_OK(setenv(SETTING, settings[i][0], 1));
		check_refused(fisched_layout_create(RANKS, NULL, 0, &layout), FI_EINVAL,
			      settings[i][1]);
	}
}

#define CASE(function) \
	TEST_CASE(function, 1, TEST_QUICK | TEST_NO_ENDPOINT, .prepare = capture_warnings)

static const struct test_case cases[] = {
	CASE(bad_layouts),
	CASE(bad_collectives),
	CASE(setting_overrides),
	CASE(bad_settings),
};

TEST_SUITE(argument_suite, cases);
