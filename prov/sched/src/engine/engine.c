#include "engine/engine.h"

#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/timerfd.h>

#include "base/futex.h"
#include "base/log.h"
#include "engine/schedule.h"
#include "engine/trace.h"

static void drain(struct sched_watch *watch)
{
	eventfd_t count;

	eventfd_read(watch->fd, &count);
}

static int take_descriptor(struct sched_watch *watch, int fd)
{
	*watch = (struct sched_watch){ .fd = fd, .readable = drain };
	if (fd < 0)
		return sched_refuse(FI_LOG_DOMAIN, errno, "no descriptor: %s", strerror(errno));
	return 0;
}

int sched_engine_init(struct sched_engine *engine)
{
	int ret;

	sched_list_init(&engine->ports);
	sched_list_init(&engine->ready);
	sched_list_init(&engine->chores);
	for (int i = 0; i < SCHED_CALL_QUEUES; i++)
		sched_list_init(&engine->callers[i]);
	engine->poller.fd = engine->kick.fd = engine->alarm.fd = -1;

	ret = sched_settings_read(&engine->settings);
	if (!ret)
		ret = sched_poller_init(&engine->poller);
	if (!ret)
		ret = take_descriptor(&engine->kick, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (!ret)
		ret = sched_poller_add(&engine->poller, &engine->kick);
	if (!ret)
		ret = take_descriptor(&engine->alarm,
				      timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
	if (!ret && engine->settings.trace)
		ret = sched_trace_open(&engine->trace, engine->settings.trace);
	if (!ret && engine->settings.progress_thread)
		ret = sched_thread_start(engine);
	else if (!ret)
		ret = sched_poller_add(&engine->poller, &engine->alarm);
	if (ret)
		sched_engine_close(engine);
	return ret;
}

void sched_engine_close(struct sched_engine *engine)
{
	if (engine->pid)
		sched_thread_stop(engine);
	if (engine->trace)
		sched_trace_close(engine->trace);
	sched_fd_close(engine->alarm.fd);
	sched_fd_close(engine->kick.fd);
	sched_poller_close(&engine->poller);
}

SCHED_NOINLINE void sched_engine_kick(struct sched_engine *engine)
{
	engine->needs_kick = false;
	engine->kicks++;
	eventfd_write(engine->kick.fd, 1);
}

SCHED_NOINLINE void sched_engine_set_alarm(struct sched_engine *engine, uint64_t at)
{
	struct itimerspec alarm = { .it_value = sched_timespec(at == SCHED_NEVER ? 0 : at) };

	atomic_store_explicit(&engine->alarm_at, at, memory_order_relaxed);
	timerfd_settime(engine->alarm.fd, TFD_TIMER_ABSTIME, &alarm, NULL);
}

SCHED_NOINLINE void sched_engine_end_attendance(struct sched_engine *engine)
{
	if (atomic_exchange(&engine->attendance, SCHED_UNATTENDED) == SCHED_BACKED_OFF)
		sched_thread_nudge(engine);
}

SCHED_NOINLINE void sched_engine_wake_waiters(struct sched_engine *engine)
{
	if (engine->sleeper_waits && engine->needs_kick)
		sched_engine_kick(engine);
	if (engine->followers)
		sched_futex_bump(&engine->wakeups);
	engine->followers = 0;
}

uint64_t sched_engine_tick(struct sched_engine *engine, uint64_t now)
{
	uint64_t due = SCHED_NEVER;

	sched_list_for_each (at, &engine->ports) {
		struct sched_port *port = container_of(at, struct sched_port, entry);
		uint64_t proto_due = sched_proto_tick(&port->proto, now);
		uint64_t stall_due = sched_report_stalls(port, now);

		due = MIN(due, MIN(proto_due, stall_due));
	}
	if (engine->trace)
		sched_trace_flush(engine->trace);
	return due;
}

static SCHED_NOINLINE void do_due(struct sched_engine *engine)
{
	unsigned int due = atomic_exchange(&engine->due, 0);

	/* What is readable is the sleeper's wake-up: taking it would leave it asleep. */
	if (due & SCHED_DUE_FDS && !engine->has_sleeper && sched_poller_dispatch(&engine->poller)) {
		sched_engine_rouse_outside(engine);
		sched_list_for_each (at, &engine->ports)
			sched_links_unwatch(
				&container_of(at, struct sched_port, entry)->proto.links);
	}
	if (due & SCHED_DUE_TIMERS)
		sched_engine_tick(engine, sched_now());
}

void sched_engine_look_around(struct sched_engine *engine, uint64_t now, uint64_t period)
{
	if (now - engine->last_dispatch < period)
		return;
	engine->last_dispatch = now;
	atomic_fetch_or(&engine->due, SCHED_DUE_FDS | SCHED_DUE_TIMERS);
}

bool sched_engine_has_backlog(struct sched_engine *engine)
{
	sched_list_for_each (at, &engine->ports) {
		struct sched_port *port = container_of(at, struct sched_port, entry);

		if (sched_proto_has_backlog(&port->proto))
			return true;
	}
	return false;
}

bool sched_engine_step(struct sched_engine *engine, enum sched_driver driver)
{
	bool progress = false;

	if (sched_unlikely(atomic_load_explicit(&engine->due, memory_order_relaxed)))
		do_due(engine);
	sched_list_for_each (at, &engine->ports)
		progress |= sched_proto_poll(&container_of(at, struct sched_port, entry)->proto);
	if (sched_unlikely(!sched_list_empty(&engine->chores)))
		progress |= sched_do_chore(engine);
	if (!sched_list_empty(&engine->ready))
		progress |= sched_start_ready(engine);
	sched_list_for_each (at, &engine->ports)
		sched_links_flush(&container_of(at, struct sched_port, entry)->proto.links);

	if (driver != SCHED_IN_BACKGROUND) {
		sched_count_under_lock(&engine->app_steps);
		if (progress)
			sched_engine_note_progress(engine);
	}
	if (sched_unlikely(!sched_list_empty(&engine->callers[SCHED_CALLS_ANY_THREAD]) ||
			   !sched_list_empty(&engine->callers[SCHED_CALLS_APP_THREAD])))
		progress |= sched_run_call(engine, driver);
	return progress;
}
