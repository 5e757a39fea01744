/* fi_atomic_send and fi_atomic_recv. */
#include "arithmetic.h"
#include "suites.h"
#include "support.h"

#define GUARD 0x5a

/* The ways in which a message can meet its receive. */
enum way {
	EARLY = 1 << 0,	  /* it arrives before the receive is posted */
	TO_SELF = 1 << 1, /* or else to the partner */
	SCHEDULED = 1 << 2,
	OPERAND = 1 << 3, /* the left operand is not in the receive buffer */
	SPLIT = 1 << 4,	  /* the iovecs of both sides end inside elements */
	WAYS = 1 << 5
};

/* Every rank sends one message and receives one. */
struct exchange {
	struct test *t;
	unsigned int way;
	enum fi_datatype datatype;
	enum fi_op op;
	size_t len;
	char *payload; /* these three are at odd addresses */
	char *buffer;
	char *operand;
	struct test_sched *sides[2]; /* when SCHEDULED: the receive, the send */
	struct fi_context contexts[2];
};

static struct exchange *open_exchange(struct test *t, size_t max_len)
{
	struct exchange *x = test_alloc(t, sizeof(*x));

	x->t = t;
	x->payload = (char *)test_alloc(t, max_len + 8) + 3;
	x->buffer = (char *)test_alloc(t, max_len + 8) + 1;
	x->operand = (char *)test_alloc(t, max_len + 8) + 5;
	return x;
}

static char *left_operand(const struct exchange *x)
{
	return x->way & OPERAND ? x->operand : x->buffer;
}

static ssize_t post(struct exchange *x, bool send, void *context, uint64_t flags)
{
	struct test *t = x->t;
	char *buf = send ? x->payload : x->buffer;
	size_t first = x->len ? 1 + 2 * (x->len > 3 && send) : 0;
	size_t second = (x->len - first) / (send ? 2 : 3);
	struct iovec whole = { buf, x->len };
	struct iovec parts[] = { { buf, first },
				 { buf + first, second },
				 { buf + first + second, x->len - first - second } };
	struct fi_msg_tagged msg = { .msg_iov = x->way & SPLIT ? parts : &whole,
				     .iov_count = x->way & SPLIT ? TEST_COUNT(parts) : 1,
				     .addr = test_addr(t, x->way & TO_SELF ? t->rank : partner(t)),
				     .tag = 1,
				     .context = context };

	if (send)
		return fi_atomic_send(t->fab.ep, &msg, x->datatype, x->op, flags);
	if (x->way & OPERAND)
		return fi_atomic_recv(t->fab.ep, &msg, x->operand, flags);
	return fi_trecvmsg(t->fab.ep, &msg, flags);
}

static void start_side(struct exchange *x, bool send)
{
	if (x->way & SCHEDULED) {
		x->sides[send] = test_sched_open(x->t, 1);
		CHECK_OK(post(x, send, test_sched_add(x->sides[send]), FI_SCHEDULE));
		start(x->sides[send], 0);
	} else {
		CHECK_POSTED(x->t, post(x, send, &x->contexts[send], FI_COMPLETION));
	}
}

static void run_exchange(struct exchange *x)
{
	struct fi_cq_err_entry entry;

	x->buffer[-1] = x->buffer[x->len] = GUARD;
	start_side(x, x->way & EARLY);
	flush_pair(x->t);
	start_side(x, !(x->way & EARLY));

	for (int side = 0; side < 2; side++) {
		if (x->way & SCHEDULED) {
			CHECK_OK(-test_sched_wait(x->sides[side]));
			test_sched_close(x->sides[side]);
			continue;
		}
		CHECK_OK(-test_cq_next(x->t->fab.cq, &entry));
		CHECK(entry.flags & FI_TAGGED);
		CHECK(entry.op_context == &x->contexts[!!(entry.flags & FI_SEND)]);
		CHECK((entry.flags & FI_SEND) || (entry.len == x->len && entry.tag == 1));
	}
	CHECK(x->buffer[-1] == GUARD && x->buffer[x->len] == GUARD);
}

static void exchange_numbers(struct exchange *x, const struct reduction *r, size_t count)
{
	x->datatype = r->type->datatype;
	x->op = r->op;
	x->len = count * r->type->size;
	numbers_fill(r->type, left_operand(x), count, 1);
	numbers_fill(r->type, x->payload, count, 2);
	run_exchange(x);
	check_reduction(r, x->buffer, count, 1, 2);
}

static void send_reduce_every_type_and_op(struct test *t)
{
	enum {
		COUNT = 67
	};
	struct exchange *x = open_exchange(t, (size_t)COUNT * MAX_NUMBER_SIZE);

	/* Each rank takes the same ways, or one would wait for a message that is not for it. */
	for (struct reduction r = { 0 }; reduction_next(&r);) {
		x->way = (x->way + 7) % WAYS;
		exchange_numbers(x, &r, COUNT);
	}
}

/* The largest element is the easiest to cut in two, between iovecs or between pieces. */
static void send_reduce_in_every_way(struct test *t)
{
	struct reduction r = { &number_types[NUMBER_TYPES - 1], FI_PROD };
	const size_t count = 2100;
	struct exchange *x = open_exchange(t, count * r.type->size);

	for (x->way = 0; x->way < WAYS; x->way++)
		exchange_numbers(x, &r, x->way % 3 ? count : 3);
}

static void exchange_sums(struct exchange *x, size_t len)
{
	x->datatype = FI_UINT32;
	x->op = FI_SUM;
	x->len = len;
	test_fill(left_operand(x), len, 1);
	test_fill(x->payload, len, 2);
	run_exchange(x);
	check_sum(x->buffer, len, 1, 2);
	CHECK_FILL(x->payload, len, 2);
	if (x->way & OPERAND)
		CHECK_FILL(x->operand, len, 1);
}

/* A protocol changes at powers of two, or a header's length below them. */
static void send_reduce_around_every_threshold(struct test *t)
{
	const size_t largest = (t->quick ? 1 : 4) * TEST_MIB;
	struct exchange *x = open_exchange(t, largest + sizeof(uint32_t));
	uint64_t state = t->seed;

	for (size_t len = 0; len <= 256; len += sizeof(uint32_t)) {
		x->way = test_random(&state) % WAYS & ~TO_SELF;
		exchange_sums(x, len);
	}
	for (size_t power = 512; power <= largest; power *= 2) {
		const size_t lens[] = { power - 64, power - 4, power, power + 4 };

		for (size_t i = 0; i < TEST_COUNT(lens); i++) {
			x->way = (test_random(&state) % WAYS & ~(TO_SELF | EARLY)) | (i & EARLY);
			exchange_sums(x, lens[i]);
		}
	}
}

static void send_reduce_huge_to_oneself(struct test *t)
{
	struct exchange *x = open_exchange(t, HUGE_LEN);

	x->way = TO_SELF | SCHEDULED | OPERAND;
	exchange_sums(x, HUGE_LEN);
	x->way = TO_SELF | EARLY | SPLIT;
	exchange_sums(x, HUGE_LEN);
}

static void operand_of_a_receive(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 4);
	int32_t plain = 1, unused = 2, in_place = 3, payload = 40;
	struct iovec iov = { &plain, sizeof(plain) };
	struct fi_msg_tagged msg = {
		&iov, NULL, 1, test_addr(t, partner(t)), 1, 0, test_sched_add(s), 0
	};

	CHECK_OK(fi_atomic_recv(t->fab.ep, &msg, &unused, FI_SCHEDULE));
	iov.iov_base = &in_place;
	msg.context = test_sched_add(s);
	CHECK_OK(fi_atomic_recv(t->fab.ep, &msg, &in_place, FI_SCHEDULE));

	test_sched_send(s, &payload, sizeof(payload), partner(t), 1);
	test_sched_send_reduce(s, &payload, sizeof(payload), partner(t), 1, FI_INT32, FI_SUM);
	run_once(s, 0);
	CHECK(plain == 40 && unused == 2 && in_place == 43);
}

static void send_reduce_of_another_length(struct test *t)
{
	static const uint16_t payload[] = { 10, 20, 30 };
	uint16_t longer[] = { 1, 1, 1, 1 }, shorter[] = { 1, 1, 1 };
	struct test_sched *s = test_sched_open(t, 2);
	struct fi_cq_err_entry entry;
	struct fi_context context;

	for (int tag = 1; tag <= 2; tag++)
		test_sched_send_reduce(s, payload, sizeof(payload), partner(t), tag, FI_UINT16,
				       FI_SUM);
	start(s, 0);

	CHECK_EQ(test_recv(t, longer, sizeof(longer), partner(t), 1), sizeof(payload));
	CHECK_BYTES(longer, ((uint16_t[]){ 11, 21, 31, 1 }), sizeof(longer));

	/* Two elements and a half fit, so two are applied. */
	CHECK_POSTED(t, test_post_recv(t, shorter, 5, partner(t), 2, &context, 0));
	CHECK_EQ(test_cq_next(t->fab.cq, &entry), FI_ETRUNC);
	CHECK_BYTES(shorter, ((uint16_t[]){ 11, 21, 1 }), sizeof(shorter));
	CHECK_OK(test_sched_wait(s));
}

static void reducing_receives_share_a_buffer(struct test *t)
{
	const size_t len = TEST_MIB + 4;
	struct test_sched *s = test_sched_open(t, t->size);
	char *mine = test_alloc_filled(t, len, t->rank);

	if (t->rank)
		test_sched_send_reduce(s, mine, len, 0, 1, FI_UINT32, FI_SUM);
	for (int peer = 1; !t->rank && peer < t->size; peer++)
		test_sched_recv(s, mine, len, peer, 1);
	run_once(s, 0);
	check_sum(mine, len, t->rank, t->rank ? t->rank : t->size - 1);
}

static const struct test_case cases[] = {
	TEST_CASE(send_reduce_every_type_and_op, 2, 0),
	TEST_CASE(send_reduce_in_every_way, 2, TEST_QUICK),
	TEST_CASE(send_reduce_around_every_threshold, 2, 0),
	TEST_CASE(send_reduce_huge_to_oneself, 2, 0),
	TEST_CASE(send_reduce_of_another_length, 2, 0),
	TEST_CASE(operand_of_a_receive, 2, 0),
	TEST_CASE(reducing_receives_share_a_buffer, 4, 0),
};

TEST_SUITE(send_reduce_suite, cases);
