/* A slow and plain reference for reductions, which shares nothing with a provider's kernels. */
#ifndef SCHED_TEST_ARITHMETIC_H
#define SCHED_TEST_ARITHMETIC_H

#include "fabtests/common/test.h"

enum number_kind {
	SIGNED,
	UNSIGNED,
	REAL,
	COMPLEX
};

struct number_type {
	const char *name;
	size_t size;
	enum fi_datatype datatype;
	enum number_kind kind;
};

#define NUMBER_TYPES 18
#define MAX_NUMBER_SIZE 32

extern const struct number_type number_types[NUMBER_TYPES];

/* A valid datatype and op. */
struct reduction {
	const struct number_type *type;
	enum fi_op op;
};

bool reduction_is_defined(const struct number_type *type, enum fi_op op);

/* Steps through every reduction, starting from one that is all zeros. */
bool reduction_next(struct reduction *reduction);

/* Elements with many zeros.  Floating-point ones are small integers, so no result is rounded. */
void numbers_fill(const struct number_type *type, void *buf, size_t count, uint64_t key);

/* One element of a REAL type.  A 16-bit format takes small integers and NaN. */
void real_store(const struct number_type *type, void *to, long double value);
long double real_load(const struct number_type *type, const void *from);

/* got must be `left op right`, where those are what numbers_fill gives for the two keys. */
void check_reduction(const struct reduction *reduction, const void *got, size_t count,
		     uint64_t left_key, uint64_t right_key);

#endif /* SCHED_TEST_ARITHMETIC_H */
