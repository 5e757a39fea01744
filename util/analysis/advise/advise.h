/* Finds the collectives that a recorded program wrote by hand: see fi_sched_record(7). */
#ifndef ANALYSIS_ADVISE_ADVISE_H
#define ANALYSIS_ADVISE_ADVISE_H

#include "util/analysis/simulate/simulate.h"

/* Prints a paragraph for each, with its repeats together, or "none". */
int job_advise(const struct fisched_job *job, const struct fisched_loggops *model,
	       const struct host_model *hosts, FILE *out);

#endif /* ANALYSIS_ADVISE_ADVISE_H */
