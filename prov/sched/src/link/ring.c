#include "link/ring.h"

#include <sys/param.h>

#include <rdma/fi_errno.h>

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

void sched_slots_init(struct sched_slots *slots, void *memory)
{
	slots->memory = memory;
	slots->first_free = 0;
	sched_list_init(&slots->holders);
	for (slots->num_free = 0; slots->num_free < SCHED_SLOTS; slots->num_free++)
		slots->free[slots->num_free] = (uint8_t)slots->num_free;
}

void sched_writer_init(struct sched_writer *writer, struct sched_ring *ring,
		       struct sched_slots *slots)
{
	*writer = (struct sched_writer){ .ring = ring, .slots = slots };
	sched_list_init(&writer->holder);
}

static void take_back_slots(struct sched_writer *writer, uint64_t consumed)
{
	struct sched_slots *slots = writer->slots;

	while (writer->num_loans && writer->loans[writer->first_loan].until <= consumed) {
		slots->free[(slots->first_free + slots->num_free++) % SCHED_SLOTS] =
			writer->loans[writer->first_loan].slot;
		writer->first_loan = (writer->first_loan + 1) % SCHED_RING_SLOTS;
		if (!--writer->num_loans)
			sched_list_remove(&writer->holder);
	}
}

void sched_writer_finish(struct sched_writer *writer)
{
	take_back_slots(writer, UINT64_MAX);
}

static SCHED_NOINLINE void catch_up(struct sched_writer *writer)
{
	/* Pairs with the release in sched_reader_release. */
	uint64_t consumed = atomic_load_explicit(&writer->ring->consumed, memory_order_acquire);

	writer->consumed = MAX(writer->consumed, MIN(consumed, writer->position));
	take_back_slots(writer, writer->consumed);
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

static inline void publish(struct sched_writer *writer, const struct sched_frame *frame,
			   uint32_t extent, unsigned int cells)
{
	uint64_t position = writer->position;
	struct sched_cell *cell = &writer->ring->cells[position % SCHED_RING_CELLS];
	unsigned int next = (position + cells) % SCHED_RING_CELLS;

	for (unsigned int i = 1; i < cells; i++)
		writer->overwritten[(position + i) % SCHED_RING_CELLS] = true;
	if (writer->overwritten[next]) {
		writer->overwritten[next] = false;
		atomic_store_explicit(&writer->ring->cells[next].stamp, 0, memory_order_relaxed);
	}
	cell->frame = *frame;
	atomic_store_explicit(&cell->extent, extent, memory_order_relaxed);
	/* Pairs with the acquire in sched_reader_ready. */
	atomic_store_explicit(&cell->stamp, sched_ring_stamp(position), memory_order_release);
	writer->position = position + cells;
}

static inline ssize_t put_inline(struct sched_writer *writer, const struct sched_frame *frame,
				 const struct sched_buffer *buffer, size_t offset, size_t size)
{
	unsigned int cells = cells_for(size);

	if (!has_room(writer, cells))
		return -FI_EAGAIN;
	if (size)
		sched_buffer_gather(buffer, offset, inline_payload(writer->ring, writer->position),
				    size);
	publish(writer, frame, (uint32_t)size, cells);
	return (ssize_t)size;
}

static SCHED_NOINLINE ssize_t put_in_slot(struct sched_writer *writer,
					  const struct sched_frame *frame,
					  const struct sched_buffer *buffer, size_t offset,
					  size_t size)
{
	struct sched_slots *slots = writer->slots;
	unsigned int loan;
	uint8_t slot;

	if (writer->num_loans)
		catch_up(writer);
	if (!slots->num_free) {
		sched_list_for_each_safe (at, &slots->holders) {
			struct sched_writer *holder = container_of(at, struct sched_writer, holder);

			/* A full one must see its reader move for itself, or it would sleep on. */
			if (!holder->full)
				catch_up(holder);
		}
	}
	/* Other readers may keep the pool for ever, so never wait for them. */
	if (!slots->num_free && !writer->num_loans)
		return put_inline(writer, frame, buffer, offset, SCHED_RING_INLINE);
	if (!slots->num_free || writer->num_loans == SCHED_RING_SLOTS || !has_room(writer, 1)) {
		writer->full = true;
		return -FI_EAGAIN;
	}

	slot = slots->free[slots->first_free];
	slots->first_free = (slots->first_free + 1) % SCHED_SLOTS;
	slots->num_free--;
	loan = (writer->first_loan + writer->num_loans++) % SCHED_RING_SLOTS;
	writer->loans[loan].slot = slot;
	writer->loans[loan].until = writer->position + 1;
	sched_list_join(&slots->holders, &writer->holder);

	size = MIN(size, SCHED_SLOT_SIZE);
	sched_buffer_gather(buffer, offset, slots->memory + slot * SCHED_SLOT_SIZE, size);
	publish(writer, frame, (uint32_t)size | (slot + 1U) << SCHED_EXTENT_BITS, 1);
	return (ssize_t)size;
}

ssize_t sched_writer_put(struct sched_writer *writer, const struct sched_frame *frame,
			 const struct sched_buffer *buffer, size_t offset, size_t size)
{
	if (size > SCHED_RING_INLINE)
		return put_in_slot(writer, frame, buffer, offset, size);
	return put_inline(writer, frame, buffer, offset, size);
}

bool sched_reader_get(const struct sched_reader *reader, struct sched_arrival *arrival)
{
	const struct sched_cell *cell = &reader->ring->cells[reader->position % SCHED_RING_CELLS];
	uint32_t extent = atomic_load_explicit(&cell->extent, memory_order_relaxed);
	uint32_t slot = extent >> SCHED_EXTENT_BITS;

	arrival->frame = cell->frame;
	/* Stops the compiler from reading a field again after it has been checked. */
	atomic_signal_fence(memory_order_seq_cst);
	arrival->size = extent & ((1U << SCHED_EXTENT_BITS) - 1);
	arrival->in_slot = slot;
	if (!slot) {
		arrival->payload = inline_payload(reader->ring, reader->position);
		return arrival->size <= SCHED_RING_INLINE;
	}
	if (slot > SCHED_SLOTS || arrival->size > SCHED_SLOT_SIZE)
		return false;
	arrival->payload = reader->slots + (slot - 1) * SCHED_SLOT_SIZE;
	return true;
}

bool sched_reader_release(struct sched_reader *reader, const struct sched_arrival *arrival)
{
	reader->position += arrival->in_slot ? 1 : cells_for(arrival->size);

	/* A writer that waits for cells has filled far more of them than this. */
	if (!arrival->in_slot && reader->position - reader->published < SCHED_RING_CELLS / 4)
		return false;
	reader->published = reader->position;
	/* Pairs with the acquire in catch_up. */
	atomic_store_explicit(&reader->ring->consumed, reader->position, memory_order_release);
	return true;
}
