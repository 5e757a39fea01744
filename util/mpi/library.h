/*
 * The MPI library's own calls on requests.
 *
 * The layer takes their PMPI_ names too.  MPICH's mpi_f08 module starts a collective by its MPI_
 * name and waits by PMPI_Wait, and the library would take a request of ours for an inactive one.
 */
#ifndef LAYER_LIBRARY_H
#define LAYER_LIBRARY_H

#include "layer.h"

/* MPI 4.1's.  A build for an older library may be preloaded into a newer one. */
#if MPI_VERSION * 10 + MPI_SUBVERSION < 41
int MPI_Request_get_status_all(int count, const MPI_Request array[], int *flag,
			       MPI_Status *statuses);
int MPI_Request_get_status_any(int count, const MPI_Request array[], int *index, int *flag,
			       MPI_Status *status);
int MPI_Request_get_status_some(int count, const MPI_Request array[], int *outcount, int indices[],
				MPI_Status *statuses);
#endif

/* clang-format off */
#define REQUEST_CALLS(X) X(Start) X(Startall) X(Request_free) X(Cancel)
#define WAIT_CALLS(X)                                              \
	X(Wait) X(Waitall) X(Waitany) X(Waitsome)                  \
	X(Test) X(Testall) X(Testany) X(Testsome)                  \
	X(Request_get_status) X(Request_get_status_all)            \
	X(Request_get_status_any) X(Request_get_status_some)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration */
#define LIBRARY_FIELD(name) __typeof__(MPI_##name) *name;
/* For the file that defines the MPI_ name. */
#define ALSO_AS_PMPI(name) \
	LAYER_API extern __typeof__(MPI_##name) PMPI_##name __attribute__((alias("MPI_" #name)));

extern struct library {
	REQUEST_CALLS(LIBRARY_FIELD)
	WAIT_CALLS(LIBRARY_FIELD)
} library;

void library_open(void);

#endif
