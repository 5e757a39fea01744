/* Ranks of one host that cannot share all that ranks usually do, and what they leave behind. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "flight.h"
#include "hosts.h"
#include "mesh.h"

#define COUNT (OP_LARGE / sizeof(uint64_t))
#define NOBODY 65534

/* Two ranks run a schedule, and each says which link it chose. */
static void expect_link(struct test *t, const char *pattern)
{
	test_log_capture(FI_LOG_INFO);
	setting("SHM", "1");
	test_open(t);
	mesh_check(t, MESH_EVERYONE, COUNT, 0);
	CHECK_EQ(test_log_count(pattern), 1);
}

static void mount_empty(const char *path, unsigned long flags)
{
	CHECK_OK(mount("tmpfs", path, "tmpfs", flags, "size=4k"));
}

static void dev_shm_full_or_missing(struct test *t)
{
	namespace_enter(CLONE_NEWNS);
	if (t->rank == 0) {
		mount_empty("/dev/shm", 0);
		CHECK(shell("cat /dev/zero >/dev/shm/filler 2>/dev/null"));
	} else {
		mount_empty("/dev", MS_RDONLY);
	}
	expect_link(t, "link to .*: shared memory");
}

/* Only a child can enter a PID namespace, so the rank goes on in one, as process 1. */
static void pid_namespaces_differ(struct test *t)
{
	pid_t child;
	int status;

	namespace_enter(CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWIPC);
	child = fork();
	CHECK(child >= 0);
	if (child) {
		CHECK_EQ(waitpid(child, &status, 0), child);
		_exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
	}

	CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	if (mount("proc", "/proc", "proc", 0, NULL))
		test_skip("cannot make a /proc for a PID namespace: %s", strerror(errno));
	expect_link(t, "link to .*: shared memory");
}

static void make_call_fail(unsigned int number, unsigned int err)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | err),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { TEST_COUNT(code), code };

	CHECK_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

static void memfd_cannot_be_made(struct test *t)
{
	make_call_fail(SYS_memfd_create, ENOMEM);
	expect_link(t, "link to .*: core provider");
}

/* Only rank 0 has no room for the pages, so the other may share its own memory or not. */
static void memfd_cannot_be_filled(struct test *t)
{
	if (t->rank == 0)
		make_call_fail(SYS_fallocate, ENOSPC);
	expect_link(t, t->rank == 0 ? "link to .*: core provider" : "link to ");
}

static void files_must_be_small(struct test *t)
{
	const rlim_t most = 512 * TEST_KIB;

	CHECK_OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ most, most }));
	expect_link(t, "link to .*: core provider");
}

static void become_another_user(void)
{
	if (setuid(NOBODY))
		test_skip("cannot make a second user in this namespace: %s", strerror(errno));

	/* A change of user resets both. */
	CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	CHECK_OK(prctl(PR_SET_DUMPABLE, 1));
}

static void users_share_no_memory(struct test *t)
{
	if (t->rank == 1)
		become_another_user();
	expect_link(t, "link to .*: core provider");
}

/*
 * Rank 0 stays root, ranks 1 and 2 change user with their endpoints open, and rank 3 did so
 * before.  They meet with the lower rank first, with the higher first, or at once.
 */
static void user_changes_after_enable(struct test *t)
{
	const int *order = t->arg;

	test_log_capture(FI_LOG_INFO);
	setting("SHM", "1");
	if (t->rank == 3)
		become_another_user();
	test_open(t);
	if (t->rank == 1 || t->rank == 2)
		become_another_user();
	test_barrier(t);
	test_sleep_ms((unsigned int)(t->size + *order * t->rank) * OP_QUIET_MS);
	mesh_check(t, MESH_EVERYONE, COUNT, 0);
	/* Only rank 3 and those that became its user can find that they are alike. */
	CHECK(test_log_count("link to .*: core provider") >= (t->rank == 0 ? 3 :
							      t->rank == 3 ? 1 :
									     2));
}

/* It is lost by its silence, with a piece half sent, and then goes on. */
static void other_user_is_stopped_halfway(struct test *t)
{
	struct flight *flight;

	setting("PEER_TIMEOUT", HOSTS_TIMEOUT);
	if (t->rank == SENDER)
		become_another_user();
	flight = flight_stall(t);
	if (t->rank == SENDER)
		launch_wait_gone(t->job, SENDER);

	rank_stop(t, SENDER);
	CHECK_EQ(flight_wait(flight), FI_EHOSTUNREACH);
	rank_resume(t, SENDER);
	CHECK(test_cq_quiet(flight->sched->cq, 300));
	launch_kill(t->job, SENDER);
}

struct inner_job {
	const struct test *outer;
	bool killed;
};

static int inner_rank(struct launch_job *job, void *arg)
{
	const struct inner_job *inner = arg;
	struct test t = *inner->outer;
	struct mesh *mesh;

	t.job = job;
	t.rank = launch_rank(job);
	t.size = launch_size(job);
	test_open(&t);
	mesh = mesh_open(&t, MESH_EVERYONE, COUNT, 0);
	mesh_start(mesh, 0);
	CHECK_OK(-mesh_wait(mesh));
	CHECK(usage_now().shared_maps > 0);
	test_barrier(&t);
	if (inner->killed) {
		mesh_start(mesh, 1);
		launch_kill(job, t.rank);
	}
	test_sched_close(mesh->sched);
	CHECK_OK(launch_fabric_close(&t.fab));
	_exit(EXIT_SUCCESS);
}

/* The job has namespaces of its own, so whatever is in them afterwards is its litter. */
static void killed_job_leaves_nothing(struct test *t)
{
	struct launch_attr attr = { .ranks = 3, .timeout = TEST_DEFAULT_TIMEOUT };
	struct inner_job inner = { t, true };

	namespace_enter(CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWIPC);
	mount_empty("/dev/shm", 0);
	CHECK_OK(setenv("TMPDIR", "/dev/shm", 1));
	setting("SHM", "1");

	CHECK_OK(launch_run(&attr, inner_rank, &inner));
	CHECK_EQ(count_entries("/dev/shm"), 0);

	/* Each has just its heading. */
	CHECK_EQ(count_lines("/proc/sysvipc/shm", " "), 1);
	CHECK_EQ(count_lines("/proc/net/unix", " "), 1);

	inner.killed = false;
	CHECK_OK(launch_run(&attr, inner_rank, &inner));
}

static const struct test_case cases[] = {
	TEST_CASE(dev_shm_full_or_missing, 2, HOSTS_CASE),
	TEST_CASE(pid_namespaces_differ, 2, HOSTS_CASE),
	TEST_CASE(memfd_cannot_be_made, 2, HOSTS_CASE | TEST_QUICK),
	TEST_CASE(memfd_cannot_be_filled, 2, HOSTS_CASE),
	TEST_CASE(files_must_be_small, 2, HOSTS_CASE),
	{ "user_changes_and_is_called", user_changes_after_enable, 4, HOSTS_CASE,
	  .arg = &(const int){ 1 } },
	{ "user_changes_and_calls", user_changes_after_enable, 4, HOSTS_CASE,
	  .arg = &(const int){ -1 } },
	{ "user_changes_and_all_call", user_changes_after_enable, 4, HOSTS_CASE,
	  .arg = &(const int){ 0 } },
	TEST_CASE(users_share_no_memory, 2, HOSTS_CASE),
	TEST_CASE(other_user_is_stopped_halfway, 2, HOSTS_CASE),
	TEST_CASE(killed_job_leaves_nothing, 1, HOSTS_CASE),
};

TEST_SUITE(isolation_suite, cases);
