/*
 * The harness of the conformance programs: see fi_sched_runtests(1).
 *
 * A program is a table of cases.  Every case gets new processes, one for each
 * rank, so it may set the environment, crash or hang without harm to the rest.
 * They are forked after libfabric has loaded its providers, which is slow,
 * unless the core drives a card.
 */
#ifndef TEST_H
#define TEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rdma/fi_sched.h>
#include <rdma/providers/fi_log.h>

#include "fabtests/common/basics.h"
#include "fabtests/common/check.h"
#include "util/lib/base/array.h"
#include "util/tools/launch/launch_fabric.h"

#define TEST_COUNT(array) countof(array)
#define TEST_KIB ((size_t)1024)
#define TEST_MIB (1024 * TEST_KIB)

/* What every endpoint is asked for. */
#define TEST_CAPS (FI_MSG | FI_TAGGED | FI_DIRECTED_RECV | FI_SCHEDULE)

#define TEST_DEFAULT_TIMEOUT 60

enum test_flags {
	TEST_QUICK = 1 << 0,	   /* part of the subset that --quick runs */
	TEST_OFI_SCHED = 1 << 1,   /* about ofi_sched's settings, logs or limits: not portable */
	TEST_NO_ENDPOINT = 1 << 2, /* the case opens what it needs, as with test_open */
	TEST_COLD = 1 << 3,	   /* as above, and forked before libfabric reads its settings */
	/* A case with any of these is for ofi_sched only over such a core. */
	TEST_TCP = 1 << 4,
	TEST_RDMA = 1 << 5,
	TEST_STRICT = 1 << 6, /* the one for tests, in ofi_sched's source */
};

/* One rank's view of a case. */
struct test {
	struct launch_job *job;
	int rank;
	int size;
	uint64_t seed;	   /* the same on every rank */
	bool quick;	   /* a long case should do less */
	bool on_ofi_sched; /* the provider under test is ofi_sched */
	unsigned int core; /* the flags from TEST_TCP on that its core has */
	const void *arg;   /* of the case */
	struct launch_fabric_attr attr;
	struct launch_fabric fab;
	ARRAY_OF(struct test_cleanup) cleanups;
};

struct test_case {
	const char *name;
	void (*run)(struct test *t);
	int ranks;
	unsigned int flags;
	unsigned int timeout; /* seconds; 0 for TEST_DEFAULT_TIMEOUT */
	uint64_t caps;	      /* beyond TEST_CAPS; without them the case is not applicable */
	void (*prepare)(struct test *t); /* may set the environment and change t->attr */
	const void *arg;
};

/* A row of the table: TEST_CASE(ping, 2, TEST_QUICK, .caps = FI_RMA) runs ping() on 2 ranks. */
#define TEST_CASE(function, rank_count, ...)                                                      \
	{                                                                                         \
		.name = #function, .run = (function), .ranks = (rank_count), .flags = __VA_ARGS__ \
	}

int test_main(int argc, char **argv, const struct test_case *cases, size_t count);

#define TEST_MAIN(cases)                                                \
	int main(int argc, char **argv)                                 \
	{                                                               \
		return test_main(argc, argv, cases, TEST_COUNT(cases)); \
	}

/* A program of several files joins their tables, which TEST_SUITE exports. */
struct test_suite {
	const struct test_case *cases;
	size_t count;
};

#define TEST_SUITE(name, cases) const struct test_suite name = { cases, TEST_COUNT(cases) }

/* suites ends with NULL. */
int test_main_suites(int argc, char **argv, const struct test_suite *const *suites);

/* Verdicts, beside those of check.h.  Any thread of any rank may give one, and it ends the case. */

_Noreturn void test_skip(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void test_fail_unequal(const char *file, int line, const char *text, int64_t got,
				 int64_t want);

/* Inline, so that a static analyser knows what holds after it. */
static inline void test_check_equal(const char *file, int line, const char *text, int64_t got,
				    int64_t want)
{
	if (got != want)
		test_fail_unequal(file, line, text, got, want);
}

#define CHECK_EQ(got, want) \
	test_check_equal(__FILE__, __LINE__, #got, (int64_t)(got), (int64_t)(want))
#define CHECK_OK(call) CHECK_EQ(call, 0)

/* Ranks and their resources */

/* Collective: opens t->fab from t->attr. */
void test_open(struct test *t);

/* Sleeps until all live ranks are there.  It makes no libfabric call. */
void test_barrier(struct test *t);

/* When a case returns, the ranks meet, these run (the last one first), and t->fab is closed. */
void test_defer(struct test *t, void (*cleanup)(void *arg), void *arg);

/* Zeroed memory that lasts until t->fab is closed at the end of the case. */
void *test_alloc(struct test *t, size_t len);

/* Registers memory for t->fab's endpoint, until the case ends. */
struct fid_mr *test_register(struct test *t, void *buf, size_t len, uint64_t access, uint64_t key);

void test_sleep_ms(unsigned int ms);

/* Data */

/* Writes, or checks for, bytes that depend on the key and on their position. */
void test_fill(void *buf, size_t len, uint64_t key);
void test_check_fill(const char *file, int line, const void *buf, size_t len, uint64_t key);
void test_check_bytes(const char *file, int line, const void *got, const void *want, size_t len);

#define CHECK_FILL(buf, len, key) test_check_fill(__FILE__, __LINE__, buf, len, key)
#define CHECK_BYTES(got, want, len) test_check_bytes(__FILE__, __LINE__, got, want, len)

/* test_alloc, then test_fill. */
void *test_alloc_filled(struct test *t, size_t len, uint64_t key);

/* libfabric's log */

/*
 * From now on keeps this rank's log lines of that level or graver, whatever
 * FI_LOG_LEVEL says, and prints the last ones only if the rank fails.  Call it
 * from the case's prepare function: a provider may read the level just once.
 */
void test_log_capture(enum fi_log_level level);

/* How many kept lines match the extended regular expression. */
size_t test_log_count(const char *pattern);
void test_log_clear(void);

#endif /* TEST_H */
