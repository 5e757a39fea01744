/* Where the collectives went: FI_SCHED_MPI_REPORT and FI_SCHED_MPI_STRICT. */
#ifndef LAYER_REPORT_H
#define LAYER_REPORT_H

#include "collectives.h"
#include "layer.h"

enum outcome {
	RAN,
	BUILT,
	HANDED_OVER,
	NUM_OUTCOMES
};

extern uint64_t report_counts[NUM_COLLECTIVES][NUM_OUTCOMES];

static inline void report_count(enum collective collective, enum outcome outcome)
{
	layer_lock();
	report_counts[collective][outcome]++;
	layer_unlock();
}

/* An error class if a setting is bad. */
int report_read_settings(void);

/* Returns LAYER_DECLINED, or aborts the job in strict mode. */
int report_hand_over(enum collective collective, const char *function, const char *why);

/* Collective over the world.  No rank returns before all have come. */
void report_finish(void);

#endif
