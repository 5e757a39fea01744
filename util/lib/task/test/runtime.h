/* The least of task runtimes: threads that ThreadSanitizer can follow, and no priorities. */
#ifndef TASK_TEST_RUNTIME_H
#define TASK_TEST_RUNTIME_H

#include <pthread.h>

#include <fisched/task.h>

#define RUNTIME_MAX_WORKERS 4

struct runtime {
	int workers; /* with 0, spawn executes each task itself */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct fisched_tasks *tasks;
	unsigned int queued;
	unsigned int unfinished;
	unsigned int priorities; /* a bit for each that spawn was given */
};

void runtime_init(struct runtime *runtime, int workers);
void runtime_spawn(void *arg, struct fisched_tasks *tasks, int priority);

/* One whole run, with the result of fisched_tasks_result. */
int runtime_run(struct runtime *runtime, struct fisched_tasks *tasks, uint64_t tag_offset);

#endif /* TASK_TEST_RUNTIME_H */
