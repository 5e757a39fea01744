#include "refusal.h"

#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "progress.h"

/* A notice may come before its call, or even its communicator, so only age removes it. */
#define MOST_KEPT 65536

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

LAYER_COLD void refusal_announce(const struct comm *comm, uint64_t turn)
{
	struct notice notice = { { comm->id, turn }, comm->rank };

	/* Any other error means that the peer is lost, and waits for nothing. */
	for (uint32_t i = 0; i < comm->size; i++)
		while (i != comm->rank && fi_inject(layer.ep, &notice, sizeof(notice),
						    comm->members->addrs[i]) == -FI_EAGAIN)
			progress_poll();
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
