/* Getting the callers' memory back from the core, when a peer is lost or the endpoint closes. */
#include <sys/param.h>

#include "base/clock.h"
#include "link/transmit.h"

/* For a peer that may be alive to finish, and for the core to see a dead connection. */
#define PATIENCE (5 * SCHED_SECOND)
#define GRACE (500 * SCHED_MS)

void sched_core_doom(struct sched_link *link)
{
	struct sched_links *links = link->links;
	uint64_t now = sched_now();

	sched_list_for_each_safe (at, &links->core.sending) {
		struct transmit *transmit = container_of(at, struct transmit, op.entry);

		if (transmit->link != link)
			continue;
		transmit->doomed = true;
		/* The kernel has closed the sockets of a process on this host that is gone. */
		transmit->severed = !link->silent && !link->limit_signal &&
				    sched_address_is_local(&link->address, links->interfaces);
		transmit->due = now + (transmit->severed ? GRACE : link->silent ? 0 : PATIENCE);
		sched_list_remove(at);
		sched_list_append(&links->core.doomed, at);
	}
}

void sched_core_cut(const struct sched_link *link)
{
	sched_core_sever(link, (link->silent ? link->links->settings->peer_timeout : PATIENCE) / 2);
}

static void sever(struct sched_link *link, uint64_t now)
{
	struct sched_core *core = &link->links->core;

	sched_list_for_each (at, &core->doomed) {
		struct transmit *transmit = container_of(at, struct transmit, op.entry);

		if (transmit->link == link && !transmit->severed) {
			transmit->severed = true;
			transmit->due = now + GRACE;
			core->must_stay_open |= transmit->is_read && core->has_fragile_reads;
		}
	}
	sched_core_cut(link);
}

/*
 * No core takes back a transfer under way, so its connection is cut.  Some
 * transfers then never complete, but with no connection they touch nothing.
 */
uint64_t sched_core_reclaim(struct sched_links *links, uint64_t now)
{
	uint64_t due = SCHED_NEVER;

	sched_list_for_each (at, &links->core.doomed) {
		struct transmit *transmit = container_of(at, struct transmit, op.entry);

		if (transmit->loan && transmit->due <= now) {
			if (transmit->severed)
				return_loan(transmit, FI_EHOSTUNREACH);
			else
				sever(transmit->link, now);
		}
		if (transmit->loan) {
			links->core.active = true;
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

void sched_core_transmits_free(struct sched_links *links)
{
	drop_all(&links->core, &links->core.sending);
	drop_all(&links->core, &links->core.doomed);
	sched_pool_free(&links->core.transmits);
}
