/*
 * Every transfer of a neighbourhood collective starts at once.  Those of a rank
 * to itself are copies.
 *
 * Source:  the definition.
 * Suits:   any size.
 * Scratch: none.
 * Cost:    one hop.
 */
#include <inttypes.h>

#include "util/lib/base/log.h"
#include "util/lib/coll/algorithm.h"

struct transfer {
	uint32_t distance; /* from sender to receiver, around the ring */
	uint32_t tag;
	uint32_t index;
};

static int compare(const void *left, const void *right)
{
	const struct transfer *a = left, *b = right;

	if (a->distance != b->distance)
		return a->distance < b->distance ? -1 : 1;
	if (a->tag != b->tag)
		return a->tag < b->tag ? -1 : 1;
	return a->index < b->index ? -1 : a->index > b->index;
}

/* Puts the transfers of each pair in the order in which they match. */
static struct transfer *sorted(const struct coll_call *call,
			       const struct fisched_neighbor *neighbors, uint32_t count, bool sends)
{
	struct transfer *transfers = coll_calloc(call->b, count, sizeof(*transfers));
	uint32_t size = call->group.size, me = call->group.me;

	if (!transfers)
		return NULL;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t rank = neighbors[i].rank;

		transfers[i].distance = (sends ? size + rank - me : size + me - rank) % size;
		transfers[i].tag = neighbors[i].tag;
		transfers[i].index = i;
	}
	qsort(transfers, count, sizeof(*transfers), compare);
	return transfers;
}

/* Returns how many transfers go to the rank itself.  They come first in both lists. */
static uint32_t copy_to_self(const struct coll_call *call, const struct transfer *sends,
			     const struct transfer *recvs)
{
	const struct fisched_coll *coll = call->b->coll;

	for (uint32_t i = 0;; i++) {
		bool sent = i < coll->num_destinations && !sends[i].distance;
		bool received = i < coll->num_sources && !recvs[i].distance;
		struct fisched_block src, dst;

		if (sent != received || (sent && sends[i].tag != recvs[i].tag))
			call->b->error = fisched_refuse(
				FI_EINVAL,
				"neighbor: the transfers of a rank to itself do not match");
		if (!sent || call->b->error)
			return i;
		src = coll->destinations[sends[i].index].block;
		dst = coll->sources[recvs[i].index].block;
		if (src.len > dst.len)
			call->b->error = fisched_refuse(
				FI_ETRUNC, "neighbor: %" PRIu64 " bytes do not fit in %" PRIu64,
				src.len, dst.len);
		else
			coll_copy(call->b, coll_at(call->out, dst.offset),
				  coll_at(call->in, src.offset), src.len);
	}
}

void coll_neighbor_direct(const struct coll_call *call)
{
	const struct fisched_coll *coll = call->b->coll;
	struct transfer *sends = sorted(call, coll->destinations, coll->num_destinations, true);
	struct transfer *recvs = sorted(call, coll->sources, coll->num_sources, false);

	if (sends && recvs) {
		uint32_t copies = copy_to_self(call, sends, recvs);

		for (uint32_t i = copies; i < coll->num_destinations; i++) {
			const struct fisched_neighbor *to = &coll->destinations[sends[i].index];

			coll_send(call->b, to->rank, coll_at(call->in, to->block.offset),
				  to->block.len);
		}
		for (uint32_t i = copies; i < coll->num_sources; i++) {
			const struct fisched_neighbor *from = &coll->sources[recvs[i].index];

			coll_recv(call->b, from->rank, coll_at(call->out, from->block.offset),
				  from->block.len);
		}
	}
	free(recvs);
	free(sends);
}
