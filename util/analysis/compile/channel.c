/* Blocking messages in a private space, which only a schedule can reach. */
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include "util/analysis/compile/wire.h"

#define WAIT_MS 20

static int prepare(struct channel *channel, bool sends, fi_addr_t peer, void *data, size_t len)
{
	struct iovec iov = { data, len };
	struct fi_msg_tagged msg = {
		.msg_iov = &iov,
		.iov_count = 1,
		.addr = peer,
		.tag = channel->tag,
		.context = &channel->commands[sends],
	};

	return (int)(sends ? fi_tsendmsg : fi_trecvmsg)(channel->ep, &msg, FI_SCHEDULE);
}

int channel_open(struct channel *channel, struct fid_ep *ep,
		 const struct fisched_compile_attr *attr)
{
	struct fi_cntr_attr cntr_attr = { .wait_obj = FI_WAIT_UNSPEC };
	int ret;

	/* Groups that share an endpoint are told apart by the spaces of their schedules. */
	*channel = (struct channel){
		.ep = ep,
		.tag = attr->space,
		/* Rank 0 gives up first, since it knows who is missing. */
		.timeout = (int64_t)attr->timeout * (attr->rank ? 2 : 1),
	};
	ret = fi_cntr_open(attr->domain, &cntr_attr, &channel->cntr, NULL);
	for (int way = 0; way < 2 && !ret; way++) {
		ret = fi_sched_open(ep, &channel->scheds[way], NULL);
		if (!ret)
			ret = fi_sched_bind(channel->scheds[way], &channel->cntr->fid, 0);
		if (!ret)
			ret = fi_sched_set_space(channel->scheds[way], FISCHED_COMPILE_SPACE);
	}
	return ret;
}

void channel_close(struct channel *channel)
{
	for (int way = 0; way < 2; way++) {
		if (channel->scheds[way])
			fi_close(&channel->scheds[way]->fid);
	}
	if (channel->cntr)
		fi_close(&channel->cntr->fid);
}

static int set_up(struct channel *channel, bool sends)
{
	struct fi_context *command = &channel->commands[sends];
	int ret = fi_sched_setup_graph(channel->scheds[sends], &command, 1, NULL, 0, 0);

	if (ret)
		fi_cancel(&channel->ep->fid, command);
	channel->set_up[sends] = !ret;
	return ret;
}

/* Waits for the one event of a run.  An error may be counted before a wait begins. */
static int finish(struct channel *channel, struct fid_sched *sched, uint64_t good, uint64_t bad)
{
	struct fi_sched_error error;
	bool late = false;

	for (int64_t waited = 0;
	     fi_cntr_readerr(channel->cntr) == bad && fi_cntr_read(channel->cntr) == good;) {
		if (fi_cntr_wait(channel->cntr, good + 1, WAIT_MS) == -FI_ETIMEDOUT)
			waited += WAIT_MS;
		if (!late && channel->timeout && waited >= channel->timeout) {
			late = true;
			fi_sched_cancel(sched);
		}
	}
	if (fi_sched_query_error(sched, &error))
		return 0;
	return error.err == FI_ECANCELED ? -FI_ETIMEDOUT : -error.err;
}

int channel_move(struct channel *channel, bool sends, fi_addr_t peer, void *data, size_t len)
{
	uint64_t good = fi_cntr_read(channel->cntr), bad = fi_cntr_readerr(channel->cntr);
	struct fi_sched_recv_info info;
	int ret = prepare(channel, sends, peer, data, len);

	if (!ret && !channel->set_up[sends])
		ret = set_up(channel, sends);
	if (!ret)
		ret = fi_sched_run(channel->scheds[sends]);
	if (!ret)
		ret = finish(channel, channel->scheds[sends], good, bad);
	if (ret || sends)
		return ret;
	ret = fi_sched_query_recv(channel->ep, &channel->commands[sends], &info);
	return ret || info.len == len ? ret : -FI_EMSGSIZE;
}
