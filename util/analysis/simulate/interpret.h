/* What the buffers of a job hold in the end. */
#ifndef ANALYSIS_SIMULATE_INTERPRET_H
#define ANALYSIS_SIMULATE_INTERPRET_H

#include "util/analysis/check/matching.h"

/* The bytes of all buffers of a job that is interpreted. */
#define JOB_MAX_MEMORY (UINT64_C(1) << 32)

/*
 * The sequential interpreter.  memory[b] is where the byte at buffers[b].info.begin is, and
 * job_memory_create fills every buffer with bytes that depend on the seed, the rank, the buffer's
 * name and the offset.  Those that end up in a floating-point or logical reduction make small
 * whole numbers, so that the order of a sum does not show.
 */
int job_memory_create(const struct fisched_job *job, uint64_t seed, unsigned char ***memory);
void job_memory_free(unsigned char **memory);
int job_interpret(const struct fisched_job *job, const struct matching *matching,
		  unsigned char *const *memory);

#endif /* ANALYSIS_SIMULATE_INTERPRET_H */
