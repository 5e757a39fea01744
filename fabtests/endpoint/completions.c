/* When a completion is written, and what a CQ gives back. */
#include <string.h>

#include "op.h"

#define LEN 40
#define TAG 0x55
#define DATA 0x99
#define SILENT_OPS 5
#define MANY_OPS 3000

static void wait_for_receive(struct test *t, size_t len, uint64_t level)
{
	struct op *op;

	if (t->rank == SENDER) {
		op = SEND(t, RECEIVER, .len = len, .key = len, .flags = level);
		op_send_marker(t, RECEIVER);
		op_await_marker(t, RECEIVER);
		CHECK(!op_done_within(op, OP_QUIET_MS));
		test_barrier(t);
		op_sent(op);
		test_barrier(t);
		return;
	}

	op_await_marker(t, SENDER);
	op_send_marker(t, SENDER);
	test_barrier(t);
	op = RECV(t, SENDER, .len = len);

	/* Delivery means that the data is there, before this rank has read its CQ. */
	test_barrier(t);
	if (level == FI_DELIVERY_COMPLETE) {
		/* This makes no progress, but its lock shows ThreadSanitizer the order. */
		CHECK_EQ(fi_cq_readerr(t->fab.cq, &(struct fi_cq_err_entry){ 0 }, 0), -FI_EAGAIN);
		op_check_payload(op, len, len);
	}
	op_received(op, len, len);
}

static void levels_that_wait_for_the_receive(struct test *t)
{
	static const size_t sizes[] = { 0, LEN, 100 * TEST_KIB, OP_LARGE };

	for (size_t i = 0; i < TEST_COUNT(sizes); i++) {
		wait_for_receive(t, sizes[i], FI_MATCH_COMPLETE);
		wait_for_receive(t, sizes[i], FI_DELIVERY_COMPLETE);
	}
}

static void levels_that_do_not_wait(struct test *t)
{
	if (t->rank == SENDER) {
		op_sent(SEND(t, RECEIVER, .len = LEN, .key = 1, .flags = FI_INJECT_COMPLETE));
		op_sent(SEND(t, RECEIVER, .len = LEN, .key = 2, .flags = FI_TRANSMIT_COMPLETE));
	}
	test_barrier(t);
	for (int key = 1; t->rank == RECEIVER && key <= 2; key++)
		op_received(RECV(t, SENDER, .len = LEN), LEN, key);
}

/* The buffer is the sender's again at the completion, at any level: it is wiped then. */
static void one_of_each_level(struct test *t, size_t len, bool early)
{
	static const uint64_t levels[] = { FI_INJECT_COMPLETE, FI_TRANSMIT_COMPLETE,
					   FI_DELIVERY_COMPLETE, FI_MATCH_COMPLETE };

	for (size_t i = 0; i < TEST_COUNT(levels); i++) {
		struct op send = { .len = len, .key = i, .flags = levels[i] };
		struct op *op = op_pair(t, &send, &(struct op){ .len = len }, early);

		if (t->rank == RECEIVER) {
			op_received(op, len, i);
			continue;
		}
		op_wait(op);
		memset(op->buf, 0, len);
		op_sent(op);
	}
}

static void levels_at_each_size(struct test *t)
{
	op_sweep(t, one_of_each_level);
}

static void be_selective(struct test *t)
{
	t->attr.cq_flags |= FI_SELECTIVE_COMPLETION;
}

static void selective(struct test *t)
{
	struct op *silent[SILENT_OPS] = {
		RECV(t, 0, .len = LEN),
		RECV(t, 0, .len = LEN, .form = OP_PLAIN),
		SEND(t, 0, .len = LEN, .key = 0),
		SEND(t, 0, .len = LEN, .key = 1, .form = OP_PLAIN),
		SEND(t, 0, .len = LEN, .tag = TAG),
	};

	op_failed(RECV(t, 0, .len = LEN - 1, .tag = TAG), FI_ETRUNC);
	op_sent(SEND(t, 0, .len = LEN, .key = 2, .flags = FI_COMPLETION));
	op_received(RECV(t, 0, .len = LEN, .flags = FI_COMPLETION), LEN, 2);
	CHECK(!op_done_within(silent[0], OP_QUIET_MS));

	op_check_payload(silent[0], LEN, 0);
	op_check_payload(silent[1], LEN, 1);
	for (size_t i = 0; i < SILENT_OPS; i++) {
		CHECK(!silent[i]->done);
		op_free(silent[i]);
	}
}

static void complete_by_default(struct test *t)
{
	be_selective(t);
	t->attr.hints->tx_attr->op_flags = FI_COMPLETION;
	t->attr.hints->rx_attr->op_flags = FI_COMPLETION;
}

/* Default flags apply to the calls that take none, and fi_control changes them. */
static void default_flags(struct test *t)
{
	uint64_t flags = FI_TRANSMIT;
	struct op *silent;

	op_sent(SEND(t, 0, .form = OP_PLAIN, .len = LEN, .key = 1));
	op_received(RECV(t, 0, .form = OP_VECTOR, .len = LEN), LEN, 1);

	CHECK_OK(fi_control(&t->fab.ep->fid, FI_GETOPSFLAG, &flags));
	CHECK(flags & FI_COMPLETION);
	flags = FI_TRANSMIT;
	CHECK_OK(fi_control(&t->fab.ep->fid, FI_SETOPSFLAG, &flags));

	silent = SEND(t, 0, .form = OP_PLAIN, .len = LEN, .key = 2);
	op_received(RECV(t, 0, .form = OP_PLAIN, .len = LEN), LEN, 2);
	CHECK(!op_done_within(silent, OP_QUIET_MS));
	op_free(silent);
}

/* Two entries are read into one array, which shows their size too. */
static void read_format(struct test *t, enum fi_cq_format format, size_t size)
{
	char entries[2 * sizeof(struct fi_cq_tagged_entry) + 1];
	struct op *ops[2];

	t->attr.cq.format = format;
	test_open(t);
	for (int i = 0; i < 2; i++) {
		ops[i] = RECV(t, 0, .len = LEN + 1, .tag = TAG);
		op_sent(SEND(t, 0, .form = OP_INJECT, .len = LEN, .tag = TAG, .data = DATA,
			     .flags = FI_REMOTE_CQ_DATA));
	}

	memset(entries, 1, sizeof(entries));
	for (size_t got = 0; got < 2;) {
		ssize_t ret = fi_cq_sread(t->fab.cq, entries + got * size, 2 - got, NULL, -1);

		CHECK(ret > 0);
		got += (size_t)ret;
	}
	CHECK_EQ(entries[2 * size], 1);

	for (size_t i = 0; i < 2; i++) {
		/* Fields that the format lacks keep these values. */
		struct fi_cq_tagged_entry entry = { NULL, FI_RECV, LEN, NULL, DATA, TAG };

		memcpy(&entry, entries + i * size, size);
		CHECK(entry.op_context == ops[i]);
		CHECK(entry.flags & FI_RECV);
		CHECK_EQ(entry.len, LEN);
		CHECK_EQ(entry.data, DATA);
		CHECK_EQ(entry.tag, TAG);
		op_free(ops[i]);
	}
	CHECK_OK(launch_fabric_close(&t->fab));
}

static void cq_formats(struct test *t)
{
	read_format(t, FI_CQ_FORMAT_CONTEXT, sizeof(struct fi_cq_entry));
	read_format(t, FI_CQ_FORMAT_MSG, sizeof(struct fi_cq_msg_entry));
	read_format(t, FI_CQ_FORMAT_DATA, sizeof(struct fi_cq_data_entry));
	read_format(t, FI_CQ_FORMAT_TAGGED, sizeof(struct fi_cq_tagged_entry));
}

static void cq_for_each_direction(struct test *t)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_UNSPEC, .wait_obj = FI_WAIT_UNSPEC };
	struct fi_cq_tagged_entry entry;
	struct fid_cq *tx_cq;
	struct op *send;

	t->attr.cq_flags = FI_RECV;
	CHECK_OK(launch_fabric_create(t->job, &t->attr, &t->fab));
	CHECK_OK(fi_cq_open(t->fab.domain, &attr, &tx_cq, NULL));
	CHECK_OK(fi_ep_bind(t->fab.ep, &tx_cq->fid, FI_TRANSMIT));
	CHECK_OK(launch_fabric_connect(&t->fab));

	send = SEND(t, 0, .len = LEN, .key = 1);
	op_received(RECV(t, 0, .len = LEN), LEN, 1);
	CHECK_EQ(fi_cq_sread(tx_cq, &entry, 1, NULL, OP_PATIENCE_MS), 1);
	CHECK(entry.op_context == send);
	CHECK(!op_done_within(send, OP_QUIET_MS));
	op_free(send);

	CHECK_EQ(fi_close(&tx_cq->fid), -FI_EBUSY);
	CHECK_OK(fi_close(&t->fab.ep->fid));
	t->fab.ep = NULL;
	CHECK_OK(fi_close(&tx_cq->fid));
}

static void use_tiny_cq(struct test *t)
{
	t->attr.cq.size = 4;
	t->attr.hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
}

static void cq_never_overruns(struct test *t)
{
	struct op *ops[MANY_OPS];

	for (size_t i = 0; i < MANY_OPS; i++)
		ops[i] = t->rank == SENDER ? SEND(t, RECEIVER, .len = LEN, .key = i) :
					     RECV(t, SENDER, .len = LEN);
	test_barrier(t);
	for (size_t i = 0; i < MANY_OPS; i++) {
		if (t->rank == SENDER)
			op_sent(ops[i]);
		else
			op_received(ops[i], LEN, i);
	}
}

static void cq_errors(struct test *t)
{
	char err_data[8];
	char text[128] = "";
	struct fi_cq_err_entry error = { .err_data = err_data, .err_data_size = sizeof(err_data) };
	struct fi_cq_tagged_entry entry;
	struct op *op = RECV(t, 0, .len = LEN);

	CHECK_EQ(fi_cq_read(t->fab.cq, &entry, 1), -FI_EAGAIN);
	CHECK_EQ(fi_cq_readerr(t->fab.cq, &error, 0), -FI_EAGAIN);

	CHECK_OK(fi_cancel(&t->fab.ep->fid, op));
	CHECK_EQ(fi_cq_sread(t->fab.cq, &entry, 1, NULL, OP_PATIENCE_MS), -FI_EAVAIL);
	CHECK_EQ(fi_cq_read(t->fab.cq, &entry, 1), -FI_EAVAIL);
	CHECK_EQ(fi_cq_readerr(t->fab.cq, &error, 0), 1);
	CHECK(error.op_context == op);
	CHECK_EQ(error.err, FI_ECANCELED);
	CHECK(error.err_data_size <= sizeof(err_data));
	CHECK(!error.err_data_size || error.err_data == err_data);
	CHECK(*fi_cq_strerror(t->fab.cq, error.prov_errno, NULL, text, sizeof(text)));

	CHECK_EQ(fi_cq_read(t->fab.cq, &entry, 1), -FI_EAGAIN);
	op_free(op);
}

static const struct test_case cases[] = {
	TEST_CASE(levels_that_wait_for_the_receive, 2, TEST_QUICK | TEST_OFI_SCHED),
	TEST_CASE(levels_that_do_not_wait, 2, 0),
	TEST_CASE(levels_at_each_size, 2, 0),
	TEST_CASE(selective, 1, TEST_QUICK, .prepare = be_selective),
	TEST_CASE(default_flags, 1, 0, .prepare = complete_by_default),
	TEST_CASE(cq_formats, 1, TEST_NO_ENDPOINT),
	TEST_CASE(cq_for_each_direction, 1, TEST_NO_ENDPOINT),
	TEST_CASE(cq_never_overruns, 2, TEST_OFI_SCHED, .prepare = use_tiny_cq),
	TEST_CASE(cq_errors, 1, 0),
};

TEST_SUITE(completions_suite, cases);
