/* Gives a graph memory and addresses, and sets it up as a schedule. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/lib/base/log.h"
#include "util/lib/plan/internal.h"

#define ALIGNMENT ((uint64_t)64)
/* About what a provider keeps for one command, and for one edge. */
#define COMMAND_BYTES 400
#define EDGE_BYTES 4
/* A collective's longer sends wait for their receives, which spares the provider a copy. */
#define LONGEST_EAGER_SEND ((uint64_t)256 * 1024)

/* The throw-away buffers of sends and receives that name none.  Their ids follow the graph's. */
enum spare {
	SOURCE,
	SINK,
	SPARES
};

/* No caller has this address, so in `given` it differs from whatever comes next. */
static const char not_given;

static uint64_t add_or_saturate(uint64_t a, uint64_t b)
{
	return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

/* All such transfers share their bytes, unless `apart`. */
static void use_spare(struct fisched_place *place, uint32_t id, struct fisched_buffer_info *spare,
		      uint64_t len, bool apart)
{
	if (place->buffer != FISCHED_NO_BUFFER)
		return;
	*place = (struct fisched_place){ id, apart ? spare->end : 0 };
	spare->end = MAX(spare->end, (int64_t)MIN((uint64_t)place->offset + len, INT64_MAX));
}

static int copy_steps(struct fisched_plan *plan, const struct fisched_graph *graph,
		      const struct fisched_plan_attr *attr, struct fisched_buffer_info *spares)
{
	uint32_t first_spare = graph->num_buffers + 1;

	for (uint32_t i = 0; i < graph->num_ops; i++) {
		struct plan_step *step = &plan->steps[i];
		struct fisched_op *op = &step->op;

		*step = (struct plan_step){ .plan = plan,
					    .peer = FI_ADDR_UNSPEC,
					    .op = graph->ops[i] };
		step->awaits_match = op->flags & GRAPH_OP_MATCH_COMPLETE ||
				     (i < graph->collective_ops && op->len > LONGEST_EAGER_SEND &&
				      !(attr->setup_flags & FI_SCHEDULE_REMOTE_READY));
		if (op->flags & FISCHED_OP_USER && !attr->reduce)
			return fisched_refuse(FI_EINVAL, "operation %u needs a reduce function", i);
		if (op->kind == FISCHED_SEND)
			use_spare(&op->src, first_spare + SOURCE, &spares[SOURCE], op->len, false);
		else if (op->kind == FISCHED_RECV)
			use_spare(&op->dst, first_spare + SINK, &spares[SINK], op->len,
				  attr->setup_flags & FI_SCHEDULE_RECV_DISJOINT);
		else if (op->kind != GRAPH_READ)
			continue;
		if (op->peer == FISCHED_ANY_RANK)
			continue;
		if (op->peer >= attr->num_ranks)
			return fisched_refuse(FI_EINVAL, "operation %u names rank %u of only %u", i,
					      op->peer, attr->num_ranks);
		step->peer = attr->addrs ? attr->addrs[op->peer] : op->peer;
	}
	return 0;
}

/* Lays all scratch out in one block, with offset 0 of each buffer on a boundary. */
static int allocate_scratch(struct fisched_plan *plan, const struct fisched_graph *graph,
			    const struct fisched_buffer_info *spares)
{
	uint32_t count = graph->num_buffers + SPARES;
	uint64_t size = 0, source_at = 0;

	for (uint32_t i = 0; i < count; i++) {
		const struct fisched_buffer_info *info = i < graph->num_buffers ?
								 &graph->buffers[i] :
								 &spares[i - graph->num_buffers];
		uint64_t begin = (uint64_t)info->begin & -ALIGNMENT;

		if (!(info->flags & FISCHED_BUFFER_SCRATCH))
			continue;
		if (info == &spares[SOURCE])
			source_at = size;
		plan->buffers[i + 1] = (struct plan_buffer){ .base = size - begin,
							     .has_base = true,
							     .is_fixed = true };
		size = add_or_saturate(size, (uint64_t)info->end - begin);
		size = add_or_saturate(size, ALIGNMENT - 1) & -ALIGNMENT;
	}
	if (!size)
		return 0;
	plan->scratch = size < PTRDIFF_MAX ? aligned_alloc(ALIGNMENT, size) : NULL;
	if (!plan->scratch)
		return fisched_refuse(FI_ENOMEM, "no memory for %ju bytes of scratch",
				      (uintmax_t)size);
	plan->footprint += size;
	for (uint32_t id = 1; id <= count; id++)
		plan->buffers[id].base += (uintptr_t)plan->scratch;
	/* What the heap held before is not for the peers to see. */
	memset((char *)plan->scratch + source_at, 0, (size_t)spares[SOURCE].end);
	return 0;
}

static void take_extras(struct fisched_plan *plan, const struct graph_extras *extras)
{
	for (uint32_t i = 0; i < extras->details.count; i++) {
		plan->details[i] = extras->details.items[i];
		plan->steps[plan->details[i].op].detail = i;
	}
	for (uint32_t i = 0; i < extras->blocks.count; i++)
		plan->blocks[i] = extras->blocks.items[i];
	plan->buffers[extras->memory] = (struct plan_buffer){ .has_base = true, .is_fixed = true };
	plan->num_commands -= extras->caller_ops;
}

static void take_buffers(struct fisched_plan *plan, void *const *buffers, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct plan_buffer *buffer = &plan->buffers[i + 1];

		if (plan->given[i] != buffers[i] && !buffer->is_fixed)
			*buffer = (struct plan_buffer){ .base = (uintptr_t)buffers[i],
							.has_base = true,
							.moved = true };
		plan->given[i] = buffers[i];
	}
}

/* After a failure, the buffers that moved count as moved in the next call too. */
static void settle_buffers(struct fisched_plan *plan, bool failed)
{
	for (uint32_t i = 0; i < plan->num_buffers; i++) {
		struct plan_buffer *buffer = &plan->buffers[i + 1];

		if (!failed)
			buffer->moved = false;
		else if (buffer->moved)
			plan->given[i] = &not_given;
	}
}

static int set_up(struct fisched_plan *plan, const struct fisched_graph *graph, uint64_t flags)
{
	struct fi_context **commands =
		malloc((plan->num_commands + 1) * sizeof(struct fi_context *));
	uint32_t count = 0;
	int ret = commands ? 0 : -FI_ENOMEM;

	while (!ret && count < plan->num_commands) {
		ret = plan_prepare(&plan->steps[count]);
		if (ret) {
			fisched_warn("operation %u is refused: %s", count, fi_strerror(-ret));
			break;
		}
		commands[count] = &plan->steps[count].command;
		count++;
	}
	if (!ret)
		ret = fi_sched_setup_graph(plan->sched, commands, count, graph->edges,
					   graph->num_edges, flags);
	while (ret && count)
		fi_cancel(&plan->ep->fid, commands[--count]);
	free(commands);
	return ret;
}

static struct fisched_plan *allocate(const struct fisched_graph *graph,
				     const struct fisched_plan_attr *attr)
{
	size_t head = sizeof(struct fisched_plan) + graph->num_buffers * sizeof(void *);
	size_t steps = graph->num_ops * sizeof(struct plan_step);
	size_t buffers = (1 + graph->num_buffers + SPARES) * sizeof(struct plan_buffer);
	const struct graph_extras *extras = graph->extras;
	size_t details = extras ? extras->details.count * sizeof(struct graph_detail) : 0;
	size_t blocks = extras ? extras->blocks.count * sizeof(struct graph_blocks) : 0;
	size_t size = head + steps + buffers + details + blocks;
	struct fisched_plan *plan = malloc(size);

	if (!plan)
		return NULL;
	*plan = (struct fisched_plan){
		.ep = attr->ep,
		.reduce = attr->reduce,
		.reduce_arg = attr->reduce_arg,
		.reduce_flags = attr->reduce_flags,
		.steps = (struct plan_step *)((char *)plan + head),
		.buffers = memset((char *)plan + head + steps, 0, buffers),
		.details = (struct graph_detail *)((char *)plan + head + steps + buffers),
		.blocks = (struct graph_blocks *)((char *)plan + size - blocks),
		.footprint = size + (size_t)graph->num_ops * COMMAND_BYTES +
			     (size_t)graph->num_edges * EDGE_BYTES,
		.num_steps = graph->num_ops,
		.num_commands = graph->num_ops,
		.num_buffers = graph->num_buffers,
	};
	for (uint32_t i = 0; i < graph->num_buffers; i++)
		plan->given[i] = &not_given;
	return plan;
}

int fisched_plan_create(const struct fisched_graph *graph, const struct fisched_plan_attr *attr,
			void *const *buffers, uint32_t num_buffers, struct fisched_plan **plan)
{
	struct fisched_buffer_info spares[SPARES] = { { .flags = FISCHED_BUFFER_SCRATCH },
						      { .flags = FISCHED_BUFFER_SCRATCH } };
	struct fisched_plan *made;
	int ret;

	if (graph->error)
		return fisched_refuse(-graph->error, "the graph is incomplete: %s",
				      fi_strerror(-graph->error));
	if (!attr->ep || (num_buffers && !buffers))
		return fisched_refuse(FI_EINVAL, "the endpoint or the array of buffers is NULL");
	made = allocate(graph, attr);
	if (!made)
		return fisched_refuse(FI_ENOMEM, "no memory for a plan");

	ret = copy_steps(made, graph, attr, spares);
	if (!ret)
		ret = allocate_scratch(made, graph, spares);
	if (!ret && graph->extras)
		take_extras(made, graph->extras);
	if (!ret)
		ret = fi_sched_open(attr->ep, &made->sched, attr->context);
	if (!ret) {
		take_buffers(made, buffers, MIN(num_buffers, made->num_buffers));
		settle_buffers(made, false);
		ret = set_up(made, graph, attr->setup_flags);
	}
	if (ret)
		fisched_plan_close(made);
	else
		*plan = made;
	return ret;
}

struct fid_sched *fisched_plan_sched(const struct fisched_plan *plan)
{
	return plan->sched;
}

static __attribute__((noinline)) int move_buffers(struct fisched_plan *plan, void *const *buffers,
						  uint32_t count)
{
	const struct plan_buffer *by_id = plan->buffers;
	int ret = 0;

	take_buffers(plan, buffers, count);
	for (uint32_t i = 0; i < plan->num_commands && !ret; i++) {
		const struct fisched_op *op = &plan->steps[i].op;

		/* The user's reduction looks its addresses up when it runs. */
		if (op->len && !(op->flags & FISCHED_OP_USER) &&
		    (by_id[op->dst.buffer].moved || by_id[op->src.buffer].moved ||
		     by_id[op->left.buffer].moved))
			ret = plan_prepare(&plan->steps[i]);
	}
	settle_buffers(plan, ret);
	return ret;
}

int fisched_plan_set_buffers(struct fisched_plan *plan, void *const *buffers, uint32_t num_buffers)
{
	uint32_t count = MIN(num_buffers, plan->num_buffers);

	for (uint32_t i = 0; i < count; i++) {
		if (buffers[i] != plan->given[i])
			return move_buffers(plan, buffers, count);
	}
	return 0;
}

size_t fisched_plan_footprint(const struct fisched_plan *plan)
{
	return plan->footprint;
}

int fisched_plan_close(struct fisched_plan *plan)
{
	int ret = plan && plan->sched ? fi_close(&plan->sched->fid) : 0;

	if (plan && !ret) {
		free(plan->scratch);
		free(plan);
	}
	return ret;
}
