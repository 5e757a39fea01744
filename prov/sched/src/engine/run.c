/* Replaying a schedule: no allocation and no recursion, only counts and a queue. */
#include <sys/param.h>

#include "base/log.h"
#include "engine/schedule.h"
#include "engine/trace.h"

/* Vertices started in one go, beyond those that fi_sched_run must start. */
#define BATCH 64
/* A run that moves this much takes far longer than calling the thread. */
#define LARGE_RUN ((size_t)64 * 1024)
/* More than one, since places in a program that wait and that overlap may share a schedule. */
#define AWAITED_RUNS 4

static void make_ready(struct sched_schedule *schedule)
{
	sched_list_join(&schedule->port->engine->ready, &schedule->in_ready);
}

static inline void release(struct sched_schedule *schedule, uint32_t first, uint32_t count)
{
	struct sched_graph *graph = &schedule->graph;

	for (uint32_t i = first; i < first + count; i++) {
		uint32_t successor = graph->successors[i];
		struct sched_vertex *vertex = &graph->vertices[successor];

		if (--vertex->pending)
			continue;
		/* Ready for the next run too. */
		vertex->pending = vertex->initial;
		graph->queue[schedule->tail++] = successor;
		make_ready(schedule);
	}
}

static inline void end_run(struct sched_schedule *schedule)
{
	struct sched_engine *engine = schedule->port->engine;

	schedule->running = false;
	engine->running--;
	if (sched_unlikely(schedule->is_large)) {
		/* On a crowded CPU, even a caller that only waits is often away. */
		bool was_awaited = schedule->absences == engine->absences ||
				   (engine->crowded && schedule->app_steps != engine->app_steps);

		schedule->is_large = false;
		schedule->awaited_runs =
			was_awaited ? MIN(schedule->awaited_runs + 1, AWAITED_RUNS) : 0;
		engine->large_runs--;
	}
	if (!sched_list_empty(&schedule->in_ready))
		sched_list_remove(&schedule->in_ready);
	if (sched_unlikely(engine->trace))
		sched_trace_run(engine->trace, schedule, SCHED_TRACE_END);
	schedule->finished(schedule);
	sched_engine_signal(engine);
}

static inline void finish_vertex(struct sched_schedule *schedule, const struct sched_vertex *vertex)
{
	release(schedule, vertex->first + vertex->on_start, vertex->on_end);
	if (!--schedule->unfinished)
		end_run(schedule);
}

/* The abort is left to the loop, because the protocol may be in the middle of a frame. */
static SCHED_COLD void fail(struct sched_command *command, int err, const char *why)
{
	if (command->schedule->error.err)
		return;
	sched_report_failure(command->schedule, command, err, why);
	make_ready(command->schedule);
}

void sched_command_done(struct sched_command *command, int err)
{
	struct sched_schedule *schedule = command->schedule;
	struct sched_trace *trace = schedule->port->engine->trace;

	command->state = err ? SCHED_STOPPED : SCHED_SUCCEEDED;
	schedule->active--;
	schedule->port->engine->edition += !command->kind->is_send;
	if (sched_unlikely(trace))
		sched_trace_command(trace, command, SCHED_TRACE_END);
	if (sched_unlikely(err))
		fail(command, err, NULL);
	if (sched_unlikely(schedule->error.err)) {
		if (schedule->aborted && !schedule->active)
			end_run(schedule);
	} else if (command->released) {
		finish_vertex(schedule, &schedule->graph.vertices[command->vertex]);
	}
}

static inline void start_command(struct sched_schedule *schedule, struct sched_command *command,
				 bool released)
{
	struct sched_trace *trace = schedule->port->engine->trace;

	if (sched_unlikely(command->missing)) {
		fail(command, FI_EINVAL, "it started with a NULL buffer or function");
		return;
	}
	command->run = schedule->run;
	command->state = SCHED_ACTIVE;
	command->released = released;
	schedule->active++;
	if (sched_unlikely(trace))
		sched_trace_command(trace, command, SCHED_TRACE_BEGIN);
	command->kind->start(command);
}

static inline void start_vertex(struct sched_schedule *schedule, const struct sched_vertex *vertex)
{
	struct sched_command *command = vertex->command;

	release(schedule, vertex->first, vertex->on_start);
	if (command && command->run != schedule->run) {
		start_command(schedule, command, true);
	} else if (command && command->state == SCHED_ACTIVE) {
		/* A receive that was posted when the run began. */
		command->released = true;
		sched_recv_open_gate(sched_command_recv(command));
	} else {
		finish_vertex(schedule, vertex);
	}
}

static SCHED_COLD void abort_run(struct sched_schedule *schedule, bool spread)
{
	struct sched_graph *graph = &schedule->graph;

	schedule->aborted = true;
	sched_list_remove(&schedule->in_ready);
	schedule->active++;
	for (uint32_t i = 0; i < graph->count; i++) {
		struct sched_vertex *vertex = &graph->vertices[graph->order[i]];
		struct sched_command *command = vertex->command;

		vertex->pending = vertex->initial;
		if (!command)
			continue;
		if (sched_command_state(command) == SCHED_ACTIVE)
			command->kind->abort(command, spread);
		else if (sched_command_state(command) == SCHED_WAITING && spread &&
			 command->kind->skip)
			command->kind->skip(command);
	}
	if (!--schedule->active)
		end_run(schedule);
}

static inline bool can_start(const struct sched_schedule *schedule)
{
	return schedule->head < schedule->tail && !schedule->error.err;
}

static inline const struct sched_vertex *next_vertex(struct sched_schedule *schedule)
{
	return &schedule->graph.vertices[schedule->graph.queue[schedule->head++]];
}

SCHED_NOINLINE void sched_advance(struct sched_schedule *schedule)
{
	schedule->port->engine->edition++;
	for (int i = 0; i < BATCH && can_start(schedule); i++)
		start_vertex(schedule, next_vertex(schedule));
	sched_list_remove(&schedule->in_ready);
	if (can_start(schedule))
		make_ready(schedule);
	else if (sched_unlikely(schedule->error.err) && !schedule->aborted)
		abort_run(schedule, true);
}

SCHED_NOINLINE bool sched_start_ready(struct sched_engine *engine)
{
	struct sched_list *last = engine->ready.prev;
	struct sched_list *at;

	/* Once round, since a schedule with more to do goes to the back. */
	do {
		at = engine->ready.next;
		sched_advance(container_of(at, struct sched_schedule, in_ready));
	} while (at != last && !sched_list_empty(&engine->ready) && !sched_list_empty(last));
	return true;
}

static SCHED_COLD int refuse_missing(const struct sched_schedule *schedule)
{
	const struct sched_vertex *vertex = schedule->graph.vertices;

	while (!vertex->command || !vertex->command->at_once || !vertex->command->missing)
		vertex++;
	return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
			    "%s %p would start at once with a NULL buffer or function",
			    vertex->command->kind->name, (void *)vertex->command->context);
}

int sched_check_run(struct sched_schedule *schedule)
{
	if (sched_unlikely(schedule->running))
		return sched_refuse(FI_LOG_EP_DATA, FI_EBUSY, "the schedule is running already");
	if (sched_unlikely(!schedule->is_set_up))
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "the schedule has not been set up");
	if (sched_unlikely(schedule->num_missing))
		return refuse_missing(schedule);
	if (schedule->graph.disjoint && schedule->updated) {
		int ret = sched_disjoint_check(&schedule->graph);

		schedule->updated = ret;
		return ret;
	}
	return 0;
}

static SCHED_NOINLINE void post_receives_early(struct sched_schedule *schedule)
{
	const struct sched_disjoint *disjoint = schedule->graph.disjoint;

	for (uint32_t i = 0; i < disjoint->num_receives && !schedule->error.err; i++) {
		struct sched_command *command =
			schedule->graph.vertices[disjoint->receives[i]].command;

		if (command->run != schedule->run)
			start_command(schedule, command, false);
	}
}

static inline void begin_run(struct sched_schedule *schedule, uint64_t tag_offset)
{
	const struct sched_graph *graph = &schedule->graph;
	struct sched_trace *trace = schedule->port->engine->trace;

	schedule->running = true;
	schedule->port->engine->running++;
	schedule->port->engine->edition++;
	schedule->aborted = false;
	schedule->error.err = 0;
	schedule->run++;
	schedule->tag_offset = tag_offset;
	schedule->fp_mode.is_saved = false;
	schedule->head = 0;
	schedule->tail = graph->num_roots;
	schedule->unfinished = graph->count;
	if (sched_unlikely(trace))
		sched_trace_run(trace, schedule, SCHED_TRACE_BEGIN);
}

void sched_run(struct sched_schedule *schedule, uint64_t tag_offset)
{
	const struct sched_graph *graph = &schedule->graph;
	uint32_t at_once = graph->num_at_once - graph->num_roots;

	begin_run(schedule, tag_offset);
	while (schedule->head < graph->num_roots && !schedule->error.err)
		start_vertex(schedule, next_vertex(schedule));
	if (graph->disjoint)
		post_receives_early(schedule);
	while (at_once && can_start(schedule)) {
		const struct sched_vertex *vertex = next_vertex(schedule);

		at_once -= vertex->at_once;
		start_vertex(schedule, vertex);
	}
	if (!sched_list_empty(&schedule->in_ready))
		sched_advance(schedule);
	else if (sched_unlikely(!graph->count))
		end_run(schedule);
	/* Last, since it takes nanoseconds that now pass while the first messages travel. */
	sched_fp_mode_save(&schedule->fp_mode);
}

void sched_leave_run(struct sched_schedule *schedule)
{
	struct sched_engine *engine = schedule->port->engine;

	if (sched_likely(schedule->bytes < LARGE_RUN) || !schedule->running || !engine->has_thread)
		return;
	schedule->is_large = true;
	schedule->absences = engine->absences;
	schedule->app_steps = engine->app_steps;
	engine->large_runs++;
	if (schedule->awaited_runs < AWAITED_RUNS)
		sched_thread_nudge(engine);
	engine->app_left = sched_now();
}

SCHED_COLD void sched_fail_run(struct sched_schedule *schedule, uint64_t tag_offset)
{
	begin_run(schedule, tag_offset);
	sched_report_failure(schedule, NULL, FI_ECANCELED, NULL);
	abort_run(schedule, true);
}

void sched_cancel(struct sched_schedule *schedule)
{
	if (!schedule->running || schedule->error.err)
		return;
	sched_report_failure(schedule, NULL, FI_ECANCELED, NULL);
	abort_run(schedule, false);
}
