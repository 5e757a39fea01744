#include "util/analysis/rewrite/estimate.h"

#include "util/analysis/rewrite/arguments.h"
#include "util/lib/base/array.h"

/* An algorithm is not tried if it has more operations than this, and than so many times the old. */
#define FEW_OPS (1U << 18)
#define MAX_GROWTH 16

static int time_and_free(const struct fisched_loggops *model, struct fisched_job *job,
			 uint64_t *time)
{
	int ret = fisched_job_simulate(job, model, time);

	fisched_job_free(job);
	return ret;
}

/* Simulates a slice alone.  Each message gets a tag of its own, and buffers take no time. */
static int time_slice(struct slices *slices, uint32_t index, const struct fisched_loggops *model)
{
	const struct fisched_job *old = slices->found->job;
	struct slice *slice = &slices->of[index];
	uint32_t *ops = &slices->ops[slice->first], count = slice->end - slice->first, ranks = 0;
	struct fisched_job *job;
	int ret;

	qsort(ops, count, sizeof(*ops), index_compare);
	for (uint32_t n = 0; n < count; n++) {
		slices->moved[ops[n]] = n;
		if (!n || old->ops[ops[n]].rank != old->ops[ops[n - 1]].rank)
			slices->renamed[old->ops[ops[n]].rank] = ranks++;
	}
	ret = job_create(ranks, &job);
	for (uint32_t n = 0; n < count && ret >= 0; n++) {
		struct job_op op = old->ops[ops[n]];
		uint32_t partner = slices->found->flow.matching->partner[ops[n]];

		op.op = (struct fisched_op){ .kind = op.op.kind, .len = op.op.len };
		op.rank = slices->renamed[op.rank];
		op.label = 0;
		if (partner != JOB_NONE) {
			op.op.peer = slices->renamed[old->ops[partner].rank];
			op.op.tag = op.op.kind == FISCHED_SEND ? ops[n] : partner;
		}
		ret = job_add_op(job, &op);
	}
	for (uint32_t n = 0; n < count && ret >= 0; n++) {
		job_foreach (pred, &old->preds, ops[n]) {
			if (slices->owner[pred->op] == index)
				job_add_edge(job, slices->moved[pred->op], n,
					     pred->started ? FI_SCHED_EDGE_STARTED : 0);
		}
	}
	ret = job_finish(&job, ret);
	return ret ? ret : time_and_free(model, job, &slice->before);
}

static void describe(void *arg, uint32_t rank, struct fisched_coll *coll)
{
	struct member_call member;

	arguments_get(arg, rank, &member);
	*coll = member.coll;
}

/* Estimates the algorithm's operations from the member with fewest among a sample. */
static int count_ops(const struct fisched_layout *layout, struct arguments *args,
		     const char *algorithm, uint64_t *count)
{
	enum fisched_coll_kind kind = args->collective->kind;
	bool splits = kind == FISCHED_REDUCE_TO_ROOT || kind == FISCHED_ALLREDUCE;
	uint64_t least = args->count * datatype_size(args->reduced.datatype);
	int ret = 0;

	*count = UINT64_MAX;
	for (uint32_t part = 1; part <= 3 && !ret; part++) {
		uint32_t index = (args->count - 1) * part / 3;
		struct fisched_graph *graph;
		struct fisched_coll coll;

		describe(args, index, &coll);
		/* Empty blocks make no operations, but it takes as long to pass over them. */
		if (splits && coll.len < least)
			coll.len = least;
		ret = fisched_coll_build(layout, index, &coll, algorithm, &graph);
		if (ret)
			break;
		if (*count > (uint64_t)fisched_graph_num_ops(graph) * args->count)
			*count = (uint64_t)fisched_graph_num_ops(graph) * args->count;
		fisched_graph_free(graph);
	}
	return ret;
}

int estimate_slice(struct slices *slices, uint32_t index, const struct fisched_loggops *model)
{
	enum fisched_coll_kind kind = slices->found->collectives[index].kind;
	struct slice *slice = &slices->of[index];
	struct fisched_layout *layout = NULL;
	struct arguments args;
	const char *name;
	int ret = arguments_init(&args, slices, index);

	if (!ret)
		ret = time_slice(slices, index, model);
	if (!ret)
		ret = fisched_layout_create(args.count, NULL, 0, &layout);
	slice->after = slice->before;
	for (uint32_t i = 0; !ret && (name = fisched_coll_algorithm(kind, i)); i++) {
		uint64_t ops, time;
		struct fisched_job *job;

		ret = count_ops(layout, &args, name, &ops);
		if (ret ||
		    (ops > FEW_OPS && ops > (uint64_t)MAX_GROWTH * (slice->end - slice->first)))
			continue;
		ret = job_from_coll(layout, describe, &args, name, &job);
		if (!ret)
			ret = time_and_free(model, job, &time);
		if (!ret && time < slice->after) {
			slice->after = time;
			slice->algorithm = name;
		}
		if (ret == -FI_E2BIG)
			ret = 0;
	}
	fisched_layout_free(layout);
	arguments_free(&args);
	return ret;
}
