/*
 * Meeting a peer on this host.  Each side sends a hello with the memory that it
 * will write, and answers the other's with whether it could map that.  So each
 * direction settles on its ring or on the core before it carries any frame.
 */
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/link.h"
#include "link/memory.h"

#define BACKLOG_PATIENCE (10 * SCHED_SECOND)

struct line {
	struct sched_lifeline socket;
	struct sched_list entry;
	struct sched_links *links;
	struct sched_link *link; /* NULL until a caller has said who it is */
};

static void send_signal(struct sched_lifeline *line, uint8_t signal)
{
	sched_lifeline_send(line, &signal, sizeof(signal), NULL);
}

void sched_neighbour_signal(struct sched_neighbour *neighbour, enum sched_signal signal)
{
	if (neighbour->line)
		send_signal(neighbour->line, signal);
}

static void close_line(struct line *line)
{
	/* Or the peer would take us for dead. */
	if (line->link && line->link->limit_signal)
		send_signal(&line->socket, line->link->limit_signal);
	sched_poller_remove(line->links->poller, &line->socket.watch);
	sched_lifeline_close(&line->socket);
	sched_list_remove(&line->entry);
	free(line);
}

static struct sched_neighbour *new_neighbour(struct sched_link *link)
{
	struct sched_neighbour *neighbour = calloc(1, sizeof(*neighbour));

	if (!neighbour)
		return NULL;
	neighbour->link = link;
	neighbour->neighbourhood = &link->links->neighbourhood;
	sched_list_init(&neighbour->in_readers);
	sched_list_append(&neighbour->neighbourhood->all, &neighbour->in_all);
	link->neighbour = neighbour;
	neighbour->ring_fd = -1;
	if (link->state < SCHED_LINK_UP)
		link->state = SCHED_LINK_MEETING;
	return neighbour;
}

/* Makes the memory that we write, and returns the ring's descriptor or -1. */
static int make_ring(struct sched_neighbour *neighbour)
{
	struct sched_neighbourhood *neighbourhood = neighbour->neighbourhood;
	struct sched_ring *ring;
	int fd;

	if (!neighbourhood->slots.memory) {
		void *slots = sched_memory_create(SCHED_SLOTS_SIZE, &neighbourhood->slots_fd);

		if (!slots)
			return -1;
		sched_slots_init(&neighbourhood->slots, slots);
	}
	ring = sched_memory_create(sizeof(*ring), &fd);
	if (ring)
		sched_writer_init(&neighbour->writer, ring, &neighbourhood->slots);
	return fd;
}

static void answer_hello(struct sched_neighbour *neighbour)
{
	if (neighbour->has_said_hello && neighbour->greeted)
		sched_neighbour_signal(neighbour, neighbour->reader.ring ? SCHED_SIGNAL_MAPPED :
									   SCHED_SIGNAL_NOT_MAPPED);
}

void sched_neighbour_greet(struct sched_link *link)
{
	struct sched_neighbour *neighbour = link->neighbour;
	struct sched_neighbourhood *neighbourhood = &link->links->neighbourhood;
	const int fds[SCHED_LIFELINE_FDS] = { neighbour->ring_fd, neighbourhood->slots_fd };
	struct sched_hello hello;
	int ret;

	if (neighbour->has_said_hello)
		return;
	sched_link_hello(link, &hello);
	ret = sched_lifeline_send(neighbour->line, &hello, sizeof(hello), fds[0] < 0 ? NULL : fds);
	/* The kernel limits a user's descriptors in flight, until their receivers take them. */
	if (ret == -ETOOMANYREFS && sched_now() - link->since < BACKLOG_PATIENCE) {
		sched_link_retry_later(link);
		return;
	}
	if (ret == -ETOOMANYREFS && !neighbourhood->told_of_backlog) {
		neighbourhood->told_of_backlog = true;
		sched_alert(FI_LOG_EP_CTRL,
			    "this user's descriptors in flight stay above the " SCHED_FILE_LIMIT
			    ", so using the core provider for %s and perhaps others on this host\n",
			    sched_address_str(&link->address));
	}
	if (ret && fds[0] >= 0)
		ret = sched_lifeline_send(neighbour->line, &hello, sizeof(hello), NULL);
	sched_fd_close(neighbour->ring_fd);
	neighbour->ring_fd = -1;
	neighbour->has_said_hello = true;
	/* These two mean that the peer has closed the line, and reading it will tell why. */
	if (ret && ret != -EPIPE && ret != -ECONNRESET)
		sched_link_fail(link, -ret, "it could not be greeted");
	else
		answer_hello(neighbour);
}

static int say_hello(struct sched_link *link, struct line *line)
{
	struct sched_neighbour *neighbour = new_neighbour(link);

	if (!neighbour)
		return -FI_ENOMEM;
	neighbour->line = &line->socket;
	if (link->links->settings->shm)
		neighbour->ring_fd = make_ring(neighbour);
	link->since = sched_now();
	sched_neighbour_greet(link);
	return 0;
}

static bool map_ring(struct sched_neighbour *neighbour, const int *fds)
{
	struct sched_ring *ring = sched_memory_map(fds[0], sizeof(*ring));
	char *slots = ring ? sched_memory_map(fds[1], SCHED_SLOTS_SIZE) : NULL;

	if (!slots) {
		sched_memory_unmap(ring, sizeof(*ring));
		return false;
	}
	neighbour->reader = (struct sched_reader){ .ring = ring, .slots = slots };
	if (neighbour->writer.ring)
		sched_ring_pair(&neighbour->writer, &neighbour->reader);
	sched_list_append(&neighbour->neighbourhood->readers, &neighbour->in_readers);
	return true;
}

/* False if the line is of no further use. */
static bool hear_hello(struct line *line, const struct sched_hello *hello, const int *fds)
{
	struct sched_link *link = sched_links_greeted(line->links, line->link, hello);
	int ret;

	if (link && link->limit_signal)
		line->link = link;
	/* We took it for another user, though it does not take us for one. */
	if (link && !link->neighbour && hello->version == SCHED_WIRE_VERSION &&
	    (link->state == SCHED_LINK_CALLING || link->state == SCHED_LINK_UP)) {
		send_signal(&line->socket, SCHED_SIGNAL_USE_CORE);
		return false;
	}
	if (!link || link->state >= SCHED_LINK_UP)
		return false;
	line->link = link;
	ret = link->neighbour ? 0 : say_hello(link, line);
	if (ret)
		sched_link_fail(link, -ret, "it could not be greeted");
	else if (hello->version != SCHED_WIRE_VERSION)
		sched_link_fail(link, FI_ENOPROTOOPT, "it speaks another version of the protocol");
	else if (link->neighbour->greeted)
		sched_link_reject(link, "it said hello twice");
	if (link->state >= SCHED_LINK_UP)
		return false;

	link->neighbour->greeted = true;
	link->untimed = true;
	if (!link->links->settings->shm || !map_ring(link->neighbour, fds))
		sched_core_use(link);
	answer_hello(link->neighbour);
	return true;
}

static void hear_answer(struct sched_link *link, bool mapped)
{
	if (link->state != SCHED_LINK_MEETING)
		return;
	link->shared = mapped && link->neighbour->writer.ring;
	if (link->neighbour->greeted)
		sched_link_up(link);
	else
		sched_link_reject(link, "it answered before it said hello");
}

static void move_to_core(struct line *line)
{
	struct sched_link *link = line->link;

	line->link = NULL;
	link->neighbour->line = NULL;
	sched_neighbour_part(link);
	sched_link_call(link);
}

/* False if the line is of no further use. */
static bool hear_signal(struct line *line, uint8_t signal)
{
	struct sched_link *link = line->link;

	if (signal == SCHED_SIGNAL_MAPPED || signal == SCHED_SIGNAL_NOT_MAPPED)
		hear_answer(link, signal == SCHED_SIGNAL_MAPPED);
	else if (signal == SCHED_SIGNAL_MY_LIMIT)
		sched_link_fail_at_limit(link, false);
	else if (signal == SCHED_SIGNAL_YOUR_LIMIT ||
		 (signal == SCHED_SIGNAL_CANNOT_CONNECT && sched_fds_are_used_up()))
		sched_link_fail_at_limit(link, true);
	else if (signal == SCHED_SIGNAL_USE_CORE && link->neighbour && !link->neighbour->greeted)
		move_to_core(line);
	return line->link;
}

static void end_line(struct line *line)
{
	struct sched_link *link = line->link;

	if (link)
		sched_link_fail(link, FI_EHOSTUNREACH, "its endpoint or its process is gone");
	if (link && link->neighbour && link->neighbour->line == &line->socket)
		link->neighbour->line = NULL;
	close_line(line);
}

static void read_line(struct sched_watch *watch)
{
	struct line *line = container_of(watch, struct line, socket.watch);

	for (bool open = true; open;) {
		union {
			struct sched_hello hello;
			uint8_t signal;
		} message = { 0 };
		int fds[SCHED_LIFELINE_FDS];
		ssize_t size = sched_lifeline_recv(&line->socket, &message, sizeof(message), fds);

		if (size == -FI_EAGAIN)
			return;
		if (size == sizeof(message.signal) && line->link)
			open = hear_signal(line, message.signal);
		else
			open = size && hear_hello(line, &message.hello, fds);
		for (int i = 0; i < SCHED_LIFELINE_FDS; i++)
			sched_fd_close(fds[i]);
	}
	end_line(line);
}

/* Takes over a line whose socket is open, and closes it on failure. */
static int watch_line(struct sched_links *links, struct line *line)
{
	int ret;

	line->links = links;
	line->socket.watch.readable = read_line;
	sched_list_append(&links->neighbourhood.lines, &line->entry);
	ret = sched_poller_add(links->poller, &line->socket.watch);
	if (ret)
		close_line(line);
	return ret;
}

/* A caller left in the backlog would wait for ever. */
static void turn_away(struct sched_links *links, int err)
{
	struct sched_neighbourhood *neighbourhood = &links->neighbourhood;
	struct sched_lifeline caller;
	int ret;

	sched_warn(FI_LOG_EP_CTRL, "cannot take a peer on this host: %s", fi_strerror(err));
	if (err == FI_EMFILE)
		sched_links_tell_of_limit(links);
	sched_fd_close(neighbourhood->spare_fd);
	ret = sched_lifeline_accept(&caller, &neighbourhood->listener);
	if (!ret || ret == -FI_EACCES) {
		if (err == FI_EMFILE)
			send_signal(&caller, SCHED_SIGNAL_MY_LIMIT);
		sched_lifeline_close(&caller);
	}
	neighbourhood->spare_fd = eventfd(0, EFD_CLOEXEC);
}

static void accept_line(struct sched_watch *watch)
{
	struct sched_links *links =
		container_of(watch, struct sched_links, neighbourhood.listener.watch);
	struct line *line = calloc(1, sizeof(*line));
	int ret = line ? sched_lifeline_accept(&line->socket, &links->neighbourhood.listener) :
			 -FI_ENOMEM;

	/* It takes us for its own user if we have changed user since we began to listen. */
	if (ret == -FI_EACCES) {
		send_signal(&line->socket, SCHED_SIGNAL_USE_CORE);
		sched_lifeline_close(&line->socket);
	}
	if (ret)
		free(line);
	else if (!watch_line(links, line))
		read_line(&line->socket.watch);
	if (ret && ret != -FI_EAGAIN && ret != -FI_EACCES)
		turn_away(links, -ret);
}

/* A ring in private memory, read by its writer, whatever the settings say. */
static int meet_self(struct sched_link *link)
{
	struct sched_neighbour *self = new_neighbour(link);
	char *slots = mmap(NULL, SCHED_SLOTS_SIZE + sizeof(struct sched_ring),
			   PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (slots == MAP_FAILED)
		return -FI_ENOMEM;
	if (!self) {
		sched_memory_unmap(slots, SCHED_SLOTS_SIZE + sizeof(struct sched_ring));
		return -FI_ENOMEM;
	}
	self->reader =
		(struct sched_reader){ .ring = (void *)(slots + SCHED_SLOTS_SIZE), .slots = slots };
	sched_slots_init(&self->own_slots, slots);
	sched_writer_init(&self->writer, self->reader.ring, &self->own_slots);
	sched_list_append(&self->neighbourhood->readers, &self->in_readers);
	link->shared = true;
	link->untimed = true;
	sched_link_up(link);
	return 0;
}

int sched_neighbour_connect(struct sched_link *link)
{
	union sched_address wildcard = sched_address_wildcard(&link->address);
	const union sched_address *name = &link->links->name;
	struct line *line;
	int ret;

	if (sched_address_equal(name, &link->address) || sched_address_equal(name, &wildcard))
		return meet_self(link);
	line = calloc(1, sizeof(*line));
	if (!line)
		return -FI_ENOMEM;
	ret = sched_lifeline_connect(&line->socket, &link->address);
	if (ret == -FI_ECONNREFUSED)
		ret = sched_lifeline_connect(&line->socket, &wildcard);
	if (ret) {
		free(line);
		return ret;
	}
	line->link = link;
	ret = watch_line(link->links, line);
	return ret ? ret : say_hello(link, line);
}

void sched_neighbour_part(struct sched_link *link)
{
	struct sched_neighbour *neighbour = link->neighbour;

	/* A peer that still lives could write for ever, so take no more than a ringful. */
	for (unsigned int i = 0;
	     i < SCHED_RING_CELLS && !sched_list_empty(&neighbour->in_readers) &&
	     sched_reader_ready(&neighbour->reader);
	     i++)
		sched_neighbour_read(neighbour);
	sched_neighbourhood_flush(neighbour->neighbourhood);
	/* A peer closes its end of the line only when it has stopped writing. */
	if (neighbour->writer.ring)
		sched_slots_forget(neighbour->writer.slots, &neighbour->writer, !neighbour->line);

	sched_list_for_each_safe (at, &neighbour->neighbourhood->lines) {
		struct line *line = container_of(at, struct line, entry);

		if (line->link == link)
			close_line(line);
	}
	if (neighbour->writer.ring != neighbour->reader.ring)
		sched_memory_unmap(neighbour->writer.ring, sizeof(struct sched_ring));
	sched_memory_unmap(neighbour->reader.ring, sizeof(struct sched_ring));
	sched_memory_unmap(neighbour->reader.slots, SCHED_SLOTS_SIZE);
	sched_fd_close(neighbour->ring_fd);
	sched_list_remove(&neighbour->in_readers);
	sched_list_remove(&neighbour->in_all);
	free(neighbour);
	link->neighbour = NULL;
}

void sched_neighbourhood_init(struct sched_neighbourhood *neighbourhood)
{
	*neighbourhood = (struct sched_neighbourhood){
		.slots_fd = -1,
		.spare_fd = -1,
		.listener.watch = { .fd = -1, .readable = accept_line },
	};
	sched_list_init(&neighbourhood->readers);
	sched_list_init(&neighbourhood->all);
	sched_list_init(&neighbourhood->lines);
}

int sched_neighbourhood_listen(struct sched_links *links)
{
	struct sched_neighbourhood *neighbourhood = &links->neighbourhood;
	int ret = sched_lifeline_listen(&neighbourhood->listener, &links->name);

	if (ret)
		return sched_refuse(FI_LOG_EP_CTRL, -ret,
				    "cannot listen for peers on this host: %s", fi_strerror(-ret));
	neighbourhood->spare_fd = eventfd(0, EFD_CLOEXEC);
	return sched_poller_add(links->poller, &neighbourhood->listener.watch);
}

void sched_neighbourhood_close(struct sched_links *links)
{
	struct sched_neighbourhood *neighbourhood = &links->neighbourhood;

	sched_list_for_each_safe (at, &neighbourhood->lines)
		close_line(container_of(at, struct line, entry));
	if (neighbourhood->listener.watch.fd >= 0) {
		sched_poller_remove(links->poller, &neighbourhood->listener.watch);
		sched_lifeline_close(&neighbourhood->listener);
	}
	sched_memory_unmap(neighbourhood->slots.memory, SCHED_SLOTS_SIZE);
	sched_fd_close(neighbourhood->slots_fd);
	sched_fd_close(neighbourhood->spare_fd);
}
