/* Peers that say nothing for a long time: which of them are lost, and what waiting costs. */
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#include "hosts.h"
#include "mesh.h"

#define TAG 0x70
#define BUSY_MS (HOSTS_TIMEOUT_MS * 7 / 4)

/* How long ofi_sched waits for goodbyes, and for an endpoint to appear on this host. */
#define PATIENCE_MS 5000

/* Rank 1 is killed and rank 2 is stopped, on another host.  Rank 3 beside them goes on. */
static void remote_peers_are_lost(struct test *t)
{
	struct op *ops[4];
	uint64_t start;

	setting("PEER_TIMEOUT", HOSTS_TIMEOUT);
	hosts_open(t, 1);
	start = launch_now_ns();
	mesh_check(t, MESH_EVERYONE, 1, 0);
	test_barrier(t);

	if (t->rank == 0) {
		launch_kill(t->job, 1);
		rank_stop(t, 2);
		for (int peer = 1; peer <= 2; peer++) {
			ops[peer - 1] = RECV(t, peer, .len = 8);
			ops[peer + 1] = SEND(t, peer, .len = OP_LARGE);
		}
		op_wait(ops[1]);
		hosts_check_timing(start);
		for (int i = 0; i < t->size; i++)
			op_failed(ops[i], FI_EHOSTUNREACH);
		rank_resume(t, 2);
	}
	test_barrier(t);
	if (t->rank == 0 || t->rank == 3)
		mesh_check(t, 0x9, OP_LARGE / sizeof(uint64_t), 1);
}

static bool keeps_silent_peers(struct test *t)
{
	bool keeps[2];
	size_t len = sizeof(keeps);

	CHECK_OK(fi_getopt(&t->fab.ep->fid, FI_OPT_ENDPOINT, FI_SCHED_OPT_KEEP_SILENT_PEERS, keeps,
			   &len));
	CHECK_EQ(len, sizeof(bool));
	return keeps[0];
}

static void keep_silent_peers(struct test *t)
{
	const bool keep[2] = { true };

	CHECK(!keeps_silent_peers(t));
	CHECK_EQ(fi_setopt(&t->fab.ep->fid, FI_OPT_ENDPOINT, FI_SCHED_OPT_KEEP_SILENT_PEERS, keep,
			   sizeof(keep)),
		 -FI_EINVAL);
	CHECK_OK(fi_setopt(&t->fab.ep->fid, FI_OPT_ENDPOINT, FI_SCHED_OPT_KEEP_SILENT_PEERS, keep,
			   sizeof(bool)));
	CHECK(keeps_silent_peers(t));
}

/* Rank 1 is killed and the others are stopped.  Then rank 2 is killed too, and rank 3 goes on. */
static void kept_peers_are_lost_only_by_death(struct test *t)
{
	struct op *ops[4] = { NULL };

	CHECK_OK(unsetenv("FI_OFI_SCHED_PEER_TIMEOUT"));
	hosts_open(t, 1);
	keep_silent_peers(t);
	mesh_check(t, MESH_EVERYONE, 1, 0);
	test_barrier(t);

	if (t->rank == 0) {
		launch_kill(t->job, 1);
		rank_stop(t, 2);
		rank_stop(t, 3);
		for (int peer = 1; peer <= 3; peer++)
			ops[peer] = RECV(t, peer, .len = 8, .tag = TAG);
		CHECK(!op_done_within(ops[2], HOSTS_GRACE_MS));
		CHECK(op_done_within(ops[1], HOSTS_GRACE_MS));
		op_failed(ops[1], FI_EHOSTUNREACH);
		launch_kill(t->job, 2);
		op_failed(ops[2], FI_EHOSTUNREACH);
		rank_resume(t, 3);
	}
	test_barrier(t);
	if (t->rank == 0)
		op_received(ops[3], 8, 3);
	else
		op_sent(SEND(t, 0, .len = 8, .tag = TAG, .key = 3));
	mesh_check(t, 0x9, OP_LARGE / sizeof(uint64_t), 1);
}

static void users_timeout_loses_a_kept_peer(struct test *t)
{
	uint64_t start;

	setting("PEER_TIMEOUT", HOSTS_TIMEOUT);
	hosts_open(t, 1);
	keep_silent_peers(t);
	start = launch_now_ns();
	mesh_check(t, MESH_EVERYONE, 1, 0);
	test_barrier(t);
	if (t->rank == 0) {
		rank_stop(t, 1);
		op_failed(RECV(t, 1, .len = 8), FI_EHOSTUNREACH);
		hosts_check_timing(start);
		launch_kill(t->job, 1);
	}
}

static int stay_busy(struct fi_context *command, void *arg)
{
	(void)command;
	(void)arg;
	test_sleep_ms(BUSY_MS);
	return 0;
}

enum quiet_rank {
	WAITER,
	STOPPED_HERE, /* the last one on the waiter's host */
	ASLEEP,
	WITHOUT_THREAD,
	IN_A_CALL,
	QUIET_RANKS
};

static void quiet_peers_are_not_lost(struct test *t)
{
	struct op *ops[QUIET_RANKS];
	struct test_sched *s;

	setting("PEER_TIMEOUT", HOSTS_TIMEOUT);
	if (t->rank == WITHOUT_THREAD)
		setting("PROGRESS_THREAD", "0");
	hosts_open(t, STOPPED_HERE + 1);
	mesh_check(t, MESH_EVERYONE, 1, 0);

	if (t->rank == WAITER) {
		for (int peer = 1; peer < QUIET_RANKS; peer++)
			op_await_marker(t, peer);
		rank_stop(t, STOPPED_HERE);
		for (int peer = 1; peer < QUIET_RANKS; peer++)
			ops[peer] = RECV(t, peer, .len = 8, .tag = TAG);
		for (int peer = QUIET_RANKS - 1; peer > STOPPED_HERE; peer--)
			op_received(ops[peer], 8, peer);
		rank_resume(t, STOPPED_HERE);
		op_received(ops[STOPPED_HERE], 8, STOPPED_HERE);
		return;
	}

	op_send_marker(t, WAITER);
	if (t->rank == IN_A_CALL) {
		s = test_sched_open(t, 1);
		CHECK_OK(fi_sched_call(t->fab.ep, stay_busy, NULL, FI_SCHED_CALL_APP_THREAD,
				       test_sched_add(s)));
		CHECK_OK(test_sched_setup(s, 0));
		CHECK_OK(-test_sched_run(s));
	} else {
		test_sleep_ms(BUSY_MS);
	}
	op_sent(SEND(t, WAITER, .len = 8, .tag = TAG, .key = t->rank, .flags = FI_MATCH_COMPLETE));
}

/*
 * Rank 1 is stopped, so it answers no goodbye.  Meanwhile rank 2 tries rank 3,
 * which closed before anyone had spoken to it.  Rank 4 only holds the other host.
 */
static void waits_on_this_host_are_bounded(struct test *t)
{
	uint64_t start;

	setting("PEER_TIMEOUT", "60");
	hosts_open(t, 4);
	if (t->rank < 2)
		op_connect(t);
	if (t->rank == 3)
		CHECK_OK(launch_fabric_close(&t->fab));
	test_barrier(t);

	start = launch_now_ns();
	if (t->rank == 0) {
		rank_stop(t, 1);
		op_send_marker(t, 1);
		CHECK_OK(launch_fabric_close(&t->fab));
		rank_resume(t, 1);
	} else if (t->rank == 2) {
		struct op *recv = RECV(t, 3, .len = 8);

		op_failed(SEND(t, 3, .len = 8, .flags = FI_TRANSMIT_COMPLETE), FI_EHOSTUNREACH);
		op_failed(recv, FI_EHOSTUNREACH);
	}
	CHECK(elapsed_ms(start) < PATIENCE_MS + HOSTS_GRACE_MS);
}

static uint64_t cpu_time_ns(void)
{
	struct timespec used;

	CHECK_OK(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used));
	return (uint64_t)used.tv_sec * 1000 * NS_PER_MS + (uint64_t)used.tv_nsec;
}

/* Rank 0 blocks on its CQ, rank 1 has a run that waits, and the others have nothing to do. */
static void idle_endpoints_use_no_cpu(struct test *t)
{
	const int idle_ms = 2000;
	struct mesh *mesh;
	uint64_t used;

	hosts_open(t, 2);
	mesh = mesh_open(t, MESH_EVERYONE, 10000, 0);
	for (uint64_t round = 0; round < 20; round++) {
		mesh_start(mesh, round);
		CHECK_OK(-mesh_wait(mesh));
	}
	if (t->rank == 1)
		mesh_start(mesh, 20);
	test_barrier(t);
	test_sleep_ms(300);

	used = cpu_time_ns();
	if (t->rank == 0)
		CHECK(test_cq_quiet(t->fab.cq, idle_ms));
	else
		test_sleep_ms(idle_ms);
	used = cpu_time_ns() - used;
	if (used > idle_ms * NS_PER_MS / 100)
		FAIL("%.1f ms of CPU were used in %d idle ms", (double)used / NS_PER_MS, idle_ms);

	test_barrier(t);
	if (t->rank != 1)
		mesh_start(mesh, 20);
	CHECK_OK(-mesh_wait(mesh));
}

static void with_a_slow_card(struct test *t)
{
	(void)t;
	setting("PEER_TIMEOUT", "1");
	CHECK_OK(setenv("FI_STRICT_READ_MS", "4000", 1));
}

/* A descriptor cannot be revoked, so the event has to wait for the card. */
static void a_read_outlasts_its_peer(struct test *t)
{
	enum {
		READ_MS = 4000
	};
	struct test_sched *s;
	struct iovec iov = { test_alloc(t, 3 * TEST_MIB), 3 * TEST_MIB };
	void *desc;

	namespace_enter(CLONE_NEWNET);
	test_open(t);
	test_fill(iov.iov_base, iov.iov_len, t->rank);
	desc = fi_mr_desc(test_register(t, iov.iov_base, iov.iov_len, FI_RECV, 1));
	s = test_sched_open(t, 1);
	if (t->rank == SENDER)
		test_sched_send(s, iov.iov_base, iov.iov_len, RECEIVER, TAG);
	else
		CHECK_OK(fi_trecvmsg(t->fab.ep,
				     &(struct fi_msg_tagged){ &iov, &desc, 1, test_addr(t, SENDER),
							      TAG, 0, test_sched_add(s), 0 },
				     FI_SCHEDULE));
	CHECK_OK(test_sched_setup(s, 0));
	if (t->rank == SENDER) {
		CHECK_OK(fi_sched_run(s->fid));
		op_send_marker(t, RECEIVER);
		test_sched_wait(s);
		return;
	}
	op_await_marker(t, SENDER);
	rank_stop(t, SENDER);
	CHECK_EQ(test_sched_run(s), FI_EHOSTUNREACH);
	test_fill(iov.iov_base, iov.iov_len, RECEIVER);
	CHECK(test_cq_quiet(s->cq, READ_MS));
	CHECK_FILL(iov.iov_base, iov.iov_len, RECEIVER);
	rank_resume(t, SENDER);
}

static const struct test_case cases[] = {
	TEST_CASE(remote_peers_are_lost, 4, HOSTS_CASE),
	TEST_CASE(kept_peers_are_lost_only_by_death, 4, HOSTS_CASE),
	TEST_CASE(users_timeout_loses_a_kept_peer, 2, HOSTS_CASE),
	TEST_CASE(quiet_peers_are_not_lost, QUIET_RANKS, HOSTS_CASE),
	TEST_CASE(waits_on_this_host_are_bounded, 5, HOSTS_CASE),
	TEST_CASE(idle_endpoints_use_no_cpu, 4, HOSTS_CASE),
	TEST_CASE(a_read_outlasts_its_peer, 2, HOSTS_CASE | TEST_STRICT, .caps = FI_RMA,
		  .prepare = with_a_slow_card),
};

TEST_SUITE(silence_suite, cases);
