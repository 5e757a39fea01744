/*
 * A transfer joins the open episodes whose bytes it sends on, or whose bytes lie next to its own.
 * An episode closes when any of its bytes are written, or sent to the same peer again.
 */
#include "util/analysis/advise/episodes.h"

#include <sys/param.h>

#include "util/analysis/detect/spans.h"
#include "util/analysis/job/queues.h"
#include "util/lib/base/map.h"

/* Blocks of uneven length may have this many times the longer between them, for the rank's own. */
#define MOST_GAP 4

/* The kinds of transfer of which the latest is remembered. */
enum memory {
	SAME_BYTES,   /* sent to a peer */
	FIRST_SEND,   /* of bytes, to a peer */
	NEAREST_PEER, /* at a site, below or above the rank */
	ANY_SIGNAL,   /* a message with no data */
	SAME_SIGNAL,
};

/* What next puts other bytes where a transfer's begin. */
enum fate {
	KEPT,
	REPEATED, /* a call from the same site */
	REPLACED, /* one from another */
};

struct key {
	uint32_t memory, comm, peer, detail;
	int64_t offset;
};

struct sweep {
	const struct fisched_job *job;
	uint32_t *parent;
	uint8_t *fates;
	bool *is_closed;    /* at the root of an episode */
	struct spans users; /* the last transfer of each byte, plus 1 */
	struct map latest;  /* transfers of this rank, plus 1 */
	uint32_t spare;	    /* for want of memory */
	uint32_t comm;	    /* of the transfer in hand */
	int error;
};

/* It keeps the lowest of a set as its root. */
static void unite(uint32_t *parent, uint32_t a, uint32_t b)
{
	a = forest_root(parent, a);
	b = forest_root(parent, b);
	parent[MAX(a, b)] = MIN(a, b);
}

static bool is_open(const struct sweep *s, uint32_t op)
{
	return op != JOB_NONE && !s->is_closed[forest_root(s->parent, op)] &&
	       job_channel(s->job, op).comm == s->comm;
}

static void close_episode(struct sweep *s, uint32_t op)
{
	if (op != JOB_NONE)
		s->is_closed[forest_root(s->parent, op)] = true;
}

/* Where the latest such transfer is kept, plus 1, until the next call. */
static uint32_t *latest(struct sweep *s, enum memory memory, uint32_t peer, uint32_t detail,
			int64_t offset)
{
	struct key key = { memory, s->comm, peer, detail, offset };
	uint32_t *kept = map_value(&s->latest, key, uint32_t);

	if (!kept)
		s->error = -FI_ENOMEM;
	return kept ? kept : memset(&s->spare, 0, sizeof(s->spare));
}

static uint32_t replace(uint32_t *kept, uint32_t op)
{
	uint32_t old = *kept - 1;

	*kept = op + 1;
	return old;
}

static struct fisched_place place_of(const struct fisched_op *op)
{
	return op->kind == FISCHED_SEND ? op->src : op->dst;
}

static uint32_t user_at(struct sweep *s, uint32_t buffer, int64_t at, int64_t *end)
{
	return spans_get(&s->users, buffer, at, end).term - 1;
}

static void overwrite(struct sweep *s, const struct fisched_op *op)
{
	int64_t limit = op->dst.offset + (int64_t)op->len;

	for (int64_t at = op->dst.offset, end; at < limit; at = end) {
		end = limit;
		close_episode(s, user_at(s, op->dst.buffer, at, &end));
	}
}

/* False if no open episode has any of the bytes. */
static bool join_sources(struct sweep *s, uint32_t send)
{
	const struct fisched_op *op = &s->job->ops[send].op;
	int64_t limit = op->src.offset + (int64_t)op->len;
	bool has_any = false;

	close_episode(
		s, replace(latest(s, SAME_BYTES, op->peer, op->src.buffer, op->src.offset), send));
	for (int64_t at = op->src.offset, end; at < limit; at = end) {
		uint32_t user;

		end = limit;
		user = user_at(s, op->src.buffer, at, &end);
		if (is_open(s, user)) {
			unite(s->parent, user, send);
			has_any = true;
		}
	}
	return has_any;
}

/* The neighbour is left from other code, and is about to give way to this transfer's like. */
static bool is_left_over(const struct sweep *s, uint32_t neighbour, uint32_t i)
{
	return s->job->ops[neighbour].site != s->job->ops[i].site &&
	       s->fates[neighbour] == REPLACED && s->fates[i] == REPEATED;
}

/* Not the episode of `apart`. */
static void join_neighbours(struct sweep *s, uint32_t i, uint32_t apart)
{
	const struct fisched_op *op = &s->job->ops[i].op;
	struct fisched_place place = place_of(op);
	const int64_t sides[] = { place.offset - 1, place.offset + (int64_t)op->len };

	for (size_t side = 0; side < countof(sides); side++) {
		uint32_t user =
			user_at(s, place.buffer, sides[side], &(int64_t){ sides[side] + 1 });

		if (is_open(s, user) && !is_left_over(s, user, i) &&
		    (apart == JOB_NONE ||
		     forest_root(s->parent, user) != forest_root(s->parent, apart)))
			unite(s->parent, user, i);
	}
}

static bool leave_room_for_a_block(const struct fisched_op *a, const struct fisched_op *b)
{
	bool rise = place_of(a).offset < place_of(b).offset;
	int64_t gap = llabs(place_of(a).offset - place_of(b).offset) - (int64_t)(rise ? a : b)->len;

	if (place_of(a).buffer != place_of(b).buffer || gap < 0)
		return false;
	return (uint64_t)gap <= (a->len == b->len ? 1 : MOST_GAP) * MAX(a->len, b->len);
}

/* The block that a rank would pass to itself lies between those of the peers on either side. */
static void join_across_own_block(struct sweep *s, uint32_t i)
{
	const struct job_op *op = &s->job->ops[i];
	bool is_above = op->op.peer > op->rank;
	uint32_t *nearest = latest(s, NEAREST_PEER, op->op.kind, op->site, is_above);
	uint32_t other = *nearest - 1;

	if (is_open(s, other) && s->job->ops[other].op.peer != op->op.peer &&
	    (s->job->ops[other].op.peer < op->op.peer) == is_above)
		return;
	*nearest = i + 1;
	other = *latest(s, NEAREST_PEER, op->op.kind, op->site, !is_above) - 1;
	if (is_open(s, other) && leave_room_for_a_block(&op->op, &s->job->ops[other].op))
		unite(s->parent, other, i);
}

static void take_transfer(struct sweep *s, uint32_t i)
{
	const struct fisched_op *op = &s->job->ops[i].op;
	struct fisched_place place = place_of(op);

	if (op->kind == FISCHED_RECV) {
		overwrite(s, op);
		join_neighbours(s, i, JOB_NONE);
		join_across_own_block(s, i);
	} else if (!join_sources(s, i)) {
		/* A second new block for one peer is the next step, as with a matrix's rows. */
		join_neighbours(s, i, replace(latest(s, FIRST_SEND, op->peer, 0, 0), i));
		join_across_own_block(s, i);
	}
	spans_set(&s->users, place.buffer, place.offset, place.offset + (int64_t)op->len,
		  (struct value){ i + 1, 0 });
}

static void take_signal(struct sweep *s, uint32_t i)
{
	const struct fisched_op *op = &s->job->ops[i].op;
	uint32_t before = replace(latest(s, ANY_SIGNAL, 0, 0, 0), i);

	close_episode(s, replace(latest(s, SAME_SIGNAL, op->peer, op->kind, 0), i));
	if (is_open(s, before))
		unite(s->parent, before, i);
}

static bool is_hand_written(const struct episodes *episodes, uint32_t i)
{
	const struct fisched_job *job = episodes->job;
	const struct fisched_op *op = &job->ops[i].op;

	return is_transfer(op) && episodes->partner[i] != JOB_NONE && !job_channel(job, i).call &&
	       (!op->len ||
		(place_of(op).buffer && place_of(&job->ops[episodes->partner[i]].op).buffer));
}

/* From the end.  A write belongs to the send that follows it. */
static int find_fates(struct sweep *s)
{
	const struct fisched_job *job = s->job;
	struct spans writers;
	int ret = spans_init(&writers, job);
	uint32_t site = 0;

	for (uint32_t i = job->num_ops; !ret && i--; ret = writers.error) {
		const struct fisched_op *op = &job->ops[i].op;
		struct fisched_place place = place_of(op);
		uint32_t next;

		if (!place.buffer || !op->len)
			continue;
		site = is_transfer(op) ? job->ops[i].site : site;
		next = spans_get(&writers, place.buffer, place.offset, &(int64_t){ INT64_MAX })
			       .term;
		s->fates[i] = !next ? KEPT : next == site + 1 ? REPEATED : REPLACED;
		if (op->kind != FISCHED_SEND)
			spans_set(&writers, place.buffer, place.offset,
				  place.offset + (int64_t)op->len, (struct value){ site + 1, 0 });
	}
	spans_free(&writers);
	return ret;
}

static void sweep_rank(struct sweep *s, struct episodes *episodes, uint32_t rank)
{
	map_free(&s->latest);
	for (uint32_t i = s->job->first_op[rank]; i < s->job->first_op[rank + 1]; i++) {
		const struct fisched_op *op = &s->job->ops[i].op;

		if (is_hand_written(episodes, i)) {
			s->comm = (uint32_t)job_channel(s->job, i).comm;
			s->parent[i] = i;
			(op->len ? take_transfer : take_signal)(s, i);
		} else if (op->dst.buffer) {
			overwrite(s, op);
		}
	}
}

/* The forest of episodes grows into that of clusters. */
static void list_clusters(struct episodes *episodes, uint32_t *parent)
{
	uint32_t num_ops = episodes->job->num_ops;

	for (uint32_t i = 0; i < num_ops; i++) {
		if (parent[i] != JOB_NONE)
			episodes->episode[i] = forest_root(parent, i);
	}
	for (uint32_t i = 0; i < num_ops; i++) {
		if (parent[i] != JOB_NONE && parent[episodes->partner[i]] != JOB_NONE)
			unite(parent, i, episodes->partner[i]);
	}
	for (uint32_t i = num_ops; i--;) {
		uint32_t first = parent[i] == JOB_NONE ? JOB_NONE : forest_root(parent, i);

		episodes->is_first[i] = first == i;
		if (first == JOB_NONE || first == i)
			continue;
		episodes->next[i] = episodes->next[first];
		episodes->next[first] = i;
	}
}

int episodes_init(struct episodes *episodes, const struct fisched_job *job)
{
	struct sweep s = { .job = job, .parent = array_of_none(job->num_ops) };
	struct queues queues;

	s.error = queues_match_in_order(&queues, job);
	*episodes = (struct episodes){ .job = job,
				       .partner = queues.partner,
				       .episode = array_of_none(job->num_ops),
				       .next = array_of_none(job->num_ops) };
	queues.partner = NULL;
	queues_free(&queues);
	if (spans_init(&s.users, job) || !s.parent || !episodes->episode || !episodes->next ||
	    !array_new(episodes->is_first, job->num_ops) || !array_new(s.is_closed, job->num_ops) ||
	    !array_new(s.fates, job->num_ops))
		s.error = -FI_ENOMEM;
	if (!s.error)
		s.error = find_fates(&s);
	for (uint32_t rank = 0; rank < job->num_ranks && !s.error; rank++) {
		sweep_rank(&s, episodes, rank);
		s.error = s.error ? s.error : s.users.error;
	}
	if (!s.error)
		list_clusters(episodes, s.parent);
	spans_free(&s.users);
	map_free(&s.latest);
	free(s.is_closed);
	free(s.fates);
	free(s.parent);
	return s.error;
}

void episodes_free(struct episodes *episodes)
{
	free(episodes->partner);
	free(episodes->episode);
	free(episodes->next);
	free(episodes->is_first);
}
