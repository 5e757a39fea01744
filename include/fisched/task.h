/*
 * A schedule whose call commands are tasks of the program's own runtime: see fisched_tasks(3).
 */
#ifndef FISCHED_TASK_H
#define FISCHED_TASK_H

#include <stdint.h>

#include <rdma/fi_sched.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FISCHED_TASK_MAX_PRIORITY 31

struct fisched_tasks;

/* Returns 0, or a negative FI_E* code that fails the run. */
typedef int (*fisched_task_fn)(void *arg);

/* Makes a task of the runtime that calls fisched_tasks_work(tasks) once. */
typedef void (*fisched_spawn_fn)(void *runtime, struct fisched_tasks *tasks, int priority);

struct fisched_tasks_attr {
	struct fid_domain *domain; /* FI_THREAD_SAFE, if the runtime has several workers */
	struct fid_ep *ep;
	void *context; /* for fi_sched_open */
	fisched_spawn_fn spawn;
	void *runtime;
};

int fisched_tasks_open(const struct fisched_tasks_attr *attr, struct fisched_tasks **tasks);

/* The schedule, to set up, cancel and query.  fisched_tasks_run runs it. */
struct fid_sched *fisched_tasks_sched(const struct fisched_tasks *tasks);

/* Prepares a command for that schedule.  Of the tasks that are ready, the highest goes first. */
int fisched_tasks_add(struct fisched_tasks *tasks, fisched_task_fn fn, void *arg, int priority,
		      struct fi_context *command);

/* Starts a run.  It is over when this has returned and the runtime has no task of it left. */
int fisched_tasks_run(struct fisched_tasks *tasks, uint64_t tag_offset);

/* The body of each task that spawn makes. */
void fisched_tasks_work(struct fisched_tasks *tasks);

/* How the last run ended: 0, the negative code of its failure, or -FI_EBUSY if it is not over. */
int fisched_tasks_result(struct fisched_tasks *tasks);

int fisched_tasks_close(struct fisched_tasks *tasks);

#ifdef __cplusplus
}
#endif

#endif /* FISCHED_TASK_H */
