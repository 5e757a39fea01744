/* Copy and reduce commands, the arithmetic that they share with send-reduce, and its query. */
#include <math.h>

#include "arithmetic.h"
#include "suites.h"
#include "support.h"

static void copy_chain(struct test *t)
{
	static const size_t lens[] = { 0, 1, 4097, HUGE_LEN };

	for (size_t i = 0; i < TEST_COUNT(lens); i++) {
		struct test_sched *s = test_sched_open(t, 3);
		char *from = test_alloc_filled(t, lens[i], i);
		char *via = test_alloc(t, lens[i]);
		char *to = test_alloc(t, lens[i] + 2);
		struct fi_context *second = test_sched_copy(s, to + 1, via, lens[i]);
		struct fi_context *in_place = test_sched_copy(s, via, via, lens[i]);

		test_sched_edge(s, test_sched_copy(s, via, from, lens[i]), in_place, 0);
		test_sched_edge(s, in_place, second, 0);
		run_once(s, 0);
		CHECK_FILL(to + 1, lens[i], i);
		CHECK(!to[0] && !to[lens[i] + 1]);
	}
}

static void copy_strided(struct test *t)
{
	static const char src[] = "abcdefghijkl";
	static const struct {
		ptrdiff_t dst_stride, src_start, src_stride;
		size_t len, count;
		const char *want;
	} shapes[] = {
		{ 2, 0, 4, 2, 3, "abefij......" },  /* gather */
		{ 4, 0, 2, 2, 3, "ab..cd..ef.." },  /* scatter */
		{ 3, 9, -3, 3, 4, "jklghidefabc" }, /* reverse */
		{ 2, 1, 0, 1, 5, "b.b.b.b.b..." },  /* repeat */
		{ 1, 0, 1, 1, 0, "............" },
	};
	struct test_sched *s = test_sched_open(t, 1);
	struct fi_context *cmd = test_sched_copy(s, NULL, NULL, 0);
	char dst[sizeof(src) - 1];

	run_once(s, 0);
	for (size_t i = 0; i < TEST_COUNT(shapes); i++) {
		struct fi_sched_strided copy = { dst,
						 shapes[i].dst_stride,
						 src + shapes[i].src_start,
						 shapes[i].src_stride,
						 shapes[i].len,
						 shapes[i].count };

		memset(dst, '.', sizeof(dst));
		CHECK_OK(fi_sched_copy_strided(t->fab.ep, &copy, cmd));
		memset(&copy, 0xff, sizeof(copy));
		CHECK_OK(test_sched_run(s));
		CHECK_BYTES(dst, shapes[i].want, sizeof(dst));
	}
}

static struct test_sched *open_reducer(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 1);

	CHECK_OK(fi_sched_reduce(t->fab.ep, NULL, NULL, NULL, 0, FI_INT8, FI_SUM,
				 test_sched_add(s)));
	run_once(s, 0);
	return s;
}

static void reduce(struct test_sched *s, void *out, const void *left, const void *right, size_t len,
		   enum fi_datatype datatype, enum fi_op op)
{
	CHECK_OK(fi_sched_reduce(s->t->fab.ep, out, left, right, len, datatype, op, s->cmds));
	CHECK_OK(test_sched_run(s));
}

static void reduce_every_type_and_op(struct test *t)
{
	enum {
		COUNT = 131,
		SPACE = COUNT * MAX_NUMBER_SIZE + 8
	};
	struct test_sched *s = open_reducer(t);
	char *left = (char *)test_alloc(t, SPACE) + 1;
	char *right = (char *)test_alloc(t, SPACE) + 3;
	char *outs[] = { (char *)test_alloc(t, SPACE) + 5, left, right };

	for (struct reduction r = { 0 }; reduction_next(&r);) {
		for (size_t i = 0; i < TEST_COUNT(outs); i++) {
			numbers_fill(r.type, left, COUNT, 1);
			numbers_fill(r.type, right, COUNT, 2);
			reduce(s, outs[i], left, right, COUNT * r.type->size, r.type->datatype,
			       r.op);
			check_reduction(&r, outs[i], COUNT, 1, 2);
		}
	}
}

static void reduce_long_buffers(struct test *t)
{
	char *out = test_alloc(t, HUGE_LEN);

	reduce(open_reducer(t), out, test_alloc_filled(t, HUGE_LEN, 1),
	       test_alloc_filled(t, HUGE_LEN, 2), HUGE_LEN, FI_UINT32, FI_SUM);
	check_sum(out, HUGE_LEN, 1, 2);
}

static void min_and_max_keep_nan(struct test *t)
{
	enum {
		COUNT = 75
	};
	struct test_sched *s = open_reducer(t);
	char twos[COUNT * MAX_NUMBER_SIZE], nans[sizeof(twos)], out[2][sizeof(twos)];

	for (struct reduction r = { 0 }; reduction_next(&r);) {
		size_t len = COUNT * r.type->size;

		if (r.type->kind != REAL || (r.op != FI_MIN && r.op != FI_MAX))
			continue;
		for (size_t at = 0; at < len; at += r.type->size) {
			real_store(r.type, twos + at, 2);
			real_store(r.type, nans + at, NAN);
		}
		reduce(s, out[0], twos, nans, len, r.type->datatype, r.op);
		reduce(s, out[1], nans, twos, len, r.type->datatype, r.op);
		for (size_t at = 0; at < len; at += r.type->size)
			CHECK(isnan(real_load(r.type, out[0] + at)) &&
			      isnan(real_load(r.type, out[1] + at)));
	}
}

static void min_and_max_ignore_operand_order(struct test *t)
{
	static const double left[] = { 0.0, -0.0, NAN, -NAN };
	static const double right[] = { -0.0, 0.0, -NAN, NAN };
	struct test_sched *s = open_reducer(t);
	double out[2][TEST_COUNT(left)];

	for (enum fi_op op = FI_MIN; op <= FI_MAX; op++) {
		reduce(s, out[0], left, right, sizeof(left), FI_DOUBLE, op);
		reduce(s, out[1], right, left, sizeof(left), FI_DOUBLE, op);
		CHECK_BYTES(out[0], out[1], sizeof(left));
	}
}

static void query_op(struct test *t)
{
	for (const struct number_type *type = number_types; type < number_types + NUMBER_TYPES;
	     type++) {
		for (enum fi_op op = FI_MIN; op <= FI_MSWAP; op++) {
			bool defined = reduction_is_defined(type, op);
			size_t size = 0;

			CHECK_EQ(fi_sched_query_op(t->fab.ep, type->datatype, op, &size),
				 defined ? 0 : -FI_EOPNOTSUPP);
			CHECK(!defined || size == type->size);
		}
	}
	CHECK_OK(fi_sched_query_op(t->fab.ep, FI_DOUBLE, FI_SUM, NULL));
	CHECK_EQ(fi_sched_query_op(t->fab.ep, FI_VOID, FI_SUM, NULL), -FI_EOPNOTSUPP);
}

static const struct test_case cases[] = {
	TEST_CASE(copy_chain, 1, TEST_QUICK),
	TEST_CASE(copy_strided, 1, TEST_QUICK),
	TEST_CASE(reduce_every_type_and_op, 1, TEST_QUICK),
	TEST_CASE(reduce_long_buffers, 1, 0),
	TEST_CASE(min_and_max_keep_nan, 1, 0),
	TEST_CASE(min_and_max_ignore_operand_order, 1, 0),
	TEST_CASE(query_op, 1, TEST_QUICK),
};

TEST_SUITE(local_suite, cases);
