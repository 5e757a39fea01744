/* A collective is recorded as the messages of the algorithm that libfisched chooses for it. */
#include "util/lib/graph/graph.h"
#include "util/mpi/record/requests.h"
#include "util/mpi/runtime/neighbors.h"

/* The send or the receive arguments, as far as they give lengths. */
struct lengths {
	const void *buf;
	int64_t count;
	const void *counts;
	MPI_Datatype type;
	const MPI_Datatype *types;
};

struct arguments {
	const struct handling *h;
	struct lengths send, recv;
	int root;
	MPI_Comm comm;
};

static void read_side(const struct handling *h, int *at, enum spread spread, struct lengths *side)
{
	side->buf = ARG(h, void *, (*at)++);
	if (spread < PACKED_BLOCKS)
		side->count = count_at(h, (*at)++);
	else
		side->counts = ARG(h, void *, (*at)++);
	*at += spread >= PLACED_BLOCKS;
	if (spread == TYPED_BLOCKS)
		side->types = ARG(h, MPI_Datatype *, (*at)++);
	else
		side->type = ARG(h, MPI_Datatype, (*at)++);
}

static struct arguments read_arguments(const struct handling *h, const struct shape *shape)
{
	struct arguments args = { .h = h };
	int at = 0;

	if (shape->flags & REDUCES) {
		at++;
		read_side(h, &at, shape->send, &args.recv);
		args.send = args.recv;
		at++;
	} else if (shape->recv) {
		if (shape->send)
			read_side(h, &at, shape->send, &args.send);
		read_side(h, &at, shape->recv, &args.recv);
	}
	args.root = shape->flags & ROOTED ? ARG(h, int, at++) : 0;
	args.comm = ARG(h, MPI_Comm, at);
	return args;
}

static uint64_t length_of(const struct arguments *args, const struct lengths *side, uint32_t block)
{
	int64_t count = !side->counts	 ? side->count :
			args->h->is_wide ? ((const MPI_Count *)side->counts)[block] :
					   ((const int *)side->counts)[block];
	struct buffer buffer = { 0 };

	if (count > 0)
		buffer_describe(&buffer, NULL, count,
				side->types ? side->types[block] : side->type);
	return buffer.count * buffer.size;
}

static void lay_out(const struct arguments *args, const struct lengths *side, uint32_t count,
		    struct fisched_block *blocks)
{
	for (uint32_t i = 0; i < count; i++)
		blocks[i] = (struct fisched_block){
			i ? blocks[i - 1].offset + (int64_t)blocks[i - 1].len : 0,
			length_of(args, side, i)
		};
}

/* Keeps those that exist, and returns their number. */
static uint32_t size_neighbors(const struct arguments *args, const struct lengths *side,
			       struct fisched_neighbor *neighbors, uint32_t count)
{
	uint32_t kept = 0;
	int64_t offset = 0;

	for (uint32_t i = 0; i < count; i++) {
		if (neighbors[i].rank == PLAN_NO_RANK)
			continue;
		neighbors[kept] = neighbors[i];
		neighbors[kept].block = (struct fisched_block){ offset, length_of(args, side, i) };
		offset += (int64_t)neighbors[kept++].block.len;
	}
	return kept;
}

static void build_on_neighbors(const struct arguments *args, struct request *request)
{
	struct fisched_coll coll = { .kind = FISCHED_NEIGHBOR };
	struct topology *all;

	if (neighbors_learn(args->comm, &all))
		return;
	coll.sources = all->sources;
	coll.destinations = all->destinations;
	coll.num_sources = size_neighbors(args, &args->recv, all->sources, all->num_sources);
	coll.num_destinations =
		size_neighbors(args, &args->send, all->destinations, all->num_destinations);
	fisched_coll_build(request->comm->layout, request->comm->rank, &coll, NULL,
			   &request->graph);
	free(all);
}

/* Over bytes, and never in place: the messages are the same. */
static void build(const struct arguments *args, const struct shape *shape, struct request *request)
{
	const struct recorded_comm *comm = request->comm;
	bool sends = shape->flags & (args->root == comm->rank ? ROOT_SENDS : ROOT_RECEIVES);
	const struct lengths *side = sends ? &args->send : &args->recv;
	struct fisched_coll coll = { .kind = shape->kind,
				     .root = args->root,
				     .datatype = FI_UINT8,
				     .op = FI_SUM,
				     .len = length_of(args, side, comm->rank) };
	struct fisched_block *blocks =
		side->counts ? recorder_alloc(2 * sizeof(*blocks) * comm->size) : NULL;

	if (blocks)
		lay_out(args, side, comm->size, blocks);
	coll.in_blocks = coll.out_blocks = blocks;
	if (blocks && coll.kind == FISCHED_ALLTOALLV && args->send.buf != MPI_IN_PLACE) {
		coll.in_blocks = blocks + comm->size;
		lay_out(args, &args->send, comm->size, blocks + comm->size);
		blocks[comm->rank].len = blocks[comm->size + comm->rank].len = 0;
	}
	fisched_coll_build(comm->layout, comm->rank, &coll, NULL, &request->graph);
	free(blocks);
}

static bool has_layout(struct recorded_comm *comm)
{
	uint32_t *hosts = comm->layout ? NULL : recorder_alloc(comm->size * sizeof(*hosts));

	for (int i = 0; hosts && i < comm->size; i++)
		hosts[i] = comm->members[i] / (recorder.per_host ? recorder.per_host : 1);
	if (hosts)
		fisched_layout_create(comm->size, hosts, 0, &comm->layout);
	free(hosts);
	return comm->layout;
}

static void add_edge(uint64_t before, uint64_t after, bool is_on_start)
{
	events_add(&(struct event){
		.kind = EVENT_EDGE, .is_on_start = is_on_start, .before = before, .after = after });
}

static void add_operation(const struct request *request, const struct fisched_op *op)
{
	struct event event = { .kind = EVENT_CALC, .is_apart = true };

	if (op->kind == FISCHED_SEND || op->kind == FISCHED_RECV)
		event = (struct event){ .kind = op->kind == FISCHED_SEND ? EVENT_SEND : EVENT_RECV,
					.is_apart = true,
					.site = request->site,
					.peer = request->comm->members[op->peer],
					.tag = (uint32_t)op->tag,
					.comm = request->comm->id,
					.len = op->len,
					.call = request->call,
					.turn = request->starts };
	events_add(&event);
}

enum {
	HAS_PREDECESSOR = 1 << 0,
	IS_AWAITED = 1 << 1,
};

/* The operations lie between the program's last calc and a join, which stands for the request. */
static void add_graph(struct request *request, uint8_t *marks)
{
	const struct fisched_graph *graph = request->graph;
	uint64_t calc, first;

	recorder_add_calc(true);
	calc = events_count_operations();
	first = calc + 1;
	for (uint32_t i = 0; i < graph->num_ops; i++)
		add_operation(request, &graph->ops[i]);
	request->filed = events_add(&(struct event){ .kind = EVENT_CALC, .is_apart = true });
	for (uint32_t i = 0; i < graph->num_edges; i++) {
		const struct fi_sched_edge *edge = &graph->edges[i];
		bool is_on_start = edge->flags & FI_SCHED_EDGE_STARTED;

		add_edge(first + edge->before, first + edge->after, is_on_start);
		marks[edge->after] |= HAS_PREDECESSOR;
		marks[edge->before] |= is_on_start ? 0 : IS_AWAITED;
	}
	for (uint32_t i = 0; i < graph->num_ops; i++) {
		if (!(marks[i] & HAS_PREDECESSOR))
			add_edge(calc, first + i, false);
		if (!(marks[i] & IS_AWAITED))
			add_edge(first + i, request->filed.label, false);
	}
}

void collective_start(struct request *request)
{
	uint32_t count = recorder.phase == DURING ? request->graph->num_ops : 0;
	uint8_t *marks = count ? recorder_alloc(count) : NULL;

	if (marks)
		add_graph(request, marks);
	free(marks);
	request->starts++;
}

int handle_collective(const struct handling *h)
{
	const struct shape *shape = &shapes[h->variant];
	struct arguments args = read_arguments(h, shape);
	struct request request = { 0 };

	if (recorder.phase == AFTER || !(request.comm = comm_of(args.comm)))
		return recorder_invoke(h);
	if (request.comm->is_inter || request.comm->has_strangers) {
		recorder_omit(OMITS_COLLECTIVES);
		return recorder_invoke(h);
	}
	recorder_stop_clock();
	request.call = ++request.comm->calls;
	if ((recorder.phase != DURING && h->form != PERSISTENT) || !has_layout(request.comm))
		return recorder_invoke(h);
	if (shape->kind == FISCHED_NEIGHBOR)
		build_on_neighbors(&args, &request);
	else
		build(&args, shape, &request);
	if (!request.graph) {
		recorder_omit(OMITS_TRANSFERS);
		return recorder_invoke(h);
	}
	request.comm->refs++;
	request.site = site_of(h->call);
	if (h->form != PERSISTENT)
		request_start(&request);
	return request_carry_out(h, &request);
}
