/* Tools for holding a run still, and for seeing what it did. */
#ifndef SCHED_TEST_SUPPORT_H
#define SCHED_TEST_SUPPORT_H

#include <stdatomic.h>
#include <string.h>

#include "fabtests/common/transfer.h"

/* How long a case watches for something that must not happen. */
#define QUIET_MS 30

/* Too long for a provider to buffer, and no multiple of any likely piece. */
#define HUGE_LEN (3 * TEST_MIB + 4160)

/* Makes progress until the condition holds; the case's time limit bounds it. */
#define AWAIT(t, condition)  \
	while (!(condition)) \
	make_progress(t)

void make_progress(struct test *t);

/* The other rank of two. */
int partner(const struct test *t);

/* Both ranks of two call it.  Afterwards each has seen the start of all the other has sent. */
void flush_pair(struct test *t);

/* A call command that stays unfinished until the case opens it. */
struct gate {
	struct test *t;
	struct fi_context *cmd;
	atomic_bool reached;
};

struct gate *gate_prepare(struct test *t, struct fi_context *cmd);
struct gate *gate_add(struct test_sched *s);

/* Waits until the run has reached the gate, then finishes the call. */
void gate_open(struct gate *gate, int status);

/* A call command that notes how often it ran, and when it last did. */
struct mark {
	struct fi_context *cmd;
	atomic_uint runs;
	atomic_uint time; /* counts all marks of the process */
};

struct mark *mark_prepare(struct test *t, struct fi_context *cmd);
struct mark *mark_add(struct test_sched *s);

/* A schedule of one command, which is set up already. */
struct test_sched *lone_send(struct test *t, const void *buf, size_t len, int peer, uint64_t tag,
			     uint64_t flags);
struct test_sched *lone_recv(struct test *t, void *buf, size_t len, int peer, uint64_t tag);

/* Sets up and starts a run. */
void start(struct test_sched *s, uint64_t flags);

/* Sets up, and checks that one run succeeds. */
void run_once(struct test_sched *s, uint64_t flags);

/* The run must end with this error, which must name this command. */
void check_failure(struct test_sched *s, int err, const struct fi_context *cmd);

/* buf must hold the FI_UINT32 sum of what test_fill gives for the keys from first to last. */
void check_sum(const void *buf, size_t len, uint64_t first, uint64_t last);

/* Prepare functions */
void capture_warnings(struct test *t);
void capture_frames(struct test *t);

#endif /* SCHED_TEST_SUPPORT_H */
