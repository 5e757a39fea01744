/* The memory that we share with a peer on this host, from its first lane to its end. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/log.h"
#include "link/shm/memory.h"
#include "link/shm/shm.h"

#define SEGMENT_SIZE sched_lane_offset(SCHED_LANES)
/* More than one, so that peers that die unnoticed cannot pile up. */
#define CHECKS_PER_MEETING 2

struct sched_shm_peer *sched_shm_new_peer(struct sched_conn *conn)
{
	struct sched_shm_peer *peer = calloc(1, sizeof(*peer));

	if (!peer)
		return NULL;
	peer->conn = conn;
	peer->shm = sched_shm_of(conn->links);
	sched_list_init(&peer->in_polled);
	sched_list_init(&peer->in_unrung);
	sched_list_init(&peer->in_blocked);
	conn->link_state[SCHED_LOCAL_LINK] = peer;
	conn->state = SCHED_CONN_SEEKING;
	conn->tx = &peer->shm->link;
	return peer;
}

/* A ring in private memory, read by its writer, whatever the settings say. */
int sched_shm_meet_self(struct sched_conn *conn)
{
	struct sched_shm_peer *self = sched_shm_new_peer(conn);
	struct sched_segment *segment;

	if (!self || !(self->own_slots = malloc(sizeof(*self->own_slots))))
		return -FI_ENOMEM;
	segment = mmap(NULL, SEGMENT_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		       0);
	if (segment == MAP_FAILED)
		return -FI_ENOMEM;
	sched_slots_init(self->own_slots, segment);
	sched_writer_init(&self->writer, self->own_slots, 0);
	self->reader = sched_reader_of(segment, 0);
	self->is_self = self->is_read = conn->untimed = true;
	sched_shm_start_polling(self);
	sched_conn_up(conn, &self->shm->link);
	return 0;
}

static void close_segment(struct sched_shm *shm)
{
	sched_poller_remove(shm->link.links->poller, &shm->bell.own.watch);
	sched_bell_close(&shm->bell);
	sched_memory_unmap(shm->segment, SEGMENT_SIZE);
	sched_fd_close(shm->segment_fd);
	shm->segment = NULL;
	shm->segment_fd = -1;
}

static bool open_segment(struct sched_shm *shm)
{
	int ret = sched_bell_open(&shm->bell);

	if (ret) {
		sched_warn(FI_LOG_EP_CTRL,
			   "no socket to be woken by, so using the core provider: %s",
			   fi_strerror(-ret));
		return false;
	}
	if (!sched_poller_add(shm->link.links->poller, &shm->bell.own.watch))
		shm->segment = sched_memory_create(SEGMENT_SIZE, &shm->segment_fd);
	if (!shm->segment || !sched_memory_reserve(shm->segment_fd, 0, sched_lane_offset(0))) {
		close_segment(shm);
		return false;
	}
	sched_slots_init(&shm->slots, shm->segment);
	return true;
}

static void check_on_some_peers(struct sched_shm *shm)
{
	for (int i = 0; shm->num_lanes && i < CHECKS_PER_MEETING; i++) {
		struct sched_shm_peer *peer = shm->lanes[shm->next_check++ % shm->num_lanes].peer;

		if (peer)
			sched_conn_ask_after(peer->conn);
	}
}

bool sched_shm_take_lane(struct sched_shm_peer *peer)
{
	struct sched_shm *shm = peer->shm;
	unsigned int lane = 0;

	if (!shm->link.links->settings->shm || (!shm->segment && !open_segment(shm)))
		return false;
	check_on_some_peers(shm);
	while (lane < SCHED_LANES && (shm->lanes[lane].peer || shm->lanes[lane].is_retired))
		lane++;
	if (lane == SCHED_LANES) {
		sched_warn(FI_LOG_EP_CTRL,
			   "%u peers share memory already, so using the core provider",
			   SCHED_LANES);
		return false;
	}
	if (!sched_memory_reserve(shm->segment_fd, sched_lane_offset(lane),
				  sched_lane_offset(lane + 1)))
		return false;
	shm->num_lanes = MAX(shm->num_lanes, lane + 1);
	shm->lanes[lane].peer = peer;
	peer->lane = lane;
	sched_writer_init(&peer->writer, &shm->slots, lane);
	return true;
}

bool sched_shm_map_peer(struct sched_shm_peer *peer, const struct sched_segment_offer *offer,
			int fd)
{
	struct sched_segment *segment =
		offer->lane < SCHED_LANES ? sched_memory_map(fd, SEGMENT_SIZE) : NULL;

	if (!segment)
		return false;
	peer->offer = *offer;
	peer->reader = sched_reader_of(segment, offer->lane);
	sched_ring_pair(&peer->writer, &peer->reader);
	return true;
}

void sched_shm_unshare(struct sched_shm_peer *peer, bool peer_is_done)
{
	if (peer->writer.lane.ring && !peer->is_self) {
		sched_writer_close(&peer->writer, peer_is_done);
		peer->shm->lanes[peer->lane] = (struct sched_lane_use){ NULL, !peer_is_done };
	}
	sched_memory_unmap(peer->reader.segment, SEGMENT_SIZE);
	peer->writer.lane.ring = NULL;
	peer->reader.segment = NULL;
}

static void signal_in_ring(struct sched_shm_peer *peer, enum sched_signal signal)
{
	atomic_store(&peer->writer.lane.ring->signal, signal);
	sched_shm_post(peer);
}

void sched_shm_signal(struct sched_shm_peer *peer, enum sched_signal signal)
{
	if (peer->control)
		sched_control_signal(peer->control, signal);
	else if (peer->conn->is_unwatched)
		signal_in_ring(peer, signal);
}

void sched_shm_obey(struct sched_conn *conn, uint8_t signal)
{
	if (signal == SCHED_SIGNAL_MY_LIMIT)
		sched_conn_fail_at_limit(conn, SCHED_THEIR_LIMIT);
	else if (signal == SCHED_SIGNAL_YOUR_LIMIT ||
		 (signal == SCHED_SIGNAL_CANNOT_CONNECT && sched_fds_are_used_up()))
		sched_conn_fail_at_limit(conn, SCHED_OUR_LIMIT);
	else if (signal == SCHED_SIGNAL_LEAVING)
		sched_conn_fail(conn, FI_EHOSTUNREACH, "its endpoint or its process is gone");
}

void sched_shm_read_signal(struct sched_shm_peer *peer)
{
	_Atomic uint8_t *place = &peer->reader.lane.ring->signal;
	uint8_t signal = atomic_load(place);

	if (signal == SCHED_SIGNAL_CANNOT_CONNECT)
		atomic_compare_exchange_strong(place, &signal, SCHED_NO_SIGNAL);
	sched_shm_obey(peer->conn, signal);
}

/* Whether it has stopped using our memory, for good. */
bool sched_shm_is_gone(struct sched_conn *conn)
{
	struct sched_shm_peer *peer = sched_shm_peer(conn);

	if (!peer || peer->is_self || !peer->reader.segment)
		return peer && peer->has_hung_up;
	return peer->has_hung_up ||
	       atomic_load(&peer->reader.lane.ring->signal) >= SCHED_SIGNAL_MY_LIMIT ||
	       sched_bell_is_gone(&peer->shm->bell, peer->offer.bell);
}

void sched_shm_disconnect(struct sched_conn *conn)
{
	struct sched_shm_peer *peer = sched_shm_peer(conn);
	bool is_gone = sched_shm_is_gone(conn);

	if (!peer)
		return;
	/* A peer that still lives could write for ever, so take no more than a ringful. */
	for (unsigned int i = 0; peer->is_read && !conn->deaf && i < peer->reader.lane.cells &&
				 sched_reader_ready(&peer->reader);
	     i++)
		sched_shm_read(peer);
	sched_shm_flush(&peer->shm->link);
	if (peer->control)
		sched_control_close(peer->control);
	/* Even if we have a socket, the peer may have let its end go. */
	if (!is_gone && peer->reader.segment && !peer->is_self)
		signal_in_ring(peer, sched_shm_farewell(conn));
	sched_shm_stop_polling(peer);
	sched_list_remove(&peer->in_blocked);
	sched_shm_unshare(peer, is_gone);
	free(peer->own_slots);
	free(peer);
	conn->link_state[SCHED_LOCAL_LINK] = NULL;
}

void sched_shm_close(struct sched_link *link)
{
	struct sched_shm *shm = sched_shm_of(link->links);

	sched_shm_stop_listening(shm);
	if (shm->segment)
		close_segment(shm);
}
