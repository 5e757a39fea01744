/* What libfabric has no call for, done on sockets behind the core's back. */
#include <dirent.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/link.h"

struct connection {
	int fd;
	union sched_address near;
	union sched_address far;
	struct tcp_info tcp;
};

static DIR *list_descriptors(void)
{
	DIR *fds = opendir("/proc/self/fd");

	if (!fds)
		sched_warn(FI_LOG_EP_CTRL,
			   "cannot find the core's connections in /proc/self/fd: %s",
			   strerror(errno));
	return fds;
}

/* The next TCP connection of this process.  False, with the list closed, after the last. */
static bool next_connection(DIR *fds, struct connection *found)
{
	for (struct dirent *entry; fds && (entry = readdir(fds));) {
		socklen_t near = sizeof(found->near), far = sizeof(found->far),
			  tcp = sizeof(found->tcp);

		*found = (struct connection){ .fd = (int)strtol(entry->d_name, NULL, 10) };
		if (entry->d_name[0] != '.' && !getpeername(found->fd, &found->far.any, &far) &&
		    !getsockname(found->fd, &found->near.any, &near) &&
		    !getsockopt(found->fd, IPPROTO_TCP, TCP_INFO, &found->tcp, &tcp))
			return true;
	}
	if (fds)
		closedir(fds);
	return false;
}

/* Either we called the peer's port, or someone on its host called ours. */
static bool may_lead_to(const struct connection *connection, const struct sched_link *link)
{
	return sched_address_same_ip(&connection->far, &link->address) &&
	       (sched_address_port(&connection->far) == sched_address_port(&link->address) ||
		sched_address_port(&connection->near) == sched_address_port(&link->links->name));
}

/* We have spoken since it last did, long ago.  Live peers on its host have answered probes. */
static bool is_unanswered(const struct connection *connection, uint64_t silence)
{
	const struct tcp_info *tcp = &connection->tcp;
	int unsent;

	return !ioctl(connection->fd, SIOCOUTQ, &unsent) &&
	       tcp->tcpi_last_data_recv >= silence / SCHED_MS &&
	       (unsent ||
		tcp->tcpi_last_data_sent + silence / 2 / SCHED_MS < tcp->tcpi_last_data_recv);
}

void sched_core_sever(const struct sched_link *link, uint64_t silence)
{
	const struct sockaddr unspecified = { .sa_family = AF_UNSPEC };
	struct connection connection;

	for (DIR *fds = list_descriptors(); next_connection(fds, &connection);) {
		if (!may_lead_to(&connection, link) || !is_unanswered(&connection, silence))
			continue;
		/* This drops what the socket has yet to send or deliver, which shutdown does not.
		 */
		if (connect(connection.fd, &unspecified, sizeof(unspecified)))
			sched_warn(FI_LOG_EP_CTRL, "cannot reset a connection: %s",
				   strerror(errno));
		/* But only this makes every core notice. */
		if (!link->links->core.must_stay_open)
			shutdown(connection.fd, SHUT_RDWR);
	}
}

bool sched_core_hang_up_on_callers(const struct sched_links *links)
{
	struct connection connection;
	bool any = false;

	for (DIR *fds = list_descriptors(); next_connection(fds, &connection);) {
		if (sched_address_equal(&connection.near, &links->name) &&
		    !connection.tcp.tcpi_data_segs_out) {
			shutdown(connection.fd, SHUT_RDWR);
			any = true;
		}
	}
	return any;
}

/* Connects *fd, which starts as -1, to the peer's port.  Gives 0, EINPROGRESS or the failure. */
static int try_port(const struct sched_link *link, int *fd)
{
	struct pollfd port = { .events = POLLOUT | POLLRDHUP };
	socklen_t size = sizeof(int);
	int err = 0;

	if (*fd < 0) {
		*fd = socket(link->address.any.sa_family,
			     SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
		if (*fd < 0 ||
		    (connect(*fd, &link->address.any, sched_address_size(&link->address)) &&
		     errno != EINPROGRESS))
			return errno;
	}
	port.fd = *fd;
	if (poll(&port, 1, 0) <= 0)
		return EINPROGRESS;
	if (port.revents == POLLOUT)
		return 0;
	getsockopt(*fd, SOL_SOCKET, SO_ERROR, &err, &size);
	return err ? err : ECONNRESET;
}

bool sched_core_knock(struct sched_link *link)
{
	int err = try_port(link, &link->core.knock_fd);

	if (err != EINPROGRESS) {
		sched_fd_close(link->core.knock_fd);
		link->core.knock_fd = -1;
	}
	return !err;
}

/* The connection is kept, since a new one each time would fill a stopped peer's backlog. */
bool sched_core_port_is_closed(struct sched_link *link)
{
	int err = try_port(link, &link->core.port_fd);

	if (err && err != EINPROGRESS)
		sched_core_leave_port(link);
	return err == ECONNREFUSED;
}
