/*
 * A rank that cannot start its part of a collective tells the other members,
 * who would otherwise wait for it for ever.
 */
#ifndef LAYER_REFUSAL_H
#define LAYER_REFUSAL_H

#include <stdatomic.h>

#include "util/mpi/runtime/comm.h"

/* Until this is set, refusal_find would find nothing. */
extern atomic_bool refusals_heard;

/* Posts the receive for notices.  A negative FI_E* code on failure. */
int refusal_listen(void);
/* That receive has completed. */
void refusal_received(bool succeeded);

/* Tells the others, and abandons the turn. */
void refusal_announce(struct comm *comm, uint64_t turn);
/* A rank that has refused that turn, or -1. */
int refusal_find(const struct comm *comm, uint64_t turn);

/*
 * This rank will not receive what was sent for that turn.  Such messages use up their senders'
 * credit, so they are discarded: now, and again for latecomers at the next few such turns.
 */
void refusal_abandon(struct comm *comm, uint64_t turn);
/* The communicator is going: discards them for the last time. */
void refusal_forget(struct comm *comm);

#endif
