/* Every algorithm of the table on 1 to 17 ranks, run by the machine. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "fabtests/common/basics.h"
#include "util/lib/coll/test/machine.h"

TestSuite(results, .timeout = 300);

/* Unlike cr_assert, it costs nothing when it holds, and these tests check millions of times. */
#define CHECK(c, condition, what)                                            \
	do {                                                                 \
		if (!(condition))                                            \
			cr_assert_fail("%s: %s", model_describe(c), (what)); \
	} while (0)

/* Calls back for each algorithm of the kind, and for the library's own choice, at each size. */
static void walk(enum fisched_coll_kind kind, uint32_t cases, void (*check)(struct model_case *c))
{
	const char *algorithm;
	uint32_t index = 0;

	do {
		algorithm = fisched_coll_algorithm(kind, index++);
		for (uint32_t size = 1; size <= MODEL_MAX_RANKS;
		     size += test_is_quick() && size > 5 ? 5 : 1) {
			for (uint32_t number = 0; number < cases; number++) {
				struct model_case c = model_draw(kind, algorithm, size, number);

				check(&c);
			}
		}
	} while (algorithm);
	cr_assert_gt(index, 1, "%s has no algorithm", fisched_coll_name(kind));
}

/* False if the algorithm is rightly refused. */
static bool build(const struct model_case *c, const struct model_rank *ranks,
		  struct machine *machine)
{
	int expected = model_is_refused(c) ? -FI_EOPNOTSUPP : 0;
	struct fisched_layout *layout;

	CHECK(c, !model_layout(c, &layout), "no layout");
	machine->size = c->size;
	for (uint32_t rank = 0; rank < c->size; rank++) {
		int ret = fisched_coll_build(layout, rank, &ranks[rank].coll, c->algorithm,
					     &machine->graphs[rank]);
		const char *wrong = ret ? NULL : machine_inspect(machine->graphs[rank]);

		CHECK(c, ret == expected, fi_strerror(-ret));
		CHECK(c, !wrong, wrong);
		machine->buffers[rank][FISCHED_INPUT - 1] = ranks[rank].in.base;
		machine->buffers[rank][FISCHED_OUTPUT - 1] = ranks[rank].out.base;
	}
	fisched_layout_free(layout);
	return !expected;
}

static void init(const struct model_case *c, struct model_rank *ranks)
{
	for (uint32_t rank = 0; rank < c->size; rank++)
		model_rank_init(&ranks[rank], c, rank);
}

static void release(const struct model_case *c, struct model_rank *ranks, struct machine *machine)
{
	for (uint32_t rank = 0; rank < c->size; rank++) {
		fisched_graph_free(machine->graphs[rank]);
		model_rank_free(&ranks[rank]);
	}
}

/* Even writing the bytes that are there already would fault on a constant. */
static bool writes_output(const struct fisched_graph *graph)
{
	struct fisched_op op;

	for (uint32_t i = 0; i < fisched_graph_num_ops(graph); i++)
		if (!fisched_graph_get_op(graph, i, &op) && op.dst.buffer == FISCHED_OUTPUT)
			return true;
	return false;
}

static bool gets_nothing(const struct model_case *c, uint32_t rank)
{
	if (c->kind == FISCHED_REDUCE_TO_ROOT || c->kind == FISCHED_GATHER ||
	    c->kind == FISCHED_GATHERV)
		return rank != c->root;
	return (c->kind == FISCHED_BCAST && rank == c->root) ||
	       (c->kind == FISCHED_EXSCAN && !rank);
}

static void check_result(struct model_case *c)
{
	struct machine machine = { .reduce = model_reduce, .reduce_arg = c };
	struct model_rank ranks[MODEL_MAX_RANKS];

	init(c, ranks);
	if (build(c, ranks, &machine)) {
		CHECK(c, !machine_run(&machine, c->seed), "it hangs");
		for (uint32_t rank = 0; rank < c->size; rank++) {
			const char *wrong = model_check(&ranks[rank]);

			CHECK(c, !wrong, wrong);
			CHECK(c, !gets_nothing(c, rank) || !writes_output(machine.graphs[rank]),
			      "a rank that gets nothing writes its output");
		}
	}
	release(c, ranks, &machine);
}

Test(results, equal_the_serial_reference)
{
	for (enum fisched_coll_kind kind = 0; fisched_coll_name(kind); kind++)
		walk(kind, test_is_quick() ? 9 : 72, check_result);
}

static void check_every_root(struct model_case *c)
{
	c->count = 19;
	for (c->root = 0; c->root < c->size; c->root++)
		check_result(c);
}

Test(results, for_every_root)
{
	for (enum fisched_coll_kind kind = FISCHED_BCAST; kind <= FISCHED_SCATTERV; kind++)
		if (kind != FISCHED_ALLREDUCE)
			walk(kind, test_is_quick() ? 1 : 9, check_every_root);
}

/* Several segments, and the other rows of the table of choices, also within two-level forms. */
static void check_long(struct model_case *c)
{
	bool depends = !c->algorithm || strstr(c->algorithm, "pipeline") ||
		       strstr(c->algorithm, "two_level");

	if (!depends || (c->size != 4 && (test_is_quick() || c->size != 11)))
		return;
	c->count = (model_has_blocks(c) ? 33001 : 270001) / model_element(c);
	check_result(c);
}

Test(results, of_long_vectors)
{
	for (enum fisched_coll_kind kind = FISCHED_BCAST; fisched_coll_name(kind); kind++)
		walk(kind, test_is_quick() ? 2 : 9, check_long);
}

static void check_barrier(struct model_case *c)
{
	struct machine machine = { 0 };
	struct model_rank ranks[MODEL_MAX_RANKS];

	init(c, ranks);
	build(c, ranks, &machine);
	for (uint32_t late = 0; c->size > 1 && late < c->size; late++) {
		machine.absent = 1U << late;
		CHECK(c, machine_run(&machine, c->seed) == (1U << c->size) - 1,
		      "a rank leaves early");
	}
	release(c, ranks, &machine);
}

Test(results, nobody_leaves_a_barrier_before_all_have_come)
{
	walk(FISCHED_BARRIER, test_is_quick() ? 2 : 20, check_barrier);
}

static uint64_t output_end(const struct fisched_graph *graph)
{
	struct fisched_buffer_info info = { 0 };

	fisched_graph_get_buffer(graph, FISCHED_OUTPUT, &info);
	return info.end;
}

/* With every length and offset scaled past 32 bits, the messages must still match. */
static void check_huge(struct model_case *c)
{
	const int64_t scale = (INT64_C(1) << 32) + 1;
	struct machine small = { 0 }, huge = { 0 };
	struct model_rank ranks[MODEL_MAX_RANKS];

	if (c->size % 4 != 2)
		return;
	c->count = 19;
	init(c, ranks);
	build(c, ranks, &small);
	for (struct model_rank *r = ranks; r < ranks + c->size; r++) {
		r->coll.len *= scale;
		for (uint32_t i = 0; i < c->size; i++) {
			r->in_blocks[i].offset *= scale;
			r->in_blocks[i].len *= scale;
			r->out_blocks[i].offset *= scale;
			r->out_blocks[i].len *= scale;
		}
	}
	build(c, ranks, &huge);
	CHECK(c, !machine_run(&huge, c->seed), "it hangs");
	for (uint32_t rank = 0; rank < c->size; rank++) {
		CHECK(c, output_end(huge.graphs[rank]) == output_end(small.graphs[rank]) * scale,
		      "the output has the wrong length");
		fisched_graph_free(small.graphs[rank]);
	}
	release(c, ranks, &huge);
}

Test(results, of_lengths_beyond_32_bits)
{
	for (enum fisched_coll_kind kind = FISCHED_BCAST; kind < FISCHED_NEIGHBOR; kind++)
		walk(kind, 1, check_huge);
}

#define DOUBLES 19

static int add_doubles(void *arg, void *out, const void *left, const void *right, size_t len)
{
	(void)arg;
	for (size_t i = 0; i < len / sizeof(double); i++)
		((double *)out)[i] = ((const double *)left)[i] + ((const double *)right)[i];
	return 0;
}

/* A user's op that claims to commute, but whose rounding shows which operand was which. */
static int add_unevenly(void *arg, void *out, const void *left, const void *right, size_t len)
{
	(void)arg;
	for (size_t i = 0; i < len / sizeof(double); i++)
		((double *)out)[i] = ((const double *)left)[i] + 1.5 * ((const double *)right)[i];
	return 0;
}

static void run_doubles(const struct model_case *c, struct machine *machine,
			const struct model_rank *ranks, uint64_t seed)
{
	static const double values[] = { 1e16, 1, -1e16, 1 };

	for (uint32_t rank = 0; rank < c->size; rank++) {
		for (uint32_t i = 0; i < DOUBLES; i++) {
			((double *)ranks[rank].in.base)[i] = values[(rank + i) % 4];
			((double *)ranks[rank].out.base)[i] = values[(rank + i) % 4];
		}
	}
	CHECK(c, !machine_run(machine, seed), "it hangs");
}

static void check_bits(struct model_case *c)
{
	struct machine machine = { .reduce = c->op == MODEL_SUM ? add_doubles : add_unevenly };
	struct model_rank ranks[MODEL_MAX_RANKS];
	uint8_t first[DOUBLES * sizeof(double)];
	bool built;

	c->count = 2 * DOUBLES;
	init(c, ranks);
	for (uint32_t rank = 0; rank < c->size; rank++) {
		ranks[rank].coll.datatype = FI_DOUBLE;
		ranks[rank].coll.element = sizeof(double);
		ranks[rank].coll.len = sizeof(first);
	}
	built = build(c, ranks, &machine);
	for (uint64_t run = 0; built && run < 4; run++) {
		run_doubles(c, &machine, ranks, c->seed + run);
		for (uint32_t rank = 0; rank < c->size; rank++) {
			if (!run && !rank)
				memcpy(first, ranks[0].out.base, sizeof(first));
			CHECK(c, !memcmp(first, ranks[rank].out.base, sizeof(first)),
			      "the bits differ");
		}
	}
	release(c, ranks, &machine);
}

Test(results, have_the_same_bits_on_every_rank_and_in_every_run)
{
	walk(FISCHED_ALLREDUCE, test_is_quick() ? 6 : 18, check_bits);
}
