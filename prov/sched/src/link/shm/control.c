/* The control sockets.  Only so many are open at once, however many peers there are. */
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/shm/shm.h"

/* Of each kind.  One that is called depends on no other meeting, so these cannot deadlock. */
#define MOST_MEETINGS 4
/* A meeting that takes longer, as with a stopped process, no longer keeps others waiting. */
#define MEETING_PATIENCE SCHED_SECOND
/* These tell of a death at once.  Other peers are asked after while something waits for them. */
#define MOST_KEPT 8

/* When there will be room for another meeting of that kind, at the latest. */
static uint64_t next_room(const struct sched_shm *shm, enum sched_control_kind kind)
{
	const struct sched_list *at = &shm->controls[kind];

	for (int i = 0; i < MOST_MEETINGS; i++) {
		at = at->prev;
		if (at == &shm->controls[kind])
			return 0;
	}
	return container_of(at, struct sched_control, entry)->since + MEETING_PATIENCE;
}

/* Callers that find no room wait in the listener's backlog.  Returns when to try again. */
static uint64_t regulate_callers(struct sched_shm *shm, uint64_t now)
{
	struct sched_poller *poller = shm->link.links->poller;
	uint64_t room = next_room(shm, SCHED_CONTROL_CALLED);

	if (shm->listener.watch.fd < 0)
		return SCHED_NEVER;
	if (shm->is_listening && room > now)
		sched_poller_remove(poller, &shm->listener.watch);
	shm->is_listening = room <= now &&
			    (shm->is_listening || !sched_poller_add(poller, &shm->listener.watch));
	return shm->is_listening ? SCHED_NEVER : room > now ? room : now + MEETING_PATIENCE;
}

uint64_t sched_shm_tick(struct sched_link *link, uint64_t now)
{
	struct sched_shm *shm = sched_shm_of(link->links);

	return shm->is_listening ? SCHED_NEVER : regulate_callers(shm, now);
}

static void send_signal(struct sched_socket *sock, uint8_t signal)
{
	sched_socket_send(sock, &signal, sizeof(signal), -1);
}

void sched_control_signal(struct sched_control *control, enum sched_signal signal)
{
	send_signal(&control->socket, signal);
}

bool sched_control_count(struct sched_control *control)
{
	if (!control->is_counted && control->shm->num_counted < MOST_KEPT) {
		control->is_counted = true;
		control->shm->num_counted++;
	}
	return control->is_counted;
}

static void file_as(struct sched_control *control, enum sched_control_kind kind)
{
	control->kind = kind;
	control->since = sched_now();
	sched_list_append(&control->shm->controls[kind], &control->entry);
	regulate_callers(control->shm, control->since);
}

void sched_control_keep(struct sched_control *control)
{
	sched_list_remove(&control->entry);
	file_as(control, SCHED_CONTROL_KEPT);
}

void sched_control_close(struct sched_control *control)
{
	struct sched_shm *shm = control->shm;

	/* Or the peer would take us for dead. */
	if (control->conn && control->conn->at_limit)
		sched_control_signal(control, sched_shm_farewell(control->conn));
	sched_poller_remove(shm->link.links->poller, &control->socket.watch);
	sched_socket_close(&control->socket);
	sched_list_remove(&control->entry);
	shm->num_counted -= control->is_counted;
	free(control);
	regulate_callers(shm, sched_now());
}

static void end_control(struct sched_control *control, bool has_hung_up)
{
	struct sched_conn *conn = control->conn;
	struct sched_shm_peer *peer = conn ? sched_shm_peer(conn) : NULL;

	if (conn)
		sched_conn_fail(conn, FI_EHOSTUNREACH, "its endpoint or its process is gone");
	if (peer && peer->control == control) {
		peer->control = NULL;
		peer->has_hung_up = has_hung_up;
	}
	sched_control_close(control);
}

static void read_control(struct sched_watch *watch)
{
	struct sched_control *control = container_of(watch, struct sched_control, socket.watch);
	ssize_t size = 0;

	for (bool open = true; open;) {
		union {
			struct sched_hello hello;
			struct sched_segment_offer offer;
			uint8_t signal;
		} message = { 0 };
		int fd;

		size = sched_socket_recv(&control->socket, &message, sizeof(message), &fd);
		if (size == -FI_EAGAIN)
			return;
		if (size == sizeof(message.signal) && control->conn)
			open = sched_shm_hear_signal(control, message.signal);
		else if (size == sizeof(message.offer) && control->conn)
			open = sched_shm_hear_offer(control, &message.offer, fd);
		else
			open = size && sched_shm_hear_hello(control, &message.hello);
		sched_fd_close(fd);
	}
	end_control(control, !size);
}

/* Takes over an open socket, and closes it on failure. */
static int watch_control(struct sched_shm *shm, struct sched_control *control,
			 enum sched_control_kind kind)
{
	int ret;

	control->shm = shm;
	control->socket.watch.readable = read_control;
	file_as(control, kind);
	ret = sched_poller_add(shm->link.links->poller, &control->socket.watch);
	if (ret)
		sched_control_close(control);
	return ret;
}

/* Other cores than TCP's number their ports apart, and may have names too long for a socket. */
static struct sched_address socket_address(const struct sched_links *links,
					   struct sched_address address)
{
	uint64_t digest = sched_address_hash(&address) + links->name_space;

	if (links->name_space)
		sched_address_wrap(&address, SCHED_ADDRESS_MAX, 0, &digest, sizeof(digest));
	return address;
}

int sched_control_call(struct sched_conn *conn, struct sched_control **out)
{
	struct sched_address own = socket_address(conn->links, conn->address);
	struct sched_address wildcard =
		socket_address(conn->links, sched_address_wildcard(&conn->address));
	struct sched_shm *shm = sched_shm_of(conn->links);
	struct sched_control *control;
	int ret;

	/* An endpoint that leaves has only so long to hand over what it was given. */
	if (!conn->links->is_leaving && next_room(shm, SCHED_CONTROL_CALLING) > sched_now())
		return -FI_EAGAIN;
	control = calloc(1, sizeof(*control));
	if (!control)
		return -FI_ENOMEM;
	ret = sched_socket_connect(&control->socket, &own);
	if (ret == -FI_ECONNREFUSED)
		ret = sched_socket_connect(&control->socket, &wildcard);
	if (ret) {
		free(control);
		return ret;
	}
	control->conn = conn;
	*out = control;
	return watch_control(shm, control, SCHED_CONTROL_CALLING);
}

/* A caller left in the backlog would wait for ever. */
static void turn_away(struct sched_shm *shm, int err)
{
	struct sched_socket caller;
	int ret;

	sched_warn(FI_LOG_EP_CTRL, "cannot take a peer on this host: %s", fi_strerror(err));
	if (err == FI_EMFILE)
		sched_links_tell_of_limit(shm->link.links);
	sched_fd_close(shm->spare_fd);
	ret = sched_socket_accept(&caller, &shm->listener);
	if (!ret || ret == -FI_EACCES) {
		if (err == FI_EMFILE)
			send_signal(&caller, SCHED_SIGNAL_MY_LIMIT);
		sched_socket_close(&caller);
	}
	shm->spare_fd = eventfd(0, EFD_CLOEXEC);
}

static int accept_one(struct sched_shm *shm)
{
	struct sched_control *control = calloc(1, sizeof(*control));
	int ret = control ? sched_socket_accept(&control->socket, &shm->listener) : -FI_ENOMEM;

	/* It takes us for its own user if we have changed user since we began to listen. */
	if (ret == -FI_EACCES) {
		send_signal(&control->socket, SCHED_SIGNAL_USE_CORE);
		sched_socket_close(&control->socket);
	}
	if (ret)
		free(control);
	else if (!watch_control(shm, control, SCHED_CONTROL_CALLED))
		read_control(&control->socket.watch);
	return ret;
}

static void accept_control(struct sched_watch *watch)
{
	struct sched_shm *shm = container_of(watch, struct sched_shm, listener.watch);
	int ret = accept_one(shm);

	if (ret && ret != -FI_EAGAIN && ret != -FI_EACCES)
		turn_away(shm, -ret);
}

int sched_shm_listen(struct sched_link *link)
{
	struct sched_links *links = link->links;
	struct sched_shm *shm = sched_shm_of(links);
	struct sched_address name = socket_address(links, links->name);
	int ret = sched_socket_listen(&shm->listener, &name);

	if (ret)
		return sched_refuse(FI_LOG_EP_CTRL, -ret,
				    "cannot listen for peers on this host: %s", fi_strerror(-ret));
	shm->spare_fd = eventfd(0, EFD_CLOEXEC);
	shm->listener.watch.readable = accept_control;
	ret = sched_poller_add(links->poller, &shm->listener.watch);
	shm->is_listening = !ret;
	return ret;
}

void sched_shm_stop_listening(struct sched_shm *shm)
{
	if (shm->listener.watch.fd >= 0) {
		sched_poller_remove(shm->link.links->poller, &shm->listener.watch);
		sched_socket_close(&shm->listener);
		shm->listener.watch.fd = -1;
	}
	for (int kind = 0; kind < SCHED_CONTROL_KINDS; kind++)
		sched_list_for_each_safe (at, &shm->controls[kind])
			sched_control_close(container_of(at, struct sched_control, entry));
	sched_fd_close(shm->spare_fd);
}
