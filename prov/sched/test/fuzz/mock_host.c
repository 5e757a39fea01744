/*
 * Sockets, shared memory and time, with no system call.  The linker takes these instead
 * of whole files of the provider's archive, so no name in an input leads to a real socket.
 */
#include <sys/mman.h>

#include "base/clock.h"
#include "fuzz.h"
#include "link/shm/memory.h"

#define MAX_SOCKETS 4
/* Any that is not negative would do. */
#define DESCRIPTOR 1000

uint64_t mock_now;
int mock_connect_answer;

static int descriptors;
static struct sched_socket *listening;
static struct sched_list sockets;
static unsigned int num_sockets;
static bool is_calling;

static struct {
	struct sched_socket *sock;
	const void *bytes;
	size_t size;
	bool with_memory;
} said;

bool mock_peer_is_gone;

/* The endpoint's and the local peer's.  Only a few lanes are ever used. */
static struct sched_segment *segments[2];
static unsigned int maps[2];

void mock_host_reset(void)
{
	mock_now = SCHED_SECOND;
	mock_connect_answer = 0;
	mock_peer_is_gone = false;
	sched_list_init(&sockets);
}

int mock_open_descriptors(void)
{
	return descriptors + (int)(maps[0] + maps[1]);
}

static int open_descriptor(void)
{
	descriptors++;
	return DESCRIPTOR;
}

void sched_fd_close(int fd)
{
	require(fd == -1 || (fd == DESCRIPTOR && descriptors-- > 0));
}

bool sched_fds_are_used_up(void)
{
	return mock_connect_answer == -FI_EMFILE;
}

void mock_socket_call(void)
{
	is_calling = num_sockets < MAX_SOCKETS;
	listening->watch.readable(&listening->watch);
}

void mock_socket_say(unsigned int index, const void *message, size_t size, bool with_memory)
{
	struct sched_list *at = sockets.prev;

	if (!num_sockets)
		return;
	for (index %= num_sockets; index--;)
		at = at->prev;
	said.sock = container_of(at, struct sched_socket, in_process);
	said.bytes = message;
	said.size = size;
	said.with_memory = with_memory;
	said.sock->watch.readable(&said.sock->watch);
}

static int open_socket(struct sched_socket *sock)
{
	sock->watch.fd = open_descriptor();
	sched_list_append(&sockets, &sock->in_process);
	num_sockets++;
	return 0;
}

void sched_socket_close(struct sched_socket *sock)
{
	sched_fd_close(sock->watch.fd);
	if (sock == listening)
		return;
	sched_list_remove(&sock->in_process);
	num_sockets--;
}

ssize_t sched_socket_recv(struct sched_socket *sock, void *message, size_t size, int *fd)
{
	if (said.sock != sock)
		return -FI_EAGAIN;
	said.sock = NULL;
	*fd = said.with_memory ? open_descriptor() : -1;
	size = MIN(size, said.size);
	sched_copy(message, said.bytes, size);
	return (ssize_t)size;
}

void *__real_aligned_alloc(size_t alignment, size_t size);

/* On the heap, so that AddressSanitizer guards its ends. */
static void *map_segment(unsigned int which, size_t size)
{
	if (allocation_fails())
		return NULL;
	if (!segments[which])
		segments[which] = __real_aligned_alloc(4096, roundup(size, 4096));
	require(segments[which]);
	memset(segments[which], 0, offsetof(struct sched_segment, slots));
	maps[which]++;
	return segments[which];
}

void *sched_memory_create(size_t size, int *fd)
{
	void *memory = map_segment(0, size);

	*fd = memory ? open_descriptor() : -1;
	return memory;
}

void sched_memory_unmap(const void *memory, size_t size)
{
	for (size_t i = 0; memory && i < LENGTH(maps); i++) {
		if (segments[i] == memory) {
			require(maps[i]--);
			return;
		}
	}
	/* A connection to oneself maps its memory for itself. */
	if (memory)
		require(!munmap((void *)memory, size));
}

/* The signatures are those of what is replaced. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

void *sched_memory_map(int fd, size_t size)
{
	struct sched_segment *segment = fd < 0 ? NULL : map_segment(1, size);
	struct sched_segment_offer offer;

	/* The peer clears its lane before it offers that. */
	if (segment) {
		memcpy(&offer, said.bytes, sizeof(offer));
		memset(sched_lane_of(segment, offer.lane).ring, 0,
		       sched_lane_offset(offer.lane + 1) - sched_lane_offset(offer.lane));
	}
	return segment;
}

bool sched_memory_reserve(int fd, size_t from, size_t to)
{
	return !allocation_fails();
}

int sched_bell_open(struct sched_bell *bell)
{
	bell->own.watch.fd = open_descriptor();
	return 0;
}

void sched_bell_close(struct sched_bell *bell)
{
	sched_fd_close(bell->own.watch.fd);
}

void sched_bell_ring(struct sched_bell *bell, uint64_t name)
{
	require(bell->own.watch.fd == DESCRIPTOR);
}

bool sched_bell_is_gone(struct sched_bell *bell, uint64_t name)
{
	return mock_peer_is_gone;
}

int sched_socket_listen(struct sched_socket *sock, const struct sched_address *name)
{
	listening = sock;
	sock->watch.fd = open_descriptor();
	return 0;
}

int sched_socket_connect(struct sched_socket *sock, const struct sched_address *name)
{
	struct sched_address local = address_of(LOCAL);

	if (!sched_address_equal(name, &local))
		return -FI_ECONNREFUSED;
	return mock_connect_answer ? mock_connect_answer : open_socket(sock);
}

int sched_socket_accept(struct sched_socket *sock, struct sched_socket *listener)
{
	bool was_calling = is_calling;

	is_calling = false;
	return was_calling ? open_socket(sock) : -FI_EAGAIN;
}

int sched_socket_send(struct sched_socket *sock, const void *message, size_t size, int fd)
{
	require(sock->watch.fd == DESCRIPTOR);
	return fd >= 0 && mock_connect_answer == -FI_EAGAIN ? -ETOOMANYREFS : 0;
}

int sched_poller_add(struct sched_poller *poller, struct sched_watch *watch)
{
	return allocation_fails() ? -FI_ENOMEM : 0;
}

void sched_poller_remove(struct sched_poller *poller, struct sched_watch *watch)
{
}

void sched_core_sever(const struct sched_conn *conn, uint64_t silence)
{
	for (enum role role = 0; role < ROLES; role++) {
		if (conn == &peers[role]->conn)
			mock_core_break(role);
	}
}

bool sched_core_hang_up_on_callers(const struct sched_core *core)
{
	return false;
}

bool sched_core_port_is_open(struct sched_conn *conn)
{
	return true;
}

bool sched_core_port_is_closed(struct sched_conn *conn)
{
	return false;
}

int __wrap_eventfd(unsigned int count, int flags)
{
	return open_descriptor();
}

int __wrap_getifaddrs(struct ifaddrs **list)
{
	*list = NULL;
	return 0;
}

ssize_t __wrap_getrandom(void *bytes, size_t size, unsigned int flags)
{
	memset(bytes, 0xff, size);
	return (ssize_t)size;
}

/* NOLINTEND(misc-unused-parameters) */

int __real_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	if (clock != CLOCK_MONOTONIC)
		return __real_clock_gettime(clock, now);
	*now = sched_timespec(mock_now);
	return 0;
}
