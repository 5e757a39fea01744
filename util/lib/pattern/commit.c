/*
 * A commit takes three votes, or more if it measures.  A rank that fails between two of
 * them goes on to the next, where its fault stops all ranks together.
 */
#include "util/lib/pattern/dense.h"
#include "util/lib/pattern/internal.h"

static bool same_bytes(const struct letter *a, const struct letter *b)
{
	return a->bytes.count == b->bytes.count &&
	       (!a->bytes.count || !memcmp(a->bytes.items, b->bytes.items, a->bytes.count));
}

/* A letter for each rank whose declarations are not those that it knows. */
static void find_changes(struct fisched_pattern *pattern, struct bag *changes)
{
	array_for_each (letter, &pattern->declared) {
		const struct letter *told = mail_find(&pattern->told, letter->rank);

		if (told ? same_bytes(told, letter) : !letter->bytes.count)
			continue;
		if (!mail_append(changes, letter->rank, letter->bytes.items, letter->bytes.count))
			member_no_memory(&pattern->member);
	}
}

/* The first vote.  It finds out whether anything has changed here, and anywhere. */
static int tell_changes(struct fisched_pattern *pattern, bool *here, bool *anywhere)
{
	struct bag changes = { 0 }, news = { 0 };
	struct tally tally = { 0 };
	int ret;

	find_changes(pattern, &changes);
	pattern->stats.ranks_told = changes.count;
	tally.any = *here = changes.count || pattern->rebound || !pattern->committed;
	ret = consensus_run(&pattern->consensus, &changes, &news, &tally);
	*here |= news.count > 0;
	*anywhere = tally.any;

	if (!ret &&
	    !(mail_replace(&pattern->told, &changes) && mail_replace(&pattern->heard, &news)))
		member_no_memory(&pattern->member);
	mail_drop_empty(&pattern->declared);
	mail_free(&changes);
	mail_free(&news);
	return ret;
}

static bool has_reads(const struct moves *moves)
{
	array_for_each (move, moves) {
		if (move->read)
			return true;
	}
	return false;
}

/* The second vote settles how the data moves, and the last that every rank is ready. */
static int compile(struct fisched_pattern *pattern, bool changed)
{
	struct program *program = &pattern->program;
	struct member *member = &pattern->member;
	struct moves *moves = &pattern->moves;
	bool rebuild = changed || program->collective || has_reads(moves);
	struct tally tally = { 0 };
	int ret;

	one_sided_reset(pattern);
	if (changed && !member->pending.err)
		moves_build(moves, member, pattern->arrays, &pattern->told, &pattern->heard);
	tally.any = dense_objections(member, moves);
	one_sided_propose(pattern, &tally);
	ret = consensus_run(&pattern->consensus, NULL, NULL, &tally);
	if (!ret && !dense_is_possible(tally.any))
		ret = one_sided_choose(pattern, &tally);
	if (ret)
		return ret;

	if (dense_is_possible(tally.any)) {
		program_close(program);
		dense_build(program, member, moves, tally.any, &pattern->runs);
	} else if (rebuild || has_reads(moves)) {
		program_close(program);
		program_build(program, member, moves, false, &pattern->runs);
	}
	return consensus_run(&pattern->consensus, NULL, NULL, NULL);
}

int fisched_pattern_commit(struct fisched_pattern *pattern)
{
	bool here = false, anywhere = false;
	int ret;

	if (pattern->running)
		member_fail(&pattern->member, -FI_EBUSY,
			    "a commit during a run: wait for it first");
	pattern->stats = (struct fisched_pattern_stats){ 0 };
	ret = consensus_begin(&pattern->consensus, CONSENSUS_COMMIT);
	if (!ret)
		ret = tell_changes(pattern, &here, &anywhere);
	if (!ret && anywhere)
		ret = compile(pattern, here);

	pattern->runnable = pattern->committed = !ret;
	if (ret) {
		/* All ranks forget what they have heard, so the next commit starts afresh. */
		mail_free(&pattern->told);
		mail_free(&pattern->heard);
		return ret;
	}
	pattern->rebound = false;
	pattern->tag = member_run_tag(&pattern->member);
	pattern->stats.collective = pattern->program.collective;
	pattern->stats.sends = pattern->program.sends;
	pattern->stats.reads = pattern->program.reads;
	return 0;
}
