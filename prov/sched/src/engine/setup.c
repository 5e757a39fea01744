/* Compiling commands and edges into a schedule's arrays, or changing nothing. */
#include <inttypes.h>

#include "base/log.h"
#include "engine/schedule.h"

void sched_schedule_init(struct sched_schedule *schedule, struct sched_port *port, void *context,
			 void (*finished)(struct sched_schedule *schedule))
{
	schedule->port = port;
	schedule->context = context;
	schedule->finished = finished;
	schedule->number = ++port->engine->num_schedules;
	/* No command has started in it, whose `run` is 0. */
	schedule->run = 1;
	sched_list_init(&schedule->in_ready);
	for (int i = 0; i < SCHED_CALL_QUEUES; i++) {
		sched_list_init(&schedule->calls[i]);
		sched_list_init(&schedule->in_callers[i]);
	}
	sched_list_append(&port->schedules, &schedule->in_port);
}

static void free_graph(struct sched_graph *graph)
{
	sched_disjoint_free(graph->disjoint);
	free(graph->vertices);
	*graph = (struct sched_graph){ 0 };
}

void sched_schedule_free(struct sched_schedule *schedule)
{
	for (uint32_t i = 0; i < schedule->graph.count; i++) {
		if (schedule->graph.vertices[i].command)
			sched_command_release(schedule->port, schedule->graph.vertices[i].command);
	}
	free_graph(&schedule->graph);
	sched_list_remove(&schedule->in_port);
}

int sched_setup_begin(struct sched_schedule *schedule, size_t count, size_t num_edges,
		      uint64_t flags)
{
	uint64_t unknown = flags & ~(FI_SCHEDULE_RECV_DISJOINT | FI_SCHEDULE_REMOTE_READY |
				     FI_SCHEDULE_BUFFERS_STAY);
	struct sched_graph *graph = &schedule->graph;

	if (schedule->running)
		return sched_refuse_ctrl(FI_EBUSY, "the schedule is running");
	if (schedule->is_set_up)
		return sched_refuse_ctrl(FI_EINVAL, "the schedule is set up already");
	if (unknown)
		return sched_refuse_ctrl(FI_EINVAL, "unknown set-up flags 0x%" PRIx64, unknown);

	graph->vertices = calloc(1, count * sizeof(*graph->vertices) +
					    (2 * count + num_edges + 1) * sizeof(uint32_t));
	if (!graph->vertices)
		return sched_refuse_ctrl(FI_ENOMEM, "no memory for the schedule");
	schedule->bytes = 0;
	graph->count = (uint32_t)count;
	graph->queue = (uint32_t *)(graph->vertices + count);
	graph->order = graph->queue + count;
	graph->successors = graph->order + count;
	return 0;
}

static bool is_of_another_port(const struct sched_port *port, const void *context)
{
	sched_list_for_each (at, &port->engine->ports) {
		if (sched_command_find(container_of(at, struct sched_port, entry), context))
			return true;
	}
	return false;
}

int sched_setup_take(struct sched_schedule *schedule, uint32_t vertex, struct fi_context *context)
{
	struct sched_command *command = sched_command_find(schedule->port, context);

	if (!command)
		return sched_refuse_ctrl(FI_EINVAL, "command %p is %s", (void *)context,
					 is_of_another_port(schedule->port, context) ?
						 "prepared on another endpoint" :
						 "not prepared on this endpoint");
	if (command->schedule)
		return sched_refuse_ctrl(
			FI_EINVAL, "command %p is used twice: it is in %s schedule already",
			(void *)context, command->schedule == schedule ? "this" : "another");
	command->schedule = schedule;
	command->vertex = vertex;
	schedule->bytes += command->load.bytes;
	schedule->graph.vertices[vertex].command = command;
	return 0;
}

/* A counting sort, so each vertex's successors keep the order of the edges. */
void sched_setup_connect(struct sched_graph *graph, const struct fi_sched_edge *edges,
			 size_t num_edges)
{
	uint32_t *next_on_start = graph->queue;
	uint32_t *next_on_end = graph->order;
	uint32_t first = 0;

	for (const struct fi_sched_edge *edge = edges; edge < edges + num_edges; edge++) {
		graph->vertices[edge->after].initial++;
		if (edge->flags & FI_SCHED_EDGE_STARTED)
			graph->vertices[edge->before].on_start++;
		else
			graph->vertices[edge->before].on_end++;
	}
	for (uint32_t i = 0; i < graph->count; i++) {
		struct sched_vertex *vertex = &graph->vertices[i];

		vertex->first = next_on_start[i] = first;
		next_on_end[i] = first + vertex->on_start;
		first += vertex->on_start + vertex->on_end;
	}
	for (const struct fi_sched_edge *edge = edges; edge < edges + num_edges; edge++) {
		uint32_t *next = edge->flags & FI_SCHED_EDGE_STARTED ? next_on_start : next_on_end;

		graph->successors[next[edge->before]++] = edge->after;
	}
}

/* Fills in the order, the roots and what starts at once.  False if there is a cycle. */
static bool sort_vertices(struct sched_graph *graph)
{
	uint32_t sorted = 0;

	for (uint32_t i = 0; i < graph->count; i++) {
		graph->vertices[i].pending = graph->vertices[i].initial;
		graph->vertices[i].at_once = true;
		if (!graph->vertices[i].initial) {
			graph->queue[sorted] = i;
			graph->order[sorted++] = i;
		}
	}
	graph->num_roots = sorted;
	for (uint32_t next = 0; next < sorted; next++) {
		struct sched_vertex *vertex = &graph->vertices[graph->order[next]];

		vertex->pending = vertex->initial;
		graph->num_at_once += vertex->at_once;
		for (uint32_t i = 0; i < vertex->on_start + vertex->on_end; i++) {
			uint32_t index = graph->successors[vertex->first + i];
			struct sched_vertex *successor = &graph->vertices[index];

			successor->at_once &=
				vertex->at_once && (i < vertex->on_start || !vertex->command);
			if (!--successor->pending)
				graph->order[sorted++] = index;
		}
	}
	return sorted == graph->count;
}

int sched_setup_end(struct sched_schedule *schedule, uint64_t flags, int ret)
{
	struct sched_graph *graph = &schedule->graph;

	if (!ret && !sort_vertices(graph))
		ret = sched_refuse_ctrl(FI_EINVAL, "the dependencies form a cycle");
	if (!ret && flags & FI_SCHEDULE_RECV_DISJOINT)
		ret = sched_disjoint_create(graph);

	for (uint32_t i = 0; i < graph->count; i++) {
		struct sched_command *command = graph->vertices[i].command;

		if (command && ret) {
			command->schedule = NULL;
			command->gated = false;
		} else if (command) {
			command->at_once = graph->vertices[i].at_once ||
					   (graph->disjoint && command->kind->is_receive);
			command->keep.is_wanted = flags & FI_SCHEDULE_BUFFERS_STAY;
			schedule->num_missing += command->at_once && command->missing;
		}
	}
	if (ret) {
		free_graph(graph);
		return ret;
	}
	schedule->is_set_up = true;
	schedule->remote_ready = flags & FI_SCHEDULE_REMOTE_READY;
	return 0;
}

static int check_edges(const struct fi_sched_edge *edges, size_t num_edges, size_t num_ops)
{
	for (size_t i = 0; i < num_edges; i++) {
		if (edges[i].before >= num_ops || edges[i].after >= num_ops)
			return sched_refuse_ctrl(
				FI_EINVAL,
				"edge %zu is out of range: from %u to %u, with %zu commands", i,
				edges[i].before, edges[i].after, num_ops);
		if (edges[i].flags & ~FI_SCHED_EDGE_STARTED)
			return sched_refuse_ctrl(FI_EINVAL, "edge %zu has unknown flags 0x%x", i,
						 edges[i].flags & ~FI_SCHED_EDGE_STARTED);
	}
	return 0;
}

static int compare_indices(const void *a, const void *b)
{
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

	return (left > right) - (left < right);
}

/* So that commands which become ready together start in the order of their array. */
static void sort_successors(struct sched_graph *graph)
{
	for (uint32_t i = 0; i < graph->count; i++) {
		const struct sched_vertex *vertex = &graph->vertices[i];
		uint32_t *first = &graph->successors[vertex->first];

		qsort(first, vertex->on_start, sizeof(*first), compare_indices);
		qsort(first + vertex->on_start, vertex->on_end, sizeof(*first), compare_indices);
	}
}

int sched_setup_graph(struct sched_schedule *schedule, struct fi_context **ops, size_t num_ops,
		      const struct fi_sched_edge *edges, size_t num_edges, uint64_t flags)
{
	int ret;

	if (num_ops > SCHED_MAX_COMMANDS || num_edges > SCHED_MAX_EDGES)
		return sched_refuse_ctrl(
			FI_E2BIG, "%zu commands and %zu edges are past the limits, %zu and %zu",
			num_ops, num_edges, SCHED_MAX_COMMANDS, SCHED_MAX_EDGES);
	if ((num_ops && !ops) || (num_edges && !edges))
		return sched_refuse_ctrl(FI_EINVAL, "the array of commands or of edges is NULL");
	ret = sched_setup_begin(schedule, num_ops, num_edges, flags);
	if (ret)
		return ret;

	ret = check_edges(edges, num_edges, num_ops);
	for (uint32_t i = 0; i < num_ops && !ret; i++)
		ret = sched_setup_take(schedule, i, ops[i]);
	if (!ret && num_edges) {
		sched_setup_connect(&schedule->graph, edges, num_edges);
		sort_successors(&schedule->graph);
	}
	return sched_setup_end(schedule, flags, ret);
}
