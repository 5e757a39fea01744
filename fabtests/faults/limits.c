/* Passing ofi_sched's limit on peers is refused at once. */
#include <netinet/in.h>
#include <sys/mman.h>

#include "process.h"

#define MAX_ADDRESSES ((size_t)1 << 24)

/* An array that must not be read. */
static void *forbidden(size_t count, size_t size)
{
	void *array = mmap(NULL, count * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(array != MAP_FAILED);
	return array;
}

static void expect_refusal(int ret)
{
	CHECK_EQ(ret, -FI_E2BIG);
	CHECK_EQ(test_log_count("^ofi_sched: "), 1);
	test_log_clear();
}

static void capture_warnings(struct test *t)
{
	(void)t;
	test_log_capture(FI_LOG_WARN);
}

/* The endpoint's own address is in the AV already. */
static void too_many_peers(struct test *t)
{
	void *addresses = forbidden(MAX_ADDRESSES, sizeof(struct sockaddr_in6));
	struct fi_av_attr attr = { .type = FI_AV_TABLE, .count = MAX_ADDRESSES + 1 };
	struct fid_av *av;

	test_log_clear();
	expect_refusal(fi_av_insert(t->fab.av, addresses, MAX_ADDRESSES, NULL, 0, NULL));
	expect_refusal(fi_av_insert(t->fab.av, addresses, SIZE_MAX, NULL, 0, NULL));
	expect_refusal(fi_av_open(t->fab.domain, &attr, &av, NULL));

	op_send_marker(t, 0);
	op_await_marker(t, 0);
}

static const struct test_case cases[] = {
	TEST_CASE(too_many_peers, 1, TEST_OFI_SCHED | TEST_QUICK, .prepare = capture_warnings),
};

TEST_SUITE(limits_suite, cases);
