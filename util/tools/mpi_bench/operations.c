/* The calls that are timed.  MPI's default error handler ends the job if one fails. */
#include <stdint.h>
#include <string.h>

#include "bench.h"

#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define MPI_Allreduce_init MPIX_Allreduce_init
#endif

static void barrier(struct bench *b)
{
	(void)b;
	MPI_Barrier(MPI_COMM_WORLD);
}

static void allreduce(struct bench *b)
{
	MPI_Allreduce(b->in, b->out, b->count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

/* The same call with other buffers each time, which a cache of calls must cope with. */
static void moving_allreduce(struct bench *b)
{
	size_t offset;

	b->calls++;
	offset = output_offset(b, 0);
	MPI_Allreduce(b->in + offset, b->out + offset, b->count, MPI_DOUBLE, MPI_SUM,
		      MPI_COMM_WORLD);
}

static void start_allreduce(struct bench *b)
{
	MPI_Iallreduce(b->in, b->out, b->count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &b->request);
}

static void iallreduce(struct bench *b)
{
	start_allreduce(b);
	MPI_Wait(&b->request, MPI_STATUS_IGNORE);
}

/* The first call of a case, which is never timed, makes the request. */
static void persistent(struct bench *b)
{
	if (b->request == MPI_REQUEST_NULL)
		MPI_Allreduce_init(b->in, b->out, b->count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD,
				   MPI_INFO_NULL, &b->request);
	MPI_Start(&b->request);
	/* NOLINTNEXTLINE(*MPI-Checker): it does not know of persistent requests */
	MPI_Wait(&b->request, MPI_STATUS_IGNORE);
}

/* A fixed root could run ahead, and the loop would time how fast it injects. */
static void bcast(struct bench *b)
{
	if (++b->root == b->ranks)
		b->root = 0;
	MPI_Bcast(b->root == b->rank ? b->in : b->out, b->count, MPI_DOUBLE, b->root,
		  MPI_COMM_WORLD);
}

static void allgather(struct bench *b)
{
	MPI_Allgather(b->in, b->count, MPI_DOUBLE, b->out, b->count, MPI_DOUBLE, MPI_COMM_WORLD);
}

static void alltoall(struct bench *b)
{
	MPI_Alltoall(b->in, b->count, MPI_DOUBLE, b->out, b->count, MPI_DOUBLE, MPI_COMM_WORLD);
}

static void reduce_scatter(struct bench *b)
{
	MPI_Reduce_scatter(b->in, b->out, b->counts, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void dup_and_free(struct bench *b)
{
	MPI_Comm comm;

	(void)b;
	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	MPI_Comm_free(&comm);
}

/* Shows the work that a library puts off until a communicator is used. */
static void dup_and_use(struct bench *b)
{
	MPI_Comm comm;

	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	MPI_Allreduce(b->in, b->out, b->count, MPI_DOUBLE, MPI_SUM, comm);
	MPI_Comm_free(&comm);
}

/* Fixed work, not a fixed time, so that a thread which takes the core makes it longer. */
void compute(size_t steps)
{
	static volatile uint64_t kept;
	uint64_t state = kept;

	while (steps--)
		state = state * state + 1;
	kept = state;
}

/* Both last several times as long as the allreduce, and are the same for every contestant. */
static void sleep_meanwhile(struct bench *b)
{
	long ns = 1000000 + 16L * b->count;

	nanosleep(&(struct timespec){ ns / 1000000000, ns % 1000000000 }, NULL);
}

static void compute_meanwhile(struct bench *b)
{
	compute(500000 + 12UL * b->count);
}

static const struct operation operations[] = {
	{ "barrier", SHAPE_NONE, barrier, NULL },
	{ "allreduce", SHAPE_SUM, allreduce, NULL },
	{ "iallreduce", SHAPE_SUM, iallreduce, NULL },
	{ "persistent", SHAPE_SUM, persistent, NULL },
	{ "alternating", SHAPE_TWO_SUMS, moving_allreduce, NULL },
	{ "moving", SHAPE_MANY_SUMS, moving_allreduce, NULL },
	{ "bcast", SHAPE_BCAST, bcast, NULL },
	{ "allgather", SHAPE_ALLGATHER, allgather, NULL },
	{ "alltoall", SHAPE_ALLTOALL, alltoall, NULL },
	{ "reduce_scatter", SHAPE_REDUCE_SCATTER, reduce_scatter, NULL },
	{ "pattern", SHAPE_SHIFT, shift_persistently, NULL },
	{ "pieces", SHAPE_PIECES, shift_as_messages, NULL },
	{ "halo", SHAPE_SHIFT, shift_as_messages, NULL },
	{ "halo_copy", SHAPE_SHIFT, shift_persistently, NULL },
	{ "sleep", SHAPE_SUM, start_allreduce, sleep_meanwhile },
	{ "compute", SHAPE_SUM, start_allreduce, compute_meanwhile },
	{ "dup", SHAPE_NONE, dup_and_free, NULL },
	{ "dup_use", SHAPE_SUM, dup_and_use, NULL },
};

const struct operation *find_operation(const char *name)
{
	for (const struct operation *own = sched_operations; own && own->name; own++) {
		if (!strcmp(own->name, name))
			return own;
	}
	for (size_t i = 0; i < sizeof(operations) / sizeof(*operations); i++) {
		if (!strcmp(operations[i].name, name))
			return &operations[i];
	}
	fail("there is no case '%s'", name);
}
