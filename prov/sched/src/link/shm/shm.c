/*
 * Frames to and from peers on this host, and the doorbells that wake them.
 *
 * A sleeper sets its flag, fences, and looks at the ring again.  The other side
 * changes the ring, fences, and looks at the flag.  So one of them sees the other.
 */
#include "link/shm/shm.h"

#include "base/clock.h"

static struct sched_shm *shm_of(struct sched_link *link)
{
	return container_of(link, struct sched_shm, link);
}

static int open_shm(struct sched_link *link, const struct sched_core_domain *domain SCHED_UNUSED,
		    struct fi_info *info SCHED_UNUSED)
{
	struct sched_shm *shm = shm_of(link);

	link->limits = (struct sched_link_limits){ .inline_size = SCHED_RING_INLINE,
						   .frame_size = SCHED_SLOT_SIZE,
						   .window = SCHED_RING_SLOTS * SCHED_SLOT_SIZE };
	link->in_use = true;
	shm->slots_fd = shm->spare_fd = shm->listener.watch.fd = -1;
	sched_list_init(&shm->readers);
	sched_list_init(&shm->unrung);
	sched_list_init(&shm->all);
	sched_list_init(&shm->controls);
	return 0;
}

/* ThreadSanitizer cannot model a fence, and these order nothing within a process. */
static __attribute__((no_sanitize("thread"))) void fence(void)
{
	atomic_thread_fence(memory_order_seq_cst);
}

static SCHED_NOINLINE void ring_bell(struct sched_shm_peer *peer, _Atomic bool *asleep)
{
	/* If the socket is full, the peer has bells enough; if it is closed, we will hear. */
	if (atomic_exchange(asleep, false))
		sched_shm_signal(peer, SCHED_SIGNAL_BELL);
}

static inline void wake_if_asleep(struct sched_shm_peer *peer, _Atomic bool *asleep)
{
	if (sched_unlikely(atomic_load_explicit(asleep, memory_order_relaxed)))
		ring_bell(peer, asleep);
}

ssize_t sched_shm_send(struct sched_conn *conn, const struct sched_frame *frame,
		       const struct sched_buffer *buffer, size_t offset, size_t size,
		       struct sched_loan *loan SCHED_UNUSED)
{
	struct sched_shm_peer *peer = sched_shm_peer(conn);
	ssize_t taken = sched_writer_put(&peer->writer, frame, buffer, offset, size);

	if (taken >= 0) {
		sched_list_join(&peer->shm->unrung, &peer->in_unrung);
		peer->shm->link.unflushed = true;
	}
	return taken;
}

void sched_shm_flush(struct sched_link *link)
{
	struct sched_list *unrung = &shm_of(link)->unrung;

	link->unflushed = false;
	/* Pairs with the fence in the reader's arm. */
	fence();
	sched_list_for_each_safe (at, unrung) {
		struct sched_shm_peer *peer = container_of(at, struct sched_shm_peer, in_unrung);

		sched_list_init(at);
		wake_if_asleep(peer, &peer->writer.ring->reader_asleep);
		sched_writer_look_ahead(&peer->writer);
	}
	sched_list_init(unrung);
}

void sched_shm_read(struct sched_shm_peer *peer)
{
	struct sched_conn *conn = peer->conn;
	struct sched_arrival arrival;

	if (sched_unlikely(!sched_reader_get(&peer->reader, &arrival)))
		sched_conn_reject(conn, "a frame lies outside the shared memory");
	if (sched_unlikely(conn->deaf)) {
		sched_list_remove(&peer->in_readers);
		return;
	}
	conn->links->upcalls->frame(conn, &arrival.frame, arrival.payload, arrival.size);
	if (sched_reader_release(&peer->reader, &arrival)) {
		/* Pairs with the fence in the writer's arm. */
		fence();
		wake_if_asleep(peer, &peer->reader.ring->writer_asleep);
	}
}

/* One frame from each, so that a caller whose run has ended leaves the next run's unread. */
bool sched_shm_poll(struct sched_link *link)
{
	bool progress = false;

	sched_list_for_each_safe (at, &shm_of(link)->readers) {
		struct sched_shm_peer *peer = container_of(at, struct sched_shm_peer, in_readers);

		if (sched_reader_ready(&peer->reader)) {
			sched_shm_read(peer);
			progress = true;
		}
	}
	return progress;
}

static void set_asleep(struct sched_shm *shm, bool asleep)
{
	sched_list_for_each (at, &shm->all) {
		struct sched_shm_peer *peer = container_of(at, struct sched_shm_peer, in_all);

		if (peer->reader.ring)
			atomic_store_explicit(&peer->reader.ring->reader_asleep, asleep,
					      memory_order_relaxed);
		if (peer->writer.full)
			atomic_store_explicit(&peer->writer.ring->writer_asleep, asleep,
					      memory_order_relaxed);
	}
}

static uint64_t arm(struct sched_link *link, uint64_t now SCHED_UNUSED)
{
	struct sched_shm *shm = shm_of(link);

	set_asleep(shm, true);
	/* Pairs with the fences in sched_shm_flush and sched_shm_read. */
	fence();
	sched_list_for_each (at, &shm->all) {
		struct sched_shm_peer *peer = container_of(at, struct sched_shm_peer, in_all);

		if (sched_writer_may_retry(&peer->writer) ||
		    (!sched_list_empty(&peer->in_readers) && sched_reader_ready(&peer->reader)))
			return 0;
	}
	return SCHED_NEVER;
}

static void disarm(struct sched_link *link)
{
	set_asleep(shm_of(link), false);
}

static void ask_of_limit(struct sched_conn *conn)
{
	if (sched_shm_peer(conn))
		sched_shm_signal(sched_shm_peer(conn), SCHED_SIGNAL_CANNOT_CONNECT);
}

const struct sched_link_ops sched_shm_ops = {
	.name = "shared memory",
	.size = sizeof(struct sched_shm),
	.open = open_shm,
	.enable = sched_shm_listen,
	.close = sched_shm_close,
	.connect = sched_shm_connect,
	.disconnect = sched_shm_disconnect,
	.send = sched_shm_send,
	.poll = sched_shm_poll,
	.arm = arm,
	.flush = sched_shm_flush,
	.disarm = disarm,
	.ask_of_limit = ask_of_limit,
};
