/* Element i of a rank's input is (rank + 1) * (i + generation), so every sum is exact. */
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "bench.h"

#define PAGE 4096
#define GENERATIONS 1000000
#define PIECE_ROOM 3 /* in blocks */

static int places(const struct bench *b)
{
	enum shape shape = b->operation->shape;

	return shape == SHAPE_TWO_SUMS ? 2 : shape == SHAPE_MANY_SUMS ? MANY_SUMS : 1;
}

static int input_blocks(const struct bench *b)
{
	enum shape shape = b->operation->shape;

	if (shape == SHAPE_PIECES)
		return PIECES * PIECE_ROOM;
	if (shape == SHAPE_SPACED)
		return 2 * b->ranks;
	return shape == SHAPE_ALLTOALL || shape == SHAPE_REDUCE_SCATTER ? b->ranks : places(b);
}

int output_blocks(const struct bench *b)
{
	enum shape shape = b->operation->shape;

	if (shape == SHAPE_NONE || (shape == SHAPE_BCAST && b->root == b->rank))
		return 0;
	if (shape == SHAPE_PIECES)
		return PIECES;
	if (shape == SHAPE_SPACED)
		return 2 * b->ranks;
	return shape == SHAPE_ALLTOALL || shape == SHAPE_ALLGATHER ? b->ranks : 1;
}

/* Pieces lie at uneven distances, and the source has them in another order. */
size_t output_offset(const struct bench *b, int block)
{
	if (b->operation->shape == SHAPE_PIECES)
		block = block * PIECE_ROOM + block % 2;
	else if (places(b) > 1)
		block = (int)(b->calls % places(b));
	return (size_t)block * b->count;
}

size_t source_offset(const struct bench *b, int block)
{
	if (b->operation->shape == SHAPE_PIECES)
		return output_offset(b, block * 37 % PIECES);
	if (places(b) > 1)
		return output_offset(b, block);
	return input_blocks(b) > 1 ? (size_t)b->rank * b->count : 0;
}

static void *allocate(void *old, size_t bytes)
{
	void *memory = aligned_alloc(PAGE, (bytes + PAGE - 1) / PAGE * PAGE);

	free(old);
	if (!memory)
		fail("out of memory for %zu bytes", bytes);
	return memset(memory, 0, bytes);
}

void reserve_buffers(struct bench *b)
{
	size_t need = (size_t)b->count * MAX(input_blocks(b), output_blocks(b));

	if (need > INT_MAX - GENERATIONS)
		fail("a buffer of %zu doubles is too large", need);
	if (need > b->capacity) {
		b->in = allocate(b->in, need * sizeof(double));
		b->out = allocate(b->out, need * sizeof(double));
		b->capacity = need;
	}
	b->counts = allocate(b->counts, 3 * sizeof(int) * b->ranks);
	for (int i = 0; i < b->ranks; i++)
		b->counts[i] = b->count;
}

void write_input(struct bench *b)
{
	int count = b->count * input_blocks(b);
	double factor = b->rank + 1;

	b->generation = b->generation % GENERATIONS + 1;
	for (int i = 0; i < count; i++)
		b->in[i] = factor * (i + b->generation);
}

static void check_range(const struct bench *b, int block, int first, int end)
{
	enum shape shape = b->operation->shape;
	const double *got = b->out + output_offset(b, block);
	int offset = b->generation + (int)source_offset(b, block);
	double factor = block + 1;

	if (shape == SHAPE_SUM || shape == SHAPE_REDUCE_SCATTER || places(b) > 1)
		factor = b->ranks * (b->ranks + 1.0) / 2;
	else if (shape == SHAPE_BCAST)
		factor = b->root + 1;
	else if (shape == SHAPE_SHIFT || shape == SHAPE_PIECES)
		factor = ring_neighbour(b, -1) + 1;

	for (int i = first; i < end; i++) {
		double want = b->operation->expected ? b->operation->expected(b, block, i) :
						       factor * (i + offset);

		if (got[i] != want && !isnan(want))
			fail("wrong result of %s on rank %d: element %d of block %d is %.17g, not "
			     "%.17g",
			     b->operation->name, b->rank, i, block, got[i], want);
	}
}

/* Cheap enough for every call, and another one each time. */
void check_element(const struct bench *b)
{
	int element = b->count ? b->generation % b->count : 0;

	if (b->count && output_blocks(b))
		check_range(b, b->generation % output_blocks(b), element, element + 1);
}

void check_result(const struct bench *b)
{
	for (int block = 0; block < output_blocks(b); block++)
		check_range(b, block, 0, b->count);
}
