/* Moves, compiled into a plan and the copies within this rank. */
#ifndef PATTERN_PROGRAM_H
#define PATTERN_PROGRAM_H

#include "util/lib/pattern/moves.h"
#include "util/lib/plan/plan.h"

struct own_copy {
	struct blocks to, from;
};

/* All zeros is an empty one. */
struct program {
	struct fisched_plan *plan;
	struct fid_sched *sched; /* of the plan */
	ARRAY_OF(struct own_copy) copies;
	const char *collective; /* NULL unless the plan is a dense one */
	size_t sends, reads;
};

/*
 * A failure of these is a pending fault, and the program must still be closed.  A guarded program
 * begins with member_guard.
 */
int program_build(struct program *program, struct member *member, const struct moves *moves,
		  bool guarded, struct counter *counter);
int program_add_copies(struct program *program, struct member *member, const struct moves *moves);

void program_close(struct program *program);
void program_copy(const struct program *program);

static inline int program_start(const struct program *program, uint64_t tag)
{
	int ret;

	/* A collective may send what is copied.  Otherwise the peers should not wait for that. */
	if (program->collective) {
		program_copy(program);
		return fi_sched_run_offset(program->sched, tag);
	}
	ret = fi_sched_run_offset(program->sched, tag);
	if (program->copies.count)
		program_copy(program);
	return ret;
}

#endif
