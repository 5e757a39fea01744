/*
 * A domain's lock, and the one loop that moves everything under it.
 *
 * Whoever waits, drives: a thread in a CQ or counter call runs the loop itself,
 * and the progress thread runs it only while nobody else does.
 */
#ifndef SCHED_ENGINE_H
#define SCHED_ENGINE_H

#include <pthread.h>

#include "base/clock.h"
#include "base/lock.h"
#include "proto/proto.h"

/* Work that takes a system call or the clock, and so is not looked for in every step. */
enum sched_due {
	SCHED_DUE_FDS = 1 << 0,
	SCHED_DUE_TIMERS = 1 << 1,
};

/* An application that has not driven for this long has left its runs to the thread. */
#define SCHED_ABSENCE (20 * SCHED_US)

/* The time between the visits of a thread that has no CPU of its own, while all runs are small. */
#define SCHED_FRUGAL_REST (4 * SCHED_MS)

/* Who runs the loop.  Each may run the call commands of the queues below its own number. */
enum sched_driver {
	SCHED_IN_CONTROL_CALL,
	SCHED_IN_BACKGROUND,
	SCHED_IN_WAIT_CALL,
};

enum sched_call_queue {
	SCHED_CALLS_ANY_THREAD,
	SCHED_CALLS_APP_THREAD,
	SCHED_CALL_QUEUES
};

/* While all that the application starts is attended, the thread has no reason to come by. */
enum sched_attendance {
	SCHED_UNATTENDED,
	SCHED_ATTENDED,
	SCHED_BACKED_OFF, /* attended, and the thread counts on it */
};

/* An endpoint, as the engine sees it. */
struct sched_port {
	struct sched_list entry; /* in the engine's ports, once enabled */
	struct sched_engine *engine;
	struct sched_proto proto;
	struct sched_hash commands; /* by context */
	struct sched_list schedules;
	uint64_t next_stall_check;
	bool runs_only;	      /* FI_SCHED_OPT_RUNS_ONLY */
	cpu_set_t spare_cpus; /* FI_SCHED_OPT_SPARE_CPUS */
};

/*
 * `lock` guards every object of the domain, in all layers, and is the only lock.
 * It is released to sleep, to yield and to run a call command.  The atomics are
 * what the progress thread uses while it rests, when it must not take the lock.
 */
struct sched_engine {
	struct sched_lock lock;
	atomic_uint app_steps; /* written under the lock */
	atomic_uint activity;  /* likewise: application calls that may have left work behind */
	atomic_uint due;
	_Atomic enum sched_attendance attendance;
	atomic_bool is_yielding; /* a driver has let go of the lock only for that */
	unsigned int running;	 /* schedules */
	unsigned int kicks;
	/* Grows whenever memory may have changed between the starts of two scheduled sends. */
	uint64_t edition;
	uint64_t events; /* completions, and all else that a waiter may be waiting for */

	struct sched_list ports;
	struct sched_list ready;		      /* schedules with commands to start */
	struct sched_list chores;		      /* long copies and reductions */
	struct sched_list callers[SCHED_CALL_QUEUES]; /* schedules with a call to run */

	/* One thread at a time sleeps on the poller.  Other waiters follow, on `wakeups`. */
	bool has_sleeper;
	bool sleeper_waits;	  /* it is the application's */
	bool needs_kick;	  /* it will not look again by itself soon */
	bool has_outside_sleeper; /* with no thread, one that sleeps on a wait object */
	unsigned int followers;
	atomic_uint wakeups;
	unsigned int crowded;  /* not 0 if a recent yield ran another thread */
	uint64_t crowded_spin; /* for how long a waiter spins even then */
	unsigned int waits;
	unsigned int empty_polls;
	uint64_t polling_since;
	uint64_t last_poll;
	uint64_t last_dispatch;

	struct sched_poller poller;
	struct sched_watch kick;
	/* A timer that calls the thread or, with none, an application that sleeps on its own. */
	struct sched_watch alarm;
	_Atomic uint64_t alarm_at; /* as last set */

	/* While large runs that are not attended go on, we note when the application stays away. */
	atomic_uint large_runs;
	unsigned int absences;
	uint64_t app_left;

	pthread_t thread;
	bool has_thread;
	atomic_bool lacks_cpu; /* the application has said that it leaves none idle */
	bool thread_parked;
	bool thread_joined; /* at exit */
	atomic_bool stopping;
	pid_t pid; /* of the process that started the thread, or 0 */
	struct sched_list in_process;

	/* Supplied by the layer above: makes every wait object readable. */
	void (*needs_app)(struct sched_engine *engine);

	struct sched_settings settings;
	struct sched_trace *trace;  /* NULL unless asked for */
	unsigned int num_schedules; /* ever opened */
};

/* Opening and the loop: engine.c */

/* Takes a zeroed engine. */
int sched_engine_init(struct sched_engine *engine);
/* Called without the lock. */
void sched_engine_close(struct sched_engine *engine);

static inline void sched_engine_lock(struct sched_engine *engine)
{
	if (sched_unlikely(!sched_lock_try(&engine->lock)))
		sched_lock_wait(&engine->lock, SCHED_NEVER);
}

static inline void sched_engine_unlock(struct sched_engine *engine)
{
	sched_lock_release(&engine->lock);
}

void sched_engine_kick(struct sched_engine *engine);

void sched_engine_end_attendance(struct sched_engine *engine);

static inline bool sched_engine_is_attended(struct sched_engine *engine)
{
	return atomic_load_explicit(&engine->attendance, memory_order_relaxed);
}

static inline void sched_count_under_lock(atomic_uint *counter)
{
	atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
			      memory_order_relaxed);
}

/* Makes sure that someone will see to the work that an application thread leaves. */
static inline void sched_engine_note_activity(struct sched_engine *engine)
{
	sched_count_under_lock(&engine->activity);
	if (sched_unlikely(sched_engine_is_attended(engine)))
		sched_engine_end_attendance(engine);
	if (sched_unlikely(engine->needs_kick))
		sched_engine_kick(engine);
}

void sched_thread_put_off(struct sched_engine *engine);
bool sched_engine_has_backlog(struct sched_engine *engine);

/* The same, unless that thread stays until its runs are done, and nothing else is left. */
static inline void sched_engine_note_progress(struct sched_engine *engine)
{
	enum sched_attendance attendance =
		atomic_load_explicit(&engine->attendance, memory_order_relaxed);

	if (!attendance || (!engine->running && sched_engine_has_backlog(engine))) {
		sched_engine_note_activity(engine);
		return;
	}
	if (attendance == SCHED_BACKED_OFF)
		sched_thread_put_off(engine);
	if (sched_unlikely(engine->needs_kick))
		sched_engine_kick(engine);
}

/* Before an attended run starts, with no other running. */
static inline void sched_engine_begin_attendance(struct sched_engine *engine)
{
	if (!sched_engine_is_attended(engine))
		atomic_store_explicit(&engine->attendance, SCHED_ATTENDED, memory_order_relaxed);
}

static inline void sched_port_flush_and_unlock(struct sched_port *port)
{
	sched_links_flush(&port->proto.links);
	sched_engine_unlock(port->engine);
}

/* Unlocks after a call that may have started something on the port. */
static inline void sched_port_unlock(struct sched_port *port)
{
	sched_engine_note_activity(port->engine);
	sched_port_flush_and_unlock(port);
}

void sched_engine_wake_waiters(struct sched_engine *engine);

/* After disarming the links or draining the poller, which such a sleeper relied on. */
static inline void sched_engine_rouse_outside(struct sched_engine *engine)
{
	if (engine->has_outside_sleeper) {
		engine->has_outside_sleeper = false;
		engine->needs_app(engine);
	}
}

/* Something has changed that a waiter may be waiting for. */
static inline void sched_engine_signal(struct sched_engine *engine)
{
	engine->events++;
	if (sched_unlikely(engine->followers || engine->sleeper_waits))
		sched_engine_wake_waiters(engine);
}

/* One round of progress.  It may release the lock.  True if anything happened. */
bool sched_engine_step(struct sched_engine *engine, enum sched_driver driver);
/* Reads the descriptors and runs the timers, unless that was done within `period`. */
void sched_engine_look_around(struct sched_engine *engine, uint64_t now, uint64_t period);
/* Runs the timers, and returns when they are next due. */
uint64_t sched_engine_tick(struct sched_engine *engine, uint64_t now);

/* `at` is a time, or SCHED_NEVER. */
void sched_engine_set_alarm(struct sched_engine *engine, uint64_t at);

/* Endpoints: port.c */

/* Takes a zeroed port, and leaves nothing to free on failure. */
int sched_port_init(struct sched_port *port, struct sched_engine *engine,
		    const struct sched_core_domain *core, struct fi_info *core_info);
int sched_port_enable(struct sched_port *port);
/* Says goodbye, for a bounded time in which it releases the lock.  No schedule is open. */
void sched_port_close(struct sched_port *port);

/* Waiting: wait.c */

struct sched_waiter {
	enum sched_driver driver;
	int timeout_ms; /* negative for none */
	unsigned int steps;
	uint64_t deadline;
	uint64_t idle_since;
};

enum sched_wakeup {
	SCHED_BY_ALARM = 1 << 0,
	SCHED_BY_POLLER = 1 << 1,
};

/* Without the lock, sleeps until one of `causes` or the timeout.  Returns those that came. */
unsigned int sched_engine_wait_for(struct sched_engine *engine, unsigned int causes,
				   uint64_t timeout);

/* Drives until the next event.  False once the time is up. */
bool sched_engine_await(struct sched_engine *engine, struct sched_waiter *waiter);
/* Drives a little, for a call that must not block. */
void sched_engine_poll(struct sched_engine *engine);
/* The same, and not for long, until *running is false. */
void sched_engine_try(struct sched_engine *engine, const bool *running);
/* The application is about to sleep on a descriptor.  False if it must not. */
bool sched_engine_may_sleep(struct sched_engine *engine);
/* Sleeps until there is news, or until `deadline`.  Returns what woke it, if anything. */
unsigned int sched_engine_sleep(struct sched_engine *engine, enum sched_driver driver,
				uint64_t deadline);

/* The progress thread: thread.c */

int sched_thread_start(struct sched_engine *engine);
void sched_thread_stop(struct sched_engine *engine);
/* Ends its rest in a moment, so that it takes over if nobody drives by then. */
void sched_thread_nudge(struct sched_engine *engine);
/* Unless the user has pinned it. */
void sched_thread_move(struct sched_engine *engine, const cpu_set_t *cpus);

#endif
