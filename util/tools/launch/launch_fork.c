/*
 * The fork back end.  The ranks meet in a shared mapping and sleep on a futex.
 * They hold no lock there, so a rank may be killed at any moment.
 */
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "backend.h"

#define MAILBOX_SIZE 4096
#define NS_PER_SEC 1000000000ULL

struct rank_state {
	_Atomic pid_t pid;
	_Atomic uint64_t barriers; /* how many it has entered */
	atomic_bool kill_expected;
	atomic_bool reaped; /* its pid may now be someone else's */
	atomic_bool gone;   /* reaped, and the job goes on: a failure must release no barrier */
	char mailbox[MAILBOX_SIZE];
};

struct shared {
	_Atomic uint32_t events; /* the futex: counts completed barriers and ended ranks */
	cpu_set_t cpus;		 /* where the launcher may run */
	sigset_t sigmask;	 /* the caller's */
	struct rank_state ranks[];
};

pid_t launch_pid(const struct launch_job *job, int rank)
{
	return job->shared->ranks[rank].pid;
}

static void post_event(struct shared *shared)
{
	shared->events++;
	syscall(SYS_futex, &shared->events, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* Returns the new count.  Read the first one before testing the awaited condition. */
static uint32_t await_event(struct shared *shared, uint32_t seen)
{
	syscall(SYS_futex, &shared->events, FUTEX_WAIT, seen, NULL, NULL, 0);
	return shared->events;
}

static bool all_entered(const struct launch_job *job, uint64_t count)
{
	for (int i = 0; i < job->size; i++) {
		if (job->shared->ranks[i].barriers < count && !job->shared->ranks[i].gone)
			return false;
	}
	return true;
}

static void barrier(struct launch_job *job, void (*poll)(void *arg), void *arg)
{
	uint32_t seen = job->shared->events;
	uint64_t count = ++job->shared->ranks[job->rank].barriers;

	if (all_entered(job, count)) {
		post_event(job->shared);
		return;
	}
	do {
		if (poll) {
			poll(arg);
			sched_yield();
		} else {
			seen = await_event(job->shared, seen);
		}
	} while (!all_entered(job, count));
}

static void allgather(struct launch_job *job, const void *mine, void *all, size_t len)
{
	struct rank_state *ranks = job->shared->ranks;
	size_t done = 0;

	do {
		size_t piece = MIN(len - done, MAILBOX_SIZE);

		if (piece)
			memcpy(ranks[job->rank].mailbox, (const char *)mine + done, piece);
		launch_barrier(job);
		for (int i = 0; piece && i < job->size; i++) {
			char *to = (char *)all + (size_t)i * len + done;

			if (ranks[i].barriers >= ranks[job->rank].barriers)
				memcpy(to, ranks[i].mailbox, piece);
			else
				memset(to, 0, piece);
		}
		launch_barrier(job);
		done += piece;
	} while (done < len);
}

void launch_expect_kill(struct launch_job *job, int rank)
{
	job->shared->ranks[rank].kill_expected = true;
}

void launch_wait_gone(struct launch_job *job, int rank)
{
	uint32_t seen = job->shared->events;

	while (!job->shared->ranks[rank].gone)
		seen = await_event(job->shared, seen);
}

void launch_kill(struct launch_job *job, int rank)
{
	launch_expect_kill(job, rank);
	if (!job->shared->ranks[rank].reaped)
		kill(launch_pid(job, rank), SIGKILL);
	launch_wait_gone(job, rank);
}

static int bind_rank(const struct launch_job *job)
{
	cpu_set_t mine;
	int cpu = -1;

	for (int passed = 0; passed <= job->rank;)
		passed += CPU_ISSET(++cpu, &job->shared->cpus) ? 1 : 0;
	CPU_ZERO(&mine);
	CPU_SET(cpu, &mine);
	return sched_setaffinity(0, sizeof(mine), &mine);
}

static int rank_main(struct launch_job *job, pid_t launcher, launch_rank_fn fn, void *arg)
{
	/* The launcher may have died before the request took hold. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != launcher)
		return EXIT_FAILURE;
	sigprocmask(SIG_SETMASK, &job->shared->sigmask, NULL);

	if (job->bound && bind_rank(job)) {
		launch_warn(job, "cannot bind to a CPU: %s", strerror(errno));
		return EXIT_FAILURE;
	}

	/* After this every rank knows every pid. */
	job->shared->ranks[job->rank].pid = getpid();
	launch_barrier(job);
	return fn(job, arg);
}

static int start_ranks(struct launch_job *job, launch_rank_fn fn, void *arg)
{
	pid_t launcher = getpid();

	/* Or each rank would print the caller's buffered output again. */
	fflush(NULL);
	for (job->rank = 0; job->rank < job->size; job->rank++) {
		pid_t pid = fork();

		if (!pid)
			exit(rank_main(job, launcher, fn, arg));
		if (pid < 0) {
			launch_warn(job, "cannot start: %s", strerror(errno));
			return EXIT_FAILURE;
		}
		job->shared->ranks[job->rank].pid = pid;
	}
	return 0;
}

/* What a rank's wait status means for the job. */
static int judge(const struct launch_job *job, int rank, int status)
{
	if (WIFSIGNALED(status)) {
		if (WTERMSIG(status) == SIGKILL && job->shared->ranks[rank].kill_expected)
			return 0;
		launch_warn(NULL, "rank %d was ended by signal %d (%s)", rank, WTERMSIG(status),
			    strsignal(WTERMSIG(status)));
		return EXIT_FAILURE;
	}
	status = WEXITSTATUS(status);
	if (status && status != LAUNCH_EXIT_SKIP)
		launch_warn(NULL, "rank %d exited with status %d", rank, status);
	return status;
}

/* Reaps the ranks that have ended, up to the first that failed. */
static int reap_ranks(struct launch_job *job, int *running)
{
	for (int i = 0; i < job->size; i++) {
		struct rank_state *rank = &job->shared->ranks[i];
		int status;

		if (rank->reaped || waitpid(rank->pid, &status, WNOHANG) <= 0)
			continue;

		rank->reaped = true;
		status = judge(job, i, status);
		if (status)
			return status;
		rank->gone = true;
		post_event(job->shared);
		--*running;
	}
	return 0;
}

static int watch_ranks(struct launch_job *job, unsigned int timeout, const sigset_t *sigchld)
{
	uint64_t deadline = launch_now_ns() + timeout * NS_PER_SEC;
	int running = job->size;

	for (;;) {
		int status = reap_ranks(job, &running);
		uint64_t now = launch_now_ns();
		struct timespec left = { (time_t)((deadline - now) / NS_PER_SEC),
					 (long)((deadline - now) % NS_PER_SEC) };

		if (status || !running)
			return status;
		if (timeout && now >= deadline) {
			launch_warn(NULL, "%d of %d ranks still ran at the time limit of %u s",
				    running, job->size, timeout);
			return LAUNCH_EXIT_TIMEOUT;
		}
		sigtimedwait(sigchld, NULL, timeout ? &left : NULL);
	}
}

static void end_ranks(struct launch_job *job)
{
	struct rank_state *ranks = job->shared->ranks;

	for (int i = 0; i < job->size; i++) {
		if (ranks[i].pid && !ranks[i].reaped)
			kill(ranks[i].pid, SIGKILL);
	}
	for (int i = 0; i < job->size; i++) {
		if (ranks[i].pid && !ranks[i].reaped)
			TEMP_FAILURE_RETRY(waitpid(ranks[i].pid, NULL, 0));
	}
}

static int run(const struct launch_attr *attr, launch_rank_fn fn, void *arg)
{
	struct launch_job job = { .backend = &launch_fork, .size = attr->ranks };
	sigset_t sigchld;
	size_t len;
	int status;

	len = sizeof(struct shared) + (size_t)job.size * sizeof(struct rank_state);
	job.shared = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (job.shared == MAP_FAILED) {
		launch_warn(NULL, "cannot map memory for the job: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	job.bound = attr->bind && !sched_getaffinity(0, sizeof(cpu_set_t), &job.shared->cpus) &&
		    CPU_COUNT(&job.shared->cpus) >= job.size;

	/* An inherited SIG_IGN would discard the ranks' exit statuses. */
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&sigchld);
	sigaddset(&sigchld, SIGCHLD);
	sigprocmask(SIG_BLOCK, &sigchld, &job.shared->sigmask);

	status = start_ranks(&job, fn, arg);
	if (!status)
		status = watch_ranks(&job, attr->timeout, &sigchld);
	end_ranks(&job);

	sigprocmask(SIG_SETMASK, &job.shared->sigmask, NULL);
	munmap(job.shared, len);
	return status;
}

const struct launch_backend launch_fork = { run, barrier, allgather };
