/* Call commands: the user's functions, run without the lock. */
#include "base/log.h"
#include "engine/schedule.h"

enum stage {
	IDLE,
	QUEUED,
	RUNNING,
	RUNNING_FINISHED, /* fi_sched_call_done came before the function returned */
	DEFERRED,
};

struct call {
	struct sched_command command;
	fi_sched_call_fn fn;
	void *arg;
	enum sched_call_queue queue;
	enum stage stage;
	int status;
	struct sched_list entry;
};

/* Lists the schedule with the engine for just those queues from which a call could run now. */
static void offer_calls(struct sched_schedule *schedule)
{
	struct sched_engine *engine = schedule->port->engine;

	for (int i = 0; i < SCHED_CALL_QUEUES; i++) {
		if (schedule->calling || sched_list_empty(&schedule->calls[i])) {
			sched_list_remove(&schedule->in_callers[i]);
		} else if (sched_list_empty(&schedule->in_callers[i])) {
			sched_list_append(&engine->callers[i], &schedule->in_callers[i]);
			if (i == SCHED_CALLS_APP_THREAD)
				engine->needs_app(engine);
		}
	}
}

static void finish(struct call *call, int status)
{
	call->stage = IDLE;
	sched_command_done(&call->command, status > 0 ? FI_EINVAL : -status);
}

static void start_call(struct sched_command *command)
{
	struct call *call = container_of(command, struct call, command);

	call->stage = QUEUED;
	sched_list_append(&command->schedule->calls[call->queue], &call->entry);
	offer_calls(command->schedule);
}

static void abort_call(struct sched_command *command, bool spread)
{
	struct call *call = container_of(command, struct call, command);

	(void)spread;
	if (call->stage != QUEUED)
		return;
	sched_list_remove(&call->entry);
	offer_calls(command->schedule);
	finish(call, -FI_ECANCELED);
}

const struct sched_kind sched_call_kind = {
	.name = "call", .size = sizeof(struct call), .start = start_call, .abort = abort_call
};

int sched_prepare_call(struct sched_port *port, void *context, fi_sched_call_fn fn, void *arg,
		       enum sched_call_queue queue)
{
	struct sched_command *command;
	struct call *call;
	int ret = sched_command_prepare(port, context, &sched_call_kind, !fn, &command);

	if (ret)
		return ret;
	call = container_of(command, struct call, command);
	call->fn = fn;
	call->arg = arg;
	call->queue = queue;
	return 0;
}

static void run(struct sched_engine *engine, struct sched_schedule *schedule, struct call *call)
{
	bool switches = sched_fp_mode_is_foreign(&schedule->fp_mode);
	fenv_t own;
	int status;

	sched_list_remove(&call->entry);
	call->stage = RUNNING;
	schedule->calling = true;
	offer_calls(schedule);

	/* The call is active, so neither it nor its schedule can change or go. */
	sched_engine_unlock(engine);
	if (switches)
		sched_fp_mode_enter(&schedule->fp_mode, &own);
	status = call->fn(call->command.context, call->arg);
	if (switches)
		fesetenv(&own);
	sched_engine_lock(engine);

	schedule->calling = false;
	offer_calls(schedule);
	if (call->stage == RUNNING_FINISHED && (!status || status == -FI_EINPROGRESS))
		finish(call, call->status);
	else if (status == -FI_EINPROGRESS)
		call->stage = DEFERRED;
	else
		finish(call, status);
	/* Another thread may have gone to sleep meanwhile. */
	sched_engine_note_progress(engine);
}

SCHED_NOINLINE bool sched_run_call(struct sched_engine *engine, enum sched_driver driver)
{
	for (int i = (int)driver - 1; i >= 0; i--) {
		struct sched_schedule *schedule;

		if (sched_list_empty(&engine->callers[i]))
			continue;
		schedule = container_of((engine->callers[i].next - i), struct sched_schedule,
					in_callers);
		/* Its calls are about to be withdrawn. */
		if (schedule->error.err)
			return true;
		if (driver != SCHED_IN_BACKGROUND)
			sched_engine_note_progress(engine);
		run(engine, schedule, sched_list_first(&schedule->calls[i], struct call, entry));
		return true;
	}
	return false;
}

int sched_call_finish(struct sched_port *port, void *context, int status)
{
	struct sched_command *command = sched_command_find(port, context);
	struct call *call = command && command->kind == &sched_call_kind ?
				    container_of(command, struct call, command) :
				    NULL;

	if (!call || (call->stage != RUNNING && call->stage != DEFERRED))
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "%p is not a call that is under way",
				    context);
	if (status > 0 || status == -FI_EINPROGRESS)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "a call finishes with 0 or a negative error, not with %d",
				    status);
	if (call->stage == RUNNING) {
		call->stage = RUNNING_FINISHED;
		call->status = status;
	} else {
		finish(call, status);
		sched_advance(command->schedule);
	}
	return 0;
}
