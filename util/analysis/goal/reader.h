/* The parts of fisched_goal_read.  After an error the lexer has no tokens, so all unwinds. */
#ifndef ANALYSIS_GOAL_READER_H
#define ANALYSIS_GOAL_READER_H

#include "util/analysis/job/recording.h"
#include "util/lib/base/lexer.h"

#define fail(r, line, ...) lexer_fail(&(r)->lexer, -FI_EINVAL, line, __VA_ARGS__)
#define too_big(r, ...) lexer_fail(&(r)->lexer, -FI_E2BIG, (r)->lexer.line, __VA_ARGS__)

/* A label as it was written, and in lower case. */
struct label {
	uint32_t text, key;
};

/* It waits for the end of its block, since its labels may come later. */
struct edge {
	struct label before, after;
	uint32_t flags, line;
};

/* The last operations that have a name as their label, plus 1. */
struct labelled {
	uint32_t exactly, in_any_case;
	bool has_twins; /* in that block, which differ only in case */
};

struct reader {
	struct lexer lexer;
	struct fisched_job *job;
	uint32_t *block_lines; /* by rank */
	uint32_t rank, first_op;
	ARRAY_OF(struct labelled) labelled; /* by name */
	ARRAY_OF(struct edge) edges;
	ARRAY_OF(uint32_t) sites; /* of the block, as the job numbers them */
	struct channel channel;	  /* of the operation in hand */
	bool sends_any_tag;
};

/* read.c */

/* Passes on the result of adding to the job, or fails and gives 0. */
uint32_t reader_added(struct reader *r, int ret);
uint64_t reader_number(struct reader *r, const char *what, uint64_t max);

/* read_recording.c: the lines that only version 2 has. */

/* Whether the file starts with a version line. */
bool read_version(struct reader *r);
void read_recording_head(struct reader *r);
void read_recording_end(struct reader *r);
/* The rest of a line that starts with that word.  False if it declares nothing. */
bool read_declaration(struct reader *r, const char *word);
/* The operands of the clauses `comm` and `at`. */
uint32_t read_comm_name(struct reader *r);
uint32_t read_site_number(struct reader *r);

/* settle.c: for a job that is read but not sealed. */

/* Gives each send of any tag the tag of a receive that is left for it. */
int settle_any_tags(struct fisched_job *job);
/* Takes out the transfers whose partners lie outside the part that was recorded. */
int settle_cut_messages(struct fisched_job *job);

#endif /* ANALYSIS_GOAL_READER_H */
