#include "util/mpi/translate/run.h"

#include <stdlib.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/runtime/progress.h"
#include "util/mpi/runtime/refusal.h"
#include "util/mpi/translate/repeat.h"

static LAYER_NOINLINE int take_extras(struct run *run, struct task *task, struct fold *fold)
{
	int err = task->reduction.type ? reduction_hold(&task->reduction) : MPI_SUCCESS;

	run->has_extras = true;
	run->reads_output = task->reads_output;
	run->writes_output = task->writes_output;
	run->in = task->in.stage;
	run->out = task->out.stage;
	task->in.stage = task->out.stage = NULL;
	run->fold = fold;
	if (!err)
		run->reduction = task->reduction;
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
	free(run->fold);
	run->in = run->out = NULL;
	run->reduction.type = NULL;
	run->fold = NULL;
	run->has_extras = false;
}

static inline int take_schedule(struct comm *comm, enum form form, struct task *task,
				struct run **out)
{
	bool by_library = task->reduction.by_library;
	struct fold *fold = NULL;
	struct run *run;
	int err = MPI_SUCCESS;
	int ret;

	if (unlikely(by_library) && form != BLOCKING && !comm->roster->all_may_call_from_thread)
		err = fold_create(task, comm, &fold);
	if (likely(!err))
		err = cache_take(comm, &task->coll, by_library && form == BLOCKING, &run);
	if (unlikely(err)) {
		free(fold);
		return err;
	}
	run->repeat = NULL;
	if (unlikely(task->in.stage || task->out.stage || task->reduction.type))
		err = take_extras(run, task, fold);
	ret = fisched_plan_set_buffers(run->plan, (void *[]){ task->in.base, task->out.base }, 2);
	if (unlikely(ret))
		err = ret == -FI_EINVAL ? error_set(MPI_ERR_BUFFER, "the buffers overlap") :
					  error_from_fabric("updating the schedule", ret);
	if (unlikely(err))
		run_release(run);
	*out = run;
	return err;
}

static LAYER_NOINLINE LAYER_FLATTEN int
translate_and_take(struct comm *comm, const struct call *call, enum form form, struct run **run)
{
	struct task task;
	int err = task_translate(&task, call, comm);

	if (likely(!err))
		err = take_schedule(comm, form, &task, run);
	if (likely(!err))
		repeat_remember(*run, call, &task);
	task_free(&task);
	return err;
}

int run_prepare(struct comm *comm, const struct call *call, enum form form, uint64_t turn,
		struct run **out)
{
	struct run *run = repeat_take(comm, call);
	int err = run ? MPI_SUCCESS : translate_and_take(comm, call, form, &run);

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
	atomic_store_explicit(&run->event, RUN_PENDING, memory_order_relaxed);
	run->refuser = -1;
	ret = fi_sched_run_flags(run->sched, comm_tag(run->key.comm, run->turn),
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
	atomic_store_explicit(&run->event, RUN_PENDING, memory_order_relaxed);
	run->refuser = -1;
	if (!fi_sched_run_flags(run->sched, comm_tag(run->key.comm, run->turn), FI_SCHED_RUN_FAIL))
		run_wait(run);
}

static LAYER_COLD void cancel_if_refused(struct run *run)
{
	if (run->refuser >= 0)
		return;
	run->refuser = refusal_find(run->key.comm, run->turn);
	if (run->refuser >= 0)
		fi_sched_cancel(run->sched);
}

static LAYER_COLD bool sequel_is_over(struct sequel *sequel)
{
	int done;

	return library.Test(&sequel->request, &done, MPI_STATUS_IGNORE) || done;
}

bool run_is_over(struct run *run)
{
	/* Pairs with the release in progress_poll, which may be another thread's. */
	if (atomic_load_explicit(&run->event, memory_order_acquire) != RUN_PENDING)
		return likely(!run->sequel) || sequel_is_over(run->sequel);
	if (unlikely(atomic_load_explicit(&refusals_heard, memory_order_relaxed)))
		cancel_if_refused(run);
	return false;
}

void run_wait(struct run *run)
{
	unsigned int polls = 0;

	for (; !run_is_over(run); progress_poll())
		if (progress_nudge_is_due(&polls))
			progress_nudge_library();
}

static int world_rank_of(const struct roster *roster, fi_addr_t addr)
{
	for (uint32_t i = 0; i < roster->size; i++)
		if (roster->processes[i].addr == addr)
			return roster->processes[i].world_rank;
	return -1;
}

static LAYER_COLD int explain_failure(const struct run *run)
{
	struct fi_sched_error error;
	int class;

	if (run->refuser >= 0) {
		refusal_abandon(run->key.comm, run->turn);
		return error_set(MPI_ERR_OTHER, "the same call failed on rank %d", run->refuser);
	}
	if (fi_sched_query_error(run->sched, &error))
		return error_set(MPI_ERR_INTERN, "the schedule failed with no cause");
	class = error.err == FI_ETRUNC ? MPI_ERR_TRUNCATE :
		error.err == FI_ENOMEM ? MPI_ERR_NO_MEM :
					 MPI_ERR_OTHER;
	if (error.peer == FI_ADDR_NOTAVAIL)
		return error_set(class, "%s", error.text);
	return error_set(class, "with rank %d of MPI_COMM_WORLD: %s",
			 world_rank_of(run->key.comm->roster, error.peer), error.text);
}

static LAYER_NOINLINE int finish_extras(struct run *run, int err)
{
	if (!err && run->fold)
		err = fold_finish(run->fold, &run->reduction);
	if (!err && run->out && run->writes_output)
		err = stage_unpack(run->out);
	if (run->sequel)
		err = run->sequel->finish(run->sequel, run->key.comm, err);
	run->sequel = NULL;
	return err;
}

int run_finish(struct run *run)
{
	bool failed = atomic_load_explicit(&run->event, memory_order_relaxed) == RUN_FAILED;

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
	struct comm *comm = run->key.comm;

	if (unlikely(run->has_extras))
		drop_extras(run);
	run->state = RUN_INACTIVE;
	if (!repeat_put(run))
		cache_put(run);
	comm_release(comm);
}
