/* Every algorithm of util/lib/coll is its collective: its dataflow is compared with the definition.
 */
#include "fabtests/common/basics.h"
#include "util/analysis/detect/found.h"
#include "util/analysis/detect/test/support.h"
#include "util/lib/base/array.h"

#define MAX_RANKS 1024
#define NEIGHBORS 3

TestSuite(prove, .timeout = 3600);

struct proof {
	enum fisched_coll_kind kind;
	const char *algorithm;
	uint32_t size, root;
	uint32_t hosts; /* how many; 0 for one rank on each */
	bool interleaved, nested, in_place, with_empty;
	int64_t len;
	struct fisched_block blocks[2][MAX_RANKS];
	struct fisched_neighbor neighbors[2][NEIGHBORS];
	struct fisched_job *job;
	struct found found;
	uint32_t next; /* of the results */
};

#define CLAIM(p, condition)                                                                       \
	do {                                                                                      \
		if (!(condition))                                                                 \
			cr_assert_fail("%s by %s, %u ranks on %u hosts, root %u, %sin place: %s", \
				       fisched_coll_name((p)->kind), (p)->algorithm, (p)->size,   \
				       (p)->hosts, (p)->root, (p)->in_place ? "" : "not ",        \
				       #condition);                                               \
	} while (0)

static bool is(const struct proof *p, enum fisched_coll_kind regular)
{
	return p->kind == regular || p->kind == regular + 1;
}

/* The bytes that go from one rank to another. */
static int64_t block_len(const struct proof *p, uint32_t from, uint32_t to)
{
	if (p->kind == FISCHED_GATHERV || p->kind == FISCHED_ALLGATHERV)
		to = 0;
	else if (p->kind == FISCHED_SCATTERV || p->kind == FISCHED_REDUCE_SCATTER)
		from = 0;
	else if (p->kind != FISCHED_ALLTOALLV)
		return p->len;
	return 8 * ((from + to) % 3 + !p->with_empty);
}

/* Blocks that vary lie 32 bytes apart, but for those of a reduce_scatter. */
static int64_t block_offset(const struct proof *p, uint32_t index)
{
	if (p->kind == FISCHED_REDUCE_SCATTER)
		return 8 * (3 * (index / 3) + (index % 3 == 2) + (p->with_empty ? 0 : index));
	return index * (block_len(p, 0, 0) == block_len(p, 1, 1) ? p->len : 32);
}

static struct fisched_coll describe(struct proof *p, uint32_t rank)
{
	for (uint32_t i = 0; i < p->size; i++) {
		p->blocks[0][i] = (struct fisched_block){ 32L * i, block_len(p, rank, i) };
		p->blocks[1][i] = (struct fisched_block){ 32L * i, block_len(p, i, rank) };
		if (p->kind == FISCHED_REDUCE_SCATTER)
			p->blocks[1][i].len = p->blocks[0][i].len;
	}
	for (uint32_t i = 0; i < NEIGHBORS; i++) {
		struct fisched_block block = { 2 * p->len * i, p->len };

		p->neighbors[0][i] =
			(struct fisched_neighbor){ (rank + i + 1) % p->size, i, block };
		p->neighbors[1][i] = p->neighbors[0][i];
		p->neighbors[1][i].rank = (rank + NEIGHBORS * p->size - i - 1) % p->size;
	}
	return (struct fisched_coll){
		.kind = p->kind,
		.flags = p->in_place ? FISCHED_COLL_IN_PLACE : 0,
		.root = p->root,
		.datatype = FI_INT64,
		.op = FI_SUM,
		.len = block_len(p, rank, rank),
		.in_blocks = p->blocks[0],
		.out_blocks = p->blocks[1],
		.destinations = p->neighbors[0],
		.sources = p->neighbors[1],
		.num_destinations = NEIGHBORS,
		.num_sources = NEIGHBORS,
	};
}

static void build(struct proof *p)
{
	struct fisched_layout *layout;
	struct fisched_location locations[MAX_RANKS];

	for (uint32_t rank = 0; p->hosts && rank < p->size; rank++)
		locations[rank] = (struct fisched_location){
			p->interleaved ? rank % p->hosts : rank * p->hosts / p->size,
			p->nested ? rank / 3 % 2 : 0, p->nested ? rank / 12 : 0
		};
	CLAIM(p, !fisched_layout_locate(p->size, p->hosts ? locations : NULL, 0, &layout));
	CLAIM(p, !job_create(p->size, &p->job));
	for (uint32_t rank = 0; rank < p->size; rank++) {
		struct fisched_coll coll = describe(p, rank);
		struct fisched_graph *graph;

		CLAIM(p, !fisched_coll_build(layout, rank, &coll, p->algorithm, &graph));
		CLAIM(p, job_add_graph(p->job, rank, graph) >= 0);
		fisched_graph_free(graph);
	}
	CLAIM(p, !job_seal(p->job));
	fisched_layout_free(layout);
}

static uint32_t output_of(const struct proof *p, uint32_t rank)
{
	return p->job->buffers[p->job->first_buffer[rank]].next;
}

/* Whether the rank passes its data in its output buffer. */
static bool starts_in_output(const struct proof *p, uint32_t rank)
{
	bool rooted = p->kind == FISCHED_REDUCE_TO_ROOT || is(p, FISCHED_GATHER);

	return p->kind == FISCHED_BCAST ||
	       (p->in_place && !is(p, FISCHED_SCATTER) && (!rooted || rank == p->root));
}

static struct value input_of(struct proof *p, uint32_t rank)
{
	uint32_t buffer =
		starts_in_output(p, rank) ? output_of(p, rank) : p->job->first_buffer[rank];

	return (struct value){ terms_input(&p->found.terms, rank, buffer), 0 };
}

/* The next result must be this, unless it is what the output held before. */
static void expect(struct proof *p, uint32_t rank, int64_t offset, struct value value,
		   int64_t position, int64_t len)
{
	const struct flow *flow = &p->found.flow;
	struct result want = { output_of(p, rank), value.term, offset, position, len }, got;

	if (!len ||
	    (offset == position && value.term == terms_input(&p->found.terms, rank, want.buffer)))
		return;
	CLAIM(p, p->next < flow->num_results);
	got = flow->results[p->next++];
	if (p->in_place && is(p, FISCHED_REDUCE_SCATTER_BLOCK) && got.len > len)
		got.len = len;
	CLAIM(p, !memcmp(&got, &want, sizeof(got)));
}

static void expect_moves(struct proof *p, uint32_t rank)
{
	if (p->kind == FISCHED_BCAST) {
		expect(p, rank, 0, input_of(p, p->root), 0, p->len);
	} else if (is(p, FISCHED_SCATTER)) {
		if (!p->in_place || rank != p->root)
			expect(p, rank, 0, input_of(p, p->root), block_offset(p, rank),
			       block_len(p, p->root, rank));
	} else if (p->kind == FISCHED_NEIGHBOR) {
		describe(p, rank);
		for (uint32_t i = 0; i < NEIGHBORS; i++)
			expect(p, rank, 2 * p->len * i, input_of(p, p->neighbors[1][i].rank),
			       2 * p->len * i, p->len);
	} else if (!is(p, FISCHED_GATHER) || rank == p->root) {
		for (uint32_t from = 0; from < p->size; from++) {
			int64_t position = starts_in_output(p, from) ? block_offset(p, from) : 0;

			expect(p, rank, block_offset(p, from), input_of(p, from),
			       is(p, FISCHED_ALLTOALL) ? block_offset(p, rank) : position,
			       block_len(p, from, rank));
		}
	}
}

static void expect_sums(struct proof *p)
{
	const struct fisched_op sum = { .op = FI_SUM, .datatype = FI_INT64 };
	const struct flow *flow = &p->found.flow;
	struct value prefix[MAX_RANKS] = { input_of(p, 0) };

	for (uint32_t rank = 1; rank < p->size; rank++)
		prefix[rank] = terms_reduce(&p->found.terms, &sum, prefix[rank - 1],
					    input_of(p, rank), 0, 8);
	for (uint32_t rank = 0; rank < p->size; rank++) {
		bool scatters = is(p, FISCHED_REDUCE_SCATTER_BLOCK);
		uint32_t last =
			is(p, FISCHED_SCAN) ? rank - (p->kind == FISCHED_EXSCAN) : p->size - 1;

		if (last < p->size && (p->kind != FISCHED_REDUCE_TO_ROOT || rank == p->root))
			expect(p, rank, 0, prefix[last], scatters ? block_offset(p, rank) : 0,
			       block_len(p, rank, rank));
		/* MPI leaves the rest of the vector undefined. */
		while (scatters && p->in_place && p->next < flow->num_results &&
		       flow->results[p->next].buffer == output_of(p, rank))
			p->next++;
	}
}

static bool is_detected(const struct proof *p)
{
	for (uint32_t i = 0; i < p->found.num_collectives; i++) {
		const struct collective *found = &p->found.collectives[i];

		if (found->kind == p->kind && (found->root == JOB_NONE || found->root == p->root) &&
		    terms_get(&p->found.terms, found->members).count == p->size)
			return true;
	}
	return false;
}

static void prove(struct proof *p)
{
	build(p);
	CLAIM(p, !found_init(&p->found, p->job, stderr));
	CLAIM(p, !p->found.flow.matching->needs_buffering);
	CLAIM(p, !p->found.flow.matching->num_ambiguous);

	p->next = 0;
	if (is(p, FISCHED_REDUCE_TO_ROOT) || is(p, FISCHED_REDUCE_SCATTER_BLOCK) ||
	    is(p, FISCHED_SCAN))
		expect_sums(p);
	else
		for (uint32_t rank = 0; rank < p->size && p->kind != FISCHED_BARRIER; rank++)
			expect_moves(p, rank);
	CLAIM(p, p->next == p->found.flow.num_results);

	/* On two ranks several collectives are the same, and an empty block leaves a rank out. */
	if (p->size > (p->kind == FISCHED_BARRIER ? 1 : 2) && p->kind != FISCHED_NEIGHBOR &&
	    !(p->with_empty && block_len(p, 0, 0) != block_len(p, 1, 1)))
		CLAIM(p, is_detected(p));
	found_free(&p->found);
	fisched_job_free(p->job);
}

/* The other arguments follow from the variant, so that all of them meet over many sizes. */
static void prove_variant(enum fisched_coll_kind kind, const char *algorithm, uint32_t size,
			  uint32_t variant)
{
	/* Fewer elements than ranks, an uneven split, and enough for a pipeline. */
	const int64_t elements[] = { 2L * size + 1, 2, 40000 };
	static struct proof p;

	p.kind = kind;
	p.algorithm = algorithm;
	p.size = size;
	p.root = variant * 7 % size;
	p.in_place = variant % 2 && kind != FISCHED_NEIGHBOR;
	p.len = 8 * elements[variant % 3];
	p.with_empty = variant % 5 == 4;
	p.hosts = strstr(algorithm, "two_level") ? 1 + variant % 7 + size / 100 : 0;
	p.interleaved = variant % 4 > 1;
	p.nested = variant % 8 > 3;
	prove(&p);
}

#define foreach_algorithm(kind, name)                              \
	for (uint32_t kind = 0; fisched_coll_name(kind); (kind)++) \
		for (uint32_t i_ = 0; ((name) = fisched_coll_algorithm(kind, i_)); i_++)

Test(prove, up_to_64_ranks)
{
	const char *name;

	foreach_algorithm (kind, name) {
		for (uint32_t size = 1; size <= (test_is_quick() ? 9U : 64U); size++) {
			prove_variant(kind, name, size, size);
			if (size <= 16)
				prove_variant(kind, name, size, size + 1);
		}
	}
}

/* Whether it has operations for each pair of ranks, or is otherwise slow to prove at this size. */
static bool is_quadratic(enum fisched_coll_kind kind, const char *name)
{
	if (kind == FISCHED_ALLGATHER && (test_is_quick() || !strcmp(name, "two_level")))
		return true;
	return (kind >= FISCHED_ALLGATHERV && kind <= FISCHED_ALLTOALLV) || !strcmp(name, "ring") ||
	       !strcmp(name, "flat") || (!strcmp(name, "direct") && kind != FISCHED_NEIGHBOR);
}

static void prove_large(bool quadratic)
{
	const char *name;

	foreach_algorithm (kind, name) {
		if (is_quadratic(kind, name) != quadratic)
			continue;
		prove_variant(kind, name, 1000, 3);
		if (!test_is_quick())
			prove_variant(kind, name, 1024, 6);
		if (quadratic)
			cr_log_info("proved %s by %s", fisched_coll_name(kind), name);
	}
}

Test(prove, at_1000_and_1024_ranks)
{
	prove_large(false);
}

/* The rest take minutes, so by default they get a size at which they take seconds. */
Test(prove, quadratic_algorithms_at_large_sizes)
{
	const char *name;

	if (test_is_set("FI_SCHED_TEST_FULL")) {
		prove_large(true);
		return;
	}
	foreach_algorithm (kind, name) {
		if (is_quadratic(kind, name))
			prove_variant(kind, name, test_is_quick() ? 33 : 257, 3);
	}
}
