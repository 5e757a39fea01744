/* A peer on this host is killed. */
#include "flight.h"
#include "mesh.h"
#include "process.h"

#define TAG 0x50
#define DOOMED_OPS 4

/* Any attempt to reach the peer has to end this way, with no timeout to help it. */
static void never_time_out(struct test *t)
{
	(void)t;
	setting("PEER_TIMEOUT", "0");
}

/*
 * Rank 0 dies.  Rank 1 waits for it, rank 2 waits for rank 1, and ranks 1 and 3
 * have another run under way.
 */
static void kill_fails_only_dependent_runs(struct test *t)
{
	struct mesh *other = t->rank % 2 ? mesh_open(t, 1U << 1 | 1U << 3, 1000, 0) : NULL;
	struct test_sched *s = test_sched_open(t, 2);
	struct fi_context *recv = NULL;
	uint64_t word = 0;

	mesh_check(t, MESH_EVERYONE, 1, 0);
	if (t->rank == 1 || t->rank == 2) {
		recv = test_sched_recv(s, &word, sizeof(word), t->rank - 1, TAG);
		if (t->rank == 1) {
			test_sched_edge(s, recv, test_sched_send(s, &word, sizeof(word), 2, TAG),
					0);
			mesh_start(other, 1);
		}
		CHECK_OK(test_sched_setup(s, 0));
		CHECK_OK(fi_sched_run(s->fid));
	}
	test_barrier(t);
	if (t->rank == 0)
		launch_kill(t->job, 0);

	if (recv) {
		CHECK_EQ(test_sched_wait(s), t->rank == 1 ? FI_EHOSTUNREACH : FI_EREMOTEIO);
		CHECK(s->error.command == recv);
		CHECK_EQ(s->error.peer, test_addr(t, t->rank - 1));
		CHECK_EQ(s->error.tag, TAG);
	}
	test_barrier(t);
	if (t->rank == 3)
		mesh_start(other, 1);
	if (other)
		CHECK_OK(-mesh_wait(other));
	mesh_check(t, MESH_EVERYONE - 1, 1000, 2);
}

/* Rank 1 is stopped first, so that the transfer cannot end before it dies. */
static void kill_during(struct test *t)
{
	struct flight *flight = flight_open(t, FLIGHT_KIND(t));

	if (t->rank == 1) {
		flight_start(flight);
		op_send_marker(t, 0);
		launch_wait_gone(t->job, 1);
	}
	op_await_marker(t, 1);
	if (!(t->core & TEST_TCP) && FLIGHT_KIND(t) != FLIGHT_SEND) {
		/* Such a core may need nothing of a stopped peer. */
		launch_kill(t->job, 1);
		flight_start(flight);
	} else {
		rank_stop(t, 1);
		flight_start(flight);
		CHECK(test_cq_quiet(flight->sched->cq, OP_QUIET_MS));
		launch_kill(t->job, 1);
	}
	CHECK_EQ(flight_wait(flight), FI_EHOSTUNREACH);
	CHECK(test_cq_quiet(flight->sched->cq, OP_QUIET_MS));
}

static void expect_unreachable(struct test *t, int peer)
{
	struct mesh *mesh = mesh_open(t, MESH_EVERYONE, 1, 0);

	op_failed(RECV(t, peer, .len = 8, .tag = TAG), FI_EHOSTUNREACH);
	op_failed(SEND(t, peer, .len = 8, .tag = TAG), FI_EHOSTUNREACH);
	for (uint64_t round = 0; round < 2; round++) {
		mesh_start(mesh, round);
		CHECK_EQ(mesh_wait(mesh), FI_EHOSTUNREACH);
	}
}

static void kill_fails_ordinary_transfers(struct test *t)
{
	struct op *doomed[DOOMED_OPS];
	struct op *wildcard;

	if (t->rank == 1) {
		op_sent(SEND(t, 0, .len = 100, .tag = 1, .key = 1, .flags = FI_TRANSMIT_COMPLETE));
		op_await_marker(t, 0);
		launch_kill(t->job, 1);
	}
	wildcard = RECV(t, TEST_ANY, .len = 8, .tag = 2);
	doomed[0] = RECV(t, 1, .len = 8, .tag = 3);
	doomed[1] = RECV(t, 1, .len = 8, .untagged = true);
	doomed[2] = SEND(t, 1, .len = OP_LARGE);
	doomed[3] = SEND(t, 1, .len = 8, .flags = FI_MATCH_COMPLETE);
	op_send_marker(t, 1);
	for (size_t i = 0; i < DOOMED_OPS; i++)
		op_failed(doomed[i], FI_EHOSTUNREACH);

	/* What it sent is still there, and a receive that anyone can match stays. */
	op_received(RECV(t, 1, .len = 100, .tag = 1), 100, 1);
	expect_unreachable(t, 1);
	op_sent(SEND(t, 0, .len = 8, .tag = 2, .key = 2));
	op_received(wildcard, 8, 2);
}

/* The receive is all that ever names the peer, and that one has its thread off. */
static void kill_before_any_message(struct test *t)
{
	struct op *op;

	if (t->rank == 1)
		setting("PROGRESS_THREAD", "0");
	test_open(t);
	if (t->rank == 1)
		launch_wait_gone(t->job, 1);

	op = RECV(t, 1, .len = 8);
	CHECK(!op_done_within(op, OP_QUIET_MS));
	launch_kill(t->job, 1);
	op_failed(op, FI_EHOSTUNREACH);
}

static void kill_leaves_a_child(struct test *t)
{
	mesh_check(t, MESH_EVERYONE, 1, 10);
	/* A send that has completed may still be in the core. */
	test_barrier(t);
	if (t->rank == 1) {
		leave_child(t, 0);
		launch_kill(t->job, 1);
	}
	expect_unreachable(t, 1);
}

static const struct test_case cases[] = {
	TEST_CASE(kill_fails_only_dependent_runs, 4, TEST_QUICK, .prepare = never_time_out),
	FLIGHT_CASES(kill_during, TEST_OFI_SCHED),
	TEST_CASE(kill_fails_ordinary_transfers, 2, TEST_OFI_SCHED, .prepare = never_time_out),
	TEST_CASE(kill_before_any_message, 2, TEST_NO_ENDPOINT | TEST_OFI_SCHED,
		  .prepare = never_time_out),
	TEST_CASE(kill_leaves_a_child, 2, TEST_OFI_SCHED, .prepare = never_time_out),
};

TEST_SUITE(death_suite, cases);
