#include "util/mpi/translate/task.h"

#include <stdlib.h>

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

static inline int find_roles(struct roles *roles, const struct call *call, const struct comm *comm)
{
	const struct shape *shape = &shapes[call->collective];
	bool is_root = (uint32_t)call->root == comm->rank;
	const void *marked = shape->flags & ROOT_SENDS ? call->recv.buf : call->send.buf;
	bool has_both;

	if (shape->flags & ROOTED && unlikely((uint32_t)call->root >= comm->size))
		return error_set(MPI_ERR_ROOT, "the root is %d, of %u ranks", call->root,
				 comm->size);
	roles->send = shape->flags & ROOT_SENDS && !is_root ? NOTHING : shape->send;
	roles->recv = shape->flags & ROOT_RECEIVES && !is_root ? NOTHING : shape->recv;
	has_both = roles->send && roles->recv && shape->kind != FISCHED_NEIGHBOR;
	roles->in_place = has_both && marked == MPI_IN_PLACE;

	if (has_both && (shape->flags & REDUCES || call->collective == ALLTOALL) &&
	    unlikely(call->send.buf == call->recv.buf) && marked != MPI_BOTTOM &&
	    marked != MPI_IN_PLACE) {
		int err = ALIASED(call->collective, call->send.count);

		if (err && call->send.count > 0)
			return error_set(err, "the send and receive buffers are the same");
		roles->in_place = true;
	}
	if (roles->in_place && !(shape->flags & ROOT_SENDS)) {
		roles->recv = shape->flags & REDUCES ? roles->send : roles->recv;
		roles->send = NOTHING;
	} else if (roles->in_place || (call->collective == EXSCAN && !comm->rank)) {
		roles->recv = NOTHING;
	}
	if (unlikely((roles->send && call->send.buf == MPI_IN_PLACE) ||
		     (roles->recv && call->recv.buf == MPI_IN_PLACE)))
		return error_set(MISPLACED_IN_PLACE(call->collective),
				 "MPI_IN_PLACE is not allowed here");
	return MPI_SUCCESS;
}

static inline int make_view(struct view *view, const struct side *side, enum spread spread,
			    const struct comm *comm)
{
	if (spread == NOTHING)
		return MPI_SUCCESS;
	if (spread <= EQUAL_BLOCKS)
		return view_equal(view, side, spread == ONE_BLOCK ? 1 : comm->size);
	return view_blocks(view, side, spread, comm->size, NULL);
}

static inline uint64_t own_len(const struct view *view, const struct comm *comm)
{
	return view->blocks ? view->blocks[comm->rank].len : view->len;
}

static LAYER_COLD int own_block_differs(struct task *task, const struct comm *comm)
{
	uint64_t sent = own_len(&task->in, comm), room = own_len(&task->out, comm);
	enum fisched_coll_kind kind = task->coll.kind;

	/* MPI wants them equal, but programs count on libraries that allow room to spare. */
	if (sent < room &&
	    (kind == FISCHED_GATHERV || kind == FISCHED_SCATTERV || kind == FISCHED_ALLTOALLV)) {
		if (task->out.blocks)
			task->out.blocks[comm->rank].len = sent;
		return MPI_SUCCESS;
	}
	return error_set(sent > room ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
			 "this rank sends itself %ju bytes, and receives %ju", (uintmax_t)sent,
			 (uintmax_t)room);
}

static inline int translate_buffers(struct task *task, const struct call *call,
				    const struct roles *roles, const struct comm *comm)
{
	bool scatters_sums = call->collective == REDUCE_SCATTER;
	int err = make_view(&task->in, &call->send, roles->send, comm);

	if (unlikely(err))
		return err;
	if (scatters_sums && !roles->in_place) {
		struct side own = call->recv;

		own.count = numbers_at(own.counts, comm->rank);
		err = view_equal(&task->out, &own, 1);
	} else {
		err = make_view(&task->out, &call->recv, roles->recv, comm);
	}
	if (unlikely(err))
		return err;
	task->coll.len = own_len(roles->send ? &task->in : &task->out, comm);
	task->coll.in_blocks = task->in.blocks;
	task->coll.out_blocks = scatters_sums && roles->send ? task->in.blocks : task->out.blocks;
	if (roles->send && roles->recv && unlikely(task->coll.len != own_len(&task->out, comm)))
		return own_block_differs(task, comm);
	return MPI_SUCCESS;
}

/* Returns how many of the neighbours exist. */
static uint32_t list_transfers(struct fisched_neighbor *list, const struct fisched_neighbor *all,
			       uint32_t count, const struct view *view)
{
	uint32_t listed = 0;

	for (uint32_t i = 0; i < count; i++)
		if (all[i].rank != (uint32_t)MPI_PROC_NULL)
			list[listed++] = (struct fisched_neighbor){ all[i].rank, all[i].tag,
								    view->blocks[i] };
	return listed;
}

static LAYER_NOINLINE int translate_neighbors(struct task *task, const struct call *call,
					      struct comm *comm)
{
	const struct shape *shape = &shapes[call->collective];
	int err = comm->topology ? MPI_SUCCESS : comm_learn_topology(comm);
	const struct topology *all = comm->topology;
	struct fisched_coll *coll = &task->coll;
	struct fisched_neighbor *list;

	if (!err)
		err = view_blocks(&task->in, &call->send, shape->send, all->num_destinations,
				  all->destinations);
	if (!err)
		err = view_blocks(&task->out, &call->recv, shape->recv, all->num_sources,
				  all->sources);
	if (err)
		return err;
	list = calloc((size_t)all->num_destinations + all->num_sources + 1, sizeof(*list));
	if (!list)
		return error_no_memory();
	coll->destinations = task->neighbors = list;
	coll->num_destinations =
		list_transfers(list, all->destinations, all->num_destinations, &task->in);
	list += coll->num_destinations;
	coll->sources = list;
	coll->num_sources = list_transfers(list, all->sources, all->num_sources, &task->out);
	return MPI_SUCCESS;
}

int task_translate(struct task *task, const struct call *call, struct comm *comm)
{
	const struct shape *shape = &shapes[call->collective];
	bool is_bcast_root = call->collective == BCAST && (uint32_t)call->root == comm->rank;
	struct roles roles = { 0 };
	int err;

	*task = (struct task){ .coll = { .kind = shape->kind, .root = call->root } };
	err = find_roles(&roles, call, comm);
	if (unlikely(err))
		return err;
	task->coll.flags = roles.in_place ? FISCHED_COLL_IN_PLACE : 0;
	task->reads_output = roles.in_place || is_bcast_root;
	task->writes_output = !is_bcast_root;
	if (shape->kind == FISCHED_NEIGHBOR)
		return translate_neighbors(task, call, comm);
	err = translate_buffers(task, call, &roles, comm);
	if (unlikely(err) || !(shape->flags & REDUCES))
		return err;
	return reduction_choose(roles.send ? task->in.type : task->out.type, call->op,
				&task->reduction, &task->coll);
}

void task_free(struct task *task)
{
	view_free(&task->in);
	view_free(&task->out);
	if (unlikely(task->neighbors))
		free(task->neighbors);
}
