/* A collective that was found, as the arguments that each member would pass to util/lib/coll. */
#ifndef ANALYSIS_REWRITE_ARGUMENTS_H
#define ANALYSIS_REWRITE_ARGUMENTS_H

#include "util/analysis/rewrite/slices.h"

/* FISCHED_INPUT and FISCHED_OUTPUT, less 1. */
enum direction {
	IN,
	OUT,
};

/* A block in the job.  With no buffer, it is one that the algorithm has and the job lacks. */
struct extent {
	struct fisched_place place;
	int64_t len;
};

struct arguments {
	const struct collective *collective;
	struct term reduced;
	uint32_t count; /* of members */
	uint32_t *ranks;
	uint32_t root; /* a member, or JOB_NONE */
	struct extent *extents[2];
	struct fisched_block *tables[2];
};

/* One member's call, valid until the next is asked for. */
struct member_call {
	struct fisched_coll coll;
	struct operand {
		const struct extent *extents;
		const struct fisched_block *blocks; /* where the algorithm has them */
		uint32_t count;
		/* Where its offset 0 is.  With no buffer, it takes scratch and copies. */
		struct fisched_place base;
	} operands[2];
};

/* arguments_free is due even after a failure. */
int arguments_init(struct arguments *args, const struct slices *slices, uint32_t index);
void arguments_free(struct arguments *args);

void arguments_get(struct arguments *args, uint32_t index, struct member_call *member);

#endif /* ANALYSIS_REWRITE_ARGUMENTS_H */
