/* What the tests of patterns share. */
#ifndef PATTERN_TEST_SUPPORT_H
#define PATTERN_TEST_SUPPORT_H

#include <fisched/pattern.h>

#include "fabtests/common/test.h"

#define SPACE 7

enum {
	IN,
	OUT
};

/* A pattern with two arrays.  Each rank can tell what any other has in its input. */
struct subject {
	struct test *t;
	struct fisched_pattern *pattern;
	const struct fisched_pattern_stats *stats;
	size_t len;
	unsigned char *in, *out;
	struct flow *flows; /* those that end on this rank */
	size_t num_flows;
	unsigned int round;
};

extern const struct test_suite static_suite, dense_suite, dynamic_suite, errors_suite, memory_suite;

struct fisched_pattern_attr attr_of(struct test *t, uint32_t flags);

/* It is closed when the case ends. */
struct subject *open_subject(struct test *t, size_t len, uint32_t flags);
struct subject *open_subject_with(struct test *t, size_t len,
				  const struct fisched_pattern_attr *attr);

/* One block, from the input to the output. */
struct fisched_piece piece_of(size_t from, size_t to, size_t len);

/* Every rank calls these with the same arguments.  The one concerned declares the piece. */
void put(struct subject *s, int source, int target, struct fisched_piece piece);
void get(struct subject *s, int source, int target, struct fisched_piece piece);
void clear(struct subject *s);

/* Runs with new input.  The output must have the pieces, and no other byte changed. */
void start_run(struct subject *s);
void check_run(struct subject *s);
void run_and_check(struct subject *s);

void check_error(const char *file, int line, const struct fisched_pattern *pattern, int got,
		 int want, const char *text);

/* The call must give that code, and the pattern's error must contain the text. */
#define CHECK_ERROR(pattern, call, want, text) \
	check_error(__FILE__, __LINE__, pattern, call, want, text)
#define COMMIT(s) CHECK_ERROR((s)->pattern, fisched_pattern_commit((s)->pattern), 0, "")

/* Collective: the value must be the same on all ranks. */
void check_same(struct test *t, uint64_t value);

#endif
