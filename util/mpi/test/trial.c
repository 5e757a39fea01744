#include "trial.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define ROUNDS 3

static const struct predefined_type *type_of(MPI_Datatype handle)
{
	const struct predefined_type *type = predefined_types;

	while (type->handle != handle)
		type++;
	return type;
}

/* Mostly small, but often enough beyond where the algorithms and protocols change. */
static unsigned int choose_length(uint64_t *random)
{
	static const unsigned int limits[] = { 1, 3, 3, 8, 8, 8, 40, 40, 300, 300, 2500, 20000 };

	return test_draw(random, limits[test_draw(random, ARRAY_SIZE(limits))] + 1);
}

static void choose_type_and_op(struct trial *trial)
{
	const MPI_Datatype bases[] = { MPI_CHAR, MPI_UNSIGNED, MPI_DOUBLE };
	struct wishes *chosen = &trial->chosen;
	bool reduces = chosen->collective->traits & REDUCES;
	uint64_t *random = &trial->shared;

	trial->layouts = !chosen->type && test_draw(random, 2);
	trial->layout = test_draw(random, NUM_LAYOUTS);
	trial->commutes = test_draw(random, 2);
	if (trial->layouts)
		chosen->type = type_of(reduces ? MPI_UNSIGNED : bases[test_draw(random, 3)]);
	while (!chosen->type || (reduces && !chosen->type->ops))
		chosen->type = &predefined_types[test_draw(random, num_predefined_types)];
	while (reduces && !trial->layouts && !chosen->op) {
		unsigned int op = test_draw(random, NUM_PREDEFINED_OPS);

		if (chosen->type->ops & 1U << op)
			chosen->op = &predefined_ops[op];
	}
}

#ifndef OPEN_MPI
static bool is_padded(MPI_Datatype type)
{
	int bytes;

	MPI_Type_size(type, &bytes);
	return bytes != extent_of(type);
}
#endif

struct trial *trial_create(MPI_Comm comm, uint64_t seed, struct wishes wishes)
{
	struct trial *trial = allocate(sizeof(*trial));
	uint64_t *random = &trial->shared;
	int topology;

	MPI_Comm_rank(comm, &trial->rank);
	MPI_Comm_size(comm, &trial->size);
	MPI_Topo_test(comm, &topology);
	trial->shared = trial->seed = first_seed + seed;
	trial->own = ~(trial->seed * MAX_RANKS + trial->rank);
	if (!wishes.collective)
		wishes.collective = &collectives[test_draw(random, topology == MPI_UNDEFINED ?
									   NUM_DENSE_COLLECTIVES :
									   NUM_COLLECTIVES)];
	wishes.most_units = wishes.most_units ? 1 + test_draw(random, wishes.most_units) :
						choose_length(random);
	trial->chosen = wishes;
	trial->in_place = wishes.collective->send != NO_BLOCK &&
			  !(wishes.collective->traits & NEIGHBORS) && !test_draw(random, 3);
	choose_type_and_op(trial);
#ifndef OPEN_MPI
	/* MPICH 4.0 loses bytes of a padded pair where a message is cut into fragments. */
	if (is_padded(trial->chosen.type->handle))
		trial->chosen.most_units %= 64;
#endif
	trial_choose_arguments(trial, comm);
	return trial;
}

void trial_free(struct trial *trial)
{
	call_free_handles(&trial->reference);
	call_free_handles(&trial->tested);
	free(trial->send.memory);
	free(trial->send.expected);
	free(trial->recv.memory);
	free(trial->recv.expected);
	free(trial);
}

static void fill(struct trial *trial, struct arena *arena)
{
	size_t extent = extent_of(trial->chosen.type->handle);
	uint32_t bits = test_draw(&trial->own, UINT32_MAX);

	for (size_t at = 0; at + sizeof(bits) <= arena->bytes; at += sizeof(bits)) {
		bits = bits * 1664525 + 1013904223;
		memcpy(arena->memory + at, &bits, sizeof(bits));
	}
	for (size_t at = 0; trial->chosen.op && at < arena->bytes; at += extent)
		trial->chosen.type->set(arena->memory + at, &trial->own);
	memcpy(arena->expected, arena->memory, arena->bytes);
}

static void keep_first_block(struct side *side, enum blocks blocks)
{
	if (blocks < PLACED)
		return;
	side->buf =
		(char *)side->buf + side->displs[0] * (blocks == TYPED ? 1 : extent_of(side->type));
	side->count = side->counts[0];
	side->type = blocks == TYPED ? side->types[0] : side->type;
}

void trial_refill(struct trial *trial)
{
	const struct collective *collective = trial->chosen.collective;
	struct call call = trial->reference;

	fill(trial, &trial->send);
	fill(trial, &trial->recv);
	/* MPICH 4.0 fails on some reductions and alltoalls in place.  The input is the same here.
	 */
	if (call.send.buf == MPI_IN_PLACE && collective->traits & REDUCES)
		call.send.buf = call.recv.buf;
	else if (call.send.buf == MPI_IN_PLACE && collective->send >= ADJOINING)
		call.send = call.recv;
	if (call.recv.buf != MPI_IN_PLACE)
		call.recv.buf = trial->recv.expected + ((char *)call.recv.buf - trial->recv.memory);
	/* On one rank, both libraries get some displacements wrong. */
	if (trial->size == 1 && collective->recv >= PLACED && !(collective->traits & NEIGHBORS)) {
		keep_first_block(&call.send, collective->send);
		keep_first_block(&call.recv, collective->recv);
		call.collective = collective_named("Gather");
	}
	CHECK(!invoke(&call, REFERENCE, NULL));
}

void trial_begin(struct trial *trial, enum form form, MPI_Request *request)
{
	CHECK(!invoke(&trial->tested, form, request));
	if (test_draw(&trial->own, 2))
		call_free_handles(&trial->tested);
}

static void check_arena(const struct trial *trial, struct arena *arena, const char *name)
{
	const struct wishes *chosen = &trial->chosen;
	size_t extent = extent_of(chosen->type->handle);
	size_t at = 0;

	memcpy(arena->expected + arena->open_from, arena->memory + arena->open_from,
	       arena->open_bytes);
	if (!memcmp(arena->memory, arena->expected, arena->bytes))
		return;
	while (at < arena->bytes &&
	       (!memcmp(arena->memory + at, arena->expected + at, extent) ||
		(chosen->op && chosen->type->same(arena->memory + at, arena->expected + at))))
		at += extent;
	if (at < arena->bytes)
		FAIL("seed %" PRIu64 ": %s%s on rank %d of %d, root %d, up to %u of %s%s, op %s: "
		     "the %s buffer is wrong at byte %td",
		     trial->seed, chosen->collective->name, trial->in_place ? " in place" : "",
		     trial->rank, trial->size, trial->reference.root, chosen->most_units,
		     trial->layouts ? "layouts of " : "", chosen->type->name,
		     chosen->op ? chosen->op->name : "none or the user's", name,
		     (ptrdiff_t)at - MARGIN);
}

void trial_check(struct trial *trial)
{
	check_arena(trial, &trial->send, "send");
	check_arena(trial, &trial->recv, "receive");
}

void trial_run(struct trial *trial, enum form form)
{
	MPI_Request request = MPI_REQUEST_NULL;

	if (form == PERSISTENT)
		trial_begin(trial, form, &request);
	for (int round = form == PERSISTENT || trial->chosen.most_units < 4 ? ROUNDS : 1; round;
	     round--) {
		trial_refill(trial);
		if (form == PERSISTENT)
			MPI_Start(&request);
		else if (round > 1)
			CHECK(!invoke(&trial->tested, form, &request));
		else
			trial_begin(trial, form, &request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		trial_check(trial);
	}
	if (form == PERSISTENT)
		MPI_Request_free(&request);
	CHECK(request == MPI_REQUEST_NULL);
	trial_free(trial);
}
