/* What the examples of fisched_pattern(3) share: a generated matrix, split by rows. */
#ifndef SPARSE_H
#define SPARSE_H

#include <fisched/pattern.h>

#include "example.h"

#define SPARSE_ROWS 50000U
#define SPARSE_MAX_ENTRIES 5

/* Stores the columns of a row's entries, and returns how many there are. */
unsigned int sparse_row(uint32_t row, uint32_t columns[SPARSE_MAX_ENTRIES]);

/* A rank owns the rows from its first up to the next rank's. */
uint32_t sparse_first_row(const struct launch_job *job, int rank);
int sparse_owner(const struct launch_job *job, uint32_t row);

struct fisched_pattern *sparse_open_pattern(struct launch_fabric *fab);
/* Ends the job with the pattern's own account of a call that failed. */
void sparse_must(const struct launch_job *job, const struct fisched_pattern *pattern, int ret);

#endif
