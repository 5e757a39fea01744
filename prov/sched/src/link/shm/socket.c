#include "link/shm/socket.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/log.h"
#include "link/conn.h"

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(SCHED_SOCKET_FDS * sizeof(int))];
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

/* Accepts from the listener, or makes a new socket if there is none. */
static int open_socket(struct sched_socket *sock, const struct sched_socket *listener)
{
	int ret = 0;

	lock_sockets();
	sock->watch.fd = listener ? accept4(listener->watch.fd, NULL, NULL, SOCKET_FLAGS) :
				    socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);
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

static socklen_t socket_name(struct sockaddr_un *path, const struct sched_address *name)
{
	*path = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
			   snprintf(path->sun_path + 1, sizeof(path->sun_path) - 1,
				    SCHED_NAME "/%s", sched_address_str(name)));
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
	socklen_t size = socket_name(&path, name);
	int ret = open_socket(sock, NULL);

	if (!ret && (bind(sock->watch.fd, (struct sockaddr *)&path, size) ||
		     listen(sock->watch.fd, SOMAXCONN)))
		ret = give_up(sock, errno);
	return ret;
}

int sched_socket_connect(struct sched_socket *sock, const struct sched_address *name)
{
	struct sockaddr_un path;
	socklen_t size = socket_name(&path, name);
	int ret = open_socket(sock, NULL);

	if (ret)
		return ret;
	if (connect(sock->watch.fd, (struct sockaddr *)&path, size))
		return give_up(sock, errno);
	return is_same_user(sock) ? 0 : give_up(sock, FI_EACCES);
}

int sched_socket_accept(struct sched_socket *sock, struct sched_socket *listener)
{
	int ret = open_socket(sock, listener);

	return ret || is_same_user(sock) ? ret : -FI_EACCES;
}

int sched_socket_send(struct sched_socket *sock, const void *message, size_t size, const int *fds)
{
	struct iovec iov = { (void *)message, size };
	struct msghdr msg = { .msg_iov = &iov, .msg_iovlen = 1 };
	union control control = { .header = { .cmsg_len = CMSG_LEN(SCHED_SOCKET_FDS * sizeof(int)),
					      .cmsg_level = SOL_SOCKET,
					      .cmsg_type = SCM_RIGHTS } };

	if (fds) {
		memcpy(CMSG_DATA(&control.header), fds, SCHED_SOCKET_FDS * sizeof(int));
		msg.msg_control = &control;
		msg.msg_controllen = sizeof(control);
	}
	return sendmsg(sock->watch.fd, &msg, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

ssize_t sched_socket_recv(struct sched_socket *sock, void *message, size_t size,
			  int fds[SCHED_SOCKET_FDS])
{
	union control control;
	struct iovec iov = { message, size };
	struct msghdr msg = { .msg_iov = &iov,
			      .msg_iovlen = 1,
			      .msg_control = &control,
			      .msg_controllen = sizeof(control) };
	ssize_t got = recvmsg(sock->watch.fd, &msg, MSG_CMSG_CLOEXEC);
	struct cmsghdr *header;

	/* A reset is reported ahead of the messages that were sent before it. */
	if (got < 0 && errno == ECONNRESET)
		got = recvmsg(sock->watch.fd, &msg, MSG_CMSG_CLOEXEC);
	for (int i = 0; i < SCHED_SOCKET_FDS; i++)
		fds[i] = -1;
	if (got < 0)
		return errno == EAGAIN ? -FI_EAGAIN : 0;
	if (msg.msg_flags & MSG_CTRUNC)
		sched_warn(FI_LOG_EP_CTRL,
			   "a peer's shared memory does not fit the " SCHED_FILE_LIMIT
			   ", so using the core provider");
	header = CMSG_FIRSTHDR(&msg);
	if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
		memcpy(fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
	return got;
}
