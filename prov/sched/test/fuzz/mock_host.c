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

static char own_slots[SCHED_SLOTS_SIZE], peer_slots[SCHED_SLOTS_SIZE];
static void *rings[2 * MAX_SOCKETS];

void mock_host_reset(void)
{
	mock_now = SCHED_SECOND;
	mock_connect_answer = 0;
	sched_list_init(&sockets);
}

int mock_open_descriptors(void)
{
	return descriptors;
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

ssize_t sched_socket_recv(struct sched_socket *sock, void *message, size_t size,
			  int fds[SCHED_SOCKET_FDS])
{
	if (said.sock != sock)
		return -FI_EAGAIN;
	said.sock = NULL;
	for (int i = 0; i < SCHED_SOCKET_FDS; i++)
		fds[i] = said.with_memory ? open_descriptor() : -1;
	size = MIN(size, said.size);
	sched_copy(message, said.bytes, size);
	return (ssize_t)size;
}

/* A ring is on the heap, so that AddressSanitizer guards its ends and its lifetime. */
static void *new_memory(size_t size, char *slots)
{
	if (size == SCHED_SLOTS_SIZE)
		return allocation_fails() ? NULL : slots;
	for (size_t i = 0; i < LENGTH(rings); i++) {
		if (!rings[i]) {
			rings[i] = aligned_alloc(alignof(struct sched_ring), size);
			return rings[i] ? memset(rings[i], 0, size) : NULL;
		}
	}
	return NULL;
}

void *sched_memory_create(size_t size, int *fd)
{
	void *memory = new_memory(size, own_slots);

	*fd = memory ? open_descriptor() : -1;
	return memory;
}

void sched_memory_unmap(const void *memory, size_t size)
{
	for (size_t i = 0; memory && i < LENGTH(rings); i++) {
		if (rings[i] == memory) {
			free(rings[i]);
			rings[i] = NULL;
			return;
		}
	}
	/* A connection to oneself maps its memory for itself. */
	if (memory && memory != own_slots && memory != peer_slots)
		require(!munmap((void *)memory, size));
}

/* The signatures are those of what is replaced. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

void *sched_memory_map(int fd, size_t size)
{
	return fd < 0 ? NULL : new_memory(size, peer_slots);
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

int sched_socket_send(struct sched_socket *sock, const void *message, size_t size, const int *fds)
{
	require(sock->watch.fd == DESCRIPTOR);
	return 0;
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
