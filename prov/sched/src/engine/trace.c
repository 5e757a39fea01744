#include "engine/trace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

#define LONGEST_PIECE 256

/* Not a FILE, whose buffer a forked child would write a second time when it exits. */
struct sched_trace {
	int fd;
	pid_t pid;
	size_t used;
	char buffer[64 * 1024];
};

void sched_trace_flush(struct sched_trace *trace)
{
	for (size_t done = 0; done < trace->used && trace->fd >= 0;) {
		ssize_t written = write(trace->fd, trace->buffer + done, trace->used - done);

		if (written > 0) {
			done += (size_t)written;
		} else if (errno != EINTR) {
			sched_warn(FI_LOG_DOMAIN, "the trace ends here: %s", strerror(errno));
			close(trace->fd);
			trace->fd = -1;
		}
	}
	trace->used = 0;
}

static __attribute__((format(printf, 2, 3))) void add(struct sched_trace *trace, const char *format,
						      ...)
{
	va_list args;

	va_start(args, format);
	trace->used += (size_t)vsnprintf(trace->buffer + trace->used, LONGEST_PIECE, format, args);
	va_end(args);
}

int sched_trace_open(struct sched_trace **out, const char *prefix)
{
	static atomic_uint opened;
	struct sched_trace *trace = calloc(1, sizeof(*trace));
	char path[PATH_MAX + 1];

	if (!trace)
		return -FI_ENOMEM;
	trace->pid = getpid();
	/* Processes of other hosts may share the folder, and the PID. */
	do {
		snprintf(path, sizeof(path), "%s.%d.%u.json", prefix, trace->pid,
			 atomic_fetch_add(&opened, 1));
		trace->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	} while (trace->fd < 0 && errno == EEXIST);
	if (trace->fd < 0) {
		int ret = sched_refuse(FI_LOG_DOMAIN, errno, "cannot write the trace %s: %s", path,
				       strerror(errno));

		free(trace);
		return ret;
	}
	add(trace,
	    "[{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"args\":{\"name\":\"" SCHED_NAME
	    "\"}}",
	    trace->pid);
	*out = trace;
	return 0;
}

void sched_trace_close(struct sched_trace *trace)
{
	add(trace, "\n]\n");
	sched_trace_flush(trace);
	sched_fd_close(trace->fd);
	free(trace);
}

/* Up to the opening of its arguments.  Each id is a track, within this process. */
static void begin_event(struct sched_trace *trace, enum sched_trace_phase phase,
			const char *category, const char *name, const void *id)
{
	uint64_t now = sched_now();

	/* Only between events, so that the file of a killed process can be opened. */
	if (sizeof(trace->buffer) - trace->used < (size_t)8 * LONGEST_PIECE)
		sched_trace_flush(trace);
	add(trace,
	    ",\n{\"ph\":\"%c\",\"cat\":\"%s\",\"name\":\"%s\",\"id2\":{\"local\":\"%p\"},"
	    "\"pid\":%d,\"tid\":%d,\"ts\":%" PRIu64 ".%03" PRIu64 ",\"args\":{",
	    phase, category, name, id, trace->pid, trace->pid, now / SCHED_US, now % SCHED_US);
}

SCHED_COLD void sched_trace_run(struct sched_trace *trace, const struct sched_schedule *schedule,
				enum sched_trace_phase phase)
{
	begin_event(trace, phase, "run", "run", schedule);
	if (phase == SCHED_TRACE_BEGIN)
		add(trace, "\"schedule\":%u,\"run\":%" PRIu64 "}}", schedule->number,
		    schedule->run - 1);
	else
		add(trace, "\"error\":%d}}", schedule->error.err);
}

SCHED_COLD void sched_trace_command(struct sched_trace *trace, const struct sched_command *command,
				    enum sched_trace_phase phase)
{
	struct sched_summary summary;

	begin_event(trace, phase, "command", command->kind->name, command);
	if (phase == SCHED_TRACE_BEGIN) {
		sched_command_summarize(command, &summary);
		add(trace, "\"schedule\":%u,\"context\":\"%p\",\"bytes\":%zu",
		    command->schedule->number, (void *)command->context, summary.len);
		if (summary.peer)
			add(trace, ",\"peer\":%" PRId64, (int64_t)summary.peer->addr);
		if (summary.has_tag)
			add(trace, ",\"tag\":\"0x%" PRIx64 "\"", summary.tag);
	}
	add(trace, "}}");
}
