#include "util/analysis/detect/test/scene.h"
#include "fabtests/common/basics.h"
#include "util/analysis/detect/test/support.h"

struct spot {
	uint32_t rank;
	const char *buffer;
	int64_t offset;
};

uint32_t scene_random(struct scene *scene, uint32_t limit)
{
	return test_random(&scene->random) % limit;
}

void scene_begin(struct scene *scene, uint32_t num_ranks)
{
	cr_assert_eq(job_create(num_ranks, &scene->job), 0);
}

struct fisched_job *scene_end(struct scene *scene)
{
	cr_assert_eq(job_seal(scene->job), 0);
	return scene->job;
}

static struct fisched_place place_of(struct scene *scene, struct spot spot)
{
	return (struct fisched_place){ job_buffer(scene->job, spot.rank, spot.buffer),
				       spot.offset };
}

static bool writes_over(const struct fisched_op *op, struct fisched_place place, uint64_t len)
{
	return place.buffer && op->dst.buffer == place.buffer &&
	       op->dst.offset < place.offset + (int64_t)len &&
	       place.offset < op->dst.offset + (int64_t)op->len;
}

static void add_op(struct scene *scene, uint32_t rank, struct fisched_op op)
{
	struct fisched_job *job = scene->job;
	int index = job_add_op(job, &(struct job_op){ .op = op, .rank = rank });
	bool follows = scene->serial;

	for (int i = index - 1; i >= 0; i--) {
		const struct fisched_op *old = &job->ops[i].op;

		if (job->ops[i].rank != rank)
			continue;
		if (follows || writes_over(old, op.dst, op.len) ||
		    writes_over(old, op.src, op.len) || writes_over(&op, old->src, old->len))
			job_add_edge(job, i, index, 0);
		else if (scene->noise && !scene_random(scene, 200))
			job_add_edge(job, i, index, scene_random(scene, 2) * FI_SCHED_EDGE_STARTED);
		follows = false;
	}
}

/* A copy, or a message.  A datatype makes it a sum. */
static void move(struct scene *scene, struct spot from, struct spot to, int64_t len,
		 const enum fi_datatype *sum)
{
	struct fisched_op op = { .len = len, .op = sum ? FI_SUM : 0, .datatype = sum ? *sum : 0 };
	struct fisched_op recv = { .kind = FISCHED_RECV, .len = len, .peer = from.rank };

	op.src = place_of(scene, from);
	recv.dst = place_of(scene, to);
	if (from.rank != to.rank) {
		op.kind = FISCHED_SEND;
		op.flags = sum ? FISCHED_OP_REDUCING : 0;
		op.peer = to.rank;
		op.tag = recv.tag = scene->tag++;
		if (scene->noise && !scene_random(scene, 4))
			recv.peer = FISCHED_ANY_RANK;
		add_op(scene, from.rank, op);
		add_op(scene, to.rank, recv);
	} else if (!writes_over(&recv, op.src, len)) {
		op.kind = sum ? FISCHED_REDUCE : FISCHED_COPY;
		op.dst = recv.dst;
		add_op(scene, to.rank, op);
	}
}

void scene_add_noise(struct scene *scene)
{
	static const char *const buffers[] = { "u", "v", "a", "b", "c", "tmp" };
	static const enum fi_datatype integers = FI_INT64;
	struct spot spots[2];

	for (int i = 0; i < 2; i++) {
		spots[i].rank = scene_random(scene, scene->job->num_ranks);
		spots[i].buffer = buffers[scene->tangled ? scene_random(scene, 6) : (uint32_t)i];
		spots[i].offset = 8 * scene_random(scene, scene->tangled ? 8 : 1000);
	}
	if (scene_random(scene, 8))
		move(scene, spots[0], spots[1], 8, scene_random(scene, 4) ? NULL : &integers);
	else
		add_op(scene, spots[0].rank,
		       (struct fisched_op){ .kind = FISCHED_CALC, .len = 50 });
}

/* One move of a collective, with whatever mistakes and distractions the scene asks for. */
static void step(struct scene *scene, const struct pattern *p, struct spot from, struct spot to,
		 int64_t len, bool sum)
{
	bool counts = scene->slip == SLIP_TWICE ? sum : from.rank != to.rank;
	enum slip slip = counts && !scene->slip_in-- ? scene->slip : SLIP_NONE;

	if (scene->noise && scene_random(scene, 100) < scene->noise)
		scene_add_noise(scene);
	if (slip == SLIP_DROP)
		return;
	if (slip == SLIP_SHIFT)
		from.offset += 8;
	if (p->proxy != JOB_NONE && from.rank != to.rank) {
		struct spot via = { p->proxy, "tmp_proxy", 1024 * (int64_t)scene->tag };

		move(scene, from, via, len, NULL);
		from = via;
	}
	for (int i = 0; i <= (slip == SLIP_TWICE); i++)
		move(scene, from, to, len, sum ? &p->datatype : NULL);
}

static bool varies(enum fisched_coll_kind kind)
{
	return kind == FISCHED_GATHERV || kind == FISCHED_SCATTERV || kind == FISCHED_ALLGATHERV ||
	       kind == FISCHED_ALLTOALLV || kind == FISCHED_REDUCE_SCATTER;
}

static int64_t block_len(const struct pattern *p, uint32_t index)
{
	return p->len * (varies(p->kind) ? 1 + index % 2 : 1);
}

static int64_t block_offset(const struct pattern *p, uint32_t row, uint32_t index)
{
	int64_t offset = 0;

	while (index--)
		offset += block_len(p, row + index);
	return offset;
}

static void add_block(struct scene *scene, const struct pattern *p, uint32_t from, uint32_t to)
{
	bool gathers = p->kind != FISCHED_SCATTER && p->kind != FISCHED_SCATTERV;
	bool scatters = !gathers || p->kind == FISCHED_ALLTOALL || p->kind == FISCHED_ALLTOALLV;
	uint32_t row = scatters ? to : 0, column = gathers ? from : 0;
	struct spot src = { p->ranks[from], p->in, scatters ? block_offset(p, column, to) : 0 };
	struct spot dst = { p->ranks[to], p->out, gathers ? block_offset(p, row, from) : 0 };

	if (p->in_place && from == to)
		return;
	if (p->in_place && !scatters)
		src = (struct spot){ src.rank, p->out, dst.offset };
	if (scene->slip == SLIP_SWAP && (gathers ? to : from) == p->root) {
		uint32_t index = gathers ? from : to;

		if (index + 2 >= p->count)
			*(gathers ? &dst.offset : &src.offset) +=
				index + 1 == p->count ? -p->len : p->len;
	}
	step(scene, p, src, dst, block_len(p, row + column), false);
}

/* The root adds up all inputs in scratch, and hands out what is due as soon as it has that. */
static void add_reduction(struct scene *scene, const struct pattern *p)
{
	bool scatters =
		p->kind == FISCHED_REDUCE_SCATTER || p->kind == FISCHED_REDUCE_SCATTER_BLOCK;
	int64_t len = scatters ? block_offset(p, 0, p->count) : p->len;
	struct spot sum = { p->ranks[p->root], "tmp_sum", 1024 * (int64_t)scene->tag };
	const char *out = p->in_place ? p->in : p->out;

	for (uint32_t i = 0; i < p->count; i++) {
		struct spot result = { p->ranks[i], out, 0 };

		if (p->kind == FISCHED_EXSCAN && i)
			step(scene, p, sum, (struct spot){ result.rank, p->out, 0 }, len, false);
		if (p->kind != FISCHED_EXSCAN || i + 1 < p->count)
			step(scene, p, (struct spot){ p->ranks[i], p->in, 0 }, sum, len, i > 0);
		if (p->kind == FISCHED_SCAN && (i || !p->in_place))
			step(scene, p, sum, result, len, false);
	}
	for (uint32_t i = 0; i < p->count; i++) {
		struct spot part = { sum.rank, sum.buffer, sum.offset };

		part.offset += scatters ? block_offset(p, 0, i) : 0;
		if (scene->slip == SLIP_SWAP && i < 2)
			part.offset += i ? -p->len : p->len;
		if (scatters || p->kind == FISCHED_ALLREDUCE ||
		    (p->kind == FISCHED_REDUCE_TO_ROOT && i == p->root))
			step(scene, p, part, (struct spot){ p->ranks[i], out, 0 },
			     scatters ? block_len(p, i) : len, false);
	}
}

/* All report to the root, which then releases them. */
static void add_barrier(struct scene *scene, const struct pattern *p)
{
	struct spot root = { p->ranks[p->root], "tmp_token", 0 };
	bool serial = scene->serial;

	scene->serial = true;
	for (int release = 0; release < 2; release++) {
		for (uint32_t i = 0; i < p->count; i++) {
			struct spot member = { p->ranks[i], "tmp_token", 0 };

			if (member.rank != root.rank)
				step(scene, p, release ? root : member, release ? member : root, 0,
				     false);
		}
	}
	scene->serial = serial;
}

void scene_add(struct scene *scene, const struct pattern *p)
{
	switch (p->kind) {
	case FISCHED_BARRIER:
		add_barrier(scene, p);
		break;
	case FISCHED_BCAST:
		for (uint32_t i = 0; i < p->count; i++)
			step(scene, p, (struct spot){ p->ranks[p->root], p->in, 0 },
			     (struct spot){ p->ranks[i], p->in_place ? p->in : p->out, 0 }, p->len,
			     false);
		break;
	case FISCHED_GATHER:
	case FISCHED_GATHERV:
		for (uint32_t i = 0; i < p->count; i++)
			add_block(scene, p, i, p->root);
		break;
	case FISCHED_SCATTER:
	case FISCHED_SCATTERV:
		for (uint32_t i = 0; i < p->count; i++)
			add_block(scene, p, p->root, i);
		break;
	case FISCHED_ALLGATHER:
	case FISCHED_ALLGATHERV:
	case FISCHED_ALLTOALL:
	case FISCHED_ALLTOALLV:
		for (uint32_t i = 0; i < p->count * p->count; i++)
			add_block(scene, p, i / p->count, i % p->count);
		break;
	default:
		add_reduction(scene, p);
	}
}

struct pattern on_all(enum fisched_coll_kind kind, uint32_t count)
{
	struct pattern pattern = { .kind = kind, .count = count, .root = 2, .proxy = JOB_NONE };

	pattern.in = "a";
	pattern.out = "b";
	pattern.len = 16;
	pattern.datatype = FI_INT64;
	for (uint32_t i = 0; i < count; i++)
		pattern.ranks[i] = i;
	return pattern;
}

struct fisched_job *alone(struct scene scene, uint32_t ranks, const struct pattern *pattern)
{
	scene_begin(&scene, ranks);
	scene_add(&scene, pattern);
	return scene_end(&scene);
}
