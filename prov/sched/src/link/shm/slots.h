/*
 * The slots through which large payloads pass between processes.
 *
 * Each endpoint has one pool for all its rings.  Writing a slot that another
 * core has read costs as much as reading one that another core has written.  So
 * a reader may borrow a slot that it has just read, while it is still in its
 * cache, for a frame back to the owner, who then uses it again first.
 *
 * The owner offers each slot that it sends, by a ticket in shared memory.  Once the
 * frame is read, whoever takes the ticket first has the slot, so nobody ever waits.
 */
#ifndef SCHED_SLOTS_H
#define SCHED_SLOTS_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/compiler.h"

#define SCHED_SLOT_SIZE ((size_t)64 * 1024)
#define SCHED_SLOTS 16U
#define SCHED_SLOTS_SIZE (SCHED_SLOTS * SCHED_SLOT_SIZE)

struct sched_writer;

/* Holds the position after the frame that the slot was sent with, until someone takes it. */
struct sched_ticket {
	alignas(2 * SCHED_CACHE_LINE) _Atomic uint64_t value;
};

struct sched_slot {
	struct sched_writer *writer; /* that sent it last, unless it has come back */
	uint64_t until; /* its ticket, or UINT64_MAX while it is known to be out of reach */
	int64_t turn;	/* the lowest goes next */
};

struct sched_slots {
	char *memory;
	int64_t clock;
	struct sched_slot slot[SCHED_SLOTS];
};

static inline bool sched_ticket_take(struct sched_ticket *ticket, uint64_t value)
{
	return atomic_compare_exchange_strong(&ticket->value, &value, 0);
}

void sched_slots_init(struct sched_slots *slots, void *memory);

/* A slot that was last read here, or -1. */
int sched_slots_find_warm(const struct sched_slots *slots);
/* The free slot that was sent longest ago, or -1.  It asks no reader how far it is. */
int sched_slots_find_free(struct sched_slots *slots);

/* The slot goes with the frame that the writer publishes next. */
void sched_slots_send(struct sched_slots *slots, unsigned int index, struct sched_writer *writer);
/* A borrower has sent it back, and its frame has been read. */
void sched_slots_return(struct sched_slots *slots, unsigned int index);

/* The writer closes.  Unless its reader is gone, a slot that it has borrowed is never used again.
 */
void sched_slots_forget(struct sched_slots *slots, struct sched_writer *writer,
			bool reader_is_gone);

#endif
