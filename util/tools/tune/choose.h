/* The best choices for one collective. */
#ifndef TUNE_CHOOSE_H
#define TUNE_CHOOSE_H

#include "util/tools/tune/trial.h"

#define MOST_SIZES 11

struct choice {
	size_t size;
	const char *algorithm;	/* NULL for the built-in choice */
	bool is_library;	/* for blocking calls */
	double built_in, tuned; /* their times over the library's */
};

struct tuning {
	enum fisched_coll_kind kind;
	int num_sizes;
	struct choice choices[MOST_SIZES];
};

/* How many times a contestant is raced for the kind, if nothing has to be repeated. */
int count_races(enum fisched_coll_kind kind);

/* Each of those takes about `seconds`.  `progress` is told of them, before each size. */
void tune_collective(struct tuning *tuning, double seconds,
		     void (*progress)(enum fisched_coll_kind kind, int races));

void write_rows(const struct tuning *tuning, FILE *out);

#endif
