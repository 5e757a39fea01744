/* Schedules across two hosts, and a link between them that is cut. */
#include "flight.h"
#include "hosts.h"
#include "mesh.h"

#define COUNT (OP_LARGE / sizeof(uint64_t))

static void both_links_serve_one_schedule(struct test *t)
{
	test_log_capture(FI_LOG_INFO);
	setting("SHM", "1");
	hosts_open(t, 2);
	for (uint64_t flags = 0; flags < 4; flags++) {
		struct mesh *mesh = mesh_open(t, MESH_EVERYONE, flags % 3 ? 1 : COUNT, flags);

		mesh_start(mesh, flags);
		CHECK_OK(-mesh_wait(mesh));
	}

	for (int peer = 0; peer < t->size; peer++)
		CHECK_EQ(fi_sched_query_local(t->fab.ep, test_addr(t, peer)),
			 peer / 2 == t->rank / 2);
	CHECK_EQ(test_log_count("link to .*: shared memory"), 1);
	CHECK_EQ(test_log_count("link to .*: core provider"), 2);
}

/* Every rank's run has started, and is stuck behind the cut, when this returns. */
static struct mesh *start_behind_cut(struct test *t, size_t after)
{
	struct mesh *mesh = mesh_open(t, MESH_EVERYONE, COUNT, 0);

	test_barrier(t);
	if (t->rank == 0)
		hosts_cut(after);
	test_barrier(t);
	mesh_start(mesh, 1);
	return mesh;
}

static void heal_soon(struct test *t, size_t after)
{
	struct mesh *mesh = start_behind_cut(t, after);

	CHECK(test_cq_quiet(mesh->sched->cq, 400));
	test_barrier(t);
	if (t->rank == 0)
		hosts_heal();
	CHECK_OK(-mesh_wait(mesh));
}

static void short_cut_heals(struct test *t)
{
	hosts_open(t, 2);
	mesh_check(t, MESH_EVERYONE, 1, 0);
	heal_soon(t, 2 * TEST_MIB);
}

static void short_cut_before_first_contact_heals(struct test *t)
{
	hosts_open(t, 2);
	heal_soon(t, 0);
}

static void fail_in_time(struct test *t, bool connected)
{
	struct mesh *mesh;
	uint64_t start;
	int err;

	setting("PEER_TIMEOUT", HOSTS_TIMEOUT);
	hosts_open(t, 2);
	start = launch_now_ns();
	test_barrier(t);
	if (connected)
		mesh_check(t, MESH_EVERYONE, 1, 0);

	mesh = start_behind_cut(t, 0);
	err = mesh_wait(mesh);
	hosts_check_timing(start);

	/* The rank beside this one may have been the first to give up. */
	CHECK(err == FI_EHOSTUNREACH || err == FI_EREMOTEIO);
	CHECK_EQ(fi_sched_query_local(t->fab.ep, mesh->sched->error.peer), err == FI_EREMOTEIO);
	mesh_check(t, t->rank < 2 ? 0x3 : 0xc, COUNT, 2);
}

static void long_cut_fails_run(struct test *t)
{
	fail_in_time(t, true);
}

static void peer_never_answers(struct test *t)
{
	fail_in_time(t, false);
}

/* The core has the buffer when the link goes, and would go on with it once the link is back. */
static void cut_during(struct test *t)
{
	struct flight *flight;
	uint64_t start;

	setting("PEER_TIMEOUT", HOSTS_TIMEOUT);
	hosts_open(t, 1);
	start = launch_now_ns();
	flight = flight_open(t, FLIGHT_KIND(t));
	if (t->rank == 0)
		hosts_cut(FLIGHT_LEN / 6);
	test_barrier(t);

	flight_start(flight);
	if (flight->sched) {
		CHECK_EQ(flight_wait(flight), FI_EHOSTUNREACH);
		hosts_check_timing(start);
	}
	test_barrier(t);
	if (t->rank == 0)
		hosts_heal();
	test_barrier(t);

	hosts_settle();
	test_barrier(t);
	CHECK(test_cq_quiet(t->fab.cq, 100));
}

static const struct test_case cases[] = {
	TEST_CASE(both_links_serve_one_schedule, 4, HOSTS_CASE | TEST_QUICK),
	TEST_CASE(short_cut_heals, 4, HOSTS_CASE),
	TEST_CASE(short_cut_before_first_contact_heals, 4, HOSTS_CASE),
	TEST_CASE(long_cut_fails_run, 4, HOSTS_CASE),
	TEST_CASE(peer_never_answers, 4, HOSTS_CASE),
	FLIGHT_CASES(cut_during, HOSTS_CASE),
};

TEST_SUITE(cuts_suite, cases);
