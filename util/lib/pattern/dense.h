/* Recognises a pattern that is a dense collective, and runs it as one. */
#ifndef PATTERN_DENSE_H
#define PATTERN_DENSE_H

#include "util/lib/pattern/program.h"

/* Objections use no more than these bits. */
#define DENSE_BITS 16

/* The collectives that this rank's moves do not fit, for a vote to OR together. */
uint64_t dense_objections(const struct member *member, const struct moves *moves);
/* Whether the objections of all ranks leave one. */
bool dense_is_possible(uint64_t objections);

/* As program_build. */
int dense_build(struct program *program, struct member *member, const struct moves *moves,
		uint64_t objections, struct counter *counter);

#endif
