/* Dataflow: runs a job on terms in place of bytes, to learn what each result is made of. */
#ifndef ANALYSIS_DETECT_FLOW_H
#define ANALYSIS_DETECT_FLOW_H

#include "util/analysis/check/matching.h"
#include "util/analysis/detect/terms.h"

/* A longest range of a buffer that ends up with consecutive positions of one term. */
struct result {
	uint32_t buffer;
	uint32_t term;
	int64_t offset;
	int64_t position;
	int64_t len;
};

struct flow {
	struct matching *matching;
	/* By buffer and offset.  Scratch is left out, and so is what ends as it began. */
	struct result *results;
	uint32_t num_results, max_results;
	/* For each operation: whether it is an end of a message that carries no data. */
	bool *signal;
};

/*
 * A job with faults gives -FI_EINVAL, and their lines on report unless that is
 * NULL.  Flows that share their terms, and number buffers alike, can be compared.
 */
int flow_init(struct flow *flow, const struct fisched_job *job, struct terms *terms, FILE *report);
void flow_free(struct flow *flow);

/* The operation that says whether and how this one reduces, or NULL if it does not. */
const struct fisched_op *flow_reduction(const struct fisched_job *job,
					const struct matching *matching, uint32_t op);

static inline struct fisched_place left_operand(const struct fisched_op *op)
{
	return op->left.buffer ? op->left : op->dst;
}

static inline bool is_scratch(const struct fisched_job *job, uint32_t buffer)
{
	return !buffer || job->buffers[buffer].info.flags & FISCHED_BUFFER_SCRATCH;
}

#endif /* ANALYSIS_DETECT_FLOW_H */
