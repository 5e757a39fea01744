/* Each allocation fails in turn. */
#include <criterion/criterion.h>

#include "prov/sched/test/allocator.h"
#include "util/lib/coll/test/model.h"

TestSuite(memory, .timeout = 120);

static int build(const struct model_case *c, const struct fisched_coll *coll)
{
	struct fisched_layout *layout = NULL;
	struct fisched_graph *graph = NULL;
	int ret = model_layout(c, &layout);

	if (!ret)
		ret = fisched_coll_build(layout, 2, coll, c->algorithm, &graph);
	fisched_graph_free(graph);
	fisched_layout_free(layout);
	return ret;
}

static void fail_each(const struct model_case *c)
{
	struct model_rank r;
	bool failed = true;
	long before;

	model_rank_init(&r, c, 2);
	before = live_allocations();
	for (unsigned int nth = 1; failed; nth++) {
		int ret;

		fail_allocation(nth, false);
		ret = build(c, &r.coll);
		failed = failed_allocations();
		fail_allocation(0, false);
		if (ret != (failed ? -FI_ENOMEM : 0) || live_allocations() != before ||
		    (nth == 1 && !failed))
			cr_assert_fail("%s: got %d at allocation %u", model_describe(c), ret, nth);
	}
	model_rank_free(&r);
}

Test(memory, running_out_is_an_error_and_leaks_nothing)
{
	for (enum fisched_coll_kind kind = 0; fisched_coll_name(kind); kind++) {
		for (uint32_t i = 0; fisched_coll_algorithm(kind, i); i++) {
			struct model_case c =
				model_draw(kind, fisched_coll_algorithm(kind, i), 7, 1);

			c.count = 16;
			c.hosts = MODEL_CYCLIC;
			fail_each(&c);
		}
	}
}
