/*
 * Nonblocking consensus (NBX), from Hoefler, Willcock, Chauhan and Lumsdaine,
 * "The Case for Collective Pattern Specification".
 *
 * One schedule sends the letters, waits until they are matched, and then enters a
 * barrier.  So once the barrier ends, no letter is under way anywhere.  Meanwhile the
 * caller takes letters from any rank, until the schedule's last command sends it an
 * empty message.  The barrier is a tree that carries the vote up and its result down.
 *
 * The tree's receives wait for nothing.  So a schedule that fails makes those of its
 * parent and children fail at once, even if their letters will never be matched.
 */
#include "util/lib/pattern/consensus.h"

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
	for (uint32_t i = 0; i < consensus->num_children; i++) {
		const struct ballot *child = &consensus->children[i];

		total->tally.sum[0] += child->tally.sum[0];
		total->tally.sum[1] += child->tally.sum[1];
		total->tally.any |= child->tally.any;
		total->calls |= child->calls;
		if (child->fault.err &&
		    (!total->fault.err || child->fault.rank < total->fault.rank))
			total->fault = child->fault;
	}
	if (!consensus->team->rank)
		consensus->result = *total;
	return 0;
}

/* The barrier, which waits for the commands that the script has so far. */
static int add_vote(struct consensus *consensus, struct script *script)
{
	uint32_t rank = consensus->team->rank;
	uint32_t parent = (rank - 1) / CONSENSUS_FAN_OUT;
	uint32_t first_child = rank * CONSENSUS_FAN_OUT + 1;
	size_t len = sizeof(struct ballot);
	uint32_t counted, decided;

	script_guard(script);
	for (uint32_t i = 0; i < consensus->num_children; i++)
		script_recv(script, first_child + i, TAG_BALLOT, &consensus->children[i], len);
	counted = decided = script_call(script, count_ballots, consensus);
	for (uint32_t i = 0; !script->err && i < counted; i++)
		script_edge(script, i, counted, 0);
	if (rank) {
		script_edge(script, counted,
			    script_send(script, parent, TAG_BALLOT, &consensus->subtree, len), 0);
		decided = script_recv(script, parent, TAG_BALLOT, &consensus->result, len);
	}
	for (uint32_t i = 0; i < consensus->num_children; i++)
		script_edge(
			script, decided,
			script_send(script, first_child + i, TAG_BALLOT, &consensus->result, len),
			0);
	script_edge(script, decided, script_send(script, rank, TAG_HEAD, NULL, 0), 0);
	return script_finish(script, &consensus->votes);
}

static int add_letters(struct script *script, const struct vec *out, struct vec *envelopes)
{
	struct envelope *envelope =
		vec_grow(envelopes, vec_count(out, struct letter) * sizeof(*envelope));

	if (!envelope)
		return team_no_memory(script->team);
	vec_for_each (struct letter, letter, out) {
		size_t len = letter->bytes.len;
		struct iovec head[] = { { envelope, sizeof(*envelope) },
					{ letter->bytes.data, MIN(len, CONSENSUS_HEAD) } };

		*envelope++ = (struct envelope){ script->team->rank, len };
		script_sendv(script, letter->rank, TAG_HEAD, head, 2, FI_MATCH_COMPLETE);
		if (len > CONSENSUS_HEAD)
			script_send(script, letter->rank, TAG_REST,
				    (char *)letter->bytes.data + CONSENSUS_HEAD,
				    len - CONSENSUS_HEAD);
	}
	return 0;
}

static int run_receive(struct consensus *consensus, struct script *script, uint64_t tag)
{
	int ret = fi_sched_run_offset(script->sched, tag);

	return ret ? ret : counter_wait(&consensus->arrivals, -1);
}

static void take_letter(struct consensus *consensus, struct vec *in, uint64_t tag)
{
	const struct envelope *envelope = &consensus->arrived.envelope;
	struct team *team = consensus->team;
	uint32_t source = (uint32_t)envelope->source;
	size_t len = envelope->len;
	struct letter *letter;
	char *bytes;
	int ret;

	if (!in || envelope->source >= team->size) {
		team_fail(team, -FI_EINVAL, "a message came from rank %u of another pattern",
			  source);
		return;
	}
	letter = mail_open(in, source);
	bytes = letter && len ? vec_grow(&letter->bytes, len) : NULL;
	if (bytes)
		memcpy(bytes, consensus->arrived.head, MIN(len, CONSENSUS_HEAD));
	else if (!letter || len)
		team_no_memory(team);
	if (len <= CONSENSUS_HEAD)
		return;

	/* Without memory the rest is still received, into nothing, for its sender waits. */
	ret = script_redirect(&consensus->fetch, source, TAG_REST,
			      bytes ? bytes + CONSENSUS_HEAD : NULL,
			      bytes ? len - CONSENSUS_HEAD : 0);
	if (!ret)
		ret = run_receive(consensus, &consensus->fetch, tag);
	if (ret && bytes)
		team_fail(team, -FI_EREMOTEIO, "a message from rank %u broke off", source);
}

/* Returns when this rank's own schedule has sent its last message, or has failed. */
static void take_letters(struct consensus *consensus, struct vec *in, uint64_t tag)
{
	struct script *listen = &consensus->listen;
	struct team *team = consensus->team;

	for (;;) {
		int ret = run_receive(consensus, listen, tag);
		struct fi_sched_recv_info info;
		struct fi_sched_error error;

		/* Another rank's failure arrives through the tree as well. */
		if (ret == -FI_EAVAIL && !fi_sched_query_error(listen->sched, &error) &&
		    error.peer != team_addr(team, team->rank))
			continue;
		if (ret || fi_sched_query_recv(team->ep, script_command(listen, 0), &info) ||
		    !info.len)
			return;
		take_letter(consensus, in, tag);
	}
}

static uint64_t next_tag(struct team *team)
{
	return team->votes++ * TEAM_TAG_STEP | TEAM_VOTE_TAG;
}

/* Other ranks may have got through this vote.  They must not wait for this rank in the next. */
static int break_down(struct consensus *consensus, struct fid_sched *sched, int err)
{
	struct team *team = consensus->team;

	if (team->lost)
		return team_report(team, team->lost, "a rank was lost in an earlier call");
	team->lost = team_report_run(team, sched, err);
	if (!fi_sched_run_offset(consensus->plain_vote.sched, next_tag(team)))
		counter_wait(&consensus->votes, -1);
	return team->lost;
}

static int vote(struct consensus *consensus, struct fid_sched *sched, struct vec *in,
		struct tally *tally)
{
	struct team *team = consensus->team;
	const struct ballot *result = &consensus->result;
	uint64_t tag = next_tag(team);
	int ret;

	consensus->subtree = (struct ballot){ *tally, consensus->call, team->pending };
	team->pending.err = 0;
	ret = fi_sched_run_offset(sched, tag);
	if (!ret) {
		take_letters(consensus, in, tag);
		ret = counter_wait(&consensus->votes, -1);
	}
	if (ret)
		ret = break_down(consensus, sched, ret);
	else if (result->calls != consensus->call)
		ret = team_report(team, -FI_EINVAL, "some ranks commit while others exchange");
	else if (result->fault.err)
		ret = team_report(team, result->fault.err, "on rank %u: %.*s", result->fault.rank,
				  (int)sizeof(result->fault.text), result->fault.text);
	if (ret)
		team->pending.err = 0;
	*tally = result->tally;
	return ret;
}

int consensus_run(struct consensus *consensus, const struct vec *out, struct vec *in,
		  struct tally *tally)
{
	struct script script = { .team = consensus->team };
	struct vec envelopes = { 0 };
	struct tally unused = { 0 };
	bool sends = out && out->len && !consensus->team->pending.err &&
		     !add_letters(&script, out, &envelopes) && !add_vote(consensus, &script);
	int ret = vote(consensus, sends ? script.sched : consensus->plain_vote.sched, in,
		       tally ? tally : &unused);

	script_close(&script);
	vec_free(&envelopes);
	return ret;
}

int consensus_begin(struct consensus *consensus, enum consensus_call call)
{
	consensus->call = call;
	/* A slow rank may still take letters for the pattern that had this space before. */
	return consensus->team->votes ? 0 : consensus_run(consensus, NULL, NULL, NULL);
}

int consensus_open(struct consensus *consensus, struct team *team)
{
	uint64_t first_child = (uint64_t)team->rank * CONSENSUS_FAN_OUT + 1;
	int ret;

	consensus->team = team;
	consensus->plain_vote.team = consensus->listen.team = consensus->fetch.team = team;
	if (first_child < team->size)
		consensus->num_children =
			(uint32_t)MIN(team->size - first_child, CONSENSUS_FAN_OUT);

	script_recv(&consensus->listen, FISCHED_ANY_RANK, TAG_HEAD, &consensus->arrived,
		    sizeof(consensus->arrived));
	script_recv(&consensus->fetch, team->rank, TAG_REST, NULL, 0);
	ret = counter_open(&consensus->votes, team);
	if (!ret)
		ret = counter_open(&consensus->arrivals, team);
	if (!ret)
		ret = script_finish(&consensus->listen, &consensus->arrivals);
	if (!ret)
		ret = script_finish(&consensus->fetch, &consensus->arrivals);
	return ret ? ret : add_vote(consensus, &consensus->plain_vote);
}

void consensus_close(struct consensus *consensus)
{
	script_close(&consensus->plain_vote);
	script_close(&consensus->listen);
	script_close(&consensus->fetch);
	counter_close(&consensus->votes);
	counter_close(&consensus->arrivals);
}
