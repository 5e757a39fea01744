/* How an application thread waits: it spins, then yields, then sleeps. */
#include <poll.h>
#include <sys/param.h>

#include "base/futex.h"
#include "engine/engine.h"

#define SPIN_TIME (50 * SCHED_US)
#define YIELD_TIME SCHED_MS
#define STEPS_PER_CLOCK 32
/* A yield that takes longer has run another thread, which spinning would only delay. */
#define LONE_YIELD (2 * SCHED_US)
/* A scheduler may decline a yield even so.  After this many in a row the CPU counts as ours. */
#define LONE_YIELDS 16
/* A longer one has lost a time slice to a thread that does not yield.  Some spin is cheaper. */
#define COSTLY_YIELD SCHED_MS
#define SPIN_SHARE 256

/* How often to read descriptors: while idle anyway, and with no thread to say when. */
#define IDLE_LOOK (50 * SCHED_US)
#define BUSY_LOOK SCHED_MS

#define STEPS_PER_POLL 16
/* About the time that a small message takes on one host. */
#define STEPS_PER_TRY 128
/* A caller that takes longer from one poll to the next has other things to do. */
#define TIGHT_POLL (3 * SCHED_US)

/* The longest that the progress thread may go without a kick. */
#define SHORT_SLEEP SCHED_FRUGAL_REST

/* Returns when to look again without news, which is 0 if there is work. */
static uint64_t arm(struct sched_engine *engine, enum sched_driver driver)
{
	uint64_t now = sched_now();
	uint64_t events = engine->events;
	uint64_t due;

	sched_poller_dispatch(&engine->poller);
	due = sched_engine_tick(engine, now);
	if (sched_engine_step(engine, driver) || engine->events != events)
		return 0;
	sched_list_for_each (at, &engine->ports) {
		struct sched_port *port = container_of(at, struct sched_port, entry);
		uint64_t links_due = sched_links_arm(&port->proto.links, now);

		due = MIN(due, links_due);
	}
	return due;
}

static void disarm(struct sched_engine *engine)
{
	sched_list_for_each (at, &engine->ports)
		sched_links_disarm(&container_of(at, struct sched_port, entry)->proto.links);
}

unsigned int sched_engine_wait_for(struct sched_engine *engine, unsigned int causes,
				   uint64_t timeout)
{
	struct pollfd fds[] = { { causes & SCHED_BY_ALARM ? engine->alarm.fd : -1, POLLIN, 0 },
				{ causes & SCHED_BY_POLLER ? engine->poller.fd : -1, POLLIN, 0 } };
	struct timespec limit = sched_timespec(timeout);

	if (ppoll(fds, 2, timeout == SCHED_NEVER ? NULL : &limit, NULL) <= 0)
		return 0;
	if (fds[0].revents)
		engine->alarm.readable(&engine->alarm);
	if (fds[1].revents)
		atomic_fetch_or(&engine->due, SCHED_DUE_FDS);
	return (fds[0].revents ? SCHED_BY_ALARM : 0) | (fds[1].revents ? SCHED_BY_POLLER : 0);
}

unsigned int sched_engine_sleep(struct sched_engine *engine, enum sched_driver driver,
				uint64_t deadline)
{
	/* Arming reads the poller, which would take a sleeper's kick from it. */
	uint64_t due = engine->has_sleeper ? 0 : arm(engine, driver);
	uint64_t timeout = sched_time_until(MIN(due, deadline));
	bool is_app = driver != SCHED_IN_BACKGROUND;
	unsigned int causes = 0, kicks = engine->kicks;

	/* Another thread may have become the sleeper while a call ran, before arming or in it. */
	if (engine->has_sleeper)
		return 0;
	if (timeout) {
		engine->has_sleeper = true;
		engine->sleeper_waits = is_app;
		engine->needs_kick = is_app || timeout > SHORT_SLEEP;
		sched_engine_unlock(engine);
		causes = sched_engine_wait_for(
			engine, SCHED_BY_POLLER | (is_app ? 0 : SCHED_BY_ALARM), timeout);
		sched_engine_lock(engine);
		engine->has_sleeper = engine->sleeper_waits = engine->needs_kick = false;
	}
	/* Left readable, it would end the next sleep too. */
	if (engine->kicks != kicks)
		engine->kick.readable(&engine->kick);
	disarm(engine);
	/* Someone else must take over the watch. */
	sched_engine_wake_waiters(engine);
	sched_engine_rouse_outside(engine);
	if (engine->thread_parked)
		sched_thread_nudge(engine);
	return causes;
}

static void follow(struct sched_engine *engine, uint64_t deadline)
{
	unsigned int seen = atomic_load(&engine->wakeups);

	engine->followers++;
	sched_engine_unlock(engine);
	sched_futex_wait(&engine->wakeups, seen, sched_time_until(deadline));
	sched_engine_lock(engine);
}

static void yield(struct sched_engine *engine, uint64_t now)
{
	uint64_t took;

	sched_engine_look_around(engine, now, IDLE_LOOK);
	if (atomic_load_explicit(&engine->attendance, memory_order_relaxed) == SCHED_BACKED_OFF)
		sched_thread_put_off(engine);
	atomic_store_explicit(&engine->is_yielding, true, memory_order_relaxed);
	sched_engine_unlock(engine);
	sched_yield();
	sched_engine_lock(engine);
	atomic_store_explicit(&engine->is_yielding, false, memory_order_relaxed);
	took = sched_now() - now;
	if (took > LONE_YIELD) {
		engine->crowded = LONE_YIELDS;
		engine->crowded_spin = took < COSTLY_YIELD ? 0 : MIN(took / SPIN_SHARE, SPIN_TIME);
	} else if (engine->crowded) {
		engine->crowded--;
	}
}

static uint64_t spin_time(const struct sched_engine *engine)
{
	return engine->crowded ? engine->crowded_spin : SPIN_TIME;
}

/* A driver keeps the lock from step to step, until it sees that someone wants it. */
static SCHED_NOINLINE void make_way(struct sched_engine *engine)
{
	sched_engine_unlock(engine);
	/* Bounded, because with many threads someone may always want the lock. */
	for (int i = 0; i < 100 && sched_lock_is_wanted(&engine->lock); i++)
		sched_yield();
	sched_engine_lock(engine);
}

/* False if the time is up. */
static SCHED_NOINLINE bool pass_time(struct sched_engine *engine, struct sched_waiter *waiter,
				     bool progress)
{
	uint64_t now = sched_now();

	if (!waiter->deadline)
		waiter->deadline = waiter->timeout_ms < 0 ?
					   SCHED_NEVER :
					   now + (uint64_t)waiter->timeout_ms * SCHED_MS;
	if (!engine->has_thread)
		sched_engine_look_around(engine, now, BUSY_LOOK);
	if (now >= waiter->deadline)
		return false;
	if (!waiter->idle_since)
		waiter->idle_since = now;
	if (progress || now - waiter->idle_since < spin_time(engine))
		return true;

	if (now - waiter->idle_since < YIELD_TIME)
		yield(engine, now);
	else if (engine->has_sleeper)
		follow(engine, waiter->deadline);
	else
		sched_engine_sleep(engine, waiter->driver, waiter->deadline);
	/* No more spinning until something happens. */
	waiter->steps = STEPS_PER_CLOCK - 1;
	return true;
}

static inline void note_arrival(struct sched_engine *engine)
{
	if (sched_unlikely(engine->large_runs) && sched_now() - engine->app_left > SCHED_ABSENCE)
		engine->absences++;
}

static inline void note_leaving(struct sched_engine *engine)
{
	if (sched_unlikely(engine->large_runs))
		engine->app_left = sched_now();
}

static bool await(struct sched_engine *engine, struct sched_waiter *waiter)
{
	uint64_t events = engine->events;

	if (sched_unlikely(!engine->has_thread && !(++engine->waits % STEPS_PER_CLOCK)))
		sched_engine_look_around(engine, sched_now(), BUSY_LOOK);
	while (engine->events == events) {
		bool progress = sched_engine_step(engine, waiter->driver);

		if (progress)
			waiter->idle_since = 0;
		else
			sched_cpu_relax();
		if (engine->events != events && waiter->timeout_ms < 0)
			break;
		if (sched_unlikely(sched_lock_is_wanted(&engine->lock)))
			make_way(engine);
		progress |= engine->events != events;
		if ((!(++waiter->steps % STEPS_PER_CLOCK) || (engine->crowded && !progress)) &&
		    !pass_time(engine, waiter, progress))
			return false;
	}
	return true;
}

bool sched_engine_await(struct sched_engine *engine, struct sched_waiter *waiter)
{
	bool has_event;

	note_arrival(engine);
	has_event = await(engine, waiter);
	note_leaving(engine);
	return has_event;
}

/*
 * A caller that polls in a tight loop is a waiter, and yields as one.  `polls` have just passed.
 * One whose loop is slow may be losing the CPU in it, which only a yield of ours can show.
 */
static SCHED_NOINLINE void check_for_tight_loop(struct sched_engine *engine, unsigned int polls)
{
	uint64_t now = sched_now();
	bool is_idle = engine->empty_polls > polls;
	bool is_waiting = is_idle && (now - engine->last_poll < polls * TIGHT_POLL ||
				      sched_engine_is_attended(engine));

	if (!is_waiting)
		engine->polling_since = now;
	if (is_waiting || sched_engine_is_attended(engine) ?
		    now - engine->polling_since >= spin_time(engine) :
		    is_idle && !engine->crowded)
		yield(engine, now);
	engine->last_poll = sched_now();
}

void sched_engine_poll(struct sched_engine *engine)
{
	uint64_t events = engine->events;
	int steps = 0;

	note_arrival(engine);
	if (!engine->has_thread)
		sched_engine_look_around(engine, sched_now(), BUSY_LOOK);
	while (sched_engine_step(engine, SCHED_IN_WAIT_CALL) && ++steps < STEPS_PER_POLL &&
	       engine->events == events)
		;
	if (steps)
		engine->empty_polls = 0;
	else if (!(++engine->empty_polls % STEPS_PER_CLOCK) || engine->crowded)
		check_for_tight_loop(engine, engine->crowded ? 1 : STEPS_PER_CLOCK);
	note_leaving(engine);
}

void sched_engine_try(struct sched_engine *engine, const bool *running)
{
	int steps = engine->crowded ? 1 : STEPS_PER_TRY;

	note_arrival(engine);
	if (!engine->has_thread)
		sched_engine_look_around(engine, sched_now(), BUSY_LOOK);
	/* Even a run that needs no step shows the thread that the application is here. */
	sched_count_under_lock(&engine->app_steps);
	while (*running && steps > 0 && !sched_lock_is_wanted(&engine->lock)) {
		if (sched_engine_step(engine, SCHED_IN_WAIT_CALL)) {
			engine->empty_polls = 0;
			steps -= STEPS_PER_TRY / STEPS_PER_POLL;
		} else {
			steps--;
			sched_cpu_relax();
		}
	}
	note_leaving(engine);
}

bool sched_engine_may_sleep(struct sched_engine *engine)
{
	uint64_t due;

	if (!sched_list_empty(&engine->callers[SCHED_CALLS_APP_THREAD]))
		return false;
	if (engine->has_thread) {
		sched_thread_nudge(engine);
		return true;
	}
	engine->has_outside_sleeper |= engine->has_sleeper;
	if (engine->has_sleeper)
		return true;

	/* With no thread, the application's descriptor includes the poller's. */
	due = arm(engine, SCHED_IN_CONTROL_CALL);
	if (!due || !sched_list_empty(&engine->callers[SCHED_CALLS_ANY_THREAD])) {
		sched_engine_rouse_outside(engine);
		return false;
	}
	sched_engine_set_alarm(engine, due);
	engine->needs_kick = true;
	engine->has_outside_sleeper = true;
	atomic_fetch_or(&engine->due, SCHED_DUE_FDS | SCHED_DUE_TIMERS);
	return true;
}
