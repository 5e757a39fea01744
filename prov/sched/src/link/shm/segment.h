/*
 * An endpoint's shared memory, which all its peers on the host map.
 *
 * It has the inbox, where peers say that they have written; the slots, for all large payloads that
 * the endpoint sends; and a lane for each peer, with the ring of frames to that peer.  No two
 * writers share a queue, so one that stops or dies halfway holds up nobody else.  Lanes get
 * shorter as peers come, so that a few have deep rings and hundreds take little memory.
 */
#ifndef SCHED_SEGMENT_H
#define SCHED_SEGMENT_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/compiler.h"
#include "link/wire.h"

#define SCHED_SLOT_SIZE ((size_t)64 * 1024)
#define SCHED_SLOTS 16U
#define SCHED_LANES 2048U
/* Those of the longest lanes. */
#define SCHED_RING_CELLS 512U
#define SCHED_RING_INLINE ((size_t)4096)

/* Adjacent lines are fetched in pairs, so what changes often stands two lines apart. */
#define SCHED_APART (2 * SCHED_CACHE_LINE)

/* A frame starts in a cell.  An inline payload runs on through the cells that follow. */
struct sched_cell {
	alignas(SCHED_CACHE_LINE) _Atomic uint32_t stamp; /* written last */
	_Atomic uint32_t extent; /* the payload's size, and above it a sched_place */
	struct sched_frame frame;
	union {
		char payload[16];
		struct sched_in_slot {
			uint64_t ticket; /* 0 unless the reader may borrow the slot */
			uint32_t offset;
		} in_slot;
	};
};

struct sched_ring {
	alignas(SCHED_APART) _Atomic uint64_t consumed;
	alignas(SCHED_APART) _Atomic uint8_t reader_is_away; /* it looks only at its inbox */
	_Atomic uint8_t writer_is_asleep;
	_Atomic uint8_t signal; /* the writer's, once the pair has no socket */
	/* A frame that starts near the end spills into extra cells, so none is split. */
	alignas(SCHED_APART) struct sched_cell cells[];
};

struct sched_lane {
	struct sched_ring *ring;
	uint32_t cells; /* a power of two */
	uint32_t inline_size;
};

struct sched_ticket {
	alignas(SCHED_APART) _Atomic uint64_t value;
};

struct sched_inbox {
	alignas(SCHED_APART) _Atomic uint64_t news; /* a bit for each word below */
	_Atomic uint8_t is_asleep;
	/* A bit for each peer, by the number of our lane to it. */
	alignas(SCHED_APART) _Atomic uint64_t callers[SCHED_LANES / 64];
};

struct sched_segment {
	struct sched_inbox inbox;
	struct sched_ticket tickets[SCHED_SLOTS];
	alignas(4096) char slots[SCHED_SLOTS][SCHED_SLOT_SIZE];
	char lanes[];
};

/* In the segment.  That of SCHED_LANES is its size. */
size_t sched_lane_offset(unsigned int number);
struct sched_lane sched_lane_of(struct sched_segment *segment, unsigned int number);

/* True if the owner is asleep, and its bell must be rung. */
bool sched_inbox_post(struct sched_inbox *inbox, unsigned int lane);
/* Empties it, and tells of each lane that was posted. */
void sched_inbox_take(struct sched_inbox *inbox, void (*hear)(void *arg, unsigned int lane),
		      void *arg);

static inline bool sched_inbox_has_news(const struct sched_inbox *inbox)
{
	return atomic_load_explicit(&inbox->news, memory_order_relaxed);
}

#endif
