/* Opening and polling the core provider's endpoint. */
#include <sys/param.h>
#include <sys/socket.h>

#include <rdma/fi_cm.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/core/core.h"

#define COMPLETION_BATCH 64
#define HANG_UP_ROUNDS 20

/* How long a core that carries no frames is still polled after a sign of life. */
#define ACTIVE_FOR (10 * SCHED_MS)
/* The longest pauses in polling a core that cannot wake us. */
#define PAUSE_IN_USE (50 * SCHED_MS)
#define PAUSE_UNUSED (200 * SCHED_MS)

static struct sched_core *core_of(struct sched_link *link)
{
	return container_of(link, struct sched_core, link);
}

static int open_core(struct sched_link *link, const struct sched_core_domain *domain,
		     struct fi_info *info)
{
	const struct sched_core_type *type = domain->type;
	struct sched_core *core = core_of(link);
	int ret;

	link->limits = (struct sched_link_limits){
		.inline_size =
			MIN(info->tx_attr->inject_size, SCHED_CORE_MAX_INJECT) - SCHED_CORE_HEAD,
		.frame_size = SCHED_CORE_PAYLOAD,
		.window = 2 * SCHED_MAX_PAYLOAD,
		.direct_piece = type->receives_direct ? SCHED_CORE_PIECE : 0,
		.has_rma = true,
		.loses_at_close = true,
	};
	core->type = type;
	core->fabric = domain->fabric;
	core->has_fragile_reads = fi_version() < type->reads_are_safe_from;
	core->max_payload =
		core->has_fragile_reads ? type->payload_without_reads : SCHED_CORE_PAYLOAD;
	core->serves_rma = info->caps & (FI_RMA | FI_ATOMIC);
	core->retry_at = SCHED_NEVER;
	sched_list_init(&core->posted);
	sched_list_init(&core->idle);
	sched_list_init(&core->held);
	sched_list_init(&core->sending);
	sched_list_init(&core->doomed);
	sched_list_init(&core->placements);

	if (info->tx_attr->inject_size < SCHED_CORE_HEAD)
		return sched_refuse(FI_LOG_EP_CTRL, FI_EINVAL,
				    "the core's inject size is below %zu", SCHED_CORE_HEAD);
	ret = sched_core_transmits_init(core);
	for (unsigned int i = 0; i < type->buffers && !ret; i++)
		ret = sched_core_add_buffer(core);
	if (!ret)
		ret = sched_core_open_cq(core, domain->domain);
	if (!ret)
		ret = fi_av_open(domain->domain, &(struct fi_av_attr){ .type = FI_AV_TABLE },
				 &core->av, NULL);
	if (!ret)
		ret = fi_endpoint(domain->domain, info, &core->ep, NULL);
	if (!ret)
		ret = fi_ep_bind(core->ep, &core->av->fid, 0);
	if (!ret)
		ret = fi_ep_bind(core->ep, &core->cq->fid, FI_TRANSMIT | FI_RECV);
	if (ret)
		sched_warn(FI_LOG_EP_CTRL, "cannot open the core's endpoint: %s",
			   fi_strerror(-ret));
	link->links->core_ep = core->ep;
	return ret;
}

static int enable_core(struct sched_link *link)
{
	struct sched_core *core = core_of(link);
	struct sockaddr_storage name = { 0 };
	size_t size = sizeof(name);
	int ret = sched_core_watches_open(core);

	if (!ret)
		ret = fi_enable(core->ep);
	if (!ret)
		ret = fi_getname(&core->ep->fid, &name, &size);
	if (!ret && !sched_address_read(&link->links->name, &name))
		ret = -FI_EADDRNOTAVAIL;
	if (ret)
		return sched_refuse(FI_LOG_EP_CTRL, -ret, "cannot enable the core's endpoint: %s",
				    fi_strerror(-ret));
	sched_core_repost(core);
	return 0;
}

/* A core may forget such a connection when it closes, and leave its socket open. */
static void drop_callers(struct sched_core *core)
{
	for (int i = 0; i < HANG_UP_ROUNDS && sched_core_hang_up_on_callers(core); i++) {
		/* A core may look at new connections only every 10 ms. */
		nanosleep(&(struct timespec){ .tv_nsec = SCHED_MS }, NULL);
		sched_core_may_sleep(core);
		fi_cq_read(core->cq, NULL, 0);
	}
}

static void close_core(struct sched_link *link)
{
	struct sched_core *core = core_of(link);

	if (core->num_watches)
		drop_callers(core);
	sched_core_watches_close(core);
	if (core->must_stay_open)
		core->ep = NULL;
	if (core->ep)
		fi_close(&core->ep->fid);
	if (core->av)
		fi_close(&core->av->fid);
	if (core->cq)
		fi_close(&core->cq->fid);
	if (core->wait_set)
		fi_close(&core->wait_set->fid);
	core->ep = NULL;
	core->av = NULL;
	sched_core_transmits_free(core);
	sched_core_placements_free(core);
	sched_core_buffers_free(core);
}

static SCHED_COLD bool read_error(struct sched_core *core)
{
	/* Later versions of libfabric write a longer entry. */
	union {
		char room[2 * sizeof(struct fi_cq_err_entry)];
		struct fi_cq_err_entry entry;
	} error = { 0 };
	struct sched_core_op *op;

	if (fi_cq_readerr(core->cq, &error.entry, 0) <= 0)
		return false;
	sched_info(FI_LOG_EP_DATA, "the core reports: %s", fi_strerror(abs(error.entry.err)));
	op = error.entry.op_context;
	if (op && !(error.entry.flags & (FI_REMOTE_READ | FI_REMOTE_WRITE)))
		op->complete(core, op, 0, error.entry.err ? abs(error.entry.err) : FI_EOTHER);
	return true;
}

static bool poll_core(struct sched_link *link)
{
	struct sched_core *core = core_of(link);
	struct fi_cq_data_entry entries[COMPLETION_BATCH];
	ssize_t count;

	/* Left until now to keep it off the path of the frame that the buffer held. */
	if (!sched_list_empty(&core->idle))
		sched_core_repost(core);
	count = fi_cq_read(core->cq, entries, COMPLETION_BATCH);
	if (count <= 0)
		return count == -FI_EAVAIL && read_error(core);

	core->events++;
	for (struct fi_cq_data_entry *entry = entries; entry < entries + count; entry++) {
		struct sched_core_op *op = entry->op_context;

		if (entry->flags & FI_REMOTE_WRITE) {
			if (entry->flags & FI_REMOTE_CQ_DATA)
				link->links->upcalls->remote_write(link->links, entry);
		} else if (op) {
			op->complete(core, op, entry->len, 0);
		}
	}
	return true;
}

/* With a full socket the core may keep the end of a send that it has reported as done. */
static bool has_backlog(struct sched_link *link)
{
	return !sched_list_empty(&core_of(link)->sending);
}

static uint64_t tick(struct sched_link *link, uint64_t now)
{
	struct sched_core *core = core_of(link);
	uint64_t sends_due, places_due;

	if (core->type->wait_obj == FI_WAIT_NONE && !link->active)
		poll_core(link);
	if (core->events != core->events_seen || !sched_list_empty(&core->sending))
		core->last_active = now;
	core->events_seen = core->events;
	link->active = link->in_use || now - core->last_active < ACTIVE_FOR;
	sends_due = sched_core_reclaim(core, now);
	places_due = sched_core_reclaim_places(core, now);
	return MIN(sends_due, places_due);
}

static uint64_t arm(struct sched_link *link, uint64_t now)
{
	struct sched_core *core = core_of(link);
	uint64_t due = core->retry_at;

	core->retry_at = SCHED_NEVER;
	sched_core_repost(core);
	if (core->type->wait_obj == FI_WAIT_NONE)
		return MIN(due, sched_backoff(now, core->last_active,
					      link->in_use || core->serves_rma ? PAUSE_IN_USE :
										 PAUSE_UNUSED));
	if (sched_core_watch(core, true))
		due = MIN(due, now + PAUSE_IN_USE);
	if (sched_core_may_sleep(core))
		return due;
	link->active = true;
	return 0;
}

static void unwatch(struct sched_link *link)
{
	if (link->in_use)
		sched_core_watch(core_of(link), false);
}

const struct sched_link_ops sched_core_ops = {
	.name = "core provider",
	.size = sizeof(struct sched_core),
	.open = open_core,
	.enable = enable_core,
	.close = close_core,
	.connect = sched_core_connect,
	.disconnect = sched_core_disconnect,
	.send = sched_core_send,
	.poll = poll_core,
	.arm = arm,
	.has_backlog = has_backlog,
	.tick = tick,
	.unwatch = unwatch,
	.new_state = sched_core_new_peer,
	.use = sched_core_use,
	.check = sched_core_check,
	.is_draining = sched_core_is_draining,
	.suspect = sched_core_suspect,
	.is_gone = sched_core_port_is_closed,
	.trust = sched_core_leave_port,
	.place = sched_core_place,
	.recall = sched_core_recall,
	.stop_placing = sched_core_stop_placing,
	.rma = sched_core_rma,
};
