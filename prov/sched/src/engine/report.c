/* Telling the user why a run failed, or what it is waiting for. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/schedule.h"

#define LINE_SIZE 256
/* A stall report leaves out the waiting commands of a schedule beyond this many. */
#define MOST_WAITING_LOGGED 32

/* Text that is cut off at the buffer's end, and still counted. */
struct text {
	char *buf;
	size_t size;
	size_t len;
};

static __attribute__((format(printf, 2, 3))) void add(struct text *text, const char *format, ...)
{
	bool fits = text->len < text->size;
	va_list args;

	va_start(args, format);
	text->len += (size_t)vsnprintf(fits ? text->buf + text->len : NULL,
				       fits ? text->size - text->len : 0, format, args);
	va_end(args);
}

static void describe(struct text *text, const struct sched_command *command,
		     const struct sched_summary *summary)
{
	add(text, "%s %p", command->kind->name, (void *)command->context);
	if (summary->peer && summary->peer->addr != FI_ADDR_NOTAVAIL)
		add(text, " peer %" PRIu64, summary->peer->addr);
	if (summary->peer)
		add(text, " (%s)", sched_address_str(&summary->peer->conn.address));
	else if (command->kind->is_receive)
		add(text, " peer any");
	if (summary->has_tag)
		add(text, " tag 0x%" PRIx64, summary->tag);
}

static const char *explain(const struct sched_summary *summary, int err)
{
	if (summary->peer && summary->peer->conn.state >= SCHED_CONN_DRAINING &&
	    summary->peer->conn.err == err)
		return summary->peer->conn.why;
	if (summary->peer && err == FI_EREMOTEIO)
		return "the peer's run failed or was cancelled";
	if (summary->peer && err == FI_ETRUNC)
		return "the message is longer than the buffer";
	return fi_strerror(err);
}

SCHED_COLD void sched_report_failure(struct sched_schedule *schedule,
				     const struct sched_command *command, int err, const char *why)
{
	struct fi_sched_error *error = &schedule->error;
	struct text text = { error->text, sizeof(error->text), 0 };
	struct sched_summary summary;

	*error = (struct fi_sched_error){ .peer = FI_ADDR_NOTAVAIL, .err = err };
	if (!command) {
		add(&text, "the run was cancelled");
		return;
	}
	sched_command_summarize(command, &summary);
	error->command = command->context;
	error->peer = summary.peer ? summary.peer->addr : FI_ADDR_NOTAVAIL;
	error->tag = summary.tag;
	describe(&text, command, &summary);
	add(&text, ": %s", why ? why : explain(&summary, err));
	sched_warn(FI_LOG_EP_DATA, "schedule %p failed: %s", schedule->context, error->text);
}

static void describe_run(struct text *text, const struct sched_schedule *schedule)
{
	add(text, "schedule %u (context %p), run %" PRIu64 ", space %u%s%s\n", schedule->number,
	    schedule->context, schedule->run - 1, schedule->space,
	    schedule->error.err ? ", ending: " : "",
	    schedule->error.err ? schedule->error.text : "");
}

/* Adds a line if the vertex is an unfinished command. */
static enum sched_command_state describe_vertex(struct text *text,
						const struct sched_vertex *vertex)
{
	enum sched_command_state state =
		vertex->command ? sched_command_state(vertex->command) : SCHED_SUCCEEDED;
	struct sched_summary summary;

	if (state != SCHED_WAITING && state != SCHED_ACTIVE)
		return state;
	sched_command_summarize(vertex->command, &summary);
	add(text, "  ");
	describe(text, vertex->command, &summary);
	if (state == SCHED_WAITING)
		add(text, ": not started\n");
	else if (summary.peer && summary.peer->conn.state < SCHED_CONN_UP)
		add(text, ": started, the peer has not answered yet\n");
	else if (summary.peer && !vertex->command->kind->is_receive &&
		 !sched_peer_has_credit(summary.peer))
		add(text, ": started, but the peer holds too many unreceived messages of ours\n");
	else if (summary.len)
		add(text, ": started, %zu of %zu bytes\n", summary.moved, summary.len);
	else
		add(text, ": started\n");
	return state;
}

size_t sched_report_runs(struct sched_port *port, char *buf, size_t len)
{
	struct text text = { buf, len, 0 };

	if (len)
		buf[0] = '\0';
	sched_list_for_each (at, &port->schedules) {
		const struct sched_schedule *schedule =
			container_of(at, struct sched_schedule, in_port);
		const struct sched_graph *graph = &schedule->graph;

		if (!schedule->running)
			continue;
		describe_run(&text, schedule);
		for (uint32_t i = 0; i < graph->count; i++)
			describe_vertex(&text, &graph->vertices[graph->order[i]]);
	}
	return text.len;
}

/* Whatever the log level: the user has asked for this by name. */
#define log_stall(...) sched_alert(FI_LOG_EP_DATA, __VA_ARGS__)

static void report_stall(const struct sched_schedule *schedule, uint64_t stalled)
{
	const struct sched_graph *graph = &schedule->graph;
	char line[LINE_SIZE];
	size_t waiting = 0;

	describe_run(&(struct text){ line, sizeof(line), 0 }, schedule);
	log_stall("no progress for %.1f s in %s", (double)stalled / SCHED_SECOND, line);
	for (uint32_t i = 0; i < graph->count; i++) {
		enum sched_command_state state = describe_vertex(
			&(struct text){ line, sizeof(line), 0 }, &graph->vertices[graph->order[i]]);

		if (state == SCHED_ACTIVE ||
		    (state == SCHED_WAITING && ++waiting <= MOST_WAITING_LOGGED))
			log_stall("%s", line);
	}
	if (waiting > MOST_WAITING_LOGGED)
		log_stall("  and %zu more not started\n", waiting - MOST_WAITING_LOGGED);
}

/* A number that changes whenever the run moves. */
static uint64_t progress_mark(const struct sched_schedule *schedule)
{
	uint64_t mark = sched_hash_of(schedule->run, schedule->unfinished);

	for (uint32_t i = 0; i < schedule->graph.count; i++) {
		const struct sched_command *command = schedule->graph.vertices[i].command;
		struct sched_summary summary;

		if (command && sched_command_state(command) == SCHED_ACTIVE) {
			sched_command_summarize(command, &summary);
			mark += summary.moved + 1;
		}
	}
	return mark;
}

static void check_for_stall(struct sched_schedule *schedule, uint64_t now, uint64_t limit)
{
	uint64_t mark = progress_mark(schedule);

	if (mark != schedule->stall.mark) {
		schedule->stall.mark = mark;
		schedule->stall.since = now;
		schedule->stall.reported = false;
	} else if (!schedule->stall.reported && now - schedule->stall.since >= limit) {
		report_stall(schedule, now - schedule->stall.since);
		schedule->stall.reported = true;
	}
}

uint64_t sched_report_stalls(struct sched_port *port, uint64_t now)
{
	uint64_t limit = port->engine->settings.stall_report;
	bool is_due = now >= port->next_stall_check;
	bool any_running = false;

	if (!limit)
		return SCHED_NEVER;
	if (is_due)
		port->next_stall_check = now + MAX(limit / 4, 10 * SCHED_MS);
	sched_list_for_each (at, &port->schedules) {
		struct sched_schedule *schedule = container_of(at, struct sched_schedule, in_port);

		if (schedule->running && is_due)
			check_for_stall(schedule, now, limit);
		any_running |= schedule->running;
	}
	return any_running ? port->next_stall_check : SCHED_NEVER;
}
