/*
 * The slots through which payloads pass that are too large for their ring.
 *
 * Each endpoint has one pool for all its rings.  Each unread frame holds its slot, so the same
 * bytes can go to many readers, and small payloads can share one.
 *
 * Writing a slot that another core has read costs as much as reading one that another core has
 * written.  So a lone reader may borrow a slot that it has just read, while it is still in its
 * cache, for a frame back to the owner, who then uses it again first.  The owner offers it by a
 * ticket in shared memory.  Whoever takes the ticket first has the slot, so nobody ever waits.
 */
#ifndef SCHED_SLOTS_H
#define SCHED_SLOTS_H

#include "base/list.h"
#include "link/shm/segment.h"

struct sched_writer;

/* Names some bytes of a user's buffer.  With an edition of 0, no others are the same. */
struct sched_source {
	uint64_t edition;
	uintptr_t base;
	const void *layout;
	size_t at, size;
};

struct sched_slot {
	unsigned int holds;
	bool is_lent;
	const struct sched_writer *offered_to; /* until the ticket is withdrawn */
	uint64_t ticket;
	int64_t turn;		    /* the lowest goes next */
	struct sched_source source; /* of the last payload in it */
	uint32_t offset;	    /* likewise */
};

struct sched_slots {
	struct sched_segment *segment;
	int64_t clock;
	int shared;		   /* the one that small payloads are added to, or -1 */
	struct sched_list holders; /* writers */
	struct sched_slot slot[SCHED_SLOTS];
};

static inline bool sched_ticket_take(struct sched_ticket *ticket, uint64_t value)
{
	return atomic_compare_exchange_strong(&ticket->value, &value, 0);
}

void sched_slots_init(struct sched_slots *slots, struct sched_segment *segment);

/* These give an index, or -1. */

/* One whose last payload is those bytes. */
int sched_slots_find_copy(struct sched_slots *slots, const struct sched_source *source);
/* The shared one, if it has room for them.  They become its last payload. */
int sched_slots_append(struct sched_slots *slots, const struct sched_source *source);
/* One that was last read here. */
int sched_slots_find_warm(const struct sched_slots *slots);
/* The free one that was sent longest ago.  It asks no reader how far it is. */
int sched_slots_find_free(struct sched_slots *slots);

/* Starts one of the last two afresh.  It is offered to the writer's reader, or else shared. */
void sched_slots_begin(struct sched_slots *slots, unsigned int index,
		       const struct sched_source *source, const struct sched_writer *writer);
/* A borrower has sent it back, and its frame has been read. */
void sched_slots_return(struct sched_slots *slots, unsigned int index);

/* The writer closes.  A slot that its reader has borrowed comes back only if that is gone. */
void sched_slots_forget(struct sched_slots *slots, const struct sched_writer *writer,
			bool reader_is_gone);

#endif
