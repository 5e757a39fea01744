/*
 * The progress thread.  Waking it costs more than a whole small run, so while
 * the application is active it comes by on a timer.  Only after a quiet spell
 * does it sleep until a peer or the application wakes it.  Each visit takes the
 * application's CPU for a moment, so during attended runs it backs off.
 */
#include <signal.h>
#include <sys/param.h>

#include "base/futex.h"
#include "base/log.h"
#include "engine/trace.h"

#define SHORTEST_REST (100 * SCHED_US)
#define LONGEST_REST SCHED_MS
#define BACKOFF_REST (10 * SCHED_MS)
#define QUIET_SPELL (50 * SCHED_MS)
/* For the next frame of a transfer that is moving. */
#define SPIN_TIME (40 * SCHED_US)
#define TIMER_PERIOD (4 * SCHED_MS)

/* An application that takes fewer steps during a rest is not driving. */
#define DRIVING_STEPS 8

struct thread {
	struct sched_engine *engine;
	unsigned int nudges;
	unsigned int activity;
	uint64_t last_activity;
	uint64_t last_timers;
};

static unsigned int app_steps(struct sched_engine *engine)
{
	return atomic_load_explicit(&engine->app_steps, memory_order_relaxed);
}

static uint64_t quiet_time(struct thread *thread, uint64_t now)
{
	unsigned int activity =
		atomic_load_explicit(&thread->engine->activity, memory_order_relaxed);

	if (thread->activity != activity) {
		thread->activity = activity;
		thread->last_activity = now;
	}
	return now - thread->last_activity;
}

/* When to come by in case the application has started something without telling. */
static uint64_t next_visit(struct thread *thread, uint64_t now)
{
	uint64_t quiet = quiet_time(thread, now);

	return quiet < QUIET_SPELL ? now + MIN(SHORTEST_REST + quiet / 8, LONGEST_REST) :
				     SCHED_NEVER;
}

/* Drives until the application is back, and returns for how long to rest then. */
static uint64_t serve(struct thread *thread)
{
	struct sched_engine *engine = thread->engine;
	unsigned int steps = app_steps(engine);
	uint64_t spin_until = 0;

	while (!atomic_load(&engine->stopping) && !sched_lock_is_wanted(&engine->lock) &&
	       app_steps(engine) == steps) {
		unsigned int kicks = engine->kicks;
		uint64_t now, visit;
		bool progress;

		if (engine->has_sleeper) {
			engine->thread_parked = true;
			return SCHED_NEVER;
		}
		progress = sched_engine_step(engine, SCHED_IN_BACKGROUND);
		now = sched_now();
		sched_engine_look_around(engine, now, LONGEST_REST);
		if (progress)
			spin_until = now + SPIN_TIME;
		if (now < spin_until)
			continue;

		visit = next_visit(thread, now);
		sched_engine_sleep(engine, SCHED_IN_BACKGROUND, visit);
		/* Whoever kicked us may be on this CPU, still inside its call, or about to wait. */
		if (visit == SCHED_NEVER && engine->kicks != kicks)
			break;
	}
	return SHORTEST_REST;
}

/* Spares the driver the system call and the clock that it would need to find out. */
static void point_out_due_work(struct thread *thread)
{
	struct sched_engine *engine = thread->engine;
	uint64_t now = sched_now();

	if (sched_fd_wait(engine->poller.fd, 0))
		atomic_fetch_or(&engine->due, SCHED_DUE_FDS);
	if (now - thread->last_timers >= TIMER_PERIOD) {
		thread->last_timers = now;
		atomic_fetch_or(&engine->due, SCHED_DUE_TIMERS);
	}
}

/* From then on, whatever needs us sooner gives a nudge. */
static bool back_off(struct thread *thread)
{
	enum sched_attendance attendance = SCHED_ATTENDED;

	return quiet_time(thread, sched_now()) >= QUIET_SPELL &&
	       (atomic_compare_exchange_strong(&thread->engine->attendance, &attendance,
					       SCHED_BACKED_OFF) ||
		attendance == SCHED_BACKED_OFF);
}

/* True if the application has driven, and nobody has asked for us. */
static bool rest(struct thread *thread, uint64_t time)
{
	struct sched_engine *engine = thread->engine;
	unsigned int steps = app_steps(engine);
	unsigned int seen = thread->nudges;
	bool backs_off = time != SCHED_NEVER && back_off(thread);

	sched_futex_wait(&engine->nudges, seen, backs_off ? BACKOFF_REST : time);
	thread->nudges = atomic_load(&engine->nudges);
	return thread->nudges == seen &&
	       app_steps(engine) - steps >= (backs_off ? 1 : DRIVING_STEPS);
}

static void *thread_main(void *engine)
{
	struct thread thread = { .engine = engine };
	uint64_t time = SHORTEST_REST;

	pthread_setname_np(pthread_self(), SCHED_NAME);
	while (!atomic_load(&thread.engine->stopping)) {
		if (rest(&thread, time) || !sched_lock_try(&thread.engine->lock)) {
			point_out_due_work(&thread);
			time = time == SCHED_NEVER ? SHORTEST_REST : MIN(2 * time, LONGEST_REST);
		} else {
			time = serve(&thread);
			sched_engine_unlock(engine);
		}
	}
	return NULL;
}

SCHED_NOINLINE void sched_thread_nudge(struct sched_engine *engine)
{
	engine->thread_parked = false;
	sched_futex_bump(&engine->nudges);
}

static struct sched_list engines = { &engines, &engines };
static pthread_mutex_t engines_lock = PTHREAD_MUTEX_INITIALIZER;

/* Releases the lock. */
static void tell_to_stop(struct sched_engine *engine)
{
	atomic_store(&engine->stopping, true);
	sched_engine_kick(engine);
	sched_thread_nudge(engine);
	sched_engine_unlock(engine);
}

/* The thread may be inside a call command that never returns. */
static bool join_briefly(pthread_t thread)
{
	struct timespec limit;

	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec++;
	return !pthread_timedjoin_np(thread, NULL, &limit);
}

/*
 * Threads must be out of the core provider before libfabric's destructor runs.  Ours
 * runs before that, since we depend on libfabric, and after the program's exit handlers.
 */
__attribute__((destructor)) static void halt_at_exit(void)
{
	uint64_t deadline = sched_now() + 2 * SCHED_SECOND;

	/* In a forked child, or under a signal handler, a lock may never come free. */
	if (pthread_mutex_trylock(&engines_lock))
		return;
	sched_list_for_each (at, &engines) {
		struct sched_engine *engine = container_of(at, struct sched_engine, in_process);

		atomic_store(&engine->stopping, true);
		if (engine->pid == getpid() && sched_lock_wait(&engine->lock, deadline)) {
			engine->has_thread = false;
			if (engine->trace)
				sched_trace_flush(engine->trace);
			tell_to_stop(engine);
			engine->thread_joined = join_briefly(engine->thread);
		}
	}
	pthread_mutex_unlock(&engines_lock);
}

static int create_thread(struct sched_engine *engine)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
	const cpu_set_t *cpus = &engine->settings.progress_affinity;
	sigset_t blocked, before;
	pthread_attr_t attr;
	int ret = pthread_attr_init(&attr);

	if (ret)
		return ret;
	if (CPU_COUNT(cpus))
		ret = pthread_attr_setaffinity_np(&attr, sizeof(*cpus), cpus);
	/* Signals are the application's, but a fault that is blocked kills without its handler. */
	sigfillset(&blocked);
	for (size_t i = 0; i < sizeof(faults) / sizeof(*faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	if (!ret)
		ret = pthread_create(&engine->thread, &attr, thread_main, engine);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attr);
	return ret;
}

int sched_thread_start(struct sched_engine *engine)
{
	int ret;

	engine->has_thread = true;
	ret = create_thread(engine);
	if (ret) {
		engine->has_thread = false;
		return sched_refuse(FI_LOG_DOMAIN, ret == EAGAIN ? FI_ENOMEM : ret,
				    "cannot start the progress thread: %s",
				    ret == EINVAL ? "no CPU in progress_affinity is available" :
						    strerror(ret));
	}
	engine->pid = getpid();
	pthread_mutex_lock(&engines_lock);
	sched_list_append(&engines, &engine->in_process);
	pthread_mutex_unlock(&engines_lock);
	return 0;
}

void sched_thread_stop(struct sched_engine *engine)
{
	pthread_mutex_lock(&engines_lock);
	sched_list_remove(&engine->in_process);
	pthread_mutex_unlock(&engines_lock);
	if (engine->pid != getpid() || engine->thread_joined)
		return;

	sched_engine_lock(engine);
	tell_to_stop(engine);
	pthread_join(engine->thread, NULL);
}
