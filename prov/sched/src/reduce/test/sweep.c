/* Every kernel of every instruction set that this processor has, against the reference. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <criterion/criterion.h>

#include "reduce/isa.h"
#include "reference.h"

TestSuite(reduce_sweep, .timeout = 120);

/* Several of the widest vectors, and a tail, even of one-byte elements. */
#define COUNT 1021
#define MAX_LEN (COUNT * SCHED_MAX_ELEMENT)
#define LINE 64
#define UNTOUCHED 0xa5

struct trial {
	const char *isa;
	sched_reduce_fn kernel;
	unsigned int datatype, op;
	size_t size, len;
	unsigned char left[MAX_LEN], right[MAX_LEN], expected[MAX_LEN];
};

static void for_each_isa(struct trial *trial, void (*check)(const struct trial *))
{
	const struct sched_reduce_table *tables[SCHED_REDUCE_MAX_ISAS];
	size_t num_tables = sched_reduce_usable(tables);

	trial->len = COUNT * trial->size;
	for (size_t at = 0; at < trial->len; at += trial->size)
		reference_reduce(trial->datatype, trial->op, trial->expected + at, trial->left + at,
				 trial->right + at);
	for (size_t i = 0; i < num_tables; i++) {
		trial->isa = tables[i]->name;
		trial->kernel = tables[i]->kernel[trial->datatype][trial->op];
		check(trial);
	}
}

static void for_each_kernel(void (*check)(const struct trial *))
{
	static struct trial trial;
	unsigned short seed[3] = { 1, 2, 3 };

	for (trial.datatype = 0; trial.datatype < SCHED_REDUCE_DATATYPES; trial.datatype++) {
		trial.size = reference_size(trial.datatype);
		for (size_t i = 0; i < COUNT; i++) {
			reference_sample(trial.datatype, trial.left + i * trial.size, seed);
			reference_sample(trial.datatype, trial.right + i * trial.size, seed);
		}
		for (trial.op = 0; trial.op < SCHED_REDUCE_OPS; trial.op++)
			if (reference_defines(trial.datatype, trial.op))
				for_each_isa(&trial, check);
	}
}

/* Criterion sends a message for each assertion, passed or not, so these fail instead. */
static void expect_result(const struct trial *trial, const unsigned char *out, size_t len)
{
	size_t at = 0;

	if (memcmp(out, trial->expected, len) == 0)
		return;
	while (out[at] == trial->expected[at])
		at++;
	cr_assert_fail("%s, datatype %u, op %u: element %zu of %zu is wrong", trial->isa,
		       trial->datatype, trial->op, at / trial->size, len / trial->size);
}

static void check_both_orders(const struct trial *trial)
{
	static unsigned char out[MAX_LEN];

	trial->kernel(out, trial->left, trial->right, trial->len);
	expect_result(trial, out, trial->len);
	memset(out, UNTOUCHED, trial->len);
	trial->kernel(out, trial->right, trial->left, trial->len);
	expect_result(trial, out, trial->len);
}

Test(reduce_sweep, gives_the_reference_bits_in_either_order)
{
	for_each_kernel(check_both_orders);
}

static void check_one_at_a_time(const struct trial *trial)
{
	static unsigned char out[MAX_LEN];

	memset(out, UNTOUCHED, trial->len);
	for (size_t at = 0; at < trial->len; at += trial->size)
		trial->kernel(out + at, trial->left + at, trial->right + at, trial->size);
	expect_result(trial, out, trial->len);
}

Test(reduce_sweep, scalar_code_gives_the_same_bits)
{
	for_each_kernel(check_one_at_a_time);
}

static void check_in_place(const struct trial *trial)
{
	static unsigned char out[MAX_LEN], twice[MAX_LEN];

	memcpy(out, trial->left, trial->len);
	trial->kernel(out, out, trial->right, trial->len);
	expect_result(trial, out, trial->len);

	memcpy(out, trial->right, trial->len);
	trial->kernel(out, trial->left, out, trial->len);
	expect_result(trial, out, trial->len);

	memcpy(out, trial->left, trial->len);
	trial->kernel(twice, out, out, trial->len);
	trial->kernel(out, out, out, trial->len);
	cr_assert_arr_eq(out, twice, trial->len, "%s, datatype %u, op %u", trial->isa,
			 trial->datatype, trial->op);
}

Test(reduce_sweep, out_may_equal_either_operand)
{
	for_each_kernel(check_in_place);
}

/* The operands end where their allocations do, so a sanitizer sees a read past them. */
static void check_placed(const struct trial *trial, size_t len, size_t offset)
{
	static _Alignas(LINE) unsigned char out[LINE + MAX_LEN + LINE];
	size_t left_offset = (offset * 3 + 1) % LINE, right_offset = (offset * 5 + 2) % LINE;
	unsigned char *left = malloc(left_offset + len), *right = malloc(right_offset + len);

	if (!left || !right)
		abort();
	memcpy(left + left_offset, trial->left, len);
	memcpy(right + right_offset, trial->right, len);
	memset(out, UNTOUCHED, offset + len + LINE);
	trial->kernel(out + offset, left + left_offset, right + right_offset, len);
	free(left);
	free(right);

	expect_result(trial, out + offset, len);
	for (size_t i = 0; i < offset + LINE; i++)
		if (out[i < offset ? i : i + len] != UNTOUCHED)
			cr_assert_fail("%s, datatype %u, op %u wrote outside its %zu bytes",
				       trial->isa, trial->datatype, trial->op, len);
}

static void check_lengths(const struct trial *trial)
{
	for (size_t count = 0; count <= 2 * LINE + 2; count++)
		check_placed(trial, count * trial->size, count % LINE);
}

Test(reduce_sweep, writes_exactly_its_length)
{
	for_each_kernel(check_lengths);
}

static void check_alignments(const struct trial *trial)
{
	for (size_t offset = 0; offset < LINE; offset++)
		check_placed(trial, trial->len, offset);
}

Test(reduce_sweep, works_at_any_alignment)
{
	for_each_kernel(check_alignments);
}

/* Each of the 65,536 encodings meets a random one, in each op that converts or compares. */
Test(reduce_sweep, handles_every_16_bit_float)
{
	static struct trial trial = { .size = sizeof(uint16_t) };
	unsigned short seed[3] = { 4, 5, 6 };

	for (trial.datatype = FI_SCHED_FLOAT16; trial.datatype <= FI_SCHED_BFLOAT16;
	     trial.datatype++) {
		for (size_t first = 0; first <= UINT16_MAX; first += COUNT) {
			for (size_t i = 0; i < COUNT; i++) {
				uint16_t bits = (uint16_t)(first + i);

				memcpy(trial.left + i * trial.size, &bits, trial.size);
				reference_sample(trial.datatype, trial.right + i * trial.size,
						 seed);
			}
			for (trial.op = FI_MIN; trial.op <= FI_PROD; trial.op++)
				for_each_isa(&trial, check_both_orders);
		}
	}
}

Test(reduce_sweep, has_a_kernel_just_where_c_defines_the_op)
{
	const unsigned int outsiders[] = { FI_VOID, INT_MAX, UINT_MAX };

	sched_reduce_init();
	for (unsigned int datatype = 0; datatype < 32; datatype++)
		for (unsigned int op = 0; op < 32; op++)
			cr_assert_eq(sched_reduce_kernel(datatype, op) != NULL,
				     reference_defines(datatype, op), "datatype %u, op %u",
				     datatype, op);
	for (size_t i = 0; i < sizeof(outsiders) / sizeof(*outsiders); i++) {
		cr_assert(!sched_reduce_kernel(outsiders[i], FI_SUM));
		cr_assert(!sched_reduce_kernel(FI_INT32, outsiders[i]));
	}
}

Test(reduce_sweep, knows_each_element_size)
{
	for (unsigned int datatype = 0; datatype < SCHED_REDUCE_DATATYPES; datatype++) {
		cr_assert_eq(sched_reduce_element_size(datatype), reference_size(datatype));
		cr_assert_eq(SCHED_MAX_ELEMENT % reference_size(datatype), 0);
	}
}

Test(reduce_sweep, chooses_the_best_instruction_set)
{
	const struct sched_reduce_table *tables[SCHED_REDUCE_MAX_ISAS];
	const struct sched_reduce_table *best = tables[sched_reduce_usable(tables) - 1];

	cr_assert_str_eq(sched_reduce_init(), best->name);
	cr_assert(sched_reduce_kernel(FI_DOUBLE, FI_SUM) == best->kernel[FI_DOUBLE][FI_SUM]);
#ifdef HAVE_X86_KERNELS
	cr_assert_eq(best != &sched_reduce_portable, __builtin_cpu_supports("avx2") != 0);
#endif
}
