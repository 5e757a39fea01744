/*
 * All that is known of particular cores: a table of their habits, and what
 * libfabric has no call for, done on their TCP sockets behind their backs.
 */
#include <dirent.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/core/core.h"
#include "link/inet.h"

#define BUFFERS 8
/* A private flag of libfabric's, the same from 1.17 to 2.6. */
#define MR_NOCACHE (1ULL << 60)

/* Only net and tcp receive directly: the others fetch or keep a large message past a cancel. */
const struct sched_core_type sched_tcp_cores[] = {
	{
		.name = "net",
		.lacks = FI_ATOMIC, /* they are stubs */
		.uses_tcp = true,
		.wait_obj = FI_WAIT_POLLFD,
		.buffers = BUFFERS,
		.receives_direct = true,
		.needs_wait_set = true,
	},
	{
		.name = "tcp",
		.lacks = FI_ATOMIC,
		.uses_tcp = true,
		.wait_obj = FI_WAIT_POLLFD,
		.buffers = BUFFERS,
		.receives_direct = true,
	},
	{
		.name = "tcp;ofi_rxm",
		.uses_tcp = true,
		.wait_obj = FI_WAIT_FD,
		/* One poll takes in up to 32 messages, and keeps any number that find no buffer. */
		.buffers = 48,
		.reads_are_safe_from = FI_VERSION(1, 18),
		.payload_without_reads = (size_t)16 * 1024 - SCHED_CUT,
	},
	{
		.name = "sockets",
		.uses_tcp = true,
		.wait_obj = FI_WAIT_NONE,
		.buffers = BUFFERS,
		.connects_in_send = true,
		.needs_open_window = true,
	},
	{ 0 },
};

#define OTHER_CORE .wait_obj = FI_WAIT_FD

/* The first that is a part of a core's name is its type.  The last is for any. */
static const struct sched_core_type other_cores[] = {
	/* Its manual calls it unfinished, and in libfabric 1.17 an atomic's target can crash. */
	{ .name = "ofi_rxd", OTHER_CORE, .lacks = FI_ATOMIC, .is_by_name = true },
	/* There, an atomic that waits for its delivery may never complete. */
	{ .name = "shm", OTHER_CORE, .lacks = FI_ATOMIC },
	{ .name = "verbs",
	  OTHER_CORE,
	  .exact_key_flags = MR_NOCACHE,
	  .needs_linger = true,
	  .caches_regions = true,
	  .breaks_at_error = true },
	/* Its own keys are cached too. */
	{ .name = "cxi", OTHER_CORE, .unwanted_modes = FI_MR_PROV_KEY },
	{ OTHER_CORE },
};

static bool has_part(const char *name, const char *part)
{
	size_t len = strcspn(name, ";");

	return (len == strlen(part) && !strncmp(name, part, len)) ||
	       (name[len] && !strcmp(name + len + 1, part));
}

const struct sched_core_type *sched_core_type_named(const char *name)
{
	const struct sched_core_type *type;
	bool uses_tcp = false;

	for (type = sched_tcp_cores; type->name; type++) {
		if (!strcmp(type->name, name))
			return type;
		uses_tcp |= has_part(name, type->name);
	}
	for (type = other_cores; type->name && !has_part(name, type->name); type++)
		;
	return uses_tcp ? NULL : type;
}

struct connection {
	int fd;
	struct sched_address near;
	struct sched_address far;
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
		union sched_inet near = { 0 }, far = { 0 };
		socklen_t near_len = sizeof(near), far_len = sizeof(far), tcp = sizeof(found->tcp);

		*found = (struct connection){ .fd = (int)strtol(entry->d_name, NULL, 10) };
		if (entry->d_name[0] != '.' && !getpeername(found->fd, &far.any, &far_len) &&
		    !getsockname(found->fd, &near.any, &near_len) &&
		    !getsockopt(found->fd, IPPROTO_TCP, TCP_INFO, &found->tcp, &tcp) &&
		    sched_address_read(&found->near, &near) &&
		    sched_address_read(&found->far, &far))
			return true;
	}
	if (fds)
		closedir(fds);
	return false;
}

/* Either we called the peer's port, or someone on its host called ours. */
static bool may_lead_to(const struct connection *connection, const struct sched_conn *conn)
{
	return sched_inet_same_ip(&connection->far, &conn->address) &&
	       (sched_inet_port(&connection->far) == sched_inet_port(&conn->address) ||
		sched_inet_port(&connection->near) == sched_inet_port(&conn->links->name));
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

void sched_core_sever(const struct sched_conn *conn, uint64_t silence)
{
	const struct sockaddr unspecified = { .sa_family = AF_UNSPEC };
	struct connection connection;

	for (DIR *fds = list_descriptors(); next_connection(fds, &connection);) {
		if (!may_lead_to(&connection, conn) || !is_unanswered(&connection, silence))
			continue;
		/* Unlike shutdown, this drops what the socket has yet to send or deliver. */
		if (connect(connection.fd, &unspecified, sizeof(unspecified)))
			sched_warn(FI_LOG_EP_CTRL, "cannot reset a connection: %s",
				   strerror(errno));
		/* But only this makes every core notice. */
		if (!sched_core_of(conn)->must_stay_open)
			shutdown(connection.fd, SHUT_RDWR);
	}
}

bool sched_core_hang_up_on_callers(const struct sched_core *core)
{
	struct connection connection;
	bool any = false;

	for (DIR *fds = list_descriptors(); next_connection(fds, &connection);) {
		if (sched_address_equal(&connection.near, &core->link.links->name) &&
		    !connection.tcp.tcpi_data_segs_out) {
			shutdown(connection.fd, SHUT_RDWR);
			any = true;
		}
	}
	return any;
}

/* Connects *fd, which starts as -1, to the peer's port.  Gives 0, EINPROGRESS or the failure. */
static int try_port(const struct sched_conn *conn, int *fd)
{
	union sched_inet far = sched_inet_of(&conn->address);
	struct pollfd port = { .events = POLLOUT | POLLRDHUP };
	socklen_t size = sizeof(int);
	int err = 0;

	if (*fd < 0) {
		*fd = socket(far.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
		if (*fd < 0 || (connect(*fd, &far.any, conn->address.len) && errno != EINPROGRESS))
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

bool sched_core_port_is_open(struct sched_conn *conn)
{
	struct sched_core_peer *peer = sched_core_peer(conn);
	int err = try_port(conn, &peer->probe_fd);

	if (err != EINPROGRESS) {
		sched_fd_close(peer->probe_fd);
		peer->probe_fd = -1;
	}
	return !err;
}

/* The connection is kept, since a new one each time would fill a stopped peer's backlog. */
bool sched_core_port_is_closed(struct sched_conn *conn)
{
	int err;

	if (!sched_core_of(conn)->type->uses_tcp)
		return false;
	err = try_port(conn, &sched_core_peer(conn)->port_fd);
	if (err && err != EINPROGRESS)
		sched_core_leave_port(conn);
	return err == ECONNREFUSED;
}
