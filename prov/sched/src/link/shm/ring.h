/*
 * Frames from one process to another through shared memory, with no system call.
 *
 * Each direction of a pair has a ring of cache lines, in a lane of its writer's segment.  A payload
 * too large for the ring goes in a slot: see slots.h.  A reader trusts nothing that it reads.
 */
#ifndef SCHED_RING_H
#define SCHED_RING_H

#include <sys/types.h>

#include "base/buffer.h"
#include "link/shm/slots.h"

/* A reader that stops cannot hold more of the pool than this. */
#define SCHED_RING_SLOTS 4U

#define SCHED_EXTENT_BITS 24

/* Where a payload is.  A slot's index is added to the last two. */
enum sched_place {
	SCHED_INLINE,
	SCHED_WRITERS_SLOT,
	SCHED_READERS_SLOT = SCHED_WRITERS_SLOT + SCHED_SLOTS,
	SCHED_PLACES = SCHED_READERS_SLOT + SCHED_SLOTS,
};

struct sched_writer {
	struct sched_lane lane;
	uint64_t position;
	uint64_t consumed; /* as last read */
	bool full;
	unsigned int last_cells; /* of the last inline frame */
	struct sched_slots *slots;
	struct sched_reader *back; /* of the ring the other way, or NULL */
	/* The frames in slots that may be unread. */
	struct sched_hold {
		uint64_t until; /* the position after it */
		int slot;	/* -1 for one of the reader's */
	} holds[SCHED_RING_SLOTS];
	unsigned int first_hold, next_hold;
	struct sched_list in_holders;
	/* Cells whose first word is payload, which could pass for a stamp. */
	bool overwritten[SCHED_RING_CELLS];
};

struct sched_reader {
	struct sched_lane lane;
	uint64_t position;
	uint64_t published;
	struct sched_segment *segment; /* the writer's */
	struct sched_writer *back;     /* of the ring the other way, or NULL */
	/* The writer's slots that were read last, the latest before next_offer. */
	struct sched_offer {
		uint64_t ticket; /* 0 if none */
		unsigned int slot;
	} offers[SCHED_RING_SLOTS];
	unsigned int next_offer;
};

/* A frame being read.  The header is a private copy, so the writer cannot change it. */
struct sched_arrival {
	struct sched_frame frame;
	const void *payload;
	size_t size;
	unsigned int place;
	uint64_t ticket;
};

/* Clears that lane of the slots' segment. */
void sched_writer_init(struct sched_writer *writer, struct sched_slots *slots, unsigned int lane);
/* Frees the slots that it holds, but for those that a living reader has borrowed or not read. */
void sched_writer_close(struct sched_writer *writer, bool reader_is_gone);

static inline struct sched_reader sched_reader_of(struct sched_segment *segment, unsigned int lane)
{
	return (struct sched_reader){ .lane = sched_lane_of(segment, lane), .segment = segment };
}

/* Lets the two directions of a pair send in each other's slots. */
static inline void sched_ring_pair(struct sched_writer *writer, struct sched_reader *reader)
{
	writer->back = reader;
	reader->back = writer;
}

/* Writes a frame with size bytes of buffer, or fewer if it may.  Returns how many, or -FI_EAGAIN.
 */
ssize_t sched_writer_put(struct sched_writer *writer, const struct sched_frame *frame,
			 const struct sched_buffer *buffer, size_t offset, size_t size,
			 bool may_cut);

/* Takes the cells for another frame like the last, but for the one that the reader polls. */
void sched_writer_look_ahead(struct sched_writer *writer);

/* True, once, if the reader has moved on since a put failed. */
bool sched_writer_may_retry(struct sched_writer *writer);

static inline uint32_t sched_ring_stamp(uint64_t position)
{
	return (uint32_t)position << 1 | 1;
}

static inline struct sched_cell *sched_lane_cell(const struct sched_lane *lane, uint64_t position)
{
	return &lane->ring->cells[position & (lane->cells - 1)];
}

static inline bool sched_reader_ready(const struct sched_reader *reader)
{
	const struct sched_cell *cell = sched_lane_cell(&reader->lane, reader->position);

	/* Pairs with the release of the stamp in sched_writer_put. */
	return atomic_load_explicit(&cell->stamp, memory_order_acquire) ==
	       sched_ring_stamp(reader->position);
}

/* Reads the frame that is ready.  False if it lies outside the shared memory. */
bool sched_reader_get(const struct sched_reader *reader, struct sched_arrival *arrival);

/* Steps past the frame.  True if the writer was told, and may need waking. */
bool sched_reader_release(struct sched_reader *reader, const struct sched_arrival *arrival);

#endif
