/* Fills a job, and indexes it. */
#include "util/analysis/job/recording.h"

int job_create(uint32_t num_ranks, struct fisched_job **job)
{
	*job = NULL;
	if (!num_ranks || num_ranks > JOB_MAX_RANKS)
		return num_ranks ? -FI_E2BIG : -FI_EINVAL;
	if (!(*job = calloc(1, sizeof(**job))))
		return -FI_ENOMEM;
	(*job)->num_ranks = num_ranks;
	if (array_new((*job)->rank_buffers, num_ranks) && array_new((*job)->buffers, 0))
		return 0;
	fisched_job_free(*job);
	*job = NULL;
	return -FI_ENOMEM;
}

static void free_recording(struct recording *recording)
{
	table_free(&recording->channels);
	table_free(&recording->sites);
	table_free(&recording->comm_names);
	array_free(&recording->comms);
	array_free(&recording->members);
	free(recording);
}

void fisched_job_free(struct fisched_job *job)
{
	if (!job)
		return;
	if (job->recording)
		free_recording(job->recording);
	free(job->ops);
	free(job->edges);
	free(job->buffers);
	table_free(&job->names);
	free(job->source);
	free(job->first_op);
	free(job->first_buffer);
	free(job->preds.first);
	free(job->preds.arcs);
	free(job->succs.first);
	free(job->succs.arcs);
	free(job->rank_buffers);
	table_free(&job->buffer_keys);
	free(job);
}

uint32_t fisched_job_num_ranks(const struct fisched_job *job)
{
	return job->num_ranks;
}

static int noted(struct fisched_job *job, int ret)
{
	if (ret < 0 && !job->error)
		job->error = ret;
	return ret;
}

int job_name(struct fisched_job *job, const char *text)
{
	return noted(job, table_add(&job->names, text, strlen(text)));
}

int job_buffer(struct fisched_job *job, uint32_t rank, const char *name)
{
	int text = job_name(job, name), index;
	uint32_t key[] = { rank, (uint32_t)text };

	if (text < 0)
		return text;
	if (rank >= job->num_ranks)
		return noted(job, -FI_EINVAL);
	if (!array_reserve(job->buffers, job->max_buffers, job->num_buffers + 2))
		return noted(job, -FI_ENOMEM);
	index = noted(job, table_add(&job->buffer_keys, key, sizeof(key)));
	if (index > (int)job->num_buffers) {
		job->buffers[++job->num_buffers] = (struct job_buffer){
			.info.flags = is_scratch_name(table_key(&job->names, key[1])) ?
					      FISCHED_BUFFER_SCRATCH :
					      0,
			.rank = rank,
			.name = key[1],
			.id = ++job->rank_buffers[rank],
		};
	}
	return index;
}

uint32_t fisched_job_find_buffer(const struct fisched_job *job, uint32_t rank, const char *name)
{
	uint32_t key[] = { rank, table_find(&job->names, name, strlen(name)) };

	return job->buffers[table_find(&job->buffer_keys, key, sizeof(key))].id;
}

/* Widens the extent of the buffer to take in the place. */
static int touch(struct fisched_job *job, const struct job_op *op, struct fisched_place place)
{
	struct fisched_buffer_info *info;
	bool first;

	if (!place.buffer)
		return 0;
	if (place.buffer > job->num_buffers || job->buffers[place.buffer].rank != op->rank)
		return -FI_EINVAL;
	if (place.offset < -JOB_MAX_LEN || place.offset > JOB_MAX_LEN)
		return -FI_E2BIG;
	if (!op->op.len)
		return 0;
	info = &job->buffers[place.buffer].info;
	first = info->begin == info->end;
	if (first || place.offset < info->begin)
		info->begin = place.offset;
	if (first || place.offset + (int64_t)op->op.len > info->end)
		info->end = place.offset + (int64_t)op->op.len;
	return 0;
}

int job_add_op(struct fisched_job *job, const struct job_op *op)
{
	bool any = op->op.kind == FISCHED_RECV && op->op.peer == FISCHED_ANY_RANK;
	int ret;

	if (job->num_ops == JOB_MAX_OPS || op->op.len > JOB_MAX_LEN)
		return noted(job, -FI_E2BIG);
	if (op->rank >= job->num_ranks || (op->op.peer >= job->num_ranks && !any))
		return noted(job, -FI_EINVAL);
	if ((ret = touch(job, op, op->op.dst)) || (ret = touch(job, op, op->op.src)) ||
	    (ret = touch(job, op, op->op.left)))
		return noted(job, ret);
	if (!array_reserve(job->ops, job->max_ops, job->num_ops + 1))
		return noted(job, -FI_ENOMEM);
	job->ops[job->num_ops] = *op;
	return (int)job->num_ops++;
}

int job_add_edge(struct fisched_job *job, uint32_t before, uint32_t after, uint32_t flags)
{
	if (job->num_edges == JOB_MAX_EDGES)
		return noted(job, -FI_E2BIG);
	if (before >= job->num_ops || after >= job->num_ops ||
	    job->ops[before].rank != job->ops[after].rank)
		return noted(job, -FI_EINVAL);
	if (!array_reserve(job->edges, job->max_edges, job->num_edges + 1))
		return noted(job, -FI_ENOMEM);
	job->edges[job->num_edges] = (struct fi_sched_edge){ before, after, flags };
	return (int)job->num_edges++;
}

/* Moves each operation to its place in a stable order by rank, with no second array of them. */
static int group_by_rank(struct fisched_job *job)
{
	uint32_t *place;

	if (!array_new(job->first_op, job->num_ranks) || !array_new(place, job->num_ops))
		return -FI_ENOMEM;
	for (uint32_t i = 0; i < job->num_ops; i++)
		job->first_op[job->ops[i].rank]++;
	array_sum_up(job->first_op, job->num_ranks);
	for (uint32_t i = job->num_ops; i--;)
		place[i] = --job->first_op[job->ops[i].rank];

	for (uint32_t i = 0; i < job->num_edges; i++) {
		job->edges[i].before = place[job->edges[i].before];
		job->edges[i].after = place[job->edges[i].after];
	}
	for (uint32_t i = 0; i < job->num_ops; i++) {
		while (place[i] != i) {
			uint32_t to = place[i];
			struct job_op moved = job->ops[to];

			job->ops[to] = job->ops[i];
			job->ops[i] = moved;
			place[i] = place[to];
			place[to] = to;
		}
	}
	free(place);
	return 0;
}

/* Fills to, whose sizes are summed up, with the reverse of each arc of from. */
static void transpose(const struct fisched_job *job, const struct job_lists *from,
		      struct job_lists *to)
{
	for (uint32_t i = job->num_ops; i--;) {
		job_foreach (arc, from, i)
			to->arcs[--to->first[arc->op]] = (struct job_arc){ i, arc->started };
	}
}

static int index_edges(struct fisched_job *job)
{
	struct job_lists *preds = &job->preds, *succs = &job->succs;

	if (!array_new(preds->first, job->num_ops) || !array_new(preds->arcs, job->num_edges) ||
	    !array_new(succs->first, job->num_ops) || !array_new(succs->arcs, job->num_edges))
		return -FI_ENOMEM;
	for (uint32_t i = 0; i < job->num_edges; i++) {
		preds->first[job->edges[i].after]++;
		succs->first[job->edges[i].before]++;
	}
	array_sum_up(preds->first, job->num_ops);
	array_sum_up(succs->first, job->num_ops);
	for (uint32_t i = job->num_edges; i--;) {
		const struct fi_sched_edge *edge = &job->edges[i];

		preds->arcs[--preds->first[edge->after]] =
			(struct job_arc){ edge->before, edge->flags & FI_SCHED_EDGE_STARTED };
	}

	/* Each transposition comes out sorted. */
	transpose(job, preds, succs);
	memmove(preds->first, preds->first + 1, job->num_ops * sizeof(*preds->first));
	transpose(job, succs, preds);
	return 0;
}

int job_seal(struct fisched_job *job)
{
	int ret = job->error;

	if (ret || (ret = group_by_rank(job)) || (ret = index_edges(job)))
		return ret;
	if (!array_new(job->first_buffer, job->num_ranks))
		return -FI_ENOMEM;
	for (uint32_t b = job->num_buffers; b; b--) {
		job->buffers[b].next = job->first_buffer[job->buffers[b].rank];
		job->first_buffer[job->buffers[b].rank] = b;
	}
	job->bare = JOB_NONE;
	for (uint32_t i = 0; i < job->num_ops && job->bare == JOB_NONE; i++) {
		const struct fisched_op *op = &job->ops[i].op;

		if (is_transfer(op) && op->len && !op->src.buffer && !op->dst.buffer)
			job->bare = i;
	}
	return 0;
}

int job_finish(struct fisched_job **job, int ret)
{
	if (ret >= 0)
		ret = job_seal(*job);
	if (ret) {
		fisched_job_free(*job);
		*job = NULL;
	}
	return ret;
}

static void print_label(const struct fisched_job *job, uint32_t op, FILE *out)
{
	if (job->ops[op].label)
		fputs(table_key(&job->names, job->ops[op].label), out);
	else
		fprintf(out, "#%u", op - job->first_op[job->ops[op].rank] + 1);
}

void job_print_site(const struct fisched_job *job, uint32_t op, FILE *out)
{
	if (job->source && job->ops[op].line)
		fprintf(out, "%s:%u: ", job->source, job->ops[op].line);
	fprintf(out, "rank %u: ", job->ops[op].rank);
	print_label(job, op, out);
	fputs(": ", out);
}

void job_print_ref(const struct fisched_job *job, uint32_t op, FILE *out)
{
	print_label(job, op, out);
	fprintf(out, " (rank %u", job->ops[op].rank);
	if (job->ops[op].line)
		fprintf(out, ", line %u", job->ops[op].line);
	fputc(')', out);
}
