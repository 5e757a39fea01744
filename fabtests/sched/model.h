/*
 * Random programs for several ranks, and what they compute when run one step after another.
 * Each rank's memory is a row of slots of 32-bit words.
 */
#ifndef SCHED_TEST_MODEL_H
#define SCHED_TEST_MODEL_H

#include "fabtests/common/test.h"

#define MODEL_MAX_RANKS 5
#define MODEL_SLOTS 8
#define MODEL_MAX_STEPS 48

enum step_kind {
	STEP_SEND,	   /* out = right */
	STEP_SEND_REDUCE,  /* out = out op right */
	STEP_SEND_OPERAND, /* out = left op right */
	STEP_COPY,	   /* the local forms of the same */
	STEP_REDUCE,
	STEP_CALL, /* out = model_scramble(out) */
	STEP_KINDS
};

/* right is a slot of the rank "from"; out and left are slots of the rank "to". */
struct step {
	enum step_kind kind;
	enum fi_op op;
	int from, to;
	int out, left, right;
	size_t words;
	bool shared_tag; /* then only their order tells the messages of a pair apart */
};

struct program {
	int ranks;
	size_t slot_words;
	uint64_t flags; /* of the set-up */
	size_t num_steps;
	struct step steps[MODEL_MAX_STEPS];
};

static inline bool step_is_transfer(const struct step *step)
{
	return step->kind <= STEP_SEND_OPERAND;
}

static inline size_t model_pick(uint64_t *state, size_t choices)
{
	return (size_t)(test_random(state) % choices);
}

void model_generate(struct program *program, int ranks, size_t max_slot_words, uint64_t *state);

/* memory holds every rank's slots, rank after rank. */
void model_run(const struct program *program, uint32_t *memory);

void model_scramble(uint32_t *words, size_t count);

#endif /* SCHED_TEST_MODEL_H */
