/* Prints a collective of util/lib/coll for all ranks. */
#include <strings.h>

#include "util/lib/base/array.h"
#include "util/tools/goal/tool.h"

/* Where every rank takes an array of all blocks, the time grows with the square of the ranks. */
#define MAX_RANKS_WITH_ARRAYS 16384

#define refuse(...) (launch_warn(NULL, __VA_ARGS__), EXIT_TROUBLE)

struct call {
	struct fisched_coll coll;
	uint32_t ranks;
	struct fisched_block *blocks;
	struct fisched_neighbor destinations[2], sources[2];
};

/* Blocks that may differ do: they take one, two and three times the size in turn. */
static uint64_t uneven(const struct call *call, uint32_t index)
{
	return call->coll.len * (1 + index % 3);
}

static void lay_out(struct call *call, uint32_t turn)
{
	int64_t offset = 0;

	for (uint32_t i = 0; i < call->ranks; i++) {
		call->blocks[i] = (struct fisched_block){ offset, uneven(call, turn + i) };
		offset += (int64_t)call->blocks[i].len;
	}
}

static void describe(void *arg, uint32_t rank, struct fisched_coll *coll)
{
	struct call *call = arg;

	*coll = call->coll;
	coll->in_blocks = coll->out_blocks = call->blocks;
	if (coll->kind == FISCHED_ALLTOALLV)
		lay_out(call, rank);
	if (coll->kind == FISCHED_GATHERV || coll->kind == FISCHED_SCATTERV ||
	    coll->kind == FISCHED_ALLGATHERV)
		coll->len = uneven(call, rank);

	/* The neighbours are those of a ring, and the tag is the direction. */
	for (uint32_t side = 0; side < 2; side++) {
		uint32_t peer = (rank + (side ? 1 : call->ranks - 1)) % call->ranks;
		struct fisched_block block = { (int64_t)(side * coll->len), coll->len };

		call->destinations[side] = (struct fisched_neighbor){ peer, side, block };
		call->sources[side] = (struct fisched_neighbor){ peer, !side, block };
	}
	coll->destinations = call->destinations;
	coll->sources = call->sources;
	coll->num_destinations = coll->num_sources = 2;
}

static const char *kind_name(unsigned int kind)
{
	return fisched_coll_name(kind);
}

static int find(const char *(*name)(unsigned int), const char *what, const char *text)
{
	for (unsigned int i = 0; name(i); i++) {
		if (!strcasecmp(name(i), text))
			return (int)i;
	}
	launch_warn(NULL, "unknown %s '%s', which is none of:", what, text);
	for (unsigned int i = 0; name(i); i++)
		fprintf(stderr, " %s%s", name(i), name(i + 1) ? "" : "\n");
	return -1;
}

static void list(enum fisched_coll_kind kind, FILE *out)
{
	fprintf(out, "%s:", fisched_coll_name(kind));
	for (uint32_t i = 0; fisched_coll_algorithm(kind, i); i++)
		fprintf(out, " %s", fisched_coll_algorithm(kind, i));
	fputc('\n', out);
}

static bool reduces(enum fisched_coll_kind kind)
{
	return kind == FISCHED_REDUCE_TO_ROOT || kind == FISCHED_ALLREDUCE ||
	       (kind >= FISCHED_REDUCE_SCATTER_BLOCK && kind <= FISCHED_EXSCAN);
}

static int take_arguments(const struct options *options, struct fisched_coll *coll)
{
	const char *usual = options->size % sizeof(double) ? "uint8" : "double";
	int datatype = find(datatype_name, "type", options->type ? options->type : usual);
	int op = find(reduce_op_name, "op", options->op);
	const char *wrong;

	if (datatype < 0 || op < 0)
		return EXIT_TROUBLE;
	coll->flags = options->in_place ? FISCHED_COLL_IN_PLACE : 0;
	coll->root = (uint32_t)options->root;
	coll->datatype = datatype;
	coll->op = op;
	coll->len = options->size;

	wrong = reduction_fault(&(struct fisched_op){
		.kind = FISCHED_REDUCE, .datatype = datatype, .op = op, .len = coll->len });
	if (wrong && reduces(coll->kind))
		return refuse("%s of %s: %s", options->op, datatype_name(datatype), wrong);
	if (options->root >= options->ranks)
		return refuse("--root must be less than --ranks");
	if (options->in_place && coll->kind == FISCHED_NEIGHBOR)
		return refuse("%s cannot be in place", options->operand);
	if (options->ranks > MAX_RANKS_WITH_ARRAYS &&
	    (coll->kind == FISCHED_ALLGATHERV || coll->kind == FISCHED_ALLTOALLV ||
	     coll->kind == FISCHED_REDUCE_SCATTER))
		return refuse("%s has a limit of %d ranks", options->operand,
			      MAX_RANKS_WITH_ARRAYS);
	return 0;
}

/* Builds each graph and drops it, to refuse a job that is too big before it takes memory. */
static int measure(const struct fisched_layout *layout, struct call *call, const char *algorithm)
{
	uint64_t ops = 0;
	int ret = 0;

	for (uint32_t rank = 0; rank < call->ranks && !ret && ops <= JOB_MAX_OPS; rank++) {
		struct fisched_graph *graph;
		struct fisched_coll coll;

		describe(call, rank, &coll);
		ret = fisched_coll_build(layout, rank, &coll, algorithm, &graph);
		if (ret)
			break;
		ops += fisched_graph_num_ops(graph);
		fisched_graph_free(graph);
	}
	if (ret == -FI_ENOENT) {
		launch_warn(NULL, "unknown algorithm '%s', which is none of those of", algorithm);
		list(call->coll.kind, stderr);
		return EXIT_TROUBLE;
	}
	if (ops > JOB_MAX_OPS)
		return refuse("the schedule would be past the limit of %u operations", JOB_MAX_OPS);
	return ret;
}

int generate(const struct options *options)
{
	int ret = options->operand ? find(kind_name, "collective", options->operand) : 0;
	struct call call = { .coll.kind = ret, .ranks = (uint32_t)options->ranks };
	struct fisched_layout *layout = NULL;
	struct fisched_job *job = NULL;

	if (ret < 0)
		return EXIT_TROUBLE;
	if (options->list) {
		do
			list(call.coll.kind++, stdout);
		while (!options->operand && fisched_coll_name(call.coll.kind));
		return 0;
	}

	ret = take_arguments(options, &call.coll);
	if (ret)
		return ret;
	if (!array_new(call.blocks, call.ranks))
		return -FI_ENOMEM;
	lay_out(&call, 0);
	ret = job_layout(call.ranks, options->hosts.ranks ? options->hosts.ranks : 1,
			 options->per_node, options->per_cache, &layout);
	if (!ret)
		ret = measure(layout, &call, options->algorithm);
	if (!ret)
		ret = job_from_coll(layout, describe, &call, options->algorithm, &job);
	if (!ret)
		ret = fisched_goal_write(job, options->plain ? FISCHED_GOAL_PLAIN : 0, stdout);
	fisched_job_free(job);
	fisched_layout_free(layout);
	free(call.blocks);
	return ret;
}
