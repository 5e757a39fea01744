#include "util/analysis/check/trial.h"
#include "util/lib/base/array.h"

int trial_init(struct trial *trial, const struct fisched_job *job)
{
	*trial = (struct trial){ .job = job };
	if (!array_new(trial->state, job->num_ops) || !array_new(trial->events, 2 * job->num_ops) ||
	    !array_new(trial->pending, job->num_ops) || !array_new(trial->ready, job->num_ops) ||
	    !array_new(trial->held, job->num_ops))
		return -FI_ENOMEM;
	return queues_init(&trial->queues, job);
}

void trial_free(struct trial *trial)
{
	queues_free(&trial->queues);
	free(trial->state);
	free(trial->events);
	free(trial->pending);
	free(trial->ready);
	free(trial->held);
}

static void advance(struct trial *trial, uint32_t op, enum trial_state state)
{
	bool started = state == TRIAL_STARTED;

	trial->state[op] = state;
	trial->events[trial->num_events++] = started ? START(op) : DONE(op);
	job_foreach (arc, &trial->job->succs, op) {
		if (arc->started == started && !--trial->pending[arc->op])
			trial->ready[trial->num_ready++] = arc->op;
	}
}

static bool is_buffered(const struct trial *trial, uint32_t send)
{
	enum send_mode mode = trial->job->ops[send].mode;

	return mode == SEND_STANDARD ? trial->buffered : mode == SEND_BUFFERED;
}

static void matched(struct trial *trial, uint32_t send, uint32_t recv)
{
	if (send == JOB_NONE || recv == JOB_NONE)
		return;
	if (!is_buffered(trial, send))
		advance(trial, send, TRIAL_DONE);
	advance(trial, recv, TRIAL_DONE);
}

/* Messages of one pair of ranks keep their order. */
static bool is_behind_held(const struct trial *trial, const struct job_op *send)
{
	const struct job_op *first = &trial->job->ops[trial->held[0]];

	return trial->num_held && first->rank == send->rank && first->op.peer == send->op.peer;
}

static void start(struct trial *trial, uint32_t i, uint32_t slow)
{
	const struct job_op *op = &trial->job->ops[i];

	advance(trial, i, TRIAL_STARTED);
	if (!is_transfer(&op->op) || (op->op.kind == FISCHED_SEND && is_buffered(trial, i)))
		advance(trial, i, TRIAL_DONE);

	if (op->op.kind == FISCHED_RECV)
		matched(trial, queues_post(&trial->queues, i), i);
	else if (op->op.kind == FISCHED_SEND && (i == slow || is_behind_held(trial, op)))
		trial->held[trial->num_held++] = i;
	else if (op->op.kind == FISCHED_SEND)
		matched(trial, i, queues_arrive(&trial->queues, i));
}

bool trial_run(struct trial *trial, bool buffered, uint32_t slow)
{
	const struct fisched_job *job = trial->job;

	trial->buffered = buffered;
	trial->num_events = trial->num_ready = trial->num_held = 0;
	queues_clear(&trial->queues);
	for (uint32_t i = 0; i < job->num_ops; i++) {
		trial->state[i] = TRIAL_WAITING;
		trial->pending[i] = job->preds.first[i + 1] - job->preds.first[i];
		if (!trial->pending[i])
			trial->ready[trial->num_ready++] = i;
	}

	for (uint32_t next = 0; next < trial->num_ready || trial->num_held;) {
		if (next < trial->num_ready) {
			start(trial, trial->ready[next++], slow);
			continue;
		}
		for (uint32_t *send = trial->held; trial->num_held; trial->num_held--, send++)
			matched(trial, *send, queues_arrive(&trial->queues, *send));
	}

	for (uint32_t i = 0; i < job->num_ops; i++) {
		if (job->ops[i].op.kind == FISCHED_SEND && trial->queues.partner[i] == JOB_NONE)
			return false;
	}
	return trial->num_events == 2 * job->num_ops;
}

void trial_match_rest(struct trial *trial)
{
	for (uint32_t i = 0; i < trial->job->num_ops; i++) {
		if (trial->state[i] != TRIAL_WAITING)
			continue;
		if (trial->job->ops[i].op.kind == FISCHED_SEND)
			queues_arrive(&trial->queues, i);
		else if (trial->job->ops[i].op.kind == FISCHED_RECV)
			queues_post(&trial->queues, i);
	}
}
