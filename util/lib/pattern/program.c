/*
 * Both ranks of a route cut it into the same messages, from the lengths alone.  All small
 * blocks share one message, and each large one is a message or a read of its own.
 */
#include "util/lib/pattern/program.h"

#include "util/lib/base/strided.h"

/* From here on, two more copies cost more than one more message. */
#define LARGE_BLOCK ((size_t)16 * 1024)

enum {
	TAG_READY,
	TAG_READ,
	TAG_DATA
};

/* The state of one route's compilation. */
struct cutter {
	struct program *program;
	struct fisched_graph *graph;
	uint32_t peer;
	enum side side;
	uint64_t tag;
	struct block_list small;
};

static void flush(struct cutter *cutter)
{
	struct fisched_op op = { .kind = cutter->side == FROM ? FISCHED_SEND : FISCHED_RECV,
				 .peer = cutter->peer,
				 .tag = cutter->tag++ };

	graph_transfer_layout(cutter->graph, op, cutter->small.items, cutter->small.count);
	cutter->program->sends += cutter->side == FROM;
}

static void add_small(struct cutter *cutter, const struct blocks *blocks)
{
	if (!array_append(&cutter->small,
			  (struct fi_sched_blocks){ .offset = (intptr_t)blocks->at,
						    .len = blocks->len,
						    .count = blocks->count,
						    .stride = (ptrdiff_t)blocks->stride }))
		cutter->graph->error = -FI_ENOMEM;
}

static void add_large(struct cutter *cutter, const struct blocks *blocks)
{
	for (size_t i = 0; i < blocks->count && !cutter->graph->error; i++) {
		char *at = blocks->at + i * blocks->stride;

		if (cutter->side == FROM)
			graph_send(cutter->graph, cutter->peer, cutter->tag++, at, blocks->len);
		else
			graph_recv(cutter->graph, cutter->peer, cutter->tag++, at, blocks->len);
		cutter->program->sends += cutter->side == FROM;
	}
}

/* The source says that its data is ready, and the reader that it has been read. */
static void add_reads(struct cutter *cutter, const struct route *route)
{
	struct fisched_graph *graph = cutter->graph;
	uint32_t ready, done;

	if (cutter->side == FROM) {
		graph_send(graph, cutter->peer, TAG_READY, NULL, 0);
		graph_recv(graph, cutter->peer, TAG_READ, NULL, 0);
		return;
	}
	ready = graph_recv(graph, cutter->peer, TAG_READY, NULL, 0);
	done = graph_send(graph, cutter->peer, TAG_READ, NULL, 0);
	for (const struct move *move = route->moves; move < route->moves + route->count; move++) {
		for (size_t i = 0; move->read && i < move->mine.count; i++) {
			struct fi_rma_iov remote = { move->addr + i * move->piece.ends[FROM].stride,
						     move->mine.len, move->key };
			uint32_t read = graph_read(graph, cutter->peer,
						   move->mine.at + i * move->mine.stride, &remote);

			graph_edge(graph, graph_edge(graph, ready, read, 0), done, 0);
			cutter->program->reads++;
		}
	}
}

static void add_route(struct program *program, struct fisched_graph *graph,
		      const struct route *route)
{
	struct cutter cutter = { .program = program,
				 .graph = graph,
				 .peer = route->moves->peer,
				 .side = route->moves->side,
				 .tag = TAG_DATA };
	bool reads = false;

	for (const struct move *move = route->moves; move < route->moves + route->count; move++) {
		if (move->read)
			reads = true;
		else if (move->mine.len < LARGE_BLOCK)
			add_small(&cutter, &move->mine);
		else
			add_large(&cutter, &move->mine);
	}
	if (cutter.small.count)
		flush(&cutter);
	if (reads)
		add_reads(&cutter, route);
	array_free(&cutter.small);
}

int program_add_copies(struct program *program, struct member *member, const struct moves *moves)
{
	const struct move *sources = moves->items;

	/* This rank is the nearest to itself, so the sources of these copies lead the moves. */
	array_for_each (move, moves) {
		if (move->side == FROM || move->peer != member->group.rank)
			continue;
		if (!array_append(&program->copies,
				  (struct own_copy){ move->mine, sources++->mine }))
			return member_no_memory(member);
	}
	return 0;
}

void program_copy(const struct program *program)
{
	array_for_each (copy, &program->copies)
		strided_copy(copy->to.at, copy->to.stride, copy->from.at, copy->from.stride,
			     copy->to.len, copy->to.count);
}

int program_build(struct program *program, struct member *member, const struct moves *moves,
		  bool guarded, struct counter *counter)
{
	struct fisched_graph graph = { 0 };
	struct route route = { 0 };
	int ret;

	if (guarded)
		member_guard(member, &graph);
	while (!graph.error && moves_next_route(moves, &route)) {
		if (route.moves->peer != member->group.rank)
			add_route(program, &graph, &route);
	}
	ret = member_plan(member, &graph, counter, &program->plan);
	if (ret)
		return ret;
	program->sched = fisched_plan_sched(program->plan);
	return program_add_copies(program, member, moves);
}

void program_close(struct program *program)
{
	fisched_plan_close(program->plan);
	array_free(&program->copies);
	*program = (struct program){ 0 };
}
