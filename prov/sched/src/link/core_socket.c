/* What libfabric has no call for, done on sockets behind the core's back. */
#include <dirent.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/link.h"

/* Either we called the peer's port, or someone on its host called ours. */
static bool may_lead_to(int fd, const struct sched_link *link)
{
	union sched_address near = { 0 }, far = { 0 };
	socklen_t near_size = sizeof(near), far_size = sizeof(far);

	return !getpeername(fd, &far.any, &far_size) && !getsockname(fd, &near.any, &near_size) &&
	       sched_address_same_ip(&far, &link->address) &&
	       (sched_address_port(&far) == sched_address_port(&link->address) ||
		sched_address_port(&near) == sched_address_port(&link->links->name));
}

/* We have spoken since it last did, long ago.  Live peers on its host have answered probes. */
static bool is_unanswered(int fd, uint64_t silence)
{
	struct tcp_info tcp;
	socklen_t size = sizeof(tcp);
	int unsent;

	return !getsockopt(fd, IPPROTO_TCP, TCP_INFO, &tcp, &size) &&
	       !ioctl(fd, SIOCOUTQ, &unsent) && tcp.tcpi_last_data_recv >= silence / SCHED_MS &&
	       (unsent ||
		tcp.tcpi_last_data_sent + silence / 2 / SCHED_MS < tcp.tcpi_last_data_recv);
}

void sched_core_sever(const struct sched_link *link, uint64_t silence)
{
	const struct sockaddr unspecified = { .sa_family = AF_UNSPEC };
	DIR *fds = opendir("/proc/self/fd");

	if (!fds) {
		sched_warn(FI_LOG_EP_CTRL, "cannot cut the connection to %s: /proc/self/fd: %s",
			   sched_address_str(&link->address), strerror(errno));
		return;
	}
	for (struct dirent *entry; (entry = readdir(fds));) {
		int fd = entry->d_name[0] == '.' ? -1 : (int)strtol(entry->d_name, NULL, 10);

		if (!may_lead_to(fd, link) || !is_unanswered(fd, silence))
			continue;
		/* This drops what the socket has yet to send or deliver, which shutdown does not.
		 */
		if (connect(fd, &unspecified, sizeof(unspecified)))
			sched_warn(FI_LOG_EP_CTRL, "cannot reset a connection: %s",
				   strerror(errno));
		/* But only this makes every core notice. */
		if (!link->links->core.must_stay_open)
			shutdown(fd, SHUT_RDWR);
	}
	closedir(fds);
}

bool sched_core_knock(struct sched_link *link)
{
	struct pollfd door = { .fd = link->core.knock_fd, .events = POLLOUT };

	if (door.fd < 0) {
		door.fd = socket(link->address.any.sa_family,
				 SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
		if (door.fd < 0)
			return false;
		if (connect(door.fd, &link->address.any, sched_address_size(&link->address)) &&
		    errno != EINPROGRESS)
			door.revents = POLLERR;
	}
	link->core.knock_fd = door.fd;
	if (!door.revents && poll(&door, 1, 0) <= 0)
		return false;
	sched_fd_close(door.fd);
	link->core.knock_fd = -1;
	return door.revents == POLLOUT;
}
