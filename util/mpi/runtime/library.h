/*
 * The MPI library's own functions, where a plain call would not do.
 *
 * The layer takes each of its functions by the PMPI_ name too, which Fortran's bindings and
 * profilers call, so it has to ask the dynamic linker for the library's.  And one build serves
 * every library of its ABI, so it cannot link to what an older one lacks.
 */
#ifndef LAYER_LIBRARY_H
#define LAYER_LIBRARY_H

#include "util/mpi/runtime/layer.h"

#ifndef MPI_SESSION_NULL
#ifdef OPEN_MPI
typedef struct ompi_instance_t *MPI_Session;
#else
typedef int MPI_Session;
#endif
#endif

/* Those of MPI 4.0 and 4.1, which the header may lack, whatever version it claims. */
/* NOLINTBEGIN(readability-redundant-declaration) */
int MPI_Comm_create_from_group(MPI_Group group, const char *stringtag, MPI_Info info,
			       MPI_Errhandler errhandler, MPI_Comm *newcomm);
int MPI_Comm_idup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm, MPI_Request *request);
int MPI_Group_from_session_pset(MPI_Session session, const char *pset_name, MPI_Group *newgroup);
int MPI_Request_get_status_all(int count, const MPI_Request array[], int *flag,
			       MPI_Status *statuses);
int MPI_Request_get_status_any(int count, const MPI_Request array[], int *index, int *flag,
			       MPI_Status *status);
int MPI_Request_get_status_some(int count, const MPI_Request array[], int *outcount, int indices[],
				MPI_Status *statuses);
int MPI_Session_finalize(MPI_Session *session);
int MPI_Session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session *session);
int MPI_Type_get_contents_c(MPI_Datatype type, MPI_Count max_integers, MPI_Count max_addresses,
			    MPI_Count max_large_counts, MPI_Count max_types, int integers[],
			    MPI_Aint addresses[], MPI_Count large_counts[], MPI_Datatype types[]);
int MPI_Type_get_envelope_c(MPI_Datatype type, MPI_Count *integers, MPI_Count *addresses,
			    MPI_Count *large_counts, MPI_Count *types, int *combiner);
/* NOLINTEND(readability-redundant-declaration) */

/* clang-format off */
#define LIFETIME_CALLS(X) X(Init) X(Init_thread) X(Finalize) X(Session_init) X(Session_finalize)
#define REQUEST_CALLS(X) X(Start) X(Startall) X(Request_free) X(Cancel)
#define WAIT_CALLS(X)                                                                         \
	X(Wait) X(Waitall) X(Waitany) X(Waitsome)                                             \
	X(Test) X(Testall) X(Testany) X(Testsome)                                             \
	X(Request_get_status) X(Request_get_status_all)                                       \
	X(Request_get_status_any) X(Request_get_status_some)
#define CONSTRUCTOR_CALLS(X)                                                                  \
	X(Comm_dup) X(Comm_dup_with_info) X(Comm_idup) X(Comm_idup_with_info)                 \
	X(Comm_create) X(Comm_create_group) X(Comm_create_from_group) X(Intercomm_merge)      \
	X(Comm_split) X(Comm_split_type) X(Cart_create) X(Cart_sub) X(Graph_create)           \
	X(Dist_graph_create) X(Dist_graph_create_adjacent)
#define DESTRUCTOR_CALLS(X) X(Comm_free) X(Comm_disconnect) X(Type_free) X(Op_free)
#define LIBRARY_CALLS(X)                                                                      \
	LIFETIME_CALLS(X) REQUEST_CALLS(X) WAIT_CALLS(X) CONSTRUCTOR_CALLS(X)                    \
	DESTRUCTOR_CALLS(X)                                                                   \
	X(Allgather) X(Allreduce) X(Alltoall) X(Bcast) X(Iallreduce) X(Ibarrier)              \
	X(Group_from_session_pset) X(Type_get_contents_c) X(Type_get_envelope_c)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration */
#define LIBRARY_FIELD(name) __typeof__(MPI_##name) *name;

/* These are for the file that defines the MPI_ name. */
#define ALSO_AS(prefix, name)                                   \
	LAYER_API extern __typeof__(MPI_##name) prefix##_##name \
		__attribute__((alias("MPI_" #name)));
#define ALSO_AS_PMPI(name) ALSO_AS(PMPI, name)

/* One that the library lacks raises an error, but the two on datatypes are then NULL. */
extern struct library {
	LIBRARY_CALLS(LIBRARY_FIELD)
} library;

/* `handle` is from dlopen, or RTLD_NEXT. */
void library_open(void *handle);
/* The address of any symbol of the library's, or NULL. */
void *library_symbol(const char *name);
/* The library's function for an MPI_ name, or NULL. */
void *library_function(const char *name) __attribute__((cold));
/* Raises the error for a call of a function that it does not have. */
int library_lacks(const char *name) __attribute__((cold));

#endif
