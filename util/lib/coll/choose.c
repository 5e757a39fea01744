/*
 * Which algorithm a collective gets.  It depends only on what is equal on all
 * ranks.  The two-level algorithms choose here again for each of their levels.
 */
#include "util/lib/coll/choose.h"

#include "util/lib/coll/rules.h"

#define KIB UINT64_C(1024)

#define CROWDED COLL_CROWDED
#define HOSTS (LEVELS | NETWORK)
#define BLOCKS COLL_HOST_BLOCKS
#define USER_OP COLL_USER_OP

#define ROW(kinds, traits, ranks, bytes, algorithm)                \
	{                                                          \
		kinds, traits, ranks, ANY, ANY, bytes, (algorithm) \
	}

/* clang-format off */

/* What two cores can show: two ranks, and ranks that take turns, which the simulator lacks. */
static const struct coll_choice measured[] = {
	ROW(BARRIER,		0,			2,	ANY_LEN,	"dissemination"),
	ROW(BARRIER,		CROWDED | HOSTS,	ANY,	ANY_LEN,	"two_level"),
	ROW(BARRIER,		CROWDED,		1024,	ANY_LEN,	"linear"),

	ROW(BCAST | REDUCE,	0,			2,	ANY_LEN,	"linear"),
	ROW(BCAST | REDUCE,	CROWDED | HOSTS,	ANY,	ANY_LEN,	"two_level"),
	ROW(BCAST | REDUCE,	CROWDED,		1024,	ANY_LEN,	"linear"),

	ROW(ALLREDUCE,		USER_OP,		2,	8 * KIB,	"recursive_doubling"),
	ROW(ALLREDUCE,		USER_OP | NETWORK,	2,	64 * KIB,	"recursive_doubling"),
	ROW(ALLREDUCE,		USER_OP,		2,	ANY_LEN,	"direct"),
	ROW(ALLREDUCE,		0,			2,	128 * KIB,	"recursive_doubling"),
	ROW(ALLREDUCE,		NETWORK,		2,	ANY_LEN,	"rabenseifner"),
	ROW(ALLREDUCE,		0,			2,	ANY_LEN,	"recursive_doubling"),
	ROW(ALLREDUCE,		CROWDED | HOSTS,	ANY,	64 * KIB,	"two_level"),
	ROW(ALLREDUCE,		CROWDED | HOSTS,	ANY,	ANY_LEN,	"two_level_sliced"),
	ROW(ALLREDUCE,		CROWDED,		1024,	128 * KIB,	"linear"),
	ROW(ALLREDUCE,		CROWDED,		1024,	ANY_LEN,	"rabenseifner"),

	ROW(GATHER | SCATTER,	0,			2,	ANY_LEN,	"linear"),
	ROW(GATHER | SCATTER,	CROWDED | HOSTS,	1024,	4 * KIB,	"two_level"),
	ROW(GATHER | SCATTER,	CROWDED,		1024,	ANY_LEN,	"linear"),

	ROW(ALLGATHERS,		0,			2,	ANY_LEN,	"direct"),
	ROW(ALLGATHERS,		CROWDED | HOSTS,	1024,	ANY_LEN,	"two_level"),
	ROW(ALLGATHERS,		CROWDED,		3,	ANY_LEN,	"direct"),
	ROW(ALLGATHERS,		CROWDED,		1024,	4 * KIB,	"linear"),
	ROW(ALLGATHERS,		CROWDED,		1024,	ANY_LEN,	"direct"),

	ROW(ALLTOALL,		0,			2,	ANY_LEN,	"direct"),
	ROW(ALLTOALL,		CROWDED | HOSTS,	1024,	1 * KIB,	"two_level"),
	ROW(ALLTOALL,		CROWDED,		1024,	ANY_LEN,	"direct"),

	ROW(REDUCE_SCATTERS,	0,			2,	ANY_LEN,	"direct"),
	ROW(REDUCE_SCATTERS,	CROWDED | HOSTS,	1024,	1 * KIB,	"two_level"),
	ROW(REDUCE_SCATTERS,	CROWDED,		3,	ANY_LEN,	"direct"),
	ROW(REDUCE_SCATTERS,	CROWDED,		1024,	4 * KIB,	"linear"),
	ROW(REDUCE_SCATTERS,	CROWDED,		1024,	ANY_LEN,	"direct"),

	ROW(SCAN | EXSCAN,	0,			2,	ANY_LEN,	"recursive_doubling"),
	ROW(SCAN | EXSCAN,	CROWDED,		1024,	ANY_LEN,	"pipeline"),
	{ 0 },
};

/*
 * Past the simulated range, and where its choice cannot keep rank order: algorithms whose graphs
 * stay small.  A kind that no row fits gets its first algorithm.
 */
static const struct coll_choice scalable[] = {
	ROW(BARRIER | BCAST | REDUCE, HOSTS,	ANY,	ANY_LEN,	"two_level"),
	ROW(BCAST | REDUCE,	0,		ANY,	4 * KIB,	"knomial"),
	ROW(BCAST | REDUCE,	0,		ANY,	128 * KIB,	"binomial"),
	ROW(BCAST,		0,		ANY,	ANY_LEN,	"scatter_allgather"),
	ROW(REDUCE,		0,		ANY,	ANY_LEN,	"rabenseifner"),

	ROW(ALLREDUCE,		HOSTS,		ANY,	64 * KIB,	"two_level"),
	ROW(ALLREDUCE,		HOSTS,		ANY,	ANY_LEN,	"two_level_sliced"),
	ROW(ALLREDUCE,		0,		ANY,	16 * KIB,	"recursive_doubling"),
	ROW(ALLREDUCE,		0,		ANY,	ANY_LEN,	"rabenseifner"),

	ROW(GATHER | SCATTER,	HOSTS | BLOCKS,	ANY,	4 * KIB,	"two_level"),
	ROW(GATHER | SCATTER,	0,		ANY,	ANY_LEN,	"knomial"),

	ROW(ALLGATHERS,		HOSTS | BLOCKS,	ANY,	32 * KIB,	"two_level"),
	ROW(ALLGATHERS,		0,		ANY,	ANY_LEN,	"bruck"),

	ROW(ALLTOALL,		0,		ANY,	512,		"bruck"),
	ROW(ALLTOALL,		0,		ANY,	ANY_LEN,	"pairwise"),

	/* Its lengths differ from rank to rank, so no row can depend on them. */
	ROW(ALLTOALLV,		0,		256,	ANY_LEN,	"direct"),
	ROW(ALLTOALLV,		0,		ANY,	ANY_LEN,	"pairwise"),

	ROW(REDUCE_SCATTERS,	0,		ANY,	32 * KIB,	"recursive_halving"),
	ROW(REDUCE_SCATTERS,	0,		ANY,	1 * KIB,	"knomial"),
	ROW(REDUCE_SCATTERS,	0,		64,	ANY_LEN,	"direct"),
	ROW(REDUCE_SCATTERS,	0,		ANY,	ANY_LEN,	"recursive_halving"),
	ROW(REDUCE_SCATTERS,	0,		ANY,	ANY_LEN,	"binomial"),
	{ 0 },
};

/* clang-format on */

static void limit_len(const struct coll_call *call, uint64_t least, uint64_t most)
{
	struct coll_builder *b = call->b;

	/* A level of a two-level algorithm may have a length of its own. */
	if (call->len == b->len)
		coll_limit_len(b, least, most);
	else
		coll_limit_len(b, b->len, b->len);
}

static uint32_t traits_of(const struct coll_call *call)
{
	uint32_t traits = call->group.shape.traits, size = call->group.size;

	return traits | (traits & NETWORK ? 0 : SHM) | (traits & LEVELS ? 0 : FLAT) |
	       (size & (size - 1) ? 0 : POW2) |
	       (call->b->coll->flags & FISCHED_COLL_USER_OP ? USER_OP : 0);
}

static const struct coll_algorithm *
look_up(const struct coll_choice *row, enum fisched_coll_kind kind, const struct coll_call *call)
{
	const struct coll_group *group = &call->group;
	uint32_t traits = traits_of(call);

	for (; row->kinds; row++) {
		const struct coll_algorithm *algorithm;

		if (!(row->kinds & 1U << kind) || (row->traits & ~traits) ||
		    group->size > row->max_ranks || group->shape.hosts > row->max_hosts ||
		    group->shape.per_host > row->max_per_host)
			continue;
		algorithm = coll_find(kind, row->algorithm);
		if (!coll_keeps_order(algorithm, call))
			continue;
		if (call->len <= row->max_bytes) {
			limit_len(call, 0, row->max_bytes);
			return algorithm;
		}
		limit_len(call, row->max_bytes + 1, ANY_LEN);
	}
	return NULL;
}

const struct coll_algorithm *coll_choose(enum fisched_coll_kind kind, const struct coll_call *call)
{
	const struct fisched_layout *job = call->b->layout;
	const struct coll_algorithm *algorithm = look_up(measured, kind, call);

	/* The levels of a larger job keep their graphs small too. */
	if (!algorithm && job->size <= SIMULATED_HOSTS * SIMULATED_PER_HOST)
		algorithm = look_up(job->simulated ? job->simulated : coll_simulated, kind, call);
	if (!algorithm)
		algorithm = look_up(scalable, kind, call);
	return algorithm ? algorithm : coll_find(kind, fisched_coll_algorithm(kind, 0));
}

const struct coll_algorithm *coll_choose_whole(const struct coll_call *call)
{
	const struct fisched_layout *layout = call->layout;
	enum fisched_coll_kind kind = call->b->coll->kind;

	for (uint32_t i = layout->first_rule[kind]; i < layout->first_rule[kind + 1]; i++) {
		const struct coll_rule *rule = &layout->rules[i];

		if (!rule->algorithm || !coll_keeps_order(rule->algorithm, call))
			continue;
		if (call->len < rule->bytes.least) {
			limit_len(call, 0, rule->bytes.least - 1);
		} else if (call->len > rule->bytes.most) {
			limit_len(call, rule->bytes.most + 1, ANY_LEN);
		} else {
			limit_len(call, rule->bytes.least, rule->bytes.most);
			return rule->algorithm;
		}
	}
	return coll_choose(kind, call);
}
