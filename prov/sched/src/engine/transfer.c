/* Commands that move data between peers: sends, receives, RMA and atomics. */
#include "engine/schedule.h"

struct send_command {
	struct sched_command command;
	uint64_t tag; /* before the run's offset */
	struct sched_send send;
};

struct recv_command {
	struct sched_command command;
	uint64_t tag;
	bool tagged;
	struct sched_recv recv;
};

struct rma_command {
	struct sched_command command;
	struct sched_rma rma;
};

static uint64_t tag_in_run(const struct sched_command *command, bool tagged, uint64_t tag)
{
	return tagged && command->schedule ? tag + command->schedule->tag_offset : tag;
}

static struct sched_send *send_in_run(struct sched_command *command)
{
	struct send_command *self = container_of(command, struct send_command, command);
	struct sched_send *send = &self->send;

	send->frame.tag = tag_in_run(command, send->frame.flags & SCHED_TAGGED, self->tag);
	send->frame.space = command->schedule->space;
	send->remote_ready = command->schedule->remote_ready;
	send->buffer.edition = command->schedule->port->engine->edition;
	return send;
}

static SCHED_FLATTEN void start_send(struct sched_command *command)
{
	if (sched_unlikely(command->is_void))
		sched_command_done(command, 0);
	else
		sched_send_start(send_in_run(command));
}

static void abort_send(struct sched_command *command, bool spread)
{
	sched_send_abort(&container_of(command, struct send_command, command)->send, spread);
}

static void skip_send(struct sched_command *command)
{
	if (!command->is_void)
		sched_send_failure(send_in_run(command));
}

static SCHED_FLATTEN void send_done(struct sched_send *send, int err)
{
	sched_command_done(&container_of(send, struct send_command, send)->command, err);
}

static void summarize_send(const struct sched_command *command, struct sched_summary *summary)
{
	const struct send_command *self = container_of(command, struct send_command, command);

	summary->peer = self->send.peer;
	summary->has_tag = self->send.frame.flags & SCHED_TAGGED;
	summary->tag = tag_in_run(command, summary->has_tag, self->tag);
	summary->len = self->send.buffer.len;
	summary->moved = self->send.sent;
	sched_summary_add(summary, &self->send.buffer, SCHED_READS);
}

#define SEND_KIND(text)                                                                   \
	{                                                                                 \
		.name = (text), .size = sizeof(struct send_command), .start = start_send, \
		.is_send = true, .abort = abort_send, .skip = skip_send,                  \
		.summarize = summarize_send                                               \
	}

int sched_prepare_send(struct sched_port *port, void *context, const struct sched_send *send,
		       struct sched_region_args args)
{
	static const struct sched_kind kinds[] = { SEND_KIND("send"), SEND_KIND("tagged send"),
						   SEND_KIND("atomic send") };
	size_t kind = send->frame.flags & SCHED_REDUCES ? 2 : !!(send->frame.flags & SCHED_TAGGED);
	struct sched_command *command;
	struct send_command *self;
	int ret =
		sched_command_prepare(port, context, &kinds[kind], send->buffer.missing, &command);

	if (ret)
		return ret;
	self = container_of(command, struct send_command, command);
	command->is_void = args.is_void;
	sched_command_set_load(command, (struct sched_load){ send->buffer.len, { args.layout } });
	self->tag = send->frame.tag;
	self->send.peer = send->peer;
	self->send.frame = send->frame;
	self->send.buffer = send->buffer;
	self->send.keep = &command->keep;
	self->send.done = send_done;
	return 0;
}

struct sched_recv *sched_command_recv(struct sched_command *command)
{
	return &container_of(command, struct recv_command, command)->recv;
}

static struct sched_recv *recv_in_run(struct sched_command *command)
{
	struct recv_command *self = container_of(command, struct recv_command, command);
	struct sched_pattern *pattern = &self->recv.posted.pattern;

	pattern->tag = tag_in_run(command, self->tagged, self->tag);
	pattern->channel = sched_channel(command->schedule->space, self->tagged);
	self->recv.gated = command->gated && !command->released;
	self->recv.fp_mode = &command->schedule->fp_mode;
	return &self->recv;
}

static SCHED_FLATTEN void start_recv(struct sched_command *command)
{
	if (sched_likely(!command->is_void)) {
		sched_recv_post(&command->schedule->port->proto, recv_in_run(command));
		return;
	}
	sched_command_recv(command)->got = (struct sched_msg_info){ 0 };
	sched_command_done(command, 0);
}

static void abort_recv(struct sched_command *command, bool spread)
{
	sched_recv_abort(&command->schedule->port->proto, sched_command_recv(command), spread);
}

static void skip_recv(struct sched_command *command)
{
	if (!command->is_void)
		sched_recv_failure(&command->schedule->port->proto, recv_in_run(command));
}

static SCHED_FLATTEN void recv_done(struct sched_recv *recv, int err)
{
	sched_command_done(&container_of(recv, struct recv_command, recv)->command, err);
}

static void summarize_recv(const struct sched_command *command, struct sched_summary *summary)
{
	const struct recv_command *self = container_of(command, struct recv_command, command);
	const struct sched_recv *recv = &self->recv;
	struct sched_buffer operand = sched_buffer_of(recv->operand, recv->buffer.len);

	summary->peer = recv->posted.pattern.peer;
	/* A receive for any peer fails only through the one that it matched. */
	if (!summary->peer && sched_command_state(command) == SCHED_STOPPED)
		summary->peer = recv->got.peer;
	summary->has_tag = self->tagged;
	summary->tag = tag_in_run(command, self->tagged, self->tag);
	summary->len = recv->buffer.len;
	summary->moved = sched_recv_arrived(recv);
	sched_summary_add(summary, &recv->buffer, SCHED_RECEIVES);
	sched_summary_add(summary, &operand, SCHED_READS);
}

#define RECV_KIND(text)                                                                  \
	{                                                                                \
		.name = (text), .size = sizeof(struct recv_command), .is_receive = true, \
		.start = start_recv, .abort = abort_recv, .skip = skip_recv,             \
		.summarize = summarize_recv                                              \
	}

int sched_prepare_recv(struct sched_port *port, void *context, const struct sched_recv *recv,
		       bool has_operand, struct sched_region_args args)
{
	static const struct sched_kind kinds[] = { RECV_KIND("receive"),
						   RECV_KIND("tagged receive"),
						   RECV_KIND("atomic receive") };
	bool tagged = recv->posted.pattern.channel == sched_channel(0, true);
	bool missing = recv->buffer.missing || (has_operand && recv->buffer.len && !recv->operand);
	struct sched_command *command;
	struct recv_command *self;
	int ret = sched_command_prepare(port, context, &kinds[has_operand ? 2 : tagged], missing,
					&command);

	if (ret)
		return ret;
	self = container_of(command, struct recv_command, command);
	command->is_void = args.is_void;
	sched_command_set_load(command, (struct sched_load){ recv->buffer.len, { args.layout } });
	self->tag = recv->posted.pattern.tag;
	self->tagged = tagged;
	self->recv.posted.pattern = recv->posted.pattern;
	self->recv.operand = recv->operand;
	self->recv.buffer = recv->buffer;
	self->recv.keep = &command->keep;
	self->recv.done = recv_done;
	return 0;
}

static void start_rma(struct sched_command *command)
{
	sched_rma_start(&container_of(command, struct rma_command, command)->rma);
}

static void abort_rma(struct sched_command *command, bool spread)
{
	(void)spread;
	sched_rma_abort(&container_of(command, struct rma_command, command)->rma);
}

static void rma_done(struct sched_rma *rma, int err)
{
	sched_command_done(&container_of(rma, struct rma_command, rma)->command, err);
}

static void summarize_rma(const struct sched_command *command, struct sched_summary *summary)
{
	const struct sched_rma *rma = &container_of(command, struct rma_command, command)->rma;

	summary->peer = rma->peer;
	summary->len = rma->args.local.len;
	sched_summary_add(summary, &rma->args.local,
			  rma->args.verb == SCHED_RMA_READ ? SCHED_WRITES : SCHED_READS);
	sched_summary_add(summary, &rma->args.compare, SCHED_READS);
	sched_summary_add(summary, &rma->args.result, SCHED_WRITES);
}

#define RMA_KIND(text)                                                                  \
	{                                                                               \
		.name = (text), .size = sizeof(struct rma_command), .start = start_rma, \
		.abort = abort_rma, .summarize = summarize_rma                          \
	}

int sched_prepare_rma(struct sched_port *port, void *context, struct sched_peer *peer,
		      const struct sched_rma_args *args)
{
	static const struct sched_kind kinds[] = {
		[SCHED_RMA_READ] = RMA_KIND("RMA read"),
		[SCHED_RMA_WRITE] = RMA_KIND("RMA write"),
		[SCHED_RMA_ATOMIC] = RMA_KIND("atomic"),
		[SCHED_RMA_FETCH] = RMA_KIND("fetching atomic"),
		[SCHED_RMA_COMPARE] = RMA_KIND("comparing atomic"),
	};
	struct sched_command *command;
	int ret = sched_command_prepare(port, context, &kinds[args->verb],
					sched_rma_lacks_buffer(args), &command);

	if (ret)
		return ret;
	sched_command_set_load(command, (struct sched_load){ .bytes = args->local.len });
	container_of(command, struct rma_command, command)->rma =
		(struct sched_rma){ .peer = peer, .done = rma_done, .args = *args };
	container_of(command, struct rma_command, command)->rma.args.keep = &command->keep;
	return 0;
}
