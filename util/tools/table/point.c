/* The machines that the table is made for, and each algorithm's time on one. */
#include <err.h>
#include <math.h>
#include <sys/param.h>

#include "util/lib/base/array.h"
#include "util/lib/graph/graph.h"
#include "util/tools/table/table.h"

#define MIB (UINT64_C(1) << 20)
#define MOST_BUFFER (1024 * MIB)
/* Past these, a rank's memory and descriptors count for more than time.  Alltoall has no choice. */
#define MOST_OPS_OF_RANK 2048
#define MOST_CONNECTIONS 256
#define SAMPLES 3
/* An algorithm whose bound is this far from the best time is not simulated. */
#define HOPELESS 1.25

const struct family families[] = {
	{ "BARRIER", BARRIER, FISCHED_BARRIER, 0, false },
	{ "BCAST", BCAST, FISCHED_BCAST, 32 * MIB, false },
	{ "REDUCE", REDUCE, FISCHED_REDUCE_TO_ROOT, 32 * MIB, false },
	{ "ALLREDUCE", ALLREDUCE, FISCHED_ALLREDUCE, 32 * MIB, false },
	{ "GATHER", GATHER, FISCHED_GATHER, 2 * MIB, true },
	{ "SCATTER", SCATTER, FISCHED_SCATTER, 2 * MIB, true },
	{ "ALLGATHERS", ALLGATHERS, FISCHED_ALLGATHER, 2 * MIB, true },
	{ "ALLTOALL", ALLTOALL, FISCHED_ALLTOALL, 2 * MIB, true },
	{ "REDUCE_SCATTERS", REDUCE_SCATTERS, FISCHED_REDUCE_SCATTER_BLOCK, 2 * MIB, true },
	{ "SCAN", SCAN, FISCHED_SCAN, 32 * MIB, false },
	{ "EXSCAN", EXSCAN, FISCHED_EXSCAN, 32 * MIB, false },
};
const size_t num_families = countof(families);

struct machine {
	struct fisched_loggops between;
	struct host_model hosts;
};

/* fisched_coll(3) says where these numbers come from. */
static struct machine machine_of(const struct point *point)
{
	static const struct fisched_loggops tcp = { 10000, 2500, 500, 0.32, 0.25, 524288 };
	struct machine machine = { tcp, { point->per_host, LOCAL_LOGGOPS_DEFAULT } };

	if (point->uses_network || point->hosts == 1)
		return machine;
	machine.between = machine.hosts.local;
	machine.between.latency = 250;
	machine.between.gap = 5;
	machine.between.gap_per_byte = 0.025;
	machine.hosts.local.latency = 50;
	return machine;
}

static void must(int ret)
{
	if (ret)
		errx(EXIT_FAILURE, "%s", fi_strerror(-ret));
}

static struct fisched_layout *layout_of(const struct point *point)
{
	uint32_t ranks = point_ranks(point),
		 per_host = point->uses_network ? point->per_host : ranks;
	struct fisched_layout *layout;

	must(job_layout(ranks, per_host, per_host, point->per_host, &layout));
	return layout;
}

static void describe(void *arg, uint32_t rank, struct fisched_coll *coll)
{
	const struct point *point = arg;

	(void)rank;
	*coll = (struct fisched_coll){ .kind = point->family->kind,
				       .datatype = FI_DOUBLE,
				       .op = FI_SUM,
				       .len = point->bytes };
}

bool point_is_in_range(const struct point *point)
{
	uint32_t ranks = point_ranks(point);

	if (point->uses_network ? point->hosts < 2 : ranks > SIMULATED_PER_HOST + 1)
		return false;
	return ranks > 2 && point->bytes <= point->family->most_bytes &&
	       (!point->family->has_blocks || point->bytes * ranks <= MOST_BUFFER);
}

const char *point_choose(const struct point *point)
{
	struct fisched_layout *layout = layout_of(point);
	struct fisched_coll coll;
	const char *name;

	describe((void *)point, 0, &coll);
	name = fisched_coll_choose(layout, &coll);
	fisched_layout_free(layout);
	return name;
}

struct estimate {
	double bound;
	uint64_t ops;
};

/* No run ends before a rank's CPU has done its part, or its messages have left the card. */
struct load {
	double cpu, card;
};

static bool leaves_host(const struct fisched_layout *layout, uint32_t rank,
			const struct fisched_op *op)
{
	return is_transfer(op) && layout->host[op->peer] != layout->host[rank];
}

static struct load load_of(const struct machine *machine, const struct fisched_layout *layout,
			   const struct fisched_graph *graph, uint32_t rank)
{
	struct load load = { 0 };

	for (const struct fisched_op *op = graph->ops; op < graph->ops + graph->num_ops; op++) {
		bool crosses = leaves_host(layout, rank, op);
		const struct fisched_loggops *model =
			crosses ? &machine->between : &machine->hosts.local;
		double bytes = op->len ? (double)(op->len - 1) : 0;

		if (op->kind != FISCHED_NOOP)
			load.cpu += (is_transfer(op) ? model->overhead : model->gap) +
				    bytes * model->overhead_per_byte;
		if (crosses && op->kind == FISCHED_SEND)
			load.card += model->gap + bytes * model->gap_per_byte;
	}
	return load;
}

static bool is_too_costly(const struct point *point, const struct fisched_layout *layout,
			  const struct fisched_graph *graph, uint32_t rank)
{
	struct table peers = { 0 };
	bool too_many;

	if (point->family->kind == FISCHED_ALLTOALL)
		return false;
	if (graph->num_ops > MOST_OPS_OF_RANK)
		return true;
	for (const struct fisched_op *op = graph->ops;
	     point->uses_network && graph->num_ops > MOST_CONNECTIONS &&
	     op < graph->ops + graph->num_ops;
	     op++)
		if (leaves_host(layout, rank, op))
			must(MIN(table_add(&peers, &op->peer, sizeof(op->peer)), 0));
	too_many = peers.count > MOST_CONNECTIONS;
	table_free(&peers);
	return too_many;
}

/*
 * From the ranks of the first host, or the first two.  It ends early at an algorithm that is too
 * large to simulate, and then takes the other ranks to use the card as the last did.
 */
static struct estimate estimate_of(const struct point *point, const struct fisched_layout *layout,
				   const char *algorithm, uint64_t most_ops)
{
	struct machine machine = machine_of(point);
	struct estimate estimate = { 0 };
	uint64_t ops = 0, longest = 0;
	double card = 0;

	for (uint32_t rank = 0; rank < MAX(point->per_host, 2) && isfinite(estimate.bound);
	     rank++) {
		struct fisched_graph *graph;
		struct fisched_coll coll;
		struct load load;

		describe((void *)point, rank, &coll);
		must(fisched_coll_build(layout, rank, &coll, algorithm, &graph));
		load = load_of(&machine, layout, graph, rank);
		card += rank < point->per_host ? load.card : 0;
		estimate.bound = is_too_costly(point, layout, graph, rank) ?
					 INFINITY :
					 MAX(estimate.bound, MAX(load.cpu, card));
		ops += graph->num_ops;
		longest = MAX(longest, graph->num_ops);
		fisched_graph_free(graph);
		/* A root is not typical. */
		estimate.ops = (ops - longest) * layout->size / MAX(rank, 1);
		if (rank >= SAMPLES && estimate.ops > most_ops) {
			estimate.bound = MAX(estimate.bound,
					     card + load.card * (point->per_host - rank - 1));
			break;
		}
	}
	return estimate;
}

static double time_of(const struct point *point, const struct fisched_layout *layout,
		      const char *algorithm)
{
	struct machine machine = machine_of(point);
	struct fisched_job *job;
	uint64_t time;

	must(job_from_coll(layout, describe, (void *)point, algorithm, &job));
	must(job_simulate(job, &machine.between, &machine.hosts, NULL, &time));
	fisched_job_free(job);
	return (double)time;
}

/* The one with the lowest bound among those that are left, or -1. */
static int most_promising(const struct point *point, uint32_t left)
{
	int best = -1;

	for (int i = 0; i < MOST_ALGORITHMS; i++)
		if (left >> i & 1 && (best < 0 || point->times[i] < point->times[best]))
			best = i;
	return best;
}

bool point_simulate(struct point *point, const struct simulation *simulation, const char *exact)
{
	enum fisched_coll_kind kind = point->family->kind;
	struct fisched_layout *layout;
	uint32_t affordable = 0, too_large = 0, needed = 0;
	double untried = INFINITY;

	if (point_ranks(point) > simulation->most_ops / 2)
		return false;
	layout = layout_of(point);
	layout->simulated = simulation->rows;
	point->best = INFINITY;
	for (uint32_t i = 0; i < MOST_ALGORITHMS; i++) {
		const char *name = fisched_coll_algorithm(kind, i);
		struct estimate estimate;

		point->times[i] = INFINITY;
		if (!name || (coll_find(kind, name)->flags & COLL_TWO_LEVEL &&
			      !(layout->shape.traits & COLL_SHARED_HOSTS)))
			continue;
		estimate = estimate_of(point, layout, name, simulation->most_ops);
		point->times[i] = estimate.bound;
		needed |= (uint32_t)(name == exact) << i;
		if (estimate.ops <= simulation->most_ops && isfinite(estimate.bound)) {
			affordable |= 1U << i;
		} else {
			too_large |= 1U << i;
			untried = MIN(untried, estimate.bound);
		}
	}
	for (int i; !(needed & ~affordable) && (i = most_promising(point, affordable)) >= 0;) {
		/* The best time is yet to come, and could not rule out those that are untried. */
		if (point->times[i] >= untried && point->best > untried)
			break;
		if (point->times[i] < point->best * HOPELESS || needed >> i & 1) {
			point->times[i] = time_of(point, layout, fisched_coll_algorithm(kind, i));
			point->best = MIN(point->best, point->times[i]);
		}
		affordable &= ~(1U << i);
		needed &= ~(1U << i);
	}
	/* A bound must not pass for a good time. */
	for (int i = 0; i < MOST_ALGORITHMS; i++)
		if (too_large >> i & 1)
			point->times[i] = MAX(point->times[i], point->best * HOPELESS);
	fisched_layout_free(layout);
	return !needed && isfinite(point->best) && point->best <= untried;
}
