#include "util/analysis/rewrite/uses.h"
#include "util/lib/base/array.h"

#define MAX_USES (1U << 25)

static int add_reads(struct uses *uses, struct fisched_place place, int64_t len)
{
	for (int64_t at = place.offset, end; place.buffer && at < place.offset + len; at = end) {
		uint32_t writer;

		end = place.offset + len;
		writer = uses_writer(uses, place.buffer, at, &end);
		if (writer == JOB_NONE)
			continue;
		if (uses->count == MAX_USES)
			return -FI_E2BIG;
		if (!array_reserve(uses->list, uses->room, uses->count + 1))
			return -FI_ENOMEM;
		uses->list[uses->count++] = (struct use){ writer, place.buffer, at, end };
	}
	return uses->writers.error;
}

static bool lasts(struct uses *uses, const struct use *use)
{
	for (int64_t at = use->begin, end; at < use->end; at = end) {
		end = use->end;
		if (uses_writer(uses, use->buffer, at, &end) != use->writer)
			return false;
	}
	return true;
}

int uses_init(struct uses *uses, const struct fisched_job *job, const struct matching *matching)
{
	int ret;

	*uses = (struct uses){ 0 };
	if (spans_init(&uses->writers, job) || !array_new(uses->of, job->num_ops))
		return -FI_ENOMEM;
	for (uint32_t n = 0; n < job->num_ops; n++) {
		uint32_t i = matching->order[n];
		const struct fisched_op *op = &job->ops[i].op;
		int64_t len = (int64_t)op->len;

		uses->of[i].first = uses->count;
		ret = add_reads(uses, op->src, len);
		if (!ret && flow_reduction(job, matching, i))
			ret = add_reads(uses, left_operand(op), len);
		if (ret)
			return ret;
		uses->of[i].end = uses->count;
		if (op->dst.buffer && len)
			spans_set(&uses->writers, op->dst.buffer, op->dst.offset,
				  op->dst.offset + len, (struct value){ i + 1, 0 });
	}
	for (uint32_t i = 0; i < uses->count; i++) {
		struct use *use = &uses->list[i];

		if (is_scratch(job, use->buffer) || !lasts(uses, use)) {
			use->buffer = FISCHED_NO_BUFFER;
			uses->of[use->writer].passing++;
		}
	}
	return uses->writers.error;
}

void uses_free(struct uses *uses)
{
	spans_free(&uses->writers);
	free(uses->list);
	free(uses->of);
}
