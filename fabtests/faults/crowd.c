/* More ranks on a host than keep a socket to each other. */
#include "hosts.h"

#define RANKS 40
#define TAG 0xc0
#define STOPPED 6
/* Those that are kept, those of meetings under way, and the shared memory's own. */
#define MOST_DESCRIPTORS (8 + 2 * 4 + 3)

struct alltoall {
	struct test_sched *sched;
	int first; /* the ranks from there on take part */
	size_t len;
	char *in;
};

/* Every peer gets the same bytes. */
static struct alltoall start_alltoall(struct test *t, int first, size_t len, uint64_t tag)
{
	struct alltoall a = { test_sched_open(t, 2 * (size_t)t->size), first, len,
			      test_alloc(t, (size_t)t->size * len) };
	const char *out = test_alloc_filled(t, len, len + t->rank);

	for (int peer = first; peer < t->size; peer++)
		test_sched_recv(a.sched, a.in + peer * len, len, peer, tag);
	for (int peer = first; peer < t->size; peer++)
		test_sched_send(a.sched, out, len, peer, tag);
	CHECK_OK(test_sched_setup(a.sched, 0));
	CHECK_OK(fi_sched_run(a.sched->fid));
	return a;
}

static void finish_alltoall(struct alltoall a)
{
	CHECK(a.sched);
	CHECK_OK(-test_sched_wait(a.sched));
	for (int peer = a.first; peer < a.sched->t->size; peer++)
		CHECK_FILL(a.in + peer * a.len, a.len, a.len + peer);
}

static void open_crowd(struct test *t)
{
	setting("SHM", "1");
	setting("PEER_TIMEOUT", "0");
	limit_files(64);
	test_open(t);
}

/* The last ranks come late, and find the others asleep. */
static void crowd_takes_few_descriptors(struct test *t)
{
	static const size_t lens[] = { 8, 100, 1000, 5000, 70000 };
	struct usage before;

	test_log_capture(FI_LOG_INFO);
	open_crowd(t);
	before = usage_now();
	test_barrier(t);
	for (size_t i = 0; i < countof(lens); i++) {
		test_sleep_ms(t->rank >= t->size - 2 ? 100 : 0);
		finish_alltoall(start_alltoall(t, 0, lens[i], i));
	}
	CHECK_EQ(test_log_count("link to .*: shared memory"), t->size);
	CHECK(usage_now().descriptors - before.descriptors <= MOST_DESCRIPTORS);
}

static void probe_until_lost(struct test *t, int peer)
{
	int err;

	do {
		struct op *op = RECV(t, peer, .tag = TAG, .flags = FI_PEEK);

		err = op_wait(op);
		op_free(op);
		test_sleep_ms(1);
	} while (err == FI_ENOMSG);
	CHECK_EQ(err, FI_EHOSTUNREACH);
}

/* One rank is killed and another closes.  Most of the rest have no socket to either. */
static void crowd_misses_the_dead(struct test *t)
{
	struct alltoall first;

	open_crowd(t);
	first = start_alltoall(t, 0, 8, 0);
	finish_alltoall(first);
	test_sched_close(first.sched);
	test_barrier(t);
	for (int victim = 0; victim < 2; victim++) {
		bool waits = t->rank > 1 && t->rank % 2;
		struct op *op = waits ? RECV(t, victim, .len = 8, .tag = TAG) : NULL;

		test_barrier(t);
		if (t->rank == 0)
			launch_kill(t->job, 0);
		if (t->rank == 1 && victim == 1)
			CHECK_OK(launch_fabric_close(&t->fab));
		if (op)
			op_failed(op, FI_EHOSTUNREACH);
		else if (t->rank > 1)
			probe_until_lost(t, victim);
	}
	if (t->rank > 1)
		finish_alltoall(start_alltoall(t, 2, 20000, 1));
}

/* They are stopped before the meetings, or with all slots that they can hold. */
static void crowd_passes_the_stopped(struct test *t)
{
	struct alltoall all = { 0 };

	open_crowd(t);
	for (uint64_t round = 0; round < 2; round++) {
		test_barrier(t);
		if (t->rank >= STOPPED) {
			for (int rank = 0; rank < STOPPED; rank++)
				rank_stop(t, rank);
			all = start_alltoall(t, 0, 250000, 2 * round);
			finish_alltoall(start_alltoall(t, STOPPED, 20000, 2 * round + 1));
			finish_alltoall(start_alltoall(t, STOPPED, 0, TAG + round));
		}
		for (int rank = 0; t->rank == STOPPED && rank < STOPPED; rank++)
			rank_resume(t, rank);
		test_barrier(t);
		finish_alltoall(t->rank < STOPPED ? start_alltoall(t, 0, 250000, 2 * round) : all);
	}
}

/* Each alone could leave 2 MiB with the receiver.  The nth may leave 16 MiB / n. */
static void crowd_shares_a_bound_on_early_data(struct test *t)
{
	const size_t count = 32, len = 64 * TEST_KIB;
	struct fi_context *contexts = test_alloc(t, count * sizeof(*contexts));
	char *buf = test_alloc_filled(t, len, t->rank);
	struct fi_cq_err_entry entry;
	uint64_t done = 0, early = 0;

	open_crowd(t);
	for (size_t i = 0; t->rank && i < count; i++)
		CHECK_POSTED(t, test_post_send(t, buf, len, 0, TAG, &contexts[i], 0));
	while (t->rank && !test_cq_quiet(t->fab.cq, 1000))
		done++;
	test_barrier(t);
	early = done;
	for (; t->rank && done < count; done++)
		CHECK_OK(-test_cq_next(t->fab.cq, &entry));
	if (t->rank)
		test_send(t, &early, sizeof(early), 0, TAG + 1);
	for (int peer = 1; !t->rank && peer < t->size; peer++) {
		for (size_t i = 0; i < count; i++) {
			CHECK_EQ(test_recv(t, buf, len, peer, TAG), len);
			CHECK_FILL(buf, len, peer);
		}
		test_recv(t, &done, sizeof(done), peer, TAG + 1);
		early += done;
	}
	CHECK(t->rank || (early && early * len <= 41 * TEST_MIB));
}

static const struct test_case cases[] = {
	TEST_CASE(crowd_takes_few_descriptors, RANKS, HOSTS_CASE | TEST_QUICK),
	TEST_CASE(crowd_shares_a_bound_on_early_data, RANKS, HOSTS_CASE),
	TEST_CASE(crowd_misses_the_dead, RANKS, HOSTS_CASE),
	TEST_CASE(crowd_passes_the_stopped, RANKS / 2, HOSTS_CASE),
};

TEST_SUITE(crowd_suite, cases);
