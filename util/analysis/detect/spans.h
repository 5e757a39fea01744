/* A value for each byte of each buffer of a job, kept as ranges. */
#ifndef ANALYSIS_DETECT_SPANS_H
#define ANALYSIS_DETECT_SPANS_H

#include "util/analysis/detect/terms.h"

/* After a failure nothing changes, and error says why. */
struct spans {
	uint32_t *roots; /* by buffer */
	struct span *nodes;
	uint32_t num_nodes, max_nodes, spare;
	uint64_t lookups_left;
	int error;
};

/* Every byte starts with term 0. */
int spans_init(struct spans *spans, const struct fisched_job *job);
void spans_free(struct spans *spans);

/* The value of the bytes from at up to *end, which it lowers if the value changes before. */
struct value spans_get(struct spans *spans, uint32_t buffer, int64_t at, int64_t *end);
void spans_set(struct spans *spans, uint32_t buffer, int64_t begin, int64_t end,
	       struct value value);

#endif /* ANALYSIS_DETECT_SPANS_H */
