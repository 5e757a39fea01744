/* What holds over a core that drives a card: the cost of a transfer, and the life of a key. */
#include <dlfcn.h>
#include <stdlib.h>

#include "census.h"
#include "flight.h"
#include "process.h"

#define TAG 0x70
#define LEN (3 * TEST_MIB)
#define PIECES 3
#define WINDOW_BYTES 16 /* what an offer carries */

static void over_the_card(struct test *t)
{
	(void)t;
	setting("SHM", "0");
	test_log_capture(FI_LOG_WARN);
}

static struct fi_sched_counts counts(struct test *t)
{
	struct fi_sched_counts now;
	size_t len = sizeof(now);

	CHECK_OK(fi_getopt(&t->fab.ep->fid, FI_OPT_ENDPOINT, FI_SCHED_OPT_COUNTS, &now, &len));
	return now;
}

/* The receive is posted first.  Returns what the run has cost this rank. */
static struct fi_sched_counts cost_of(struct test_sched *s)
{
	struct test *t = s->t;
	struct fi_sched_counts before = counts(t), after;

	if (t->rank == RECEIVER)
		CHECK_OK(fi_sched_run(s->fid));
	test_barrier(t);
	if (t->rank == SENDER)
		CHECK_OK(fi_sched_run(s->fid));
	CHECK_OK(test_sched_wait(s));
	test_barrier(t);
	after = counts(t);
	test_barrier(t);
	return (struct fi_sched_counts){ after.sends - before.sends, after.rmas - before.rmas,
					 after.registrations - before.registrations,
					 after.copied_bytes - before.copied_bytes,
					 after.early_bytes - before.early_bytes };
}

static void prepare(struct test *t, struct fi_context *command, char *buf, size_t len, void *desc)
{
	struct iovec iov = { buf, len };
	struct fi_msg_tagged msg = { &iov, &desc, 1, test_addr(t, !t->rank), TAG, 0, command, 0 };

	CHECK_OK((t->rank == SENDER ? fi_tsendmsg : fi_trecvmsg)(t->fab.ep, &msg, FI_SCHEDULE));
}

/* Both buffers start with the bytes of their rank. */
static struct test_sched *open_transfer(struct test *t, char *buf, size_t len, void *desc,
					uint64_t flags)
{
	struct test_sched *s = test_sched_open(t, 1);

	test_fill(buf, len, t->rank);
	prepare(t, test_sched_add(s), buf, len, desc);
	CHECK_OK(test_sched_setup(s, flags));
	op_connect(t);
	test_barrier(t);
	return s;
}

static void a_small_message_is_one_operation(struct test *t)
{
	for (size_t len = 8; len <= 8 * TEST_KIB; len *= 32) {
		char *buf = test_alloc(t, len);
		struct fi_sched_counts cost = cost_of(open_transfer(t, buf, len, NULL, 0));

		CHECK_FILL(buf, len, SENDER);
		CHECK_EQ(cost.sends, t->rank == SENDER);
		CHECK_EQ(cost.rmas + cost.registrations, 0);
	}
}

static void a_large_message_is_not_copied(struct test *t)
{
	char *buf = test_alloc(t, LEN);
	struct fi_sched_counts cost = cost_of(open_transfer(t, buf, LEN, NULL, 0));

	CHECK_FILL(buf, LEN, SENDER);
	CHECK_EQ(cost.sends, 1);
	CHECK_EQ(cost.rmas, t->rank == RECEIVER ? PIECES : 0);
	CHECK_EQ(cost.copied_bytes + cost.early_bytes, WINDOW_BYTES);
}

static void a_reduction_is_read_in_pieces(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 1);
	uint32_t *words = test_alloc(t, LEN);
	struct fi_sched_counts cost;

	for (uint32_t i = 0; i < LEN / sizeof(*words); i++)
		words[i] = i << t->rank;
	if (t->rank == SENDER)
		test_sched_send_reduce(s, words, LEN, RECEIVER, TAG, FI_UINT32, FI_SUM);
	else
		test_sched_recv(s, words, LEN, SENDER, TAG);
	CHECK_OK(test_sched_setup(s, 0));
	op_connect(t);
	test_barrier(t);
	cost = cost_of(s);
	CHECK_EQ(cost.copied_bytes, WINDOW_BYTES + (t->rank == RECEIVER ? LEN : 0));
	CHECK_EQ(cost.rmas, t->rank == RECEIVER ? LEN / (128 * TEST_KIB) : 0);
	for (uint32_t i = 0; t->rank == RECEIVER && i < LEN / sizeof(*words); i++)
		CHECK_EQ(words[i], 3 * i);
}

static void memory_that_stays_is_registered_once(struct test *t)
{
	char *buf = test_alloc(t, LEN);
	struct test_sched *s = open_transfer(t, buf, LEN, NULL, FI_SCHEDULE_BUFFERS_STAY);
	uint64_t first = cost_of(s).registrations;

	CHECK(t->rank == RECEIVER || first == 1);
	test_fill(buf, LEN, 2 + t->rank);
	CHECK_EQ(cost_of(s).registrations, 0);
	CHECK_FILL(buf, LEN, 2 + SENDER);
	/* The same address may be other memory by now. */
	prepare(t, s->cmds, buf, LEN, NULL);
	CHECK_EQ(cost_of(s).registrations, first);
}

static void a_descriptor_saves_the_registration(struct test *t)
{
	char *buf = test_alloc(t, 2 * LEN);
	uint64_t access = t->rank == SENDER ? FI_SEND | FI_REMOTE_READ : FI_RECV;
	void *desc = fi_mr_desc(test_register(t, buf, 2 * LEN, access, 1));
	struct test_sched *s = open_transfer(t, buf + 72, LEN, desc, 0);

	/* The receiver gets a key to the message, not to the region. */
	CHECK_EQ(cost_of(s).registrations, t->rank == SENDER);
	test_fill(buf + 72, LEN, 2 + t->rank);
	CHECK_EQ(cost_of(s).registrations, 0);
	CHECK_FILL(buf + 72, LEN, 2 + SENDER);
	CHECK_EQ(cost_of(open_transfer(t, buf, LEN, desc, 0)).registrations, t->rank == SENDER);
	CHECK_FILL(buf, LEN, SENDER);
}

/* Such a region would open more to the peer than the program has meant to, or than it covers. */
static void an_unfit_descriptor_is_passed_over(struct test *t)
{
	char *buf = test_alloc(t, LEN);
	void *descs[] = { fi_mr_desc(test_register(t, buf, LEN, FI_SEND, 1)),
			  fi_mr_desc(test_register(t, buf, LEN - 1, FI_REMOTE_READ | FI_RECV, 2)),
			  (void *)8 };

	for (size_t i = 0; i < TEST_COUNT(descs); i++) {
		struct test_sched *s = open_transfer(t, buf, LEN, descs[i], 0);
		uint64_t made = cost_of(s).registrations;

		made += cost_of(s).registrations;
		CHECK(t->rank == RECEIVER || made == 2);
		CHECK_FILL(buf, LEN, SENDER);
	}
}

/* The bytes that peers can reach.  Only the strict core can tell. */
static size_t open_bytes(void)
{
	void *core = dlopen("libstrict-fi.so", RTLD_NOW | RTLD_NOLOAD);
	__typeof__(strict_census) *take_census;
	struct strict_census census;

	CHECK(core);
	*(void **)&take_census = dlsym(core, "strict_census");
	CHECK(take_census);
	take_census(&census);
	dlclose(core);
	return census.remote_bytes;
}

static void a_key_lasts_for_its_transfer(struct test *t)
{
	char *buf = test_alloc(t, LEN + 2);
	struct test_sched *s = open_transfer(t, buf + 1, LEN, NULL, 0);

	if (t->rank == SENDER) {
		CHECK_OK(fi_sched_run(s->fid));
		op_send_marker(t, RECEIVER);
	} else {
		op_await_marker(t, SENDER);
	}
	test_barrier(t);
	CHECK_EQ(open_bytes(), t->rank == SENDER ? LEN : 0);
	test_barrier(t);
	CHECK_OK(t->rank == SENDER ? test_sched_wait(s) : test_sched_run(s));
	CHECK_EQ(open_bytes(), 0);
}

/* It cannot say that it will not read, so even a key that would be kept has to go. */
static void cancel_to_a_stopped_peer(struct test *t, bool has_descriptor)
{
	struct fence *fence = fence_open(t, LEN);
	void *desc =
		has_descriptor ?
			fi_mr_desc(test_register(t, fence->buf, LEN, FI_SEND | FI_REMOTE_READ, 1)) :
			NULL;
	struct test_sched *s =
		open_transfer(t, fence->buf, LEN, desc, desc ? 0 : FI_SCHEDULE_BUFFERS_STAY);
	size_t programs = desc ? LEN : 0;

	if (t->rank == RECEIVER) {
		CHECK_OK(fi_sched_run(s->fid));
		test_barrier(t);
		CHECK_EQ(test_sched_wait(s), FI_EREMOTEIO);
	} else {
		test_barrier(t);
		rank_stop(t, RECEIVER);
		CHECK_OK(fi_sched_run(s->fid));
		CHECK(test_cq_quiet(s->cq, OP_QUIET_MS));
		CHECK_EQ(open_bytes(), programs + LEN);
		CHECK_OK(fi_sched_cancel(s->fid));
		CHECK_EQ(test_sched_wait(s), FI_ECANCELED);
		CHECK_EQ(open_bytes(), programs);
		fence_raise(fence);
		rank_resume(t, RECEIVER);
	}
	op_connect(t);
}

static void a_cancel_revokes_the_key_of_a_stopped_peer(struct test *t)
{
	cancel_to_a_stopped_peer(t, false);
}

static void a_cancel_revokes_the_key_despite_a_descriptor(struct test *t)
{
	cancel_to_a_stopped_peer(t, true);
}

static int pass_a_byte(struct test *t, int from)
{
	struct test_sched *s = test_sched_open(t, 1);
	char *byte = test_alloc(t, 1);

	if (t->rank == from)
		test_sched_send(s, byte, 1, !from, TAG + 1);
	else
		test_sched_recv(s, byte, 1, from, TAG + 1);
	CHECK_OK(test_sched_setup(s, 0));
	return test_sched_run(s);
}

/* The sender waits last, so it needs no thread to get its frames out. */
static void there_and_back(struct test *t)
{
	CHECK_OK(pass_a_byte(t, SENDER));
	CHECK_OK(pass_a_byte(t, RECEIVER));
}

/* More offers than the receiver has slots, so it reads the first before it hears of the cancel. */
static int read_after_a_cancel(struct test *t, unsigned int pause_ms)
{
	enum {
		COUNT = 100,
		EACH = 64 * TEST_KIB
	};
	struct test_sched *s = test_sched_open(t, COUNT);
	char *buf = test_alloc(t, (size_t)COUNT * EACH);
	int err = 0;

	for (size_t i = 0; i < COUNT; i++) {
		if (t->rank == SENDER)
			test_sched_send(s, buf + i * EACH, EACH, RECEIVER, TAG);
		else
			test_sched_recv(s, buf + i * EACH, EACH, SENDER, TAG);
	}
	CHECK_OK(test_sched_setup(s, 0));
	there_and_back(t);
	if (t->rank == RECEIVER) {
		CHECK_OK(fi_sched_run(s->fid));
		test_barrier(t);
		err = test_sched_wait(s);
	} else {
		test_barrier(t);
		rank_stop(t, RECEIVER);
		CHECK_OK(fi_sched_run(s->fid));
		CHECK(test_cq_quiet(s->cq, OP_QUIET_MS));
		CHECK_OK(fi_sched_cancel(s->fid));
		CHECK_EQ(test_sched_wait(s), FI_ECANCELED);
		rank_resume(t, RECEIVER);
		test_sleep_ms(pause_ms);
	}
	return err;
}

static void a_read_after_a_cancel_keeps_the_sender(struct test *t)
{
	CHECK_EQ(read_after_a_cancel(t, 0), t->rank == RECEIVER ? FI_EREMOTEIO : 0);
	op_connect(t);
}

static void with_no_thread_at_the_sender(struct test *t)
{
	over_the_card(t);
	setting("PROGRESS_THREAD", t->rank == SENDER ? "0" : "1");
}

static void a_read_after_a_cancel_waits_for_a_busy_sender(struct test *t)
{
	test_open(t);
	CHECK_EQ(read_after_a_cancel(t, 2500), t->rank == RECEIVER ? FI_EREMOTEIO : 0);
	there_and_back(t);
}

/* Where that read breaks the connection, what comes next must fail, and not wait. */
static void a_read_after_a_cancel_leaves_no_one_waiting(struct test *t)
{
	int err = read_after_a_cancel(t, 0);

	CHECK(t->rank == SENDER || err == FI_EREMOTEIO || err == FI_EHOSTUNREACH);
	err = pass_a_byte(t, SENDER);
	CHECK(!err || err == FI_EHOSTUNREACH);
	test_barrier(t);
}

struct limit {
	int rank;
	const char *bytes;
};

/* Room for the provider's usual frames and for nothing else, and for only a few of those. */
#define LITTLE "1200000"
#define VERY_LITTLE "65536"

static void with_little_locked_memory(struct test *t)
{
	const struct limit *limit = t->arg;

	over_the_card(t);
	CHECK_OK(setenv("FI_STRICT_MEMLOCK", t->rank == limit->rank ? limit->bytes : "999999999",
			1));
}

static void copies_if_registration_fails(struct test *t)
{
	bool is_limited = t->rank == ((const struct limit *)t->arg)->rank;
	char *buf = test_alloc(t, LEN);
	struct test_sched *s;
	bool must_register;

	test_open(t);
	s = open_transfer(t, buf, LEN, NULL, 0);
	must_register = t->rank == SENDER || !(t->fab.info->domain_attr->mr_mode & FI_MR_ENDPOINT);
	for (int i = 0; i < 3; i++) {
		uint64_t copied = cost_of(s).copied_bytes;

		CHECK(!is_limited || !must_register || copied >= LEN);
		CHECK_FILL(buf, LEN, SENDER);
		test_fill(buf, LEN, t->rank);
	}
	CHECK_EQ(test_log_count("cannot register .*ulimit -l"), is_limited && must_register);
}

static void stopped_peers_leave_slots_for_others(struct test *t)
{
	enum {
		EACH = 150,
		HEALTHY = 3
	};
	struct test_sched *to_stopped, *s;
	char *buf = test_alloc(t, TEST_KIB);

	test_open(t);
	to_stopped = test_sched_open(t, 2 * EACH);
	s = test_sched_open(t, 1);
	for (int peer = 1; peer < t->size; peer++) {
		if (!t->rank)
			op_await_marker(t, peer);
		else if (t->rank == peer)
			op_send_marker(t, 0);
	}
	test_barrier(t);
	if (t->rank == HEALTHY) {
		test_sched_recv(s, buf, TEST_KIB, 0, TAG);
		CHECK_OK(test_sched_setup(s, 0));
		CHECK_OK(test_sched_run(s));
		CHECK_FILL(buf, TEST_KIB, 0);
	} else if (!t->rank) {
		test_fill(buf, TEST_KIB, 0);
		for (int i = 0; i < 2 * EACH; i++)
			test_sched_send(to_stopped, buf, TEST_KIB, 1 + i % 2, TAG);
		test_sched_send(s, buf, TEST_KIB, HEALTHY, TAG);
		CHECK_OK(test_sched_setup(to_stopped, 0));
		CHECK_OK(test_sched_setup(s, 0));
		rank_stop(t, 1);
		rank_stop(t, 2);
		CHECK_OK(fi_sched_run(to_stopped->fid));
		CHECK(test_cq_quiet(to_stopped->cq, OP_QUIET_MS));
		CHECK_OK(test_sched_run(s));
		rank_resume(t, 1);
		rank_resume(t, 2);
		CHECK_OK(test_sched_wait(to_stopped));
	}
	test_barrier(t);
}

/* All offers have come before their receives are posted, and far outnumber the stages. */
static void many_senders_share_the_stages(struct test *t)
{
	enum {
		EACH = 12,
		WORDS = 160 * 1024
	};
	struct test_sched *s = test_sched_open(t, EACH * t->size);
	uint32_t *words = test_alloc(t, WORDS * sizeof(*words));
	struct usage before;

	for (uint32_t i = 0; t->rank && i < WORDS; i++)
		words[i] = i;
	for (int i = 0; i < EACH * (t->rank ? 1 : t->size - 1); i++) {
		if (t->rank)
			test_sched_send_reduce(s, words, WORDS * sizeof(*words), 0, TAG, FI_UINT32,
					       FI_SUM);
		else
			test_sched_recv(s, words, WORDS * sizeof(*words), 1 + i / EACH, TAG);
	}
	CHECK_OK(test_sched_setup(s, 0));
	if (t->rank) {
		CHECK_OK(fi_sched_run(s->fid));
		op_send_marker(t, 0);
		CHECK_OK(test_sched_wait(s));
		return;
	}
	for (int rank = 1; rank < t->size; rank++)
		op_await_marker(t, rank);
	before = usage_now();
	CHECK_OK(test_sched_run(s));
	CHECK(usage_now().heap - before.heap < 3 * (int64_t)TEST_MIB);
	for (uint32_t i = 0; i < WORDS; i++)
		CHECK_EQ(words[i], i * EACH * (t->size - 1));
}

#define CARD (TEST_OFI_SCHED | TEST_QUICK)
#define CARD_CASE(function, ranks, flags) \
	TEST_CASE(function, ranks, CARD | (flags), .caps = FI_RMA, .prepare = over_the_card)
#define LIMIT_CASE(function, suffix, size, ...)                                                    \
	{                                                                                          \
		.name = #function suffix, .run = (function), .ranks = (size),                      \
		.flags = CARD | TEST_STRICT | TEST_COLD, .caps = FI_RMA,                           \
		.prepare = with_little_locked_memory, .arg = &(const struct limit){ __VA_ARGS__ }, \
	}

static const struct test_case cases[] = {
	CARD_CASE(a_small_message_is_one_operation, 2, TEST_RDMA),
	CARD_CASE(a_large_message_is_not_copied, 2, TEST_RDMA),
	CARD_CASE(a_reduction_is_read_in_pieces, 2, TEST_RDMA),
	CARD_CASE(memory_that_stays_is_registered_once, 2, TEST_RDMA),
	CARD_CASE(a_descriptor_saves_the_registration, 2, TEST_RDMA),
	CARD_CASE(an_unfit_descriptor_is_passed_over, 2, TEST_RDMA),
	CARD_CASE(a_key_lasts_for_its_transfer, 2, TEST_STRICT),
	CARD_CASE(a_cancel_revokes_the_key_of_a_stopped_peer, 2, TEST_STRICT),
	CARD_CASE(a_cancel_revokes_the_key_despite_a_descriptor, 2, TEST_STRICT),
	CARD_CASE(a_read_after_a_cancel_keeps_the_sender, 2, TEST_STRICT),
	TEST_CASE(a_read_after_a_cancel_waits_for_a_busy_sender, 2, CARD | TEST_STRICT | TEST_COLD,
		  .caps = FI_RMA, .prepare = with_no_thread_at_the_sender),
	CARD_CASE(a_read_after_a_cancel_leaves_no_one_waiting, 2, TEST_RDMA),
	CARD_CASE(many_senders_share_the_stages, 6, TEST_RDMA),
	LIMIT_CASE(copies_if_registration_fails, "_at_the_sender", 2, SENDER, LITTLE),
	LIMIT_CASE(copies_if_registration_fails, "_at_the_receiver", 2, RECEIVER, LITTLE),
	LIMIT_CASE(copies_if_registration_fails, "_with_few_slots", 2, SENDER, VERY_LITTLE),
	LIMIT_CASE(stopped_peers_leave_slots_for_others, "", 4, 0, LITTLE),
};

TEST_SUITE(rdma_suite, cases);
