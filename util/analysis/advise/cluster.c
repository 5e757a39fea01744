/* Makes a job of one cluster of a recording. */
#include <sys/param.h>

#include "util/analysis/advise/episodes.h"

#define LEAST_RANKS 3

/* The places of the last communicator are kept, since most clusters are on the same. */
static void take_communicator(struct cluster *cluster, const struct fisched_job *job, uint32_t name)
{
	const struct communicator *old = job_communicator(job, cluster->comm);
	const struct communicator *comm = job_communicator(job, name);
	const uint32_t *members = job->recording->members.items;

	cluster->comm_size = comm ? comm->size : name ? 0 : job->num_ranks;
	if (name == cluster->comm)
		return;
	for (uint32_t i = 0; old && i < old->size; i++)
		cluster->place[members[old->first + i]] = 0;
	for (uint32_t i = 0; comm && i < comm->size; i++)
		cluster->place[members[comm->first + i]] = i + 1;
	cluster->comm = name;
}

/* There are none if one is not a member of the communicator. */
static int list_ranks(struct cluster *cluster, const struct episodes *episodes, uint32_t first)
{
	uint32_t last = JOB_NONE;

	cluster->keys.count = cluster->ranks.count = 0;
	for (uint32_t i = first; i != JOB_NONE; i = episodes->next[i]) {
		uint32_t rank = episodes->job->ops[i].rank;
		uint64_t place = cluster->comm ? cluster->place[rank] : rank + 1;

		if (!place)
			return 0;
		if (rank != last && !array_append(&cluster->keys, place << 32 | rank))
			return -FI_ENOMEM;
		last = rank;
	}
	array_sort_keys(cluster->keys.items, cluster->keys.count);
	array_for_each (key, &cluster->keys) {
		cluster->index[(uint32_t)*key] = cluster->ranks.count;
		if (!array_append(&cluster->ranks, (uint32_t)*key))
			return -FI_ENOMEM;
	}
	return 0;
}

static void add_op(struct cluster *cluster, const struct episodes *episodes, uint32_t i)
{
	const struct job_op *old = &episodes->job->ops[i];
	uint32_t episode = episodes->episode[i];
	struct job_op op = {
		.op = { .kind = old->op.kind,
			.peer = cluster->index[episodes->job->ops[episodes->partner[i]].rank],
			.tag = MIN(i, episodes->partner[i]),
			.len = old->op.len },
		.rank = cluster->index[old->rank],
		.line = i,
		.site = old->site
	};
	bool is_send = op.op.kind == FISCHED_SEND;
	char name[16];

	if (op.op.len) {
		snprintf(name, sizeof(name), "e%u", cluster->number[episode]);
		*(is_send ? &op.op.src : &op.op.dst) = (struct fisched_place){
			(uint32_t)MAX(job_buffer(cluster->job, op.rank, name), 0),
			(is_send ? old->op.src : old->op.dst).offset
		};
	}
	job_add_op(cluster->job, &op);
}

/* The first operation of its rank that waits for this one to be done. */
static uint32_t awaited_at(const struct fisched_job *job, uint32_t op)
{
	job_foreach (succ, &job->succs, op) {
		if (!succ->started)
			return succ->op;
	}
	return JOB_NONE;
}

/*
 * Transfers start in the program's order, and after the receives that it had waited for.  None
 * waits for a send, which the library may have buffered.  The keys list the operations.
 */
static void add_edges(struct cluster *cluster, const struct fisched_job *old)
{
	const uint64_t *ops = cluster->keys.items;

	for (uint32_t n = 0; n < cluster->keys.count; n++) {
		const struct job_op *op = &old->ops[ops[n]];
		uint32_t awaited = op->op.kind == FISCHED_RECV ? awaited_at(old, ops[n]) : JOB_NONE;
		uint32_t low = n + 1, high = cluster->keys.count;

		if (low < high && old->ops[ops[low]].rank == op->rank)
			job_add_edge(cluster->job, n, low, FI_SCHED_EDGE_STARTED);
		while (low < high) {
			uint32_t middle = low + (high - low) / 2;

			if (ops[middle] < awaited)
				low = middle + 1;
			else
				high = middle;
		}
		if (low < cluster->keys.count && old->ops[ops[low]].rank == op->rank)
			job_add_edge(cluster->job, n, low, 0);
	}
}

int cluster_load(struct cluster *cluster, const struct episodes *episodes, uint32_t first)
{
	const struct fisched_job *job = episodes->job;
	int ret;

	fisched_job_free(cluster->job);
	cluster->job = NULL;
	if (!cluster->number && (!array_new(cluster->number, job->num_ops) ||
				 !array_new(cluster->index, job->num_ranks) ||
				 !array_new(cluster->place, job->num_ranks)))
		return -FI_ENOMEM;
	take_communicator(cluster, job, (uint32_t)job_channel(job, first).comm);
	ret = list_ranks(cluster, episodes, first);
	if (ret || cluster->ranks.count < LEAST_RANKS)
		return ret;

	ret = job_create(cluster->ranks.count, &cluster->job);
	if (!ret)
		cluster->job->is_excerpt = true;
	cluster->keys.count = 0;
	for (uint32_t i = first; i != JOB_NONE && !ret; i = episodes->next[i]) {
		cluster->number[i] = cluster->keys.count;
		add_op(cluster, episodes, i);
		ret = array_append(&cluster->keys, i) ? cluster->job->error : -FI_ENOMEM;
	}
	if (!ret)
		add_edges(cluster, job);
	return job_finish(&cluster->job, ret);
}

void cluster_free(struct cluster *cluster)
{
	fisched_job_free(cluster->job);
	array_free(&cluster->ranks);
	array_free(&cluster->keys);
	free(cluster->number);
	free(cluster->index);
	free(cluster->place);
}
