#include "util/mpi/translate/run.h"

#include <stdlib.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/runtime/refusal.h"

/* The bits of a plan's variant. */
enum variant {
	ON_APP_THREAD = 1 << 0, /* its reductions are confined to the application's threads */
	KEEPS_MEMORY = 1 << 1,	/* registered, so it ends with its request */
};

/* The program cannot free a user's op during a blocking call, unless from another thread. */
static inline int take_reduction(struct run *run, const struct translation *tr,
				 struct deferred *deferred)
{
	int err = MPI_SUCCESS;

	run->reduction = tr->reduction;
	run->deferred = deferred;
	if (!tr->reduction.locate && (run->form != BLOCKING || layer.threaded)) {
		err = reduction_hold(&run->reduction);
		run->holds_op = !err;
		run->has_extras = true;
	}
	return err;
}

static LAYER_NOINLINE void drop_extras(struct run *run)
{
	if (run->holds_op)
		reduction_release(&run->reduction);
	free(run->deferred);
	run->deferred = NULL;
	run->has_extras = run->holds_op = false;
}

void run_destroy(struct run *run)
{
	reuse_close(&run->cached.reusable);
	free(run);
}

static LAYER_COLD int build(const struct plan_args *args, struct run **out)
{
	struct run *run = malloc(sizeof(*run));
	struct fisched_plan_attr attr = {
		.reduce_flags = args->variant & ON_APP_THREAD ? FI_SCHED_CALL_APP_THREAD : 0,
		.setup_flags = args->variant & KEEPS_MEMORY ? FI_SCHEDULE_BUFFERS_STAY : 0,
	};
	int ret;

	if (!run)
		return error_no_memory();
	*run = (struct run){ .request = MPI_REQUEST_NULL,
			     .is_new = true,
			     .has_extras = args->variant & KEEPS_MEMORY,
			     .keeps_memory = args->variant & KEEPS_MEMORY,
			     .cached.footprint = sizeof(*run) };
	attr.context = &run->completion;
	attr.reduce_arg = &run->reduction;
	ret = cached_plan_build(&run->cached, &layer.cache, args, &attr, reduction_apply);
	if (!ret)
		ret = progress_bind(run->cached.reusable.plan);
	if (ret) {
		run_destroy(run);
		return error_from_fabric("building the schedule", ret);
	}
	run->sched = fisched_plan_sched(run->cached.reusable.plan);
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
	err = build(args, out);
	if (err)
		comm_release(comm);
	return err;
}

static LAYER_COLD int refuse_memory(int ret)
{
	return ret == -FI_EINVAL ? error_set(MPI_ERR_BUFFER, "the buffers overlap") :
				   error_from_fabric("updating the schedule", ret);
}

static inline int take_schedule(struct comm *comm, enum form form, struct translation *tr,
				struct run **out)
{
	bool by_library = tr->reduction.type && !tr->reduction.locate;
	const struct plan_args args = { .group = &comm->members->group,
					.coll = &tr->coll,
					.in = &tr->in.side,
					.out = &tr->out.side,
					.space = comm->group.space,
					.variant = form == BLOCKING ?
							   (by_library ? ON_APP_THREAD : 0) :
						   form == PERSISTENT && layer.uses_card ?
							   KEEPS_MEMORY :
							   0 };
	struct deferred *deferred = NULL;
	struct run *run;
	int err = MPI_SUCCESS;
	int ret;

	if (unlikely(by_library) && form != BLOCKING && !comm->procs->all_may_call_from_thread)
		err = deferred_create(tr, comm, &deferred);
	if (unlikely(err || (err = take_or_build(comm, &args, &run)))) {
		free(deferred);
		return err;
	}
	run->comm = comm;
	run->form = form;
	if (tr->reduction.type)
		err = take_reduction(run, tr, deferred);
	ret = cached_plan_bind(&run->cached, &args);
	if (unlikely(ret))
		err = refuse_memory(ret);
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
	run->collective = call->collective;
	run->function = call->function;
	run->turn = turn;
	*out = run;
	return MPI_SUCCESS;
}

int run_start(struct run *run)
{
	int ret;

	run->refuser = -1;
	ret = progress_start(run->sched, &run->completion, comm_tag(run->comm, run->turn),
			     run->form == BLOCKING ? FI_SCHED_RUN_ATTENDED | FI_SCHED_RUN_TRY : 0);
	if (unlikely(ret))
		return error_from_fabric("starting the schedule", ret);
	run->state = RUN_STARTED;
	progress_count_run();
	return MPI_SUCCESS;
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

	if (unlikely(run->has_extras)) {
		drop_extras(run);
		if (run->keeps_memory) {
			layer.cache.destroy(&run->cached);
			comm_release(comm);
			return;
		}
	}
	run->state = RUN_INACTIVE;
	layer_lock();
	if (unlikely(cache_put(&layer.cache, &run->cached)))
		evicted = cache_evict_excess(&layer.cache);
	layer_unlock();
	if (unlikely(evicted))
		cache_destroy(&layer.cache, evicted);
	comm_release(comm);
}
