/*
 * Which algorithm a collective gets.  It depends only on what is equal on all
 * ranks.  The two-level algorithms choose here again for each of their levels.
 */
#include "util/lib/coll/algorithm.h"

#define ANY UINT64_MAX
#define KIB UINT64_C(1024)

#define BARRIER (1 << FISCHED_BARRIER)
#define BCAST (1 << FISCHED_BCAST)
#define REDUCE (1 << FISCHED_REDUCE_TO_ROOT)
#define ALLREDUCE (1 << FISCHED_ALLREDUCE)
#define GATHER_SCATTER (1 << FISCHED_GATHER | 1 << FISCHED_SCATTER)
#define ALLGATHERS (1 << FISCHED_ALLGATHER | 1 << FISCHED_ALLGATHERV)
#define ALLTOALL (1 << FISCHED_ALLTOALL)
#define ALLTOALLV (1 << FISCHED_ALLTOALLV)
#define REDUCE_SCATTERS (1 << FISCHED_REDUCE_SCATTER_BLOCK | 1 << FISCHED_REDUCE_SCATTER)
#define SCANS (1 << FISCHED_SCAN | 1 << FISCHED_EXSCAN)

#define NETWORK COLL_NETWORK
#define CROWDED COLL_CROWDED
#define HOSTS COLL_SHARED_HOSTS
#define BLOCKS COLL_HOST_BLOCKS
#define NARROW COLL_NARROW_HOSTS
/* A trait of the call: its op costs far more than a copy, and cannot work as data arrives. */
#define USER_OP (1U << 31)

/*
 * The first row wins whose traits the group has, whose limits hold, and whose
 * algorithm keeps the order that the op needs.  Bytes are those of the vector,
 * or of the mean block if the collective has blocks.  A kind that no row fits
 * gets its first algorithm.
 */
static const struct choice {
	uint32_t kinds;
	uint32_t traits;
	uint64_t max_ranks;
	uint64_t max_bytes;
	const char *algorithm;
} choices[] = {
	/* clang-format off */
	{ BARRIER,		HOSTS,		ANY,	ANY,		"two_level" },
	{ BARRIER,		0,		2,	ANY,		"dissemination" },
	{ BARRIER,		CROWDED,	1024,	ANY,		"linear" },
	{ BARRIER,		0,		4,	ANY,		"direct" },
	{ BARRIER,		0,		ANY,	ANY,		"dissemination" },

	{ BCAST,		HOSTS,		ANY,	ANY,		"two_level" },
	{ BCAST,		0,		2,	ANY,		"linear" },
	{ BCAST,		CROWDED,	1024,	ANY,		"linear" },
	{ BCAST,		0,		ANY,	4 * KIB,	"knomial" },
	{ BCAST,		0,		ANY,	128 * KIB,	"binomial" },
	{ BCAST,		0,		8,	ANY,		"pipeline" },
	{ BCAST,		0,		ANY,	ANY,		"scatter_allgather" },

	{ REDUCE,		HOSTS,		ANY,	ANY,		"two_level" },
	{ REDUCE,		0,		2,	ANY,		"linear" },
	{ REDUCE,		CROWDED,	1024,	ANY,		"linear" },
	{ REDUCE,		0,		ANY,	4 * KIB,	"knomial" },
	{ REDUCE,		0,		ANY,	128 * KIB,	"binomial" },
	{ REDUCE,		0,		8,	ANY,		"pipeline" },
	{ REDUCE,		0,		ANY,	ANY,		"rabenseifner" },

	{ ALLREDUCE,		HOSTS,		ANY,	64 * KIB,	"two_level" },
	{ ALLREDUCE,		HOSTS,		ANY,	ANY,		"two_level_sliced" },
	{ ALLREDUCE,		USER_OP,	2,	8 * KIB,	"recursive_doubling" },
	{ ALLREDUCE,		USER_OP | NETWORK, 2,	64 * KIB,	"recursive_doubling" },
	{ ALLREDUCE,		USER_OP,	2,	ANY,		"direct" },
	{ ALLREDUCE,		0,		2,	128 * KIB,	"recursive_doubling" },
	{ ALLREDUCE,		NETWORK,	2,	ANY,		"rabenseifner" },
	{ ALLREDUCE,		0,		2,	ANY,		"recursive_doubling" },
	{ ALLREDUCE,		CROWDED,	1024,	128 * KIB,	"linear" },
	{ ALLREDUCE,		CROWDED,	1024,	ANY,		"rabenseifner" },
	{ ALLREDUCE,		0,		3,	4 * KIB,	"flat" },
	{ ALLREDUCE,		NETWORK,	ANY,	64 * KIB,	"recursive_doubling" },
	{ ALLREDUCE,		0,		ANY,	8 * KIB,	"recursive_doubling" },
	{ ALLREDUCE,		0,		8,	ANY,		"direct" },
	{ ALLREDUCE,		0,		ANY,	1024 * KIB,	"rabenseifner" },
	{ ALLREDUCE,		0,		64,	ANY,		"ring" },
	{ ALLREDUCE,		0,		ANY,	ANY,		"rabenseifner" },

	{ GATHER_SCATTER,	HOSTS | BLOCKS,	ANY,	4 * KIB,	"two_level" },
	{ GATHER_SCATTER,	HOSTS,		1024,	4 * KIB,	"two_level" },
	{ GATHER_SCATTER,	0,		16,	ANY,		"linear" },
	{ GATHER_SCATTER,	CROWDED,	1024,	ANY,		"linear" },
	{ GATHER_SCATTER,	0,		ANY,	4 * KIB,	"knomial" },
	{ GATHER_SCATTER,	0,		1024,	ANY,		"linear" },
	{ GATHER_SCATTER,	0,		ANY,	ANY,		"knomial" },

	{ ALLGATHERS,		HOSTS | BLOCKS,	ANY,	32 * KIB,	"two_level" },
	{ ALLGATHERS,		HOSTS,		1024,	32 * KIB,	"two_level" },
	{ ALLGATHERS,		0,		3,	ANY,		"direct" },
	{ ALLGATHERS,		CROWDED,	1024,	4 * KIB,	"linear" },
	{ ALLGATHERS,		CROWDED,	1024,	ANY,		"direct" },
	{ ALLGATHERS,		NETWORK,	ANY,	32 * KIB,	"bruck" },
	{ ALLGATHERS,		0,		8,	ANY,		"direct" },
	{ ALLGATHERS,		0,		ANY,	32 * KIB,	"bruck" },
	{ ALLGATHERS,		0,		64,	ANY,		"ring" },
	{ ALLGATHERS,		0,		ANY,	ANY,		"bruck" },

	{ ALLTOALL,		HOSTS | NARROW,	4096,	1 * KIB,	"two_level" },
	{ ALLTOALL,		0,		8,	ANY,		"direct" },
	{ ALLTOALL,		CROWDED,	1024,	ANY,		"direct" },
	{ ALLTOALL,		NETWORK,	ANY,	512,		"bruck" },
	{ ALLTOALL,		0,		256,	32 * KIB,	"direct" },
	{ ALLTOALL,		0,		ANY,	512,		"bruck" },
	{ ALLTOALL,		0,		ANY,	ANY,		"pairwise" },

	{ ALLTOALLV,		0,		256,	ANY,		"direct" },
	{ ALLTOALLV,		0,		ANY,	ANY,		"pairwise" },

	{ REDUCE_SCATTERS,	HOSTS,		4096,	1 * KIB,	"two_level" },
	{ REDUCE_SCATTERS,	0,		3,	ANY,		"direct" },
	{ REDUCE_SCATTERS,	CROWDED,	1024,	4 * KIB,	"linear" },
	{ REDUCE_SCATTERS,	CROWDED,	1024,	ANY,		"direct" },
	{ REDUCE_SCATTERS,	NETWORK,	ANY,	32 * KIB,	"recursive_halving" },
	{ REDUCE_SCATTERS,	0,		8,	ANY,		"direct" },
	{ REDUCE_SCATTERS,	0,		ANY,	32 * KIB,	"recursive_halving" },
	{ REDUCE_SCATTERS,	0,		ANY,	1 * KIB,	"knomial" },
	{ REDUCE_SCATTERS,	0,		64,	ANY,		"ring" },
	{ REDUCE_SCATTERS,	0,		64,	ANY,		"direct" },
	{ REDUCE_SCATTERS,	0,		ANY,	ANY,		"recursive_halving" },
	{ REDUCE_SCATTERS,	0,		ANY,	ANY,		"binomial" },

	{ SCANS,		0,		2,	ANY,		"recursive_doubling" },
	{ SCANS,		CROWDED,	1024,	ANY,		"pipeline" },
	{ SCANS,		0,		ANY,	256 * KIB,	"recursive_doubling" },
	{ SCANS,		0,		32,	ANY,		"pipeline" },
	{ SCANS,		0,		ANY,	ANY,		"recursive_doubling" },
	/* clang-format on */
};

static void limit_len(const struct coll_call *call, uint64_t least, uint64_t most)
{
	struct coll_builder *b = call->b;

	/* A level of a two-level algorithm may have a length of its own. */
	if (call->len == b->len)
		coll_limit_len(b, least, most);
	else
		coll_limit_len(b, b->len, b->len);
}

const struct coll_algorithm *coll_choose(enum fisched_coll_kind kind, const struct coll_call *call)
{
	uint32_t traits =
		call->group.traits | (call->b->coll->flags & FISCHED_COLL_USER_OP ? USER_OP : 0);

	for (const struct choice *row = choices; row < choices + countof(choices); row++) {
		const struct coll_algorithm *algorithm;

		if (!(row->kinds & 1U << kind) || (row->traits & ~traits) ||
		    call->group.size > row->max_ranks)
			continue;
		if (call->len > row->max_bytes) {
			limit_len(call, row->max_bytes + 1, ANY);
			continue;
		}
		limit_len(call, 0, row->max_bytes);
		algorithm = coll_find(kind, row->algorithm);
		if (coll_keeps_order(algorithm, call))
			return algorithm;
	}
	return coll_find(kind, fisched_coll_algorithm(kind, 0));
}
