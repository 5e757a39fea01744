/* Delivers letters that their receivers do not expect, and takes a vote of all ranks. */
#ifndef PATTERN_CONSENSUS_H
#define PATTERN_CONSENSUS_H

#include "util/lib/pattern/mail.h"
#include "util/lib/pattern/member.h"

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
	uint32_t calls;
	uint32_t failed; /* some rank has a pending fault */
};

struct envelope {
	uint64_t source;
	uint64_t len;
};

struct consensus {
	struct member *member;
	enum consensus_call call;
	struct counter votes, messages;
	/* Built in advance, so that a rank with no memory left can still take part. */
	struct fisched_plan *plain_vote, *listen;
	struct agreement agreement;
	/* The agreement's channel also takes the rests of letters, whose failure loses no rank. */
	uint64_t channel_tag;
	bool agreeing;
	struct agree_node node;
	struct ballot children[AGREE_FAN_OUT], subtree, result;
	struct {
		struct envelope envelope;
		char head[CONSENSUS_HEAD];
	} arrived;
};

/* All zeros to begin with.  After a failure it must still be closed. */
int consensus_open(struct consensus *consensus, struct member *member);
void consensus_close(struct consensus *consensus);

/* Starts a commit or an exchange.  This and the next are collective. */
int consensus_begin(struct consensus *consensus, enum consensus_call call);

/*
 * Sends the bag out, fills the bag in, and fails on every rank if any has a pending
 * fault.  Any argument but the first may be NULL.  A letter that could not be taken
 * in comes too late for this vote, and is left as the pending fault.
 */
int consensus_run(struct consensus *consensus, const struct bag *out, struct bag *in,
		  struct tally *tally);

#endif
