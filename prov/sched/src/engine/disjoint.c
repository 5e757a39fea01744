/*
 * Which receives may land before their parents are done.
 *
 * Nodes are visited ancestors first, and each receive is compared with the memory
 * used before it.  An earlier command that overlaps it is an ancestor, or else the
 * schedule has a race, so no search for ancestry is needed.
 */
#include <sys/param.h>

#include "base/log.h"
#include "base/table.h"
#include "engine/schedule.h"

/* For each kind of access, a Fenwick tree of the furthest end among spans, by rank of start. */
struct used {
	uintptr_t *starts; /* of all spans, sorted */
	uintptr_t *ends[SCHED_ACCESSES];
	size_t count;
};

static size_t starts_below(const struct used *used, uintptr_t address)
{
	size_t low = 0, high = used->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (used->starts[middle] < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void use(struct used *used, const struct sched_span *span)
{
	uintptr_t *ends = used->ends[span->access];

	for (size_t i = starts_below(used, span->start); i < used->count; i |= i + 1)
		ends[i] = MAX(ends[i], span->end);
}

static bool overlaps(const struct used *used, enum sched_access access,
		     const struct sched_span *span)
{
	for (size_t i = starts_below(used, span->end); i; i &= i - 1) {
		if (used->ends[access][i - 1] > span->start)
			return true;
	}
	return false;
}

static int compare_addresses(const void *a, const void *b)
{
	uintptr_t left = *(const uintptr_t *)a, right = *(const uintptr_t *)b;

	return (left > right) - (left < right);
}

static void summarize(const struct sched_vertex *vertex, struct sched_summary *summary)
{
	summary->num_spans = 0;
	if (vertex->command)
		sched_command_summarize(vertex->command, summary);
}

static int list_starts(const struct sched_graph *graph, struct used *used)
{
	struct sched_disjoint *disjoint = graph->disjoint;
	struct sched_summary summary;
	size_t count = 0;

	for (uint32_t i = 0; i < graph->count; i++) {
		summarize(&graph->vertices[i], &summary);
		count += summary.num_spans;
	}
	if (!sched_grow_table(&disjoint->scratch, &disjoint->capacity,
			      (count + 1) * (1 + SCHED_ACCESSES)))
		return sched_refuse(FI_LOG_EP_CTRL, FI_ENOMEM, "no memory to check buffers");

	*used = (struct used){ .starts = disjoint->scratch };
	for (uint32_t i = 0; i < graph->count; i++) {
		summarize(&graph->vertices[i], &summary);
		for (size_t j = 0; j < summary.num_spans; j++)
			used->starts[used->count++] = summary.spans[j].start;
	}
	qsort(used->starts, count, sizeof(*used->starts), compare_addresses);
	for (size_t i = 0; i < SCHED_ACCESSES; i++)
		used->ends[i] =
			memset(used->starts + (i + 1) * count, 0, count * sizeof(uintptr_t));
	return 0;
}

static int check_receive(const struct used *used, struct sched_command *command, bool below_call)
{
	struct sched_summary summary;

	sched_command_summarize(command, &summary);
	command->gated = below_call;
	for (const struct sched_span *span = summary.spans;
	     span < summary.spans + summary.num_spans; span++) {
		bool is_buffer = span->access == SCHED_RECEIVES;

		if (is_buffer && overlaps(used, SCHED_RECEIVES, span))
			return sched_refuse(FI_LOG_EP_CTRL, FI_EINVAL,
					    "with FI_SCHEDULE_RECV_DISJOINT, the buffer of %s %p "
					    "overlaps that of a receive in another node",
					    command->kind->name, (void *)command->context);
		command->gated |= overlaps(used, SCHED_WRITES, span) ||
				  overlaps(used, is_buffer ? SCHED_READS : SCHED_RECEIVES, span);
	}
	return 0;
}

SCHED_NOINLINE int sched_disjoint_check(struct sched_graph *graph)
{
	struct used used;
	uint32_t recorded = 0;
	int ret = list_starts(graph, &used);

	for (uint32_t i = 0; i < graph->count && !ret; i++) {
		const struct sched_vertex *vertex = &graph->vertices[graph->order[i]];

		for (; !vertex->joins_node && recorded < i; recorded++) {
			struct sched_summary summary;

			summarize(&graph->vertices[graph->order[recorded]], &summary);
			for (size_t j = 0; j < summary.num_spans; j++)
				use(&used, &summary.spans[j]);
		}
		if (vertex->command && vertex->command->kind->is_receive)
			ret = check_receive(&used, vertex->command,
					    graph->disjoint->below_call[graph->order[i]]);
	}
	return ret;
}

int sched_disjoint_create(struct sched_graph *graph)
{
	struct sched_disjoint *disjoint =
		calloc(1, sizeof(*disjoint) + graph->count * (sizeof(uint32_t) + sizeof(bool)));

	if (!disjoint)
		return sched_refuse(FI_LOG_EP_CTRL, FI_ENOMEM, "no memory to check buffers");
	disjoint->receives = (uint32_t *)(disjoint + 1);
	disjoint->below_call = (bool *)(disjoint->receives + graph->count);
	graph->disjoint = disjoint;

	for (uint32_t i = 0; i < graph->count; i++) {
		uint32_t index = graph->order[i];
		const struct sched_vertex *vertex = &graph->vertices[index];
		const struct sched_command *command = vertex->command;
		bool is_call = command && command->kind == &sched_call_kind;

		if (command && command->kind->is_receive)
			disjoint->receives[disjoint->num_receives++] = index;
		/* A call may use any memory. */
		if (!is_call && !disjoint->below_call[index])
			continue;
		for (uint32_t j = 0; j < vertex->on_start + vertex->on_end; j++)
			disjoint->below_call[graph->successors[vertex->first + j]] = true;
	}
	return sched_disjoint_check(graph);
}

void sched_disjoint_free(struct sched_disjoint *disjoint)
{
	if (disjoint)
		free(disjoint->scratch);
	free(disjoint);
}
