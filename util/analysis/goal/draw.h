/* What the two kinds of picture share. */
#ifndef ANALYSIS_GOAL_DRAW_H
#define ANALYSIS_GOAL_DRAW_H

#include "util/analysis/goal/goal.h"

const char *draw_colour(enum fisched_op_kind kind);

/* Each prints so that what came from a file stays text, in DOT or else in SVG. */
void draw_site(const struct fisched_job *job, uint32_t site, bool dot, FILE *out);
void draw_op(const struct fisched_job *job, uint32_t op, bool dot, FILE *out);

#endif /* ANALYSIS_GOAL_DRAW_H */
