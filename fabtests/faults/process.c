#include <dirent.h>
#include <linux/capability.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process.h"

/* malloc takes memory from the kernel in steps, and keeps some of what is freed. */
#define MAPPED_SLACK (4 * (int64_t)TEST_MIB)

/* A sanitizer replaces malloc, and defines this. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

/* Returns how many lines hold the text, and the number that follows it in the last one. */
static int scan(const char *path, const char *text, int64_t *number)
{
	FILE *file = fopen(path, "re");
	char line[512];
	int count = 0;

	CHECK(file);
	while (fgets(line, sizeof(line), file)) {
		const char *found = strstr(line, text);

		if (found) {
			*number = strtoll(found + strlen(text), NULL, 10);
			count++;
		}
	}
	fclose(file);
	return count;
}

int count_lines(const char *path, const char *text)
{
	int64_t unused;

	return scan(path, text, &unused);
}

int count_entries(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;

	CHECK(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count - 2;
}

static void *note_id(void *id)
{
	*(pid_t *)id = gettid();
	return NULL;
}

/* ThreadSanitizer starts a thread of its own along with a process's first, so make that now. */
static int count_threads(void)
{
	pthread_t thread;
	pid_t id;

	CHECK_OK(pthread_create(&thread, NULL, note_id, &id));
	CHECK_OK(pthread_join(thread, NULL));
	while (!tgkill(getpid(), id, 0))
		sched_yield();
	return count_entries("/proc/self/task");
}

struct usage usage_now(void)
{
	struct usage usage = {
		.descriptors = count_entries("/proc/self/fd"),
		.threads = count_threads(),
		.shared_maps = count_lines("/proc/self/maps", "/memfd:") +
			       count_lines("/proc/self/maps", "/dev/shm/"),
	};

	if (__sanitizer_get_current_allocated_bytes) {
		usage.heap = (int64_t)__sanitizer_get_current_allocated_bytes();
	} else {
		struct mallinfo2 heap = mallinfo2();

		usage.heap = (int64_t)(heap.uordblks + heap.hblkhd);
		CHECK_EQ(scan("/proc/self/status", "VmData:", &usage.mapped), 1);
		usage.mapped *= (int64_t)TEST_KIB;
	}
	return usage;
}

void usage_check_growth(const struct usage *before, int64_t bytes)
{
	struct usage now = usage_now();

	if (now.heap - before->heap > bytes || now.mapped - before->mapped > bytes + MAPPED_SLACK)
		FAIL("the heap grew by %lld bytes and the mappings by %lld; the limit is %lld",
		     (long long)(now.heap - before->heap), (long long)(now.mapped - before->mapped),
		     (long long)bytes);
}

void usage_check_returned(const struct usage *before)
{
	uint64_t start = launch_now_ns();
	struct usage now;

	/* A thread is still listed for a moment after it has been joined. */
	while ((now = usage_now()).threads > before->threads && elapsed_ms(start) < 5000)
		test_sleep_ms(1);
	CHECK_EQ(now.threads, before->threads);
	if (now.descriptors != before->descriptors)
		shell("ls -l /proc/%1$d/fd >&2; ss -atxnp | grep pid=%1$d, >&2", getpid());
	CHECK_EQ(now.descriptors, before->descriptors);
	CHECK_EQ(now.shared_maps, before->shared_maps);
}

/* Root may have any number of descriptors in flight. */
void limit_files(unsigned int count)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ count, count }));
	CHECK_OK(syscall(SYS_capset, &header, none));
}

void rank_stop(struct test *t, int rank)
{
	pid_t pid = launch_pid(t->job, rank);
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	CHECK_OK(kill(pid, SIGSTOP));
	while (!count_lines(path, "(stopped)"))
		test_sleep_ms(1);
}

void rank_resume(struct test *t, int rank)
{
	CHECK_OK(kill(launch_pid(t->job, rank), SIGCONT));
}

void leave_child(struct test *t, int survivor)
{
	pid_t child = fork();

	CHECK(child >= 0);
	if (child)
		return;
	while (!kill(launch_pid(t->job, survivor), 0))
		test_sleep_ms(10);
	_exit(0);
}

int shell(const char *format, ...)
{
	char *argv[] = { "sh", "-c", NULL, NULL };
	va_list args;
	int status;
	pid_t pid;

	va_start(args, format);
	status = vasprintf(&argv[2], format, args);
	va_end(args);
	CHECK(status >= 0);

	CHECK_OK(posix_spawnp(&pid, argv[0], NULL, NULL, argv, environ));
	CHECK_EQ(waitpid(pid, &status, 0), pid);
	free(argv[2]);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void setting(const char *name, const char *value)
{
	char variable[64];

	snprintf(variable, sizeof(variable), "FI_OFI_SCHED_%s", name);
	CHECK_OK(setenv(variable, value, 1));
}

uint64_t elapsed_ms(uint64_t since_ns)
{
	return (launch_now_ns() - since_ns) / NS_PER_MS;
}
