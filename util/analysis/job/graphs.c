/* Converts between a job and the graphs of its ranks. */
#include "util/analysis/job/job.h"
#include "util/lib/base/array.h"
#include "util/lib/coll/layout.h"
#include "util/lib/graph/graph.h"

static int add_buffer(struct fisched_job *job, uint32_t rank, uint32_t id, uint32_t flags)
{
	bool scratch = flags & FISCHED_BUFFER_SCRATCH;
	char name[16];

	if (!scratch && id <= FISCHED_OUTPUT)
		return job_buffer(job, rank, id == FISCHED_INPUT ? "in" : "out");
	snprintf(name, sizeof(name), "%s%u", scratch ? "tmp" : "b", id);
	return job_buffer(job, rank, name);
}

int job_add_graph(struct fisched_job *job, uint32_t rank, const struct fisched_graph *graph)
{
	uint32_t first = job->num_ops, base = job->num_buffers;

	if (!job->error && (rank >= job->num_ranks || job->rank_buffers[rank]))
		job->error = -FI_EINVAL;
	if (!job->error)
		job->error = graph->error;
	for (uint32_t i = 0; i < graph->num_buffers && !job->error; i++)
		add_buffer(job, rank, i + 1, graph->buffers[i].flags);
	for (uint32_t i = 0; i < graph->num_ops && !job->error; i++) {
		struct job_op op = { .op = graph->ops[i], .rank = rank };

		op.op.dst.buffer += op.op.dst.buffer ? base : 0;
		op.op.src.buffer += op.op.src.buffer ? base : 0;
		op.op.left.buffer += op.op.left.buffer ? base : 0;
		job_add_op(job, &op);
	}
	for (uint32_t i = 0; i < graph->num_edges && !job->error; i++) {
		const struct fi_sched_edge *edge = &graph->edges[i];

		job_add_edge(job, first + edge->before, first + edge->after, edge->flags);
	}
	return job->error ? job->error : (int)first;
}

int fisched_job_create(const struct fisched_graph *const *graphs, uint32_t num_ranks,
		       struct fisched_job **job)
{
	int ret = job_create(num_ranks, job);

	for (uint32_t rank = 0; rank < num_ranks && ret >= 0; rank++)
		ret = job_add_graph(*job, rank, graphs[rank]);
	return job_finish(job, ret);
}

int job_layout(uint32_t size, uint32_t per_host, uint32_t per_node, uint32_t per_cache,
	       struct fisched_layout **layout)
{
	struct fisched_location *locations;
	int ret;

	if (!array_new(locations, size))
		return -FI_ENOMEM;
	for (uint32_t rank = 0; rank < size; rank++)
		locations[rank] =
			(struct fisched_location){ rank / per_host, rank % per_host / per_node,
						   rank % per_host % per_node / per_cache };
	ret = fisched_layout_locate(size, locations, 0, layout);
	free(locations);
	return ret;
}

int job_from_coll(const struct fisched_layout *layout, job_coll_fn describe, void *arg,
		  const char *algorithm, struct fisched_job **job)
{
	int ret = job_create(layout->size, job);

	for (uint32_t rank = 0; rank < layout->size && ret >= 0; rank++) {
		struct fisched_coll coll = { 0 };
		struct fisched_graph *graph;

		describe(arg, rank, &coll);
		ret = fisched_coll_build(layout, rank, &coll, algorithm, &graph);
		if (ret)
			break;
		ret = job_add_graph(*job, rank, graph);
		fisched_graph_free(graph);
	}
	return job_finish(job, ret);
}

int fisched_job_get_graph(const struct fisched_job *job, uint32_t rank,
			  struct fisched_graph **graph)
{
	uint32_t first;
	int ret = rank < job->num_ranks ? fisched_graph_create(graph) : -FI_EINVAL;

	if (ret)
		return ret;
	for (uint32_t b = job->first_buffer[rank]; b; b = job->buffers[b].next)
		fisched_graph_add_buffer(*graph, job->buffers[b].info.flags);

	first = job->first_op[rank];
	for (uint32_t i = first; i < job->first_op[rank + 1]; i++) {
		struct fisched_op op = job->ops[i].op;

		if (is_write(&op))
			op = (struct fisched_op){ .kind = FISCHED_NOOP };
		op.dst.buffer = job->buffers[op.dst.buffer].id;
		op.src.buffer = job->buffers[op.src.buffer].id;
		op.left.buffer = job->buffers[op.left.buffer].id;
		fisched_graph_add_op(*graph, &op);
	}
	for (uint32_t i = first; i < job->first_op[rank + 1]; i++) {
		job_foreach (arc, &job->preds, i)
			fisched_graph_add_edge(*graph, arc->op - first, i - first,
					       arc->started ? FI_SCHED_EDGE_STARTED : 0);
	}

	ret = fisched_graph_error(*graph);
	if (ret) {
		fisched_graph_free(*graph);
		*graph = NULL;
	}
	return ret;
}
