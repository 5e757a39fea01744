/* The link on one host: a control socket to each peer and, if memory can be shared, two rings. */
#ifndef SCHED_SHM_H
#define SCHED_SHM_H

#include "link/internal.h"
#include "link/shm/ring.h"
#include "link/shm/socket.h"

/* What goes over a control socket besides the hello, one byte each. */
enum sched_signal {
	SCHED_SIGNAL_BELL,
	SCHED_SIGNAL_MAPPED,
	SCHED_SIGNAL_NOT_MAPPED,
	SCHED_SIGNAL_USE_CORE,	     /* instead of a hello: meet me as another host would */
	SCHED_SIGNAL_CANNOT_CONNECT, /* over the core: are you out of descriptors? */
	SCHED_SIGNAL_MY_LIMIT,	     /* the connection ends at either side's limit on open files */
	SCHED_SIGNAL_YOUR_LIMIT,
};

struct sched_shm {
	struct sched_link link;
	struct sched_list readers; /* peers whose ring we have mapped */
	struct sched_list unrung;  /* those written to since the last flush */
	struct sched_list all;
	struct sched_slots slots;
	int slots_fd;
	struct sched_socket listener;
	struct sched_list controls;
	int spare_fd; /* lets us turn a caller away when descriptors run out */
	bool told_of_backlog;
};

struct sched_shm_peer {
	struct sched_reader reader;
	struct sched_list in_readers;
	struct sched_conn *conn;
	struct sched_shm *shm;
	struct sched_list in_unrung;
	struct sched_writer writer;
	struct sched_list in_all;
	/* The socket that we speak on.  If both sides called at once, we listen on two. */
	struct sched_socket *socket;
	int ring_fd; /* until our hello has taken it */
	bool has_said_hello;
	bool greeted;
	struct sched_slots own_slots; /* of the endpoint's connection to itself */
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

/* Meeting and leaving peers: connect.c */

int sched_shm_listen(struct sched_link *link);
void sched_shm_close(struct sched_link *link);
void sched_shm_connect(struct sched_conn *conn);
void sched_shm_signal(struct sched_shm_peer *peer, enum sched_signal signal);
void sched_shm_disconnect(struct sched_conn *conn);

/* Traffic: shm.c */

ssize_t sched_shm_send(struct sched_conn *conn, const struct sched_frame *frame,
		       const struct sched_buffer *buffer, size_t offset, size_t size,
		       struct sched_loan *loan);
void sched_shm_flush(struct sched_link *link);
bool sched_shm_poll(struct sched_link *link);
/* Delivers the frame that is ready. */
void sched_shm_read(struct sched_shm_peer *peer);

#endif
