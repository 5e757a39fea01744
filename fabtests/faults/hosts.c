#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "hosts.h"

/* An ordinary user's PATH lacks these. */
#define SBIN "PATH=$PATH:/usr/sbin:/sbin; "

static void map_to_root(const char *path, unsigned int id)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	dprintf(fd, "0 %u 1", id);
	close(fd);
}

/* If this fails then so does namespace_enter, which gives the reason. */
void namespace_become_root(void)
{
	uid_t user = geteuid();
	gid_t group = getegid();
	int fd;

	if (!user || unshare(CLONE_NEWUSER))
		return;
	fd = open("/proc/self/setgroups", O_WRONLY | O_CLOEXEC);
	dprintf(fd, "deny");
	close(fd);
	map_to_root("/proc/self/uid_map", user);
	map_to_root("/proc/self/gid_map", group);
}

void namespace_enter(int kinds)
{
	if (unshare(kinds))
		test_skip("cannot make a namespace: %s", strerror(errno));
	if ((kinds & CLONE_NEWNS) && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL))
		test_skip("cannot make a private mount namespace: %s", strerror(errno));
	if (!(kinds & CLONE_NEWNET))
		return;
	if (shell(SBIN "command -v ip >/dev/null && command -v nft >/dev/null"))
		test_skip("ip or nft is missing: install iproute2 and nftables");
	CHECK_OK(shell(SBIN "ip link set lo up"));
}

static void join_host_of(struct test *t, int rank)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/ns/net", launch_pid(t->job, rank));
	fd = open(path, O_RDONLY | O_CLOEXEC);
	CHECK(fd >= 0);
	CHECK_OK(setns(fd, CLONE_NEWNET));
	close(fd);
}

void hosts_open(struct test *t, int near)
{
	int first = t->rank < near ? 0 : near;

	t->attr.node = first ? "192.0.2.2" : "192.0.2.1";
	CHECK_OK(setenv("FI_TCP_IFACE", "wire", 1));
	CHECK_OK(setenv("FI_NET_IFACE", "wire", 1));
	CHECK_OK(setenv("FI_SOCKETS_IFACE", "wire", 1));

	if (t->rank == first)
		namespace_enter(CLONE_NEWNET);
	test_barrier(t);
	if (t->rank != first)
		join_host_of(t, first);
	if (t->rank == 0 && shell(SBIN "ip link add wire type veth peer name wire netns %d",
				  launch_pid(t->job, near)))
		test_skip("cannot make a veth pair between namespaces");
	test_barrier(t);
	if (t->rank == first)
		CHECK_OK(shell(SBIN "ip address add %s/24 dev wire && ip link set wire up",
			       t->attr.node));
	test_barrier(t);

	/* The kernel reports a carrier a little later, and libfabric ignores a link without. */
	while (shell(SBIN "ip link show wire | grep -q 'state UP'"))
		test_sleep_ms(10);
	test_open(t);
}

void hosts_cut(size_t after)
{
	CHECK_OK(shell(SBIN "nft 'table inet cut { quota room { over %zu bytes; }; "
			    "chain in { type filter hook input priority 0; "
			    "iifname wire quota name room drop; }; "
			    "chain out { type filter hook output priority 0; "
			    "oifname wire quota name room drop; }; }'",
		       after));
}

void hosts_heal(void)
{
	CHECK_OK(shell(SBIN "nft delete table inet cut"));
}

void hosts_settle(void)
{
	while (!shell(SBIN "ss --tcp --numeric --options | grep -q 'timer:(on'"))
		test_sleep_ms(50);
}

void hosts_check_timing(uint64_t last_heard_ns)
{
	uint64_t ms = elapsed_ms(last_heard_ns);

	if (ms < HOSTS_TIMEOUT_MS || ms > HOSTS_TIMEOUT_MS + HOSTS_GRACE_MS)
		FAIL("the peer was given up after %llu ms, with a timeout of %d ms",
		     (unsigned long long)ms, HOSTS_TIMEOUT_MS);
}
