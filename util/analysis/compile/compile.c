/*
 * Rank 0 gathers the graphs, optimizes them as one job and hands them back.
 *
 * After each step that can fail, all ranks vote.  So they leave together, with
 * one cause, and no graph is sent until its receiver is known to have room.
 */
#include <stdarg.h>

#include "util/analysis/compile/wire.h"
#include "util/analysis/detect/detect.h"
#include "util/lib/base/array.h"
#include "util/lib/base/log.h"
#include "util/lib/graph/internal.h"

/* A flag of a vote, beside FISCHED_COMPILE_REORDER: no two buffers share memory. */
#define VOTE_DISJOINT (1U << 31)

/* A rank's state on the way to rank 0, and everyone's on the way back. */
struct vote {
	uint32_t version;
	uint32_t num_ranks;
	int32_t err;
	uint32_t flags;
	uint64_t len; /* of the graph that is to follow */
	struct fisched_compile_result result;
};

struct compiler {
	const struct fisched_plan_attr *plan_attr;
	const struct fisched_compile_attr *attr;
	struct channel channel;
	struct vote vote;
	struct bytes own;
	bool cut_off; /* from rank 0 */
	struct peer {
		struct bytes graph;
		bool lost;
	} * peers; /* on rank 0, by rank */
};

/* Keeps the first failure.  Returns whether there is none. */
__attribute__((format(printf, 4, 5))) static bool note(struct compiler *c, int err, uint32_t rank,
						       const char *format, ...)
{
	struct fisched_compile_result *result = &c->vote.result;
	va_list args;

	if (err < 0 && !c->vote.err) {
		c->vote.err = err;
		result->failed_rank = rank;
		va_start(args, format);
		vsnprintf(result->cause, sizeof(result->cause), format, args);
		va_end(args);
	}
	return !c->vote.err;
}

static bool note_step(struct compiler *c, int err, const char *step)
{
	return note(c, err, c->attr->rank, "cannot %s: %s", step, fi_strerror(-err));
}

/* False if the peer is out of reach, now or before. */
static bool move(struct compiler *c, bool sends, uint32_t rank, void *data, size_t len)
{
	bool *lost = !rank ? &c->cut_off : c->peers ? &c->peers[rank].lost : &(bool){ false };
	const fi_addr_t *addrs = c->plan_attr->addrs;
	int ret;

	if (*lost)
		return false;
	ret = channel_move(&c->channel, sends, addrs ? addrs[rank] : rank, data, len);
	note(c, ret, rank, "cannot %s rank %u: %s", sends ? "send to" : "hear from", rank,
	     fi_strerror(-ret));
	*lost = ret;
	return !ret;
}

static bool receive_vote(struct compiler *c, uint32_t rank, struct vote *vote)
{
	if (!move(c, false, rank, vote, sizeof(*vote)))
		return false;
	vote->result.cause[sizeof(vote->result.cause) - 1] = '\0';
	if (vote->version != WIRE_VERSION || vote->err > 0 || vote->len > WIRE_MAX_BYTES) {
		note(c, -FI_EINVAL, rank, "rank %u speaks another version of libfisched", rank);
		return false;
	}
	return true;
}

/* Rank 0 learns of any failure, and of the length of each graph if sizes is set. */
static void collect_votes(struct compiler *c, bool sizes)
{
	uint64_t total = c->own.len;
	struct vote vote;

	c->vote.len = c->own.len;
	if (c->attr->rank)
		move(c, true, 0, &c->vote, sizeof(c->vote));
	for (uint32_t rank = 1; !c->attr->rank && rank < c->vote.num_ranks; rank++) {
		if (!receive_vote(c, rank, &vote))
			continue;
		note(c, vote.err, vote.result.failed_rank, "%s", vote.result.cause);
		note(c, vote.num_ranks == c->vote.num_ranks ? 0 : -FI_EINVAL, rank,
		     "rank %u counts %u ranks, and rank 0 counts %u", rank, vote.num_ranks,
		     c->vote.num_ranks);
		c->vote.flags &= vote.flags;
		total += vote.len;
		if (!sizes || !note(c, total > WIRE_MAX_BYTES ? -FI_E2BIG : 0, rank,
				    "the graphs take more than 1 GiB"))
			continue;
		c->peers[rank].graph = (struct bytes){ malloc(vote.len + 1), vote.len };
		note_step(c, c->peers[rank].graph.data ? 0 : -FI_ENOMEM, "hold the graphs");
	}
}

/* Returns what all are told: whether to go on.  A failure to tell one waits for the next vote. */
static bool announce(struct compiler *c)
{
	struct vote vote = c->vote;

	if (c->attr->rank) {
		if (receive_vote(c, 0, &vote) && (vote.err || !c->vote.err))
			c->vote = vote;
		return !c->vote.err;
	}
	for (uint32_t rank = 1; rank < vote.num_ranks; rank++) {
		if (c->peers) {
			vote.len = c->peers[rank].graph.len;
			/* A rank that was only late would wait for this. */
			c->peers[rank].lost &= !vote.err;
		}
		move(c, true, rank, &vote, sizeof(vote));
	}
	return !vote.err;
}

static bool agree(struct compiler *c, bool sizes)
{
	collect_votes(c, sizes);
	return announce(c);
}

static void move_graphs(struct compiler *c, bool to_root)
{
	if (c->attr->rank)
		move(c, to_root, 0, c->own.data, c->own.len);
	for (uint32_t rank = 1; !c->attr->rank && rank < c->vote.num_ranks; rank++)
		move(c, !to_root, rank, c->peers[rank].graph.data, c->peers[rank].graph.len);
}

static struct bytes *graph_of(struct compiler *c, uint32_t rank)
{
	return rank ? &c->peers[rank].graph : &c->own;
}

static bool make_job(struct compiler *c, struct fisched_job **job)
{
	int ret = job_create(c->vote.num_ranks, job);

	for (uint32_t rank = 0; rank < c->vote.num_ranks && ret >= 0; rank++) {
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

	for (uint32_t rank = 0; rank < c->vote.num_ranks && !ret; rank++) {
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
	uint32_t flags = c->vote.flags & FISCHED_COMPILE_REORDER ? JOB_REORDER : 0;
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
	} else if (c->vote.flags & VOTE_DISJOINT) {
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
		c->vote.result.replaced = ret;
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

	if (!attr->rank && !array_new(c->peers, c->vote.num_ranks))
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
	c->vote.flags = attr->flags | (ret > 0 ? VOTE_DISJOINT : 0);
	note_step(c, ret < 0 ? ret : wire_pack(graph, &c->own), "pack the graph");
}

/* Returns whether to go on.  If anything was replaced, c->own is then the new graph. */
static bool exchange(struct compiler *c)
{
	if (!agree(c, true))
		return false;
	move_graphs(c, true);
	if (!c->attr->rank && !c->vote.err)
		optimize(c);
	if (!announce(c))
		return false;
	if (!c->vote.result.replaced)
		return true;
	if (c->attr->rank) {
		free(c->own.data);
		c->own = (struct bytes){ malloc(c->vote.len + 1), c->vote.len };
		note_step(c, c->own.data ? 0 : -FI_ENOMEM, "hold the new graph");
	}
	if (!agree(c, false))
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

	if (c->vote.result.replaced && !c->vote.err) {
		/* These promises were made of other messages. */
		attr.setup_flags &= ~(FI_SCHEDULE_RECV_DISJOINT | FI_SCHEDULE_REMOTE_READY);
		if (note_step(c, wire_unpack(c->own, &new), "read the new graph") &&
		    !stays_inside(new, graph))
			note(c, -FI_EINVAL, 0, "the new graph reaches outside the buffers");
	}
	if (!c->vote.err &&
	    note_step(c, fisched_plan_create(new ? new : graph, &attr, buffers, num_buffers, plan),
		      "create the plan"))
		note_step(c, fi_sched_set_space(fisched_plan_sched(*plan), c->attr->space),
			  "set the space");
	fisched_graph_free(new);
}

static void compile(struct compiler *c, const struct fisched_graph *graph, void *const *buffers,
		    uint32_t num_buffers, struct fisched_plan **plan)
{
	c->vote.num_ranks = c->plan_attr->num_ranks;
	if (!note_step(c, channel_open(&c->channel, c->plan_attr->ep, c->attr), "open a schedule"))
		return;
	take_input(c, graph, buffers, num_buffers);
	if (!exchange(c))
		return;
	make_plan(c, graph, buffers, num_buffers, plan);
	/* The others have been told to go on.  A peer that is lost now will fail the run. */
	if (agree(c, false) && c->vote.err)
		c->vote = (struct vote){ .num_ranks = c->vote.num_ranks,
					 .result.replaced = c->vote.result.replaced };
}

int fisched_compile(const struct fisched_graph *graph, const struct fisched_plan_attr *plan_attr,
		    const struct fisched_compile_attr *attr, void *const *buffers,
		    uint32_t num_buffers, struct fisched_plan **plan,
		    struct fisched_compile_result *result)
{
	struct compiler c = { .plan_attr = plan_attr, .attr = attr, .vote.version = WIRE_VERSION };
	struct fisched_plan *made = NULL;

	if (plan && plan_attr && attr && plan_attr->ep && attr->domain &&
	    attr->rank < plan_attr->num_ranks)
		compile(&c, graph, buffers, num_buffers, &made);
	else
		note(&c, -FI_EINVAL, attr ? attr->rank : 0,
		     "an argument is NULL, or the rank is out of range");

	channel_close(&c.channel);
	for (uint32_t rank = 0; c.peers && rank < c.vote.num_ranks; rank++)
		free(c.peers[rank].graph.data);
	free(c.peers);
	free(c.own.data);
	if (c.vote.err) {
		fisched_warn("rank %u: %s", c.vote.result.failed_rank, c.vote.result.cause);
		c.vote.result.replaced = 0;
		if (made)
			fisched_plan_close(made);
	}
	if (plan)
		*plan = c.vote.err ? NULL : made;
	if (result)
		*result = c.vote.result;
	return c.vote.err;
}
