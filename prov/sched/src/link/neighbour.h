/* Peers on this host: a lifeline to each and, if memory can be shared, a ring each way. */
#ifndef SCHED_NEIGHBOUR_H
#define SCHED_NEIGHBOUR_H

#include "base/list.h"
#include "link/lifeline.h"
#include "link/ring.h"

struct sched_link;
struct sched_links;

/* What goes over a lifeline besides the hello, one byte each. */
enum sched_signal {
	SCHED_SIGNAL_BELL,
	SCHED_SIGNAL_MAPPED,
	SCHED_SIGNAL_NOT_MAPPED,
	SCHED_SIGNAL_USE_CORE, /* in place of a hello: meet me over the core, as another host would
				*/
	SCHED_SIGNAL_CANNOT_CONNECT, /* over the core: are you out of descriptors? */
	SCHED_SIGNAL_MY_LIMIT, /* the link ends at the limit on open files of one side or the other
				*/
	SCHED_SIGNAL_YOUR_LIMIT,
};

struct sched_neighbourhood {
	struct sched_list readers;	/* neighbours whose ring we have mapped */
	struct sched_neighbour *unrung; /* those written to since the last flush */
	struct sched_list all;
	struct sched_slots slots;
	int slots_fd;
	struct sched_lifeline listener;
	struct sched_list lines;
	int spare_fd; /* lets us turn a caller away when descriptors run out */
	bool told_of_backlog;
};

struct sched_neighbour {
	struct sched_reader reader;
	struct sched_list in_readers;
	struct sched_link *link;
	struct sched_neighbourhood *neighbourhood;
	struct sched_neighbour *next_unrung;
	bool unrung;
	struct sched_writer writer;
	struct sched_list in_all;
	/* The line that we speak on.  If both sides called at once, we listen on two. */
	struct sched_lifeline *line;
	int ring_fd; /* until our hello has taken it */
	bool has_said_hello;
	bool greeted;
	struct sched_slots own_slots; /* of the endpoint's link to itself */
};

/* Meeting and parting: neighbour.c */

void sched_neighbourhood_init(struct sched_neighbourhood *neighbourhood);
int sched_neighbourhood_listen(struct sched_links *links);
void sched_neighbourhood_close(struct sched_links *links);

/* Fails as sched_lifeline_connect does. */
int sched_neighbour_connect(struct sched_link *link);
/* Says the hello that had to wait, if any. */
void sched_neighbour_greet(struct sched_link *link);
void sched_neighbour_signal(struct sched_neighbour *neighbour, enum sched_signal signal);
/* Delivers what is left in the ring, and frees the neighbour. */
void sched_neighbour_part(struct sched_link *link);

/* Traffic: neighbour_io.c */

/* Delivers the frame that is ready. */
void sched_neighbour_read(struct sched_neighbour *neighbour);
void sched_neighbourhood_ring_bells(struct sched_neighbourhood *neighbourhood);

/* Asks for the bell.  False if there is work, so that the caller must not sleep. */
bool sched_neighbourhood_arm(struct sched_neighbourhood *neighbourhood);
void sched_neighbourhood_disarm(struct sched_neighbourhood *neighbourhood);

static inline ssize_t sched_neighbour_send(struct sched_neighbour *neighbour,
					   const struct sched_frame *frame,
					   const struct sched_buffer *buffer, size_t offset,
					   size_t size)
{
	ssize_t taken = sched_writer_put(&neighbour->writer, frame, buffer, offset, size);

	if (taken >= 0 && !neighbour->unrung) {
		neighbour->unrung = true;
		neighbour->next_unrung = neighbour->neighbourhood->unrung;
		neighbour->neighbourhood->unrung = neighbour;
	}
	return taken;
}

/*
 * Wakes the sleepers among those written to.  This needs a fence, which waits
 * for the ring's cache line, so it comes last: before the lock is released.
 */
static inline void sched_neighbourhood_flush(struct sched_neighbourhood *neighbourhood)
{
	if (neighbourhood->unrung)
		sched_neighbourhood_ring_bells(neighbourhood);
}

/* One frame from each, so that a caller whose run has ended leaves the next run's unread. */
static inline bool sched_neighbourhood_poll(struct sched_neighbourhood *neighbourhood)
{
	bool progress = false;

	sched_list_for_each_safe (at, &neighbourhood->readers) {
		struct sched_neighbour *neighbour =
			container_of(at, struct sched_neighbour, in_readers);

		if (sched_reader_ready(&neighbour->reader)) {
			sched_neighbour_read(neighbour);
			progress = true;
		}
	}
	return progress;
}

#endif
