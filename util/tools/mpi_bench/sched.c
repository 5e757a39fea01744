/* The operations that only the contestant "sched" has.  Patterns get an endpoint of their own. */
#include <rdma/fi_cm.h>

#include <fisched/pattern.h>

#include "bench.h"
#include "endpoint.h"

/* The script links the libfisched that fi_sched_exec belongs to, if there is one. */
#pragma weak fisched_pattern_open
#pragma weak fisched_pattern_close
#pragma weak fisched_pattern_array
#pragma weak fisched_pattern_put
#pragma weak fisched_pattern_commit
#pragma weak fisched_pattern_start
#pragma weak fisched_pattern_wait
#pragma weak fisched_pattern_error

enum {
	INPUT,
	OUTPUT
};

static struct bench_endpoint endpoint;
static struct fisched_pattern *pattern;

static void connect_ranks(const struct bench *b)
{
	open_endpoint(&endpoint, NULL, FI_SCHEDULE | FI_TAGGED | FI_RMA);
	for (int rank = 0; rank < b->ranks; rank++) {
		char name[FI_NAME_MAX];
		size_t len = sizeof(name);

		if (fi_getname(&endpoint.ep->fid, name, &len))
			fail("the endpoint has no name");
		MPI_Bcast(name, sizeof(name), MPI_BYTE, rank, MPI_COMM_WORLD);
		if (fi_av_insert(endpoint.av, name, 1, NULL, 0, NULL) != 1)
			fail("the address of rank %d was refused", rank);
	}
	MPI_Barrier(MPI_COMM_WORLD);
}

static void close_pattern(struct bench *b)
{
	(void)b;
	fisched_pattern_close(pattern);
}

static int commit_pattern(struct bench *b)
{
	struct fisched_pattern_attr attr;

	if (!fisched_pattern_open)
		fail("fi_sched_exec does not belong to a libfisched that has patterns");
	if (!endpoint.ep)
		connect_ranks(b);
	attr = (struct fisched_pattern_attr){ .info = endpoint.info,
					      .domain = endpoint.domain,
					      .ep = endpoint.ep,
					      .num_ranks = b->ranks,
					      .rank = b->rank,
					      .space = 1 };
	if (fisched_pattern_open(&attr, &pattern))
		fail("a pattern did not open");
	b->finish = close_pattern;

	fisched_pattern_array(pattern, INPUT, b->in, b->capacity * sizeof(double));
	fisched_pattern_array(pattern, OUTPUT, b->out, b->capacity * sizeof(double));
	for (int i = 0; i < output_blocks(b); i++) {
		struct fisched_piece piece = {
			.from = { .array = INPUT, .offset = source_offset(b, i) * sizeof(double) },
			.to = { .array = OUTPUT, .offset = output_offset(b, i) * sizeof(double) },
			.len = b->count * sizeof(double),
		};

		fisched_pattern_put(pattern, ring_neighbour(b, 1), &piece);
	}
	return fisched_pattern_commit(pattern);
}

static void run_pattern(struct bench *b)
{
	if ((!b->finish && commit_pattern(b)) || fisched_pattern_start(pattern) ||
	    fisched_pattern_wait(pattern))
		fail("%s", fisched_pattern_error(pattern));
}

const struct operation sched_operations[] = {
	{ "pattern", SHAPE_SHIFT, .call = run_pattern },
	{ "pieces", SHAPE_PIECES, .call = run_pattern },
	{ "halo", SHAPE_SHIFT, .call = halo_in_place },
	{ "halo_copy", SHAPE_SHIFT, .call = halo_copied },
	{ NULL, SHAPE_NONE, .call = NULL },
};
