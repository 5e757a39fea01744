/* What graphs look like and which algorithm they come from, up to a million ranks. */
#include <criterion/criterion.h>

#include <fisched/coll.h>

#include "fabtests/common/basics.h"
#include "util/lib/base/array.h"
#include "util/lib/coll/test/model.h"
#include "util/lib/graph/graph.h"

#define MILLION (1U << 20)

TestSuite(shape, .timeout = 120);

/* hosts_of is the number of consecutive ranks on a host. */
static struct fisched_layout *layout_of(uint32_t size, uint32_t hosts_of, uint32_t flags)
{
	uint32_t *hosts = calloc(size, sizeof(*hosts));
	struct fisched_layout *layout;

	cr_assert(hosts);
	for (uint32_t rank = 0; rank < size; rank++)
		hosts[rank] = rank / hosts_of;
	cr_assert_eq(fisched_layout_create(size, hosts, flags, &layout), 0);
	free(hosts);
	return layout;
}

static struct fisched_coll sum_of(enum fisched_coll_kind kind, uint64_t len)
{
	return (struct fisched_coll){
		.kind = kind, .datatype = FI_DOUBLE, .op = FI_SUM, .len = len
	};
}

/* The graph's counts, with no arrays. */
static struct fisched_graph counts_of(const struct fisched_layout *layout, uint32_t rank,
				      const struct fisched_coll *coll, const char *algorithm)
{
	struct fisched_graph *graph, counts;

	cr_assert_eq(fisched_coll_build(layout, rank, coll, algorithm, &graph), 0);
	counts = (struct fisched_graph){ .num_ops = graph->num_ops,
					 .num_edges = graph->num_edges,
					 .num_buffers = graph->num_buffers };
	fisched_graph_free(graph);
	return counts;
}

Test(shape, two_ranks_need_no_edge_and_no_scratch)
{
	static const struct {
		enum fisched_coll_kind kind;
		uint32_t ops;
	} cases[] = {
		{ FISCHED_BARRIER, 2 },	  { FISCHED_BCAST, 1 },
		{ FISCHED_ALLREDUCE, 2 }, { FISCHED_REDUCE_TO_ROOT, 1 },
		{ FISCHED_ALLGATHER, 3 }, { FISCHED_REDUCE_SCATTER_BLOCK, 2 },
		{ FISCHED_ALLTOALL, 3 },  { FISCHED_EXSCAN, 1 },
	};
	struct fisched_layout *layout = layout_of(2, 2, 0);

	for (size_t i = 0; i < 2 * countof(cases); i++) {
		struct fisched_coll coll = sum_of(cases[i / 2].kind, 8);
		struct fisched_graph counts = counts_of(layout, i % 2, &coll, NULL);

		cr_assert(counts.num_ops == cases[i / 2].ops && !counts.num_edges &&
				  counts.num_buffers == FISCHED_OUTPUT,
			  "%s", fisched_coll_name(coll.kind));
	}
	fisched_layout_free(layout);
}

Test(shape, nothing_to_move_is_an_empty_graph)
{
	static const struct fisched_block blocks[7];
	struct fisched_layout *layout = layout_of(7, 3, 0);
	struct fisched_coll coll = { .flags = FISCHED_COLL_USER_OP, /* on elements of no size */
				     .in_blocks = blocks,
				     .out_blocks = blocks };
	const char *name;

	/* A rank that forwards padded blocks cannot know that all are empty. */
	for (coll.kind = FISCHED_BCAST; fisched_coll_name(coll.kind); coll.kind++)
		for (uint32_t i = 0; (name = fisched_coll_algorithm(coll.kind, i)); i++)
			cr_assert_eq(counts_of(layout, 3, &coll, name).num_ops != 0,
				     model_is_padded(coll.kind, name));
	fisched_layout_free(layout);
}

Test(shape, edges_stay_linear_when_many_send_what_many_brought)
{
	struct fisched_layout *layout = layout_of(1000, 1000, 0);
	struct fisched_coll coll = sum_of(FISCHED_ALLGATHER, 8);

	cr_assert_leq(counts_of(layout, 0, &coll, "linear").num_edges, 2 * 1000);
	fisched_layout_free(layout);
}

/* Alltoall is left out, whose every block is an operation, and the kinds that take tables. */
static void check_logarithmic(const struct fisched_layout *layout, uint32_t flags)
{
	static const enum fisched_coll_kind kinds[] = {
		FISCHED_BARRIER,	FISCHED_BCAST,
		FISCHED_REDUCE_TO_ROOT, FISCHED_ALLREDUCE,
		FISCHED_GATHER,		FISCHED_SCATTER,
		FISCHED_ALLGATHER,	FISCHED_REDUCE_SCATTER_BLOCK,
		FISCHED_SCAN,		FISCHED_EXSCAN,
	};

	for (size_t i = 0; i < countof(kinds); i++) {
		for (uint64_t len = 8; len < UINT64_C(1) << 40; len <<= 12) {
			struct fisched_coll coll = sum_of(kinds[i], len);

			coll.flags = flags;
			coll.element = 8;
			cr_assert_leq(counts_of(layout, 0, &coll, NULL).num_ops, 256,
				      "%s of %zu bytes", fisched_coll_name(kinds[i]), (size_t)len);
		}
	}
}

Test(shape, a_million_ranks_take_few_operations)
{
	static const uint32_t hosts_of[] = { 24, 1, MILLION / 2 };

	for (size_t i = 0; i < (test_is_quick() ? 1 : countof(hosts_of)); i++) {
		struct fisched_layout *layout = layout_of(MILLION, hosts_of[i], 0);

		check_logarithmic(layout, 0);
		check_logarithmic(layout, FISCHED_COLL_USER_OP | FISCHED_COLL_ORDERED);
		fisched_layout_free(layout);
	}
}

/* A misspelt name in the table of choices would show here, or a kind with no ordered row. */
static void check_choices(const struct fisched_layout *layout, struct fisched_block *blocks,
			  uint32_t size)
{
	for (uint64_t len = 8; len < 1 << 26; len *= 8) {
		for (uint32_t i = 0; i < size; i++)
			blocks[i].len = len;
		for (enum fisched_coll_kind kind = 0; fisched_coll_name(kind); kind++) {
			struct fisched_coll coll = sum_of(kind, len);
			const char *name;

			coll.out_blocks = blocks;
			name = fisched_coll_choose(layout, &coll);
			coll.flags = FISCHED_COLL_IN_PLACE;
			if (!name || name != fisched_coll_choose(layout, &coll))
				cr_assert_fail("%s on %u ranks", fisched_coll_name(kind), size);
			coll.flags = FISCHED_COLL_ORDERED;
			if (!fisched_coll_choose(layout, &coll))
				cr_assert_fail("%s on %u ranks", fisched_coll_name(kind), size);
		}
	}
}

Test(shape, there_is_always_a_choice_and_in_place_does_not_change_it)
{
	static const uint32_t sizes[] = { 1, 2, 3, 4, 8, 16, 32, 64, 256, 1024, 1025 };
	static struct fisched_block blocks[1025];

	for (size_t i = 0; i < countof(sizes); i++) {
		for (uint32_t flags = 0; flags < 4; flags++) {
			for (uint32_t hosts_of = 1; hosts_of < 10000; hosts_of *= 7) {
				struct fisched_layout *layout =
					layout_of(sizes[i], hosts_of, flags);

				check_choices(layout, blocks, sizes[i]);
				fisched_layout_free(layout);
			}
		}
	}
}

static bool are_in_proportion(const struct fisched_graph *a, uint64_t a_len,
			      const struct fisched_graph *b, uint64_t b_len)
{
	if (a->num_ops != b->num_ops || a->num_edges != b->num_edges ||
	    (a->num_edges && memcmp(a->edges, b->edges, a->num_edges * sizeof(*a->edges)) != 0))
		return false;
	for (const struct fisched_op *x = a->ops, *y = b->ops; x < a->ops + a->num_ops; x++, y++) {
		const struct fisched_place from[] = { x->dst, x->src, x->left };
		const struct fisched_place to[] = { y->dst, y->src, y->left };

		if (x->kind != y->kind || x->flags != y->flags || x->peer != y->peer ||
		    x->tag != y->tag || x->len % a_len || x->len / a_len * b_len != y->len)
			return false;
		for (size_t i = 0; i < countof(from); i++)
			if (from[i].buffer != to[i].buffer || from[i].offset % (int64_t)a_len ||
			    from[i].offset / (int64_t)a_len * (int64_t)b_len != to[i].offset)
				return false;
	}
	return true;
}

/* Returns whether the graph claims any other length. */
static bool check_range(const struct fisched_layout *layout, uint32_t rank,
			struct fisched_coll coll)
{
	struct fisched_graph *graph, *other;
	uint64_t len = coll.len, ends[2];
	bool scales;

	cr_assert_eq(fisched_coll_build(layout, rank, &coll, NULL, &graph), 0);
	scales = graph->least_len < graph->most_len;
	ends[0] = graph->least_len ? (graph->least_len + 7) & -8 : 8;
	ends[1] = (graph->most_len < 1 << 30 ? graph->most_len : 1 << 30) & -8;
	for (size_t i = 0; scales && i < countof(ends); i++) {
		coll.len = ends[i];
		cr_assert_eq(fisched_coll_build(layout, rank, &coll, NULL, &other), 0);
		if (!are_in_proportion(graph, len, other, coll.len))
			cr_assert_fail("%s on rank %u, from %lu bytes to %lu",
				       fisched_coll_name(coll.kind), rank, len, coll.len);
		fisched_graph_free(other);
	}
	fisched_graph_free(graph);
	return scales;
}

/* A rank that reuses a plan must send what a peer expects that has built a new one. */
Test(shape, a_graph_is_the_same_throughout_its_range_of_lengths)
{
	static const enum fisched_coll_kind kinds[] = {
		FISCHED_BCAST,	   FISCHED_REDUCE_TO_ROOT,
		FISCHED_ALLREDUCE, FISCHED_GATHER,
		FISCHED_SCATTER,   FISCHED_ALLGATHER,
		FISCHED_ALLTOALL,  FISCHED_SCAN,
		FISCHED_EXSCAN,	   FISCHED_REDUCE_SCATTER_BLOCK,
	};
	static const uint32_t flags[] = { 0, FISCHED_COLL_IN_PLACE, FISCHED_COLL_USER_OP,
					  FISCHED_COLL_USER_OP | FISCHED_COLL_ORDERED };
	int trials = test_is_quick() ? 2000 : 40000, scaling = 0;
	uint64_t random = 1;

	for (int trial = 0; trial < trials; trial++) {
		uint32_t size = 1 + test_draw(&random, trial % 2 ? 9 : 80);
		uint32_t hosts_of = 1 + test_draw(&random, size);
		struct fisched_layout *layout = layout_of(size, hosts_of, test_draw(&random, 4));
		struct fisched_coll coll = sum_of(kinds[test_draw(&random, countof(kinds))], 8);

		coll.len *= 1 + test_draw(&random, 1U << test_draw(&random, 18));
		coll.root = test_draw(&random, size);
		coll.flags = flags[test_draw(&random, countof(flags))];
		coll.element = 8;
		scaling += check_range(layout, test_draw(&random, size), coll);
		fisched_layout_free(layout);
	}
	cr_assert_gt(scaling, trials / 2);
}

/* Counts the messages that leave a host, that leave a node within it, and that leave a cache. */
static void count_crossings(const struct fisched_location *locations, uint32_t size,
			    const struct fisched_coll *coll, const char *algorithm,
			    uint32_t counts[3])
{
	struct fisched_layout *layout;

	cr_assert_eq(fisched_layout_locate(size, locations, 0, &layout), 0);
	for (uint32_t rank = 0; rank < size; rank++) {
		struct fisched_graph *graph;

		cr_assert_eq(fisched_coll_build(layout, rank, coll, algorithm, &graph), 0);
		for (const struct fisched_op *op = graph->ops; op < graph->ops + graph->num_ops;
		     op++) {
			struct fisched_location from = locations[rank], to = locations[op->peer];

			if (op->kind == FISCHED_SEND && memcmp(&from, &to, sizeof(to)) != 0)
				counts[from.host != to.host ? 0 : from.node != to.node ? 1 : 2]++;
		}
		fisched_graph_free(graph);
	}
	fisched_layout_free(layout);
}

Test(shape, few_messages_cross_the_network)
{
	static const uint32_t hosts[] = { 9, 4, 9, 4, 4, 7, 9, 7 };
	static const uint32_t crossings[][2] = {
		{ FISCHED_BCAST, 2 },	 { FISCHED_GATHER, 2 },
		{ FISCHED_SCATTER, 2 },	 { FISCHED_REDUCE_SCATTER_BLOCK, 6 },
		{ FISCHED_ALLTOALL, 6 }, { FISCHED_GATHERV, 2 },
		{ FISCHED_SCATTERV, 2 }, { FISCHED_ALLTOALLV, 6 },
	};
	struct fisched_location locations[countof(hosts)];
	struct fisched_block blocks[countof(hosts)];

	for (uint32_t rank = 0; rank < countof(hosts); rank++) {
		locations[rank] = (struct fisched_location){ .host = hosts[rank] };
		blocks[rank] = (struct fisched_block){ 8L * rank, 8 };
	}
	for (size_t i = 0; i < countof(crossings); i++) {
		struct fisched_coll coll = sum_of(crossings[i][0], 8);
		uint32_t counts[3] = { 0 };

		coll.root = 3;
		coll.in_blocks = coll.out_blocks = blocks;
		count_crossings(locations, countof(hosts), &coll,
				model_is_padded(coll.kind, "two_level") ? "two_level" : NULL,
				counts);
		cr_assert_eq(counts[0], crossings[i][1], "%s", fisched_coll_name(coll.kind));
	}
}

/* On 2 hosts of 2 nodes of 4 caches of 8 ranks, which are dealt out to the nodes in turn. */
Test(shape, a_barrier_enters_and_leaves_each_node_and_cache_once)
{
	struct fisched_location locations[128];
	uint32_t counts[3] = { 0 };

	for (uint32_t rank = 0; rank < countof(locations); rank++)
		locations[rank] = (struct fisched_location){ rank / 64, rank % 2, rank % 64 / 16 };
	count_crossings(locations, countof(locations),
			&(struct fisched_coll){ .kind = FISCHED_BARRIER }, "two_level", counts);
	cr_assert_arr_eq(counts, ((uint32_t[]){ 2, 2 * 2, 2 * 4 * 3 }), sizeof(counts));
}
