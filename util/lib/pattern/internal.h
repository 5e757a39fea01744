/* A pattern, for the files that implement its calls. */
#ifndef PATTERN_INTERNAL_H
#define PATTERN_INTERNAL_H

#include "util/lib/pattern/consensus.h"
#include "util/lib/pattern/program.h"

/* The last measurement for peers on the same host, or on others.  All ranks have the same. */
struct verdict {
	uint64_t bytes; /* of the pattern that was measured; 0 if none was */
	bool reads;
};

struct one_sided {
	bool possible;
	bool forced;
	int mr_mode;
	uint32_t next_key;
	ARRAY_OF(struct fid_mr *) regions;
	struct verdict verdicts[2]; /* by on_host */
};

struct fisched_pattern {
	bool runnable; /* committed, and not changed since */
	bool running;
	uint64_t tag; /* of the last run */
	struct counter runs;
	struct program program;

	/* Bags of declarations: as they stand, as last committed, and those of other ranks. */
	struct bag declared, told, heard;
	bool committed; /* the last commit succeeded */
	bool rebound;	/* an array has moved since */
	struct moves moves;
	struct one_sided one_sided;
	struct fisched_pattern_stats stats;

	/* Dynamic patterns: bags of messages, and the index of those received. */
	struct bag posted, received;
	ARRAY_COUNTED(struct fisched_message, size_t) messages;
	uint64_t num_posted;
	struct fisched_inbox inbox;

	struct member member;
	struct consensus consensus;
	struct array arrays[FISCHED_PATTERN_ARRAYS];
};

/* Adds to the vote that precedes one_sided_choose: the sums, and bits above DENSE_BITS. */
void one_sided_propose(struct fisched_pattern *pattern, struct tally *tally);
/* Collective: marks the moves that are to be read. */
int one_sided_choose(struct fisched_pattern *pattern, const struct tally *tally);
/* Closes the regions and unmarks the moves. */
void one_sided_reset(struct fisched_pattern *pattern);

#endif
