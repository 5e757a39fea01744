#include "util/mpi/translate/translation.h"

#include "util/mpi/runtime/error.h"

/* The libraries differ in what they make of these mistakes. */
#ifdef OPEN_MPI
#define MISPLACED_IN_PLACE(collective) ((collective) == ALLREDUCE ? MPI_ERR_BUFFER : MPI_ERR_ARG)
#define ALIASED(collective, count)                                   \
	((collective) == REDUCE			  ? MPI_ERR_ARG :    \
	 (collective) == ALLREDUCE && (count) > 1 ? MPI_ERR_BUFFER : \
						    MPI_SUCCESS)
#else
#define MISPLACED_IN_PLACE(collective) MPI_ERR_BUFFER
#define ALIASED(collective, count) ((count) ? MPI_ERR_BUFFER : MPI_SUCCESS)
#endif

/* What this rank's two buffers hold. */
struct roles {
	enum spread send;
	enum spread recv;
	bool in_place;
};

static inline int find_roles(struct roles *roles, const struct call *call,
			     enum collective collective, const struct comm *comm)
{
	const struct shape *shape = &shapes[collective];
	bool is_root = (uint32_t)call->root == comm->group.rank;
	const void *marked = shape->flags & ROOT_SENDS ? call->recv.buf : call->send.buf;
	bool has_both;

	if (shape->flags & ROOTED && unlikely((uint32_t)call->root >= comm->group.size))
		return error_set(MPI_ERR_ROOT, "the root is %d, of %u ranks", call->root,
				 comm->group.size);
	roles->send = shape->flags & ROOT_SENDS && !is_root ? NOTHING : shape->send;
	roles->recv = shape->flags & ROOT_RECEIVES && !is_root ? NOTHING : shape->recv;
	has_both = roles->send && roles->recv && shape->kind != FISCHED_NEIGHBOR;
	roles->in_place = has_both && marked == MPI_IN_PLACE;

	if (has_both && (shape->flags & REDUCES || collective == ALLTOALL) &&
	    unlikely(call->send.buf == call->recv.buf) && marked != MPI_BOTTOM &&
	    marked != MPI_IN_PLACE) {
		int err = ALIASED(collective, call->send.count);

		if (err && call->send.count > 0)
			return error_set(err, "the send and receive buffers are the same");
		roles->in_place = true;
	}
	if (roles->in_place && !(shape->flags & ROOT_SENDS)) {
		roles->recv = shape->flags & REDUCES ? roles->send : roles->recv;
		roles->send = NOTHING;
	} else if (roles->in_place || (collective == EXSCAN && !comm->group.rank)) {
		roles->recv = NOTHING;
	}
	if (unlikely((roles->send && call->send.buf == MPI_IN_PLACE) ||
		     (roles->recv && call->recv.buf == MPI_IN_PLACE)))
		return error_set(MISPLACED_IN_PLACE(collective),
				 "MPI_IN_PLACE is not allowed here");
	return MPI_SUCCESS;
}

static inline int make_view(struct view *view, const struct side *side, enum spread spread,
			    const struct comm *comm, struct fi_sched_region *room)
{
	if (spread == NOTHING)
		return MPI_SUCCESS;
	if (spread <= EQUAL_BLOCKS)
		return view_equal(view, side, spread == ONE_BLOCK ? 1 : comm->group.size);
	return view_blocks(view, side, spread, comm->group.size, NULL, room);
}

static inline uint64_t own_len(const struct view *view, const struct comm *comm)
{
	return view->side.blocks ? view->side.blocks[comm->group.rank].len : view->side.whole.len;
}

static LAYER_COLD int own_block_differs(struct translation *tr, const struct comm *comm)
{
	uint64_t sent = own_len(&tr->in, comm), room = own_len(&tr->out, comm);
	enum fisched_coll_kind kind = tr->coll.kind;

	/* MPI wants them equal, but programs count on libraries that allow room to spare. */
	if (sent < room &&
	    (kind == FISCHED_GATHERV || kind == FISCHED_SCATTERV || kind == FISCHED_ALLTOALLV)) {
		if (tr->out.side.blocks)
			tr->out.side.blocks[comm->group.rank].len = sent;
		return MPI_SUCCESS;
	}
	return error_set(sent > room ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
			 "this rank sends itself %ju bytes, and receives %ju", (uintmax_t)sent,
			 (uintmax_t)room);
}

static inline int translate_buffers(struct translation *tr, const struct call *call,
				    enum collective collective, const struct roles *roles,
				    const struct comm *comm)
{
	bool scatters_sums = collective == REDUCE_SCATTER;
	int err = make_view(&tr->in, &call->send, roles->send, comm, tr->room[0]);

	if (unlikely(err))
		return err;
	tr->out.type = tr->in.type;
	if (scatters_sums && !roles->in_place) {
		struct side own = call->recv;

		own.count = numbers_at(own.arrays->counts, comm->group.rank);
		err = view_equal(&tr->out, &own, 1);
	} else {
		err = make_view(&tr->out, &call->recv, roles->recv, comm, tr->room[1]);
	}
	if (unlikely(err))
		return err;
	if (!reuse_kind_has_blocks(shapes[collective].kind))
		tr->coll.len = own_len(roles->send ? &tr->in : &tr->out, comm);
	if (roles->send && roles->recv &&
	    unlikely(own_len(&tr->in, comm) != own_len(&tr->out, comm)))
		return own_block_differs(tr, comm);
	return MPI_SUCCESS;
}

static LAYER_NOINLINE int translate_neighbors(struct translation *tr, const struct call *call,
					      struct comm *comm)
{
	const struct shape *shape = &shapes[call->collective];
	int err = comm->topology ? MPI_SUCCESS : neighbors_learn(comm->handle, &comm->topology);
	const struct topology *all = comm->topology;

	if (err)
		return err == MPI_ERR_NO_MEM ? error_no_memory() :
					       error_set(err, "the communicator has no topology");
	tr->coll.destinations = all->destinations;
	tr->coll.sources = all->sources;
	err = view_blocks(&tr->in, &call->send, shape->send, all->num_destinations,
			  all->destinations, tr->room[0]);
	return err ? err :
		     view_blocks(&tr->out, &call->recv, shape->recv, all->num_sources, all->sources,
				 tr->room[1]);
}

static inline int translate_as(enum collective collective, struct translation *tr,
			       const struct call *call, struct comm *comm)
{
	const struct shape *shape = &shapes[collective];
	struct roles roles = { 0 };
	int err;

	tr->coll = (struct fisched_coll){ .kind = shape->kind, .root = call->root };
	tr->in = tr->out = (struct view){ 0 };
	tr->reduction = (struct reduction){ 0 };
	err = find_roles(&roles, call, collective, comm);
	if (unlikely(err))
		return err;
	tr->coll.flags = roles.in_place ? FISCHED_COLL_IN_PLACE : 0;
	if (shape->kind == FISCHED_NEIGHBOR)
		return translate_neighbors(tr, call, comm);
	err = translate_buffers(tr, call, collective, &roles, comm);
	if (unlikely(err) || !(shape->flags & REDUCES))
		return err;
	return reduction_choose(roles.send ? tr->in.type : tr->out.type, call->op, &tr->reduction,
				&tr->coll);
}

#define SPECIALISED(collective) \
	case collective:        \
		return translate_as(collective, tr, call, comm)

/* A copy for one shape has half the instructions, which counts where a call takes 200 ns. */
LAYER_FLATTEN int translate(struct translation *tr, const struct call *call, struct comm *comm)
{
	switch (call->collective) {
		SPECIALISED(BARRIER);
		SPECIALISED(BCAST);
		SPECIALISED(REDUCE);
		SPECIALISED(ALLREDUCE);
		SPECIALISED(GATHER);
		SPECIALISED(SCATTER);
		SPECIALISED(ALLGATHER);
		SPECIALISED(ALLTOALL);
		SPECIALISED(SCAN);
		SPECIALISED(GATHERV);
		SPECIALISED(SCATTERV);
		SPECIALISED(ALLGATHERV);
		SPECIALISED(ALLTOALLV);
		SPECIALISED(REDUCE_SCATTER);
	default:
		return translate_as(call->collective, tr, call, comm);
	}
}

void translation_free(struct translation *tr)
{
	view_free(&tr->in, tr->room[0]);
	view_free(&tr->out, tr->room[1]);
}
