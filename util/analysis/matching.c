/* Runs a job once, and keeps what the other analyses need of that. */
#include "util/analysis/array.h"
#include "util/analysis/precedence.h"
#include "util/analysis/trial.h"

static int learn(struct trial *trial, struct matching *matching)
{
	const struct fisched_job *job = trial->job;
	int ret;

	matching->rival = array_of_none(job->num_ops);
	if (!matching->rival || !array_new(matching->partner, job->num_ops) ||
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
	return ret ? ret : find_rivals(trial, matching);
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

void matching_free(struct matching *matching)
{
	if (!matching)
		return;
	precedence_free(matching->precedence);
	free(matching->partner);
	free(matching->rival);
	free(matching->order);
	free(matching);
}

bool happens_before(const struct matching *matching, uint32_t a, uint32_t b)
{
	return matching->precedence && precedes(matching->precedence, a, a, b);
}
