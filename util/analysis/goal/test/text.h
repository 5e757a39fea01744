/* Jobs from strings, and back. */
#ifndef ANALYSIS_GOAL_TEST_TEXT_H
#define ANALYSIS_GOAL_TEST_TEXT_H

#include <criterion/criterion.h>

#include "util/analysis/goal/goal.h"
#include "util/lib/base/array.h"

#define TIME_LIMIT 120

/* A stream that collects text, which lasts until the next capture. */
FILE *capture(void);
const char *captured(void);

/* The errors are captured.  A ';' stands for the end of a line, and the file's name is "f". */
int try_parse(const char *text, struct fisched_job **job);
struct fisched_job *parse(const char *text);

#endif /* ANALYSIS_GOAL_TEST_TEXT_H */
