/*
 * Frames to and from neighbours, and the bells that wake them.
 *
 * A sleeper sets its flag, fences, and looks at the ring again.  The other side
 * changes the ring, fences, and looks at the flag.  So one of them sees the other.
 */
#include "link/link.h"

/* ThreadSanitizer cannot model a fence, and these order nothing within a process. */
static __attribute__((no_sanitize("thread"))) void fence(void)
{
	atomic_thread_fence(memory_order_seq_cst);
}

static SCHED_NOINLINE void ring_bell(struct sched_neighbour *neighbour, _Atomic bool *asleep)
{
	/* If the socket is full, the peer has bells enough; if it is closed, we will hear. */
	if (atomic_exchange(asleep, false))
		sched_neighbour_signal(neighbour, SCHED_SIGNAL_BELL);
}

static inline void wake_if_asleep(struct sched_neighbour *neighbour, _Atomic bool *asleep)
{
	if (sched_unlikely(atomic_load_explicit(asleep, memory_order_relaxed)))
		ring_bell(neighbour, asleep);
}

void sched_neighbourhood_ring_bells(struct sched_neighbourhood *neighbourhood)
{
	/* Pairs with the fence in the reader's sched_neighbourhood_arm. */
	fence();
	for (struct sched_neighbour *at = neighbourhood->unrung; at; at = at->next_unrung) {
		at->unrung = false;
		wake_if_asleep(at, &at->writer.ring->reader_asleep);
	}
	neighbourhood->unrung = NULL;
}

void sched_neighbour_read(struct sched_neighbour *neighbour)
{
	struct sched_link *link = neighbour->link;
	struct sched_arrival arrival;

	if (sched_unlikely(!sched_reader_get(&neighbour->reader, &arrival)))
		sched_link_reject(link, "a frame lies outside the shared memory");
	if (sched_unlikely(link->deaf)) {
		sched_list_remove(&neighbour->in_readers);
		return;
	}
	link->links->ops->frame(link, &arrival.frame, arrival.payload, arrival.size);
	if (sched_reader_release(&neighbour->reader, &arrival)) {
		/* Pairs with the fence in the writer's sched_neighbourhood_arm. */
		fence();
		wake_if_asleep(neighbour, &neighbour->reader.ring->writer_asleep);
	}
}

static void set_asleep(struct sched_neighbourhood *neighbourhood, bool asleep)
{
	sched_list_for_each (at, &neighbourhood->all) {
		struct sched_neighbour *neighbour =
			container_of(at, struct sched_neighbour, in_all);

		if (neighbour->reader.ring)
			atomic_store_explicit(&neighbour->reader.ring->reader_asleep, asleep,
					      memory_order_relaxed);
		if (neighbour->writer.full)
			atomic_store_explicit(&neighbour->writer.ring->writer_asleep, asleep,
					      memory_order_relaxed);
	}
}

bool sched_neighbourhood_arm(struct sched_neighbourhood *neighbourhood)
{
	set_asleep(neighbourhood, true);
	/* Pairs with the fences in sched_neighbourhood_ring_bells and sched_neighbour_read. */
	fence();
	sched_list_for_each (at, &neighbourhood->all) {
		struct sched_neighbour *neighbour =
			container_of(at, struct sched_neighbour, in_all);

		if (sched_writer_may_retry(&neighbour->writer) ||
		    (!sched_list_empty(&neighbour->in_readers) &&
		     sched_reader_ready(&neighbour->reader)))
			return false;
	}
	return true;
}

void sched_neighbourhood_disarm(struct sched_neighbourhood *neighbourhood)
{
	set_asleep(neighbourhood, false);
}
