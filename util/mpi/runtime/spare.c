#include "util/mpi/runtime/spare.h"

#include <sched.h>
#include <unistd.h>

#include "util/mpi/runtime/library.h"

/* Those that some rank of this host may run on.  A rank that cannot tell takes them all. */
static cpu_set_t find_taken(MPI_Comm handle, uint32_t host)
{
	cpu_set_t taken;
	MPI_Comm local;

	if (sched_getaffinity(0, sizeof(taken), &taken))
		memset(&taken, 0xff, sizeof(taken));
	library.Comm_split(handle, (int)host, 0, &local);
	library.Allreduce(MPI_IN_PLACE, &taken, sizeof(taken), MPI_BYTE, MPI_BOR, local);
	library.Comm_free(&local);
	return taken;
}

/* The launcher binds each rank within what it may use itself. */
void spare_offer_cpus(MPI_Comm handle, const struct proc_table *procs, int rank)
{
	cpu_set_t taken = find_taken(handle, procs->processes[rank].host), spare;

	if (sched_getaffinity(getppid(), sizeof(spare), &spare))
		return;
	CPU_AND(&taken, &taken, &spare);
	CPU_XOR(&spare, &spare, &taken);
	fi_setopt(&layer.ep->fid, FI_OPT_ENDPOINT, FI_SCHED_OPT_SPARE_CPUS, &spare, sizeof(spare));
}
