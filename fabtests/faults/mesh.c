#include <inttypes.h>
#include <string.h>

#include "mesh.h"

/* Far from the tags that cases use themselves. */
#define FIRST_TAG (1ULL << 48)
#define TAGS_PER_ROUND 2

enum part {
	MINE,
	SUM,
	ECHO,  /* the previous member's sum */
	INBOX, /* and one more for each rank */
};

static uint64_t *part(const struct mesh *mesh, int index)
{
	return (uint64_t *)mesh->fence->buf + (size_t)index * mesh->count;
}

static int neighbour(const struct mesh *mesh, int rank, int step)
{
	int size = mesh->sched->t->size;

	do
		rank = (rank + size + step) % size;
	while (!(mesh->members & (1U << rank)));
	return rank;
}

/* Returns the command after which the peer's data is in the sum. */
static struct fi_context *exchange(struct mesh *mesh, int peer, struct fi_context *last,
				   uint64_t flags)
{
	struct test_sched *s = mesh->sched;
	size_t len = mesh->count * sizeof(uint64_t);
	uint64_t *sum = part(mesh, SUM);
	struct fi_context *recv;
	struct fi_context *add;

	if (flags & FI_SCHEDULE_RECV_DISJOINT) {
		recv = test_sched_recv(s, part(mesh, INBOX + peer), len, peer, FIRST_TAG);
		test_sched_send(s, part(mesh, MINE), len, peer, FIRST_TAG);
		add = test_sched_add(s);
		CHECK_OK(fi_sched_reduce(s->t->fab.ep, sum, sum, part(mesh, INBOX + peer), len,
					 FI_UINT64, FI_SUM, add));
	} else {
		recv = test_sched_recv(s, sum, len, peer, FIRST_TAG);
		test_sched_send_reduce(s, part(mesh, MINE), len, peer, FIRST_TAG, FI_UINT64,
				       FI_SUM);
		add = test_sched_noop(s);
	}
	test_sched_edge(s, last, add, 0);
	return test_sched_edge(s, recv, add, 0);
}

struct mesh *mesh_open(struct test *t, unsigned int members, size_t count, uint64_t flags)
{
	struct mesh *mesh = test_alloc(t, sizeof(*mesh));
	size_t len = count * sizeof(uint64_t);
	struct fi_context *last;
	struct test_sched *s;

	mesh->members = members & ((1U << t->size) - 1);
	mesh->count = count;
	mesh->fence = fence_open(t, (INBOX + (size_t)t->size) * len);
	mesh->sched = s = test_sched_open(t, 3 * (size_t)t->size);

	last = test_sched_noop(s);
	for (int peer = neighbour(mesh, t->rank, 1); peer != t->rank;
	     peer = neighbour(mesh, peer, 1))
		last = exchange(mesh, peer, last, flags);
	test_sched_edge(s, last,
			test_sched_recv(s, part(mesh, ECHO), len, neighbour(mesh, t->rank, -1),
					FIRST_TAG + 1),
			0);
	test_sched_edge(s, last,
			test_sched_send(s, part(mesh, SUM), len, neighbour(mesh, t->rank, 1),
					FIRST_TAG + 1),
			0);
	CHECK_OK(test_sched_setup(s, flags));
	return mesh;
}

/* Rank r gives this times 2^r, so the sum is this times the set of members. */
static uint64_t element(const struct mesh *mesh, size_t index)
{
	return (mesh->round << 32) + index + 1;
}

void mesh_start(struct mesh *mesh, uint64_t round)
{
	uint64_t *mine = part(mesh, MINE);

	fence_lower(mesh->fence);
	mesh->round = round;
	for (size_t i = 0; i < mesh->count; i++)
		mine[i] = element(mesh, i) << mesh->sched->t->rank;
	memcpy(part(mesh, SUM), mine, mesh->count * sizeof(*mine));
	CHECK_OK(fi_sched_run_offset(mesh->sched->fid, round * TAGS_PER_ROUND));
}

int mesh_wait(struct mesh *mesh)
{
	const uint64_t *sum = part(mesh, SUM);
	const uint64_t *echo = part(mesh, ECHO);
	int err = test_sched_wait(mesh->sched);

	for (size_t i = 0; !err && i < mesh->count; i++) {
		if (sum[i] != element(mesh, i) * mesh->members || echo[i] != sum[i])
			FAIL("round %" PRIu64 " succeeded, but element %zu of %zu is wrong",
			     mesh->round, i, mesh->count);
	}
	fence_raise(mesh->fence);
	return err;
}

void mesh_check(struct test *t, unsigned int members, size_t count, uint64_t round)
{
	struct mesh *mesh = mesh_open(t, members, count, 0);

	mesh_start(mesh, round);
	CHECK_OK(-mesh_wait(mesh));
}
