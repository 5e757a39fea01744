/* Gives a graph memory and addresses, and sets it up as a schedule. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/lib/base/log.h"
#include "util/lib/plan/plan.h"

#define ALIGNMENT ((uint64_t)64)
/* About what a provider keeps for one command, and for one edge. */
#define COMMAND_BYTES 400
#define EDGE_BYTES 4

/* The throw-away buffers of sends and receives that name none.  Their ids follow the graph's. */
enum spare {
	SOURCE,
	SINK,
	SPARES
};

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

static void count_in_units(struct fisched_op *op, uint64_t unit)
{
	op->len /= unit;
	op->dst.offset /= (int64_t)unit;
	op->src.offset /= (int64_t)unit;
	op->left.offset /= (int64_t)unit;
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
		step->may_await_match = i < graph->collective_ops &&
					!(attr->setup_flags & FI_SCHEDULE_REMOTE_READY);
		if (graph->unit)
			count_in_units(op, graph->unit);
		if (op->flags & FISCHED_OP_USER && !plan->reduce && !plan->reduce_regions)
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

static void list_scratch(struct fisched_plan *plan, const struct fisched_graph *graph,
			 const struct fisched_buffer_info *spares)
{
	for (uint32_t i = 0; i < graph->num_buffers + SPARES; i++) {
		bool is_spare = i >= graph->num_buffers;
		const struct fisched_buffer_info *info =
			is_spare ? &spares[i - graph->num_buffers] : &graph->buffers[i];
		int64_t unit = is_spare ? 1 : (int64_t)plan->unit;

		if (info->flags & FISCHED_BUFFER_SCRATCH)
			plan->buffers[i + 1] = (struct plan_buffer){ .has_region = true,
								     .is_fixed = true,
								     .is_scratch = true,
								     .begin = info->begin / unit,
								     .end = info->end / unit };
	}
}

/* Lays all scratch out in one block, with offset 0 of each on a boundary.  Returns its size. */
static uint64_t lay_out_scratch(struct fisched_plan *plan, uint64_t unit, char *block)
{
	uint64_t size = 0;

	for (uint32_t id = 1; id <= plan->num_buffers + SPARES; id++) {
		struct plan_buffer *buffer = &plan->buffers[id];
		uint64_t begin = (uint64_t)buffer->begin * unit & -ALIGNMENT;

		if (!buffer->is_scratch)
			continue;
		if (block)
			buffer->region.buf = (void *)((uintptr_t)block + size - begin);
		size = add_or_saturate(size, (uint64_t)buffer->end * unit - begin);
		size = add_or_saturate(size, ALIGNMENT - 1) & -ALIGNMENT;
	}
	return size;
}

static int allocate_scratch(struct fisched_plan *plan, uint64_t unit)
{
	const struct plan_buffer *source = &plan->buffers[plan->num_buffers + 1 + SOURCE];
	uint64_t size = lay_out_scratch(plan, unit, NULL);
	char *block = size && size < PTRDIFF_MAX ? aligned_alloc(ALIGNMENT, size) : NULL;

	if (size && !block)
		return fisched_refuse(FI_ENOMEM, "no memory for %ju bytes of scratch",
				      (uintmax_t)size);
	free(plan->scratch);
	plan->scratch = block;
	plan->scratch_size = size;
	plan->scratch_unit = size ? unit : UINT64_MAX;
	lay_out_scratch(plan, unit, block);
	/* What the heap held before is not for the peers to see. */
	if (source->end)
		memset(source->region.buf, 0, (size_t)source->end * unit);
	return 0;
}

static void take_extras(struct fisched_plan *plan, const struct graph_extras *extras)
{
	for (uint32_t i = 0; i < extras->details.count; i++) {
		plan->details[i] = extras->details.items[i];
		plan->steps[plan->details[i].op].detail = i;
	}
	plan->buffers[extras->memory] =
		(struct plan_buffer){ .has_region = true, .is_fixed = true };
}

static void take_buffers(struct fisched_plan *plan, void *const *buffers, uint32_t count)
{
	for (uint32_t i = 0; i < MIN(count, plan->num_buffers); i++)
		plan_move(plan, i + 1, &(struct fi_sched_region){ .buf = buffers[i] });
}

static void settle_buffers(struct fisched_plan *plan)
{
	for (uint32_t id = 1; id <= plan->num_buffers; id++)
		plan->buffers[id].moved = false;
	plan->is_stale = false;
}

static int set_up(struct fisched_plan *plan, const struct fisched_graph *graph, uint64_t flags)
{
	struct fi_context **commands = malloc((plan->num_steps + 1) * sizeof(struct fi_context *));
	uint32_t count = 0;
	int ret = commands ? 0 : -FI_ENOMEM;

	while (!ret && count < plan->num_steps) {
		struct plan_step *step = &plan->steps[count];

		ret = step->op.flags & GRAPH_OP_LAYOUT ?
			      plan_prepare_layout(step, graph->extras->blocks.items) :
			      plan_prepare(step);
		if (ret)
			fisched_warn("operation %u is refused: %s", count, fi_strerror(-ret));
		else
			commands[count++] = &step->command;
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
	size_t buffers = (1 + graph->num_buffers + SPARES) * sizeof(struct plan_buffer);
	size_t head = sizeof(struct fisched_plan) + buffers;
	size_t steps = graph->num_ops * sizeof(struct plan_step);
	size_t details = graph->extras ? graph->extras->details.count : 0;
	size_t size = head + steps + details * sizeof(struct graph_detail);
	struct fisched_plan *plan = malloc(size);

	if (!plan)
		return NULL;
	*plan = (struct fisched_plan){
		.ep = attr->ep,
		.ops = FI_SCHED_EP_OPS(attr->ep, copy_region),
		.reduce = attr->reduce,
		.reduce_arg = attr->reduce_arg,
		.reduce_flags = attr->reduce_flags,
		.steps = (struct plan_step *)((char *)plan + head),
		.details = (struct graph_detail *)((char *)plan + head + steps),
		.footprint = size + (size_t)graph->num_ops * COMMAND_BYTES +
			     (size_t)graph->num_edges * EDGE_BYTES,
		.unit = graph->unit ? graph->unit : 1,
		.num_steps = graph->num_ops,
		.num_buffers = graph->num_buffers,
	};
	memset(plan->buffers, 0, buffers);
	return plan;
}

static int create(const struct fisched_graph *graph, const struct fisched_plan_attr *attr,
		  plan_reduce_fn reduce, void *const *buffers, uint32_t num_buffers,
		  struct fisched_plan **plan)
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

	made->reduce_regions = reduce;
	ret = made->ops ? copy_steps(made, graph, attr, spares) :
			  fisched_refuse(FI_ENOSYS, "the provider has no schedules, or is too old");
	if (!ret) {
		list_scratch(made, graph, spares);
		ret = allocate_scratch(made, made->unit);
	}
	if (!ret && graph->has_padding && made->scratch)
		memset(made->scratch, 0, made->scratch_size);
	if (!ret && graph->extras)
		take_extras(made, graph->extras);
	if (!ret)
		ret = fi_sched_open(attr->ep, &made->sched, attr->context);
	if (!ret) {
		take_buffers(made, buffers, num_buffers);
		settle_buffers(made);
		ret = set_up(made, graph, attr->setup_flags);
	}
	if (ret)
		fisched_plan_close(made);
	else
		*plan = made;
	return ret;
}

int fisched_plan_create(const struct fisched_graph *graph, const struct fisched_plan_attr *attr,
			void *const *buffers, uint32_t num_buffers, struct fisched_plan **plan)
{
	return create(graph, attr, NULL, buffers, num_buffers, plan);
}

int plan_create(const struct fisched_graph *graph, const struct fisched_plan_attr *attr,
		plan_reduce_fn reduce, struct fisched_plan **plan)
{
	return create(graph, attr, reduce, NULL, 0, plan);
}

struct fid_sched *fisched_plan_sched(const struct fisched_plan *plan)
{
	return plan->sched;
}

int plan_set_unit(struct fisched_plan *plan, uint64_t unit)
{
	if (unit > plan->scratch_unit) {
		int ret = allocate_scratch(plan, MAX(unit, 2 * plan->scratch_unit));

		if (ret)
			return ret;
	}
	plan->unit = unit;
	for (uint32_t id = 1; id <= plan->num_buffers; id++)
		plan->buffers[id].moved = true;
	plan->is_stale = true;
	return 0;
}

/* After a failure, the buffers that moved count as moved in the next call too. */
__attribute__((noinline, flatten)) int plan_refresh(struct fisched_plan *plan)
{
	const struct plan_buffer *by_id = plan->buffers;

	for (uint32_t i = 0; i < plan->num_steps; i++) {
		const struct fisched_op *op = &plan->steps[i].op;
		int ret = 0;

		/* The user's reduction looks its addresses up when it runs. */
		if (op->len && !(op->flags & FISCHED_OP_USER) &&
		    (by_id[op->dst.buffer].moved || by_id[op->src.buffer].moved ||
		     by_id[op->left.buffer].moved))
			ret = plan_prepare(&plan->steps[i]);
		if (ret)
			return ret;
	}
	settle_buffers(plan);
	return 0;
}

int fisched_plan_set_buffers(struct fisched_plan *plan, void *const *buffers, uint32_t num_buffers)
{
	take_buffers(plan, buffers, num_buffers);
	return plan->is_stale ? plan_refresh(plan) : 0;
}

size_t fisched_plan_footprint(const struct fisched_plan *plan)
{
	return plan->footprint + plan->scratch_size;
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
