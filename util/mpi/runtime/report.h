/* Where the collectives went: FI_SCHED_MPI_REPORT and FI_SCHED_MPI_STRICT. */
#ifndef LAYER_REPORT_H
#define LAYER_REPORT_H

#include "util/mpi/runtime/collectives.h"
#include "util/mpi/runtime/layer.h"

enum outcome {
	RAN,
	BUILT,
	HANDED_OVER,
	NUM_OUTCOMES
};

extern uint64_t report_counts[NUM_COLLECTIVES][NUM_OUTCOMES];

/* Why this thread's last call was handed over, if calls are timed. */
extern _Thread_local const char *report_own_reason;

static inline void report_count(enum collective collective, enum outcome outcome)
{
	layer_lock();
	report_counts[collective][outcome]++;
	layer_unlock();
}

/* Ends the job, as strict mode does in place of handing a call over. */
_Noreturn void report_forbid(const char *function, const char *why) __attribute__((cold));

/* Returns LAYER_DECLINED, or aborts the job in strict mode.  `why` is a constant. */
int report_hand_over(enum collective collective, const char *function, const char *why);

/* Collective over the world, if there is one.  No rank returns before all have come. */
void report_finish(void);

#endif
