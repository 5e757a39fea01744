/* How long a collective takes as it is written, and with the best algorithm in its place. */
#ifndef ANALYSIS_REWRITE_ESTIMATE_H
#define ANALYSIS_REWRITE_ESTIMATE_H

#include "util/analysis/rewrite/slices.h"

/* Fills in the times and the algorithm of a slice that has no obstacle.  Sorts its operations. */
int estimate_slice(struct slices *slices, uint32_t index, const struct fisched_loggops *model);

#endif /* ANALYSIS_REWRITE_ESTIMATE_H */
