/*
 * The schedules of all ranks of a job, in flat arrays.
 *
 * A job is filled in any order and then sealed.  Every analysis takes a sealed
 * job, and none changes it.
 */
#ifndef ANALYSIS_JOB_JOB_H
#define ANALYSIS_JOB_JOB_H

#include <stdbool.h>
#include <string.h>

#include <fisched/coll.h>
#include <fisched/goal.h>

#include "util/lib/base/table.h"

/* The index of no operation or event. */
#define JOB_NONE UINT32_MAX

#define JOB_MAX_RANKS (1U << 20)
#define JOB_MAX_OPS (1U << 24)
#define JOB_MAX_EDGES (1U << 26)
/* The bound on a length, a calc and an offset of either sign, which keeps their sums in range. */
#define JOB_MAX_LEN (INT64_C(1) << 40)

/* When a send is done. */
enum send_mode {
	SEND_STANDARD,	  /* at once or when it is matched, as its size and the model have it */
	SEND_BUFFERED,	  /* at once */
	SEND_SYNCHRONOUS, /* when it is matched */
};

struct job_op {
	struct fisched_op op; /* its buffers are indices into the job's */
	uint32_t rank;
	uint32_t line;	/* 0 if it came from no file */
	uint32_t label; /* in the job's names; 0 for none */
	uint32_t site;	/* of a recording; 0 for none */
	uint8_t cpu;
	uint8_t nic;
	uint8_t mode;
};

/* A buffer belongs to one rank, so equal indices mean the same memory. */
struct job_buffer {
	struct fisched_buffer_info info; /* scratch if the name starts with "tmp" */
	uint32_t rank;
	uint32_t name; /* in the job's names */
	uint32_t id;   /* in the graph of its rank: they count from 1 as they are added */
	uint32_t next; /* from job_seal: the rank's buffer with the next id, or 0 */
};

/* One end of an edge, as the other end lists it. */
struct job_arc {
	uint32_t op : 31;
	uint32_t started : 1; /* FI_SCHED_EDGE_STARTED */
};

/* The list of operation i is arcs[first[i]] up to arcs[first[i + 1]], by rising index. */
struct job_lists {
	uint32_t *first;
	struct job_arc *arcs;
};

struct fisched_job {
	uint32_t num_ranks;
	uint32_t num_ops;
	uint32_t num_edges;
	uint32_t num_buffers; /* buffers[1] to buffers[num_buffers]; 0 is FISCHED_NO_BUFFER */
	struct job_op *ops;
	struct fi_sched_edge *edges; /* both ends are on one rank */
	struct job_buffer *buffers;
	struct table names;
	char *source;		     /* the name of the file, or NULL */
	struct recording *recording; /* or NULL */
	bool is_excerpt;	     /* of a recording, which sees no copy within a rank */
	int error;		     /* the first failure to add something */

	/* From job_seal.  Rank r has the operations from first_op[r] up to first_op[r + 1]. */
	uint32_t *first_op;
	uint32_t *first_buffer; /* of each rank, or 0 */
	struct job_lists preds, succs;
	uint32_t bare; /* the first transfer that has bytes but no buffer, or JOB_NONE */

	/* For job.c and graphs.c alone. */
	uint32_t max_ops, max_edges, max_buffers;
	uint32_t *rank_buffers;
	struct table buffer_keys;
};

/* fisched_job_free frees it. */
int job_create(uint32_t num_ranks, struct fisched_job **job);

/*
 * Each of these returns an id or index, or a negative FI_E* code: -FI_E2BIG
 * past a limit above.  The job keeps its first failure for job_seal to return.
 */
int job_name(struct fisched_job *job, const char *text);
int job_buffer(struct fisched_job *job, uint32_t rank, const char *name); /* finds or adds */
int job_add_op(struct fisched_job *job, const struct job_op *op);
int job_add_edge(struct fisched_job *job, uint32_t before, uint32_t after, uint32_t flags);

/*
 * Adds the graph of a rank that has no buffers yet, whose buffers keep their
 * ids.  They are named "in" and "out" (FISCHED_INPUT and FISCHED_OUTPUT), "bID"
 * or, if scratch, "tmpID".  Returns the index of the first operation.
 */
int job_add_graph(struct fisched_job *job, uint32_t rank, const struct fisched_graph *graph);

/* Groups the operations by rank, which renumbers them unless they were added so, and indexes. */
int job_seal(struct fisched_job *job);

/* Seals the job unless ret is a failure to fill it, and frees it if either fails. */
int job_finish(struct fisched_job **job, int ret);

/* Fills in the arguments of one rank's call.  What they point to need last only until the next. */
typedef void (*job_coll_fn)(void *arg, uint32_t rank, struct fisched_coll *coll);

/* A sealed job of a collective of util/lib/coll. */
int job_from_coll(const struct fisched_layout *layout, job_coll_fn describe, void *arg,
		  const char *algorithm, struct fisched_job **job);

/* A layout in which so many consecutive ranks share a host, a NUMA node and a cache. */
int job_layout(uint32_t size, uint32_t per_host, uint32_t per_node, uint32_t per_cache,
	       struct fisched_layout **layout);

/* Prints "FILE:LINE: rank R: LABEL: ", without what is not known, to start a line of a report. */
void job_print_site(const struct fisched_job *job, uint32_t op, FILE *out);

/* Prints "LABEL (rank R, line N)" in the middle of one.  With no label, "#N" is a rank's Nth. */
void job_print_ref(const struct fisched_job *job, uint32_t op, FILE *out);

static inline const char *job_buffer_name(const struct fisched_job *job, uint32_t buffer)
{
	return table_key(&job->names, job->buffers[buffer].name);
}

static inline bool is_scratch_name(const char *name)
{
	return !strncmp(name, "tmp", strlen("tmp"));
}

static inline bool is_transfer(const struct fisched_op *op)
{
	return op->kind == FISCHED_SEND || op->kind == FISCHED_RECV;
}

/* A recorded program has put a new value in memory. */
static inline bool is_write(const struct fisched_op *op)
{
	return op->kind == FISCHED_COPY && op->dst.buffer && !op->src.buffer;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): arc is declared. */
#define job_foreach(arc, lists, i)                                          \
	for (const struct job_arc *arc = &(lists)->arcs[(lists)->first[i]]; \
	     arc < &(lists)->arcs[(lists)->first[(i) + 1]]; arc++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* In disjoint sets, where a root is its own parent.  It shortens the path. */
static inline uint32_t forest_root(uint32_t *parent, uint32_t node)
{
	while (parent[node] != node)
		node = parent[node] = parent[parent[node]];
	return node;
}

#endif /* ANALYSIS_JOB_JOB_H */
