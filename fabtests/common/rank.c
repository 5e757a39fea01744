/* The life of one rank of a case: its endpoint, its resources and its verdict. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "internal.h"

struct test_cleanup {
	void (*run)(void *arg); /* NULL for memory of test_alloc */
	void *arg;
};

/* For test_skip, which takes no handle so that any function can call it. */
static const struct test_plan *current_plan;

void test_skip(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(current_plan->notes->skip_reason, TEST_REASON_SIZE, format, args);
	va_end(args);
	_exit(LAUNCH_EXIT_SKIP);
}

void test_fail_unequal(const char *file, int line, const char *text, int64_t got, int64_t want)
{
	if (got < 0 && got > -FI_ERRNO_MAX)
		test_fail_at(file, line, "%s is %" PRId64 " (%s), not %" PRId64, text, got,
			     fi_strerror((int)-got), want);
	test_fail_at(file, line, "%s is %" PRId64 ", not %" PRId64, text, got, want);
}

void test_open(struct test *t)
{
	CHECK_OK(launch_fabric_open(t->job, &t->attr, &t->fab));
}

void test_barrier(struct test *t)
{
	launch_barrier(t->job);
}

void test_sleep_ms(unsigned int ms)
{
	launch_sleep_ns(ms * 1000000ULL);
}

void test_defer(struct test *t, void (*cleanup)(void *arg), void *arg)
{
	CHECK(array_append(&t->cleanups, (struct test_cleanup){ cleanup, arg }));
}

void *test_alloc(struct test *t, size_t len)
{
	void *memory = calloc(1, len ? len : 1);

	CHECK(memory);
	test_defer(t, NULL, memory);
	return memory;
}

static void close_region(void *mr)
{
	CHECK_OK(fi_close(mr));
}

struct fid_mr *test_register(struct test *t, void *buf, size_t len, uint64_t access, uint64_t key)
{
	struct fid_mr *mr;

	CHECK_OK(fi_mr_reg(t->fab.domain, buf, len, access, 0, key, 0, &mr, NULL));
	test_defer(t, close_region, &mr->fid);
	if (t->fab.info->domain_attr->mr_mode & FI_MR_ENDPOINT) {
		CHECK_OK(fi_mr_bind(mr, &t->fab.ep->fid, 0));
		CHECK_OK(fi_mr_enable(mr));
	}
	return mr;
}

static void finish(struct test *t)
{
	test_barrier(t);
	for (uint32_t i = t->cleanups.count; i--;) {
		if (t->cleanups.items[i].run)
			t->cleanups.items[i].run(t->cleanups.items[i].arg);
	}
	CHECK_OK(launch_fabric_close(&t->fab));
	launch_fabric_attr_free(&t->attr);

	/* Only now, since a receive that is still posted may own some of it. */
	for (uint32_t i = 0; i < t->cleanups.count; i++) {
		if (!t->cleanups.items[i].run)
			free(t->cleanups.items[i].arg);
	}
	free(t->cleanups.items);
}

int test_rank_main(struct launch_job *job, void *arg)
{
	const struct test_plan *plan = arg;
	const struct test_case *test_case = plan->test_case;
	struct test t = { .job = job,
			  .rank = launch_rank(job),
			  .size = launch_size(job),
			  .seed = plan->seed,
			  .quick = plan->quick,
			  .on_ofi_sched = test_is_ofi_sched(plan->provider),
			  .core = plan->notes->core,
			  .arg = test_case->arg };

	test_running = (struct test_running){ test_case->name, t.rank, test_log_print_tail };
	current_plan = plan;

	CHECK_OK(test_attr_init(&t.attr, plan->provider, plan->node, test_case->caps));
	if (test_case->prepare)
		test_case->prepare(&t);
	/* What libfabric keeps for a device is no leak of the case's. */
	if (t.core & TEST_RDMA && !(test_case->flags & TEST_COLD))
		free(test_find_provider(plan->provider, plan->node, 0));
	if (!(test_case->flags & (TEST_NO_ENDPOINT | TEST_COLD)))
		test_open(&t);
	test_case->run(&t);
	finish(&t);
	return EXIT_SUCCESS;
}
