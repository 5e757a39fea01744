#include "model.h"

#include <string.h>

/* Ops that lose nothing, so that an early mistake still shows at the end, come up most. */
static const enum fi_op ops[] = { FI_SUM, FI_SUM, FI_SUM, FI_BXOR, FI_BXOR, FI_MAX };

static struct step random_step(const struct program *program, uint64_t *state)
{
	struct step step;

	step.kind =
		(enum step_kind)model_pick(state, model_pick(state, 2) ? STEP_COPY : STEP_KINDS);
	step.op = ops[model_pick(state, TEST_COUNT(ops))];
	step.to = (int)model_pick(state, program->ranks);
	step.from = step_is_transfer(&step) ? (int)model_pick(state, program->ranks) : step.to;
	step.out = (int)model_pick(state, MODEL_SLOTS);
	step.left = (int)model_pick(state, MODEL_SLOTS);
	step.right = (step.out + 1 + (int)model_pick(state, MODEL_SLOTS - 1)) % MODEL_SLOTS;
	step.words = model_pick(state, 2) ? program->slot_words :
					    model_pick(state, program->slot_words + 1);
	step.shared_tag = model_pick(state, 2);
	if (step.kind != STEP_SEND_OPERAND && step.kind != STEP_REDUCE)
		step.left = step.out;
	return step;
}

void model_generate(struct program *program, int ranks, size_t max_slot_words, uint64_t *state)
{
	bool received[MODEL_MAX_RANKS][MODEL_SLOTS] = { { false } };
	size_t tries = 1 + model_pick(state, MODEL_MAX_STEPS);

	program->ranks = ranks;
	program->slot_words = max_slot_words - model_pick(state, max_slot_words / 2);
	program->flags = model_pick(state, 2) ? FI_SCHEDULE_RECV_DISJOINT : 0;
	program->flags |= model_pick(state, 2) ? FI_SCHEDULE_REMOTE_READY : 0; /* often a lie */
	program->num_steps = 0;

	while (tries--) {
		struct step step = random_step(program, state);

		if (step_is_transfer(&step) && (program->flags & FI_SCHEDULE_RECV_DISJOINT)) {
			if (received[step.to][step.out])
				continue;
			received[step.to][step.out] = true;
		}
		program->steps[program->num_steps++] = step;
	}
}

void model_scramble(uint32_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		words[i] = words[i] * 2654435761U + 1;
}

static uint32_t apply(enum fi_op op, uint32_t left, uint32_t right)
{
	if (op == FI_MAX)
		return left > right ? left : right;
	return op == FI_SUM ? left + right : left ^ right;
}

static uint32_t *slot(const struct program *program, uint32_t *memory, size_t rank, size_t index)
{
	return memory + (rank * MODEL_SLOTS + index) * program->slot_words;
}

void model_run(const struct program *program, uint32_t *memory)
{
	for (size_t n = 0; n < program->num_steps; n++) {
		const struct step *step = &program->steps[n];
		const uint32_t *left = slot(program, memory, step->to, step->left);
		const uint32_t *right = slot(program, memory, step->from, step->right);
		uint32_t *out = slot(program, memory, step->to, step->out);

		if (step->kind == STEP_CALL) {
			model_scramble(out, step->words);
		} else if (step->kind == STEP_SEND || step->kind == STEP_COPY) {
			memcpy(out, right, step->words * sizeof(*out));
		} else {
			for (size_t i = 0; i < step->words; i++)
				out[i] = apply(step->op, left[i], right[i]);
		}
	}
}
