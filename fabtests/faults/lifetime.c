/* The first and the last moments of an endpoint, and a fork in between. */
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rdma/fi_cm.h>

#include "mesh.h"
#include "process.h"

#define LARGE_COUNT (OP_LARGE / sizeof(uint64_t))

/* Rank 1 starts its run and then makes no call until rank 0 has finished. */
static void first_run_while_peer_sleeps(struct test *t)
{
	struct mesh *mesh = mesh_open(t, MESH_EVERYONE, LARGE_COUNT, 0);

	mesh_start(mesh, 0);
	if (t->rank == 1)
		test_barrier(t);
	CHECK_OK(-mesh_wait(mesh));
	if (t->rank == 0)
		test_barrier(t);
}

/* Its peer has made no call at all since the endpoint was enabled. */
static void first_send_while_peer_sleeps(struct test *t)
{
	if (t->rank == SENDER)
		op_sent(SEND(t, RECEIVER, .len = 8, .key = 1, .flags = FI_TRANSMIT_COMPLETE));
	test_barrier(t);
	if (t->rank == RECEIVER)
		op_received(RECV(t, SENDER, .len = 8), 8, 1);
}

/* The receives are posted only when the sender is gone.  It has an unread message itself. */
static void send_and_close(struct test *t, size_t count, size_t len)
{
	test_open(t);
	if (t->rank == SENDER) {
		for (size_t i = 0; i < count; i++)
			op_sent(SEND(t, RECEIVER, .len = len, .key = i,
				     .form = i % 2 ? OP_INJECT : OP_MSG));
		CHECK_OK(launch_fabric_close(&t->fab));
		test_barrier(t);
		return;
	}

	if (count > 1)
		op_send_marker(t, SENDER);
	test_barrier(t);
	for (size_t i = 0; i < count; i++)
		op_received(RECV(t, SENDER, .len = len), len, i);
	op_failed(RECV(t, SENDER, .len = len), FI_EHOSTUNREACH);
	CHECK_OK(launch_fabric_close(&t->fab));
}

static void sends_outlive_their_endpoint(struct test *t)
{
	send_and_close(t, 1, 8);
	send_and_close(t, 1, 200 * TEST_KIB);
	send_and_close(t, 2000, 64);
}

/* A peek makes a peer of an address, and sends it nothing. */
static void meet_strangers(struct test *t, int count)
{
	struct sockaddr_in6 name;
	size_t len = sizeof(name);

	CHECK_OK(fi_getname(&t->fab.ep->fid, &name, &len));
	for (int i = 1; i <= count; i++) {
		struct fi_context context;
		struct fi_msg_tagged peek = { .context = &context };
		struct fi_cq_err_entry entry;

		name.sin6_port = htons(i);
		CHECK_EQ(fi_av_insert(t->fab.av, &name, 1, &peek.addr, 0, NULL), 1);
		CHECK_OK(fi_trecvmsg(t->fab.ep, &peek, FI_PEEK | FI_COMPLETION));
		CHECK_EQ(test_cq_next(t->fab.cq, &entry), FI_ENOMSG);
	}
}

/* Returns how many were taken before the first -FI_EAGAIN.  A large send may go ahead of them. */
static uint64_t inject_and_close(struct test *t, bool is_connected)
{
	struct op *large = is_connected ? SEND(t, RECEIVER, .len = 120 * TEST_KIB, .tag = 1) : NULL;
	uint64_t words[16] = { 0 };
	ssize_t ret;

	while (!(ret = fi_tinject(t->fab.ep, words, sizeof(words), test_addr(t, RECEIVER), 0)))
		words[0]++;
	CHECK_EQ(ret, -FI_EAGAIN);
	if (large)
		op_done_within(large, OP_QUIET_MS);
	CHECK_OK(launch_fabric_close(&t->fab));
	return words[0];
}

/* A late peer is allowed little early data.  No inject is taken that would have to wait. */
static void injects_of_a_late_peer_outlive_it(struct test *t)
{
	for (int is_connected = 0; is_connected < 2; is_connected++) {
		uint64_t count = 0, counts[2], words[16];

		test_open(t);
		if (t->rank == RECEIVER)
			meet_strangers(t, 127);
		test_barrier(t);
		if (is_connected)
			op_connect(t);
		if (t->rank == SENDER)
			count = inject_and_close(t, is_connected);
		launch_allgather(t->job, &count, counts, sizeof(count));
		CHECK(counts[SENDER]);
		if (t->rank == SENDER)
			continue;
		for (uint64_t i = 0; i < counts[SENDER]; i++) {
			CHECK_EQ(test_recv(t, words, sizeof(words), SENDER, 0), sizeof(words));
			CHECK_EQ(words[0], i);
		}
		CHECK_OK(launch_fabric_close(&t->fab));
	}
}

/* The last run's sends may be anywhere when it ends, and the rank closes at once. */
static void close_right_after_run(struct test *t)
{
	struct mesh *mesh = mesh_open(t, MESH_EVERYONE, LARGE_COUNT, FI_SCHEDULE_REMOTE_READY);

	mesh_start(mesh, 0);
	CHECK_OK(-mesh_wait(mesh));
	test_sched_close(mesh->sched);
	CHECK_OK(launch_fabric_close(&t->fab));
}

/* Closing drops an endpoint's own transfers, and fails those that wait for it. */
static void close_with_transfers_under_way(struct test *t)
{
	struct fence *fence = fence_open(t, 2 * OP_LARGE);
	struct fi_context contexts[2];
	struct op *send;
	struct op *recv;

	if (t->rank == 1) {
		CHECK_POSTED(t, test_post_send(t, fence->buf, OP_LARGE, 0, 1, &contexts[0], 0));
		CHECK_POSTED(t, test_post_recv(t, fence->buf + OP_LARGE, OP_LARGE, 0, 2,
					       &contexts[1], 0));
		op_await_marker(t, 0);
		CHECK_OK(launch_fabric_close(&t->fab));
		fence_raise(fence);
		return;
	}
	send = SEND(t, 1, .len = OP_LARGE, .tag = 3);
	recv = RECV(t, 1, .len = 8, .tag = 4);
	op_send_marker(t, 1);
	op_failed(send, FI_EHOSTUNREACH);
	op_failed(recv, FI_EHOSTUNREACH);
	op_failed(RECV(t, 1, .len = OP_LARGE, .tag = 1), FI_EHOSTUNREACH);
}

static bool is_forked_child;

/* LeakSanitizer asks this at exit.  In the child it cannot see what the other threads hold. */
int __lsan_is_turned_off(void)
{
	return is_forked_child;
}

static void fork_and_exit(void)
{
	pid_t child = fork();
	int status;

	CHECK(child >= 0);
	is_forked_child = !child;
	if (is_forked_child)
		exit(0);
	CHECK_EQ(waitpid(child, &status, 0), child);
	CHECK_EQ(status, 0);
}

/* Rank 0 forks while its run waits for rank 1, and again while the data flows. */
static void fork_during_run(struct test *t)
{
	struct mesh *mesh = mesh_open(t, MESH_EVERYONE, LARGE_COUNT, 0);

	for (uint64_t round = 0; round < 2; round++) {
		if (t->rank == 1)
			test_barrier(t);
		mesh_start(mesh, round);
		if (t->rank == 0) {
			fork_and_exit();
			test_barrier(t);
			fork_and_exit();
		}
		CHECK_OK(-mesh_wait(mesh));
	}
}

static void open_talk_close(struct test *t)
{
	struct op *send;

	test_open(t);
	send = SEND(t, !t->rank, .len = 600 * TEST_KIB, .key = 1);
	op_received(RECV(t, !t->rank, .len = 600 * TEST_KIB), 600 * TEST_KIB, 1);
	op_sent(send);

	/* One is left unreceived, for closing to free. */
	op_sent(SEND(t, !t->rank, .len = 100 * TEST_KIB));
	test_barrier(t);
	CHECK_OK(launch_fabric_close(&t->fab));
}

static void closing_returns_everything(struct test *t)
{
	struct usage before;

	open_talk_close(t);
	before = usage_now();
	for (int i = 0; i < 4; i++)
		open_talk_close(t);
	usage_check_returned(&before);
	CHECK(usage_now().heap - before.heap < 64 * (int64_t)TEST_KIB);
}

/* A peer's core has connected, and has not yet said who it is, when the endpoint closes. */
static void close_while_being_called(struct test *t)
{
	struct usage before = usage_now();
	struct sockaddr_storage name;
	size_t len = sizeof(name);
	int caller;

	test_open(t);
	CHECK_OK(fi_getname(&t->fab.ep->fid, &name, &len));
	caller = socket(name.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	CHECK_OK(connect(caller, (struct sockaddr *)&name, (socklen_t)len));
	CHECK(test_cq_quiet(t->fab.cq, OP_QUIET_MS));

	CHECK_OK(launch_fabric_close(&t->fab));
	close(caller);
	usage_check_returned(&before);
}

static const struct test_case cases[] = {
	TEST_CASE(first_run_while_peer_sleeps, 2, 0),
	TEST_CASE(first_send_while_peer_sleeps, 2, TEST_OFI_SCHED),
	TEST_CASE(injects_of_a_late_peer_outlive_it, 2,
		  TEST_NO_ENDPOINT | TEST_OFI_SCHED | TEST_TCP),
	TEST_CASE(sends_outlive_their_endpoint, 2, TEST_NO_ENDPOINT | TEST_OFI_SCHED | TEST_QUICK),
	TEST_CASE(close_right_after_run, 3, 0),
	TEST_CASE(close_with_transfers_under_way, 2, TEST_OFI_SCHED),
	TEST_CASE(close_while_being_called, 1, TEST_NO_ENDPOINT | TEST_OFI_SCHED | TEST_TCP),
	TEST_CASE(fork_during_run, 2, 0),
	TEST_CASE(closing_returns_everything, 2, TEST_NO_ENDPOINT | TEST_OFI_SCHED),
};

TEST_SUITE(lifetime_suite, cases);
