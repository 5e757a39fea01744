/* More peers than ofi_sched takes, and a message longer than 32 bits can count. */
#include <netinet/in.h>
#include <sys/mman.h>

#include "process.h"

#define TAG 0x80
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

/* The sender's pages are never written, so they are free, unless a card pins them. */
static void claim_part_of_huge_message(struct test *t)
{
	const size_t len = ((size_t)4 << 30) + 8;
	const size_t room = 4096;
	struct op *op;

	if (t->rank == SENDER) {
		struct fi_context context;
		char *buf = mmap(NULL, len, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

		CHECK(buf != MAP_FAILED);
		CHECK(t->fab.info->ep_attr->max_msg_size >= len);
		test_fill(buf, room, 1);
		CHECK_POSTED(t, test_post_send(t, buf, len, RECEIVER, TAG, &context, 0));
		op_send_marker(t, RECEIVER);
		test_wait(t, &context);
		CHECK_OK(munmap(buf, len));
		return;
	}

	op_await_marker(t, SENDER);
	op = RECV(t, SENDER, .len = room, .tag = TAG, .flags = FI_PEEK | FI_CLAIM);
	CHECK_OK(-op_wait(op));
	CHECK_EQ(op->entry.len, len);
	op_repost(op, FI_CLAIM);
	CHECK_EQ(op_wait(op), FI_ETRUNC);
	CHECK_EQ(op->entry.olen, len - room);
	op_check_payload(op, room, 1);
	op_free(op);
}

static const struct test_case cases[] = {
	TEST_CASE(too_many_peers, 1, TEST_OFI_SCHED | TEST_QUICK, .prepare = capture_warnings),
	TEST_CASE(claim_part_of_huge_message, 2, TEST_OFI_SCHED | TEST_TCP, .timeout = 180),
};

TEST_SUITE(limits_suite, cases);
