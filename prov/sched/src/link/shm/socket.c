#include "link/shm/socket.h"

#include <inttypes.h>
#include <linux/sockios.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/log.h"
#include "link/conn.h"

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
#define RINGS_AT_ONCE 16

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

/* A forked child that kept our sockets open would hide our death, so it closes them. */
static struct sched_list sockets = { &sockets, &sockets };
static pthread_mutex_t sockets_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_sockets(void)
{
	pthread_mutex_lock(&sockets_lock);
}

static void unlock_sockets(void)
{
	pthread_mutex_unlock(&sockets_lock);
}

static void close_in_child(void)
{
	sched_list_for_each (at, &sockets) {
		struct sched_socket *sock = container_of(at, struct sched_socket, in_process);

		sched_fd_close(sock->watch.fd);
		sock->watch.fd = -1;
	}
	unlock_sockets();
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(lock_sockets, unlock_sockets, close_in_child);
}

/* Accepts from the listener, or makes a new socket of that type if there is none. */
static int open_socket(struct sched_socket *sock, int type, const struct sched_socket *listener)
{
	int ret = 0;

	sched_list_init(&sock->in_process);
	lock_sockets();
	sock->watch.fd = listener ? accept4(listener->watch.fd, NULL, NULL, SOCKET_FLAGS) :
				    socket(AF_UNIX, type | SOCKET_FLAGS, 0);
	if (sock->watch.fd < 0)
		ret = -errno;
	else
		sched_list_append(&sockets, &sock->in_process);
	unlock_sockets();
	return ret;
}

void sched_socket_close(struct sched_socket *sock)
{
	lock_sockets();
	sched_list_remove(&sock->in_process);
	sched_fd_close(sock->watch.fd);
	sock->watch.fd = -1;
	unlock_sockets();
}

static int give_up(struct sched_socket *sock, int err)
{
	sched_socket_close(sock);
	return -err;
}

static socklen_t socket_name(struct sockaddr_un *path, const char *name)
{
	*path = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
			   snprintf(path->sun_path + 1, sizeof(path->sun_path) - 1,
				    SCHED_NAME "/%s", name));
}

/* A listener counts as the user that it was when it began to listen. */
static bool is_same_user(const struct sched_socket *sock)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return !getsockopt(sock->watch.fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	       peer.uid == geteuid();
}

int sched_socket_listen(struct sched_socket *sock, const struct sched_address *name)
{
	struct sockaddr_un path;
	socklen_t size = socket_name(&path, sched_address_str(name));
	int ret = open_socket(sock, SOCK_SEQPACKET, NULL);

	if (!ret && (bind(sock->watch.fd, (struct sockaddr *)&path, size) ||
		     listen(sock->watch.fd, SOMAXCONN)))
		ret = give_up(sock, errno);
	return ret;
}

int sched_socket_connect(struct sched_socket *sock, const struct sched_address *name)
{
	struct sockaddr_un path;
	socklen_t size = socket_name(&path, sched_address_str(name));
	int ret = open_socket(sock, SOCK_SEQPACKET, NULL);

	if (ret)
		return ret;
	if (connect(sock->watch.fd, (struct sockaddr *)&path, size))
		return give_up(sock, errno);
	return is_same_user(sock) ? 0 : give_up(sock, FI_EACCES);
}

int sched_socket_accept(struct sched_socket *sock, struct sched_socket *listener)
{
	int ret = open_socket(sock, SOCK_SEQPACKET, listener);

	return ret || is_same_user(sock) ? ret : -FI_EACCES;
}

int sched_socket_send(struct sched_socket *sock, const void *message, size_t size, int fd)
{
	struct iovec iov = { (void *)message, size };
	struct msghdr msg = { .msg_iov = &iov, .msg_iovlen = 1 };
	union control control = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)),
					      .cmsg_level = SOL_SOCKET,
					      .cmsg_type = SCM_RIGHTS } };

	if (fd >= 0) {
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		msg.msg_control = &control;
		msg.msg_controllen = sizeof(control);
	}
	return sendmsg(sock->watch.fd, &msg, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

ssize_t sched_socket_recv(struct sched_socket *sock, void *message, size_t size, int *fd)
{
	union control control;
	struct iovec iov = { message, size };
	struct msghdr msg = { .msg_iov = &iov,
			      .msg_iovlen = 1,
			      .msg_control = &control,
			      .msg_controllen = CMSG_LEN(sizeof(*fd)) };
	ssize_t got = recvmsg(sock->watch.fd, &msg, MSG_CMSG_CLOEXEC);
	struct cmsghdr *header;

	/* A reset is reported ahead of the messages that were sent before it. */
	if (got < 0 && errno == ECONNRESET)
		got = recvmsg(sock->watch.fd, &msg, MSG_CMSG_CLOEXEC);
	*fd = -1;
	if (got < 0)
		return errno == EAGAIN ? -FI_EAGAIN : 0;
	if (msg.msg_flags & MSG_CTRUNC)
		sched_warn(FI_LOG_EP_CTRL,
			   "a peer's shared memory does not fit the " SCHED_FILE_LIMIT
			   ", so using the core provider");
	header = CMSG_FIRSTHDR(&msg);
	if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len > CMSG_LEN(0))
		memcpy(fd, CMSG_DATA(header), sizeof(*fd));
	return got;
}

static socklen_t bell_name(struct sockaddr_un *path, uint64_t name)
{
	char text[24];

	snprintf(text, sizeof(text), "bell/%" PRIx64, name);
	return socket_name(path, text);
}

static void hush(struct sched_watch *watch)
{
	struct mmsghdr rings[RINGS_AT_ONCE] = { 0 };

	recvmmsg(watch->fd, rings, RINGS_AT_ONCE, 0, NULL);
}

int sched_bell_open(struct sched_bell *bell)
{
	struct sockaddr_un path;
	int ret = getrandom(&bell->name, sizeof(bell->name), 0) < 0 ? -errno : 0;
	socklen_t size = bell_name(&path, bell->name);

	if (ret || (ret = open_socket(&bell->own, SOCK_DGRAM, NULL)))
		return ret;
	bell->own.watch.readable = hush;
	if (bind(bell->own.watch.fd, (struct sockaddr *)&path, size))
		return give_up(&bell->own, errno);
	ret = open_socket(&bell->ringer, SOCK_DGRAM, NULL);
	return ret ? give_up(&bell->own, -ret) : 0;
}

void sched_bell_close(struct sched_bell *bell)
{
	sched_socket_close(&bell->ringer);
	sched_socket_close(&bell->own);
}

/* Another thread may take the descriptor in between.  Our own bell can ring others meanwhile. */
static int renew_ringer(struct sched_bell *bell)
{
	sched_socket_close(&bell->ringer);
	return open_socket(&bell->ringer, SOCK_DGRAM, NULL) ? bell->own.watch.fd :
							      bell->ringer.watch.fd;
}

/*
 * A bell that is full has rung enough.  But the same error comes if too many of our rings wait at
 * other bells, as of stopped processes.  Those stay with the socket that sent them.
 */
void sched_bell_ring(struct sched_bell *bell, uint64_t name)
{
	struct sockaddr_un path;
	socklen_t size = bell_name(&path, name);
	int fd = bell->ringer.watch.fd, waiting = 0;

	if (!sendto(fd, "", 0, MSG_NOSIGNAL, (struct sockaddr *)&path, size) ||
	    errno == ECONNREFUSED || (!ioctl(fd, SIOCOUTQ, &waiting) && !waiting))
		return;
	sendto(renew_ringer(bell), "", 0, MSG_NOSIGNAL, (struct sockaddr *)&path, size);
}

/* Connecting sends nothing, so it does not disturb the peer. */
bool sched_bell_is_gone(struct sched_bell *bell, uint64_t name)
{
	struct sockaddr_un path;
	socklen_t size = bell_name(&path, name);

	if (bell->ringer.watch.fd < 0)
		renew_ringer(bell);
	return connect(bell->ringer.watch.fd, (struct sockaddr *)&path, size) &&
	       errno == ECONNREFUSED;
}
