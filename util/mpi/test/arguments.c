/* Random arguments for any collective. */
#include <sys/param.h>

#include "trial.h"

struct peers {
	int count;
	int ranks[MAX_PEERS];
};

static void list_peers(const struct trial *trial, MPI_Comm comm, struct peers *sources,
		       struct peers *destinations)
{
	int kind = MPI_UNDEFINED, weighted, weights[MAX_PEERS];

	if (trial->chosen.collective->traits & NEIGHBORS)
		MPI_Topo_test(comm, &kind);
	if (kind == MPI_DIST_GRAPH) {
		MPI_Dist_graph_neighbors_count(comm, &sources->count, &destinations->count,
					       &weighted);
		MPI_Dist_graph_neighbors(comm, sources->count, sources->ranks, weights,
					 destinations->count, destinations->ranks, weights);
		return;
	}
	if (kind == MPI_GRAPH) {
		MPI_Graph_neighbors_count(comm, trial->rank, &sources->count);
		MPI_Graph_neighbors(comm, trial->rank, sources->count, sources->ranks);
	} else if (kind == MPI_CART) {
		MPI_Cartdim_get(comm, &sources->count);
		sources->count *= 2;
		for (int i = 0; i < sources->count; i += 2)
			MPI_Cart_shift(comm, i / 2, 1, &sources->ranks[i], &sources->ranks[i + 1]);
	} else {
		for (sources->count = 0; sources->count < trial->size; sources->count++)
			sources->ranks[sources->count] = sources->count;
	}
	*destinations = *sources;
}

/* The length of a block, on which its two ends agree. */
static int units_between(const struct trial *trial, int from, int to)
{
	unsigned int by = trial->chosen.collective->traits & BY_PAIR;
	int sender = by & BY_SENDER ? from : 0, receiver = by & BY_RECEIVER ? to : 0;
	bool swap = trial->in_place && by == BY_PAIR && from < to;
	uint64_t random =
		trial->seed * 4099 + (swap ? receiver * 64 + sender : sender * 64 + receiver);

	if (by && !test_draw(&random, 5))
		return 0;
	return (int)(trial->chosen.most_units -
		     test_draw(&random, trial->chosen.most_units / 2 + 1));
}

static bool is_derived(MPI_Datatype type)
{
	for (unsigned int i = 0; i < num_predefined_types; i++) {
		if (type == predefined_types[i].handle)
			return false;
	}
	return type != MPI_DATATYPE_NULL;
}

static MPI_Datatype choose_type(struct trial *trial)
{
	unsigned int layout = test_draw(&trial->own, NUM_LAYOUTS + 2);

	if (trial->chosen.collective->traits & REDUCES)
		layout = trial->layout;
	if (!trial->layouts || layout >= NUM_LAYOUTS)
		return trial->chosen.type->handle;
	return layout_create(layout, trial->chosen.type->handle);
}

static int count_of(const struct trial *trial, MPI_Datatype type, int units)
{
	return trial->layouts && !is_derived(type) ? units * LAYOUT_VALUES : units;
}

/* Placed blocks may have gaps, be in reverse order, and lie below the buffer's address. */
static size_t place_blocks(struct trial *trial, struct side *side, enum blocks blocks, int count,
			   size_t *origin)
{
	bool backwards = test_draw(&trial->own, 2), below = !test_draw(&trial->own, 4);
	MPI_Aint unit = blocks == TYPED ? 1 : extent_of(side->type);
	int next = 0;

	for (int step = 0; step < count; step++) {
		int i = backwards ? count - 1 - step : step;

		if (blocks >= PLACED)
			next += blocks == TYPED ? 2 * LAYOUT_REACH : (int)test_draw(&trial->own, 3);
		side->displs[i] = next;
		next += side->counts[i] * (blocks == TYPED ? extent_of(side->types[i]) : 1);
	}
	*origin = below && blocks >= PLACED ? next * unit : 0;
	for (int i = 0; i < count && *origin; i++)
		side->displs[i] -= next;
	return next * unit;
}

/* Returns the bytes that the blocks span.  The arena gets `room` if that is more. */
static size_t choose_side(struct trial *trial, bool sends, const struct peers *peers, size_t room)
{
	enum blocks blocks =
		sends ? trial->chosen.collective->send : trial->chosen.collective->recv;
	struct side *side = sends ? &trial->reference.send : &trial->reference.recv;
	struct arena *arena = sends ? &trial->send : &trial->recv;
	int count = blocks > ONE_BLOCK ? peers->count : blocks == ONE_BLOCK;
	size_t bytes, origin;

	side->type = choose_type(trial);
	side->count = count_of(trial, side->type, units_between(trial, trial->rank, trial->rank));
	for (int i = 0; i < MAX_PEERS; i++)
		side->types[i] =
			blocks == TYPED && i < count ? choose_type(trial) : MPI_DATATYPE_NULL;
	for (int i = 0; i < count; i++) {
		int peer = blocks == ONE_BLOCK ? trial->rank : peers->ranks[i];
		int units = sends ? units_between(trial, trial->rank, peer) :
				    units_between(trial, peer, trial->rank);

		side->counts[i] =
			count_of(trial, blocks == TYPED ? side->types[i] : side->type, units);
	}
	bytes = place_blocks(trial, side, blocks, count, &origin);
	arena->bytes = MAX(bytes, room) + 2 * MARGIN;
	arena->memory = allocate(arena->bytes);
	arena->expected = allocate(arena->bytes);
	side->buf = arena->memory + MARGIN + origin;
	return bytes;
}

static MPI_Datatype own_type(MPI_Datatype type, const void *bottom)
{
	if (bottom && type != MPI_DATATYPE_NULL)
		return from_bottom(type, bottom);
	if (is_derived(type))
		MPI_Type_dup(type, &type);
	return type;
}

/* Gives the side its own handles, or nonsense if MPI says that it is not looked at. */
static void disguise(struct trial *trial, struct side *side, bool used)
{
	bool reduces = trial->chosen.collective->traits & REDUCES;
	bool by_address = trial->layouts && !reduces && !test_draw(&trial->own, 5);
	const void *bottom = by_address && used ? side->buf : NULL;

	if (bottom || (!used && side->buf != MPI_IN_PLACE))
		side->buf = MPI_BOTTOM;
	if (!used && !reduces) {
		side->count = -1;
		side->type = MPI_DATATYPE_NULL;
	}
	side->type = own_type(side->type, bottom);
	for (int i = 0; i < MAX_PEERS; i++) {
		side->types[i] = used ? own_type(side->types[i], bottom) : MPI_DATATYPE_NULL;
		side->counts[i] = used || reduces ? side->counts[i] : -1;
	}
}

static MPI_Op choose_op(const struct trial *trial)
{
	if (!(trial->chosen.collective->traits & REDUCES))
		return MPI_OP_NULL;
	return trial->layouts ? matrix_op_create(trial->commutes) : trial->chosen.op->handle;
}

static void leave_open(struct trial *trial, size_t from, size_t to)
{
	MPI_Aint lb, extent;

	MPI_Type_get_extent(trial->reference.recv.type, &lb, &extent);
	trial->recv.open_from = MARGIN + lb + from;
	trial->recv.open_bytes = to - from;
}

void trial_choose_arguments(struct trial *trial, MPI_Comm comm)
{
	const struct collective *collective = trial->chosen.collective;
	unsigned int traits = collective->traits;
	struct call *call = &trial->reference;
	struct peers sources, destinations;
	bool is_root, in_place;
	size_t sent, received;

	call->collective = collective;
	call->comm = comm;
	call->root = (int)test_draw(&trial->shared, trial->size);
	call->op = choose_op(trial);
	is_root = call->root == trial->rank;
	in_place = trial->in_place && (is_root || !(traits & (ROOT_SENDS | ROOT_RECEIVES)));

	list_peers(trial, comm, &sources, &destinations);
	sent = choose_side(trial, true, &destinations, 0);
	received = choose_side(trial, false, &sources, in_place && traits & REDUCES ? sent : 0);
	if (in_place && traits & REDUCES && received < sent)
		leave_open(trial, received, sent);
	if (traits & EXCLUSIVE && !trial->rank)
		leave_open(trial, 0, received);
	if (in_place)
		(traits & ROOT_SENDS ? &call->recv : &call->send)->buf = MPI_IN_PLACE;

	trial->tested = *call;
	call = &trial->tested;
	call->op = choose_op(trial);
	call->large = test_draw(&trial->own, 2);
	disguise(trial, &call->send,
		 call->send.buf != MPI_IN_PLACE && (is_root || !(traits & ROOT_SENDS)));
	disguise(trial, &call->recv,
		 call->recv.buf != MPI_IN_PLACE && (is_root || !(traits & ROOT_RECEIVES)));
}

static void free_types(struct side *side)
{
	if (is_derived(side->type))
		MPI_Type_free(&side->type);
	for (int i = 0; i < MAX_PEERS; i++) {
		if (is_derived(side->types[i]))
			MPI_Type_free(&side->types[i]);
	}
}

void call_free_handles(struct call *call)
{
	bool predefined = call->op == MPI_OP_NULL;

	free_types(&call->send);
	free_types(&call->recv);
	for (int i = 0; i < NUM_PREDEFINED_OPS; i++)
		predefined |= call->op == predefined_ops[i].handle;
	if (!predefined)
		MPI_Op_free(&call->op);
}
