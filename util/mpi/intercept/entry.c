/* The entry points of the collectives: each in three forms, and again with large counts. */
#include "util/mpi/intercept/call.h"
#include "util/mpi/intercept/shortcut.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/runtime/report.h"

/* clang-format off */
#define NUMBERS(array) { (array), sizeof(*(array)) > sizeof(int) }
#define ARRAYS(...) &(const struct arrays){ .counts = __VA_ARGS__ }
/* clang-format on */

/* For each set of arguments: its parameters, by count and displacement type; names; fields. */

#define NONE_PARAMS(C, D)
#define NONE_ARGS
#define NONE_FIELDS .root = 0

#define BUFFER_PARAMS(C, D) void *buffer, C count, MPI_Datatype datatype,
#define BUFFER_ARGS buffer, count, datatype,
#define BUFFER_FIELDS .recv = { buffer, count, .type = datatype }

#define VECTOR_PARAMS(C, D) \
	const void *sendbuf, void *recvbuf, C count, MPI_Datatype datatype, MPI_Op op,
#define VECTOR_ARGS sendbuf, recvbuf, count, datatype, op,
#define VECTOR_FIELDS                                 \
	.send = { sendbuf, count, .type = datatype }, \
	.recv = { recvbuf, count, .type = datatype }, .op = op

#define PARTS_PARAMS(C, D) \
	const void *sendbuf, void *recvbuf, const C recvcounts[], MPI_Datatype datatype, MPI_Op op,
#define PARTS_ARGS sendbuf, recvbuf, recvcounts, datatype, op,
#define PARTS_FIELDS                                                        \
	.send = { sendbuf, .type = datatype, ARRAYS(NUMBERS(recvcounts)) }, \
	.recv = { recvbuf, .type = datatype, ARRAYS(NUMBERS(recvcounts)) }, .op = op

/* The rest are a send side and a receive side, each with one count, many, or many types too. */
#define EQUAL_PARAMS(x, C, D) x##buf, C x##count, MPI_Datatype x##type,
#define EQUAL_ARGS(x) x##buf, x##count, x##type,
#define EQUAL_FIELDS(x) .x = { x##buf, x##count, .type = x##type }

#define PLACED_PARAMS(x, C, D) \
	x##buf, const C x##counts[], const D x##displs[], MPI_Datatype x##type,
#define PLACED_ARGS(x) x##buf, x##counts, x##displs, x##type,
#define PLACED_FIELDS(x) \
	.x = { x##buf, .type = x##type, ARRAYS(NUMBERS(x##counts), NUMBERS(x##displs)) }

#define TYPED_PARAMS(x, C, D) \
	x##buf, const C x##counts[], const D x##displs[], const MPI_Datatype x##types[],
#define TYPED_ARGS(x) x##buf, x##counts, x##displs, x##types,
#define TYPED_FIELDS(x)                      \
	.x = { x##buf, 0, MPI_DATATYPE_NULL, \
	       ARRAYS(NUMBERS(x##counts), NUMBERS(x##displs), x##types) }

#define ROOT_PARAMS int root,
#define ROOT_ARGS root,
#define ROOT_FIELDS , .root = root
#define ALL_PARAMS
#define ALL_ARGS
#define ALL_FIELDS

/* One function.  `more` are its parameters after the communicator, and `how` calls the layer. */
#define ENTRY(name, suffix, id, params, args, fields, more_params, more_args, how, form, info,     \
	      request)                                                                             \
	static int (*_Atomic library_##name##suffix)(LIST params MPI_Comm comm LIST more_params);  \
                                                                                                   \
	static LAYER_NOINLINE int enter_##name##suffix(LIST params MPI_Comm comm LIST more_params) \
	{                                                                                          \
		static void *_Atomic with_int_counts;                                              \
		const struct call call = { id, "MPI_" #name #suffix, LIST fields };                \
		int err = how;                                                                     \
		double since;                                                                      \
                                                                                                   \
		if (likely(err != LAYER_DECLINED))                                                 \
			return err;                                                                \
		if (!library_##name##suffix && !with_int_counts)                                   \
			library_##name##suffix =                                                   \
				(__typeof__(&enter_##name##suffix))library_function(               \
					call.function);                                            \
		since = call_start_timing();                                                       \
		err = library_##name##suffix ?                                                     \
			      OF_LIBRARY(name##suffix)(LIST args comm LIST more_args) :            \
			      LACKING##suffix(form, info, request);                                \
		if (unlikely(since) && !err)                                                       \
			call_time_library(comm, &call, form, request, since);                      \
		return err;                                                                        \
	}                                                                                          \
                                                                                                   \
	LAYER_API int MPI_##name##suffix(LIST params MPI_Comm comm LIST more_params)               \
	{                                                                                          \
		if ((form) == BLOCKING &&                                                          \
		    shortcut_holds(comm, &(struct call){ id, NULL, LIST fields }) &&               \
		    library_##name##suffix) {                                                      \
			report_counts[id][HANDED_OVER]++;                                          \
			return OF_LIBRARY(name##suffix)(LIST args comm LIST more_args);            \
		}                                                                                  \
		return enter_##name##suffix(LIST args comm LIST more_args);                        \
	}                                                                                          \
	ALSO_AS_PMPI(name##suffix)

/* GCC calls through an atomic pointer with a plain load. */
#define OF_LIBRARY(name) atomic_load(&library_##name)
#define LACKING(...) library_lacks(call.function)
#define LACKING_c(...) call_narrowly(&with_int_counts, comm, &call, __VA_ARGS__)

/* Open MPI 4 has the persistent collectives under these names only. */
#ifdef OPEN_MPI
#define ALSO_AS_EXTENSION(name) ALSO_AS(MPIX, name) ALSO_AS(PMPIX, name)
#else
#define ALSO_AS_EXTENSION(name)
#endif
#define ALSO_AS_EXTENSION_c(name)

/* clang-format off */
#define FORMS(Name, name, suffix, id, params, args, fields)                                    \
	ENTRY(Name, suffix, id, params, args, fields, (), (), call_blocking(comm, &call),      \
	      BLOCKING, MPI_INFO_NULL, NULL)                                                   \
	ENTRY(I##name, suffix, id, params, args, fields, (, MPI_Request *request), (, request),\
	      call_with_request(comm, &call, NONBLOCKING, request),                            \
	      NONBLOCKING, MPI_INFO_NULL, request)                                             \
	ENTRY(Name##_init, suffix, id, params, args, fields,                                   \
	      (, MPI_Info info, MPI_Request *request), (, info, request),                      \
	      call_with_request(comm, &call, PERSISTENT, request), PERSISTENT, info, request)  \
	ALSO_AS_EXTENSION##suffix(Name##_init)
/* clang-format on */

#define ONE_SET(Name, name, id, set, root, suffix, C, D)                  \
	FORMS(Name, name, suffix, id, (set##_PARAMS(C, D) root##_PARAMS), \
	      (set##_ARGS root##_ARGS), (set##_FIELDS root##_FIELDS))

#define TWO_SIDES(Name, name, id, out, in, root, suffix, C, D)                                    \
	FORMS(Name, name, suffix, id,                                                             \
	      (const void *out##_PARAMS(send, C, D) void *in##_PARAMS(recv, C, D) root##_PARAMS), \
	      (out##_ARGS(send) in##_ARGS(recv) root##_ARGS),                                     \
	      (out##_FIELDS(send), in##_FIELDS(recv) root##_FIELDS))

/* clang-format off */
#define WITH_DATA(suffix, C, D)                                                                    \
	ONE_SET(Bcast, bcast, BCAST, BUFFER, ROOT, suffix, C, D)                                   \
	ONE_SET(Reduce, reduce, REDUCE, VECTOR, ROOT, suffix, C, D)                                \
	ONE_SET(Allreduce, allreduce, ALLREDUCE, VECTOR, ALL, suffix, C, D)                        \
	ONE_SET(Reduce_scatter_block, reduce_scatter_block, REDUCE_SCATTER_BLOCK, VECTOR, ALL,     \
		suffix, C, D)                                                                      \
	ONE_SET(Reduce_scatter, reduce_scatter, REDUCE_SCATTER, PARTS, ALL, suffix, C, D)          \
	ONE_SET(Scan, scan, SCAN, VECTOR, ALL, suffix, C, D)                                       \
	ONE_SET(Exscan, exscan, EXSCAN, VECTOR, ALL, suffix, C, D)                                 \
	TWO_SIDES(Gather, gather, GATHER, EQUAL, EQUAL, ROOT, suffix, C, D)                        \
	TWO_SIDES(Gatherv, gatherv, GATHERV, EQUAL, PLACED, ROOT, suffix, C, D)                    \
	TWO_SIDES(Scatter, scatter, SCATTER, EQUAL, EQUAL, ROOT, suffix, C, D)                     \
	TWO_SIDES(Scatterv, scatterv, SCATTERV, PLACED, EQUAL, ROOT, suffix, C, D)                 \
	TWO_SIDES(Allgather, allgather, ALLGATHER, EQUAL, EQUAL, ALL, suffix, C, D)                \
	TWO_SIDES(Allgatherv, allgatherv, ALLGATHERV, EQUAL, PLACED, ALL, suffix, C, D)            \
	TWO_SIDES(Alltoall, alltoall, ALLTOALL, EQUAL, EQUAL, ALL, suffix, C, D)                   \
	TWO_SIDES(Alltoallv, alltoallv, ALLTOALLV, PLACED, PLACED, ALL, suffix, C, D)              \
	TWO_SIDES(Alltoallw, alltoallw, ALLTOALLW, TYPED, TYPED, ALL, suffix, C, D)                \
	TWO_SIDES(Neighbor_allgather, neighbor_allgather, NEIGHBOR_ALLGATHER, EQUAL, EQUAL, ALL,   \
		  suffix, C, D)                                                                    \
	TWO_SIDES(Neighbor_allgatherv, neighbor_allgatherv, NEIGHBOR_ALLGATHERV, EQUAL, PLACED,    \
		  ALL, suffix, C, D)                                                               \
	TWO_SIDES(Neighbor_alltoall, neighbor_alltoall, NEIGHBOR_ALLTOALL, EQUAL, EQUAL, ALL,      \
		  suffix, C, D)                                                                    \
	TWO_SIDES(Neighbor_alltoallv, neighbor_alltoallv, NEIGHBOR_ALLTOALLV, PLACED, PLACED, ALL, \
		  suffix, C, D)                                                                    \
	TWO_SIDES(Neighbor_alltoallw, neighbor_alltoallw, NEIGHBOR_ALLTOALLW, TYPED, TYPED, ALL,   \
		  suffix, C, MPI_Aint)

ONE_SET(Barrier, barrier, BARRIER, NONE, ALL, , int, int)
WITH_DATA(, int, int)
WITH_DATA(_c, MPI_Count, MPI_Aint)
/* clang-format on */
