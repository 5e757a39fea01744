/*
 * What the layer keeps for a communicator.
 *
 * Its members agree on an id when they make it.  The id and the number of the
 * call make up the matching space and the tag, so collectives never meet.
 */
#ifndef LAYER_COMM_H
#define LAYER_COMM_H

#include <fisched/coll.h>

#include "util/mpi/runtime/handles.h"
#include "util/mpi/runtime/members.h"
#include "util/mpi/runtime/neighbors.h"

/* Below the id's part of a tag come the call's number, then the algorithm's own tag. */
#define COMM_TURN_BITS 28
/* Persistent collectives count apart, so that the others can wrap around while they live. */
#define COMM_PERSISTENT_TURN (UINT64_C(1) << 63)

/* Ids that a communicator's members have agreed on ahead, for its children. */
struct id_stock {
	uint64_t next;
	uint64_t step;
	uint32_t left;
	uint32_t batch; /* how many there were */
};

struct comm {
	MPI_Comm handle; /* MPI_COMM_NULL once the user has freed it */
	unsigned int refs;
	struct group group; /* only its rank and size, if it is foreign */
	uint64_t id;	    /* 0 until agreed */
	uint64_t turns[2];  /* calls so far: ordinary, and persistent */
	bool is_common;	    /* every member has adopted it */
	bool is_inter;
	bool is_ready;		  /* it has an id, and any call can be served */
	bool is_plain;		  /* that, and no call needs a further look */
	uint32_t library_kinds;	  /* those for which the user's rules may name the library */
	const char *foreign;	  /* why it cannot have schedules, or NULL */
	const char *declined;	  /* that, or else why its collectives go to the library even so */
	struct proc_table *procs; /* may be NULL if it is foreign */
	struct members *members;
	struct id_stock stock;
	struct topology *topology;   /* NULL until it is needed */
	struct abandoned *abandoned; /* see refusal.h */
};

extern struct handles comms;

void comms_open(void);
void comms_close(void);

/* An id that no other process will propose, nor this one again. */
uint64_t comm_propose_id(void);

/* The table for a communicator that is made from `parent`, which may be NULL.  NULL if none. */
struct proc_table *comm_procs_for(const struct comm *parent);

/* How a communicator's members are found in its table. */
enum comm_search {
	COMM_ALONE,
	COMM_MAY_ASK,  /* all of them are in that table, and adopt it now */
	COMM_IS_TABLE, /* that was made for it */
};

/* Takes on a communicator, with no id.  `twin` has the same members, or is NULL. */
int comm_adopt(MPI_Comm handle, struct proc_table *procs, const struct comm *twin,
	       enum comm_search search, struct comm **comm);
/* Schedules have turned out not to work on that one. */
void comm_fail_procs(struct comm *comm);

void comm_set_id(struct comm *comm, uint64_t id);
/* One broadcast by the MPI library. */
int comm_agree_id(struct comm *comm);
/*
 * Collective over a parent that has an id, and seldom needs a broadcast.  Children that one call
 * makes have no member in common, so they can share the id.
 */
int comm_take_child_id(struct comm *parent, uint64_t *id);

/* Finds or adopts, and returns an error class.  It may have no id. */
int comm_get(MPI_Comm handle, struct comm **comm);
/* Agrees a missing id, if that takes no waiting or if `may_block`. */
int comm_need_id(struct comm *comm, bool may_block);

/* Called under the lock. */
static inline void comm_hold(struct comm *comm)
{
	comm->refs++;
}

void comm_release(struct comm *comm);

/* Frees it with that function of the library's. */
int comm_free_with(int (*function)(MPI_Comm *comm), MPI_Comm *handle);

/* Sets the cause for a schedule of its own that has failed, and returns the error class. */
int comm_explain_failure(const struct comm *comm, struct fid_sched *sched);

/* Numbers the next collective call.  MPI has all members make those in one order. */
static inline uint64_t comm_next_turn(struct comm *comm, bool persistent)
{
	return comm->turns[persistent]++ | (persistent ? COMM_PERSISTENT_TURN : 0);
}

/* The first of the 1 << FISCHED_COLL_TAG_BITS tags of a turn. */
static inline uint64_t comm_tag(const struct comm *comm, uint64_t turn)
{
	uint64_t number = (turn << 1 | turn >> 63) & ((UINT64_C(1) << COMM_TURN_BITS) - 1);

	return (comm->id >> 32 << COMM_TURN_BITS | number) << FISCHED_COLL_TAG_BITS;
}

#endif
