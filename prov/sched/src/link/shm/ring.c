#include "link/shm/ring.h"

#include <sys/param.h>

#include <rdma/fi_errno.h>

/* Cells that are asked for ahead of their use.  A longer copy keeps the memory busy by itself. */
#define MOST_PREFETCHED 18U

static_assert(SCHED_SLOT_SIZE <= SCHED_MAX_PAYLOAD, "a slot is one frame");

static unsigned int cells_for(size_t inline_size)
{
	return howmany(offsetof(struct sched_cell, payload) + inline_size,
		       sizeof(struct sched_cell));
}

static char *inline_payload(struct sched_ring *ring, uint64_t position)
{
	return (char *)ring->cells + position % SCHED_RING_CELLS * sizeof(struct sched_cell) +
	       offsetof(struct sched_cell, payload);
}

void sched_writer_init(struct sched_writer *writer, struct sched_ring *ring,
		       struct sched_slots *slots)
{
	*writer = (struct sched_writer){ .ring = ring, .slots = slots };
}

static SCHED_NOINLINE void catch_up(struct sched_writer *writer)
{
	/* Pairs with the release in sched_reader_release. */
	uint64_t consumed = atomic_load_explicit(&writer->ring->consumed, memory_order_acquire);

	writer->consumed = MAX(writer->consumed, MIN(consumed, writer->position));
}

bool sched_writer_may_retry(struct sched_writer *writer)
{
	uint64_t before = writer->consumed;

	if (!writer->full)
		return false;
	catch_up(writer);
	writer->full = writer->consumed == before;
	return !writer->full;
}

/* One cell more than the frame's, because publishing may clear the next stamp. */
static inline bool has_room(struct sched_writer *writer, unsigned int cells)
{
	uint64_t end = writer->position + cells + 1;

	if (sched_unlikely(end - writer->consumed > SCHED_RING_CELLS))
		catch_up(writer);
	writer->full = end - writer->consumed > SCHED_RING_CELLS;
	return !writer->full;
}

static inline struct sched_cell *next_cell(const struct sched_writer *writer)
{
	return &writer->ring->cells[writer->position % SCHED_RING_CELLS];
}

/* Makes sure that the reader will find no stamp in the cell after a frame. */
static inline void clear_after(struct sched_writer *writer, unsigned int cells)
{
	unsigned int next = (writer->position + cells) % SCHED_RING_CELLS;

	for (unsigned int i = 1; i < cells; i++)
		writer->overwritten[(writer->position + i) % SCHED_RING_CELLS] = true;
	if (writer->overwritten[next]) {
		writer->overwritten[next] = false;
		atomic_store_explicit(&writer->ring->cells[next].stamp, 0, memory_order_relaxed);
	}
}

static inline void publish(struct sched_writer *writer, const struct sched_frame *frame,
			   uint32_t extent, unsigned int cells)
{
	uint64_t position = writer->position;
	struct sched_cell *cell = next_cell(writer);

	cell->frame = *frame;
	atomic_store_explicit(&cell->extent, extent, memory_order_relaxed);
	/* Pairs with the acquire in sched_reader_ready. */
	atomic_store_explicit(&cell->stamp, sched_ring_stamp(position), memory_order_release);
	writer->position = position + cells;
}

/* The reader keeps taking back the line that it polls, so that is written last, in one go. */
static inline ssize_t put_inline(struct sched_writer *writer, const struct sched_frame *frame,
				 const struct sched_buffer *buffer, size_t offset, size_t size)
{
	char *payload = inline_payload(writer->ring, writer->position);
	size_t head = MIN(size, sizeof(next_cell(writer)->payload));
	unsigned int cells = cells_for(size);

	if (!has_room(writer, cells))
		return -FI_EAGAIN;
	if (size > head)
		sched_buffer_gather(buffer, offset + head, payload + head, size - head);
	clear_after(writer, cells);
	if (head)
		sched_buffer_gather(buffer, offset, payload, head);
	publish(writer, frame, (uint32_t)size, cells);
	writer->last_cells = cells;
	return (ssize_t)size;
}

void sched_writer_look_ahead(struct sched_writer *writer)
{
	uint64_t room = writer->consumed + SCHED_RING_CELLS - writer->position;
	unsigned int cells = MIN(writer->last_cells, MOST_PREFETCHED);

	for (unsigned int i = 1; cells > 1 && i <= cells && i < room; i++)
		sched_prefetch_for_write(next_cell(writer) + i);
}

/* The index of a slot of the peer's that is now ours to fill, or -1. */
static int borrow(struct sched_reader *reader)
{
	for (unsigned int i = 0; reader && i < SCHED_RING_SLOTS; i++) {
		struct sched_offer *offer =
			&reader->offers[--reader->next_offer % SCHED_RING_SLOTS];
		uint64_t ticket = offer->ticket;

		offer->ticket = 0;
		if (ticket && sched_ticket_take(&reader->ring->tickets[offer->slot], ticket))
			return (int)offer->slot;
	}
	return -1;
}

static int find_free_slot(struct sched_writer *writer)
{
	struct sched_slots *slots = writer->slots;
	int index = sched_slots_find_free(slots);

	if (index >= 0)
		return index;
	for (unsigned int i = 0; i < SCHED_SLOTS; i++) {
		struct sched_writer *holder = slots->slot[i].writer;

		/* A full one must see its reader move for itself, or it would sleep on. */
		if (holder && (holder == writer || !holder->full))
			catch_up(holder);
	}
	return sched_slots_find_free(slots);
}

/* SCHED_INLINE if there is none. */
static unsigned int take_slot(struct sched_writer *writer, char **memory)
{
	int index = sched_slots_find_warm(writer->slots);

	if (index < 0 && (index = borrow(writer->back)) >= 0) {
		*memory = writer->back->slots + index * SCHED_SLOT_SIZE;
		return SCHED_READERS_SLOT + index;
	}
	if (index < 0 && (index = find_free_slot(writer)) < 0)
		return SCHED_INLINE;
	sched_slots_send(writer->slots, index, writer);
	*memory = writer->slots->memory + index * SCHED_SLOT_SIZE;
	return SCHED_WRITERS_SLOT + index;
}

/* Whether the reader is past the frame with a slot that went so many such frames ago. */
static bool has_read_bulk(const struct sched_writer *writer, unsigned int ago)
{
	return writer->bulk[(writer->next_bulk - ago) % SCHED_RING_SLOTS] <= writer->consumed;
}

static SCHED_NOINLINE ssize_t put_in_slot(struct sched_writer *writer,
					  const struct sched_frame *frame,
					  const struct sched_buffer *buffer, size_t offset,
					  size_t size)
{
	unsigned int place;
	char *memory;

	if (!has_read_bulk(writer, SCHED_RING_SLOTS))
		catch_up(writer);
	if (!has_read_bulk(writer, SCHED_RING_SLOTS) || !has_room(writer, 1)) {
		writer->full = true;
		return -FI_EAGAIN;
	}
	place = take_slot(writer, &memory);
	if (place == SCHED_INLINE) {
		catch_up(writer);
		/* Other readers may keep the pool for ever, so never wait for them. */
		if (has_read_bulk(writer, 1))
			return put_inline(writer, frame, buffer, offset, SCHED_RING_INLINE);
		writer->full = true;
		return -FI_EAGAIN;
	}

	size = MIN(size, SCHED_SLOT_SIZE);
	sched_buffer_gather(buffer, offset, memory, size);
	clear_after(writer, 1);
	publish(writer, frame, (uint32_t)size | place << SCHED_EXTENT_BITS, 1);
	writer->bulk[writer->next_bulk++ % SCHED_RING_SLOTS] = writer->position;
	return (ssize_t)size;
}

ssize_t sched_writer_put(struct sched_writer *writer, const struct sched_frame *frame,
			 const struct sched_buffer *buffer, size_t offset, size_t size)
{
	if (size > SCHED_RING_INLINE)
		return put_in_slot(writer, frame, buffer, offset, size);
	return put_inline(writer, frame, buffer, offset, size);
}

static SCHED_NOINLINE const char *find_slot(const struct sched_reader *reader, unsigned int place)
{
	const struct sched_writer *back = reader->back;
	unsigned int index = (place - SCHED_WRITERS_SLOT) % SCHED_SLOTS;

	if (place < SCHED_READERS_SLOT)
		return reader->slots + index * SCHED_SLOT_SIZE;
	/* Any other slot of ours may hold what is meant for another peer. */
	if (place < SCHED_PLACES && back && back->slots->slot[index].writer == back)
		return back->slots->memory + index * SCHED_SLOT_SIZE;
	return NULL;
}

bool sched_reader_get(const struct sched_reader *reader, struct sched_arrival *arrival)
{
	const struct sched_cell *cell = &reader->ring->cells[reader->position % SCHED_RING_CELLS];
	uint32_t extent = atomic_load_explicit(&cell->extent, memory_order_relaxed);

	arrival->frame = cell->frame;
	/* Stops the compiler from reading a field again after it has been checked. */
	atomic_signal_fence(memory_order_seq_cst);
	arrival->size = extent & ((1U << SCHED_EXTENT_BITS) - 1);
	arrival->place = extent >> SCHED_EXTENT_BITS;
	if (arrival->place == SCHED_INLINE) {
		arrival->payload = inline_payload(reader->ring, reader->position);
		/* They arrive while the frame is matched. */
		for (unsigned int i = 1; i < MIN(cells_for(arrival->size), MOST_PREFETCHED); i++)
			__builtin_prefetch(cell + i);
		return arrival->size <= SCHED_RING_INLINE;
	}
	arrival->payload = find_slot(reader, arrival->place);
	return arrival->payload && arrival->size <= SCHED_SLOT_SIZE;
}

static SCHED_NOINLINE void release_slot(struct sched_reader *reader, unsigned int place)
{
	reader->position++;
	if (place >= SCHED_READERS_SLOT)
		sched_slots_return(reader->back->slots, place - SCHED_READERS_SLOT);
	else
		reader->offers[reader->next_offer++ % SCHED_RING_SLOTS] =
			(struct sched_offer){ reader->position, place - SCHED_WRITERS_SLOT };
}

bool sched_reader_release(struct sched_reader *reader, const struct sched_arrival *arrival)
{
	if (arrival->place != SCHED_INLINE) {
		release_slot(reader, arrival->place);
	} else {
		reader->position += cells_for(arrival->size);
		/* A small frame is usually answered, in a cell that the peer has been polling. */
		if (reader->back)
			sched_prefetch_for_write(next_cell(reader->back));
		/* A writer that waits for cells has filled far more of them than this. */
		if (reader->position - reader->published < SCHED_RING_CELLS / 4)
			return false;
	}
	reader->published = reader->position;
	/* Pairs with the acquire in catch_up. */
	atomic_store_explicit(&reader->ring->consumed, reader->position, memory_order_release);
	return true;
}
