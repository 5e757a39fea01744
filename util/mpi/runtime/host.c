/*
 * The lowest rank of each host hears of the others' CPUs, and answers them.  It alone loads the
 * topology, which reads some thousand files on a large host.
 */
#include "util/mpi/runtime/host.h"

#include <unistd.h>

#include "util/mpi/runtime/error.h"

#ifdef HAVE_HWLOC
#include <hwloc.h>
#include <hwloc/glibc-sched.h>

static uint16_t find_covering(hwloc_topology_t topology, hwloc_const_cpuset_t cpus,
			      hwloc_obj_type_t type)
{
	hwloc_obj_t part = hwloc_get_next_obj_covering_cpuset_by_type(topology, cpus, type, NULL);

	return part && hwloc_bitmap_isincluded(cpus, part->cpuset) ? part->logical_index + 1 : 0;
}

/* Each seat comes with its own CPUs as taken. */
static void locate(struct seat *seats, uint32_t count)
{
	hwloc_topology_t topology;
	hwloc_cpuset_t cpus;

	/* Two ranks have no levels. */
	if (count <= 2 || hwloc_topology_init(&topology))
		return;
	hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
	hwloc_topology_set_type_filter(topology, HWLOC_OBJ_L3CACHE, HWLOC_TYPE_FILTER_KEEP_ALL);
	/* A NUMA node has the CPUs of the object that it hangs on. */
	hwloc_topology_set_type_filter(topology, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
	hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED |
						   HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
	cpus = hwloc_topology_load(topology) ? NULL : hwloc_bitmap_alloc();
	for (struct seat *seat = seats; cpus && seat < seats + count; seat++) {
		hwloc_cpuset_from_glibc_sched_affinity(topology, cpus, &seat->taken,
						       sizeof(seat->taken));
		seat->node = find_covering(topology, cpus, HWLOC_OBJ_NUMANODE);
		seat->cache = find_covering(topology, cpus, HWLOC_OBJ_L3CACHE);
	}
	hwloc_bitmap_free(cpus);
	hwloc_topology_destroy(topology);
}
#else
static void locate(struct seat *seats, uint32_t count)
{
	(void)seats, (void)count;
}
#endif

static int seat_all(MPI_Comm handle, const struct proc_table *procs, struct seat *own)
{
	uint32_t count = 1;
	struct seat *seats;

	if (!array_new(seats, procs_count_local(procs)))
		return error_no_memory();
	seats[0] = *own;
	for (int rank = procs->rank; (rank = procs_next_local(procs, rank)) >= 0; count++) {
		PMPI_Recv(&seats[count], sizeof(*seats), MPI_BYTE, rank, 0, handle,
			  MPI_STATUS_IGNORE);
		CPU_OR(&own->taken, &own->taken, &seats[count].taken);
	}
	locate(seats, count);
	for (uint32_t i = 0; i < count; i++)
		seats[i].taken = own->taken;
	*own = seats[0];
	count = 1;
	for (int rank = procs->rank; (rank = procs_next_local(procs, rank)) >= 0; count++)
		PMPI_Send(&seats[count], sizeof(*seats), MPI_BYTE, rank, 0, handle);
	free(seats);
	return MPI_SUCCESS;
}

int host_find_seat(MPI_Comm handle, const struct proc_table *procs, struct seat *seat)
{
	int leader = procs_leader_of(procs, procs->locations[procs->rank].host);

	memset(seat, 0, sizeof(*seat));
	/* A rank that cannot tell takes them all. */
	if (sched_getaffinity(0, sizeof(seat->taken), &seat->taken))
		memset(&seat->taken, 0xff, sizeof(seat->taken));
	if (procs->rank == leader)
		return seat_all(handle, procs, seat);
	PMPI_Send(seat, sizeof(*seat), MPI_BYTE, leader, 0, handle);
	PMPI_Recv(seat, sizeof(*seat), MPI_BYTE, leader, 0, handle, MPI_STATUS_IGNORE);
	return MPI_SUCCESS;
}

/* The launcher binds each rank within what it may use itself. */
void host_offer_spare_cpus(const struct seat *seat)
{
	cpu_set_t taken, spare;

	if (sched_getaffinity(getppid(), sizeof(spare), &spare))
		return;
	CPU_AND(&taken, &seat->taken, &spare);
	CPU_XOR(&spare, &spare, &taken);
	fi_setopt(&layer.ep->fid, FI_OPT_ENDPOINT, FI_SCHED_OPT_SPARE_CPUS, &spare, sizeof(spare));
}
