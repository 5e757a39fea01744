/* Runs a job once, and keeps what the other analyses need of that. */
#include "util/analysis/check/faults.h"
#include "util/analysis/check/precedence.h"
#include "util/analysis/check/trial.h"
#include "util/lib/base/array.h"

/* Each newly ambiguous message may make another so.  After so many rounds, nothing is trusted. */
#define MAX_ROUNDS 8

static int learn(struct trial *trial, struct matching *matching)
{
	const struct fisched_job *job = trial->job;
	int ret;

	matching->alternate = array_of_none(job->num_ops);
	if (!matching->alternate || !array_new(matching->partner, job->num_ops) ||
	    !array_new(matching->order, job->num_ops))
		return -FI_ENOMEM;

	matching->needs_buffering = !trial_run(trial, false, JOB_NONE);
	matching->complete = !matching->needs_buffering || trial_run(trial, true, JOB_NONE);
	memcpy(matching->partner, trial->queues.partner, job->num_ops * sizeof(uint32_t));
	for (uint32_t i = 0; i < trial->num_events; i++) {
		uint32_t op = trial->events[i] / 2;

		if (trial->events[i] == effect_of(job, op))
			matching->order[matching->num_ordered++] = op;
	}
	if (!matching->complete)
		return 0;
	ret = precedence_create(job, matching->partner, trial->events, &matching->precedence);
	return ret ? ret : find_alternates(trial, matching);
}

int matching_create(const struct fisched_job *job, struct matching **matching)
{
	struct trial trial;
	int ret = trial_init(&trial, job);

	*matching = calloc(1, sizeof(**matching));
	if (!ret)
		ret = *matching ? learn(&trial, *matching) : -FI_ENOMEM;
	trial_free(&trial);
	if (ret) {
		matching_free(*matching);
		*matching = NULL;
	}
	return ret;
}

/* Returns 1 if the last round still found new ambiguity. */
static int propagate_ambiguity(struct trial *trial, struct matching *matching, uint32_t *trusted)
{
	const struct fisched_job *job = trial->job;

	trial_run(trial, matching->needs_buffering, JOB_NONE);
	for (int round = 0; round < MAX_ROUNDS; round++) {
		uint32_t known = matching->num_ambiguous;
		int ret;

		for (uint32_t i = 0; i < job->num_ops; i++)
			trusted[i] = matching->alternate[i] == JOB_NONE ? matching->partner[i] :
									  JOB_NONE;
		precedence_free(matching->precedence);
		ret = precedence_create(job, trusted, trial->events, &matching->precedence);
		if (!ret)
			ret = find_alternates(trial, matching);
		if (ret || known == matching->num_ambiguous)
			return ret;
	}
	return 1;
}

int matching_make_conservative(const struct fisched_job *job, struct matching *matching, bool *racy)
{
	struct faults faults = { .job = job, .matching = matching };
	uint32_t *trusted = NULL;
	struct trial trial;
	int ret;

	if (!matching->num_ambiguous)
		return 0;
	ret = trial_init(&trial, job);
	if (!ret)
		ret = array_new(trusted, job->num_ops) ?
			      propagate_ambiguity(&trial, matching, trusted) :
			      -FI_ENOMEM;
	free(trusted);
	trial_free(&trial);
	if (ret <= 0)
		return ret ? ret : find_races(&faults, racy);
	memset(racy, true, job->num_buffers + 1UL);
	return 0;
}

void matching_free(struct matching *matching)
{
	if (!matching)
		return;
	precedence_free(matching->precedence);
	free(matching->partner);
	free(matching->alternate);
	free(matching->order);
	free(matching);
}

bool happens_before(const struct matching *matching, uint32_t a, uint32_t b)
{
	return matching->precedence && precedes(matching->precedence, a, a, b);
}
