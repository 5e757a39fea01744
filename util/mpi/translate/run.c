#include "util/mpi/translate/run.h"

#include <stdlib.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/runtime/refusal.h"

static LAYER_NOINLINE int take_extras(struct run *run, struct translation *tr,
				      struct deferred *deferred)
{
	int err = tr->reduction.type ? reduction_hold(&tr->reduction) : MPI_SUCCESS;

	run->has_extras = true;
	run->reads_output = tr->reads_output;
	run->writes_output = tr->writes_output;
	run->in = tr->in.stage;
	run->out = tr->out.stage;
	tr->in.stage = tr->out.stage = NULL;
	run->deferred = deferred;
	if (!err)
		run->reduction = tr->reduction;
	return err;
}

static LAYER_NOINLINE void drop_extras(struct run *run)
{
	if (run->in)
		stage_free(run->in);
	if (run->out)
		stage_free(run->out);
	if (run->reduction.type)
		reduction_release(&run->reduction);
	free(run->deferred);
	run->in = run->out = NULL;
	run->reduction.type = NULL;
	run->deferred = NULL;
	run->has_extras = false;
}

void run_destroy(struct run *run)
{
	cached_plan_close(&run->cached);
	free(run);
}

/* A plan's variant says that its reductions are confined to the application's threads. */
static LAYER_COLD int build(struct comm *comm, const struct plan_args *args, struct run **out)
{
	struct run *run = malloc(sizeof(*run));
	struct fisched_plan_attr attr = { .reduce = reduction_apply,
					  .reduce_flags =
						  args->variant ? FI_SCHED_CALL_APP_THREAD : 0 };
	int ret;

	if (!run)
		return error_no_memory();
	*run = (struct run){ .comm = comm,
			     .request = MPI_REQUEST_NULL,
			     .is_new = true,
			     .cached.footprint = sizeof(*run) };
	attr.context = &run->completion;
	attr.reduce_arg = &run->reduction;
	ret = cached_plan_build(&run->cached, &layer.cache, args, &attr);
	if (!ret)
		ret = progress_bind(run->cached.plan);
	if (ret) {
		run_destroy(run);
		return error_from_fabric("building the schedule", ret);
	}
	run->sched = fisched_plan_sched(run->cached.plan);
	*out = run;
	return MPI_SUCCESS;
}

/* The run holds the communicator. */
static inline int take_or_build(struct comm *comm, const struct plan_args *args, struct run **out)
{
	struct cached_plan *entry;
	int err;

	layer_lock();
	entry = cache_take(&layer.cache, args);
	comm_hold(comm);
	layer_unlock();
	if (likely(entry)) {
		*out = container_of(entry, struct run, cached);
		return MPI_SUCCESS;
	}
	err = build(comm, args, out);
	if (err)
		comm_release(comm);
	return err;
}

static inline int take_schedule(struct comm *comm, enum form form, struct translation *tr,
				struct run **out)
{
	bool by_library = tr->reduction.by_library;
	struct deferred *deferred = NULL;
	struct run *run;
	int err = MPI_SUCCESS;
	int ret;

	if (unlikely(by_library) && form != BLOCKING && !comm->procs->all_may_call_from_thread)
		err = deferred_create(tr, comm, &deferred);
	if (likely(!err))
		err = take_or_build(comm,
				    &(struct plan_args){ &comm->group, &tr->coll,
							 by_library && form == BLOCKING,
							 tr->in.base, tr->out.base },
				    &run);
	if (unlikely(err)) {
		free(deferred);
		return err;
	}
	if (unlikely(tr->in.stage || tr->out.stage || tr->reduction.type))
		err = take_extras(run, tr, deferred);
	ret = cached_plan_set_buffers(&run->cached, tr->in.base, tr->out.base);
	if (unlikely(ret))
		err = ret == -FI_EINVAL ? error_set(MPI_ERR_BUFFER, "the buffers overlap") :
					  error_from_fabric("updating the schedule", ret);
	if (unlikely(err))
		run_release(run);
	*out = run;
	return err;
}

int run_prepare(struct comm *comm, const struct call *call, enum form form, uint64_t turn,
		struct run **out)
{
	struct translation tr;
	struct run *run = NULL;
	int err = translate(&tr, call, comm);

	if (likely(!err))
		err = take_schedule(comm, form, &tr, &run);
	translation_free(&tr);
	if (unlikely(err))
		return err;
	run->form = form;
	run->collective = call->collective;
	run->function = call->function;
	run->turn = turn;
	*out = run;
	return MPI_SUCCESS;
}

static LAYER_NOINLINE int pack(const struct run *run)
{
	int err = run->in ? stage_pack(run->in) : MPI_SUCCESS;

	return !err && run->out && run->reads_output ? stage_pack(run->out) : err;
}

int run_start(struct run *run)
{
	int err = unlikely(run->has_extras) ? pack(run) : MPI_SUCCESS;
	int ret;

	if (unlikely(err))
		return err;
	run->refuser = -1;
	ret = progress_start(run->sched, &run->completion, comm_tag(run->comm, run->turn),
			     run->form == BLOCKING ? FI_SCHED_RUN_ATTENDED : 0);
	if (unlikely(ret))
		return error_from_fabric("starting the schedule", ret);
	run->state = RUN_STARTED;
	progress_count_run();
	return MPI_SUCCESS;
}

/* Each start has the same tags, so no message may be left over, as after a refusal. */
LAYER_COLD void run_fail(struct run *run)
{
	run->refuser = -1;
	if (!progress_start(run->sched, &run->completion, comm_tag(run->comm, run->turn),
			    FI_SCHED_RUN_FAIL))
		run_wait(run);
}

static LAYER_COLD void cancel_if_refused(struct run *run)
{
	if (run->refuser >= 0)
		return;
	run->refuser = refusal_find(run->comm, run->turn);
	if (run->refuser >= 0)
		fi_sched_cancel(run->sched);
}

static LAYER_COLD bool continuation_is_over(struct continuation *continuation)
{
	int done;

	return library.Test(&continuation->request, &done, MPI_STATUS_IGNORE) || done;
}

bool run_is_over(struct run *run)
{
	if (completion_read(&run->completion) != RUN_PENDING)
		return likely(!run->continuation) || continuation_is_over(run->continuation);
	if (unlikely(atomic_load_explicit(&refusals_heard, memory_order_relaxed)))
		cancel_if_refused(run);
	return false;
}

void run_wait(struct run *run)
{
	unsigned int polls = 0;

	for (; !run_is_over(run); progress_poll())
		if (progress_library_is_due(&polls))
			progress_library();
}

static LAYER_COLD int explain_failure(const struct run *run)
{
	if (run->refuser < 0)
		return comm_explain_failure(run->comm, run->sched);
	refusal_abandon(run->comm, run->turn);
	return error_set(MPI_ERR_OTHER, "the same call failed on rank %d", run->refuser);
}

static LAYER_NOINLINE int finish_extras(struct run *run, int err)
{
	if (!err && run->deferred)
		err = deferred_reduce(run->deferred, &run->reduction);
	if (!err && run->out && run->writes_output)
		err = stage_unpack(run->out);
	if (run->continuation)
		err = run->continuation->finish(run->continuation, run->comm, err);
	run->continuation = NULL;
	return err;
}

int run_finish(struct run *run)
{
	bool failed = completion_read(&run->completion) == RUN_FAILED;

	if (run->state == RUN_FINISHED)
		return run->err;
	run->state = RUN_FINISHED;
	run->err = unlikely(failed) ? explain_failure(run) : MPI_SUCCESS;
	if (unlikely(run->has_extras))
		run->err = finish_extras(run, run->err);
	return run->err;
}

void run_release(struct run *run)
{
	struct comm *comm = run->comm;
	struct cached_plan *evicted = NULL;

	if (unlikely(run->has_extras))
		drop_extras(run);
	run->state = RUN_INACTIVE;
	layer_lock();
	if (unlikely(cache_put(&layer.cache, &run->cached)))
		evicted = cache_evict_excess(&layer.cache);
	layer_unlock();
	if (unlikely(evicted))
		cache_destroy(&layer.cache, evicted);
	comm_release(comm);
}
