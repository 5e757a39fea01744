#include "link/lifeline.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/log.h"

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(SCHED_LIFELINE_FDS * sizeof(int))];
};

/* A forked child that kept our sockets open would hide our death, so it closes them. */
static struct sched_list lifelines = { &lifelines, &lifelines };
static pthread_mutex_t lifelines_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_lifelines(void)
{
	pthread_mutex_lock(&lifelines_lock);
}

static void unlock_lifelines(void)
{
	pthread_mutex_unlock(&lifelines_lock);
}

static void close_in_child(void)
{
	sched_list_for_each (at, &lifelines) {
		struct sched_lifeline *line = container_of(at, struct sched_lifeline, in_process);

		sched_fd_close(line->watch.fd);
		line->watch.fd = -1;
	}
	unlock_lifelines();
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(lock_lifelines, unlock_lifelines, close_in_child);
}

/* Accepts from the listener, or makes a new socket if there is none. */
static int open_socket(struct sched_lifeline *line, const struct sched_lifeline *listener)
{
	int ret = 0;

	lock_lifelines();
	line->watch.fd = listener ? accept4(listener->watch.fd, NULL, NULL, SOCKET_FLAGS) :
				    socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);
	if (line->watch.fd < 0)
		ret = -errno;
	else
		sched_list_append(&lifelines, &line->in_process);
	unlock_lifelines();
	return ret;
}

void sched_lifeline_close(struct sched_lifeline *line)
{
	lock_lifelines();
	sched_list_remove(&line->in_process);
	sched_fd_close(line->watch.fd);
	line->watch.fd = -1;
	unlock_lifelines();
}

static int give_up(struct sched_lifeline *line, int err)
{
	sched_lifeline_close(line);
	return -err;
}

static socklen_t socket_name(struct sockaddr_un *path, const union sched_address *name)
{
	*path = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
			   snprintf(path->sun_path + 1, sizeof(path->sun_path) - 1,
				    SCHED_NAME "/%s", sched_address_str(name)));
}

/* A listener counts as the user that it was when it began to listen. */
static bool is_same_user(const struct sched_lifeline *line)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return !getsockopt(line->watch.fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	       peer.uid == geteuid();
}

int sched_lifeline_listen(struct sched_lifeline *line, const union sched_address *name)
{
	struct sockaddr_un path;
	socklen_t size = socket_name(&path, name);
	int ret = open_socket(line, NULL);

	if (!ret && (bind(line->watch.fd, (struct sockaddr *)&path, size) ||
		     listen(line->watch.fd, SOMAXCONN)))
		ret = give_up(line, errno);
	return ret;
}

int sched_lifeline_connect(struct sched_lifeline *line, const union sched_address *name)
{
	struct sockaddr_un path;
	socklen_t size = socket_name(&path, name);
	int ret = open_socket(line, NULL);

	if (ret)
		return ret;
	if (connect(line->watch.fd, (struct sockaddr *)&path, size))
		return give_up(line, errno);
	return is_same_user(line) ? 0 : give_up(line, FI_EACCES);
}

int sched_lifeline_accept(struct sched_lifeline *line, struct sched_lifeline *listener)
{
	int ret = open_socket(line, listener);

	return ret || is_same_user(line) ? ret : -FI_EACCES;
}

int sched_lifeline_send(struct sched_lifeline *line, const void *message, size_t size,
			const int *fds)
{
	struct iovec iov = { (void *)message, size };
	struct msghdr msg = { .msg_iov = &iov, .msg_iovlen = 1 };
	union control control = { .header = { .cmsg_len =
						      CMSG_LEN(SCHED_LIFELINE_FDS * sizeof(int)),
					      .cmsg_level = SOL_SOCKET,
					      .cmsg_type = SCM_RIGHTS } };

	if (fds) {
		memcpy(CMSG_DATA(&control.header), fds, SCHED_LIFELINE_FDS * sizeof(int));
		msg.msg_control = &control;
		msg.msg_controllen = sizeof(control);
	}
	return sendmsg(line->watch.fd, &msg, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

ssize_t sched_lifeline_recv(struct sched_lifeline *line, void *message, size_t size,
			    int fds[SCHED_LIFELINE_FDS])
{
	union control control;
	struct iovec iov = { message, size };
	struct msghdr msg = { .msg_iov = &iov,
			      .msg_iovlen = 1,
			      .msg_control = &control,
			      .msg_controllen = sizeof(control) };
	ssize_t got = recvmsg(line->watch.fd, &msg, MSG_CMSG_CLOEXEC);
	struct cmsghdr *header;

	/* A reset is reported ahead of the messages that were sent before it. */
	if (got < 0 && errno == ECONNRESET)
		got = recvmsg(line->watch.fd, &msg, MSG_CMSG_CLOEXEC);
	for (int i = 0; i < SCHED_LIFELINE_FDS; i++)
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
