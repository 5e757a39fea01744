/*
 * Frames to and from peers on this host, and how they learn of them.
 *
 * Whoever stops looking at a ring sets its flag, fences, and looks once more.  The other side
 * changes the ring, fences, and looks at the flag.  So one of them sees the other.
 */
#include "link/shm/shm.h"

#include <sys/param.h>

#include "base/clock.h"

/* A frame that the inbox has to announce costs some cache misses more, so a few rings are spared.
 */
#define MOST_POLLED 8
#define MOST_IDLE_POLLS 16384
#define HOLDERS_PERIOD (200 * SCHED_MS)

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
	shm->segment_fd = shm->spare_fd = shm->listener.watch.fd = -1;
	sched_list_init(&shm->polled);
	sched_list_init(&shm->unrung);
	sched_list_init(&shm->blocked);
	for (int kind = 0; kind < SCHED_CONTROL_KINDS; kind++)
		sched_list_init(&shm->controls[kind]);
	return 0;
}

/* ThreadSanitizer cannot model a fence, and these order nothing within a process. */
static __attribute__((no_sanitize("thread"))) void fence(void)
{
	atomic_thread_fence(memory_order_seq_cst);
}

static inline void set_flag(_Atomic uint8_t *flag, bool value)
{
	atomic_store_explicit(flag, value, memory_order_relaxed);
}

static inline bool take_flag(_Atomic uint8_t *flag)
{
	return sched_unlikely(atomic_load_explicit(flag, memory_order_relaxed)) &&
	       atomic_exchange(flag, false);
}

static SCHED_NOINLINE void ring_bell(struct sched_shm_peer *peer)
{
	if (!peer->is_self)
		sched_bell_ring(&peer->shm->bell, peer->offer.bell);
}

SCHED_NOINLINE void sched_shm_post(struct sched_shm_peer *peer)
{
	if (sched_inbox_post(&peer->reader.segment->inbox, peer->offer.lane))
		ring_bell(peer);
}

/* The dead would keep their slots until something waited for them. */
static SCHED_NOINLINE void doubt_holders(struct sched_shm *shm)
{
	uint64_t now = sched_coarse_now();

	if (!shm->segment || now - shm->last_doubt < HOLDERS_PERIOD)
		return;
	shm->last_doubt = now;
	sched_list_for_each (at, &shm->slots.holders)
		sched_conn_doubt(container_of(at, struct sched_shm_peer, writer.in_holders)->conn);
}

ssize_t sched_shm_send(struct sched_conn *conn, const struct sched_frame *frame,
		       const struct sched_buffer *buffer, size_t offset, size_t size,
		       struct sched_loan *loan)
{
	struct sched_shm_peer *peer = sched_shm_peer(conn);
	ssize_t taken = sched_writer_put(&peer->writer, frame, buffer, offset, size, loan);

	if (sched_likely(taken >= 0)) {
		sched_list_join(&peer->shm->unrung, &peer->in_unrung);
		peer->shm->link.unflushed = true;
	} else {
		sched_list_join(&peer->shm->blocked, &peer->in_blocked);
		sched_conn_doubt(conn);
	}
	if (sched_unlikely((size_t)taken < MIN(size, SCHED_SLOT_SIZE)))
		doubt_holders(peer->shm);
	return taken;
}

void sched_shm_flush(struct sched_link *link)
{
	struct sched_list *unrung = &shm_of(link)->unrung;

	link->unflushed = false;
	fence();
	sched_list_for_each_safe (at, unrung) {
		struct sched_shm_peer *peer = container_of(at, struct sched_shm_peer, in_unrung);

		sched_list_init(at);
		if (take_flag(&peer->writer.lane.ring->reader_is_away))
			sched_shm_post(peer);
		sched_writer_look_ahead(&peer->writer);
	}
	sched_list_init(unrung);
}

void sched_shm_start_polling(struct sched_shm_peer *peer)
{
	peer->idle_polls = 0;
	if (!sched_list_empty(&peer->in_polled))
		return;
	sched_list_append(&peer->shm->polled, &peer->in_polled);
	peer->shm->num_polled++;
	peer->shm->link.active = true;
}

SCHED_NOINLINE void sched_shm_stop_polling(struct sched_shm_peer *peer)
{
	peer->shm->num_polled -= !sched_list_empty(&peer->in_polled);
	sched_list_remove(&peer->in_polled);
}

void sched_shm_read(struct sched_shm_peer *peer)
{
	struct sched_conn *conn = peer->conn;
	struct sched_arrival arrival;

	if (sched_unlikely(!sched_reader_get(&peer->reader, &arrival)))
		sched_conn_reject(conn, "a frame lies outside the shared memory");
	if (sched_unlikely(conn->deaf)) {
		sched_shm_stop_polling(peer);
		return;
	}
	conn->links->upcalls->frame(conn, &arrival.frame, arrival.payload, arrival.size);
	if (sched_reader_release(&peer->reader, &arrival)) {
		fence();
		if (take_flag(&peer->reader.lane.ring->writer_is_asleep))
			ring_bell(peer);
	}
}

static void hear_caller(void *shm, unsigned int lane)
{
	struct sched_shm_peer *peer = ((struct sched_shm *)shm)->lanes[lane].peer;

	if (peer && peer->is_read) {
		sched_shm_start_polling(peer);
		sched_shm_read_signal(peer);
	}
}

/* Unless a frame has come just now. */
static SCHED_NOINLINE void leave_to_inbox(struct sched_shm_peer *peer)
{
	if (peer->is_self)
		return;
	set_flag(&peer->reader.lane.ring->reader_is_away, true);
	fence();
	if (!sched_reader_ready(&peer->reader))
		sched_shm_stop_polling(peer);
}

static inline bool has_news(const struct sched_shm *shm)
{
	return shm->segment && sched_inbox_has_news(&shm->segment->inbox);
}

/* One frame from each, so that a caller whose run has ended leaves the next run's unread. */
bool sched_shm_poll(struct sched_link *link)
{
	struct sched_shm *shm = shm_of(link);
	bool progress = false;

	if (sched_unlikely(has_news(shm)))
		sched_inbox_take(&shm->segment->inbox, hear_caller, shm);
	sched_list_for_each_safe (at, &shm->polled) {
		struct sched_shm_peer *peer = container_of(at, struct sched_shm_peer, in_polled);

		if (sched_reader_ready(&peer->reader)) {
			peer->idle_polls = 0;
			sched_shm_read(peer);
			progress = true;
		} else if (shm->num_polled > 1 && (shm->num_polled > MOST_POLLED ||
						   ++peer->idle_polls > MOST_IDLE_POLLS)) {
			leave_to_inbox(peer);
		}
	}
	return progress;
}

static void set_asleep(struct sched_shm *shm, bool asleep)
{
	if (shm->segment)
		set_flag(&shm->segment->inbox.is_asleep, asleep);
	sched_list_for_each (at, &shm->polled) {
		struct sched_shm_peer *peer = container_of(at, struct sched_shm_peer, in_polled);

		set_flag(&peer->reader.lane.ring->reader_is_away, asleep);
	}
	sched_list_for_each_safe (at, &shm->blocked) {
		struct sched_writer *writer =
			&container_of(at, struct sched_shm_peer, in_blocked)->writer;

		set_flag(&writer->lane.ring->writer_is_asleep, asleep && writer->full);
		if (!writer->full)
			sched_list_remove(at);
	}
}

static uint64_t arm(struct sched_link *link, uint64_t now SCHED_UNUSED)
{
	struct sched_shm *shm = shm_of(link);

	set_asleep(shm, true);
	fence();
	sched_list_for_each (at, &shm->polled)
		if (sched_reader_ready(&container_of(at, struct sched_shm_peer, in_polled)->reader))
			return 0;
	sched_list_for_each (at, &shm->blocked)
		if (sched_writer_may_retry(
			    &container_of(at, struct sched_shm_peer, in_blocked)->writer))
			return 0;
	return has_news(shm) ? 0 : SCHED_NEVER;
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
	.tick = sched_shm_tick,
	.disarm = disarm,
	.ask_of_limit = ask_of_limit,
	.is_gone = sched_shm_is_gone,
};
