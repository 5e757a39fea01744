/* Says why a job does not finish, or may not. */
#include <inttypes.h>

#include "util/analysis/check/faults.h"
#include "util/analysis/check/trial.h"
#include "util/analysis/job/recording.h"

/* A longer circle of waits is printed in part. */
#define MAX_PRINTED 12

/* Runs with one slow message are tried for this many operations in all, or twice. */
#define SLOW_RUN_OPS (1U << 22)

/* An unfinished operation that this one waits for; JOB_NONE if it waits for want of a partner. */
static uint32_t awaited(const struct trial *trial, uint32_t op)
{
	job_foreach (arc, &trial->job->preds, op) {
		if (trial->state[arc->op] < (arc->started ? TRIAL_STARTED : TRIAL_DONE))
			return arc->op;
	}
	return trial->queues.partner[op];
}

static void report_circle(struct faults *faults, const struct trial *trial, uint32_t first)
{
	const char *kind = "cycle";
	uint32_t op = first, length = 0;

	do {
		if (trial->state[op] != TRIAL_WAITING)
			kind = trial->buffered ? "deadlock" : "deadlock unless sends are buffered";
		op = awaited(trial, op);
		length++;
	} while (op != first);

	if (!fault_begin(faults, first, "%s: it waits for ", kind))
		return;
	for (uint32_t i = 1; i < length && i <= MAX_PRINTED; i++) {
		op = awaited(trial, op);
		job_print_ref(faults->job, op, faults->out);
		fputs(", which waits for ", faults->out);
	}
	if (length > MAX_PRINTED + 1)
		fprintf(faults->out, "%u more, and they for ", length - MAX_PRINTED - 1);
	fault_end(faults, first);
}

static void report_unmatched(struct faults *faults, uint32_t i)
{
	const struct fisched_op *op = &faults->job->ops[i].op;
	bool send = op->kind == FISCHED_SEND;

	if (!fault_begin(faults, i, "unmatched %s of %" PRIu64 " bytes %s ",
			 send ? "send" : "receive", op->len, send ? "to" : "from"))
		return;
	if (op->peer == FISCHED_ANY_RANK)
		fputs("any rank", faults->out);
	else
		fprintf(faults->out, "rank %u", op->peer);
	if (op->flags & FISCHED_OP_ANY_TAG)
		fputs(" with any tag\n", faults->out);
	else
		fprintf(faults->out, " with tag %" PRIu64 "\n", job_channel(faults->job, i).tag);
}

/* Whatever is stuck waits, in the end, for a transfer with no partner or for itself. */
static int explain(struct faults *faults, struct trial *trial)
{
	const struct fisched_job *job = trial->job;
	uint32_t *reached_from = array_of_none(job->num_ops);

	if (!reached_from)
		return -FI_ENOMEM;
	trial_match_rest(trial);
	for (uint32_t i = 0; i < job->num_ops; i++) {
		uint32_t op = i;

		if (is_transfer(&job->ops[i].op) && trial->queues.partner[i] == JOB_NONE)
			report_unmatched(faults, i);
		if (trial->state[i] == TRIAL_DONE)
			continue;
		for (; op != JOB_NONE && reached_from[op] == JOB_NONE; op = awaited(trial, op))
			reached_from[op] = i;
		if (op != JOB_NONE && reached_from[op] == i)
			report_circle(faults, trial, op);
	}
	free(reached_from);
	return 0;
}

/* A wildcard that takes another message may leave a narrower receive with none. */
static int try_slow_messages(struct faults *faults, struct trial *trial)
{
	const struct fisched_job *job = trial->job;
	uint32_t tries = 2 + SLOW_RUN_OPS / job->num_ops;
	uint32_t stride = (faults->matching->num_ambiguous + tries - 1) / tries, seen = 0;
	/* A certain message counts too: the start of a receive may wait for it. */
	bool try_all = job->num_ops <= tries;

	for (uint32_t i = 0; i < job->num_ops; i++) {
		if (job->ops[i].op.kind != FISCHED_SEND ||
		    (!try_all && (faults->matching->alternate[i] == JOB_NONE || seen++ % stride)) ||
		    trial_run(trial, false, i))
			continue;
		fault_begin(faults, i,
			    "possible deadlock: if this message is slow, a wildcard "
			    "takes another, and then:\n");
		return explain(faults, trial);
	}
	return 0;
}

int find_hangs(struct faults *faults)
{
	const struct matching *matching = faults->matching;
	struct trial trial;
	int ret;

	if (!matching->needs_buffering && !matching->num_ambiguous)
		return 0;
	ret = trial_init(&trial, faults->job);
	if (!ret && matching->needs_buffering) {
		trial_run(&trial, !matching->complete, JOB_NONE);
		ret = explain(faults, &trial);
	} else if (!ret) {
		ret = try_slow_messages(faults, &trial);
	}
	trial_free(&trial);
	return ret;
}
