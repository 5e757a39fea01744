/* The life of an exchange, but for its commit and its rounds. */
#include <stdlib.h>

#include "halo.h"

int halo_check_layer(const char *function)
{
	if (layer.is_on)
		return MPI_SUCCESS;
	/* There may be no error handler to call. */
	error_print("%s: MPI is not initialised, FI_SCHED_MPI_DISABLE is set, "
		    "or the MPI library is linked ahead of this one",
		    function);
	return MPI_ERR_OTHER;
}

int halo_get_comm(MPI_Comm handle, bool collective, struct comm **comm)
{
	int err;

	if (handle == MPI_COMM_NULL)
		return halo_refuse("the communicator is null, or has been freed");
	err = comm_get(handle, comm);
	if (err)
		return err;
	if ((*comm)->procs && (*comm)->procs->failed)
		return halo_refuse("halos need the ofi_sched provider, "
				   "which did not start on every rank");
	if ((*comm)->foreign)
		return halo_refuse("this cannot have halos: %s", (*comm)->foreign);
	return comm_need_id(*comm, collective);
}

static int create(MPI_Halo_ex *ex, MPI_Comm handle)
{
	struct comm *comm;
	int err = ex ? halo_get_comm(handle, false, &comm) :
		       halo_refuse("the place for the exchange's handle is null");

	if (err)
		return err;
	*ex = calloc(1, sizeof(**ex));
	if (!*ex)
		return error_no_memory();
	(*ex)->comm = comm;
	layer_lock();
	comm_hold(comm);
	layer_unlock();
	return MPI_SUCCESS;
}

int MPIX_Halo_exchange_init_comm(MPI_Halo_ex *ex, MPI_Comm comm)
{
	int err = halo_check_layer(__func__);

	if (err)
		return err;
	err = create(ex, comm);
	return err ? halo_raise(comm, __func__, err) : MPI_SUCCESS;
}

int MPIX_Halo_exchange_init(MPI_Halo_ex *ex)
{
	int err = halo_check_layer(__func__);

	return err ? err : halo_return(NULL, __func__, create(ex, MPI_COMM_WORLD));
}

void halo_uncommit(MPI_Halo_ex ex)
{
	halo_round_close(&ex->exchange);
	halo_round_close(&ex->release);
	halo_ghosts_close(ex);
}

static int destroy(MPI_Halo_ex ex)
{
	if (!ex)
		return halo_refuse("the exchange is null");
	if (ex->state == HALO_RUNNING)
		return halo_refuse("the exchange has not been waited for");
	halo_uncommit(ex);
	HASH_CLEAR(hh, ex->by_name);
	while (ex->cells)
		halo_unbind(ex->cells);
	comm_release(ex->comm);
	free(ex);
	return MPI_SUCCESS;
}

int MPIX_Halo_exchange_free(MPI_Halo_ex *ex)
{
	MPI_Halo_ex old = ex ? *ex : NULL;
	int err = destroy(old);

	if (err)
		return halo_return(old, __func__, err);
	*ex = MPI_HALO_EX_NULL;
	return MPI_SUCCESS;
}
