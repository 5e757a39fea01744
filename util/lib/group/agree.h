/*
 * Makes a failure on one rank a failure on all, with one cause: that of the lowest rank.
 *
 * Faults go up a tree and the verdict comes down, one message at a time.  So a peer that is lost
 * or late is one more fault, and the ranks that can still be reached hear of it.
 */
#ifndef GROUP_AGREE_H
#define GROUP_AGREE_H

#include <sys/param.h>

#include "util/lib/group/channel.h"

#define AGREE_FAN_OUT 4
/* A fan-out at which only the loss of rank 0 keeps a rank from the verdict. */
#define AGREE_FLAT UINT32_MAX

struct fault {
	int32_t err;   /* negative, or 0 for no fault */
	uint32_t rank; /* where it arose */
	char text[512];
};

struct agreement {
	struct channel channel;
	uint32_t fan_out;
	/* By rank, or NULL: the peers that failed a message, and are not waited for again. */
	bool *lost;
	struct fault fault;
};

/* Keeps the first failure, if err is one.  Returns whether there is none so far. */
bool agree_note(struct agreement *agreement, int err, uint32_t rank, const char *format, ...)
	__attribute__((format(printf, 4, 5)));

/* As channel_move, but notes a failure.  False if the peer is out of reach, now or before. */
bool agree_move(struct agreement *agreement, bool sends, uint32_t rank, void *data, size_t len);

/*
 * Collective.  Returns the code of the verdict, which is then the fault on every rank.  A failure
 * to pass on a verdict of 0 stays noted, for the next agreement.
 */
int agree(struct agreement *agreement);

/* A rank's place in the tree.  Rank 0 has no parent. */
struct agree_node {
	uint32_t parent;
	uint32_t first_child;
	uint32_t num_children;
};

static inline struct agree_node agree_node(const struct group *group, uint32_t fan_out)
{
	uint64_t first = MIN((uint64_t)group->rank * fan_out + 1, group->size);

	return (struct agree_node){ (group->rank - 1) / fan_out, (uint32_t)first,
				    (uint32_t)MIN(group->size - first, fan_out) };
}

#endif
