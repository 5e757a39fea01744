/* A trace of runs and commands, in the JSON format of Chrome that Perfetto opens. */
#ifndef SCHED_TRACE_H
#define SCHED_TRACE_H

#include "engine/schedule.h"

/* The format's letters for spans that may overlap. */
enum sched_trace_phase {
	SCHED_TRACE_BEGIN = 'b',
	SCHED_TRACE_END = 'e',
};

int sched_trace_open(struct sched_trace **out, const char *prefix);
void sched_trace_close(struct sched_trace *trace);
/* Writes out what is buffered, so that a job that hangs or exits leaves its trace. */
void sched_trace_flush(struct sched_trace *trace);

void sched_trace_run(struct sched_trace *trace, const struct sched_schedule *schedule,
		     enum sched_trace_phase phase);
void sched_trace_command(struct sched_trace *trace, const struct sched_command *command,
			 enum sched_trace_phase phase);

#endif
