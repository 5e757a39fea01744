/*
 * Finds the messages that could match in another way.
 *
 * Any other run has a first match that differs, and that takes two messages in
 * one channel which nothing keeps apart.  A sweep from the last receive to the
 * first finds those.  Another, forwards, adds the later messages that such a swap
 * may disturb.  Both err on the side of calling a message ambiguous.
 *
 * A message goes by the index of its receive.
 */
#include "util/analysis/check/trial.h"
#include "util/lib/base/array.h"

/* One message is compared with at most this many that it cannot stand in for. */
#define MAX_COMPARED 64

struct search {
	const struct fisched_job *job;
	const struct queues *queues;
	struct matching *matching;
	uint32_t *posted; /* the receives, by rank and then as they were posted */
	uint32_t *first;  /* by rank */
	/* Stacks for each channel: later messages that fit it, and later receives that are in it.
	 */
	uint32_t *offers, *next_offer;
	uint32_t *takers, *next_taker;
	/* By taker: the last of the receives that it stands in for, or itself. */
	uint32_t *last;
	/* An ambiguous message that fits each channel. */
	uint32_t *taint;
};

/* Of two that are ready at the same moment, the provider starts the lower index first. */
static bool starts_before(const struct search *s, uint32_t a, uint32_t b)
{
	if (s->job->ops[a].rank != s->job->ops[b].rank)
		return false;
	if (happens_before(s->matching, START(a), START(b)))
		return true;
	job_foreach (arc, &s->job->preds, a) {
		if (a > b || !happens_before(s->matching, event_of(arc), START(b)))
			return false;
	}
	return a < b;
}

/* Whether the message other cannot reach recv before its own does. */
static bool comes_too_late(const struct search *s, uint32_t recv, uint32_t other)
{
	const uint32_t *partner = s->matching->partner;

	return starts_before(s, partner[recv], partner[other]) ||
	       happens_before(s->matching, DONE(recv), START(partner[other]));
}

static void mark(struct search *s, uint32_t recv, uint32_t other)
{
	struct matching *matching = s->matching;
	uint32_t send = matching->partner[recv];

	if (matching->alternate[recv] != JOB_NONE)
		return;
	matching->alternate[recv] = matching->partner[other];
	matching->alternate[send] = other;
	matching->num_ambiguous++;
}

static void mark_both(struct search *s, uint32_t recv, uint32_t other)
{
	mark(s, recv, other);
	mark(s, other, recv);
}

/* Could recv take a later message?  One that is too late for it is so for earlier ones too. */
static void compare_offers(struct search *s, uint32_t recv)
{
	uint32_t *top = &s->offers[*channels_of(s->queues, recv)];

	while (*top != JOB_NONE && comes_too_late(s, recv, *top / MAX_CHANNELS_OF_SEND))
		*top = s->next_offer[*top];
	if (*top != JOB_NONE)
		mark_both(s, recv, *top / MAX_CHANNELS_OF_SEND);
}

/* Whether the taker is served before the message of recv arrives.  An ambiguous one may lose its
 * own. */
static bool is_served(const struct search *s, uint32_t taker, uint32_t recv)
{
	if (s->matching->alternate[taker] == JOB_NONE)
		return comes_too_late(s, taker, recv);
	return happens_before(s->matching, DONE(taker), START(s->matching->partner[recv]));
}

/* Could a later receive of this channel take the message of recv? */
static void compare_takers(struct search *s, uint32_t recv, uint32_t channel)
{
	bool stands_in = channel == *channels_of(s->queues, recv);
	uint32_t *at = &s->takers[channel];

	for (uint32_t compared = 0; *at != JOB_NONE;) {
		bool ordered = starts_before(s, recv, *at);

		if (ordered && stands_in) {
			s->last[recv] = s->last[*at];
			*at = s->next_taker[*at];
		} else if (compared++ < MAX_COMPARED &&
			   (ordered || is_served(s, s->last[*at], recv))) {
			at = &s->next_taker[*at];
		} else {
			mark_both(s, recv, is_served(s, *at, recv) ? s->last[*at] : *at);
			return;
		}
	}
}

static void find_first_swaps(struct search *s)
{
	uint32_t width = s->queues->width;

	for (uint32_t i = s->queues->turns; i--;) {
		uint32_t recv = s->posted[i], own = *channels_of(s->queues, recv);
		const uint32_t *channels = channels_of(s->queues, s->matching->partner[recv]);

		s->last[recv] = recv;
		compare_offers(s, recv);
		for (uint32_t c = 0; c < width; c++) {
			if (!channels[c])
				continue;
			compare_takers(s, recv, channels[c]);
			s->next_offer[recv * MAX_CHANNELS_OF_SEND + c] = s->offers[channels[c]];
			s->offers[channels[c]] = recv * MAX_CHANNELS_OF_SEND + c;
		}
		s->next_taker[recv] = s->takers[own];
		s->takers[own] = recv;
	}
}

/* Whether the ambiguous receives in open are over before the message of recv is in play. */
static bool is_after(const struct search *s, const uint32_t *open, uint32_t count, uint32_t recv)
{
	if (count > MAX_COMPARED)
		return false;
	while (count--) {
		if (!happens_before(s->matching, DONE(open[count]), START(recv)) ||
		    !happens_before(s->matching, DONE(open[count]),
				    START(s->matching->partner[recv])))
			return false;
	}
	return true;
}

/* An ambiguous message that shares a channel with that of recv, or JOB_NONE. */
static uint32_t taint_of(const struct search *s, uint32_t recv)
{
	const uint32_t *channels = channels_of(s->queues, s->matching->partner[recv]);

	for (uint32_t c = 0; c < s->queues->width; c++) {
		if (channels[c] && s->taint[channels[c]] != JOB_NONE)
			return s->taint[channels[c]];
	}
	return JOB_NONE;
}

/*
 * Goes through the receives of one rank.  One that is after all swaps so far is spared, unless a
 * message that is posted later turns out to be in play before it: then the sweep goes back.
 */
static void spread(struct search *s, uint32_t first, uint32_t end)
{
	uint32_t *open = s->next_taker, count = 0, spared = JOB_NONE, spare_from = first;

	for (uint32_t i = first; i < end; i++) {
		uint32_t recv = s->posted[i], cause = taint_of(s, recv);
		const uint32_t *channels = channels_of(s->queues, s->matching->partner[recv]);
		bool certain = s->matching->alternate[recv] == JOB_NONE;
		bool after =
			cause == JOB_NONE || (i >= spare_from && is_after(s, open, count, recv));

		if (certain && after) {
			spared = cause != JOB_NONE && spared == JOB_NONE ? i : spared;
			continue;
		}
		if (!after && spared != JOB_NONE) {
			spare_from = i + 1;
			i = spared - 1;
			spared = JOB_NONE;
			continue;
		}
		if (certain)
			mark(s, recv, cause);
		for (uint32_t c = 0; c < s->queues->width; c++)
			s->taint[channels[c]] = recv;
		while (count && happens_before(s->matching, DONE(open[count - 1]), START(recv)))
			count--;
		open[count++] = recv;
	}
}

static int sort_receives(struct search *s, const struct trial *trial)
{
	const struct fisched_job *job = s->job;

	if (!array_new(s->posted, trial->queues.turns) || !array_new(s->first, job->num_ranks))
		return -FI_ENOMEM;
	for (uint32_t i = 0; i < job->num_ops; i++)
		s->first[job->ops[i].rank] += job->ops[i].op.kind == FISCHED_RECV;
	array_sum_up(s->first, job->num_ranks);
	for (uint32_t i = trial->num_events; i--;) {
		uint32_t op = trial->events[i] / 2;

		if (trial->events[i] == START(op) && job->ops[op].op.kind == FISCHED_RECV)
			s->posted[--s->first[job->ops[op].rank]] = op;
	}
	return 0;
}

int find_alternates(const struct trial *trial, struct matching *matching)
{
	const struct queues *queues = &trial->queues;
	struct search s = {
		.job = trial->job,
		.queues = queues,
		.matching = matching,
		.offers = array_of_none(queues->num_channels),
		.takers = array_of_none(queues->num_channels),
		.taint = array_of_none(queues->num_channels),
	};
	int ret = -FI_ENOMEM;

	if (s.offers && s.takers && s.taint && array_new(s.next_taker, s.job->num_ops) &&
	    array_new(s.last, s.job->num_ops) &&
	    array_new(s.next_offer, s.job->num_ops * MAX_CHANNELS_OF_SEND))
		ret = sort_receives(&s, trial);
	if (!ret)
		find_first_swaps(&s);
	for (uint32_t rank = 0; !ret && rank < s.job->num_ranks && matching->num_ambiguous; rank++)
		spread(&s, s.first[rank], s.first[rank + 1]);
	free(s.first);
	free(s.posted);
	free(s.offers);
	free(s.next_offer);
	free(s.takers);
	free(s.next_taker);
	free(s.last);
	free(s.taint);
	return ret;
}
