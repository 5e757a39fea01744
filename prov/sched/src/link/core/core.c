/* Opening and polling the core provider's endpoint. */
#include <sys/param.h>
#include <sys/socket.h>

#include <rdma/fi_cm.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/core/core.h"

#define COMPLETION_BATCH 64
#define HANG_UP_ROUNDS 20

/* With its head this fits one packet of efa's, and one buffer of rxm's. */
#define SLOT_PAYLOAD ((size_t)8 * 1024)
#define LEAST_SLOT_PAYLOAD ((size_t)1024)
#define LEAST_SLOTS 2
/* A stage stays in the second cache until it is reduced. */
#define STAGE_SIZE ((size_t)128 * 1024)
#define STAGES_AT_ONCE 4

/* How long a core that carries no frames is still polled after a sign of life. */
#define ACTIVE_FOR (10 * SCHED_MS)
/* The longest pauses in polling a core that cannot wake us. */
#define PAUSE_IN_USE (50 * SCHED_MS)
#define PAUSE_UNUSED (200 * SCHED_MS)
/* A peer's RMA through a core in software moves only while we poll, and we see nothing of it. */
#define PAUSE_AS_TARGET SCHED_MS
#define LINGER (50 * SCHED_MS)

static struct sched_core *core_of(struct sched_link *link)
{
	return container_of(link, struct sched_core, link);
}

static void fit_to_tcp(struct sched_core *core)
{
	struct sched_link_limits *limits = &core->link.limits;

	limits->inline_size = core->inject_size - SCHED_CORE_HEAD;
	limits->frame_size = SCHED_CORE_PAYLOAD;
	limits->direct_piece = core->type->receives_direct ? SCHED_CORE_PIECE : 0;
	core->has_fragile_reads = fi_version() < core->type->reads_are_safe_from;
	core->max_payload =
		core->has_fragile_reads ? core->type->payload_without_reads : SCHED_CORE_PAYLOAD;
}

static void fit_to_attributes(struct sched_core *core, const struct fi_info *info)
{
	const char *name = info->fabric_attr->prov_name;
	bool is_rdma = sched_core_is_rdma(core->type, info);
	size_t packet = MIN(info->ep_attr->max_msg_size, SCHED_CORE_HEAD + SLOT_PAYLOAD);

	/* Past that, a core in software keeps state that a stopped or dead peer may block. */
	if (!is_rdma && info->tx_attr->inject_size >= SCHED_CORE_HEAD + LEAST_SLOT_PAYLOAD)
		packet = MIN(packet, info->tx_attr->inject_size);
	core->max_payload = (packet - MIN(packet, SCHED_CORE_HEAD)) / SCHED_CUT * SCHED_CUT;
	core->prefix = info->mode & FI_MSG_PREFIX ? info->ep_attr->msg_prefix_size : 0;
	if (core->prefix)
		core->inject_size = 0;
	core->data_takes_buffer = (info->mode | info->rx_attr->mode) & FI_RX_CQ_DATA;
	core->mr_mode = info->domain_attr->mr_mode;
	core->reads = is_rdma && (info->caps & SCHED_CORE_READS) == SCHED_CORE_READS &&
		      !(core->mr_mode & FI_MR_RAW);
	core->max_read = info->ep_attr->max_msg_size / SCHED_CUT * SCHED_CUT;
	core->stages = (struct sched_slab){ .size = STAGE_SIZE, .batch = STAGES_AT_ONCE };

	core->link.limits.inline_size =
		core->link.links->settings->progress_thread ?
			core->max_payload :
			core->inject_size - MIN(core->inject_size, SCHED_CORE_HEAD);
	core->link.limits.frame_size = STAGE_SIZE;
	if (core->reads)
		core->link.limits.offer_size =
			MAX(core->link.links->settings->rma_from, core->max_payload + 1);
	core->link.links->name_space = sched_hash_bytes(0, name, strlen(name)) | 1;
}

static int open_core(struct sched_link *link, const struct sched_core_domain *domain,
		     struct fi_info *info)
{
	struct sched_core *core = core_of(link);
	int ret;

	link->limits = (struct sched_link_limits){ .window = 2 * SCHED_MAX_PAYLOAD,
						   .has_rma = true,
						   .loses_at_close = true };
	core->type = domain->type;
	core->domain = domain;
	core->inject_size = MIN(info->tx_attr->inject_size, SCHED_CORE_MAX_INJECT);
	if (core->type->uses_tcp)
		fit_to_tcp(core);
	else
		fit_to_attributes(core, info);
	core->serves_rma = info->caps & (FI_RMA | FI_ATOMIC);
	core->retry_at = core->fetches_due = SCHED_NEVER;
	sched_list_init(&core->posted);
	sched_list_init(&core->idle);
	sched_list_init(&core->held);
	sched_list_init(&core->sending);
	sched_list_init(&core->doomed);
	sched_list_init(&core->placements);
	sched_list_init(&core->regions);
	sched_list_init(&core->recalled);
	sched_list_init(&core->fetches);
	sched_list_init(&core->waiting_fetches);

	if (core->max_payload < SCHED_CUT ||
	    (core->type->uses_tcp && core->inject_size < SCHED_CORE_HEAD))
		return sched_refuse(FI_LOG_EP_CTRL, FI_EINVAL,
				    "the core's messages or injects are too short for a frame");
	ret = sched_core_transmits_init(core);
	if (!ret)
		ret = sched_hash_init(&core->exposures);
	if (!ret && core->type->uses_tcp)
		ret = sched_core_buffers_init(core);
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

int sched_core_get_name(const struct sched_core_domain *core, struct fid_ep *ep,
			struct sched_address *name)
{
	struct sockaddr_storage bytes = { 0 };
	size_t size = sizeof(bytes);
	int ret = fi_getname(&ep->fid, &bytes, &size);

	if (ret)
		return ret;
	if (sched_format_is_inet(core->info->addr_format) ?
		    sched_address_read(name, &bytes) :
		    sched_address_wrap(name, sched_address_len(core->info), sched_host_id(), &bytes,
				       size))
		return 0;
	return sched_refuse_ctrl(FI_EADDRNOTAVAIL, "cannot use the core's address of %zu bytes",
				 size);
}

/* Only an enabled endpoint may take regions.  With little locked memory it takes fewer slots. */
static int add_slots(struct sched_core *core)
{
	core->last_key = core->link.links->last_key;
	for (unsigned int slots = SCHED_CORE_SLOTS; slots >= LEAST_SLOTS; slots /= 2) {
		core->inbox = core->outbox =
			(struct sched_slab){ .size = core->max_payload, .batch = slots };
		if (sched_slab_grow(core, &core->inbox) && sched_slab_grow(core, &core->outbox)) {
			core->any_desc = core->outbox.free->desc;
			return sched_core_buffers_init(core);
		}
		sched_slab_free(&core->inbox);
	}
	return -FI_ENOMEM;
}

static int enable_core(struct sched_link *link)
{
	struct sched_core *core = core_of(link);
	int ret = sched_core_watches_open(core);

	if (!ret)
		ret = fi_enable(core->ep);
	if (!ret)
		ret = sched_core_get_name(core->domain, core->ep, &link->links->name);
	if (!ret && !core->type->uses_tcp)
		ret = add_slots(core);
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

/* Gives peers the time to take our last frames, and takes what their cores have sent meanwhile. */
static void linger(struct sched_core *core)
{
	nanosleep(&(struct timespec){ .tv_nsec = LINGER }, NULL);
	fi_cq_read(core->cq, NULL, 0);
}

static void close_core(struct sched_link *link)
{
	struct sched_core *core = core_of(link);

	if (core->num_watches && core->type->uses_tcp)
		drop_callers(core);
	if (link->in_use && core->type->needs_linger)
		linger(core);
	sched_core_watches_close(core);
	sched_core_take_back_exposures(core, NULL);
	/* Such an endpoint outlasts its regions.  Any other must end its receives before them. */
	if (core->mr_mode & FI_MR_ENDPOINT)
		sched_core_revoke_regions(core);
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
	sched_core_fetches_free(core);
	sched_core_buffers_free(core);
	sched_slab_free(&core->inbox);
	sched_slab_free(&core->outbox);
	sched_slab_free(&core->stages);
	sched_hash_free(&core->exposures);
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

static inline bool read_completions(struct sched_core *core)
{
	struct sched_link *link = &core->link;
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
			if (op && core->data_takes_buffer)
				op->complete(core, op, 0, 0);
		} else if (op) {
			op->complete(core, op, entry->len, 0);
		}
	}
	return true;
}

static bool poll_core(struct sched_link *link)
{
	struct sched_core *core = core_of(link);
	bool progress = read_completions(core);

	/* After the frames, one of which may withdraw an offer. */
	if (sched_unlikely(!sched_list_empty(&core->waiting_fetches)))
		progress |= sched_core_serve_fetches(core);
	return progress;
}

/* With a full socket the core may keep the end of a send that it has reported as done. */
static bool has_backlog(struct sched_link *link)
{
	const struct sched_core *core = core_of(link);

	return !sched_list_empty(&core->sending) || core->num_reads ||
	       !sched_list_empty(&core->waiting_fetches);
}

static uint64_t tick(struct sched_link *link, uint64_t now)
{
	struct sched_core *core = core_of(link);
	uint64_t sends_due, places_due, exposures_due, fetches_due;

	if (link->is_blind && !link->active)
		poll_core(link);
	if (core->events != core->events_seen || !sched_list_empty(&core->sending) ||
	    core->num_reads)
		core->last_active = now;
	core->events_seen = core->events;
	link->active = link->in_use || now - core->last_active < ACTIVE_FOR;
	sends_due = sched_core_reclaim(core, now);
	places_due = sched_core_reclaim_places(core, now);
	exposures_due = sched_core_reclaim_exposures(core, now);
	fetches_due = sched_core_reclaim_fetches(core, now);
	return MIN(MIN(sends_due, places_due), MIN(exposures_due, fetches_due));
}

static uint64_t longest_pause(const struct sched_core *core)
{
	if (core->link.is_blind && !core->type->uses_tcp && !core->reads &&
	    core->domain->regions.count)
		return PAUSE_AS_TARGET;
	return core->link.in_use || core->serves_rma ? PAUSE_IN_USE : PAUSE_UNUSED;
}

static uint64_t arm(struct sched_link *link, uint64_t now)
{
	struct sched_core *core = core_of(link);
	uint64_t due = core->retry_at;

	if (!sched_list_empty(&core->waiting_fetches))
		due = MIN(due, core->fetches_due);
	core->retry_at = SCHED_NEVER;
	sched_core_repost(core);
	/* An unknown core may have timers, such as for resending, that wake nobody. */
	if (link->is_blind || (link->in_use && !core->type->uses_tcp))
		due = MIN(due, sched_backoff(now, core->last_active, longest_pause(core)));
	if (link->is_blind)
		return due;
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
	.meet = sched_core_meet,
	.use = sched_core_use,
	.check = sched_core_check,
	.is_draining = sched_core_is_draining,
	.suspect = sched_core_suspect,
	.is_gone = sched_core_port_is_closed,
	.trust = sched_core_leave_port,
	.place = sched_core_place,
	.recall = sched_core_recall,
	.stop_placing = sched_core_stop_placing,
	.expose = sched_core_expose,
	.end_exposure = sched_core_end_exposure,
	.fetch = sched_core_fetch,
	.aim = sched_core_aim,
	.drop_fetch = sched_core_drop_fetch,
	.rma = sched_core_rma,
};
