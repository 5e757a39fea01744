#include "util/mpi/runtime/refusal.h"

#include <stdlib.h>
#include <sys/param.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "util/lib/graph/extras.h"
#include "util/mpi/runtime/progress.h"

/* A notice may come before its call, or even its communicator, so only age removes it. */
#define MOST_KEPT 65536

#define RECENT_TURNS 8
/* Well short of the number after which a turn's tags are used again. */
#define OLDEST_TURN (UINT64_C(1) << (COMM_TURN_BITS - 2))

struct abandoned {
	unsigned int count;
	uint64_t turns[RECENT_TURNS];
};

struct notice {
	struct notice_key {
		uint64_t comm;
		uint64_t turn;
	} key;
	int64_t rank;
};

struct refusal {
	struct notice notice;
	UT_hash_handle hh;
};

atomic_bool refusals_heard;

static struct refusal *refusals;
static struct notice incoming;

int refusal_listen(void)
{
	return (int)fi_recv(layer.ep, &incoming, sizeof(incoming), NULL, FI_ADDR_UNSPEC, &incoming);
}

static struct refusal *find(const struct notice_key *key)
{
	struct refusal *refusal;

	/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): hashed as bytes */
	HASH_FIND(hh, refusals, key, sizeof(*key), refusal);
	return refusal;
}

static void keep(const struct notice *notice)
{
	struct refusal *refusal = refusals;

	if (HASH_COUNT(refusals) == MOST_KEPT)
		HASH_DELETE(hh, refusals, refusal);
	else
		refusal = malloc(sizeof(*refusal));
	if (!refusal)
		return;
	refusal->notice = *notice;
	HASH_ADD(hh, refusals, notice.key, sizeof(notice->key), refusal);
	if (!refusal->hh.tbl)
		free(refusal);
}

LAYER_COLD void refusal_received(bool succeeded)
{
	layer_lock();
	if (succeeded && !find(&incoming.key))
		keep(&incoming);
	layer_unlock();
	atomic_store(&refusals_heard, true);
	refusal_listen();
}

LAYER_COLD void refusal_announce(struct comm *comm, uint64_t turn)
{
	struct notice notice = { { comm->id, turn }, comm->group.rank };

	/* Any other error means that the peer is lost, and waits for nothing. */
	for (uint32_t i = 0; i < comm->group.size; i++)
		while (i != comm->group.rank &&
		       fi_inject(layer.ep, &notice, sizeof(notice), group_addr(&comm->group, i)) ==
			       -FI_EAGAIN)
			progress_poll();
	refusal_abandon(comm, turn);
}

/* An empty receive takes a message if one is there, and else it is cancelled. */
static bool discard_one(struct fid_sched *sink, struct completion *completion, uint64_t tag)
{
	struct fi_sched_error error;

	if (progress_start(sink, completion, tag, 0))
		return false;
	fi_sched_cancel(sink);
	while (completion_read(completion) == RUN_PENDING)
		progress_poll();
	return completion_read(completion) == RUN_SUCCEEDED ||
	       (!fi_sched_query_error(sink, &error) && error.err != FI_ECANCELED);
}

static bool is_recent(const struct comm *comm, uint64_t turn)
{
	return comm->turns[!!(turn & COMM_PERSISTENT_TURN)] - (turn & ~COMM_PERSISTENT_TURN) <
	       OLDEST_TURN;
}

static void discard_messages(const struct comm *comm, const uint64_t *turns, unsigned int count)
{
	struct completion completion;
	struct fisched_plan_attr attr = { .context = &completion };
	struct fisched_graph graph = { 0 };
	struct fisched_plan *sink = NULL;

	graph_recv_masked(&graph, FISCHED_ANY_RANK, 0, (UINT64_C(1) << FISCHED_COLL_TAG_BITS) - 1);
	if (layer.is_on && !group_plan(&comm->group, &graph, &attr, &sink) && !progress_bind(sink))
		for (unsigned int i = 0; i < count; i++)
			while (is_recent(comm, turns[i]) &&
			       discard_one(fisched_plan_sched(sink), &completion,
					   comm_tag(comm, turns[i])))
				;
	fisched_plan_close(sink);
	graph_clear(&graph);
}

LAYER_COLD void refusal_abandon(struct comm *comm, uint64_t turn)
{
	struct abandoned recent = { 1, { turn } };

	/* Requests of one communicator may be completed by several threads. */
	layer_lock();
	if (!comm->abandoned)
		comm->abandoned = calloc(1, sizeof(*comm->abandoned));
	if (comm->abandoned) {
		comm->abandoned->turns[comm->abandoned->count++ % RECENT_TURNS] = turn;
		recent = *comm->abandoned;
	}
	layer_unlock();
	discard_messages(comm, recent.turns, MIN(recent.count, RECENT_TURNS));
}

void refusal_forget(struct comm *comm)
{
	if (comm->abandoned)
		discard_messages(comm, comm->abandoned->turns,
				 MIN(comm->abandoned->count, RECENT_TURNS));
	free(comm->abandoned);
}

int refusal_find(const struct comm *comm, uint64_t turn)
{
	const struct refusal *refusal;
	int rank;

	layer_lock();
	refusal = find(&(struct notice_key){ comm->id, turn });
	rank = refusal ? (int)refusal->notice.rank : -1;
	layer_unlock();
	return rank;
}
