/* Applies the operations of a job one by one, to memory of this process. */
#include "util/analysis/simulate/interpret.h"
#include "util/lib/base/array.h"

struct machine {
	const struct fisched_job *job;
	const struct matching *matching;
	unsigned char *const *memory;
	unsigned char **payloads; /* by send, while the message is under way */
};

static unsigned char *at(const struct machine *m, struct fisched_place place)
{
	return m->memory[place.buffer] + (place.offset - m->job->buffers[place.buffer].info.begin);
}

static unsigned char *left_of(const struct machine *m, const struct fisched_op *op)
{
	return at(m, op->left.buffer ? op->left : op->dst);
}

/* The send or local operation that says what an operation writes; NULL if it moves no data. */
static const struct fisched_op *source_of(const struct machine *m, uint32_t i)
{
	const struct fisched_op *op = &m->job->ops[i].op, *send = op, *recv = op;
	uint32_t partner = m->matching->partner[i];

	if (is_transfer(op) && partner == JOB_NONE)
		return NULL;
	if (is_transfer(op))
		*(op->kind == FISCHED_SEND ? &recv : &send) = &m->job->ops[partner].op;
	if (!send->len || send->len > recv->len || !send->src.buffer || !recv->dst.buffer ||
	    reduction_fault(send))
		return NULL;
	return send;
}

static int apply(struct machine *m, uint32_t i)
{
	const struct fisched_op *op = &m->job->ops[i].op, *how = source_of(m, i);
	uint32_t send = m->matching->partner[i];
	unsigned char *data;

	if (!how)
		return 0;
	if (op->flags & FISCHED_OP_USER)
		return -FI_EOPNOTSUPP;
	if (op->kind == FISCHED_SEND) {
		if (!(m->payloads[i] = malloc(op->len)))
			return -FI_ENOMEM;
		memcpy(m->payloads[i], at(m, op->src), op->len);
		return 0;
	}

	data = op->kind == FISCHED_RECV ? m->payloads[send] : at(m, op->src);
	if (has_reduction(how))
		reduce_elements(how, at(m, op->dst), left_of(m, op), data);
	else
		memmove(at(m, op->dst), data, how->len);
	if (op->kind == FISCHED_RECV) {
		free(data);
		m->payloads[send] = NULL;
	}
	return 0;
}

static int walk(struct machine *m, int (*visit)(struct machine *m, uint32_t i), bool backwards)
{
	uint32_t count = m->matching->num_ordered;
	int ret = 0;

	if (!array_new(m->payloads, m->job->num_ops))
		return -FI_ENOMEM;
	for (uint32_t i = 0; i < count && !ret; i++)
		ret = visit(m, m->matching->order[backwards ? count - 1 - i : i]);
	for (uint32_t i = 0; i < m->job->num_ops; i++)
		free(m->payloads[i]);
	free(m->payloads);
	return ret;
}

int job_interpret(const struct fisched_job *job, const struct matching *matching,
		  unsigned char *const *memory)
{
	struct machine m = { .job = job, .matching = matching, .memory = memory };

	return matching->complete ? walk(&m, apply, false) : -FI_EINVAL;
}

/*
 * Random bytes would make a floating-point result depend on the order, and a logical one on
 * nothing.  So the job first runs backwards on hints: at the first byte of each element that
 * such a reduction will read, its datatype plus 1.
 */
#define HINT_FACTOR 0x80U

static void add_hints(unsigned char *hints, const struct fisched_op *how)
{
	if (!datatype_is_floating(how->datatype) && how->op != FI_LOR && how->op != FI_LAND &&
	    how->op != FI_LXOR)
		return;
	for (size_t i = 0; i < how->len; i += datatype_size(how->datatype))
		hints[i] = (unsigned char)((how->datatype + 1) |
					   (how->op == FI_PROD ? HINT_FACTOR : 0));
}

static void merge_hints(unsigned char *to, const unsigned char *from, size_t len)
{
	for (size_t i = 0; i < len; i++)
		to[i] = from[i] ? from[i] : to[i];
}

static int trace_back(struct machine *m, uint32_t i)
{
	const struct fisched_op *op = &m->job->ops[i].op, *how = source_of(m, i);
	uint32_t reader = op->kind == FISCHED_RECV ? m->matching->partner[i] : i;
	unsigned char **hints = &m->payloads[reader];

	if (how && op->kind != FISCHED_SEND) {
		if (!(*hints = malloc(how->len)))
			return -FI_ENOMEM;
		memcpy(*hints, at(m, op->dst), how->len);
		memset(at(m, op->dst), 0, how->len);
		if (has_reduction(how)) {
			add_hints(*hints, how);
			merge_hints(left_of(m, op), *hints, how->len);
		}
	}
	if (how && *hints && reader == i) {
		merge_hints(at(m, op->src), *hints, how->len);
		free(*hints);
		*hints = NULL;
	}
	return 0;
}

static uint64_t mix(uint64_t x)
{
	x = (x ^ x >> 32) * 0x9e3779b97f4a7c15;
	x = (x ^ x >> 29) * 0x9e3779b97f4a7c15;
	return x ^ x >> 32;
}

/* Replaces the hints in a buffer with its first content. */
static void fill(const struct fisched_job *job, uint32_t index, uint64_t seed, unsigned char *bytes)
{
	const struct job_buffer *buffer = &job->buffers[index];
	size_t len = (size_t)(buffer->info.end - buffer->info.begin);

	seed = mix(mix(seed + 1) + buffer->rank);
	for (const char *c = job_buffer_name(job, index); *c; c++)
		seed = mix(seed + (unsigned char)*c);
	for (size_t i = 0; i < len;) {
		uint64_t random = mix(seed + (uint64_t)buffer->info.begin + i);
		enum fi_datatype datatype = (bytes[i] & ~HINT_FACTOR) - 1;

		if (!bytes[i] || datatype_size(datatype) > len - i) {
			bytes[i++] = (unsigned char)random;
			continue;
		}
		store_number(datatype, &bytes[i],
			     bytes[i] & HINT_FACTOR ? 1 + !(random % 4) : (int)(random % 7) - 3);
		i += datatype_size(datatype);
	}
}

static uint64_t memory_size(const struct fisched_job *job)
{
	uint64_t total = 0;

	for (uint32_t b = 1; b <= job->num_buffers && total <= JOB_MAX_MEMORY; b++)
		total += (uint64_t)(job->buffers[b].info.end - job->buffers[b].info.begin);
	return total;
}

int job_memory_create(const struct fisched_job *job, uint64_t seed, unsigned char ***memory)
{
	struct machine m = { .job = job };
	struct matching *matching = NULL;
	uint64_t size = memory_size(job);
	unsigned char **buffers;
	int ret = -FI_ENOMEM;

	*memory = NULL;
	if (size > JOB_MAX_MEMORY)
		return -FI_E2BIG;
	if (array_new(buffers, job->num_buffers) && array_new(buffers[0], size))
		ret = matching_create(job, &matching);
	if (!ret) {
		for (uint32_t b = 0; b < job->num_buffers; b++)
			buffers[b + 1] = buffers[b] +
					 (job->buffers[b].info.end - job->buffers[b].info.begin);
		m.matching = matching;
		m.memory = buffers;
		ret = walk(&m, trace_back, true);
	}
	matching_free(matching);
	if (ret) {
		job_memory_free(buffers);
		return ret;
	}
	for (uint32_t b = 1; b <= job->num_buffers; b++)
		fill(job, b, seed, buffers[b]);
	*memory = buffers;
	return 0;
}

void job_memory_free(unsigned char **memory)
{
	if (memory)
		free(memory[0]);
	free(memory);
}
