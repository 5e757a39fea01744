#include "util/lib/group/channel.h"

#include "util/lib/plan/plan.h"

static int open_way(struct channel *channel, bool sends, struct fid *completion)
{
	struct fisched_plan_attr attr = { .context = channel->owner };
	struct fisched_graph graph = { 0 };
	int ret;

	/* Each message brings its own peer, but a send needs one from the start. */
	if (sends)
		graph_send(&graph, channel->group->rank ? 0 : 1, 0, NULL, 0);
	else
		graph_recv(&graph, FISCHED_ANY_RANK, 0, NULL, 0);
	ret = group_plan(channel->group, &graph, &attr, &channel->plans[sends]);
	graph_clear(&graph);
	return ret ? ret : fi_sched_bind(fisched_plan_sched(channel->plans[sends]), completion, 0);
}

int channel_open(struct channel *channel, struct fid *completion)
{
	int ret = open_way(channel, false, completion);

	return ret || channel->group->size == 1 ? ret : open_way(channel, true, completion);
}

void channel_close(struct channel *channel)
{
	fisched_plan_close(channel->plans[0]);
	fisched_plan_close(channel->plans[1]);
}

int channel_move(struct channel *channel, bool sends, uint32_t rank, void *data, size_t len)
{
	struct fisched_plan *plan = channel->plans[sends];
	struct fi_sched_recv_info info;
	int ret = plan_update(plan, 0,
			      (struct fi_sched_msg){ .region = { .buf = data, .len = len },
						     .addr = group_addr(channel->group, rank) });

	if (!ret)
		ret = channel->run(channel->owner, fisched_plan_sched(plan));
	if (ret || sends)
		return ret;
	ret = plan_query_recv(plan, 0, &info);
	return ret || info.len == len ? ret : -FI_EMSGSIZE;
}
