/*
 * The link on one host.  A pair meets over a control socket, and then talks through each other's
 * segment.  Only a few pairs keep their socket, so an endpoint's descriptors do not grow with its
 * peers.  Neither does an idle poll: it reads the inbox, and the few rings that had frames lately.
 */
#ifndef SCHED_SHM_H
#define SCHED_SHM_H

#include "link/internal.h"
#include "link/shm/ring.h"
#include "link/shm/socket.h"

/* What peers tell each other besides hellos and frames, one byte each. */
enum sched_signal {
	SCHED_NO_SIGNAL,
	SCHED_SIGNAL_MAPPED,
	SCHED_SIGNAL_NO_MEMORY,	     /* instead of an offer, or of MAPPED: we talk over the core */
	SCHED_SIGNAL_IN_FLIGHT,	     /* the same, since too many descriptors are in flight */
	SCHED_SIGNAL_CROSSED,	     /* instead of a hello: we meet on my call */
	SCHED_SIGNAL_USE_CORE,	     /* likewise: meet me as another host would */
	SCHED_SIGNAL_CANNOT_CONNECT, /* over the core: are you out of descriptors? */
	/* Each of these ends the connection. */
	SCHED_SIGNAL_MY_LIMIT, /* on open files */
	SCHED_SIGNAL_YOUR_LIMIT,
	SCHED_SIGNAL_LEAVING,
};

/* Comes with the descriptor of the sender's segment. */
struct sched_segment_offer {
	uint64_t bell;
	uint32_t lane;
	uint32_t keeps_socket;
};

enum sched_control_kind {
	SCHED_CONTROL_CALLING,
	SCHED_CONTROL_CALLED,
	SCHED_CONTROL_KEPT,
	SCHED_CONTROL_KINDS
};

struct sched_control {
	struct sched_socket socket;
	struct sched_list entry;
	struct sched_shm *shm;
	struct sched_conn *conn; /* NULL until a caller has said who it is */
	enum sched_control_kind kind;
	uint64_t since;
	bool is_counted; /* among those that are kept beside shared memory */
};

struct sched_shm {
	struct sched_link link;
	struct sched_segment *segment; /* NULL until a peer needs it */
	struct sched_list polled;      /* peers whose ring each poll reads */
	unsigned int num_polled;
	struct sched_list unrung;  /* those written to since the last flush */
	struct sched_list blocked; /* those whose ring was full */
	struct sched_slots slots;
	uint64_t last_doubt; /* in those that hold them */
	int segment_fd;
	struct sched_bell bell;

	struct sched_socket listener;
	bool is_listening; /* false while many callers are being met */
	struct sched_list controls[SCHED_CONTROL_KINDS];
	unsigned int num_counted;
	int spare_fd; /* lets us turn a caller away when descriptors run out */
	bool told_of_backlog;

	unsigned int num_lanes; /* that have ever been used */
	unsigned int next_check;
	struct sched_lane_use {
		struct sched_shm_peer *peer;
		bool is_retired; /* its last reader may still write to it */
	} lanes[SCHED_LANES];
};

struct sched_shm_peer {
	struct sched_reader reader;
	struct sched_list in_polled;
	unsigned int idle_polls;
	bool is_read; /* the pair has settled on shared memory */
	bool is_self;
	struct sched_conn *conn;
	struct sched_shm *shm;
	struct sched_list in_unrung;
	struct sched_writer writer;
	struct sched_list in_blocked;

	unsigned int lane;		  /* the writer's */
	struct sched_segment_offer offer; /* the peer's */
	struct sched_control *control;	  /* NULL if the pair has given up its socket */
	bool greeted;
	bool owes_offer;
	bool has_hung_up;
	struct sched_slots *own_slots; /* of the endpoint's connection to itself */
};

extern const struct sched_link_ops sched_shm_ops;

static inline struct sched_shm *sched_shm_of(const struct sched_links *links)
{
	return container_of(links->link[SCHED_LOCAL_LINK], struct sched_shm, link);
}

/* NULL until a meeting on this host has begun. */
static inline struct sched_shm_peer *sched_shm_peer(const struct sched_conn *conn)
{
	return conn->link_state[SCHED_LOCAL_LINK];
}

static inline enum sched_signal sched_shm_farewell(const struct sched_conn *conn)
{
	if (!conn->at_limit)
		return SCHED_SIGNAL_LEAVING;
	return conn->at_limit == SCHED_OUR_LIMIT ? SCHED_SIGNAL_MY_LIMIT : SCHED_SIGNAL_YOUR_LIMIT;
}

/* The control sockets, and their bounds: control.c */

int sched_shm_listen(struct sched_link *link);
void sched_shm_stop_listening(struct sched_shm *shm);
uint64_t sched_shm_tick(struct sched_link *link, uint64_t now);
/* Fails as sched_socket_connect does, with -FI_EAGAIN too while many calls are under way. */
int sched_control_call(struct sched_conn *conn, struct sched_control **out);
void sched_control_signal(struct sched_control *control, enum sched_signal signal);
/* True if the endpoint has room to keep it beside shared memory. */
bool sched_control_count(struct sched_control *control);
/* Its meeting has ended. */
void sched_control_keep(struct sched_control *control);
void sched_control_close(struct sched_control *control);

/* Meeting a peer: connect.c */

void sched_shm_connect(struct sched_conn *conn);
/* Each is false if the socket is of no further use. */
bool sched_shm_hear_hello(struct sched_control *control, const struct sched_hello *hello);
bool sched_shm_hear_offer(struct sched_control *control, const struct sched_segment_offer *offer,
			  int fd);
bool sched_shm_hear_signal(struct sched_control *control, uint8_t signal);

/* What a peer takes, and its end: peer.c */

/* NULL without memory. */
struct sched_shm_peer *sched_shm_new_peer(struct sched_conn *conn);
int sched_shm_meet_self(struct sched_conn *conn);
/* Each is false if memory cannot be shared. */
bool sched_shm_take_lane(struct sched_shm_peer *peer);
bool sched_shm_map_peer(struct sched_shm_peer *peer, const struct sched_segment_offer *offer,
			int fd);
/* Undoes both. */
void sched_shm_unshare(struct sched_shm_peer *peer, bool peer_is_done);
/* Over the socket, or else through the ring. */
void sched_shm_signal(struct sched_shm_peer *peer, enum sched_signal signal);
/* Acts on one that may come at any time. */
void sched_shm_obey(struct sched_conn *conn, uint8_t signal);
void sched_shm_read_signal(struct sched_shm_peer *peer);
bool sched_shm_is_gone(struct sched_conn *conn);
void sched_shm_disconnect(struct sched_conn *conn);
void sched_shm_close(struct sched_link *link);

/* Traffic: shm.c */

ssize_t sched_shm_send(struct sched_conn *conn, const struct sched_frame *frame,
		       const struct sched_buffer *buffer, size_t offset, size_t size,
		       struct sched_loan *loan);
void sched_shm_flush(struct sched_link *link);
bool sched_shm_poll(struct sched_link *link);
/* Delivers the frame that is ready. */
void sched_shm_read(struct sched_shm_peer *peer);
/* Makes the peer look at our ring. */
void sched_shm_post(struct sched_shm_peer *peer);
void sched_shm_start_polling(struct sched_shm_peer *peer);
void sched_shm_stop_polling(struct sched_shm_peer *peer);

#endif
