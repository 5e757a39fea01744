#include "util/tools/tune/trial.h"

#include <ctype.h>
#include <dlfcn.h>
#include <err.h>
#include <math.h>
#include <stdarg.h>
#include <sys/param.h>

#define LARGEST_SIZE ((size_t)8 << 20)
#define LARGEST_BUFFER ((size_t)64 << 20)
#define ROUNDS 7
#define MOST_CALLS 100000
/* The root takes turns, or it could run ahead of the others. */
#define ROOTS 2

struct world world;

/* By rank, for the calls that take arrays. */
static int *counts, *displacements;

void trial_abort(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vwarnx(format, args);
	va_end(args);
	MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
	abort();
}

double slowest(double seconds)
{
	MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
	return seconds;
}

static int compare(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

double median(double *values, int count)
{
	qsort(values, count, sizeof(*values), compare);
	return values[count / 2];
}

static int count_blocks(enum fisched_coll_kind kind)
{
	if (kind == FISCHED_NEIGHBOR)
		return 2;
	return kind >= FISCHED_GATHER && kind <= FISCHED_REDUCE_SCATTER ? world.size : 1;
}

size_t largest_size(enum fisched_coll_kind kind)
{
	return kind == FISCHED_BARRIER ? 0 : MIN(LARGEST_SIZE, world.room / count_blocks(kind));
}

void trial_open(void *library)
{
	int local_rank, is_first;
	MPI_Comm host;

	world.library = library;
	MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
	MPI_Comm_size(MPI_COMM_WORLD, &world.size);
	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
	MPI_Comm_rank(host, &local_rank);
	MPI_Comm_free(&host);
	is_first = !local_rank;
	MPI_Allreduce(&is_first, &world.hosts, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	world.per_host = (int)slowest(local_rank + 1);

	world.room = MIN(LARGEST_BUFFER, LARGEST_SIZE * MAX(world.size, 2));
	if (!array_new(world.in, world.room) || !array_new(world.out, world.room) ||
	    !array_new(counts, world.size) || !array_new(displacements, world.size))
		trial_abort("rank %d has no memory for two buffers of %zu bytes", world.rank,
			    world.room);
}

static void *find_function(void *scope, const char *prefix, enum fisched_coll_kind kind)
{
	const char *name = kind == FISCHED_NEIGHBOR ? "neighbor_alltoall" : fisched_coll_name(kind);
	char symbol[64];

	snprintf(symbol, sizeof(symbol), "%s%c%s", prefix, toupper(*name), name + 1);
	return dlsym(scope, symbol);
}

/* The layer reads its settings as a communicator is made.  A ring serves every collective. */
struct contestant contestant_layer(enum fisched_coll_kind kind, const char *name,
				   const char *variable, const char *value)
{
	struct contestant contestant = { name, find_function(RTLD_DEFAULT, "MPI_", kind),
					 .comm = MPI_COMM_NULL };

	if (variable)
		setenv(variable, value, 1);
	MPI_Cart_create(MPI_COMM_WORLD, 1, &world.size, &(int){ true }, false, &contestant.comm);
	if (variable)
		unsetenv(variable);
	return contestant;
}

struct contestant contestant_library(enum fisched_coll_kind kind)
{
	struct contestant contestant = contestant_layer(kind, COLL_LIBRARY, NULL, NULL);

	contestant.function = find_function(world.library, "PMPI_", kind);
	return contestant;
}

#define AS(name) ((__typeof__(&MPI_##name))c->function)

static void call(enum fisched_coll_kind kind, const struct contestant *c, int n, int root)
{
	MPI_Datatype type = MPI_DOUBLE;
	const int *all = counts, *at = displacements;
	void *in = world.in, *out = world.out;

	switch (kind) {
	case FISCHED_BARRIER:
		AS(Barrier)(c->comm);
		break;
	case FISCHED_BCAST:
		AS(Bcast)(root == world.rank ? in : out, n, type, root, c->comm);
		break;
	case FISCHED_REDUCE_TO_ROOT:
		AS(Reduce)(in, out, n, type, MPI_SUM, root, c->comm);
		break;
	case FISCHED_GATHER:
	case FISCHED_SCATTER:
		AS(Gather)(in, n, type, out, n, type, root, c->comm);
		break;
	case FISCHED_GATHERV:
		AS(Gatherv)(in, n, type, out, all, at, type, root, c->comm);
		break;
	case FISCHED_SCATTERV:
		AS(Scatterv)(in, all, at, type, out, n, type, root, c->comm);
		break;
	case FISCHED_ALLGATHER:
	case FISCHED_ALLTOALL:
	case FISCHED_NEIGHBOR:
		AS(Alltoall)(in, n, type, out, n, type, c->comm);
		break;
	case FISCHED_ALLGATHERV:
		AS(Allgatherv)(in, n, type, out, all, at, type, c->comm);
		break;
	case FISCHED_ALLTOALLV:
		AS(Alltoallv)(in, all, at, type, out, all, at, type, c->comm);
		break;
	case FISCHED_REDUCE_SCATTER:
		AS(Reduce_scatter)(in, out, all, type, MPI_SUM, c->comm);
		break;
	default:
		AS(Allreduce)(in, out, n, type, MPI_SUM, c->comm);
	}
}

static size_t input_of(enum fisched_coll_kind kind, size_t size, int root)
{
	bool only_root_sends =
		kind == FISCHED_BCAST || kind == FISCHED_SCATTER || kind == FISCHED_SCATTERV;
	bool gathers = kind == FISCHED_GATHER || kind == FISCHED_GATHERV ||
		       kind == FISCHED_ALLGATHER || kind == FISCHED_ALLGATHERV;

	if (only_root_sends && root != world.rank)
		return 0;
	return size * (gathers ? 1 : count_blocks(kind));
}

/* This rank's mean.  The input is written before each call, as a program would leave it. */
static double time_calls(enum fisched_coll_kind kind, size_t size, const struct contestant *c,
			 int calls)
{
	double sum = 0;

	for (int i = 0; i < calls; i++) {
		int root = i % ROOTS * (world.size / ROOTS);
		double start;

		/* Eight of those bytes are a normal number. */
		memset(world.in, 0x40 + i % 2, input_of(kind, size, root));
		start = seconds_now();
		call(kind, c, (int)(size / sizeof(double)), root);
		sum += seconds_now() - start;
	}
	return sum / calls;
}

/* The first calls may have to build their plans, which other contestants may have pushed out. */
static double sample(enum fisched_coll_kind kind, size_t size, const struct contestant *c,
		     int calls)
{
	time_calls(kind, size, c, ROOTS);
	MPI_Barrier(MPI_COMM_WORLD);
	return slowest(time_calls(kind, size, c, calls));
}

static int calls_within(enum fisched_coll_kind kind, size_t size, const struct contestant *c,
			double seconds)
{
	int calls = ROOTS;
	double took;

	time_calls(kind, size, c, ROOTS);
	for (;; calls *= 4) {
		took = seconds_now();
		time_calls(kind, size, c, calls);
		took = slowest(seconds_now() - took);
		if (took > seconds / 8 || calls > MOST_CALLS)
			break;
	}
	return ROOTS * (int)MAX(1, MIN(MOST_CALLS, calls * seconds / took) / ROOTS - 1);
}

void race(enum fisched_coll_kind kind, size_t size, struct contestant *contestants, int count,
	  double seconds)
{
	double times[MOST_CONTESTANTS][ROUNDS];
	int calls[MOST_CONTESTANTS];

	for (int i = 0; i < world.size; i++) {
		counts[i] = (int)(size / sizeof(double));
		displacements[i] = count_blocks(kind) == world.size ? i * counts[i] : 0;
	}
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < count; i++) {
			if (contestants[i].is_out)
				continue;
			if (!round)
				calls[i] = calls_within(kind, size, &contestants[i],
							seconds / (ROUNDS + 1));
			times[i][round] = sample(kind, size, &contestants[i], calls[i]);
		}
	}
	for (int i = 0; i < count; i++)
		contestants[i].seconds =
			contestants[i].is_out ? HUGE_VAL : median(times[i], ROUNDS);
}
