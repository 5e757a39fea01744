/* Transfers whose meaning shows only once all ranks are read. */
#include "util/analysis/goal/reader.h"
#include "util/analysis/job/queues.h"

/* LogGOPSim's largest, which programs are least likely to name. */
#define RARE_TAG (UINT32_MAX - 1)

static bool is_of_any_tag(const struct job_op *op)
{
	return op->op.kind == FISCHED_SEND && op->op.flags & FISCHED_OP_ANY_TAG;
}

int settle_any_tags(struct fisched_job *job)
{
	struct fisched_job rest = { .num_ops = job->num_ops };
	struct queues queues;
	int ret;

	if (!array_new(rest.ops, job->num_ops))
		return -FI_ENOMEM;
	for (uint32_t i = 0; i < job->num_ops; i++) {
		if (!is_of_any_tag(&job->ops[i]))
			rest.ops[i] = job->ops[i];
	}
	ret = queues_match_in_order(&queues, &rest);
	for (uint32_t i = 0; !ret && i < job->num_ops; i++) {
		bool is_left = job->ops[i].op.kind == FISCHED_RECV && queues.partner[i] == JOB_NONE;

		rest.ops[i] =
			is_left || is_of_any_tag(&job->ops[i]) ? job->ops[i] : (struct job_op){ 0 };
		rest.ops[i].op.flags |= FISCHED_OP_ANY_TAG;
	}
	queues_free(&queues);
	if (!ret) {
		ret = queues_match_in_order(&queues, &rest);
		for (uint32_t i = 0; !ret && i < job->num_ops; i++) {
			uint32_t recv = queues.partner[i];

			if (!is_of_any_tag(&job->ops[i]))
				continue;
			job->ops[i].op.flags &= ~FISCHED_OP_ANY_TAG;
			job->ops[i].op.tag =
				recv == JOB_NONE || job->ops[recv].op.flags & FISCHED_OP_ANY_TAG ?
					RARE_TAG :
					job->ops[recv].op.tag;
		}
		queues_free(&queues);
	}
	free(rest.ops);
	return ret;
}

int settle_cut_messages(struct fisched_job *job)
{
	struct queues queues;
	int ret = queues_match_in_order(&queues, job);

	for (uint32_t i = 0; !ret && i < job->num_ops; i++) {
		struct fisched_op *op = &job->ops[i].op;

		if (!is_transfer(op) || queues.partner[i] != JOB_NONE)
			continue;
		/* What a receive has brought is a new value. */
		*op = op->dst.buffer ? (struct fisched_op){ .kind = FISCHED_COPY,
							    .len = op->len,
							    .dst = op->dst } :
				       (struct fisched_op){ .kind = FISCHED_NOOP };
	}
	queues_free(&queues);
	return ret;
}
