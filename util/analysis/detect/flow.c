#include "util/analysis/detect/flow.h"
#include "util/analysis/check/check.h"
#include "util/analysis/detect/spans.h"
#include "util/lib/base/array.h"

#define MAX_IN_FLIGHT (1U << 24)

/* Bytes from offset 0 on.  Each part goes from the end of the one before up to its own. */
struct data {
	struct part {
		int64_t end;
		struct value value;
	} * parts;
	uint32_t count, room;
};

struct run {
	const struct fisched_job *job;
	struct flow *flow;
	struct terms *terms;
	struct spans memory;
	struct data *payloads; /* of each send, until it is received */
	uint32_t in_flight;    /* their parts */
	bool *racy;	       /* by buffer: what it holds depends on how wildcards match */
	struct data left, right;
	int error;
};

static void append(struct run *run, struct data *data, int64_t end, struct value value)
{
	if (data->count) {
		struct part *last = &data->parts[data->count - 1];

		if (last->value.term == value.term && last->value.shift == value.shift) {
			last->end = end;
			return;
		}
	}
	if (array_reserve(data->parts, data->room, data->count + 1))
		data->parts[data->count++] = (struct part){ end, value };
	else
		run->error = -FI_ENOMEM;
}

static void load(struct run *run, struct fisched_place place, int64_t len, struct data *data)
{
	data->count = 0;
	if (!place.buffer && len)
		append(run, data, len, (struct value){ terms_unknown(run->terms, 0), 0 });
	for (int64_t at = place.offset, end; place.buffer && at < place.offset + len; at = end) {
		struct value value;

		end = place.offset + len;
		value = spans_get(&run->memory, place.buffer, at, &end);
		if (run->racy[place.buffer])
			value = (struct value){ terms_unknown(run->terms, place.buffer), 0 };
		else if (!value.term)
			value.term = terms_input(run->terms, run->job->buffers[place.buffer].rank,
						 place.buffer);
		value.shift += place.offset;
		append(run, data, end - place.offset, value);
	}
}

static void store(struct run *run, struct fisched_place place, int64_t begin, int64_t end,
		  struct value value)
{
	value.shift -= place.offset;
	if (place.buffer && begin < end)
		spans_set(&run->memory, place.buffer, place.offset + begin, place.offset + end,
			  value);
}

/* Writes the data to the operation's output, reducing it if the operation does. */
static void deliver(struct run *run, uint32_t i, int64_t len, const struct data *data)
{
	const struct fisched_op *op = &run->job->ops[i].op;
	const struct fisched_op *how = flow_reduction(run->job, run->flow->matching, i);
	uint32_t left = 0, right = 0;

	if (how)
		load(run, left_operand(op), len, &run->left);
	for (int64_t at = 0, end; at < len && !run->error; at = end) {
		struct value value = data->parts[right].value;

		end = data->parts[right].end;
		if (how) {
			const struct part *part = &run->left.parts[left];

			if (part->end <= end) {
				end = part->end;
				left++;
			}
			value = terms_reduce(run->terms, how, part->value, value, at, end - at);
		}
		right += end == data->parts[right].end;
		store(run, op->dst, at, end, value);
	}
}

/* Scratch that nobody has written is no data. */
static bool is_token(const struct run *run, const struct data *data)
{
	struct term term = terms_get(run->terms, data->count == 1 ? data->parts->value.term : 0);

	return term.kind == TERM_INPUTS && is_scratch(run->job, term.left);
}

static void receive(struct run *run, uint32_t i, int64_t len)
{
	struct fisched_place dst = run->job->ops[i].op.dst;
	uint32_t send = run->flow->matching->partner[i];
	struct data *data = &run->payloads[send];

	if (run->flow->matching->alternate[i] != JOB_NONE || run->racy[dst.buffer]) {
		store(run, dst, 0, len,
		      (struct value){ terms_unknown(run->terms, dst.buffer), dst.offset });
	} else {
		deliver(run, i, len, data);
		if (!len || (is_scratch(run->job, dst.buffer) && is_token(run, data)))
			run->flow->signal[i] = run->flow->signal[send] = true;
	}
	run->in_flight -= data->count;
	free(data->parts);
	data->parts = NULL;
}

static void step(struct run *run, uint32_t i)
{
	const struct fisched_op *op = &run->job->ops[i].op;
	int64_t len = (int64_t)op->len;

	if (op->kind == FISCHED_SEND) {
		load(run, op->src, len, &run->payloads[i]);
		run->in_flight += run->payloads[i].count;
		if (run->in_flight > MAX_IN_FLIGHT)
			run->error = -FI_E2BIG;
	} else if (op->kind == FISCHED_RECV) {
		receive(run, i, len);
	} else if (op->kind == FISCHED_COPY || op->kind == FISCHED_REDUCE) {
		load(run, op->src, len, &run->right);
		deliver(run, i, len, &run->right);
	}
}

static void collect(struct run *run, uint32_t buffer)
{
	const struct job_buffer *info = &run->job->buffers[buffer];
	struct fisched_place place = { buffer, info->info.begin };
	uint32_t own = terms_input(run->terms, info->rank, buffer);
	struct flow *flow = run->flow;
	int64_t at = 0;

	load(run, place, info->info.end - place.offset, &run->right);
	for (uint32_t i = 0; i < run->right.count; at = run->right.parts[i++].end) {
		const struct part *part = &run->right.parts[i];

		if (part->value.term == own && part->value.shift == place.offset)
			continue;
		if (!array_reserve(flow->results, flow->max_results, flow->num_results + 1)) {
			run->error = -FI_ENOMEM;
			return;
		}
		flow->results[flow->num_results++] = (struct result){
			.buffer = buffer,
			.term = part->value.term,
			.offset = place.offset + at,
			.position = part->value.shift + at,
			.len = part->end - at,
		};
	}
}

static int failure(const struct run *run)
{
	if (run->error)
		return run->error;
	return run->memory.error ? run->memory.error : run->terms->error;
}

int flow_init(struct flow *flow, const struct fisched_job *job, struct terms *terms, FILE *report)
{
	struct run run = { .job = job, .flow = flow, .terms = terms };
	int ret;

	*flow = (struct flow){ 0 };
	ret = matching_create(job, &flow->matching);
	if (!ret)
		ret = job_check(job, flow->matching, report);
	if (ret)
		return ret < 0 ? ret : -FI_EINVAL;

	flow->signal = calloc(job->num_ops + 1UL, sizeof(*flow->signal));
	run.payloads = calloc(job->num_ops + 1UL, sizeof(*run.payloads));
	if (spans_init(&run.memory, job) || !flow->signal || !run.payloads ||
	    !array_new(run.racy, job->num_buffers))
		run.error = -FI_ENOMEM;
	else
		run.error = matching_make_conservative(job, flow->matching, run.racy);
	for (uint32_t i = 0; i < job->num_ops && !failure(&run); i++)
		step(&run, flow->matching->order[i]);
	for (uint32_t buffer = 1; buffer <= job->num_buffers && !failure(&run); buffer++) {
		if (!is_scratch(job, buffer))
			collect(&run, buffer);
	}

	ret = failure(&run);
	for (uint32_t i = 0; run.payloads && i < job->num_ops; i++)
		free(run.payloads[i].parts);
	free(run.payloads);
	free(run.racy);
	free(run.left.parts);
	free(run.right.parts);
	spans_free(&run.memory);
	return ret;
}

void flow_free(struct flow *flow)
{
	matching_free(flow->matching);
	free(flow->results);
	free(flow->signal);
}

const struct fisched_op *flow_reduction(const struct fisched_job *job,
					const struct matching *matching, uint32_t op)
{
	const struct fisched_op *how = &job->ops[op].op;

	if (how->kind != FISCHED_RECV)
		return how->kind == FISCHED_REDUCE ? how : NULL;
	how = &job->ops[matching->partner[op]].op;
	return how->flags & FISCHED_OP_REDUCING ? how : NULL;
}
