/*
 * Named halo cells for MPI programs, read in place between processes of one host: see mpix_halo(3).
 * The interface is from Besnard, Malony, Shende, Pérache, Carribault and Jaeger, "An MPI Halo-Cell
 * Implementation for Zero-Copy Abstraction".
 */
#ifndef MPIX_HALO_H
#define MPIX_HALO_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The longest name of a cell, with its terminator. */
#define MPIX_HALO_MAX_NAME 64

typedef struct MPIX_Halo_cell *MPI_Halo;
typedef struct MPIX_Halo_exchange *MPI_Halo_ex;

#define MPI_HALO_NULL ((MPI_Halo)0)
#define MPI_HALO_EX_NULL ((MPI_Halo_ex)0)

/* Collective: memory that the other processes of comm on this host can read in place. */
int MPIX_Halo_alloc(MPI_Aint size, MPI_Comm comm, void *baseptr);
int MPIX_Halo_free(void *base);

int MPIX_Halo_cell_init(MPI_Halo *cell, const char *name, MPI_Datatype type, MPI_Count count);
int MPIX_Halo_cell_force_copy(MPI_Halo cell);
int MPIX_Halo_cell_free(MPI_Halo *cell);

int MPIX_Halo_exchange_init(MPI_Halo_ex *ex);
int MPIX_Halo_exchange_init_comm(MPI_Halo_ex *ex, MPI_Comm comm);
int MPIX_Halo_cell_bind_local(MPI_Halo_ex ex, MPI_Halo cell);
int MPIX_Halo_cell_bind_remote(MPI_Halo_ex ex, MPI_Halo cell, int rank, const char *name);
int MPIX_Halo_exchange_commit(MPI_Halo_ex ex);
int MPIX_Halo_exchange_ghost_size(MPI_Halo_ex ex, MPI_Aint *size);
int MPIX_Halo_exchange_free(MPI_Halo_ex *ex);

/*
 * Neighbours may read a cell's memory from MPIX_Halo_iexchange until the wait of the NEXT exchange
 * returns, or MPIX_Halo_exchange_release does.  What MPIX_Halo_cell_get gives is valid until this
 * process starts either of those.
 */
int MPIX_Halo_cell_set(MPI_Halo cell, const void *data);
int MPIX_Halo_iexchange(MPI_Halo_ex ex);
int MPIX_Halo_iexchange_wait(MPI_Halo_ex ex);
int MPIX_Halo_cell_get(MPI_Halo cell, void **data);
int MPIX_Halo_exchange_release(MPI_Halo_ex ex);

#ifdef __cplusplus
}
#endif

#endif /* MPIX_HALO_H */
