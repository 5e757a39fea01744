/* Which operation reads what another wrote, and who writes each result last. */
#ifndef ANALYSIS_REWRITE_USES_H
#define ANALYSIS_REWRITE_USES_H

#include "util/analysis/detect/flow.h"
#include "util/analysis/detect/spans.h"

struct use {
	uint32_t writer;
	uint32_t buffer; /* FISCHED_NO_BUFFER once the bytes are known to be no result */
	int64_t begin, end;
};

struct uses {
	struct spans writers; /* a term here is an operation plus 1 */
	struct use *list;
	uint32_t count, room;
	struct op_uses {
		uint32_t first, end; /* what it reads */
		uint32_t passing;    /* the uses of bytes that it wrote and that are no result */
	} * of;
};

/* uses_free is due even after a failure. */
int uses_init(struct uses *uses, const struct fisched_job *job, const struct matching *matching);
void uses_free(struct uses *uses);

/* The last writer of the bytes from at up to *end, which it may lower; or JOB_NONE. */
static inline uint32_t uses_writer(struct uses *uses, uint32_t buffer, int64_t at, int64_t *end)
{
	return spans_get(&uses->writers, buffer, at, end).term - 1;
}

#endif /* ANALYSIS_REWRITE_USES_H */
