#include "ofi/addon.h"

#include <inttypes.h>

#include "ofi/eq.h"
#include "ofi/fid_sched.h"

struct sched_addon sched_addon;

void sched_addon_hold_av(struct fid_av *fid, int change)
{
	struct sched_av *av = sched_av_of(&fid->fid);

	sched_engine_lock(&av->domain->engine);
	av->users += (unsigned int)change;
	sched_engine_unlock(&av->domain->engine);
}

fi_addr_t sched_addon_next_addr(struct fid_av *fid, fi_addr_t from)
{
	struct sched_av *av = sched_av_of(&fid->fid);

	sched_engine_lock(&av->domain->engine);
	while (from < av->table.capacity && !sched_av_has(&av->table, from))
		from++;
	if (from >= av->table.capacity)
		from = FI_ADDR_NOTAVAIL;
	sched_engine_unlock(&av->domain->engine);
	return from;
}

void *sched_addon_state(struct fid_ep *ep)
{
	return sched_ep_of(ep)->addon;
}

bool sched_addon_uses_shm(struct fid_ep *ep)
{
	return sched_ep_of(ep)->domain->engine.settings.shm;
}

int sched_addon_check_join(struct fid_ep *fid, struct fid_av *av)
{
	struct sched_ep *ep = sched_ep_lock(fid);
	int ret = sched_ep_check_enabled(ep);

	if (!ret && !ep->eq)
		ret = sched_refuse_ctrl(FI_ENOEQ, "an endpoint needs an EQ to join a group");
	if (!ret && av != &ep->av->fid)
		ret = sched_refuse_ctrl(FI_EINVAL, "the set is not of the endpoint's AV");
	return (int)sched_ep_unlock(ep, ret);
}

uint64_t sched_addon_op_flags(struct fid_ep *fid)
{
	struct sched_ep *ep = sched_ep_lock(fid);
	uint64_t flags = ep->tx.op_flags;

	sched_ep_unlock(ep, 0);
	return flags;
}

void sched_addon_drive(struct fid_ep *fid)
{
	struct sched_ep *ep = sched_ep_lock(fid);

	sched_engine_await(
		&ep->domain->engine,
		&(struct sched_waiter){ .driver = SCHED_IN_CONTROL_CALL, .timeout_ms = 1 });
	sched_ep_unlock(ep, 0);
}

static int identify(struct sched_ep *ep, const struct sched_address *address,
		    struct sched_identity *identity)
{
	struct sched_address own;
	int ret = sched_core_get_name(&ep->domain->core, sched_ep_core(ep), &own);

	*identity = (struct sched_identity){
		.name = sched_address_hash(address),
		.host = address->host,
		.is_self = !ret && sched_links_leads_to(&ep->port.proto.links, address, &own),
	};
	return ret;
}

int sched_addon_identify(struct fid_ep *fid, fi_addr_t addr, struct sched_identity *identity)
{
	struct sched_ep *ep = sched_ep_lock(fid);
	struct sched_address address;

	return (int)sched_ep_unlock(
		ep,
		sched_av_get(&ep->av->table, addr, &address) ?
			identify(ep, &address, identity) :
			sched_refuse_ctrl(FI_EINVAL, "member %" PRIu64 " is not in the AV", addr));
}

static bool is_manual_join(const struct sched_ep *ep, const struct sched_outcome *outcome)
{
	return outcome->joined && !ep->domain->engine.settings.progress_thread;
}

static void run_finished(struct sched_schedule *schedule)
{
	struct sched *sched = container_of(schedule, struct sched, schedule);
	struct sched_ep *ep = sched->ep;
	/* Once it has been told, the owner may use the outcome again. */
	struct sched_outcome outcome = *sched->outcome;
	int err = outcome.ended(sched->outcome, schedule->error.err);
	bool transmits = !outcome.joined && err != SCHED_UNREPORTED;

	if (transmits && ep->cntrs[SCHED_COUNT_SEND])
		sched_cntr_count(ep->cntrs[SCHED_COUNT_SEND], err);
	if (transmits && ep->tx.cq && (err || outcome.flags & FI_COMPLETION || !ep->tx.selective))
		sched_write_run_event(sched, ep->tx.cq);
	else
		sched_drop_run_event(sched);

	if (outcome.joined && err != SCHED_UNREPORTED &&
	    sched_eq_report(ep->eq, FI_JOIN_COMPLETE,
			    &(struct fi_eq_entry){ outcome.joined, outcome.context, 0 }, err))
		sched_warn(FI_LOG_EQ, "no memory to report that a join has ended");
	if (is_manual_join(ep, &outcome))
		atomic_fetch_sub(&ep->eq->joins, 1);
}

int sched_addon_run(struct fid_sched *fid, uint64_t tag_offset, struct sched_outcome *outcome)
{
	struct sched *sched = container_of(fid, struct sched, fid);
	struct sched_ep *ep = sched->ep;
	bool is_manual = is_manual_join(ep, outcome);
	int ret;

	if (is_manual)
		sched_eq_add_joiner(ep);
	sched_ep_lock(&ep->fid);
	ret = sched_check_run(&sched->schedule);
	if (!ret) {
		sched->event = sched_event_new(ep->domain, SCHED_POOL_RUNS, outcome->context,
					       FI_COLLECTIVE);
		if (!sched->event)
			ret = sched_refuse_ctrl(FI_ENOMEM, "no memory for a completion");
	}
	if (!ret) {
		if (is_manual)
			atomic_fetch_add(&ep->eq->joins, 1);
		sched->outcome = outcome;
		sched->schedule.finished = run_finished;
		sched_run(&sched->schedule, tag_offset);
	}
	sched_port_unlock(&ep->port);
	return ret;
}
