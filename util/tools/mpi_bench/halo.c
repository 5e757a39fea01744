/* One halo cell from the rank before, for the contestant "sched".  A failed call ends the job. */
#include <string.h>

#include <mpix_halo.h>

#include "bench.h"

/* They come with the layer that fi_sched_exec loads. */
#pragma weak MPIX_Halo_alloc
#pragma weak MPIX_Halo_free
#pragma weak MPIX_Halo_cell_init
#pragma weak MPIX_Halo_cell_force_copy
#pragma weak MPIX_Halo_cell_bind_local
#pragma weak MPIX_Halo_cell_bind_remote
#pragma weak MPIX_Halo_cell_set
#pragma weak MPIX_Halo_cell_get
#pragma weak MPIX_Halo_cell_free
#pragma weak MPIX_Halo_exchange_init
#pragma weak MPIX_Halo_exchange_commit
#pragma weak MPIX_Halo_exchange_free
#pragma weak MPIX_Halo_iexchange
#pragma weak MPIX_Halo_iexchange_wait

static MPI_Halo_ex ex;
static MPI_Halo edge, ghost;
static double *meshes[2];
/* While a case runs, the benchmark's input is a mesh, and its output the ghost. */
static double *own_in, *own_out;

static void close_halo(struct bench *b)
{
	MPIX_Halo_exchange_free(&ex);
	MPIX_Halo_cell_free(&edge);
	MPIX_Halo_cell_free(&ghost);
	if (b->in != own_in) {
		MPIX_Halo_free(meshes[0]);
		MPIX_Halo_free(meshes[1]);
	}
	b->in = own_in;
	b->out = own_out;
}

static void open_halo(struct bench *b, bool copy)
{
	if (!MPIX_Halo_exchange_init)
		fail("fi_sched_exec did not load a layer that has halos");
	own_in = b->in;
	own_out = b->out;
	b->finish = close_halo;

	MPIX_Halo_cell_init(&edge, "edge", MPI_DOUBLE, b->count);
	MPIX_Halo_cell_init(&ghost, "ghost", MPI_DOUBLE, b->count);
	if (copy) {
		MPIX_Halo_cell_force_copy(edge);
	} else {
		MPIX_Halo_alloc(b->count * sizeof(double), MPI_COMM_WORLD, &meshes[0]);
		MPIX_Halo_alloc(b->count * sizeof(double), MPI_COMM_WORLD, &meshes[1]);
		b->in = memcpy(meshes[0], own_in, b->count * sizeof(double));
	}
	MPIX_Halo_exchange_init(&ex);
	MPIX_Halo_cell_bind_local(ex, edge);
	MPIX_Halo_cell_bind_remote(ex, ghost, ring_neighbour(b, -1), "edge");
	MPIX_Halo_exchange_commit(ex);
}

static void exchange(struct bench *b, bool copy)
{
	if (!b->finish)
		open_halo(b, copy);
	MPIX_Halo_cell_set(edge, b->in);
	MPIX_Halo_iexchange(ex);
	MPIX_Halo_iexchange_wait(ex);
	MPIX_Halo_cell_get(ghost, (void **)&b->out);
}

void halo_copied(struct bench *b)
{
	exchange(b, true);
}

void halo_in_place(struct bench *b)
{
	exchange(b, false);
	/* The neighbour may be reading this mesh, and has finished with the other. */
	if (b->rewrite)
		b->in = meshes[b->in == meshes[0]];
}
