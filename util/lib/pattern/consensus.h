/* Delivers letters that their receivers do not expect, and takes a vote of all ranks. */
#ifndef PATTERN_CONSENSUS_H
#define PATTERN_CONSENSUS_H

#include "util/lib/pattern/mail.h"
#include "util/lib/pattern/script.h"

#define CONSENSUS_FAN_OUT 4
/* So much of a letter comes with its envelope.  The rest follows once there is room for it. */
#define CONSENSUS_HEAD ((size_t)4080)

enum consensus_call {
	CONSENSUS_COMMIT = 1 << 0,
	CONSENSUS_EXCHANGE = 1 << 1,
};

/* A rank gives its own, and gets the sums and the OR over all ranks. */
struct tally {
	uint64_t sum[2];
	uint64_t any;
};

struct ballot {
	struct tally tally;
	uint64_t calls;
	struct fault fault; /* of the lowest rank that has one */
};

struct envelope {
	uint64_t source;
	uint64_t len;
};

struct consensus {
	struct team *team;
	enum consensus_call call;
	struct counter votes, arrivals;
	/* Built in advance, so that a rank with no memory left can still take part. */
	struct script plain_vote, listen, fetch;
	uint32_t num_children;
	struct ballot children[CONSENSUS_FAN_OUT], subtree, result;
	struct {
		struct envelope envelope;
		char head[CONSENSUS_HEAD];
	} arrived;
};

/* All zeros to begin with.  After a failure it must still be closed. */
int consensus_open(struct consensus *consensus, struct team *team);
void consensus_close(struct consensus *consensus);

/* Starts a commit or an exchange.  This and the next are collective. */
int consensus_begin(struct consensus *consensus, enum consensus_call call);

/*
 * Sends the bag out, fills the bag in, and fails on every rank if any has a pending
 * fault.  Any argument but the first may be NULL.  A letter that could not be taken
 * in comes too late for this vote, and is left as the pending fault.
 */
int consensus_run(struct consensus *consensus, const struct vec *out, struct vec *in,
		  struct tally *tally);

#endif
