#include "runtime.h"
#include "fabtests/common/test.h"

void runtime_init(struct runtime *runtime, int workers)
{
	*runtime = (struct runtime){ .workers = workers,
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .changed = PTHREAD_COND_INITIALIZER };
}

void runtime_spawn(void *arg, struct fisched_tasks *tasks, int priority)
{
	struct runtime *runtime = arg;

	pthread_mutex_lock(&runtime->lock);
	runtime->priorities |= 1U << priority;
	if (runtime->workers) {
		runtime->queued++;
		runtime->unfinished++;
		pthread_cond_signal(&runtime->changed);
	}
	pthread_mutex_unlock(&runtime->lock);
	if (!runtime->workers)
		fisched_tasks_work(tasks);
}

/* Entered just after this thread has finished something, or with nothing to its name. */
static void work_until_idle(struct runtime *runtime, unsigned int finished)
{
	pthread_mutex_lock(&runtime->lock);
	runtime->unfinished -= finished;
	while (runtime->unfinished) {
		if (!runtime->queued) {
			pthread_cond_wait(&runtime->changed, &runtime->lock);
			continue;
		}
		runtime->queued--;
		pthread_mutex_unlock(&runtime->lock);
		fisched_tasks_work(runtime->tasks);
		pthread_mutex_lock(&runtime->lock);
		runtime->unfinished--;
	}
	pthread_cond_broadcast(&runtime->changed);
	pthread_mutex_unlock(&runtime->lock);
}

static void *worker_main(void *runtime)
{
	work_until_idle(runtime, 0);
	return NULL;
}

int runtime_run(struct runtime *runtime, struct fisched_tasks *tasks, uint64_t tag_offset)
{
	pthread_t threads[RUNTIME_MAX_WORKERS];
	int others = runtime->workers - 1;

	runtime->tasks = tasks;
	runtime->unfinished = 1;
	for (int i = 0; i < others; i++)
		CHECK_OK(pthread_create(&threads[i], NULL, worker_main, runtime));
	CHECK_OK(fisched_tasks_run(tasks, tag_offset));
	work_until_idle(runtime, 1);
	for (int i = 0; i < others; i++)
		CHECK_OK(pthread_join(threads[i], NULL));
	return fisched_tasks_result(tasks);
}
