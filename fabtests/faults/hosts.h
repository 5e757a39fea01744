/* Two hosts on one machine: nameless network namespaces, which vanish with their ranks. */
#ifndef TEST_HOSTS_H
#define TEST_HOSTS_H

#include "process.h"

#define HOSTS_CASE (TEST_NO_ENDPOINT | TEST_OFI_SCHED)

/* The peer timeout of the cases that wait for it, and how late its error may come. */
#define HOSTS_TIMEOUT "2"
#define HOSTS_TIMEOUT_MS 2000
#define HOSTS_GRACE_MS 8000

/* Lets an ordinary user make namespaces, if the kernel allows it.  Call it before any fork. */
void namespace_become_root(void);

/* Moves this rank into new ones, of those CLONE_NEW* kinds, or skips the case. */
void namespace_enter(int kinds);

/* Collective: puts the first `near` ranks on one host and the rest on another; then test_open. */
void hosts_open(struct test *t, int near);

/* For rank 0.  The link drops every packet, both ways, once it has carried that many bytes. */
void hosts_cut(size_t after);
void hosts_heal(void);

/* Returns when this host's TCP has nothing left to retransmit. */
void hosts_settle(void);

/* An error that is due to the timeout has come neither too soon nor too late. */
void hosts_check_timing(uint64_t last_heard_ns);

#endif /* TEST_HOSTS_H */
