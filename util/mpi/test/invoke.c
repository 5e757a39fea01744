#include "invoke.h"

#include <dlfcn.h>
#include <string.h>

/* In the lists of arguments, `c` is empty or _c. */
#define COUNT(side) call->side.count
#define COUNT_c(side) (MPI_Count) call->side.count
#define BLOCK(side, c) call->side.buf, COUNT##c(side), call->side.type
#define PLACES(side, c) call->side.buf, call->side.counts##c, call->side.displs##c
#define VECTOR(side, c) PLACES(side, c), call->side.type
#define MIXED(side, c) PLACES(side, c), call->side.types
#define FAR_MIXED(side, c) \
	call->side.buf, call->side.counts##c, call->side.displs_c, call->side.types

#define BCAST(c) BLOCK(recv, c), call->root
#define REDUCTION(c) call->send.buf, BLOCK(recv, c), call->op
#define ROOTED_REDUCTION(c) REDUCTION(c), call->root
#define REDUCE_SCATTER(c) \
	call->send.buf, call->recv.buf, call->send.counts##c, call->recv.type, call->op
#define BLOCKS(c) BLOCK(send, c), BLOCK(recv, c)
#define ROOTED_BLOCKS(c) BLOCKS(c), call->root
#define ALLGATHERV(c) BLOCK(send, c), VECTOR(recv, c)
#define GATHERV(c) ALLGATHERV(c), call->root
#define SCATTERV(c) VECTOR(send, c), BLOCK(recv, c), call->root
#define ALLTOALLV(c) VECTOR(send, c), VECTOR(recv, c)
#define ALLTOALLW(c) MIXED(send, c), MIXED(recv, c)
#define NEIGHBOR_ALLTOALLW(c) FAR_MIXED(send, c), FAR_MIXED(recv, c)

/* clang-format off */
#define COLLECTIVES(X) \
	X(Bcast, Ibcast, BCAST, NO_BLOCK, ONE_BLOCK, 0) \
	X(Reduce, Ireduce, ROOTED_REDUCTION, ONE_BLOCK, ONE_BLOCK, REDUCES | ROOT_RECEIVES) \
	X(Allreduce, Iallreduce, REDUCTION, ONE_BLOCK, ONE_BLOCK, REDUCES) \
	X(Scan, Iscan, REDUCTION, ONE_BLOCK, ONE_BLOCK, REDUCES) \
	X(Exscan, Iexscan, REDUCTION, ONE_BLOCK, ONE_BLOCK, REDUCES | EXCLUSIVE) \
	X(Reduce_scatter_block, Ireduce_scatter_block, REDUCTION, ADJOINING, ONE_BLOCK, REDUCES) \
	X(Reduce_scatter, Ireduce_scatter, REDUCE_SCATTER, ADJOINING, ONE_BLOCK, \
	  REDUCES | BY_RECEIVER) \
	X(Gather, Igather, ROOTED_BLOCKS, ONE_BLOCK, ADJOINING, ROOT_RECEIVES) \
	X(Gatherv, Igatherv, GATHERV, ONE_BLOCK, PLACED, ROOT_RECEIVES | BY_SENDER) \
	X(Scatter, Iscatter, ROOTED_BLOCKS, ADJOINING, ONE_BLOCK, ROOT_SENDS) \
	X(Scatterv, Iscatterv, SCATTERV, PLACED, ONE_BLOCK, ROOT_SENDS | BY_RECEIVER) \
	X(Allgather, Iallgather, BLOCKS, ONE_BLOCK, ADJOINING, 0) \
	X(Allgatherv, Iallgatherv, ALLGATHERV, ONE_BLOCK, PLACED, BY_SENDER) \
	X(Alltoall, Ialltoall, BLOCKS, ADJOINING, ADJOINING, 0) \
	X(Alltoallv, Ialltoallv, ALLTOALLV, PLACED, PLACED, BY_PAIR) \
	X(Alltoallw, Ialltoallw, ALLTOALLW, TYPED, TYPED, BY_PAIR) \
	X(Neighbor_allgather, Ineighbor_allgather, BLOCKS, ONE_BLOCK, ADJOINING, NEIGHBORS) \
	X(Neighbor_allgatherv, Ineighbor_allgatherv, ALLGATHERV, ONE_BLOCK, PLACED, \
	  NEIGHBORS | BY_SENDER) \
	X(Neighbor_alltoall, Ineighbor_alltoall, BLOCKS, ADJOINING, ADJOINING, NEIGHBORS) \
	X(Neighbor_alltoallv, Ineighbor_alltoallv, ALLTOALLV, PLACED, PLACED, NEIGHBORS | BY_PAIR) \
	X(Neighbor_alltoallw, Ineighbor_alltoallw, NEIGHBOR_ALLTOALLW, TYPED, TYPED, \
	  NEIGHBORS | BY_PAIR)
/* clang-format on */

#define IN_FORM(blocking, nonblocking, persistent, ...)            \
	(form == BLOCKING    ? blocking(__VA_ARGS__) :             \
	 form == NONBLOCKING ? nonblocking(__VA_ARGS__, request) : \
			       persistent(__VA_ARGS__, MPI_INFO_NULL, request))

#if MPI_VERSION >= 4
/* With int counts, MPICH 4.0's MPI_Neighbor_alltoallw can deliver nothing. */
#define REFERENCE_FORM(name, args) LIBRARY(name##_c)(args(_c), call->comm)
#define LARGE_FORM(name, iname, args) \
	IN_FORM(MPI_##name##_c, MPI_##iname##_c, MPI_##name##_init_c, args(_c), call->comm)
#else
#define REFERENCE_FORM(name, args) LIBRARY(name)(args(), call->comm)
/* As mpi4py does, it takes those that it finds at run time, which are the layer's. */
#define FOUND(name) ((int (*)())dlsym(RTLD_DEFAULT, "MPI_" #name "_c"))
#define LARGE_FORM(name, iname, args)                                                           \
	(FOUND(name) ?                                                                          \
		 IN_FORM(FOUND(name), FOUND(iname), FOUND(name##_init), args(_c), call->comm) : \
		 IN_FORM(MPI_##name, MPI_##iname, PERSISTENT(name), args(), call->comm))
#endif

#define DEFINE(name, iname, args, ...)                                                          \
	static int invoke_##name(const struct call *call, enum form form, MPI_Request *request) \
	{                                                                                       \
		if (form == REFERENCE)                                                          \
			return REFERENCE_FORM(name, args);                                      \
		if (call->large)                                                                \
			return LARGE_FORM(name, iname, args);                                   \
		return IN_FORM(MPI_##name, MPI_##iname, PERSISTENT(name), args(), call->comm);  \
	}

COLLECTIVES(DEFINE)

static int invoke_barrier(const struct call *call, enum form form, MPI_Request *request)
{
	if (form == REFERENCE)
		return LIBRARY(Barrier)(call->comm);
	return IN_FORM(MPI_Barrier, MPI_Ibarrier, PERSISTENT(Barrier), call->comm);
}

#define ENTRY(name, iname, args, ...) { #name, invoke_##name, __VA_ARGS__ },

const struct collective collectives[] = { { "Barrier", invoke_barrier, NO_BLOCK, NO_BLOCK, 0 },
					  COLLECTIVES(ENTRY) };

const char *const form_names[] = { "blocking", "nonblocking", "persistent" };

const struct collective *collective_named(const char *name)
{
	for (size_t i = 0; i < NUM_COLLECTIVES; i++) {
		if (!strcmp(collectives[i].name, name))
			return &collectives[i];
	}
	FAIL("no collective is called %s", name);
}

struct call call_of_ints(const struct collective *collective, int *send, int *recv, int count)
{
	struct call call = { collective,
			     { .buf = send, .count = count, .type = MPI_INT },
			     .op = MPI_SUM,
			     .comm = MPI_COMM_WORLD };

	for (int i = 0; i < MAX_PEERS; i++) {
		call.send.counts[i] = count;
		call.send.displs[i] =
			i * count * (collective->recv == TYPED ? (int)sizeof(int) : 1);
		call.send.types[i] = MPI_INT;
	}
	call.recv = call.send;
	call.recv.buf = recv;
	return call;
}

static void widen(struct side *side)
{
	for (int i = 0; i < MAX_PEERS; i++) {
		side->counts_c[i] = side->counts[i];
		side->displs_c[i] = side->displs[i];
	}
}

int invoke(struct call *call, enum form form, MPI_Request *request)
{
	widen(&call->send);
	widen(&call->recv);
	return call->collective->invoke(call, form, request);
}

int invoke_and_wait(struct call *call, enum form form)
{
	MPI_Request request = MPI_REQUEST_NULL;
	int error = invoke(call, form, &request);

	if (error || form == BLOCKING || form == REFERENCE)
		return error;
	if (form == PERSISTENT)
		error = MPI_Start(&request);
	if (!error)
		error = MPI_Wait(&request, MPI_STATUS_IGNORE);
	if (form == PERSISTENT && request != MPI_REQUEST_NULL)
		CHECK(!MPI_Request_free(&request));
	return error;
}
