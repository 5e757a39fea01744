/* Getting the callers' memory back from the core, when a peer is lost or the endpoint closes. */
#include <sys/param.h>

#include "base/clock.h"
#include "link/core/transmit.h"

/* For a peer that may be alive to finish, and for the core to see a dead connection. */
#define PATIENCE (5 * SCHED_SECOND)
#define GRACE (500 * SCHED_MS)

void sched_core_doom(struct sched_conn *conn)
{
	struct sched_core *core = sched_core_of(conn);
	/* The kernel has closed the sockets and queues of a process on this host that is gone. */
	bool is_gone = !conn->silent && !conn->at_limit &&
		       sched_links_is_local(conn->links, &conn->address);
	bool can_cut = core->type->uses_tcp;
	uint64_t due = sched_now() + (is_gone	    ? GRACE :
				      !conn->silent ? PATIENCE :
				      can_cut	    ? 0 :
						      GRACE);

	sched_core_doom_fetches(conn, due);
	sched_list_for_each_safe (at, &core->sending) {
		struct transmit *transmit = container_of(at, struct transmit, op.entry);

		if (transmit->conn != conn)
			continue;
		transmit->doomed = true;
		transmit->severed = is_gone || !can_cut;
		transmit->due = due;
		sched_list_remove(at);
		sched_list_append(&core->doomed, at);
	}
}

void sched_core_cut(const struct sched_conn *conn)
{
	sched_core_sever(conn, (conn->silent ? conn->links->settings->peer_timeout : PATIENCE) / 2);
}

static void sever(struct sched_conn *conn, uint64_t now)
{
	struct sched_core *core = sched_core_of(conn);

	sched_list_for_each (at, &core->doomed) {
		struct transmit *transmit = container_of(at, struct transmit, op.entry);

		if (transmit->conn == conn && !transmit->severed) {
			transmit->severed = true;
			transmit->due = now + GRACE;
			core->must_stay_open |= transmit->is_read && core->has_fragile_reads;
		}
	}
	sched_core_cut(conn);
}

bool sched_core_stop_card(const struct sched_core *core, struct sched_region **regions)
{
	bool is_stopped = regions && *regions && !core->type->caches_regions;

	for (; regions && *regions; regions++) {
		is_stopped &= !(*regions)->is_programs;
		sched_region_revoke(*regions);
	}
	return is_stopped;
}

static bool can_take_back(struct sched_core *core, struct transmit *transmit)
{
	return !transmit->is_rma || !core->reads || transmit->result ||
	       sched_core_stop_card(core, transmit->regions);
}

/*
 * No core takes back a transfer under way, so its connection is cut.  Some
 * transfers then never complete, but with no connection they touch nothing.
 */
uint64_t sched_core_reclaim(struct sched_core *core, uint64_t now)
{
	uint64_t due = SCHED_NEVER;

	sched_list_for_each (at, &core->doomed) {
		struct transmit *transmit = container_of(at, struct transmit, op.entry);

		if (transmit->loan && transmit->due <= now) {
			if (!transmit->severed)
				sever(transmit->conn, now);
			else if (can_take_back(core, transmit))
				return_loan(transmit, FI_EHOSTUNREACH);
			else
				transmit->due = SCHED_NEVER;
		}
		if (transmit->loan) {
			core->link.active = true;
			due = MIN(due, transmit->due);
		}
	}
	return due;
}

static void drop_all(struct sched_core *core, struct sched_list *transmits)
{
	sched_list_for_each_safe (at, transmits) {
		struct transmit *transmit = container_of(at, struct transmit, op.entry);

		sched_list_remove(at);
		return_loan(transmit, FI_ECANCELED);
		free_transmit(core, transmit);
	}
}

void sched_core_transmits_free(struct sched_core *core)
{
	drop_all(core, &core->sending);
	drop_all(core, &core->doomed);
	sched_pool_free(&core->transmits);
}
