#include "util/analysis/job/queues.h"
#include "util/lib/base/array.h"

#define ANY_SOURCE 1U
#define ANY_TAG 2U

struct key {
	uint64_t tag;
	uint32_t rank_and_wildcards;
	uint32_t source;
};

static unsigned int wildcards_of(const struct fisched_op *recv)
{
	return (recv->peer == FISCHED_ANY_RANK ? ANY_SOURCE : 0) |
	       (recv->flags & FISCHED_OP_ANY_TAG ? ANY_TAG : 0);
}

static struct key key_of(uint32_t rank, uint32_t source, uint64_t tag, unsigned int wildcards)
{
	return (struct key){
		.tag = wildcards & ANY_TAG ? 0 : tag,
		.rank_and_wildcards = rank * MAX_CHANNELS_OF_SEND + wildcards,
		.source = wildcards & ANY_SOURCE ? 0 : source,
	};
}

/* used has a bit for each combination of wildcards that some receive has. */
static int find_channels(struct queues *queues, unsigned int used)
{
	const struct fisched_job *job = queues->job;
	struct table keys = { 0 };
	int ret = 0;

	for (uint32_t i = 0; i < job->num_ops && ret >= 0; i++) {
		const struct fisched_op *op = &job->ops[i].op;
		struct key key = key_of(job->ops[i].rank, op->peer, op->tag, wildcards_of(op));

		if (op->kind != FISCHED_RECV)
			continue;
		ret = table_add(&keys, &key, sizeof(key));
		queues->channels[i * queues->width] = (uint32_t)ret;
	}
	for (uint32_t i = 0; i < job->num_ops && ret >= 0; i++) {
		const struct fisched_op *op = &job->ops[i].op;
		uint32_t *channel = &queues->channels[i * queues->width];

		for (unsigned int w = 0; op->kind == FISCHED_SEND && used >> w; w++) {
			struct key key = key_of(op->peer, job->ops[i].rank, op->tag, w);

			if (used >> w & 1)
				*channel++ = table_find(&keys, &key, sizeof(key));
		}
	}
	queues->num_channels = keys.count;
	table_free(&keys);
	return ret < 0 ? ret : 0;
}

int queues_init(struct queues *queues, const struct fisched_job *job)
{
	unsigned int used = 0;
	size_t entries;
	int ret;

	for (uint32_t i = 0; i < job->num_ops; i++) {
		if (job->ops[i].op.kind == FISCHED_RECV)
			used |= 1U << wildcards_of(&job->ops[i].op);
	}
	*queues = (struct queues){ .job = job, .width = (uint32_t)__builtin_popcount(used) };
	entries = (size_t)job->num_ops * queues->width;
	if (!array_new(queues->channels, entries) || !array_new(queues->next, entries) ||
	    !array_new(queues->turn, job->num_ops) || !array_new(queues->partner, job->num_ops))
		return -FI_ENOMEM;
	ret = find_channels(queues, used);
	if (ret)
		return ret;
	if (!array_new(queues->posted, queues->num_channels) ||
	    !array_new(queues->arrived, queues->num_channels))
		return -FI_ENOMEM;
	queues_clear(queues);
	return 0;
}

void queues_free(struct queues *queues)
{
	free(queues->channels);
	free(queues->next);
	free(queues->posted);
	free(queues->arrived);
	free(queues->turn);
	free(queues->partner);
}

void queues_clear(struct queues *queues)
{
	memset(queues->posted, 0xff, (queues->num_channels + 1) * sizeof(*queues->posted));
	memset(queues->arrived, 0xff, (queues->num_channels + 1) * sizeof(*queues->arrived));
	memset(queues->partner, 0xff, queues->job->num_ops * sizeof(*queues->partner));
	queues->turns = 0;
}

static void append(struct queues *queues, struct queue *queue, uint32_t entry)
{
	queues->next[entry] = JOB_NONE;
	if (queue->head == JOB_NONE)
		queue->head = entry;
	else
		queues->next[queue->tail] = entry;
	queue->tail = entry;
}

/* The first transfer that still waits.  A matched one leaves its queues only here. */
static uint32_t oldest(struct queues *queues, struct queue *queue)
{
	for (; queue->head != JOB_NONE; queue->head = queues->next[queue->head]) {
		if (queues->partner[queue->head / queues->width] == JOB_NONE)
			return queue->head / queues->width;
	}
	return JOB_NONE;
}

static uint32_t pair(struct queues *queues, uint32_t op, uint32_t partner)
{
	queues->partner[op] = partner;
	queues->partner[partner] = op;
	return partner;
}

uint32_t queues_post(struct queues *queues, uint32_t recv)
{
	uint32_t channel = *channels_of(queues, recv);
	uint32_t send = oldest(queues, &queues->arrived[channel]);

	queues->turn[recv] = queues->turns++;
	if (send != JOB_NONE)
		return pair(queues, recv, send);
	append(queues, &queues->posted[channel], recv * queues->width);
	return JOB_NONE;
}

uint32_t queues_arrive(struct queues *queues, uint32_t send)
{
	const uint32_t *channels = channels_of(queues, send);
	uint32_t first = JOB_NONE;

	for (uint32_t i = 0; i < queues->width; i++) {
		uint32_t recv = oldest(queues, &queues->posted[channels[i]]);

		if (recv != JOB_NONE &&
		    (first == JOB_NONE || queues->turn[recv] < queues->turn[first]))
			first = recv;
	}
	if (first != JOB_NONE)
		return pair(queues, send, first);
	for (uint32_t i = 0; i < queues->width; i++) {
		if (channels[i])
			append(queues, &queues->arrived[channels[i]], send * queues->width + i);
	}
	return JOB_NONE;
}

int queues_match_in_order(struct queues *queues, const struct fisched_job *job)
{
	int ret = queues_init(queues, job);

	for (uint32_t i = 0; !ret && i < job->num_ops; i++) {
		if (job->ops[i].op.kind == FISCHED_RECV)
			queues_post(queues, i);
		else if (job->ops[i].op.kind == FISCHED_SEND)
			queues_arrive(queues, i);
	}
	return ret;
}
