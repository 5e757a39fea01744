/*
 * Call commands as tasks of a runtime that knows nothing of libfabric.
 *
 * A task's call only lists it as ready, since it may run on a thread that is not the runtime's.
 * Workers spawn one token for each ready task, and a token executes the most urgent one, if any.
 * A worker that has no token left to take becomes the listener, and sleeps in the provider.
 *
 * So until the run ends there is always a token or a worker, and the runtime's own join waits for
 * the run.  No worker sleeps while a token waits, and so one worker is enough.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <utlist.h>

#include <fisched/task.h>

#include "util/lib/base/log.h"

#define PRIORITIES (FISCHED_TASK_MAX_PRIORITY + 1)

struct task {
	struct fisched_tasks *owner;
	fisched_task_fn fn;
	void *arg;
	int priority;
	struct fi_context *command;
	struct task *prev, *next; /* among those that are ready */
	struct task *older;
};

struct fisched_tasks {
	struct fisched_tasks_attr attr;
	struct fid_sched *sched;
	struct fid_cntr *cntr; /* counts the end of the run, and each wake-up of the listener */
	struct task *newest;

	/* The lock guards all below.  It is never held in a call to the provider or the user. */
	pthread_mutex_t lock;
	struct task *ready[PRIORITIES];
	size_t unspawned[PRIORITIES];
	uint64_t arrivals; /* of tasks in the ready lists */
	uint64_t wakeups;
	size_t tokens; /* spawned, and not started */
	size_t workers;
	bool running;
	bool listening;
	bool woken;
	int result;
};

/* A runtime may execute a token inside spawn.  That one must neither sleep nor recurse. */
static _Thread_local const struct fisched_tasks *spawning;

static int on_ready(struct fi_context *command, void *arg)
{
	struct task *task = arg;
	struct fisched_tasks *tasks = task->owner;
	bool wake;

	pthread_mutex_lock(&tasks->lock);
	if (!tasks->running) {
		pthread_mutex_unlock(&tasks->lock);
		return fisched_refuse(FI_EOPBADSTATE, "task %p is not in a fisched_tasks_run",
				      (void *)command);
	}
	DL_APPEND(tasks->ready[task->priority], task);
	tasks->unspawned[task->priority]++;
	tasks->arrivals++;
	wake = tasks->listening && !tasks->woken;
	tasks->woken |= wake;
	pthread_mutex_unlock(&tasks->lock);

	if (wake)
		fi_cntr_add(tasks->cntr, 1);
	return -FI_EINPROGRESS;
}

/* From here to the public calls, each function is entered and left with the lock held. */

static void spawn(struct fisched_tasks *tasks, int priority)
{
	const struct fisched_tasks *outer = spawning;

	tasks->tokens++;
	pthread_mutex_unlock(&tasks->lock);
	spawning = tasks;
	tasks->attr.spawn(tasks->attr.runtime, tasks, priority);
	spawning = outer;
	pthread_mutex_lock(&tasks->lock);
}

static bool spawn_for_ready(struct fisched_tasks *tasks)
{
	for (int priority = PRIORITIES - 1; priority >= 0; priority--) {
		if (tasks->unspawned[priority]) {
			tasks->unspawned[priority]--;
			spawn(tasks, priority);
			return true;
		}
	}
	return false;
}

static struct task *take_ready(struct fisched_tasks *tasks)
{
	for (int priority = PRIORITIES - 1; priority >= 0; priority--) {
		struct task *task = tasks->ready[priority];

		if (task) {
			DL_DELETE(tasks->ready[priority], task);
			return task;
		}
	}
	return NULL;
}

/* Lets the provider make the calls that are due, of which one read may make only some. */
static void collect_ready(struct fisched_tasks *tasks)
{
	uint64_t before;

	do {
		before = tasks->arrivals;
		pthread_mutex_unlock(&tasks->lock);
		fi_cntr_read(tasks->cntr);
		pthread_mutex_lock(&tasks->lock);
	} while (tasks->arrivals != before);
}

static void execute(struct fisched_tasks *tasks, const struct task *task)
{
	int status;

	pthread_mutex_unlock(&tasks->lock);
	status = task->fn(task->arg);
	if (status != -FI_EINPROGRESS)
		fi_sched_call_done(tasks->attr.ep, task->command, status > 0 ? -FI_EINVAL : status);
	pthread_mutex_lock(&tasks->lock);
	collect_ready(tasks);
}

/* Sleeps until a task is ready or the run has ended. */
static void listen_for_news(struct fisched_tasks *tasks)
{
	uint64_t threshold = tasks->wakeups + 1;
	struct fi_sched_error error;
	int ret;

	tasks->listening = true;
	pthread_mutex_unlock(&tasks->lock);
	ret = fi_cntr_wait(tasks->cntr, threshold, -1);
	if (ret == -FI_EAVAIL && !fi_sched_query_error(tasks->sched, &error))
		ret = -error.err;
	pthread_mutex_lock(&tasks->lock);

	/* If the run has ended as well, the next wait returns at once. */
	if (tasks->woken && !ret) {
		tasks->wakeups++;
		collect_ready(tasks);
	} else {
		tasks->running = false;
		tasks->result = ret;
	}
	tasks->listening = tasks->woken = false;
}

/* Returns when the run has ended, or when a token or another worker will carry it on. */
static void serve(struct fisched_tasks *tasks)
{
	for (;;) {
		if (spawn_for_ready(tasks))
			continue;
		if (tasks->tokens || tasks->listening || !tasks->running)
			return;
		listen_for_news(tasks);
	}
}

static bool is_busy(const struct fisched_tasks *tasks)
{
	return tasks->running || tasks->tokens || tasks->workers;
}

void fisched_tasks_work(struct fisched_tasks *tasks)
{
	bool nested = spawning == tasks;
	const struct task *task;

	pthread_mutex_lock(&tasks->lock);
	tasks->tokens--;
	tasks->workers++;
	task = take_ready(tasks);
	if (task) {
		/* A spare token, so that an idle worker listens while this one computes. */
		if (!nested && !tasks->tokens && !tasks->listening)
			spawn(tasks, 0);
		execute(tasks, task);
	}
	if (!nested)
		serve(tasks);
	tasks->workers--;
	pthread_mutex_unlock(&tasks->lock);
}

int fisched_tasks_run(struct fisched_tasks *tasks, uint64_t tag_offset)
{
	int ret;

	pthread_mutex_lock(&tasks->lock);
	if (is_busy(tasks)) {
		pthread_mutex_unlock(&tasks->lock);
		return fisched_refuse(FI_EBUSY, "the last run of these tasks is not over");
	}
	tasks->running = true;
	tasks->workers++;
	tasks->wakeups = 0;
	pthread_mutex_unlock(&tasks->lock);

	ret = fi_cntr_set(tasks->cntr, 0);
	if (!ret)
		ret = fi_cntr_seterr(tasks->cntr, 0);
	if (!ret)
		ret = fi_sched_run_offset(tasks->sched, tag_offset);

	pthread_mutex_lock(&tasks->lock);
	if (ret) {
		tasks->running = false;
		tasks->result = ret;
	} else {
		collect_ready(tasks);
		serve(tasks);
	}
	tasks->workers--;
	pthread_mutex_unlock(&tasks->lock);
	return ret;
}

int fisched_tasks_result(struct fisched_tasks *tasks)
{
	int ret;

	pthread_mutex_lock(&tasks->lock);
	ret = is_busy(tasks) ? -FI_EBUSY : tasks->result;
	pthread_mutex_unlock(&tasks->lock);
	return ret;
}

int fisched_tasks_add(struct fisched_tasks *tasks, fisched_task_fn fn, void *arg, int priority,
		      struct fi_context *command)
{
	struct task *task;
	int ret;

	if (!fn)
		return fisched_refuse(FI_EINVAL, "a task needs a function");
	if (priority < 0 || priority > FISCHED_TASK_MAX_PRIORITY)
		return fisched_refuse(FI_EINVAL, "a task's priority is from 0 to %d, not %d",
				      FISCHED_TASK_MAX_PRIORITY, priority);
	task = malloc(sizeof(*task));
	if (!task)
		return -FI_ENOMEM;
	*task = (struct task){
		.owner = tasks, .fn = fn, .arg = arg, .priority = priority, .command = command
	};
	ret = fi_sched_call(tasks->attr.ep, on_ready, task, 0, command);
	if (ret) {
		free(task);
		return ret;
	}
	LL_PREPEND2(tasks->newest, task, older);
	return 0;
}

struct fid_sched *fisched_tasks_sched(const struct fisched_tasks *tasks)
{
	return tasks->sched;
}

int fisched_tasks_open(const struct fisched_tasks_attr *attr, struct fisched_tasks **tasks)
{
	struct fi_cntr_attr cntr_attr = { .wait_obj = FI_WAIT_UNSPEC };
	struct fisched_tasks *new;
	int ret;

	if (!attr || !attr->domain || !attr->ep || !attr->spawn || !tasks)
		return fisched_refuse(FI_EINVAL,
				      "tasks need a domain, an endpoint and a spawn function");
	new = malloc(sizeof(*new));
	if (!new)
		return -FI_ENOMEM;
	*new = (struct fisched_tasks){ .attr = *attr, .lock = PTHREAD_MUTEX_INITIALIZER };

	ret = fi_sched_open(attr->ep, &new->sched, attr->context);
	if (!ret)
		ret = fi_cntr_open(attr->domain, &cntr_attr, &new->cntr, NULL);
	if (!ret)
		ret = fi_sched_bind(new->sched, &new->cntr->fid, 0);
	if (ret)
		fisched_tasks_close(new);
	else
		*tasks = new;
	return ret;
}

int fisched_tasks_close(struct fisched_tasks *tasks)
{
	struct task *task, *after;
	int ret;

	if (!tasks)
		return 0;
	pthread_mutex_lock(&tasks->lock);
	ret = is_busy(tasks) ? -FI_EBUSY : 0;
	pthread_mutex_unlock(&tasks->lock);
	if (ret)
		return fisched_refuse(FI_EBUSY, "cannot close tasks whose run is not over");

	ret = tasks->sched ? fi_close(&tasks->sched->fid) : 0;
	if (ret)
		return ret;
	if (tasks->cntr)
		fi_close(&tasks->cntr->fid);
	LL_FOREACH_SAFE2 (tasks->newest, task, after, older) {
		/* The schedule has released only those that it was set up with. */
		fi_cancel(&tasks->attr.ep->fid, task->command);
		free(task);
	}
	pthread_mutex_destroy(&tasks->lock);
	free(tasks);
	return 0;
}
