/*
 * Nonblocking consensus (NBX), from Hoefler, Willcock, Chauhan and Lumsdaine,
 * "The Case for Collective Pattern Specification".
 *
 * One schedule sends the letters, waits until they are matched, and then enters a
 * barrier.  So once the barrier ends, no letter is under way anywhere.  Meanwhile the
 * caller takes letters from any rank, until the schedule's last command sends it an
 * empty message.  The barrier is a tree that carries the vote up and its result down.
 *
 * A vote only tells that some rank has failed.  An agreement on the cause then stands in for the
 * next vote, with its tag and its tree, so a rank that is lost can fail either in one way.
 *
 * The tree's receives wait for nothing.  So a schedule that fails makes those of its
 * parent and children fail at once, even if their letters will never be matched.
 */
#include "util/lib/pattern/consensus.h"

#include "util/lib/plan/plan.h"

enum {
	TAG_HEAD,
	TAG_REST,
	TAG_BALLOT
};

static int count_ballots(struct fi_context *command, void *arg)
{
	struct consensus *consensus = arg;
	struct ballot *total = &consensus->subtree;

	(void)command;
	for (uint32_t i = 0; i < consensus->node.num_children; i++) {
		const struct ballot *child = &consensus->children[i];

		total->tally.sum[0] += child->tally.sum[0];
		total->tally.sum[1] += child->tally.sum[1];
		total->tally.any |= child->tally.any;
		total->calls |= child->calls;
		total->failed |= child->failed;
	}
	if (!consensus->member->group.rank)
		consensus->result = *total;
	return 0;
}

/* The barrier, which waits for the operations that the graph has so far. */
static int plan_vote(struct consensus *consensus, struct fisched_graph *graph,
		     struct fisched_plan **plan)
{
	const struct agree_node *node = &consensus->node;
	uint32_t rank = consensus->member->group.rank;
	size_t len = sizeof(struct ballot);
	uint32_t counted, decided;

	member_guard(consensus->member, graph);
	for (uint32_t i = 0; i < node->num_children; i++)
		graph_recv(graph, node->first_child + i, TAG_BALLOT, &consensus->children[i], len);
	counted = decided = graph_call(graph, count_ballots, consensus);
	for (uint32_t i = 0; !graph->error && i < counted; i++)
		graph_edge(graph, i, counted, 0);
	if (rank) {
		graph_edge(graph, counted,
			   graph_send(graph, node->parent, TAG_BALLOT, &consensus->subtree, len),
			   0);
		decided = graph_recv(graph, node->parent, TAG_BALLOT, &consensus->result, len);
	}
	for (uint32_t i = 0; i < node->num_children; i++)
		graph_edge(graph, decided,
			   graph_send(graph, node->first_child + i, TAG_BALLOT, &consensus->result,
				      len),
			   0);
	graph_edge(graph, decided, graph_send(graph, rank, TAG_HEAD, NULL, 0), 0);
	return member_plan(consensus->member, graph, &consensus->votes, plan);
}

static void add_letter(struct fisched_graph *graph, const struct letter *letter,
		       const struct envelope *envelope)
{
	struct fisched_op op = { FISCHED_SEND, GRAPH_OP_MATCH_COMPLETE, letter->rank,
				 .tag = TAG_HEAD };
	size_t len = letter->bytes.count;
	struct fi_sched_blocks head[] = { { (intptr_t)envelope, sizeof(*envelope), .count = 1 },
					  { (intptr_t)letter->bytes.items, MIN(len, CONSENSUS_HEAD),
					    .count = 1 } };

	graph_transfer_layout(graph, op, head, countof(head));
	if (len > CONSENSUS_HEAD)
		graph_send(graph, letter->rank, TAG_REST, letter->bytes.items + CONSENSUS_HEAD,
			   len - CONSENSUS_HEAD);
}

static int plan_letters(struct consensus *consensus, const struct bag *out,
			struct envelope **envelopes, struct fisched_plan **plan)
{
	struct fisched_graph graph = { 0 };

	*envelopes = malloc(out->count * sizeof(**envelopes));
	if (!*envelopes)
		return member_no_memory(consensus->member);
	for (uint32_t i = 0; i < out->count; i++) {
		(*envelopes)[i] = (struct envelope){ consensus->member->group.rank,
						     out->items[i].bytes.count };
		add_letter(&graph, &out->items[i], &(*envelopes)[i]);
	}
	return plan_vote(consensus, &graph, plan);
}

static int run_message(struct consensus *consensus, struct fid_sched *sched, uint64_t tag)
{
	int ret = fi_sched_run_offset(sched, tag);

	return ret ? ret : counter_wait(&consensus->messages, -1);
}

static int run_channel(void *owner, struct fid_sched *sched)
{
	struct consensus *consensus = owner;
	int ret = run_message(consensus, sched, consensus->channel_tag);
	struct member *member = consensus->member;
	struct fi_sched_error error;

	if (ret && consensus->agreeing && !member->lost)
		member->lost = member_report_run(member, sched, ret);
	return ret == -FI_EAVAIL && !fi_sched_query_error(sched, &error) ? -error.err : ret;
}

static void take_letter(struct consensus *consensus, struct bag *in, uint64_t tag)
{
	const struct envelope *envelope = &consensus->arrived.envelope;
	struct member *member = consensus->member;
	uint32_t source = (uint32_t)envelope->source;
	size_t len = envelope->len;
	struct letter *letter;
	char *bytes;
	int ret;

	if (!in || envelope->source >= member->group.size) {
		member_fail(member, -FI_EINVAL, "a message came from rank %u of another pattern",
			    source);
		return;
	}
	letter = mail_open(in, source);
	bytes = letter && len ? array_extend(&letter->bytes, len) : NULL;
	if (bytes)
		memcpy(bytes, consensus->arrived.head, MIN(len, CONSENSUS_HEAD));
	else if (!letter || len)
		member_no_memory(member);
	if (len <= CONSENSUS_HEAD)
		return;

	/* Without memory the rest is still received, into nothing, for its sender waits. */
	consensus->channel_tag = tag + TAG_REST;
	ret = channel_move(&consensus->agreement.channel, false, source,
			   bytes ? bytes + CONSENSUS_HEAD : NULL, bytes ? len - CONSENSUS_HEAD : 0);
	if (ret && bytes)
		member_fail(member, -FI_EREMOTEIO, "a message from rank %u broke off", source);
}

/* Returns when this rank's own schedule has sent its last message, or has failed. */
static void take_letters(struct consensus *consensus, struct bag *in, uint64_t tag)
{
	struct fid_sched *listen = fisched_plan_sched(consensus->listen);
	struct member *member = consensus->member;

	for (;;) {
		int ret = run_message(consensus, listen, tag);
		struct fi_sched_recv_info info;
		struct fi_sched_error error;

		/* Another rank's failure arrives through the tree as well. */
		if (ret == -FI_EAVAIL && !fi_sched_query_error(listen, &error) &&
		    error.peer != group_addr(&member->group, member->group.rank))
			continue;
		if (ret || plan_query_recv(consensus->listen, 0, &info) || !info.len)
			return;
		take_letter(consensus, in, tag);
	}
}

static uint64_t next_tag(struct member *member)
{
	return member->votes++ * MEMBER_TAG_STEP | MEMBER_VOTE_TAG;
}

/* Other ranks may have got through this vote.  They must not wait for this rank in the next. */
static int fail_next_vote(struct consensus *consensus)
{
	if (!fi_sched_run_offset(fisched_plan_sched(consensus->plain_vote),
				 next_tag(consensus->member)))
		counter_wait(&consensus->votes, -1);
	return consensus->member->lost;
}

static int break_down(struct consensus *consensus, struct fid_sched *sched, int err)
{
	struct member *member = consensus->member;

	if (member->lost)
		return member_report(member, member->lost, "a rank was lost in an earlier call");
	member->lost = member_report_run(member, sched, err);
	return fail_next_vote(consensus);
}

static int report_fault(struct consensus *consensus)
{
	const struct fault *fault = &consensus->agreement.fault;
	struct member *member = consensus->member;

	consensus->channel_tag = next_tag(member) + TAG_BALLOT;
	consensus->agreeing = true;
	agree(&consensus->agreement);
	consensus->agreeing = false;
	if (member->lost)
		return fail_next_vote(consensus);
	return member_report(member, fault->err, "on rank %u: %s", fault->rank, fault->text);
}

static int vote(struct consensus *consensus, struct fid_sched *sched, struct bag *in,
		struct tally *tally)
{
	struct member *member = consensus->member;
	const struct ballot *result = &consensus->result;
	uint64_t tag = next_tag(member);
	int ret;

	consensus->subtree = (struct ballot){ *tally, consensus->call, member->pending.err != 0 };
	consensus->agreement.fault = member->pending;
	member->pending.err = 0;
	ret = fi_sched_run_offset(sched, tag);
	if (!ret) {
		take_letters(consensus, in, tag);
		ret = counter_wait(&consensus->votes, -1);
	}
	if (ret)
		ret = break_down(consensus, sched, ret);
	else if (result->calls != consensus->call)
		ret = member_report(member, -FI_EINVAL, "some ranks commit while others exchange");
	else if (result->failed)
		ret = report_fault(consensus);
	if (ret)
		member->pending.err = 0;
	*tally = result->tally;
	return ret;
}

int consensus_run(struct consensus *consensus, const struct bag *out, struct bag *in,
		  struct tally *tally)
{
	struct fisched_plan *plan = NULL;
	struct envelope *envelopes = NULL;
	struct tally unused = { 0 };
	bool sends = out && out->count && !consensus->member->pending.err &&
		     !plan_letters(consensus, out, &envelopes, &plan);
	int ret = vote(consensus, fisched_plan_sched(sends ? plan : consensus->plain_vote), in,
		       tally ? tally : &unused);

	fisched_plan_close(plan);
	free(envelopes);
	return ret;
}

int consensus_begin(struct consensus *consensus, enum consensus_call call)
{
	consensus->call = call;
	/* A slow rank may still take letters for the pattern that had this space before. */
	return consensus->member->votes ? 0 : consensus_run(consensus, NULL, NULL, NULL);
}

int consensus_open(struct consensus *consensus, struct member *member)
{
	struct channel *channel = &consensus->agreement.channel;
	struct fisched_graph graph = { 0 };
	int ret = counter_open(&consensus->votes, member);

	consensus->member = member;
	consensus->node = agree_node(&member->group, AGREE_FAN_OUT);
	consensus->agreement.fan_out = AGREE_FAN_OUT;
	*channel =
		(struct channel){ .group = &member->group, .run = run_channel, .owner = consensus };
	if (!ret)
		ret = counter_open(&consensus->messages, member);
	if (!ret)
		ret = channel_open(channel, &consensus->messages.cntr->fid);
	if (ret)
		return ret;
	graph_recv(&graph, FISCHED_ANY_RANK, TAG_HEAD, &consensus->arrived,
		   sizeof(consensus->arrived));
	ret = member_plan(member, &graph, &consensus->messages, &consensus->listen);
	return ret ? ret : plan_vote(consensus, &graph, &consensus->plain_vote);
}

void consensus_close(struct consensus *consensus)
{
	fisched_plan_close(consensus->plain_vote);
	fisched_plan_close(consensus->listen);
	channel_close(&consensus->agreement.channel);
	counter_close(&consensus->votes);
	counter_close(&consensus->messages);
}
