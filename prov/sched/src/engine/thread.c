/*
 * The progress thread.  Waking it costs more than a whole small run, so while the application
 * starts work that it may leave, the thread comes by on a timer.  Each visit takes the
 * application's CPU for a moment, so after a quiet spell it sleeps until it is needed.
 */
#include <signal.h>
#include <sys/param.h>

#include "base/log.h"
#include "engine/trace.h"

#define SHORTEST_REST (100 * SCHED_US)
#define LONGEST_REST SCHED_MS
/* An application that attends its runs keeps the alarm up to this far off. */
#define WATCHDOG (20 * SCHED_MS)
#define QUIET_SPELL (50 * SCHED_MS)
/* For the next frame of a transfer that is moving. */
#define SPIN_TIME (40 * SCHED_US)
#define TIMER_PERIOD (4 * SCHED_MS)

/* An application that takes fewer steps during a rest is not driving. */
#define DRIVING_STEPS 8

struct thread {
	struct sched_engine *engine;
	unsigned int woken_by;
	unsigned int activity;
	uint64_t last_activity;
	uint64_t last_timers;
};

static unsigned int app_steps(struct sched_engine *engine)
{
	return atomic_load_explicit(&engine->app_steps, memory_order_relaxed);
}

/* A visit would cost the application more time than a small run could gain by it. */
static bool is_frugal(struct sched_engine *engine)
{
	return atomic_load_explicit(&engine->lacks_cpu, memory_order_relaxed) &&
	       !atomic_load_explicit(&engine->large_runs, memory_order_relaxed);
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

	if (quiet >= QUIET_SPELL)
		return SCHED_NEVER;
	return now + (is_frugal(thread->engine) ? SCHED_FRUGAL_REST :
						  MIN(SHORTEST_REST + quiet / 8, LONGEST_REST));
}

/* Whether there can be work for us, even with no schedule running and no backlog. */
static bool needs_watch(struct sched_engine *engine)
{
	sched_list_for_each (at, &engine->ports) {
		struct sched_port *port = container_of(at, struct sched_port, entry);

		if (!port->runs_only || sched_links_need_watch(&port->proto.links))
			return true;
	}
	return sched_list_empty(&engine->ports);
}

/* Where nothing can come, the peers are spared the doorbells that a sleeper would ask for. */
static uint64_t stand_down(struct sched_engine *engine, uint64_t visit)
{
	if (visit != SCHED_NEVER)
		return sched_time_until(visit);
	atomic_store(&engine->attendance, SCHED_BACKED_OFF);
	return SCHED_NEVER;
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
		engine->absences++;
		progress = sched_engine_step(engine, SCHED_IN_BACKGROUND);
		now = sched_now();
		visit = next_visit(thread, now);
		if (!engine->running && !needs_watch(engine) &&
		    sched_engine_tick(engine, now) == SCHED_NEVER &&
		    !sched_engine_has_backlog(engine))
			return stand_down(engine, visit);
		sched_engine_look_around(engine, now, LONGEST_REST);
		if (progress && !engine->crowded && !is_frugal(engine))
			spin_until = now + SPIN_TIME;
		if (now < spin_until)
			continue;

		if (sched_engine_sleep(engine, SCHED_IN_BACKGROUND, visit) & SCHED_BY_ALARM) {
			steps = app_steps(engine);
			continue;
		}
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

/* From then on the application owns the alarm: it puts that off, or brings it forward. */
static bool back_off(struct thread *thread)
{
	struct sched_engine *engine = thread->engine;
	enum sched_attendance attendance = atomic_load(&engine->attendance);
	uint64_t now = sched_now();

	/* The poller may still be readable. */
	if (attendance != SCHED_ATTENDED || thread->woken_by ||
	    quiet_time(thread, now) < QUIET_SPELL)
		return attendance == SCHED_BACKED_OFF;
	sched_engine_set_alarm(engine, now + WATCHDOG);
	return atomic_compare_exchange_strong(&engine->attendance, &attendance, SCHED_BACKED_OFF);
}

/* True if the application has driven, and nobody has asked for us. */
static bool rest(struct thread *thread, uint64_t time)
{
	struct sched_engine *engine = thread->engine;
	enum sched_attendance backed_off = SCHED_BACKED_OFF;
	unsigned int steps = app_steps(engine);

	if (!back_off(thread)) {
		if (is_frugal(engine) && time != SCHED_NEVER)
			time = SCHED_FRUGAL_REST;
		thread->woken_by = sched_engine_wait_for(engine, SCHED_BY_ALARM, time);
		steps = app_steps(engine) - steps;
		return atomic_load_explicit(&engine->is_yielding, memory_order_relaxed) ||
		       (!thread->woken_by && steps >= (is_frugal(engine) ? 1 : DRIVING_STEPS));
	}
	/* Whoever stops us may have set the alarm before we did. */
	if (!atomic_load(&engine->stopping))
		thread->woken_by = sched_engine_wait_for(engine, SCHED_BY_ALARM | SCHED_BY_POLLER,
							 SCHED_NEVER);
	atomic_compare_exchange_strong(&engine->attendance, &backed_off, SCHED_ATTENDED);
	return false;
}

static void *thread_main(void *engine)
{
	struct thread thread = { .engine = engine };
	uint64_t time = SHORTEST_REST;

	pthread_setname_np(pthread_self(), SCHED_NAME);
	while (!atomic_load(&thread.engine->stopping)) {
		if (rest(&thread, time) || !sched_lock_try(&thread.engine->lock)) {
			point_out_due_work(&thread);
			time = thread.woken_by ? SCHED_ABSENCE : MIN(2 * time, LONGEST_REST);
		} else {
			time = serve(&thread);
			sched_engine_unlock(engine);
		}
	}
	return NULL;
}

/* Not at once, or it would take the CPU from a caller that is about to wait. */
SCHED_NOINLINE void sched_thread_nudge(struct sched_engine *engine)
{
	uint64_t at = atomic_load_explicit(&engine->alarm_at, memory_order_relaxed);
	uint64_t now = sched_now();

	engine->thread_parked = false;
	atomic_store(&engine->attendance, SCHED_UNATTENDED);
	if (at <= now || at > now + SCHED_ABSENCE)
		sched_engine_set_alarm(engine, now + SCHED_ABSENCE);
}

void sched_thread_put_off(struct sched_engine *engine)
{
	uint64_t at = atomic_load_explicit(&engine->alarm_at, memory_order_relaxed);
	uint64_t now;

	if (!needs_watch(engine)) {
		if (sched_unlikely(at != SCHED_NEVER))
			sched_engine_set_alarm(engine, SCHED_NEVER);
		return;
	}
	now = sched_coarse_now();
	if (sched_unlikely(at == SCHED_NEVER || at < now + WATCHDOG / 2)) {
		sched_engine_set_alarm(engine, sched_now() + WATCHDOG);
		atomic_fetch_or(&engine->due, SCHED_DUE_TIMERS);
	}
}

void sched_thread_move(struct sched_engine *engine, const cpu_set_t *cpus)
{
	if (!engine->has_thread || CPU_COUNT(&engine->settings.progress_affinity))
		return;
	engine->lacks_cpu = !CPU_COUNT(cpus);
	if (CPU_COUNT(cpus) && pthread_setaffinity_np(engine->thread, sizeof(*cpus), cpus))
		sched_warn(FI_LOG_EP_CTRL, "the progress thread may use none of the spare CPUs");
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
