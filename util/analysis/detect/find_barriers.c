/* A barrier is a set of ranks that have each heard from all, through messages with no data. */
#include "util/analysis/detect/found.h"
#include "util/lib/base/array.h"

/* Fills in whom each event, and each rank in the end, has heard from. */
static void spread(struct found *found, uint32_t *heard, uint32_t *in_the_end)
{
	const struct fisched_job *job = found->job;
	const struct matching *matching = found->flow.matching;
	struct terms *terms = &found->terms;

	for (uint32_t n = 0; n < job->num_ops; n++) {
		uint32_t i = matching->order[n], rank = job->ops[i].rank;
		uint32_t set = 0;

		job_foreach (pred, &job->preds, i)
			set = terms_union(terms, set, heard[event_of(pred)]);
		if (!set)
			set = terms_ranks(terms, &rank, 1);
		heard[START(i)] = set;
		if (found->flow.signal[i] && job->ops[i].op.kind == FISCHED_RECV) {
			set = terms_union(terms, set, heard[START(matching->partner[i])]);
			in_the_end[rank] = terms_union(terms, in_the_end[rank], set);
		}
		heard[DONE(i)] = set;
	}
}

static void find_closed_sets(struct found *found, const uint32_t *in_the_end)
{
	for (uint32_t rank = 0; rank < found->job->num_ranks; rank++) {
		uint32_t set = in_the_end[rank], member = rank, last;
		struct term term = terms_get(&found->terms, set);

		if (term.first != rank || !enough_ranks(found, term.count))
			continue;
		while (member != JOB_NONE && in_the_end[member] == set)
			member = terms_next(&found->terms, set, member + 1, &last);
		if (member == JOB_NONE)
			found_add(found, (struct collective){ .kind = FISCHED_BARRIER,
							      .root = JOB_NONE,
							      .members = set });
	}
}

void find_barriers(struct found *found)
{
	const struct fisched_job *job = found->job;
	uint32_t *heard, *in_the_end;

	if (!memchr(found->flow.signal, true, job->num_ops))
		return;
	heard = calloc(2UL * job->num_ops, sizeof(*heard));
	in_the_end = calloc(job->num_ranks, sizeof(*in_the_end));
	if (heard && in_the_end) {
		spread(found, heard, in_the_end);
		find_closed_sets(found, in_the_end);
	} else {
		found->error = -FI_ENOMEM;
	}
	free(heard);
	free(in_the_end);
}
