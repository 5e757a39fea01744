/* Takes over libfabric's log, so that a case can see what a provider says. */
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

#include <rdma/fi_ext.h>

#include "internal.h"

#define TAIL_LINES 20

/* The lock guards the lines, which any thread of a provider may add to. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ARRAY_OF(char *) lines;

static enum fi_log_level kept_level;

static int log_enabled(const struct fi_provider *prov, enum fi_log_level level,
		       enum fi_log_subsys subsys, uint64_t flags)
{
	(void)prov;
	(void)subsys;
	(void)flags;
	return level <= kept_level;
}

static void log_line(const struct fi_provider *prov, enum fi_log_level level,
		     enum fi_log_subsys subsys, const char *func, int line, const char *msg)
{
	char *text;

	(void)level;
	(void)subsys;
	(void)func;
	(void)line;

	pthread_mutex_lock(&lock);
	if (asprintf(&text, "%s: %s", prov->name, msg) < 0 || !array_append(&lines, text))
		abort();
	pthread_mutex_unlock(&lock);
}

void test_log_capture(enum fi_log_level level)
{
	static struct fi_ops_log ops = { .enabled = log_enabled, .log = log_line };
	static struct fid_logging logging = { .ops = &ops };

	kept_level = level;
	CHECK_OK(fi_import_log(LAUNCH_FI_VERSION, 0, &logging));
}

size_t test_log_count(const char *pattern)
{
	size_t count = 0;
	regex_t regex;

	CHECK_OK(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB | REG_NEWLINE));
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < lines.count; i++)
		count += !regexec(&regex, lines.items[i], 0, NULL, 0);
	pthread_mutex_unlock(&lock);
	regfree(&regex);
	return count;
}

void test_log_clear(void)
{
	pthread_mutex_lock(&lock);
	while (lines.count)
		free(lines.items[--lines.count]);
	pthread_mutex_unlock(&lock);
}

void test_log_print_tail(void)
{
	pthread_mutex_lock(&lock);
	for (size_t i = lines.count > TAIL_LINES ? lines.count - TAIL_LINES : 0; i < lines.count;
	     i++)
		fprintf(stderr, "  log: %s", lines.items[i]);
	pthread_mutex_unlock(&lock);
}
