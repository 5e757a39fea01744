#include "ofi/fid_sched.h"

#include <inttypes.h>

#define RUN_FLAGS (FI_SCHED_RUN_ATTENDED | FI_SCHED_RUN_FAIL | FI_SCHED_RUN_TRY)

static struct sched *lock_sched(struct fid_sched *fid)
{
	struct sched *sched = container_of(fid, struct sched, fid);

	sched_engine_lock(sched->schedule.port->engine);
	return sched;
}

static int unlock_with(struct sched *sched, int ret)
{
	sched_engine_unlock(sched->schedule.port->engine);
	return ret;
}

static void run_finished(struct sched_schedule *schedule)
{
	struct sched *sched = container_of(schedule, struct sched, schedule);

	if (sched->is_tried && !schedule->error.err)
		return;
	if (sched->cntr)
		sched_cntr_count(sched->cntr, schedule->error.err);
	if (sched->cq)
		sched_write_run_event(sched, sched->cq);
}

static int prepare_event(struct sched *sched)
{
	if (!sched->cq && !sched->cntr)
		return sched_refuse_ctrl(FI_EINVAL, "the schedule has no CQ or counter bound");
	if (!sched->cq || sched->event)
		return 0;
	sched->event = sched_event_new(sched->ep->domain, SCHED_POOL_RUNS, sched->fid.fid.context,
				       FI_SCHEDULE);
	return sched->event ? 0 : sched_refuse_ctrl(FI_ENOMEM, "no memory for the run's CQ entry");
}

static inline void start(struct sched *sched, uint64_t tag_offset, uint64_t flags)
{
	struct sched_schedule *schedule = &sched->schedule;
	struct sched_engine *engine = schedule->port->engine;
	bool is_attended = flags & FI_SCHED_RUN_ATTENDED && !engine->running;

	if (sched_unlikely(flags & FI_SCHED_RUN_FAIL))
		sched_fail_run(schedule, tag_offset);
	else
		sched_run(schedule, tag_offset);
	if (is_attended) {
		sched_engine_begin_attendance(engine);
		sched_engine_note_progress(engine);
	} else {
		sched_engine_note_activity(engine);
	}
	sched_links_flush(&schedule->port->proto.links);
	if (flags & FI_SCHED_RUN_TRY)
		sched_engine_try(engine, &schedule->running);
	if (!(flags & FI_SCHED_RUN_ATTENDED))
		sched_leave_run(schedule);
}

static SCHED_FLATTEN int run_flags(struct fid_sched *fid, uint64_t tag_offset, uint64_t flags)
{
	struct sched *sched = lock_sched(fid);
	int ret = sched_check_run(&sched->schedule);

	if (sched_unlikely(flags & ~RUN_FLAGS))
		ret = sched_refuse_ctrl(FI_EINVAL, "unknown flags 0x%" PRIx64 " for a run", flags);
	if (sched_unlikely(ret || (ret = prepare_event(sched))))
		return unlock_with(sched, ret);
	sched->is_tried = flags & FI_SCHED_RUN_TRY;
	start(sched, tag_offset, flags);
	ret = sched->is_tried && !sched->schedule.running && !sched->schedule.error.err;
	sched->is_tried = false;
	return unlock_with(sched, ret);
}

static int run(struct fid_sched *fid, uint64_t tag_offset)
{
	return run_flags(fid, tag_offset, 0);
}

static int cancel(struct fid_sched *fid)
{
	struct sched *sched = lock_sched(fid);

	sched_cancel(&sched->schedule);
	sched_port_unlock(sched->schedule.port);
	return 0;
}

static int setup(struct fid_sched *fid, struct fi_sched_ops *root, uint64_t flags)
{
	struct sched *sched = lock_sched(fid);

	return unlock_with(sched, sched_setup_tree(&sched->schedule, root, flags));
}

static int setup_graph(struct fid_sched *fid, struct fi_context **ops, size_t num_ops,
		       const struct fi_sched_edge *edges, size_t num_edges, uint64_t flags)
{
	struct sched *sched = lock_sched(fid);

	return unlock_with(
		sched, sched_setup_graph(&sched->schedule, ops, num_ops, edges, num_edges, flags));
}

static int check_idle(const struct sched *sched)
{
	return sched->schedule.running ? sched_refuse_ctrl(FI_EBUSY, "the schedule is running") : 0;
}

static int set_space(struct fid_sched *fid, uint32_t space)
{
	struct sched *sched = lock_sched(fid);
	int ret = check_idle(sched);

	if (!ret)
		sched->schedule.space = space;
	return unlock_with(sched, ret);
}

static int query_error(struct fid_sched *fid, struct fi_sched_error *error)
{
	struct sched *sched = lock_sched(fid);

	if (!sched->schedule.error.err)
		return unlock_with(sched, -FI_ENOMSG);
	*error = sched->schedule.error;
	return unlock_with(sched, 0);
}

static int bind_object(struct sched *sched, struct fid *bfid, uint64_t flags)
{
	struct sched_cntr *cntr = sched_cntr_of(bfid);
	struct sched_cq *cq = sched_cq_of(bfid);

	if (flags & ~(FI_SEND | FI_RECV))
		return sched_refuse_ctrl(
			FI_EINVAL, "unknown flags 0x%" PRIx64 " for binding a schedule", flags);
	if ((cq && sched->cq) || (cntr && sched->cntr))
		return sched_refuse_ctrl(FI_EINVAL, "the schedule has a %s bound already",
					 cq ? "CQ" : "counter");
	if (cq && cq->domain == sched->ep->domain) {
		sched->cq = cq;
		cq->users++;
	} else if (cntr && cntr->domain == sched->ep->domain) {
		sched->cntr = cntr;
		cntr->users++;
	} else {
		return sched_refuse_ctrl(
			FI_EINVAL, "a schedule binds only a CQ or a counter of its own domain");
	}
	return 0;
}

static int sched_bind(struct fid *fid, struct fid *bfid, uint64_t flags)
{
	struct sched *sched = lock_sched(container_of(fid, struct fid_sched, fid));
	int ret = check_idle(sched);

	return unlock_with(sched, ret ? ret : bind_object(sched, bfid, flags));
}

static int sched_close(struct fid *fid)
{
	struct sched *sched = lock_sched(container_of(fid, struct fid_sched, fid));
	int ret = check_idle(sched);

	if (ret)
		return unlock_with(sched, ret);
	if (sched->event)
		sched_drop_run_event(sched);
	if (sched->cq)
		sched->cq->users--;
	if (sched->cntr)
		sched->cntr->users--;
	sched_schedule_free(&sched->schedule);
	unlock_with(sched, 0);
	free(sched);
	return 0;
}

static struct fi_ops sched_fid_ops = SCHED_FID_OPS(sched_close, sched_bind, SCHED_NOSYS);

static struct fi_ops_sched sched_ops = {
	.size = sizeof(struct fi_ops_sched),
	.setup = setup,
	.setup_graph = setup_graph,
	.run = run,
	.cancel = cancel,
	.set_space = set_space,
	.query_error = query_error,
	.run_flags = run_flags,
};

int sched_open(struct fid_ep *fid, struct fid_sched **out, void *context)
{
	struct sched *sched = calloc(1, sizeof(*sched));

	if (!sched)
		return sched_refuse_ctrl(FI_ENOMEM, "no memory for a schedule");
	sched->fid.fid = (struct fid){ FI_CLASS_SCHED, context, &sched_fid_ops };
	sched->fid.ops = &sched_ops;
	sched->ep = sched_ep_lock(fid);
	sched_schedule_init(&sched->schedule, &sched->ep->port, context, run_finished);
	*out = &sched->fid;
	return unlock_with(sched, 0);
}
