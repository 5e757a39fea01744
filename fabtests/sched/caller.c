/* Work that is done for a caller behaves as though that caller had done it. */
#include <fenv.h>
#include <float.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "suites.h"
#include "support.h"

#ifdef __x86_64__
#include <fpu_control.h>
#include <xmmintrin.h>
#endif

#define TAG 0xca

/* A run of rank 0's that ends on the progress thread, or else in the caller's wait. */
static void finish_run(struct test_sched *s, const struct mark *end, bool in_background)
{
	while (in_background && !end->runs)
		test_sleep_ms(1);
	CHECK_OK(test_sched_wait(s));
}

/* A sum whose result depends on one part of the mode. */
struct sum {
	void (*set_mode)(void);
	enum fi_datatype datatype;
	size_t size;
	union number {
		double plain;
		long double extended;
	} left, right, result;
};

static void round_upward(void)
{
	CHECK_OK(fesetround(FE_UPWARD));
}

#ifdef __x86_64__
static void flush_to_zero(void)
{
	_MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
}

static void shorten_x87(void)
{
	fpu_control_t word = (_FPU_DEFAULT & ~_FPU_EXTENDED) | _FPU_DOUBLE;

	_FPU_SETCW(word);
}
#endif

static const struct sum sums[] = {
	{ round_upward, FI_DOUBLE, sizeof(double), { 1 }, { 1e-30 }, { 1 + DBL_EPSILON } },
#ifdef __x86_64__
	{ flush_to_zero, FI_DOUBLE, sizeof(double), { 1.5 * DBL_MIN }, { -DBL_MIN }, { 0 } },
	{ shorten_x87,
	  FI_LONG_DOUBLE,
	  sizeof(long double),
	  { .extended = 1 },
	  { .extended = LDBL_EPSILON },
	  { .extended = 1 } },
#endif
};

static void check_result(const struct sum *sum, const union number *got)
{
	CHECK(sum->datatype == FI_DOUBLE ? got->plain == sum->result.plain :
					   got->extended == sum->result.extended);
}

struct addition {
	const struct sum *sum;
	union number result;
};

static int add(struct fi_context *command, void *arg)
{
	struct addition *addition = arg;
	const struct sum *sum = addition->sum;

	(void)command;
	if (sum->datatype == FI_DOUBLE)
		addition->result.plain = sum->left.plain + sum->right.plain;
	else
		addition->result.extended = sum->left.extended + sum->right.extended;
	return 0;
}

/* Rank 0 has left the mode again by the time that the operands come. */
static void add_in_mode(struct test *t, const struct sum *sum, bool in_background)
{
	union number posted = sum->left, received = sum->left, reduced;
	struct addition called = { .sum = sum };
	struct fi_context context, *recv, *reduce, *call;
	struct test_sched *s;
	struct mark *end;

	if (t->rank) {
		test_barrier(t);
		for (int i = 0; i < 2; i++) {
			CHECK_POSTED(t, test_post_send_reduce(t, &sum->right, sum->size, 0, TAG,
							      sum->datatype, FI_SUM, &context, 0));
			test_wait(t, &context);
		}
		return;
	}
	s = test_sched_open(t, 4);
	recv = test_sched_recv(s, &received, sum->size, 1, TAG);
	reduce = test_sched_edge(s, recv, test_sched_add(s), 0);
	CHECK_OK(fi_sched_reduce(t->fab.ep, &reduced, &sum->left, &sum->right, sum->size,
				 sum->datatype, FI_SUM, reduce));
	call = test_sched_edge(s, reduce, test_sched_call(s, add, &called), 0);
	end = mark_add(s);
	test_sched_edge(s, call, end->cmd, 0);
	CHECK_OK(test_sched_setup(s, 0));

	sum->set_mode();
	CHECK_OK(test_post_recv(t, &posted, sum->size, 1, TAG, &context, 0));
	CHECK_OK(fi_sched_run(s->fid));
	CHECK_OK(fesetmode(FE_DFL_MODE));
	test_barrier(t);
	finish_run(s, end, in_background);
	test_wait(t, &context);

	CHECK_EQ(fegetround(), FE_TONEAREST);
	check_result(sum, &posted);
	check_result(sum, &received);
	check_result(sum, &reduced);
	check_result(sum, &called.result);
}

static void floating_point_mode_is_the_callers(struct test *t)
{
	for (const struct sum *sum = sums; sum < sums + TEST_COUNT(sums); sum++) {
		add_in_mode(t, sum, true);
		add_in_mode(t, sum, false);
	}
}

static atomic_bool trapped;

/* The sum cannot go on, so the rank ends here. */
static void note_trap(int number)
{
	(void)number;
	trapped = true;
	for (;;)
		pause();
}

/* An overflow that was masked must not trap later, and one that is unmasked must. */
static void floating_point_traps_are_the_callers(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 3);
	long double operand = LDBL_MAX, result;
	struct fi_context *first = mark_add(s)->cmd, *reduce = test_sched_add(s);
	struct mark *end = mark_add(s);

	CHECK_OK(fi_sched_reduce(t->fab.ep, &result, &operand, &operand, sizeof(result),
				 FI_LONG_DOUBLE, FI_SUM, reduce));
	test_sched_edge(s, test_sched_edge(s, first, reduce, 0), end->cmd, 0);
	CHECK(signal(SIGFPE, note_trap) != SIG_ERR);
	start(s, 0);
	finish_run(s, end, true);

	CHECK_OK(feclearexcept(FE_ALL_EXCEPT));
	if (feenableexcept(FE_OVERFLOW) < 0)
		test_skip("this processor has no floating-point traps");
	operand = 1;
	end->runs = 0;
	CHECK_OK(fi_sched_run(s->fid));
	finish_run(s, end, true);

	operand = LDBL_MAX;
	end->runs = 0;
	CHECK_OK(fi_sched_run(s->fid));
	while (!trapped) {
		CHECK(!end->runs);
		test_sleep_ms(1);
	}
	_exit(EXIT_SUCCESS);
}

static char *page;
static size_t page_size;

static void open_page(int number)
{
	(void)number;
	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): a bare system call */
	mprotect(page, page_size, PROT_READ | PROT_WRITE);
}

/* Rank 0 sleeps through a receive from rank 1. */
static void receive_in_background(struct test *t, void *buf, size_t len)
{
	struct test_sched *s;
	struct mark *end;

	if (t->rank) {
		test_barrier(t);
		test_send(t, test_alloc_filled(t, len, TAG), len, 0, TAG);
		return;
	}
	s = test_sched_open(t, 2);
	end = mark_add(s);
	test_sched_edge(s, test_sched_recv(s, buf, len, 1, TAG), end->cmd, 0);
	start(s, 0);
	test_barrier(t);
	finish_run(s, end, true);
	CHECK_FILL(buf, len, TAG);
}

static void handler_opens_a_protected_page(struct test *t)
{
	page_size = (size_t)getpagesize();
	page = mmap(NULL, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(page != MAP_FAILED);
	CHECK(signal(SIGSEGV, open_page) != SIG_ERR);
	receive_in_background(t, page, page_size);
}

static void receive_at_exit(int status, void *t)
{
	(void)status;
	receive_in_background(t, test_alloc(t, HUGE_LEN), HUGE_LEN);
	test_barrier(t);
}

/* The endpoint is still open when the process ends. */
static void runs_move_in_an_exit_handler(struct test *t)
{
	CHECK_OK(on_exit(receive_at_exit, t));
	test_open(t);
	exit(EXIT_SUCCESS);
}

static const struct test_case cases[] = {
	TEST_CASE(floating_point_mode_is_the_callers, 2, TEST_OFI_SCHED | TEST_QUICK),
	TEST_CASE(floating_point_traps_are_the_callers, 1, TEST_OFI_SCHED),
	TEST_CASE(handler_opens_a_protected_page, 2, TEST_OFI_SCHED),
	TEST_CASE(runs_move_in_an_exit_handler, 2, TEST_OFI_SCHED | TEST_NO_ENDPOINT),
};

TEST_SUITE(caller_suite, cases);
