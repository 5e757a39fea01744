/*
 * Meeting a peer on this host.  Each side sends a hello with the memory that it
 * will write, and answers the other's with whether it could map that.  So each
 * direction settles on its ring or on the network before it carries any frame.
 */
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/shm/memory.h"
#include "link/shm/shm.h"

/* A server may start a little after its client. */
#define SEEK_LIMIT (5 * SCHED_SECOND)
#define BACKLOG_PATIENCE (10 * SCHED_SECOND)

struct control {
	struct sched_socket socket;
	struct sched_list entry;
	struct sched_links *links;
	struct sched_conn *conn; /* NULL until a caller has said who it is */
};

static void send_signal(struct sched_socket *sock, uint8_t signal)
{
	sched_socket_send(sock, &signal, sizeof(signal), NULL);
}

void sched_shm_signal(struct sched_shm_peer *peer, enum sched_signal signal)
{
	if (peer->socket)
		send_signal(peer->socket, signal);
}

static void close_control(struct control *control)
{
	/* Or the peer would take us for dead. */
	if (control->conn && control->conn->at_limit)
		send_signal(&control->socket, control->conn->at_limit == SCHED_OUR_LIMIT ?
						      SCHED_SIGNAL_MY_LIMIT :
						      SCHED_SIGNAL_YOUR_LIMIT);
	sched_poller_remove(control->links->poller, &control->socket.watch);
	sched_socket_close(&control->socket);
	sched_list_remove(&control->entry);
	free(control);
}

static struct sched_shm_peer *new_peer(struct sched_conn *conn)
{
	struct sched_shm_peer *peer = calloc(1, sizeof(*peer));

	if (!peer)
		return NULL;
	peer->conn = conn;
	peer->shm = sched_shm_of(conn->links);
	sched_list_init(&peer->in_readers);
	sched_list_init(&peer->in_unrung);
	sched_list_append(&peer->shm->all, &peer->in_all);
	conn->link_state[SCHED_LOCAL_LINK] = peer;
	peer->ring_fd = -1;
	if (conn->state < SCHED_CONN_UP) {
		conn->state = SCHED_CONN_SEEKING;
		conn->tx = &peer->shm->link;
	}
	return peer;
}

/* Makes the memory that we write, and returns the ring's descriptor or -1. */
static int make_ring(struct sched_shm_peer *peer)
{
	struct sched_shm *shm = peer->shm;
	struct sched_ring *ring;
	int fd;

	if (!shm->slots.memory) {
		void *slots = sched_memory_create(SCHED_SLOTS_SIZE, &shm->slots_fd);

		if (!slots)
			return -1;
		sched_slots_init(&shm->slots, slots);
	}
	ring = sched_memory_create(sizeof(*ring), &fd);
	if (ring)
		sched_writer_init(&peer->writer, ring, &shm->slots);
	return fd;
}

static void answer_hello(struct sched_shm_peer *peer)
{
	if (peer->has_said_hello && peer->greeted)
		sched_shm_signal(peer,
				 peer->reader.ring ? SCHED_SIGNAL_MAPPED : SCHED_SIGNAL_NOT_MAPPED);
}

/* Says our hello, unless it has been said. */
static void greet(struct sched_conn *conn)
{
	struct sched_shm_peer *peer = sched_shm_peer(conn);
	struct sched_shm *shm = sched_shm_of(conn->links);
	const int fds[SCHED_SOCKET_FDS] = { peer->ring_fd, shm->slots_fd };
	struct sched_hello hello;
	int ret;

	if (peer->has_said_hello)
		return;
	sched_conn_hello(conn, &hello);
	ret = sched_socket_send(peer->socket, &hello, sizeof(hello), fds[0] < 0 ? NULL : fds);
	/* The kernel limits a user's descriptors in flight, until their receivers take them. */
	if (ret == -ETOOMANYREFS && sched_now() - conn->since < BACKLOG_PATIENCE) {
		sched_conn_retry_later(conn);
		return;
	}
	if (ret == -ETOOMANYREFS && !shm->told_of_backlog) {
		shm->told_of_backlog = true;
		sched_alert(FI_LOG_EP_CTRL,
			    "this user's descriptors in flight stay above the " SCHED_FILE_LIMIT
			    ", so using the core provider for %s and perhaps others on this host\n",
			    sched_address_str(&conn->address));
	}
	if (ret && fds[0] >= 0)
		ret = sched_socket_send(peer->socket, &hello, sizeof(hello), NULL);
	sched_fd_close(peer->ring_fd);
	peer->ring_fd = -1;
	peer->has_said_hello = true;
	/* These two mean that the peer has closed the socket, and reading it will tell why. */
	if (ret && ret != -EPIPE && ret != -ECONNRESET)
		sched_conn_fail(conn, -ret, "it could not be greeted");
	else
		answer_hello(peer);
}

static int say_hello(struct sched_conn *conn, struct control *control)
{
	struct sched_shm_peer *peer = new_peer(conn);

	if (!peer)
		return -FI_ENOMEM;
	peer->socket = &control->socket;
	if (conn->links->settings->shm)
		peer->ring_fd = make_ring(peer);
	conn->since = sched_now();
	greet(conn);
	return 0;
}

static void start_reading(struct sched_shm_peer *peer)
{
	sched_list_append(&peer->shm->readers, &peer->in_readers);
	peer->shm->link.active = true;
	sched_conn_receive_on(peer->conn, &peer->shm->link);
}

static bool map_ring(struct sched_shm_peer *peer, const int *fds)
{
	struct sched_ring *ring = sched_memory_map(fds[0], sizeof(*ring));
	char *slots = ring ? sched_memory_map(fds[1], SCHED_SLOTS_SIZE) : NULL;

	if (!slots) {
		sched_memory_unmap(ring, sizeof(*ring));
		return false;
	}
	peer->reader = (struct sched_reader){ .ring = ring, .slots = slots };
	if (peer->writer.ring)
		sched_ring_pair(&peer->writer, &peer->reader);
	start_reading(peer);
	return true;
}

/* False if the socket is of no further use. */
static bool hear_hello(struct control *control, const struct sched_hello *hello, const int *fds)
{
	struct sched_conn *conn = sched_links_greeted(control->links, control->conn, hello);
	int ret;

	if (conn && conn->at_limit)
		control->conn = conn;
	/* We took it for another user, though it does not take us for one. */
	if (conn && !sched_shm_peer(conn) && hello->version == SCHED_WIRE_VERSION &&
	    (conn->state == SCHED_CONN_CALLING || conn->state == SCHED_CONN_UP)) {
		send_signal(&control->socket, SCHED_SIGNAL_USE_CORE);
		return false;
	}
	if (!conn || conn->state >= SCHED_CONN_UP)
		return false;
	control->conn = conn;
	ret = sched_shm_peer(conn) ? 0 : say_hello(conn, control);
	if (ret)
		sched_conn_fail(conn, -ret, "it could not be greeted");
	else if (hello->version != SCHED_WIRE_VERSION)
		sched_conn_fail(conn, FI_ENOPROTOOPT, "it speaks another version of the protocol");
	else if (sched_shm_peer(conn)->greeted)
		sched_conn_reject(conn, "it said hello twice");
	if (conn->state >= SCHED_CONN_UP)
		return false;

	sched_shm_peer(conn)->greeted = true;
	conn->untimed = true;
	if (!conn->links->settings->shm || !map_ring(sched_shm_peer(conn), fds))
		sched_conn_receive_on(conn, conn->links->link[SCHED_NETWORK_LINK]);
	answer_hello(sched_shm_peer(conn));
	return true;
}

static void hear_answer(struct sched_conn *conn, bool mapped)
{
	const struct sched_shm_peer *peer = sched_shm_peer(conn);
	enum sched_link_role role;

	if (!peer || conn->state != SCHED_CONN_SEEKING)
		return;
	role = mapped && peer->writer.ring ? SCHED_LOCAL_LINK : SCHED_NETWORK_LINK;
	if (peer->greeted)
		sched_conn_up(conn, conn->links->link[role]);
	else
		sched_conn_reject(conn, "it answered before it said hello");
}

static void move_to_network(struct control *control)
{
	struct sched_conn *conn = control->conn;

	control->conn = NULL;
	sched_shm_peer(conn)->socket = NULL;
	sched_shm_disconnect(conn);
	sched_conn_fall_back(conn);
}

/* False if the socket is of no further use. */
static bool hear_signal(struct control *control, uint8_t signal)
{
	struct sched_conn *conn = control->conn;

	if (signal == SCHED_SIGNAL_MAPPED || signal == SCHED_SIGNAL_NOT_MAPPED)
		hear_answer(conn, signal == SCHED_SIGNAL_MAPPED);
	else if (signal == SCHED_SIGNAL_MY_LIMIT)
		sched_conn_fail_at_limit(conn, SCHED_THEIR_LIMIT);
	else if (signal == SCHED_SIGNAL_YOUR_LIMIT ||
		 (signal == SCHED_SIGNAL_CANNOT_CONNECT && sched_fds_are_used_up()))
		sched_conn_fail_at_limit(conn, SCHED_OUR_LIMIT);
	else if (signal == SCHED_SIGNAL_USE_CORE && sched_shm_peer(conn) &&
		 !sched_shm_peer(conn)->greeted)
		move_to_network(control);
	return control->conn;
}

static void end_control(struct control *control)
{
	struct sched_conn *conn = control->conn;

	if (conn)
		sched_conn_fail(conn, FI_EHOSTUNREACH, "its endpoint or its process is gone");
	if (conn && sched_shm_peer(conn) && sched_shm_peer(conn)->socket == &control->socket)
		sched_shm_peer(conn)->socket = NULL;
	close_control(control);
}

static void read_control(struct sched_watch *watch)
{
	struct control *control = container_of(watch, struct control, socket.watch);

	for (bool open = true; open;) {
		union {
			struct sched_hello hello;
			uint8_t signal;
		} message = { 0 };
		int fds[SCHED_SOCKET_FDS];
		ssize_t size = sched_socket_recv(&control->socket, &message, sizeof(message), fds);

		if (size == -FI_EAGAIN)
			return;
		if (size == sizeof(message.signal) && control->conn)
			open = hear_signal(control, message.signal);
		else
			open = size && hear_hello(control, &message.hello, fds);
		for (int i = 0; i < SCHED_SOCKET_FDS; i++)
			sched_fd_close(fds[i]);
	}
	end_control(control);
}

/* Takes over an open socket, and closes it on failure. */
static int watch_control(struct sched_links *links, struct control *control)
{
	int ret;

	control->links = links;
	control->socket.watch.readable = read_control;
	sched_list_append(&sched_shm_of(links)->controls, &control->entry);
	ret = sched_poller_add(links->poller, &control->socket.watch);
	if (ret)
		close_control(control);
	return ret;
}

/* A caller left in the backlog would wait for ever. */
static void turn_away(struct sched_links *links, int err)
{
	struct sched_shm *shm = sched_shm_of(links);
	struct sched_socket caller;
	int ret;

	sched_warn(FI_LOG_EP_CTRL, "cannot take a peer on this host: %s", fi_strerror(err));
	if (err == FI_EMFILE)
		sched_links_tell_of_limit(links);
	sched_fd_close(shm->spare_fd);
	ret = sched_socket_accept(&caller, &shm->listener);
	if (!ret || ret == -FI_EACCES) {
		if (err == FI_EMFILE)
			send_signal(&caller, SCHED_SIGNAL_MY_LIMIT);
		sched_socket_close(&caller);
	}
	shm->spare_fd = eventfd(0, EFD_CLOEXEC);
}

static void accept_control(struct sched_watch *watch)
{
	struct sched_links *links =
		container_of(watch, struct sched_shm, listener.watch)->link.links;
	struct control *control = calloc(1, sizeof(*control));
	int ret = control ? sched_socket_accept(&control->socket, &sched_shm_of(links)->listener) :
			    -FI_ENOMEM;

	/* It takes us for its own user if we have changed user since we began to listen. */
	if (ret == -FI_EACCES) {
		send_signal(&control->socket, SCHED_SIGNAL_USE_CORE);
		sched_socket_close(&control->socket);
	}
	if (ret)
		free(control);
	else if (!watch_control(links, control))
		read_control(&control->socket.watch);
	if (ret && ret != -FI_EAGAIN && ret != -FI_EACCES)
		turn_away(links, -ret);
}

/* A ring in private memory, read by its writer, whatever the settings say. */
static int meet_self(struct sched_conn *conn)
{
	struct sched_shm_peer *self = new_peer(conn);
	char *slots = mmap(NULL, SCHED_SLOTS_SIZE + sizeof(struct sched_ring),
			   PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (slots == MAP_FAILED)
		return -FI_ENOMEM;
	if (!self) {
		sched_memory_unmap(slots, SCHED_SLOTS_SIZE + sizeof(struct sched_ring));
		return -FI_ENOMEM;
	}
	self->reader =
		(struct sched_reader){ .ring = (void *)(slots + SCHED_SLOTS_SIZE), .slots = slots };
	sched_slots_init(&self->own_slots, slots);
	sched_writer_init(&self->writer, self->reader.ring, &self->own_slots);
	start_reading(self);
	conn->untimed = true;
	sched_conn_up(conn, &self->shm->link);
	return 0;
}

/* Fails as sched_socket_connect does. */
static int call(struct sched_conn *conn)
{
	struct sched_address wildcard = sched_address_wildcard(&conn->address);
	struct control *control;
	int ret;

	if (sched_links_leads_to(conn->links, &conn->address, &conn->links->name))
		return meet_self(conn);
	control = calloc(1, sizeof(*control));
	if (!control)
		return -FI_ENOMEM;
	ret = sched_socket_connect(&control->socket, &conn->address);
	if (ret == -FI_ECONNREFUSED)
		ret = sched_socket_connect(&control->socket, &wildcard);
	if (ret) {
		free(control);
		return ret;
	}
	control->conn = conn;
	ret = watch_control(conn->links, control);
	return ret ? ret : say_hello(conn, control);
}

void sched_shm_connect(struct sched_conn *conn)
{
	const struct sched_settings *settings = conn->links->settings;
	int ret;

	if (sched_shm_peer(conn)) {
		greet(conn);
		return;
	}
	ret = sched_links_is_local(conn->links, &conn->address) ? call(conn) : -FI_EACCES;
	if (ret == -FI_EACCES) {
		sched_conn_fall_back(conn);
	} else if (ret == -FI_ECONNREFUSED && settings->peer_timeout &&
		   sched_now() - conn->since > MIN(SEEK_LIMIT, settings->peer_timeout)) {
		sched_conn_fail(conn, FI_EHOSTUNREACH,
				"no " SCHED_NAME " endpoint on this host has that address");
	} else if (ret == -FI_ECONNREFUSED || ret == -FI_EAGAIN) {
		sched_conn_retry_later(conn);
	} else if (ret == -FI_EMFILE) {
		sched_conn_fail_at_limit(conn, SCHED_OUR_LIMIT);
	} else if (ret) {
		sched_conn_fail(conn, -ret, "no socket to it could be opened");
	}
}

void sched_shm_disconnect(struct sched_conn *conn)
{
	struct sched_shm_peer *peer = sched_shm_peer(conn);

	if (!peer)
		return;
	/* A peer that still lives could write for ever, so take no more than a ringful. */
	for (unsigned int i = 0; i < SCHED_RING_CELLS && !sched_list_empty(&peer->in_readers) &&
				 sched_reader_ready(&peer->reader);
	     i++)
		sched_shm_read(peer);
	sched_shm_flush(&peer->shm->link);
	/* A peer closes its end of the socket only when it has stopped writing. */
	if (peer->writer.ring)
		sched_slots_forget(peer->writer.slots, &peer->writer, !peer->socket);

	sched_list_for_each_safe (at, &peer->shm->controls) {
		struct control *control = container_of(at, struct control, entry);

		if (control->conn == conn)
			close_control(control);
	}
	if (peer->writer.ring != peer->reader.ring)
		sched_memory_unmap(peer->writer.ring, sizeof(struct sched_ring));
	sched_memory_unmap(peer->reader.ring, sizeof(struct sched_ring));
	sched_memory_unmap(peer->reader.slots, SCHED_SLOTS_SIZE);
	sched_fd_close(peer->ring_fd);
	sched_list_remove(&peer->in_readers);
	sched_list_remove(&peer->in_all);
	free(peer);
	conn->link_state[SCHED_LOCAL_LINK] = NULL;
}

int sched_shm_listen(struct sched_link *link)
{
	struct sched_links *links = link->links;
	struct sched_shm *shm = sched_shm_of(links);
	int ret = sched_socket_listen(&shm->listener, &links->name);

	if (ret)
		return sched_refuse(FI_LOG_EP_CTRL, -ret,
				    "cannot listen for peers on this host: %s", fi_strerror(-ret));
	shm->spare_fd = eventfd(0, EFD_CLOEXEC);
	shm->listener.watch.readable = accept_control;
	return sched_poller_add(links->poller, &shm->listener.watch);
}

void sched_shm_close(struct sched_link *link)
{
	struct sched_links *links = link->links;
	struct sched_shm *shm = sched_shm_of(links);

	sched_list_for_each_safe (at, &shm->controls)
		close_control(container_of(at, struct control, entry));
	if (shm->listener.watch.fd >= 0) {
		sched_poller_remove(links->poller, &shm->listener.watch);
		sched_socket_close(&shm->listener);
	}
	sched_memory_unmap(shm->slots.memory, SCHED_SLOTS_SIZE);
	sched_fd_close(shm->slots_fd);
	sched_fd_close(shm->spare_fd);
}
