/*
 * Builds a schedule command by command.  A fisched_graph will not do here: it has
 * no calls, no RMA, no iovecs and no completion levels.
 */
#ifndef PATTERN_SCRIPT_H
#define PATTERN_SCRIPT_H

#include <rdma/fi_rma.h>

#include "util/lib/pattern/team.h"
#include "util/lib/pattern/vec.h"

/* In place of a command's index: no dependency. */
#define SCRIPT_NONE UINT32_MAX

/* Start with the team alone.  The first failure sticks, for script_finish to report. */
struct script {
	struct team *team;
	struct vec commands; /* of struct fi_context * */
	struct vec edges;
	struct fid_sched *sched;
	int err;
};

/* Each returns the index of the command that it adds. */
uint32_t script_sendv(struct script *script, uint32_t rank, uint64_t tag, const struct iovec *iov,
		      size_t count, uint64_t flags);
uint32_t script_recvv(struct script *script, uint32_t rank, uint64_t tag, const struct iovec *iov,
		      size_t count);
uint32_t script_send(struct script *script, uint32_t rank, uint64_t tag, void *buf, size_t len);
uint32_t script_recv(struct script *script, uint32_t rank, uint64_t tag, void *buf, size_t len);
uint32_t script_read(struct script *script, uint32_t rank, void *buf,
		     const struct fi_rma_iov *remote);
uint32_t script_call(struct script *script, fi_sched_call_fn fn, void *arg);
/* Fails each run once the team is lost, and so fails the peers that wait for that run. */
uint32_t script_guard(struct script *script);

/* Returns after. */
uint32_t script_edge(struct script *script, uint32_t before, uint32_t after, uint32_t flags);

/* Sets the schedule up.  A failure is the team's pending fault. */
int script_finish(struct script *script, struct counter *counter);
/* Leaves it empty, finished or not. */
void script_close(struct script *script);

/* Points a finished script's first command, a receive, elsewhere. */
int script_redirect(struct script *script, uint32_t rank, uint64_t tag, void *buf, size_t len);

static inline struct fi_context *script_command(const struct script *script, uint32_t index)
{
	return ((struct fi_context **)script->commands.data)[index];
}

#endif
