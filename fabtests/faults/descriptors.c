/* Ranks of an ordinary user at the limit on open files. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "hosts.h"

#define TAG 0xfd
#define LIMIT 128
#define NAMES_LIMIT "limit on open files (ulimit -n)"
/* One more than a meeting can take, even with a connection each way. */
#define MOST_NEEDED 7

struct hoard {
	int fds[LIMIT];
	int count;
};

static void release(struct hoard *hoard, int count)
{
	while (count-- && hoard->count)
		CHECK_OK(close(hoard->fds[--hoard->count]));
}

static void leave_free(struct hoard *hoard, int count)
{
	hoard->count = 0;
	while ((hoard->fds[hoard->count] = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0)
		hoard->count++;
	CHECK_EQ(errno, EMFILE);
	release(hoard, count);
}

/* Sends to every other rank, and receives from each. */
static struct test_sched *open_alltoall(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 2 * (size_t)t->size);
	int *got = test_alloc(t, (size_t)t->size * sizeof(*got));

	for (int peer = 0; peer < t->size; peer++) {
		if (peer == t->rank)
			continue;
		test_sched_recv(s, &got[peer], sizeof(*got), peer, TAG);
		test_sched_send(s, &t->rank, sizeof(t->rank), peer, TAG);
	}
	CHECK_OK(test_sched_setup(s, 0));
	return s;
}

static void check_names_limit(const struct test_sched *s, const char *whose)
{
	if (s->error.err != FI_EMFILE || !strstr(s->error.text, NAMES_LIMIT) ||
	    !strstr(s->error.text, whose))
		FAIL("the error is %d: %s", s->error.err, s->error.text);
}

/* Rank 0 has only so many descriptors left, and one rank starts well before the other. */
static void meet_with_few_left(struct test *t, int left, int first)
{
	struct test_sched *s;
	struct hoard hoard = { 0 };
	int err;

	test_open(t);
	s = open_alltoall(t);
	if (t->rank == 0)
		leave_free(&hoard, left);
	test_barrier(t);
	if (t->rank != first)
		test_sleep_ms(OP_QUIET_MS);
	err = test_sched_run(s);
	if (err)
		check_names_limit(s, t->rank ? "its process" : "this process");
	CHECK(left ? left < MOST_NEEDED || !err : err);
	test_barrier(t);
	release(&hoard, LIMIT);
	test_sched_close(s);
	CHECK_OK(launch_fabric_close(&t->fab));
}

static void few_descriptors_are_left(struct test *t)
{
	setting("SHM", t->arg);
	limit_files(LIMIT);
	for (int left = 0; left <= MOST_NEEDED; left++) {
		meet_with_few_left(t, left, 0);
		meet_with_few_left(t, left, 1);
	}
}

/* Rank 0 can meet rank 1, but its core cannot accept, and it starts nothing until afterwards. */
static void receiver_has_no_descriptor(struct test *t)
{
	struct test_sched *s;
	struct hoard hoard = { 0 };
	struct fi_context context;
	struct fi_cq_err_entry entry;

	setting("SHM", "0");
	limit_files(LIMIT);
	test_open(t);
	s = test_sched_open(t, 1);
	if (t->rank == 0)
		leave_free(&hoard, 1);
	test_barrier(t);
	if (t->rank == 1) {
		CHECK_POSTED(t, test_post_send(t, NULL, 0, 0, TAG, &context, FI_MATCH_COMPLETE));
		CHECK_EQ(test_cq_next(t->fab.cq, &entry), FI_EMFILE);
	}
	test_barrier(t);
	test_sched_recv(s, NULL, 0, !t->rank, TAG);
	CHECK_OK(test_sched_setup(s, 0));
	CHECK_EQ(test_sched_run(s), FI_EMFILE);
	check_names_limit(s, t->rank ? "its process" : "this process");
	release(&hoard, LIMIT);
}

/* The ranks share memory, but RMA needs a connection of the core's. */
static void rma_target_has_no_descriptor(struct test *t)
{
	struct fi_cq_err_entry entry;
	struct fi_context context;
	struct hoard hoard = { 0 };
	/* sockets does not tell that it has not been accepted, so there the write waits. */
	bool waits = strstr(t->attr.hints->fabric_attr->prov_name, "sockets");
	char byte = 0;

	setting("SHM", "1");
	limit_files(LIMIT);
	test_open(t);
	CHECK_OK(-test_sched_run(open_alltoall(t)));
	test_barrier(t);
	if (t->rank == 0)
		leave_free(&hoard, 0);
	test_barrier(t);
	if (t->rank == 1) {
		CHECK_POSTED(t,
			     fi_write(t->fab.ep, &byte, 1, NULL, test_addr(t, 0), 0, 0, &context));
		if (waits)
			CHECK(test_cq_quiet(t->fab.cq, OP_QUIET_MS));
		else
			CHECK_EQ(test_cq_next(t->fab.cq, &entry), FI_EMFILE);
	}
	test_barrier(t);
	release(&hoard, LIMIT);
	/* No region has that key. */
	if (t->rank == 1 && waits)
		CHECK_EQ(test_cq_next(t->fab.cq, &entry), FI_EACCES);
}

/* With no connection, rank 1 cannot be told, so it can only suspect. */
static void other_host_has_no_descriptor(struct test *t)
{
	struct test_sched *s;
	struct hoard hoard = { 0 };

	if (t->rank == 1)
		setting("PEER_TIMEOUT", HOSTS_TIMEOUT);
	hosts_open(t, 1);
	limit_files(LIMIT);
	s = open_alltoall(t);
	if (t->rank == 0)
		leave_free(&hoard, 0);
	test_barrier(t);
	CHECK_EQ(test_sched_run(s), t->rank ? FI_EHOSTUNREACH : FI_EMFILE);
	CHECK(strstr(s->error.text, NAMES_LIMIT));
	test_barrier(t);
	release(&hoard, LIMIT);
}

/* A rank may hear first of the failure of another's run. */
static void more_peers_than_descriptors(struct test *t)
{
	struct test_sched *s;
	struct hoard hoard;
	int err;

	setting("SHM", "1");
	limit_files(LIMIT);
	test_open(t);
	s = open_alltoall(t);
	leave_free(&hoard, t->size / 2);
	test_barrier(t);
	err = test_sched_run(s);
	if (err && err != FI_EREMOTEIO)
		check_names_limit(s, "process");
	test_barrier(t);
	release(&hoard, LIMIT);
}

/* Sends descriptors that nobody receives, until this user may send no more. */
static void fill_flight(int sockets[2])
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)),
				  .cmsg_level = SOL_SOCKET,
				  .cmsg_type = SCM_RIGHTS } };
	struct msghdr msg = { .msg_control = &control, .msg_controllen = sizeof(control) };
	int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);

	CHECK(fd >= 0);
	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	CHECK_OK(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, sockets));
	while (sendmsg(sockets[0], &msg, 0) >= 0)
		;
	if (errno != ETOOMANYREFS)
		test_skip("cannot reach the limit on descriptors in flight: %s", strerror(errno));
	CHECK_OK(close(fd));
}

/* Before a card is opened: the kernel may refuse its use once the credentials have changed. */
static void with_few_files(struct test *t)
{
	(void)t;
	setting("SHM", "1");
	limit_files(LIMIT);
}

static void meet_with_flight_full(struct test *t, bool clears)
{
	struct test_sched *s;
	int sockets[2] = { -1, -1 };

	test_log_capture(FI_LOG_INFO);
	test_open(t);
	s = open_alltoall(t);
	if (t->rank == 0)
		fill_flight(sockets);
	test_barrier(t);
	CHECK_OK(fi_sched_run(s->fid));
	if (t->rank == 0 && clears) {
		test_sleep_ms(300);
		CHECK_OK(close(sockets[1]));
	}
	CHECK_OK(-test_sched_wait(s));
	CHECK_EQ(test_log_count("link to .*: shared memory"), clears ? t->size - 1 : 0);
	CHECK_EQ(test_log_count("descriptors in flight"), !clears);
}

static void memory_waits_for_descriptors_in_flight(struct test *t)
{
	meet_with_flight_full(t, true);
}

static void core_is_used_if_they_stay_in_flight(struct test *t)
{
	meet_with_flight_full(t, false);
}

static const struct test_case cases[] = {
	{ "few_descriptors_are_left_for_memory", few_descriptors_are_left, 2, HOSTS_CASE,
	  .timeout = 120, .arg = "1" },
	{ "few_descriptors_are_left_for_the_core", few_descriptors_are_left, 2, HOSTS_CASE,
	  .timeout = 120, .arg = "0" },
	TEST_CASE(receiver_has_no_descriptor, 2, HOSTS_CASE),
	TEST_CASE(rma_target_has_no_descriptor, 2, HOSTS_CASE, .caps = FI_RMA),
	TEST_CASE(other_host_has_no_descriptor, 2, HOSTS_CASE),
	TEST_CASE(more_peers_than_descriptors, 16, HOSTS_CASE),
};

TEST_SUITE(descriptors_suite, cases);

/* That count is the user's, so these stay out of the run in which cores go side by side. */
static const struct test_case flight_cases[] = {
	TEST_CASE(memory_waits_for_descriptors_in_flight, 8, HOSTS_CASE, .prepare = with_few_files),
	TEST_CASE(core_is_used_if_they_stay_in_flight, 3, HOSTS_CASE, .prepare = with_few_files),
};

TEST_SUITE(in_flight_suite, flight_cases);
