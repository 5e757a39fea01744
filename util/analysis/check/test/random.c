/* Seeded random jobs, on which the analyses must agree with slow and plain ones. */
#include "fabtests/common/basics.h"
#include "util/analysis/check/check.h"
#include "util/analysis/goal/test/text.h"

TestSuite(random, .timeout = TIME_LIMIT);

#define MAX_OPS 60
#define MAX_EVENTS (2 * MAX_OPS)
#define RUNS 10

static uint64_t seed;

static uint32_t below(uint32_t bound)
{
	return test_draw(&seed, bound);
}

static uint32_t num_jobs(void)
{
	return test_is_quick() ? 500 : 5000;
}

static struct fisched_place some_place(struct fisched_job *job, uint32_t rank, uint32_t buffer)
{
	return (struct fisched_place){ job_buffer(job, rank, (const char *[]){ "a", "b" }[buffer]),
				       below(12) };
}

/* Edges only point back, and never to the send of a receive, so that most jobs finish. */
static void add(struct fisched_job *job, struct job_op op, uint32_t density)
{
	uint32_t index = job_add_op(job, &op);

	for (uint32_t i = 0; i < index - (op.op.kind == FISCHED_RECV); i++) {
		if (job->ops[i].rank == op.rank && below(16) < density)
			job_add_edge(job, i, index, below(8) ? 0 : FI_SCHED_EDGE_STARTED);
	}
}

static struct fisched_job *random_job(bool wildcards)
{
	uint32_t ranks = 1 + below(4), size = 2 + below(MAX_OPS - 2), density = below(17);
	struct fisched_job *job;

	cr_assert_eq(job_create(ranks, &job), 0);
	while (job->num_ops < size) {
		uint32_t from = below(ranks), to = below(ranks), buffer = below(2);
		struct fisched_op op = { .len = 1 + below(5),
					 .src = some_place(job, from, buffer) };
		struct fisched_op recv = { .kind = FISCHED_RECV, .len = op.len, .peer = from };

		if (!below(4)) {
			op.kind = FISCHED_COPY;
			op.dst = some_place(job, from, !buffer);
			add(job, (struct job_op){ .op = op, .rank = from }, density);
			continue;
		}
		op.kind = FISCHED_SEND;
		op.peer = to;
		op.tag = recv.tag = wildcards ? below(3) : job->num_ops;
		op.flags = below(2) ? FISCHED_OP_REDUCING : 0;
		recv.dst = some_place(job, to, below(2));
		if (wildcards && !below(4))
			recv.peer = FISCHED_ANY_RANK;
		if (wildcards && !below(6))
			recv.flags = FISCHED_OP_ANY_TAG;
		add(job, (struct job_op){ .op = op, .rank = from }, density);
		add(job, (struct job_op){ .op = recv, .rank = to }, density);
	}
	cr_assert_eq(job_seal(job), 0);
	return job;
}

/* A bit for each event that is the given one or follows it. */
static __uint128_t after[MAX_EVENTS];

static bool reaches(uint32_t a, uint32_t b)
{
	return after[a] >> b & 1;
}

static void close_order(const struct fisched_job *job, const uint32_t *partner)
{
	for (uint32_t e = 0; e < 2 * job->num_ops; e++)
		after[e] = (__uint128_t)1 << e | (__uint128_t)1 << DONE(e / 2);
	for (uint32_t i = 0; i < job->num_ops; i++) {
		if (job->ops[i].op.kind == FISCHED_SEND)
			after[START(i)] |= (__uint128_t)1 << DONE(partner[i]);
		job_foreach (arc, &job->preds, i)
			after[event_of(arc)] |= (__uint128_t)1 << START(i);
	}
	for (uint32_t via = 0; via < 2 * job->num_ops; via++) {
		for (uint32_t e = 0; e < 2 * job->num_ops; e++)
			after[e] |= reaches(e, via) ? after[via] : 0;
	}
}

static bool overlap(struct fisched_place a, uint64_t a_len, struct fisched_place b, uint64_t b_len)
{
	return a.buffer && a.buffer == b.buffer && a.offset < b.offset + (int64_t)b_len &&
	       b.offset < a.offset + (int64_t)a_len;
}

static bool ends_before(const struct fisched_job *job, const uint32_t *partner, uint32_t a,
			uint32_t b)
{
	return reaches(DONE(a), effect_of(job, b)) ||
	       (job->ops[a].op.kind == FISCHED_SEND && partner[a] != b &&
		reaches(DONE(partner[a]), effect_of(job, b)));
}

static bool has_race(const struct fisched_job *job, const uint32_t *partner)
{
	for (uint32_t i = 0; i < job->num_ops * job->num_ops; i++) {
		uint32_t a = i / job->num_ops, b = i % job->num_ops;
		const struct fisched_op *x = &job->ops[a].op, *y = &job->ops[b].op;
		bool both_reduce = x->kind == FISCHED_RECV && y->kind == FISCHED_RECV &&
				   job->ops[partner[a]].op.flags && job->ops[partner[b]].op.flags;

		if (a != b && !both_reduce &&
		    (overlap(x->dst, x->len, y->dst, y->len) ||
		     overlap(x->dst, x->len, y->src, y->len)) &&
		    !ends_before(job, partner, a, b) && !ends_before(job, partner, b, a))
			return true;
	}
	return false;
}

static void show(const struct fisched_job *job, const char *what)
{
	fisched_goal_write(job, 0, stderr);
	cr_assert_fail("%s", what);
}

Test(random, order_and_races)
{
	uint32_t racy = 0;

	for (uint32_t n = 0; n < num_jobs(); n++) {
		struct fisched_job *job = random_job(false);
		struct matching *matching;

		cr_assert(!matching_create(job, &matching) && !matching->needs_buffering);
		close_order(job, matching->partner);
		for (uint32_t i = 0; i < 200; i++) {
			uint32_t a = below(2 * job->num_ops), b = below(2 * job->num_ops);

			if (happens_before(matching, a, b) != reaches(a, b))
				show(job, "the order is wrong");
		}
		if (job_check(job, matching, NULL) != has_race(job, matching->partner))
			show(job, "the verdict on races is wrong");
		racy += has_race(job, matching->partner);
		matching_free(matching);
		fisched_job_free(job);
	}
	cr_expect(racy > num_jobs() / 10 && racy < num_jobs() / 10 * 9, "%u", racy);
}

/* One run with random delays, by the rules of fi_sched(3). */
struct run {
	const struct fisched_job *job;
	uint32_t started[MAX_OPS], arrived[MAX_OPS]; /* a clock; 0 for not yet */
	uint32_t partner[MAX_OPS];
	bool done[MAX_OPS];
	uint32_t clock;
};

static bool fits(const struct job_op *send, const struct job_op *recv)
{
	return send->op.kind == FISCHED_SEND && recv->op.kind == FISCHED_RECV &&
	       send->op.peer == recv->rank &&
	       (recv->op.peer == FISCHED_ANY_RANK || recv->op.peer == send->rank) &&
	       (recv->op.flags || recv->op.tag == send->op.tag);
}

static void arrive(struct run *r, uint32_t op)
{
	const struct job_op *ops = r->job->ops;
	uint32_t best = JOB_NONE;

	r->arrived[op] = ++r->clock;
	for (uint32_t i = 0; i < r->job->num_ops; i++) {
		if (r->arrived[i] && r->partner[i] == JOB_NONE &&
		    (fits(&ops[i], &ops[op]) || fits(&ops[op], &ops[i])) &&
		    (best == JOB_NONE || r->arrived[i] < r->arrived[best]))
			best = i;
	}
	r->partner[op] = best;
	if (best != JOB_NONE)
		r->partner[best] = op;
}

static void start_ready(struct run *r, uint32_t rank)
{
	for (uint32_t i = r->job->first_op[rank]; i < r->job->first_op[rank + 1]; i++) {
		bool ready = !r->started[i];

		job_foreach (arc, &r->job->preds, i)
			ready &= arc->started ? !!r->started[arc->op] : r->done[arc->op];
		if (ready)
			r->started[i] = ++r->clock;
		if (ready && r->job->ops[i].op.kind == FISCHED_RECV)
			arrive(r, i);
	}
}

static bool may_arrive(const struct run *r, uint32_t send)
{
	const struct job_op *ops = r->job->ops;

	for (uint32_t i = 0; i < r->job->num_ops; i++) {
		if (ops[i].op.kind == FISCHED_SEND && ops[i].rank == ops[send].rank &&
		    ops[i].op.peer == ops[send].op.peer && r->started[i] &&
		    r->started[i] < r->started[send] && !r->arrived[i])
			return false;
	}
	return ops[send].op.kind == FISCHED_SEND && !r->arrived[send];
}

static void run_at_random(struct run *r)
{
	memset(r->partner, 0xff, sizeof(r->partner));
	for (uint32_t rank = 0; rank < r->job->num_ranks; rank++)
		start_ready(r, rank);
	for (uint32_t tries = 20 * r->job->num_ops; tries; tries--) {
		uint32_t i = below(r->job->num_ops);

		if (r->started[i] && !r->arrived[i] && below(2) && may_arrive(r, i)) {
			arrive(r, i);
		} else if (r->started[i] && !r->done[i] &&
			   (r->job->ops[i].op.kind != FISCHED_RECV || r->partner[i] != JOB_NONE)) {
			r->done[i] = true;
			start_ready(r, r->job->ops[i].rank);
		}
	}
}

/* Whether some run changes a match; given alternate, one that has none. */
static bool changes_match(const struct fisched_job *job, const uint32_t *partner,
			  const uint32_t *alternate)
{
	for (int runs = 0; runs < RUNS; runs++) {
		struct run r = { .job = job };

		run_at_random(&r);
		for (uint32_t i = 0; i < job->num_ops; i++) {
			if (r.partner[i] != JOB_NONE && r.partner[i] != partner[i] &&
			    (!alternate || alternate[i] == JOB_NONE))
				return true;
		}
	}
	return false;
}

Test(random, a_matching_that_is_called_certain_never_changes)
{
	uint32_t certain = 0, changed = 0;

	for (uint32_t n = 0; n < num_jobs(); n++) {
		struct fisched_job *job = random_job(true);
		struct matching *matching;
		bool changes;

		cr_assert_eq(matching_create(job, &matching), 0);
		changes = matching->complete && changes_match(job, matching->partner, NULL);
		if (changes && !matching->num_ambiguous)
			show(job, "a certain match changed");
		certain += matching->complete && !matching->num_ambiguous;
		changed += changes;
		if (changes) {
			cr_assert_eq(
				matching_make_conservative(job, matching, (bool[MAX_OPS]){ 0 }), 0);
			if (changes_match(job, matching->partner, matching->alternate))
				show(job, "a match changed beside an ambiguous one");
		}
		matching_free(matching);
		fisched_job_free(job);
	}
	cr_expect(certain > num_jobs() / 10 && changed > num_jobs() / 10, "%u %u", certain,
		  changed);
}
