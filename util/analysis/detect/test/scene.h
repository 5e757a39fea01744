/*
 * Makes jobs out of a sequence of moves, as a naive program would.  Operations wait
 * for earlier ones that use the same bytes, so a job has no race and no deadlock.
 */
#ifndef ANALYSIS_DETECT_TEST_SCENE_H
#define ANALYSIS_DETECT_TEST_SCENE_H

#include "util/analysis/job/job.h"

#define SCENE_MAX_RANKS 32

enum slip {
	SLIP_NONE,
	SLIP_DROP,  /* a message is left out */
	SLIP_TWICE, /* a contribution to a reduction is sent twice */
	SLIP_SWAP,  /* two blocks of a buffer change places */
	SLIP_SHIFT, /* a message is read from 8 bytes further on */
};

struct scene {
	struct fisched_job *job;
	uint64_t random;
	bool serial;	    /* each operation waits for the one before on its rank */
	unsigned int noise; /* unrelated moves, for each 100 */
	bool tangled;	    /* they use the buffers of the collectives */
	enum slip slip;
	int slip_in; /* so many messages, or contributions, from now */
	uint32_t tag;
};

struct pattern {
	enum fisched_coll_kind kind;
	uint32_t count, ranks[SCENE_MAX_RANKS];
	uint32_t root;	/* among those */
	uint32_t proxy; /* the rank through whose scratch all messages go, or JOB_NONE */
	const char *in, *out;
	int64_t len; /* of a block */
	bool in_place;
	enum fi_datatype datatype;
};

uint32_t scene_random(struct scene *scene, uint32_t limit);

void scene_begin(struct scene *scene, uint32_t num_ranks);
void scene_add(struct scene *scene, const struct pattern *pattern);
void scene_add_noise(struct scene *scene);
struct fisched_job *scene_end(struct scene *scene);

struct pattern on_all(enum fisched_coll_kind kind, uint32_t count);
/* A job of that one pattern. */
struct fisched_job *alone(struct scene scene, uint32_t ranks, const struct pattern *pattern);

#define foreach_kind(kind) \
	for (enum fisched_coll_kind kind = FISCHED_BARRIER; (kind) < FISCHED_NEIGHBOR; (kind)++)

#endif /* ANALYSIS_DETECT_TEST_SCENE_H */
