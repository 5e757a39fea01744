/*
 * Chooses which collectives to replace, and by what.  No rewritten job is
 * trusted: it is checked, and its dataflow must equal that of the original.
 */
#include <inttypes.h>

#include "util/analysis/rewrite/estimate.h"
#include "util/analysis/rewrite/optimize.h"
#include "util/lib/base/array.h"

/* Each trial takes the whole job.  They stop after this many, once they add up to this size. */
#define MIN_TRIALS 8
#define TRIAL_OPS (1U << 22)

struct optimizer {
	struct found found;
	struct slices slices;
	const struct fisched_loggops *model;
	uint32_t *moved; /* by operation */
	uint32_t *candidates;
	uint32_t trials_left;
	struct fisched_job *best;
	uint64_t time; /* of that, or else of the original */
};

static bool same_flow(const struct optimizer *opt, const struct flow *now)
{
	const struct flow *was = &opt->found.flow;

	if (now->num_results != was->num_results ||
	    (was->num_results &&
	     memcmp(now->results, was->results, was->num_results * sizeof(*was->results))))
		return false;
	for (uint32_t i = 0; i < opt->found.job->num_ops; i++) {
		uint32_t partner = was->matching->partner[i], moved = opt->moved[i];

		if (moved == JOB_NONE || partner == JOB_NONE ||
		    was->matching->alternate[i] != JOB_NONE)
			continue;
		if (now->matching->alternate[moved] != JOB_NONE ||
		    now->matching->partner[moved] != opt->moved[partner])
			return false;
	}
	for (uint32_t i = 0; i < opt->slices.num_turns; i++) {
		uint32_t first = opt->moved[opt->slices.turns[i].first];
		uint32_t second = opt->moved[opt->slices.turns[i].second];

		if (first != JOB_NONE && second != JOB_NONE &&
		    !happens_before(now->matching, DONE(first), DONE(second)))
			return false;
	}
	return true;
}

/* Keeps the job with the chosen slices replaced, or else sets *obstacle. */
static int try_chosen(struct optimizer *opt, const char **obstacle)
{
	struct fisched_job *job;
	struct flow flow = { 0 };
	uint64_t time = 0;
	int ret = replace_slices(&opt->slices, opt->moved, &job);

	if (!ret)
		ret = flow_init(&flow, job, &opt->found.terms, NULL);
	if (!ret && !same_flow(opt, &flow))
		ret = -FI_EINVAL;
	flow_free(&flow);
	if (!ret)
		ret = fisched_job_simulate(job, opt->model, &time);

	if (ret == -FI_E2BIG)
		*obstacle = "the new schedule would be too large";
	else if (ret)
		*obstacle = "other traffic depends on the order of its messages";
	else
		*obstacle = time > opt->time ? "the whole schedule would be slower" : NULL;
	if (*obstacle) {
		fisched_job_free(job);
		return ret == -FI_ENOMEM ? ret : 0;
	}
	fisched_job_free(opt->best);
	opt->best = job;
	opt->time = time;
	return 0;
}

/* Tries the candidates all at once, and if that fails, each half of them. */
// NOLINTNEXTLINE(misc-no-recursion)
static int try_some(struct optimizer *opt, const uint32_t *candidates, uint32_t count)
{
	const char *obstacle = "too many other replacements failed";
	int ret = 0;

	for (uint32_t i = 0; i < count; i++)
		opt->slices.of[candidates[i]].chosen = true;
	if (opt->trials_left) {
		opt->trials_left--;
		ret = try_chosen(opt, &obstacle);
	}
	for (uint32_t i = 0; i < count; i++) {
		opt->slices.of[candidates[i]].chosen = !obstacle;
		opt->slices.of[candidates[i]].obstacle = obstacle;
	}
	if (ret || !obstacle || count < 2 || !opt->trials_left)
		return ret;
	ret = try_some(opt, candidates, count / 2);
	return ret ? ret : try_some(opt, candidates + count / 2, count - count / 2);
}

static bool is_floating(const struct found *found, const struct collective *collective)
{
	return collective->reduced &&
	       datatype_is_floating(terms_get(&found->terms, collective->reduced).datatype);
}

static int optimize(struct optimizer *opt, uint32_t flags)
{
	const struct fisched_job *job = opt->found.job;
	uint32_t count = 0;
	int ret = slices_init(&opt->slices, &opt->found);

	if (!ret && (!array_new(opt->moved, job->num_ops) ||
		     !array_new(opt->candidates, opt->found.num_collectives)))
		ret = -FI_ENOMEM;
	for (uint32_t i = 0; i < opt->found.num_collectives && !ret; i++) {
		struct slice *slice = &opt->slices.of[i];

		if (!slice->obstacle && !(flags & JOB_REORDER) &&
		    is_floating(&opt->found, &opt->found.collectives[i]))
			slice->obstacle = "reordering a floating-point reduction needs consent";
		if (!slice->obstacle)
			ret = estimate_slice(&opt->slices, i, opt->model);
		if (!slice->obstacle && !slice->algorithm)
			slice->obstacle = "no algorithm is faster";
		if (!slice->obstacle)
			opt->candidates[count++] = i;
	}

	opt->trials_left = MIN_TRIALS + TRIAL_OPS / (job->num_ops + job->num_ranks);
	if (!ret && count)
		ret = fisched_job_simulate(job, opt->model, &opt->time);
	if (!ret && count)
		ret = try_some(opt, opt->candidates, count);
	if (!ret && !opt->best)
		ret = replace_slices(&opt->slices, opt->moved, &opt->best);
	return ret;
}

static void print_notes(const struct optimizer *opt, FILE *notes)
{
	for (uint32_t i = 0; i < opt->found.num_collectives; i++) {
		const struct slice *slice = &opt->slices.of[i];

		found_print(&opt->found, &opt->found.collectives[i], notes);
		if (slice->chosen)
			fprintf(notes, ": replaced by %s, %" PRIu64 " ns in place of %" PRIu64 "\n",
				slice->algorithm, slice->after, slice->before);
		else
			fprintf(notes, ": kept, since %s\n", slice->obstacle);
	}
	found_print_ambiguous(&opt->found, notes);
}

int job_optimize(const struct fisched_job *job, const struct fisched_loggops *model, uint32_t flags,
		 FILE *notes, struct fisched_job **result)
{
	struct optimizer opt = { .model = model };
	int ret = found_init(&opt.found, job, notes);

	if (!ret)
		ret = optimize(&opt, flags);
	if (!ret && notes)
		print_notes(&opt, notes);
	for (uint32_t i = 0; ret >= 0 && i < opt.found.num_collectives; i++)
		ret += opt.slices.of[i].chosen;
	if (ret < 0)
		fisched_job_free(opt.best);
	*result = ret < 0 ? NULL : opt.best;
	free(opt.moved);
	free(opt.candidates);
	slices_free(&opt.slices);
	found_free(&opt.found);
	return ret;
}
