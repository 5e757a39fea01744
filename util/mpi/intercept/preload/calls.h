/* The functions that a layer may define, as X(prefix, name, number of parameters). */
#ifndef PRELOAD_CALLS_H
#define PRELOAD_CALLS_H

/* clang-format off */

/* The preloaded library makes these itself. */
#define START_CALLS(X) X(MPI, Init, 2) X(MPI, Init_thread, 4) X(MPI, Session_init, 3)

/* With the parameters of the blocking, the nonblocking and the persistent form. */
#define FORMS(X, Name, name, blocking, nonblocking, persistent)             \
	X(MPI, Name, blocking) X(MPI, I##name, nonblocking)                 \
	X(MPI, Name##_init, persistent) X(MPIX, Name##_init, persistent)

#define WITH_DATA(X, Name, name, blocking, nonblocking, persistent)         \
	FORMS(X, Name, name, blocking, nonblocking, persistent)             \
	X(MPI, Name##_c, blocking) X(MPI, I##name##_c, nonblocking)         \
	X(MPI, Name##_init_c, persistent)

#define LAYER_CALLS(X)                                                      \
	FORMS(X, Barrier, barrier, 1, 2, 3)                                 \
	WITH_DATA(X, Bcast, bcast, 5, 6, 7)                                 \
	WITH_DATA(X, Reduce, reduce, 7, 8, 9)                               \
	WITH_DATA(X, Allreduce, allreduce, 6, 7, 8)                         \
	WITH_DATA(X, Reduce_scatter_block, reduce_scatter_block, 6, 7, 8)   \
	WITH_DATA(X, Reduce_scatter, reduce_scatter, 6, 7, 8)               \
	WITH_DATA(X, Scan, scan, 6, 7, 8)                                   \
	WITH_DATA(X, Exscan, exscan, 6, 7, 8)                               \
	WITH_DATA(X, Gather, gather, 8, 9, 10)                              \
	WITH_DATA(X, Gatherv, gatherv, 9, 10, 11)                           \
	WITH_DATA(X, Scatter, scatter, 8, 9, 10)                            \
	WITH_DATA(X, Scatterv, scatterv, 9, 10, 11)                         \
	WITH_DATA(X, Allgather, allgather, 7, 8, 9)                         \
	WITH_DATA(X, Allgatherv, allgatherv, 8, 9, 10)                      \
	WITH_DATA(X, Alltoall, alltoall, 7, 8, 9)                           \
	WITH_DATA(X, Alltoallv, alltoallv, 9, 10, 11)                       \
	WITH_DATA(X, Alltoallw, alltoallw, 9, 10, 11)                       \
	WITH_DATA(X, Neighbor_allgather, neighbor_allgather, 7, 8, 9)       \
	WITH_DATA(X, Neighbor_allgatherv, neighbor_allgatherv, 8, 9, 10)    \
	WITH_DATA(X, Neighbor_alltoall, neighbor_alltoall, 7, 8, 9)         \
	WITH_DATA(X, Neighbor_alltoallv, neighbor_alltoallv, 9, 10, 11)     \
	WITH_DATA(X, Neighbor_alltoallw, neighbor_alltoallw, 9, 10, 11)     \
	X(MPI, Start, 1) X(MPI, Startall, 2)                                \
	X(MPI, Request_free, 1) X(MPI, Cancel, 1)                           \
	X(MPI, Wait, 2) X(MPI, Waitall, 3)                                  \
	X(MPI, Waitany, 4) X(MPI, Waitsome, 5)                              \
	X(MPI, Test, 3) X(MPI, Testall, 4)                                  \
	X(MPI, Testany, 5) X(MPI, Testsome, 5)                              \
	X(MPI, Request_get_status, 3) X(MPI, Request_get_status_all, 4)     \
	X(MPI, Request_get_status_any, 5) X(MPI, Request_get_status_some, 5)\
	X(MPI, Comm_dup, 2) X(MPI, Comm_dup_with_info, 3)                   \
	X(MPI, Comm_idup, 3) X(MPI, Comm_idup_with_info, 4)                 \
	X(MPI, Comm_create, 3) X(MPI, Comm_create_group, 4)                 \
	X(MPI, Comm_create_from_group, 5) X(MPI, Intercomm_merge, 3)        \
	X(MPI, Comm_split, 4) X(MPI, Comm_split_type, 5)                    \
	X(MPI, Cart_create, 6) X(MPI, Cart_sub, 3) X(MPI, Graph_create, 6)  \
	X(MPI, Dist_graph_create, 9) X(MPI, Dist_graph_create_adjacent, 10) \
	X(MPI, Comm_free, 1) X(MPI, Comm_disconnect, 1)                     \
	X(MPI, Type_free, 1) X(MPI, Op_free, 1)                             \
	X(MPI, Session_finalize, 1)

/* A program may refer to these weakly, and link no layer.  They have no PMPI_ names. */
#define HALO_CALLS(X)                                                              \
	X(MPIX, Halo_alloc, 3) X(MPIX, Halo_free, 1)                               \
	X(MPIX, Halo_cell_init, 4) X(MPIX, Halo_cell_force_copy, 1)                \
	X(MPIX, Halo_cell_bind_local, 2) X(MPIX, Halo_cell_bind_remote, 4)         \
	X(MPIX, Halo_cell_set, 2) X(MPIX, Halo_cell_get, 2)                        \
	X(MPIX, Halo_cell_free, 1) X(MPIX, Halo_exchange_init, 1)                  \
	X(MPIX, Halo_exchange_init_comm, 2) X(MPIX, Halo_exchange_commit, 1)       \
	X(MPIX, Halo_exchange_ghost_size, 2) X(MPIX, Halo_exchange_release, 1)     \
	X(MPIX, Halo_exchange_free, 1)                                             \
	X(MPIX, Halo_iexchange, 1) X(MPIX, Halo_iexchange_wait, 1)

#define ALL_CALLS(X) START_CALLS(X) LAYER_CALLS(X) X(MPI, Finalize, 0) HALO_CALLS(X)
#define CALL_NUMBER(prefix, name, parameters) CALL_##prefix##_##name,

enum call {
	ALL_CALLS(CALL_NUMBER)
	NUM_CALLS
};
/* clang-format on */

#define FIRST_LAYER_CALL CALL_MPI_Barrier
#define FIRST_HALO_CALL CALL_MPIX_Halo_alloc

#endif
