/*
 * Frames from one process to another through shared memory, with no system call.
 *
 * Each direction of a pair has a small ring of cache lines, which its writer
 * makes.  A payload too large for the ring goes in a slot: see slots.h.  A reader
 * trusts nothing that it reads.
 */
#ifndef SCHED_RING_H
#define SCHED_RING_H

#include <stdalign.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "link/shm/slots.h"
#include "link/wire.h"

#define SCHED_RING_CELLS 512U
#define SCHED_RING_INLINE ((size_t)4096)
/* A reader that stops cannot hold more of the pool than this. */
#define SCHED_RING_SLOTS 4U

/* A frame starts in a cell.  An inline payload runs on through the cells that follow. */
struct sched_cell {
	alignas(SCHED_CACHE_LINE) _Atomic uint32_t stamp; /* written last */
	_Atomic uint32_t extent; /* the payload's size, and above it a sched_place */
	struct sched_frame frame;
	char payload[16];
};

#define SCHED_EXTENT_BITS 24

/* Where a payload is.  A slot's index is added to the last two. */
enum sched_place {
	SCHED_INLINE,
	SCHED_WRITERS_SLOT,
	SCHED_READERS_SLOT = SCHED_WRITERS_SLOT + SCHED_SLOTS,
	SCHED_PLACES = SCHED_READERS_SLOT + SCHED_SLOTS,
};

/* Adjacent lines are fetched in pairs, so what changes often stands two lines apart. */
struct sched_ring {
	alignas(2 * SCHED_CACHE_LINE) _Atomic uint64_t consumed;
	alignas(2 * SCHED_CACHE_LINE) _Atomic bool reader_asleep;
	_Atomic bool writer_asleep;
	struct sched_ticket tickets[SCHED_SLOTS];
	/* A frame that starts near the end spills into the extra cells, so none is split. */
	alignas(2 * SCHED_CACHE_LINE) struct sched_cell
		cells[SCHED_RING_CELLS + SCHED_RING_INLINE / sizeof(struct sched_cell)];
};

struct sched_writer {
	struct sched_ring *ring;
	uint64_t position;
	uint64_t consumed; /* as last read */
	bool full;
	unsigned int last_cells; /* of the last inline frame */
	struct sched_slots *slots;
	struct sched_reader *back; /* of the ring the other way, or NULL */
	/* The positions after the last frames that had slots, the oldest at next_bulk. */
	uint64_t bulk[SCHED_RING_SLOTS];
	unsigned int next_bulk;
	/* Cells whose first word is payload, which could pass for a stamp. */
	bool overwritten[SCHED_RING_CELLS];
};

struct sched_reader {
	struct sched_ring *ring;
	char *slots;
	uint64_t position;
	uint64_t published;
	struct sched_writer *back; /* of the ring the other way, or NULL */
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
};

void sched_writer_init(struct sched_writer *writer, struct sched_ring *ring,
		       struct sched_slots *slots);

/* Lets the two directions of a pair send in each other's slots. */
static inline void sched_ring_pair(struct sched_writer *writer, struct sched_reader *reader)
{
	writer->back = reader;
	reader->back = writer;
}

/* Writes a frame with up to size bytes of buffer.  Returns how many, or -FI_EAGAIN. */
ssize_t sched_writer_put(struct sched_writer *writer, const struct sched_frame *frame,
			 const struct sched_buffer *buffer, size_t offset, size_t size);

/* Takes the cells for another frame like the last, but for the one that the reader polls. */
void sched_writer_look_ahead(struct sched_writer *writer);

/* True, once, if the reader has moved on since a put failed. */
bool sched_writer_may_retry(struct sched_writer *writer);

static inline uint32_t sched_ring_stamp(uint64_t position)
{
	return (uint32_t)position << 1 | 1;
}

static inline bool sched_reader_ready(const struct sched_reader *reader)
{
	const struct sched_cell *cell = &reader->ring->cells[reader->position % SCHED_RING_CELLS];

	/* Pairs with the release of the stamp in sched_writer_put. */
	return atomic_load_explicit(&cell->stamp, memory_order_acquire) ==
	       sched_ring_stamp(reader->position);
}

/* Reads the frame that is ready.  False if it lies outside the shared memory. */
bool sched_reader_get(const struct sched_reader *reader, struct sched_arrival *arrival);

/* Steps past the frame.  True if the writer was told, and may need waking. */
bool sched_reader_release(struct sched_reader *reader, const struct sched_arrival *arrival);

#endif
