/*
 * Halo exchanges: see mpix_halo(3).
 *
 * An exchange is one schedule, with one message for each remote cell.  That carries either the
 * cell's bytes or, as CQ data, the address at which the reader has the owner's memory mapped.
 * Any message from a reader also tells the owner that it has finished with the exchange before.
 */
#ifndef HALO_H
#define HALO_H

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "util/mpi/runtime/layer.h"

#pragma GCC visibility push(default)
#include <mpix_halo.h>
#pragma GCC visibility pop

#include "util/mpi/intercept/call.h"
#include "util/mpi/runtime/error.h"

#define halo_refuse(...) (error_set(MPI_ERR_OTHER, __VA_ARGS__), MPI_ERR_OTHER)

struct MPIX_Halo_cell {
	MPI_Halo_ex ex; /* NULL until bound */
	void *data;	/* a local cell's as set, a remote one's as last exchanged */
	bool is_remote;
	bool is_set;
	bool force_copy;
	bool freed;	/* by the user, so it goes with its exchange */
	bool has_ghost; /* the ghost has been written, and takes memory */
	struct type *type;
	MPI_Count count;
	size_t len;  /* packed */
	char *ghost; /* where a remote cell's copy goes */
	int owner;   /* of a remote cell */
	char name[MPIX_HALO_MAX_NAME];
	char source[MPIX_HALO_MAX_NAME]; /* its name there */
	struct MPIX_Halo_cell *prev, *next;
	UT_hash_handle hh;
};

/* One end of a message. */
struct transfer {
	MPI_Halo cell; /* NULL if it has no data, and only says that a reader has finished */
	uint32_t peer;
	bool may_share;
	/* What a send was last prepared with. */
	bool is_aimed;
	const void *buf;
	uint64_t address;
};

/* Transfers with one peer match in the order in which the reader bound its cells. */
struct round {
	struct run *run; /* ours for good, and not from the cache */
	struct fisched_plan *plan;
	struct transfer *sends;
	struct transfer *recvs;
	size_t num_sends;
	size_t num_recvs;
};

enum halo_state {
	HALO_OPEN, /* for binding */
	HALO_IDLE,
	HALO_RUNNING,
	HALO_READABLE,
};

struct MPIX_Halo_exchange {
	enum halo_state state;
	bool moved; /* a cell has been set since the sends were prepared */
	unsigned int memory_version;
	struct comm *comm;
	struct round exchange;
	struct round release;
	MPI_Halo cells;
	MPI_Halo by_name; /* the local ones */
	/* The ghosts.  Only those pages that a copy reaches take memory. */
	char *area;
	size_t area_size;
};

static inline bool halo_is_received(MPI_Halo cell)
{
	return cell->is_remote && cell->owner != MPI_PROC_NULL;
}

/* The functions below that return int give an error class, and set the cause. */

/* In errors.c: as error_raise, with a code whose string is the cause, and so names the cell. */
int halo_raise(MPI_Comm comm, const char *function, int err) __attribute__((cold));
/* Collective: `err` if there is one, or else the cause from the first rank with one. */
int halo_agree(struct comm *comm, int err);

/* Hands the error, if any, to the handler of the exchange's communicator or else the world's. */
static inline int halo_return(MPI_Halo_ex ex, const char *function, int err)
{
	return unlikely(err) ? halo_raise(ex ? ex->comm->handle : MPI_COMM_WORLD, function, err) :
			       MPI_SUCCESS;
}

/* In cell.c */
MPI_Halo halo_find_local(MPI_Halo_ex ex, const char *name);
void halo_unbind(MPI_Halo cell);

/* In exchange.c.  The first has raised the error that it returns. */
int halo_check_layer(const char *function);
int halo_get_comm(MPI_Comm handle, bool collective, struct comm **comm);
/* Undoes as much of a commit as was done. */
void halo_uncommit(MPI_Halo_ex ex);

/* In memory.c: changes with each allocation and each free. */
extern atomic_uint halo_memory_version;
/* Where that peer sees these bytes, or 0 if it does not. */
uint64_t halo_memory_translate(const void *data, size_t len, fi_addr_t peer);

/* In ghost.c: gives the cells their part of ex->area. */
int halo_ghosts_open(MPI_Halo_ex ex);
void halo_ghosts_close(MPI_Halo_ex ex);

/* In round.c: room for that many sends and as many receives; then a schedule of those filled in. */
int halo_round_reserve(struct round *round, size_t most);
int halo_round_open(MPI_Halo_ex ex, struct round *round);
void halo_round_close(struct round *round);

#endif
