/* Opening and polling the core provider's endpoint. */
#include <sys/param.h>

#include <rdma/fi_cm.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/link.h"

#define BUFFERS 8
/* One poll of ofi_rxm takes in up to 32 messages, and keeps without limit those with no buffer. */
#define RXM_BUFFERS 48
#define COMPLETION_BATCH 64
#define HANG_UP_ROUNDS 20

/* ofi_rxm fetches a message of more than 16 KiB with an RMA read. */
#define RXM_WITHOUT_READS ((size_t)16 * 1024 - SCHED_CUT)

/* How long a core that no link uses is still polled after a sign of life. */
#define ACTIVE_FOR (10 * SCHED_MS)
/* The longest pauses in polling a core that cannot wake us. */
#define PAUSE_IN_USE (50 * SCHED_MS)
#define PAUSE_UNUSED (200 * SCHED_MS)

static bool core_is(const struct fi_info *info, const char *name)
{
	return !strcmp(info->fabric_attr->prov_name, name);
}

int sched_core_open(struct sched_core *core, const struct sched_core_domain *domain,
		    struct fi_info *info)
{
	bool is_rxm = core_is(info, "tcp;ofi_rxm");
	int ret;

	core->fabric = domain->fabric;
	core->has_fragile_reads = is_rxm && fi_version() < FI_VERSION(1, 18);
	core->max_payload = core->has_fragile_reads ? RXM_WITHOUT_READS : SCHED_CORE_PAYLOAD;
	core->is_sockets = core_is(info, "sockets");
	/* Those two fetch or keep a large message in ways that a cancel cannot rely on. */
	core->piece = is_rxm || core->is_sockets ? 0 : SCHED_CORE_PIECE;
	core->serves_rma = info->caps & (FI_RMA | FI_ATOMIC);
	core->inject_payload =
		MIN(info->tx_attr->inject_size, SCHED_CORE_MAX_INJECT) - SCHED_CORE_HEAD;
	core->retry_at = SCHED_NEVER;
	core->wait_obj = core->is_sockets ? FI_WAIT_NONE : is_rxm ? FI_WAIT_FD : FI_WAIT_POLLFD;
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
	for (int i = 0; i < (is_rxm ? RXM_BUFFERS : BUFFERS) && !ret; i++)
		ret = sched_core_add_buffer(core);
	if (!ret)
		ret = sched_core_open_cq(core, domain->domain, core_is(info, "net"));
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
	return ret;
}

int sched_core_enable(struct sched_links *links)
{
	struct sched_core *core = &links->core;
	struct sockaddr_storage name = { 0 };
	size_t size = sizeof(name);
	int ret = sched_core_watches_open(links);

	if (!ret)
		ret = fi_enable(core->ep);
	if (!ret)
		ret = fi_getname(&core->ep->fid, &name, &size);
	if (!ret && !sched_address_read(&links->name, &name))
		ret = -FI_EADDRNOTAVAIL;
	if (ret)
		return sched_refuse(FI_LOG_EP_CTRL, -ret, "cannot enable the core's endpoint: %s",
				    fi_strerror(-ret));
	sched_core_repost(core);
	return 0;
}

/* tcp and net forget such a connection when they close, and leave its socket open. */
static void drop_callers(struct sched_links *links)
{
	struct sched_core *core = &links->core;

	for (int i = 0; i < HANG_UP_ROUNDS && sched_core_hang_up_on_callers(links); i++) {
		/* ofi_rxm looks at new connections only every 10 ms. */
		nanosleep(&(struct timespec){ .tv_nsec = SCHED_MS }, NULL);
		sched_core_may_sleep(core);
		fi_cq_read(core->cq, NULL, 0);
	}
}

void sched_core_close(struct sched_links *links)
{
	struct sched_core *core = &links->core;

	if (core->num_watches)
		drop_callers(links);
	sched_core_watches_close(links);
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
	sched_core_transmits_free(links);
	sched_core_placements_free(core);
	sched_core_buffers_free(core);
}

static SCHED_COLD bool read_error(struct sched_links *links)
{
	/* Later versions of libfabric write a longer entry. */
	union {
		char room[2 * sizeof(struct fi_cq_err_entry)];
		struct fi_cq_err_entry entry;
	} error = { 0 };
	struct sched_core_op *op;

	if (fi_cq_readerr(links->core.cq, &error.entry, 0) <= 0)
		return false;
	sched_info(FI_LOG_EP_DATA, "the core reports: %s", fi_strerror(abs(error.entry.err)));
	op = error.entry.op_context;
	if (op && !(error.entry.flags & (FI_REMOTE_READ | FI_REMOTE_WRITE)))
		op->complete(links, op, 0, error.entry.err ? abs(error.entry.err) : FI_EOTHER);
	return true;
}

SCHED_NOINLINE bool sched_core_poll(struct sched_links *links)
{
	struct fi_cq_data_entry entries[COMPLETION_BATCH];
	struct sched_core *core = &links->core;
	ssize_t count;

	/* Left until now to keep it off the path of the frame that the buffer held. */
	if (!sched_list_empty(&core->idle))
		sched_core_repost(core);
	count = fi_cq_read(core->cq, entries, COMPLETION_BATCH);
	if (count <= 0)
		return count == -FI_EAVAIL && read_error(links);

	core->events++;
	for (struct fi_cq_data_entry *entry = entries; entry < entries + count; entry++) {
		struct sched_core_op *op = entry->op_context;

		if (entry->flags & FI_REMOTE_WRITE) {
			if (entry->flags & FI_REMOTE_CQ_DATA)
				links->ops->remote_write(links, entry);
		} else if (op) {
			op->complete(links, op, entry->len, 0);
		}
	}
	return true;
}

uint64_t sched_core_tick(struct sched_links *links, uint64_t now)
{
	struct sched_core *core = &links->core;
	uint64_t sends_due, places_due;

	if (core->is_sockets && !core->active)
		sched_core_poll(links);
	if (core->events != core->events_seen || !sched_list_empty(&core->sending))
		core->last_active = now;
	core->events_seen = core->events;
	core->active = core->in_use || now - core->last_active < ACTIVE_FOR;
	sends_due = sched_core_reclaim(links, now);
	places_due = sched_core_reclaim_places(links, now);
	return MIN(sends_due, places_due);
}

uint64_t sched_core_arm(struct sched_links *links, uint64_t now)
{
	struct sched_core *core = &links->core;
	uint64_t due = core->retry_at;

	core->retry_at = SCHED_NEVER;
	sched_core_repost(core);
	if (core->is_sockets)
		return MIN(due, sched_backoff(now, core->last_active,
					      core->in_use || core->serves_rma ? PAUSE_IN_USE :
										 PAUSE_UNUSED));
	if (sched_core_watch(links, true))
		due = MIN(due, now + PAUSE_IN_USE);
	if (sched_core_may_sleep(core))
		return due;
	core->active = true;
	return 0;
}

void sched_core_disarm(struct sched_links *links)
{
	if (links->core.in_use)
		sched_core_watch(links, false);
}

void sched_core_peer_init(struct sched_core_peer *peer)
{
	*peer = (struct sched_core_peer){ .addr = FI_ADDR_NOTAVAIL, .knock_fd = -1, .port_fd = -1 };
}

void sched_core_use(struct sched_link *link)
{
	link->core.carries_frames = true;
	link->links->core.in_use = true;
	link->links->core.active = true;
}

void sched_core_leave_port(struct sched_link *link)
{
	sched_fd_close(link->core.port_fd);
	link->core.port_fd = -1;
}

void sched_core_part(struct sched_link *link)
{
	struct sched_core_peer *peer = &link->core;

	sched_core_drop_held(link);
	sched_core_doom(link);
	sched_core_doom_places(link);
	sched_fd_close(peer->knock_fd);
	sched_fd_close(peer->port_fd);
	/* The core's address stays: it may still have operations that name it. */
	*peer = (struct sched_core_peer){ .addr = peer->addr,
					  .has_own_buffer = peer->has_own_buffer,
					  .knock_fd = -1,
					  .port_fd = -1 };
}
