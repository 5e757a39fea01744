/* What the tests of detecting and of rewriting share. */
#ifndef ANALYSIS_DETECT_TEST_SUPPORT_H
#define ANALYSIS_DETECT_TEST_SUPPORT_H

#include "util/analysis/detect/detect.h"
#include "util/analysis/goal/test/text.h"

/* What detect prints.  The text lasts until the next capture. */
const char *detected(const struct fisched_job *job);

/* Whether a line starts with the kind's name, even as part of a longer one, and has the text. */
bool has_line(const char *lines, enum fisched_coll_kind kind, const char *text);

/* Each of these is text for a rank, in which % stands for the number of another. */
struct text {
	uint32_t ranks, root;
	const char *root_once, *root_each; /* the second for each other rank */
	const char *others;		   /* % is the rank's own */
	const char *next;		   /* in addition, for the rank after the root */
};

struct fisched_job *parse_captured(void);
struct fisched_job *job_of(struct text text);
void expect_detected(struct text text, const char *lines);

/* The broadcast of Hoefler and Schneider's paper, as a compiler makes it of Co-Array Fortran. */
struct text linear_bcast(uint32_t ranks, uint32_t root);

#endif /* ANALYSIS_DETECT_TEST_SUPPORT_H */
