/* Meshes that the other ranks on a host have mapped too. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <utlist.h>

#include "halo.h"
#include "util/mpi/runtime/library.h"

#define ALIGNMENT 64

struct block {
	uintptr_t base;
	size_t size;
	MPI_Win win;
	struct block *next;
	size_t num_addrs;
	uint64_t seen_at[]; /* by address: the base in that process, or 0 */
};

/* What a process tells each other on its host about that one's block. */
struct sighting {
	uint64_t rank;
	uint64_t base;
};

/* Under the layer's lock. */
static struct block *blocks;
atomic_uint halo_memory_version;

uint64_t halo_memory_translate(const void *data, size_t len, fi_addr_t peer)
{
	const struct block *block;
	uint64_t address = 0;

	layer_lock();
	LL_FOREACH (blocks, block) {
		size_t offset = (uintptr_t)data - block->base;

		if (offset < block->size) {
			if (len <= block->size - offset && peer < block->num_addrs &&
			    block->seen_at[peer])
				address = block->seen_at[peer] + offset;
			break;
		}
	}
	layer_unlock();
	return address;
}

static int library_failed(const char *call, int code)
{
	char text[MPI_MAX_ERROR_STRING];
	int len;

	PMPI_Error_string(code, text, &len);
	return halo_refuse("%s failed: %s", call, text);
}

/* Mappings start on a page, so every process rounds by the same amount. */
static uintptr_t align(const void *base)
{
	return roundup((uintptr_t)base, ALIGNMENT);
}

/* If shared memory is full, that is an error now and not a SIGBUS later. */
static int populate(const struct block *block)
{
#ifdef MADV_POPULATE_WRITE
	size_t lead = block->base % sysconf(_SC_PAGESIZE);

	/* Before Linux 5.14 the advice is unknown. */
	if (madvise((void *)(block->base - lead), lead + block->size, MADV_POPULATE_WRITE) &&
	    errno != EINVAL)
		return halo_refuse("shared memory has no room for %zu bytes", block->size);
#endif
	return MPI_SUCCESS;
}

/* If Open MPI's file does not fit, with 5% to spare, one rank fails and the others wait for ever.
 */
static int check_room(MPI_Comm host, uint64_t size)
{
#ifdef OPEN_MPI
	const char *folder = getenv("OMPI_MCA_osc_sm_backing_directory");
	uint64_t total = size + 2 * sysconf(_SC_PAGESIZE);
	struct statvfs room;
	int ranks;

	PMPI_Comm_size(host, &ranks);
	library.Allreduce(MPI_IN_PLACE, &total, 1, MPI_UINT64_T, MPI_SUM, host);
	if (!folder)
		folder = "/dev/shm";
	if (ranks > 1 && !statvfs(folder, &room) &&
	    total + total / 16 > room.f_bavail * room.f_bsize)
		return halo_refuse("shared memory has no room for %llu bytes in %s",
				   (unsigned long long)total, folder);
#endif
	(void)host, (void)size;
	return MPI_SUCCESS;
}

static int open_window(struct block *block, MPI_Comm host)
{
	MPI_Info info;
	void *base;
	int code;

	/* Each block gets pages of its own, which can then be near its owner. */
	PMPI_Info_create(&info);
	PMPI_Info_set(info, "alloc_shared_noncontig", "true");
	code = PMPI_Win_allocate_shared(block->size + ALIGNMENT, 1, info, host, &base, &block->win);
	PMPI_Info_free(&info);
	if (code)
		return library_failed("MPI_Win_allocate_shared", code);
	block->base = align(base);
	return MPI_SUCCESS;
}

/* `sightings` has room for two for each rank. */
static int swap_sightings(struct block *block, const struct comm *comm, MPI_Comm host,
			  struct sighting *sightings)
{
	struct sighting *theirs;
	int ranks, code;

	PMPI_Comm_size(host, &ranks);
	for (int i = 0; i < ranks; i++) {
		MPI_Aint size;
		void *base;
		int unit;

		PMPI_Win_shared_query(block->win, i, &size, &unit, &base);
		sightings[i] = (struct sighting){ comm->group.rank, align(base) };
	}
	theirs = sightings + ranks;
	code = library.Alltoall(sightings, 2, MPI_UINT64_T, theirs, 2, MPI_UINT64_T, host);
	if (code)
		return library_failed("MPI_Alltoall", code);
	for (int i = 0; i < ranks; i++)
		block->seen_at[group_addr(&comm->group, theirs[i].rank)] = theirs[i].base;
	return MPI_SUCCESS;
}

static int map(struct block *block, struct comm *comm, struct sighting *sightings)
{
	MPI_Comm host;
	int err = library.Comm_split_type(comm->handle, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
					  &host);

	if (err)
		return library_failed("MPI_Comm_split_type", err);
	PMPI_Comm_set_errhandler(host, MPI_ERRORS_RETURN);
	err = halo_agree(comm, check_room(host, block->size));
	/* A window that some rank did not get cannot be freed, since that takes them all. */
	if (!err)
		err = halo_agree(comm, open_window(block, host));
	if (!err) {
		err = swap_sightings(block, comm, host, sightings);
		err = halo_agree(comm, err ? err : populate(block));
		if (err)
			PMPI_Win_free(&block->win);
	}
	library.Comm_free(&host);
	return err;
}

static int check_size(MPI_Aint size)
{
	MPI_Aint memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);

	/* MPI libraries do not all survive such a request. */
	if (size < 0 || size > memory)
		return halo_refuse("a size of %lld is not from 0 to the host's %lld bytes",
				   (long long)size, (long long)memory);
	return MPI_SUCCESS;
}

static size_t count_addrs(const struct comm *comm)
{
	size_t count = 0;

	for (uint32_t i = 0; i < comm->group.size; i++)
		count = MAX(count, group_addr(&comm->group, i) + 1);
	return count;
}

static int allocate(MPI_Aint size, struct comm *comm, void **baseptr)
{
	size_t num_addrs = count_addrs(comm);
	struct block *block = calloc(1, sizeof(*block) + num_addrs * sizeof(uint64_t));
	struct sighting *sightings = calloc(comm->group.size, 2 * sizeof(*sightings));
	int err;

	if (!block || !sightings || !baseptr) {
		free(sightings);
		free(block);
		halo_agree(comm, baseptr ? error_no_memory() :
					   halo_refuse("the place for the pointer is null"));
		return baseptr ? MPI_ERR_NO_MEM : MPI_ERR_OTHER;
	}
	block->size = size;
	block->num_addrs = num_addrs;
	err = halo_agree(comm, check_size(size));
	if (!err)
		err = map(block, comm, sightings);
	free(sightings);
	if (err) {
		free(block);
		return err;
	}
	layer_lock();
	LL_PREPEND(blocks, block);
	layer_unlock();
	halo_memory_version++;
	*baseptr = (void *)block->base;
	return MPI_SUCCESS;
}

int MPIX_Halo_alloc(MPI_Aint size, MPI_Comm comm, void *baseptr)
{
	int err = halo_check_layer(__func__);
	struct comm *known;

	if (err)
		return err;
	err = halo_get_comm(comm, true, &known);
	if (!err)
		err = allocate(size, known, baseptr);
	return err ? halo_raise(comm, __func__, err) : MPI_SUCCESS;
}

int MPIX_Halo_free(void *base)
{
	struct block *block;
	int code;

	layer_lock();
	LL_SEARCH_SCALAR(blocks, block, base, (uintptr_t)base);
	if (block)
		LL_DELETE(blocks, block);
	layer_unlock();
	if (!block)
		return halo_return(NULL, __func__,
				   halo_refuse("%p is not from MPIX_Halo_alloc", base));
	halo_memory_version++;
	code = PMPI_Win_free(&block->win);
	free(block);
	return code;
}
