/* What the files of the harness share, and cases do not use. */
#ifndef TEST_INTERNAL_H
#define TEST_INTERNAL_H

#include "test.h"

#define TEST_REASON_SIZE 256

/* Memory that the launcher shares with the processes that it forks. */
struct test_notes {
	char provider[256];
	unsigned int core; /* as in struct test */
	uint64_t caps_sought;
	bool has_caps;
	char skip_reason[TEST_REASON_SIZE];
};

/* One case about to run, as its ranks inherit it. */
struct test_plan {
	const struct test_case *test_case;
	const char *provider; /* the full name, or NULL */
	const char *node;
	uint64_t seed;
	bool quick;
	struct test_notes *notes;
};

/* The body of each rank; arg is a struct test_plan. */
int test_rank_main(struct launch_job *job, void *arg);

/* The hints of a case.  Returns 0 or a negative FI_E* code. */
int test_attr_init(struct launch_fabric_attr *attr, const char *provider, const char *node,
		   uint64_t caps);

bool test_is_ofi_sched(const char *provider);
bool test_uses_tcp(const char *provider);
/* Those of TEST_TCP, TEST_RDMA and TEST_STRICT that hold for it. */
unsigned int test_core_of(const char *provider, const char *node);

/* The full name, to be freed, of the first match that has TEST_CAPS and caps; or NULL. */
char *test_find_provider(const char *provider, const char *node, uint64_t caps);

/* Whether it is no fault of this provider to lack these capabilities. */
bool test_may_lack(const char *provider, uint64_t caps);

/* Prints each match that offers FI_SCHEDULE, and returns how many there are. */
int test_list_providers(const char *provider, const char *node);

void test_log_print_tail(void);

#endif /* TEST_INTERNAL_H */
