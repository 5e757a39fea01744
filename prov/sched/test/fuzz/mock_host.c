/*
 * Sockets, shared memory and time, with no system call.  The linker takes these in place
 * of whole files of the provider's archive, so no name in an input leads to a real socket.
 */
#include <sys/mman.h>

#include "base/clock.h"
#include "fuzz.h"
#include "link/memory.h"

#define MAX_LINES 4
/* Any that is not negative would do. */
#define DESCRIPTOR 1000

uint64_t mock_now;
int mock_connect_answer;

static int descriptors;
static struct sched_lifeline *door;
static struct sched_list lines;
static unsigned int num_lines;
static bool is_calling;

static struct {
	struct sched_lifeline *line;
	const void *bytes;
	size_t size;
	bool with_memory;
} said;

static char own_slots[SCHED_SLOTS_SIZE], peer_slots[SCHED_SLOTS_SIZE];
static void *rings[2 * MAX_LINES];

void mock_host_reset(void)
{
	mock_now = SCHED_SECOND;
	mock_connect_answer = 0;
	sched_list_init(&lines);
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

void mock_line_call(void)
{
	is_calling = num_lines < MAX_LINES;
	door->watch.readable(&door->watch);
}

void mock_line_say(unsigned int index, const void *message, size_t size, bool with_memory)
{
	struct sched_list *at = lines.prev;

	if (!num_lines)
		return;
	for (index %= num_lines; index--;)
		at = at->prev;
	said.line = container_of(at, struct sched_lifeline, in_process);
	said.bytes = message;
	said.size = size;
	said.with_memory = with_memory;
	said.line->watch.readable(&said.line->watch);
}

static int open_line(struct sched_lifeline *line)
{
	line->watch.fd = open_descriptor();
	sched_list_append(&lines, &line->in_process);
	num_lines++;
	return 0;
}

void sched_lifeline_close(struct sched_lifeline *line)
{
	sched_fd_close(line->watch.fd);
	if (line == door)
		return;
	sched_list_remove(&line->in_process);
	num_lines--;
}

ssize_t sched_lifeline_recv(struct sched_lifeline *line, void *message, size_t size,
			    int fds[SCHED_LIFELINE_FDS])
{
	if (said.line != line)
		return -FI_EAGAIN;
	said.line = NULL;
	for (int i = 0; i < SCHED_LIFELINE_FDS; i++)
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
	/* A link to oneself maps its memory for itself. */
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

int sched_lifeline_listen(struct sched_lifeline *line, const union sched_address *name)
{
	door = line;
	line->watch.fd = open_descriptor();
	return 0;
}

int sched_lifeline_connect(struct sched_lifeline *line, const union sched_address *name)
{
	union sched_address neighbour = address_of(NEIGHBOUR);

	if (!sched_address_equal(name, &neighbour))
		return -FI_ECONNREFUSED;
	return mock_connect_answer ? mock_connect_answer : open_line(line);
}

int sched_lifeline_accept(struct sched_lifeline *line, struct sched_lifeline *listener)
{
	bool was_calling = is_calling;

	is_calling = false;
	return was_calling ? open_line(line) : -FI_EAGAIN;
}

int sched_lifeline_send(struct sched_lifeline *line, const void *message, size_t size,
			const int *fds)
{
	require(line->watch.fd == DESCRIPTOR);
	return 0;
}

int sched_poller_add(struct sched_poller *poller, struct sched_watch *watch)
{
	return allocation_fails() ? -FI_ENOMEM : 0;
}

void sched_poller_remove(struct sched_poller *poller, struct sched_watch *watch)
{
}

void sched_core_sever(const struct sched_link *link, uint64_t silence)
{
	for (enum role role = 0; role < ROLES; role++) {
		if (link == &peers[role]->link)
			mock_core_break(role);
	}
}

bool sched_core_hang_up_on_callers(const struct sched_links *links)
{
	return false;
}

bool sched_core_knock(struct sched_link *link)
{
	return true;
}

bool sched_core_port_is_closed(struct sched_link *link)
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
