/* RMA and atomics go straight to a link.  They pass here to wait their turn, and for liveness. */
#include "proto/internal.h"

static void finish(struct sched_rma *rma, int err)
{
	sched_list_remove(&rma->queued);
	rma->peer->waiting--;
	rma->peer->num_rmas--;
	rma->done(rma, err);
}

static void loan_returned(struct sched_loan *loan)
{
	finish(container_of(loan, struct sched_rma, loan), loan->err);
}

bool sched_rma_pump(struct sched_peer *peer)
{
	bool progress = false;

	while (!sched_list_empty(&peer->rmas) && sched_peer_is_up(peer)) {
		struct sched_rma *rma = sched_list_first(&peer->rmas, struct sched_rma, queued);
		int ret = sched_conn_rma(&peer->conn, &rma->args, &rma->loan);

		if (ret == -FI_EAGAIN)
			break;
		sched_list_remove(&rma->queued);
		if (ret)
			finish(rma, -ret);
		progress = true;
	}
	return progress;
}

void sched_rma_start(struct sched_rma *rma)
{
	struct sched_peer *peer = rma->peer;

	rma->loan = (struct sched_loan){ .returned = loan_returned };
	sched_list_append(&peer->rmas, &rma->queued);
	peer->num_rmas++;
	sched_peer_await(peer);
	if (sched_peer_is_lost(peer))
		finish(rma, peer->conn.err);
	sched_rma_pump(peer);
	if (!sched_list_empty(&peer->rmas))
		sched_peer_make_busy(peer);
}

void sched_rma_abort(struct sched_rma *rma)
{
	if (!rma->loan.count)
		finish(rma, FI_ECANCELED);
}

void sched_rma_peer_lost(struct sched_peer *peer)
{
	sched_list_for_each_safe (at, &peer->rmas)
		finish(container_of(at, struct sched_rma, queued), peer->conn.err);
}
