#include <rdma/fi_tagged.h>

#include "util/lib/pattern/script.h"

/* NULL once the script has failed. */
static struct fi_context *add_command(struct script *script)
{
	struct fi_context *command;

	if (script->err)
		return NULL;
	command = malloc(sizeof(*command));
	if (command && vec_append(&script->commands, &command, sizeof(struct fi_context *)))
		return command;
	free(command);
	script->err = -FI_ENOMEM;
	return NULL;
}

static uint32_t last_index(const struct script *script)
{
	return (uint32_t)vec_count(&script->commands, struct fi_context *) - 1;
}

static struct fi_msg_tagged message(const struct script *script, struct fi_context *command,
				    uint32_t rank, uint64_t tag, const struct iovec *iov,
				    size_t count)
{
	return (struct fi_msg_tagged){ .msg_iov = iov,
				       .iov_count = count,
				       .addr = team_addr(script->team, rank),
				       .tag = tag,
				       .context = command };
}

uint32_t script_sendv(struct script *script, uint32_t rank, uint64_t tag, const struct iovec *iov,
		      size_t count, uint64_t flags)
{
	struct fi_msg_tagged msg = message(script, add_command(script), rank, tag, iov, count);

	if (msg.context)
		script->err = (int)fi_tsendmsg(script->team->ep, &msg, FI_SCHEDULE | flags);
	return last_index(script);
}

uint32_t script_recvv(struct script *script, uint32_t rank, uint64_t tag, const struct iovec *iov,
		      size_t count)
{
	struct fi_msg_tagged msg = message(script, add_command(script), rank, tag, iov, count);

	if (msg.context)
		script->err = (int)fi_trecvmsg(script->team->ep, &msg, FI_SCHEDULE);
	return last_index(script);
}

uint32_t script_send(struct script *script, uint32_t rank, uint64_t tag, void *buf, size_t len)
{
	return script_sendv(script, rank, tag, &(struct iovec){ buf, len }, 1, 0);
}

uint32_t script_recv(struct script *script, uint32_t rank, uint64_t tag, void *buf, size_t len)
{
	return script_recvv(script, rank, tag, &(struct iovec){ buf, len }, 1);
}

int script_redirect(struct script *script, uint32_t rank, uint64_t tag, void *buf, size_t len)
{
	struct iovec iov = { buf, len };
	struct fi_msg_tagged msg = message(script, script_command(script, 0), rank, tag, &iov, 1);

	return (int)fi_trecvmsg(script->team->ep, &msg, FI_SCHEDULE);
}

uint32_t script_read(struct script *script, uint32_t rank, void *buf,
		     const struct fi_rma_iov *remote)
{
	struct iovec iov = { buf, remote->len };
	struct fi_msg_rma msg = { .msg_iov = &iov,
				  .iov_count = 1,
				  .addr = team_addr(script->team, rank),
				  .rma_iov = remote,
				  .rma_iov_count = 1,
				  .context = add_command(script) };

	if (msg.context)
		script->err = (int)fi_readmsg(script->team->ep, &msg, FI_SCHEDULE);
	return last_index(script);
}

uint32_t script_call(struct script *script, fi_sched_call_fn fn, void *arg)
{
	struct fi_context *command = add_command(script);

	if (command)
		script->err = fi_sched_call(script->team->ep, fn, arg, 0, command);
	return last_index(script);
}

static int check_team(struct fi_context *command, void *team)
{
	(void)command;
	return ((const struct team *)team)->lost;
}

uint32_t script_guard(struct script *script)
{
	return script_call(script, check_team, script->team);
}

uint32_t script_edge(struct script *script, uint32_t before, uint32_t after, uint32_t flags)
{
	struct fi_sched_edge edge = { before, after, flags };

	if (!script->err && before != SCRIPT_NONE &&
	    !vec_append(&script->edges, &edge, sizeof(edge)))
		script->err = -FI_ENOMEM;
	return after;
}

int script_finish(struct script *script, struct counter *counter)
{
	struct fid_sched *sched = NULL;
	int ret = script->err;

	if (!ret)
		ret = fi_sched_open(script->team->ep, &sched, NULL);
	if (!ret)
		ret = fi_sched_bind(sched, &counter->cntr->fid, 0);
	if (!ret)
		ret = fi_sched_set_space(sched, script->team->space);
	if (!ret)
		ret = fi_sched_setup_graph(sched, script->commands.data,
					   vec_count(&script->commands, struct fi_context *),
					   script->edges.data,
					   vec_count(&script->edges, struct fi_sched_edge), 0);
	vec_free(&script->edges);
	if (!ret) {
		script->sched = sched;
		return 0;
	}
	if (sched)
		fi_close(&sched->fid);
	return team_fail(script->team, ret, "a schedule could not be set up: %s",
			 fi_strerror(-ret));
}

void script_close(struct script *script)
{
	if (script->sched)
		fi_close(&script->sched->fid);
	vec_for_each (struct fi_context *, command, &script->commands) {
		if (!script->sched)
			fi_cancel(&script->team->ep->fid, *command);
		free(*command);
	}
	vec_free(&script->commands);
	vec_free(&script->edges);
	*script = (struct script){ .team = script->team };
}
