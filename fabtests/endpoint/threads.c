/* FI_THREAD_SAFE: several threads use one endpoint and one CQ, with no lock of their own. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "op.h"

#define THREADS 4
#define ROUNDS 60
#define MAX_LEN (600 * TEST_KIB)

struct request {
	struct fi_context context;
	atomic_bool done;
};

struct worker {
	struct test *t;
	pthread_t thread;
	uint64_t tag;
	char *out;
	char *in;
	struct test_sched *sched;
};

/* Any thread may read any thread's completion. */
static void wait_for(struct test *t, struct request *request)
{
	while (!request->done) {
		struct fi_cq_tagged_entry entries[4];
		ssize_t count = fi_cq_sread(t->fab.cq, entries, TEST_COUNT(entries), NULL, 1);

		CHECK(count > 0 || count == -FI_EAGAIN);
		for (ssize_t i = 0; i < count; i++) {
			struct request *finished = entries[i].op_context;

			CHECK(!atomic_exchange(&finished->done, true));
		}
	}
}

static void exchange(struct worker *w, size_t len)
{
	struct request send = { .done = false };
	struct request recv = { .done = false };
	struct test *t = w->t;

	CHECK_POSTED(t, test_post_recv(t, w->in, len, !t->rank, w->tag, &recv, 0));
	CHECK_POSTED(t, test_post_send(t, w->out, len, !t->rank, w->tag, &send, 0));
	wait_for(t, &recv);
	wait_for(t, &send);
}

static void *work(void *arg)
{
	struct worker *w = arg;

	for (uint64_t round = 0; round < ROUNDS; round++) {
		size_t len = round % 16 ? 100 * round : MAX_LEN;
		uint64_t key = round * THREADS + w->tag;

		test_fill(w->out, len, key);
		if (w->sched && len == MAX_LEN)
			CHECK_OK(-test_sched_run(w->sched));
		else
			exchange(w, len);
		CHECK_FILL(w->in, len, key);
	}
	return NULL;
}

/* Every other thread runs a schedule now and then, among the ordinary traffic. */
static void threads_share_endpoint(struct test *t)
{
	struct worker workers[THREADS];

	t->attr.hints->domain_attr->threading = FI_THREAD_SAFE;
	test_open(t);
	CHECK_EQ(t->fab.info->domain_attr->threading, FI_THREAD_SAFE);

	for (size_t i = 0; i < THREADS; i++) {
		struct worker *w = &workers[i];

		*w = (struct worker){ .t = t, .tag = i };
		w->out = test_alloc(t, MAX_LEN);
		w->in = test_alloc(t, MAX_LEN);
		if (i % 2) {
			w->sched = test_sched_open(t, 2);
			test_sched_recv(w->sched, w->in, MAX_LEN, !t->rank, i);
			test_sched_send(w->sched, w->out, MAX_LEN, !t->rank, i);
			CHECK_OK(test_sched_setup(w->sched, 0));
		}
		CHECK_OK(pthread_create(&w->thread, NULL, work, w));
	}
	for (size_t i = 0; i < THREADS; i++)
		CHECK_OK(pthread_join(workers[i].thread, NULL));
}

static void threads_do_all_progress(struct test *t)
{
	CHECK_OK(setenv("FI_OFI_SCHED_PROGRESS_THREAD", "0", 1));
	threads_share_endpoint(t);
}

static const struct test_case cases[] = {
	TEST_CASE(threads_share_endpoint, 2, TEST_NO_ENDPOINT | TEST_QUICK),
	TEST_CASE(threads_do_all_progress, 2, TEST_NO_ENDPOINT | TEST_OFI_SCHED),
};

TEST_SUITE(threads_suite, cases);
