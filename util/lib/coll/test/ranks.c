/* Every algorithm on 1 to 17 real ranks, as plans on the provider. */
#include <stdlib.h>

#include <fisched/plan.h>

#include "fabtests/common/transfer.h"
#include "util/lib/coll/test/arguments.h"
#include "util/lib/coll/test/model.h"

/* Some of the job's ranks. */
struct team {
	struct test *t;
	uint32_t first, size, rank;
	uint64_t draws;
	uint64_t collectives; /* so far, which gives each its own tags */
};

static struct fisched_plan *plan_of(struct team *team, struct model_case *c,
				    const struct fisched_coll *coll)
{
	struct fisched_plan_attr attr = {
		.ep = team->t->fab.ep,
		.addrs = team->t->fab.addr + team->first,
		.num_ranks = team->size,
		.reduce = model_reduce,
		.reduce_arg = c,
	};
	struct fisched_layout *layout;
	struct fisched_graph *graph;
	struct fisched_plan *plan;

	CHECK_OK(model_layout(c, &layout));
	CHECK_OK(fisched_coll_build(layout, team->rank, coll, c->algorithm, &graph));
	CHECK_OK(fisched_plan_create(graph, &attr, NULL, 0, &plan));
	CHECK_OK(fi_sched_bind(fisched_plan_sched(plan), &team->t->fab.cq->fid, 0));
	CHECK_OK(fi_sched_set_space(fisched_plan_sched(plan), team->size));
	fisched_graph_free(graph);
	fisched_layout_free(layout);
	team->collectives++;
	return plan;
}

static void run(struct team *team, struct fisched_plan *plan, void *in, void *out)
{
	CHECK_OK(fisched_plan_set_buffers(plan, (void *[]){ in, out }, 2));
	CHECK_OK(fi_sched_run_offset(fisched_plan_sched(plan),
				     team->collectives << FISCHED_COLL_TAG_BITS));
	test_wait(team->t, NULL);
}

/* The second run has the same tags as the first, which other ranks may still be in. */
static void check_result(struct team *team, struct model_case *c)
{
	struct fisched_plan *plan = NULL;

	for (int runs = 0; runs < 2 && !model_is_refused(c); runs++) {
		struct model_rank r;
		const char *wrong;

		model_rank_init(&r, c, team->rank);
		if (!plan)
			plan = plan_of(team, c, &r.coll);
		run(team, plan, r.in.base, r.out.base);
		wrong = model_check(&r);
		if (wrong)
			FAIL("%s: %s", model_describe(c), wrong);
		model_rank_free(&r);
	}
	if (plan)
		CHECK_OK(fisched_plan_close(plan));
}

/* One drawn case, and one that is never refused and on few ranks too long to be buffered. */
static void check_algorithm(struct team *team, enum fisched_coll_kind kind, const char *algorithm)
{
	struct model_case c = model_draw(kind, algorithm, team->size, team->draws++);

	if (!team->t->quick)
		check_result(team, &c);
	c = model_draw(kind, algorithm, team->size, team->draws++);
	if (model_is_refused(&c))
		c.op = MODEL_USER;
	c.count = (team->size <= (team->t->quick ? 2 : 4) ? 300001 : 101) / model_element(&c);
	check_result(team, &c);
}

/* The job splits in two, so that half as many rounds cover every size. */
static void every_algorithm(struct test *t)
{
	for (uint32_t split = 0; split <= (uint32_t)t->size / 2; split++) {
		bool low = (uint32_t)t->rank < split;
		struct team team = { .t = t,
				     .first = low ? 0 : split,
				     .size = low ? split : t->size - split };

		team.rank = t->rank - team.first;
		team.draws = t->seed;
		for (enum fisched_coll_kind kind = 0; fisched_coll_name(kind); kind++)
			for (uint32_t i = 0; fisched_coll_algorithm(kind, i); i++)
				check_algorithm(&team, kind, fisched_coll_algorithm(kind, i));
	}
}

static void same_bits(struct test *t)
{
	static const double values[] = { 1e16, 1, -1e16, 1 };
	struct fisched_coll coll = { FISCHED_ALLREDUCE, .datatype = FI_DOUBLE, .op = FI_SUM,
				     .len = sizeof(values) };
	struct model_case c = { .size = t->size, .hosts = MODEL_CYCLIC };
	struct team team = { .t = t, .size = t->size, .rank = t->rank };
	double mine[4], sum[4], sums[MODEL_MAX_RANKS][4];

	for (int i = 0; i < 4; i++)
		mine[i] = values[(t->rank + i) % 4];
	for (uint32_t i = 0; (c.algorithm = fisched_coll_algorithm(coll.kind, i)); i++) {
		struct fisched_plan *plan = plan_of(&team, &c, &coll);

		run(&team, plan, mine, sum);
		launch_allgather(t->job, sum, sums, sizeof(sum));
		for (int runs = 0; runs < 20; runs++) {
			run(&team, plan, mine, sum);
			CHECK_BYTES(sum, sums[0], sizeof(sum));
		}
		CHECK_OK(fisched_plan_close(plan));
	}
}

static void without_shared_memory(struct test *t)
{
	(void)t;
	CHECK_OK(setenv("FI_OFI_SCHED_SHM", "0", 1));
}

static const struct test_case cases[] = {
	TEST_CASE(every_algorithm, MODEL_MAX_RANKS, 0, .timeout = 300),
	{ .name = "every_algorithm_over_the_core",
	  .run = every_algorithm,
	  .ranks = 5,
	  .flags = TEST_QUICK,
	  .timeout = 300,
	  .prepare = without_shared_memory },
	TEST_CASE(same_bits, 4, TEST_QUICK),
};

static TEST_SUITE(rank_suite, cases);

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = { &argument_suite, &rank_suite, NULL };

	return test_main_suites(argc, argv, suites);
}
