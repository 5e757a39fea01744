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

static char *inline_payload(const struct sched_cell *cell)
{
	return (char *)cell + offsetof(struct sched_cell, payload);
}

void sched_writer_init(struct sched_writer *writer, struct sched_slots *slots, unsigned int lane)
{
	*writer = (struct sched_writer){ .lane = sched_lane_of(slots->segment, lane),
					 .slots = slots };
	sched_list_init(&writer->in_holders);
	memset(writer->lane.ring, 0, sched_lane_offset(lane + 1) - sched_lane_offset(lane));
}

static unsigned int count_holds(const struct sched_writer *writer)
{
	return writer->next_hold - writer->first_hold;
}

static void end_holds(struct sched_writer *writer, uint64_t consumed)
{
	for (; count_holds(writer); writer->first_hold++) {
		struct sched_hold hold = writer->holds[writer->first_hold % SCHED_RING_SLOTS];

		if (hold.until > consumed)
			return;
		if (hold.slot >= 0)
			writer->slots->slot[hold.slot].holds--;
	}
	sched_list_remove(&writer->in_holders);
}

static uint64_t read_consumed(const struct sched_writer *writer)
{
	/* Pairs with the release in sched_reader_release. */
	uint64_t consumed =
		atomic_load_explicit(&writer->lane.ring->consumed, memory_order_acquire);

	return MAX(writer->consumed, MIN(consumed, writer->position));
}

void sched_writer_close(struct sched_writer *writer, bool reader_is_gone)
{
	end_holds(writer, reader_is_gone ? UINT64_MAX : read_consumed(writer));
	sched_list_remove(&writer->in_holders);
	sched_slots_forget(writer->slots, writer, reader_is_gone);
}

static SCHED_NOINLINE void catch_up(struct sched_writer *writer)
{
	writer->consumed = read_consumed(writer);
	end_holds(writer, writer->consumed);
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

	if (sched_unlikely(end - writer->consumed > writer->lane.cells))
		catch_up(writer);
	writer->full = end - writer->consumed > writer->lane.cells;
	return !writer->full;
}

static inline struct sched_cell *next_cell(const struct sched_writer *writer)
{
	return sched_lane_cell(&writer->lane, writer->position);
}

/* Makes sure that the reader will find no stamp in the cell after a frame. */
static inline void clear_after(struct sched_writer *writer, unsigned int cells)
{
	unsigned int mask = writer->lane.cells - 1, next = (writer->position + cells) & mask;

	for (unsigned int i = 1; i < cells; i++)
		writer->overwritten[(writer->position + i) & mask] = true;
	if (writer->overwritten[next]) {
		writer->overwritten[next] = false;
		atomic_store_explicit(&writer->lane.ring->cells[next].stamp, 0,
				      memory_order_relaxed);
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
	char *payload = inline_payload(next_cell(writer));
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
	uint64_t room = writer->consumed + writer->lane.cells - writer->position;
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
		if (ticket && sched_ticket_take(&reader->segment->tickets[offer->slot], ticket))
			return (int)offer->slot;
	}
	return -1;
}

static int find_free_slot(struct sched_slots *slots)
{
	int index = sched_slots_find_free(slots);

	if (index >= 0)
		return index;
	/* With no catching up: a full one must see its reader move for itself, or it would sleep
	 * on. */
	sched_list_for_each_safe (at, &slots->holders) {
		struct sched_writer *holder = container_of(at, struct sched_writer, in_holders);

		end_holds(holder, read_consumed(holder));
	}
	return sched_slots_find_free(slots);
}

static struct sched_source source_of(const struct sched_buffer *buffer, size_t offset, size_t size)
{
	if (buffer->has_layout)
		return (struct sched_source){ buffer->edition, buffer->base, buffer->layout,
					      buffer->skip + offset, size };
	return (struct sched_source){ buffer->count == 1 ? buffer->edition : 0,
				      (uintptr_t)buffer->iov[0].iov_base, NULL, offset, size };
}

/* Finds room for the bytes.  SCHED_INLINE if there is none. */
static unsigned int take_slot(struct sched_writer *writer, const struct sched_source *source,
			      char **memory)
{
	struct sched_slots *slots = writer->slots;
	bool is_small = source->size <= SCHED_RING_INLINE;
	int index = is_small ? sched_slots_append(slots, source) : -1;

	if (index < 0) {
		index = sched_slots_find_warm(slots);
		if (index < 0 && !is_small && (index = borrow(writer->back)) >= 0) {
			*memory = writer->back->segment->slots[index];
			return SCHED_READERS_SLOT + index;
		}
		if (index < 0 && (index = find_free_slot(slots)) < 0)
			return SCHED_INLINE;
		sched_slots_begin(slots, index, source, is_small ? NULL : writer);
	}
	*memory = slots->segment->slots[index] + slots->slot[index].offset;
	return SCHED_WRITERS_SLOT + index;
}

/* Puts the bytes in a slot, unless one has them already.  SCHED_INLINE if there is no room. */
static unsigned int fill_slot(struct sched_writer *writer, const struct sched_buffer *buffer,
			      size_t offset, size_t size)
{
	struct sched_source source = source_of(buffer, offset, size);
	int copy = sched_slots_find_copy(writer->slots, &source);
	unsigned int place;
	char *memory;

	if (copy >= 0)
		return SCHED_WRITERS_SLOT + copy;
	place = take_slot(writer, &source, &memory);
	if (place != SCHED_INLINE)
		sched_buffer_gather(buffer, offset, memory, size);
	return place;
}

static void publish_slot(struct sched_writer *writer, const struct sched_frame *frame,
			 unsigned int place, size_t size)
{
	int index = place < SCHED_READERS_SLOT ? (int)place - SCHED_WRITERS_SLOT : -1;
	struct sched_in_slot in_slot = { 0 };

	if (index >= 0) {
		struct sched_slot *slot = &writer->slots->slot[index];

		slot->holds++;
		in_slot = (struct sched_in_slot){ slot->ticket, slot->offset };
	}
	clear_after(writer, 1);
	next_cell(writer)->in_slot = in_slot;
	publish(writer, frame, (uint32_t)size | place << SCHED_EXTENT_BITS, 1);
	writer->holds[writer->next_hold++ % SCHED_RING_SLOTS] =
		(struct sched_hold){ writer->position, index };
	sched_list_join(&writer->slots->holders, &writer->in_holders);
}

static SCHED_NOINLINE ssize_t put_in_slot(struct sched_writer *writer,
					  const struct sched_frame *frame,
					  const struct sched_buffer *buffer, size_t offset,
					  size_t size, bool may_cut)
{
	unsigned int place;

	if (count_holds(writer) == SCHED_RING_SLOTS)
		catch_up(writer);
	if (count_holds(writer) == SCHED_RING_SLOTS || !has_room(writer, 1)) {
		writer->full = true;
		return -FI_EAGAIN;
	}
	size = MIN(size, SCHED_SLOT_SIZE);
	place = fill_slot(writer, buffer, offset, size);
	if (place != SCHED_INLINE) {
		publish_slot(writer, frame, place, size);
		return (ssize_t)size;
	}
	/* Other readers may keep the pool for ever, so never wait for them. */
	writer->full = count_holds(writer);
	if (writer->full || !may_cut)
		return -FI_EAGAIN;
	return put_inline(writer, frame, buffer, offset, writer->lane.inline_size);
}

ssize_t sched_writer_put(struct sched_writer *writer, const struct sched_frame *frame,
			 const struct sched_buffer *buffer, size_t offset, size_t size,
			 bool may_cut)
{
	if (size > writer->lane.inline_size)
		return put_in_slot(writer, frame, buffer, offset, size, may_cut);
	return put_inline(writer, frame, buffer, offset, size);
}

static SCHED_NOINLINE bool find_in_slot(const struct sched_reader *reader,
					const struct sched_cell *cell,
					struct sched_arrival *arrival)
{
	const struct sched_writer *back = reader->back;
	unsigned int index = (arrival->place - SCHED_WRITERS_SLOT) % SCHED_SLOTS;
	struct sched_in_slot in_slot = cell->in_slot;
	const struct sched_segment *segment = reader->segment;

	/* As in sched_reader_get. */
	atomic_signal_fence(memory_order_seq_cst);
	if (arrival->place >= SCHED_PLACES || in_slot.offset + arrival->size > SCHED_SLOT_SIZE)
		return false;
	if (arrival->place >= SCHED_READERS_SLOT) {
		/* Any other slot of ours may hold what is meant for another peer. */
		if (!back || back->slots->slot[index].offered_to != back)
			return false;
		segment = back->slots->segment;
	}
	arrival->ticket = in_slot.ticket;
	arrival->payload = segment->slots[index] + in_slot.offset;
	return true;
}

bool sched_reader_get(const struct sched_reader *reader, struct sched_arrival *arrival)
{
	const struct sched_cell *cell = sched_lane_cell(&reader->lane, reader->position);
	uint32_t extent = atomic_load_explicit(&cell->extent, memory_order_relaxed);

	arrival->frame = cell->frame;
	/* Stops the compiler from reading a field again after it has been checked. */
	atomic_signal_fence(memory_order_seq_cst);
	arrival->size = extent & ((1U << SCHED_EXTENT_BITS) - 1);
	arrival->place = extent >> SCHED_EXTENT_BITS;
	if (arrival->place == SCHED_INLINE) {
		arrival->payload = inline_payload(cell);
		/* They arrive while the frame is matched. */
		for (unsigned int i = 1; i < MIN(cells_for(arrival->size), MOST_PREFETCHED); i++)
			__builtin_prefetch(cell + i);
		return arrival->size <= reader->lane.inline_size;
	}
	return find_in_slot(reader, cell, arrival);
}

static SCHED_NOINLINE void release_slot(struct sched_reader *reader,
					const struct sched_arrival *arrival)
{
	reader->position++;
	if (arrival->place >= SCHED_READERS_SLOT)
		sched_slots_return(reader->back->slots, arrival->place - SCHED_READERS_SLOT);
	else if (arrival->ticket)
		reader->offers[reader->next_offer++ % SCHED_RING_SLOTS] =
			(struct sched_offer){ arrival->ticket,
					      arrival->place - SCHED_WRITERS_SLOT };
}

bool sched_reader_release(struct sched_reader *reader, const struct sched_arrival *arrival)
{
	if (arrival->place != SCHED_INLINE) {
		release_slot(reader, arrival);
	} else {
		reader->position += cells_for(arrival->size);
		/* A small frame is usually answered, in a cell that the peer has been polling. */
		if (reader->back)
			sched_prefetch_for_write(next_cell(reader->back));
		/* A writer that waits for cells has filled far more of them than this. */
		if (reader->position - reader->published < reader->lane.cells / 4)
			return false;
	}
	reader->published = reader->position;
	/* Pairs with the acquire in read_consumed. */
	atomic_store_explicit(&reader->lane.ring->consumed, reader->position, memory_order_release);
	return true;
}
