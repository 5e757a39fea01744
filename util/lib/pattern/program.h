/* Moves, compiled into a schedule and the copies that come before and after it. */
#ifndef PATTERN_PROGRAM_H
#define PATTERN_PROGRAM_H

#include <fisched/plan.h>

#include "util/lib/pattern/moves.h"
#include "util/lib/pattern/script.h"

struct own_copy {
	struct blocks to, from;
};

/* All zeros is an empty one. */
struct program {
	struct fid_sched *sched; /* of the script, or of the plan if it is a dense collective */
	/* Batches that the caller's thread handles, which is quicker than a call command. */
	struct batch *pack_first, *unpack_last;
	struct batch *piped;
	struct vec copies; /* of struct own_copy */
	struct script script;
	struct fisched_plan *plan;
	const char *collective;
	size_t sends, reads;
};

/* A failure of these is a pending fault, and the program must still be closed. */
int program_build(struct program *program, struct team *team, const struct vec *moves,
		  struct counter *counter);
int program_add_copies(struct program *program, struct team *team, const struct vec *moves);

void program_close(struct program *program);

static inline void program_copy(const struct program *program)
{
	vec_for_each (const struct own_copy, copy, &program->copies)
		blocks_copy(&copy->to, &copy->from);
}

static inline int program_start(const struct program *program, uint64_t tag)
{
	int ret;

	/* A collective may send what is copied.  Otherwise the peers should not wait for that. */
	if (program->plan) {
		program_copy(program);
		return fi_sched_run_offset(program->sched, tag);
	}
	for (const struct batch *batch = program->pack_first; batch; batch = batch->next)
		batch_pack(batch);
	ret = fi_sched_run_offset(program->sched, tag);
	program_copy(program);
	return ret;
}

/* After a run that succeeded. */
static inline void program_finish(const struct program *program)
{
	for (const struct batch *batch = program->unpack_last; batch; batch = batch->next)
		batch_unpack(batch);
}

#endif
