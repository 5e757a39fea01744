/* The calls that are timed.  MPI's default error handler ends the job if one fails. */
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>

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

static void start_timed_allreduce(struct bench *b)
{
	const int calls = 16;

	for (int pass = 0; !b->blocking_time && pass < 2; pass++) {
		double start = read_clock(CLOCK_MONOTONIC);

		for (int i = 0; i < calls; i++)
			allreduce(b);
		if (pass)
			b->blocking_time = largest(read_clock(CLOCK_MONOTONIC) - start) / calls;
	}
	start_allreduce(b);
} /* NOLINT(*MPI-Checker): the caller waits */

/* Each contestant sleeps for twice its own blocking time, and 100 us. */
static void nap_meanwhile(struct bench *b)
{
	long ns = 100000 + (long)(2e9 * b->blocking_time);
	int slack = prctl(PR_GET_TIMERSLACK);

	prctl(PR_SET_TIMERSLACK, 1);
	nanosleep(&(struct timespec){ ns / 1000000000, ns % 1000000000 }, NULL);
	prctl(PR_SET_TIMERSLACK, slack);
}

static void compute_meanwhile(struct bench *b)
{
	compute(500000 + 12UL * b->count);
}

static const struct operation operations[] = {
	{ "barrier", SHAPE_NONE, .call = barrier },
	{ "allreduce", SHAPE_SUM, .call = allreduce },
	{ "iallreduce", SHAPE_SUM, .call = iallreduce },
	{ "persistent", SHAPE_SUM, .call = persistent },
	{ "alternating", SHAPE_TWO_SUMS, .call = moving_allreduce },
	{ "moving", SHAPE_MANY_SUMS, .call = moving_allreduce },
	{ "bcast", SHAPE_BCAST, .call = bcast },
	{ "allgather", SHAPE_ALLGATHER, .call = allgather },
	{ "alltoall", SHAPE_ALLTOALL, .call = alltoall },
	{ "reduce_scatter", SHAPE_REDUCE_SCATTER, .call = reduce_scatter },
	{ "pattern", SHAPE_SHIFT, .call = shift_persistently },
	{ "pieces", SHAPE_PIECES, .call = shift_as_messages },
	{ "halo", SHAPE_SHIFT, .call = shift_as_messages },
	{ "halo_copy", SHAPE_SHIFT, .call = shift_persistently },
	{ "sleep", SHAPE_SUM, start_allreduce, .meanwhile = sleep_meanwhile },
	{ "nap", SHAPE_SUM, start_timed_allreduce, .meanwhile = nap_meanwhile },
	{ "compute", SHAPE_SUM, start_allreduce, .meanwhile = compute_meanwhile },
	{ "dup", SHAPE_NONE, .call = dup_and_free },
	{ "dup_use", SHAPE_SUM, .call = dup_and_use },
	{ 0 },
};

const struct operation *find_operation(const char *name)
{
	const struct operation *tables[] = { sched_operations, operations, application_operations };

	for (size_t i = 0; i < sizeof(tables) / sizeof(const struct operation *); i++) {
		for (const struct operation *found = tables[i]; found && found->name; found++) {
			if (!strcmp(found->name, name))
				return found;
		}
	}
	fail("there is no case '%s'", name);
}
