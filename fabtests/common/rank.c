/* The life of one rank of a case: its endpoint, its resources and its verdict. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "internal.h"

struct test_cleanup {
	struct test_cleanup *next;
	void (*run)(void *arg); /* NULL for memory of test_alloc */
	void *arg;
};

/* For verdicts, which take no handle so that any function can give one. */
static struct launch_job *current_job;
static const struct test_plan *current_plan;

void test_fail_at(const char *file, int line, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	test_log_print_tail();
	launch_warn(current_job, "%s: %s:%d: %s", current_plan->test_case->name, basename(file),
		    line, text);

	/* Exit handlers would meet open endpoints and running threads. */
	_exit(EXIT_FAILURE);
}

void test_skip(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(current_plan->skip_reason, TEST_REASON_SIZE, format, args);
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
	struct test_cleanup *entry = malloc(sizeof(*entry));

	CHECK(entry);
	*entry = (struct test_cleanup){ t->cleanups, cleanup, arg };
	t->cleanups = entry;
}

void *test_alloc(struct test *t, size_t len)
{
	void *memory = calloc(1, len ? len : 1);

	CHECK(memory);
	test_defer(t, NULL, memory);
	return memory;
}

static void finish(struct test *t)
{
	struct test_cleanup *entry;

	test_barrier(t);
	for (entry = t->cleanups; entry; entry = entry->next) {
		if (entry->run)
			entry->run(entry->arg);
	}
	CHECK_OK(launch_fabric_close(&t->fab));
	launch_fabric_attr_free(&t->attr);

	/* Only now, since a receive that is still posted may own some of it. */
	while ((entry = t->cleanups)) {
		t->cleanups = entry->next;
		if (!entry->run)
			free(entry->arg);
		free(entry);
	}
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
			  .arg = test_case->arg };

	current_job = job;
	current_plan = plan;

	CHECK_OK(test_attr_init(&t.attr, plan->provider, plan->node, test_case->caps));
	if (test_case->prepare)
		test_case->prepare(&t);
	if (!(test_case->flags & (TEST_NO_ENDPOINT | TEST_COLD)))
		test_open(&t);
	test_case->run(&t);
	finish(&t);
	return EXIT_SUCCESS;
}
