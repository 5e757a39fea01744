/*
 * Rank 0 gathers the graphs, optimizes them as one job and hands them back.
 *
 * After each step that can fail, all ranks agree.  So they leave together, with
 * one cause, and no graph is sent until its receiver is known to have room.
 */
#include "util/analysis/compile/timed.h"
#include "util/analysis/compile/wire.h"
#include "util/analysis/rewrite/optimize.h"
#include "util/lib/base/array.h"
#include "util/lib/base/log.h"
#include "util/lib/graph/graph.h"
#include "util/lib/group/agree.h"

/* A flag of a header, beside FISCHED_COMPILE_REORDER: no two buffers share memory. */
#define HEADER_DISJOINT (1U << 31)

/* What a rank tells rank 0 before its graph, and what it hears before the new one. */
struct header {
	uint32_t version;
	uint32_t num_ranks;
	uint32_t flags;
	uint32_t replaced;
	uint64_t len; /* of the graph that is to follow */
};

struct compiler {
	const struct fisched_plan_attr *plan_attr;
	const struct fisched_compile_attr *attr;
	struct timed timed;
	struct agreement agreement;
	struct header header;
	struct bytes own;
	struct bytes *graphs; /* on rank 0, those of the others by rank */
	bool cut_off;	      /* from rank 0, which is the only peer of any other rank */
};

#define note(c, ...) agree_note(&(c)->agreement, __VA_ARGS__)

static bool note_step(struct compiler *c, int err, const char *step)
{
	return note(c, err, c->attr->rank, "cannot %s: %s", step, fi_strerror(-err));
}

static bool has_failed(const struct compiler *c)
{
	return c->agreement.fault.err;
}

static struct bytes *graph_of(struct compiler *c, uint32_t rank)
{
	return rank ? &c->graphs[rank] : &c->own;
}

static void send_header(struct compiler *c, uint32_t rank, uint64_t len)
{
	c->header.len = len;
	agree_move(&c->agreement, true, rank, &c->header, sizeof(c->header));
}

static bool receive_header(struct compiler *c, uint32_t rank, struct header *header)
{
	return agree_move(&c->agreement, false, rank, header, sizeof(*header)) &&
	       note(c,
		    header->version == WIRE_VERSION && header->len <= WIRE_MAX_BYTES ? 0 :
										       -FI_EINVAL,
		    rank, "rank %u speaks another version of libfisched", rank);
}

static void make_room(struct compiler *c, struct bytes *graph, uint64_t len, const char *step)
{
	free(graph->data);
	*graph = (struct bytes){ malloc(len + 1), len };
	note_step(c, graph->data ? 0 : -FI_ENOMEM, step);
}

static void gather_headers(struct compiler *c)
{
	uint64_t total = c->own.len;
	struct header header;

	if (c->attr->rank)
		send_header(c, 0, c->own.len);
	for (uint32_t rank = 1; !c->attr->rank && rank < c->header.num_ranks; rank++) {
		if (!receive_header(c, rank, &header))
			continue;
		note(c, header.num_ranks == c->header.num_ranks ? 0 : -FI_EINVAL, rank,
		     "rank %u counts %u ranks, and rank 0 counts %u", rank, header.num_ranks,
		     c->header.num_ranks);
		c->header.flags &= header.flags;
		total += header.len;
		if (note(c, total > WIRE_MAX_BYTES ? -FI_E2BIG : 0, rank,
			 "the graphs take more than 1 GiB"))
			make_room(c, &c->graphs[rank], header.len, "hold the graphs");
	}
}

static void scatter_headers(struct compiler *c)
{
	struct header header;

	for (uint32_t rank = 1; !c->attr->rank && rank < c->header.num_ranks; rank++)
		send_header(c, rank, c->graphs[rank].len);
	if (!c->attr->rank || !receive_header(c, 0, &header))
		return;
	c->header.replaced = header.replaced;
	if (header.replaced)
		make_room(c, &c->own, header.len, "hold the new graph");
}

static void move_graphs(struct compiler *c, bool to_root)
{
	if (c->attr->rank)
		agree_move(&c->agreement, to_root, 0, c->own.data, c->own.len);
	for (uint32_t rank = 1; !c->attr->rank && rank < c->header.num_ranks; rank++)
		agree_move(&c->agreement, !to_root, rank, c->graphs[rank].data,
			   c->graphs[rank].len);
}

static bool make_job(struct compiler *c, struct fisched_job **job)
{
	int ret = job_create(c->header.num_ranks, job);

	for (uint32_t rank = 0; rank < c->header.num_ranks && ret >= 0; rank++) {
		struct fisched_graph *graph;

		ret = wire_unpack(*graph_of(c, rank), &graph);
		if (!ret)
			ret = job_add_graph(*job, rank, graph);
		fisched_graph_free(graph);
		note(c, ret, rank, "the graph of rank %u %s", rank,
		     ret == -FI_EINVAL ? "names a rank that does not exist, or is damaged" :
					 "is too large");
	}
	return note_step(c, job_finish(job, ret), "join the graphs");
}

static int pack_job(struct compiler *c, const struct fisched_job *job)
{
	int ret = 0;

	for (uint32_t rank = 0; rank < c->header.num_ranks && !ret; rank++) {
		struct fisched_graph *graph;

		free(graph_of(c, rank)->data);
		*graph_of(c, rank) = (struct bytes){ 0 };
		ret = fisched_job_get_graph(job, rank, &graph);
		if (ret)
			break;
		ret = wire_pack(graph, graph_of(c, rank));
		fisched_graph_free(graph);
	}
	return ret;
}

/* On rank 0.  If it replaces anything, the graphs that it holds are the new ones. */
static void optimize(struct compiler *c)
{
	uint32_t flags = c->header.flags & FISCHED_COMPILE_REORDER ? JOB_REORDER : 0;
	struct fisched_job *job, *better = NULL;
	char *text = NULL;
	size_t len = 0;
	FILE *notes;
	int ret;

	if (!make_job(c, &job))
		return;
	notes = open_memstream(&text, &len);
	if (!notes) {
		ret = -FI_ENOMEM;
	} else if (c->header.flags & HEADER_DISJOINT) {
		ret = job_optimize(job, c->attr->model, flags, notes, &better);
	} else {
		ret = fisched_job_check(job, notes);
		ret = ret > 0 ? -FI_EINVAL : ret;
		fputs("nothing is replaced, since buffers overlap\n", notes);
	}
	if (notes)
		fclose(notes);
	if (text && c->attr->notes)
		fputs(text, c->attr->notes);
	if (text && len && ret == -FI_EINVAL)
		note(c, ret, 0, "%.*s", (int)strcspn(text, "\n"), text);
	if (note_step(c, ret, "analyse the schedule") && ret &&
	    note_step(c, pack_job(c, better), "hand out the new graphs"))
		c->header.replaced = ret;
	free(text);
	fisched_job_free(better);
	fisched_job_free(job);
}

struct range {
	uintptr_t begin, end;
};

static int compare_ranges(const void *a, const void *b)
{
	const struct range *x = a, *y = b;

	return (x->begin > y->begin) - (x->begin < y->begin);
}

/* The analysis takes different buffers to be different memory.  Returns 1 if that is so. */
static int are_disjoint(const struct fisched_graph *graph, void *const *buffers, uint32_t given)
{
	struct range *ranges;
	uint32_t count = 0;
	bool disjoint = true;

	if (!array_new(ranges, graph->num_buffers))
		return -FI_ENOMEM;
	for (uint32_t i = 0; i < graph->num_buffers && i < given && buffers; i++) {
		const struct fisched_buffer_info *info = &graph->buffers[i];
		uintptr_t base = (uintptr_t)buffers[i];

		if (!(info->flags & FISCHED_BUFFER_SCRATCH) && info->begin < info->end)
			ranges[count++] = (struct range){ base + info->begin, base + info->end };
	}
	qsort(ranges, count, sizeof(*ranges), compare_ranges);
	for (uint32_t i = 1; i < count; i++)
		disjoint &= ranges[i - 1].end <= ranges[i].begin;
	free(ranges);
	return disjoint;
}

static void take_input(struct compiler *c, const struct fisched_graph *graph, void *const *buffers,
		       uint32_t num_buffers)
{
	const struct fisched_compile_attr *attr = c->attr;
	int ret;

	if (attr->rank)
		c->agreement.lost = &c->cut_off;
	else if (!array_new(c->graphs, c->header.num_ranks) ||
		 !array_new(c->agreement.lost, c->header.num_ranks))
		note_step(c, -FI_ENOMEM, "list the ranks");
	if (attr->flags & ~FISCHED_COMPILE_REORDER)
		note(c, -FI_EINVAL, attr->rank, "unknown flags %#x", attr->flags);
	if (!attr->space || attr->space == FISCHED_COMPILE_SPACE)
		note(c, -FI_EINVAL, attr->rank, "space %#x is not private", attr->space);
	if (!graph) {
		note(c, -FI_EINVAL, attr->rank, "the graph is NULL");
		return;
	}
	if (!note_step(c, fisched_graph_error(graph), "build the graph"))
		return;
	ret = are_disjoint(graph, buffers, num_buffers);
	c->header.flags = attr->flags | (ret > 0 ? HEADER_DISJOINT : 0);
	note_step(c, ret < 0 ? ret : wire_pack(graph, &c->own), "pack the graph");
}

/* Returns whether to go on.  If anything was replaced, c->own is then the new graph. */
static bool exchange(struct compiler *c)
{
	gather_headers(c);
	if (agree(&c->agreement))
		return false;
	move_graphs(c, true);
	if (!c->attr->rank && !has_failed(c))
		optimize(c);
	if (agree(&c->agreement))
		return false;
	scatter_headers(c);
	if (!c->header.replaced)
		return true;
	if (agree(&c->agreement))
		return false;
	move_graphs(c, false);
	return true;
}

/* Whether the new graph stays within the memory that the caller's own touches. */
static bool stays_inside(const struct fisched_graph *new, const struct fisched_graph *old)
{
	for (uint32_t i = 0; i < new->num_buffers; i++) {
		const struct fisched_buffer_info *now = &new->buffers[i];

		if (now->flags & FISCHED_BUFFER_SCRATCH || now->begin == now->end)
			continue;
		if (i >= old->num_buffers || old->buffers[i].flags & FISCHED_BUFFER_SCRATCH ||
		    now->begin < old->buffers[i].begin || now->end > old->buffers[i].end)
			return false;
	}
	return true;
}

static void make_plan(struct compiler *c, const struct fisched_graph *graph, void *const *buffers,
		      uint32_t num_buffers, struct fisched_plan **plan)
{
	struct fisched_plan_attr attr = *c->plan_attr;
	struct fisched_graph *new = NULL;

	if (c->header.replaced && !has_failed(c)) {
		/* These promises were made of other messages. */
		attr.setup_flags &= ~(FI_SCHEDULE_RECV_DISJOINT | FI_SCHEDULE_REMOTE_READY);
		if (note_step(c, wire_unpack(c->own, &new), "read the new graph") &&
		    !stays_inside(new, graph))
			note(c, -FI_EINVAL, 0, "the new graph reaches outside the buffers");
	}
	if (!has_failed(c) &&
	    note_step(c, fisched_plan_create(new ? new : graph, &attr, buffers, num_buffers, plan),
		      "create the plan"))
		note_step(c, fi_sched_set_space(fisched_plan_sched(*plan), c->attr->space),
			  "set the space");
	fisched_graph_free(new);
}

static void compile(struct compiler *c, const struct fisched_graph *graph, void *const *buffers,
		    uint32_t num_buffers, struct fisched_plan **plan)
{
	c->header.num_ranks = c->plan_attr->num_ranks;
	if (!note_step(c, timed_open(&c->timed, &c->agreement.channel, c->plan_attr, c->attr),
		       "open a schedule"))
		return;
	take_input(c, graph, buffers, num_buffers);
	if (!exchange(c))
		return;
	make_plan(c, graph, buffers, num_buffers, plan);
	/* The others have been told to go on.  A peer that is lost now will fail the run. */
	if (!agree(&c->agreement))
		c->agreement.fault = (struct fault){ 0 };
}

int fisched_compile(const struct fisched_graph *graph, const struct fisched_plan_attr *plan_attr,
		    const struct fisched_compile_attr *attr, void *const *buffers,
		    uint32_t num_buffers, struct fisched_plan **plan,
		    struct fisched_compile_result *result)
{
	struct compiler c = { .plan_attr = plan_attr,
			      .attr = attr,
			      .agreement.fan_out = AGREE_FLAT,
			      .header.version = WIRE_VERSION };
	const struct fault *fault = &c.agreement.fault;
	struct fisched_compile_result outcome = { 0 };
	struct fisched_plan *made = NULL;

	if (plan && plan_attr && attr && plan_attr->ep && attr->domain &&
	    attr->rank < plan_attr->num_ranks)
		compile(&c, graph, buffers, num_buffers, &made);
	else
		note(&c, -FI_EINVAL, attr ? attr->rank : 0,
		     "an argument is NULL, or the rank is out of range");

	timed_close(&c.timed, &c.agreement.channel);
	for (uint32_t rank = 0; c.graphs && rank < c.header.num_ranks; rank++)
		free(c.graphs[rank].data);
	if (c.graphs)
		free(c.agreement.lost);
	free(c.graphs);
	free(c.own.data);
	if (fault->err) {
		outcome.failed_rank = fault->rank;
		memcpy(outcome.cause, fault->text, sizeof(outcome.cause) - 1);
		fisched_warn("rank %u: %s", outcome.failed_rank, outcome.cause);
		fisched_plan_close(made);
	} else {
		outcome.replaced = c.header.replaced;
	}
	if (plan)
		*plan = fault->err ? NULL : made;
	if (result)
		*result = outcome;
	return fault->err;
}
