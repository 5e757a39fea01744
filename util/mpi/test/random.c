/* Seeded random cases, on every kind of communicator. */
#include <pthread.h>

#include "trial.h"

#define NUM_THREADS 3

static uint64_t next_seed;

static void run_trials(MPI_Comm comm, uint64_t seed, int count)
{
	for (int i = 0; i < count; i++)
		trial_run(trial_create(comm, seed + i, (struct wishes){ 0 }), i % NUM_FORMS);
}

/* Seeds that the next call will not give, and that depend on the size of the world. */
static uint64_t take_seeds(int count)
{
	next_seed += count;
	return size * 1000000ULL + next_seed - count;
}

static void run_each_form(MPI_Comm comm, int first, int end, int repeats)
{
	for (int i = first * NUM_FORMS * repeats; i < end * NUM_FORMS * repeats; i++) {
		struct wishes wishes = { .collective = &collectives[i / NUM_FORMS / repeats] };

		trial_run(trial_create(comm, take_seeds(1), wishes), i % NUM_FORMS);
	}
}

/* The communicator may be null, and is freed. */
static void use(MPI_Comm comm)
{
	int count = quick ? 9 : 30;
	uint64_t seed = take_seeds(count);

	if (comm == MPI_COMM_NULL)
		return;
	run_trials(comm, seed, count);
	MPI_Comm_free(&comm);
}

static void use_topology(MPI_Comm comm)
{
	MPI_Comm copy;

	run_each_form(comm, NUM_DENSE_COLLECTIVES, NUM_COLLECTIVES, quick ? 1 : 2);
	MPI_Comm_dup(comm, &copy);
	MPI_Comm_free(&comm);
	use(copy);
}

static void every_collective(void)
{
	run_each_form(MPI_COMM_WORLD, 0, NUM_DENSE_COLLECTIVES, quick ? 2 : 6);
}

static void every_type_and_op(void)
{
	const char *const names[] = { "Allreduce", "Reduce", "Scan", "Reduce_scatter" };
	unsigned int turn = 0;

	for (unsigned int i = 0; i < num_predefined_types * NUM_PREDEFINED_OPS; i++) {
		struct wishes wishes = { collective_named(names[turn % ARRAY_SIZE(names)]),
					 &predefined_types[i / NUM_PREDEFINED_OPS],
					 &predefined_ops[i % NUM_PREDEFINED_OPS], 70 };

		if (wishes.type->ops & 1U << i % NUM_PREDEFINED_OPS)
			trial_run(trial_create(MPI_COMM_WORLD, take_seeds(1), wishes),
				  turn++ % NUM_FORMS);
	}
}

/* The same shapes with other buffers, types and roots, which is what a cache must tell apart. */
static void similar_calls(void)
{
	const struct predefined_type *type = &predefined_types[num_predefined_types - 1];

	for (int i = 0; i < (quick ? 100 : 400); i++) {
		struct wishes wishes = { .type = i & 2 ? type : NULL, .most_units = 2 };

		trial_run(trial_create(MPI_COMM_WORLD, take_seeds(1), wishes),
			  i & 1 ? BLOCKING : NONBLOCKING);
	}
}

static void self(void)
{
	run_each_form(MPI_COMM_SELF, 0, NUM_DENSE_COLLECTIVES, quick ? 1 : 4);
}

static void duplicates(void)
{
	MPI_Request request;
	MPI_Comm comm;

	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	use(comm);
	MPI_Comm_dup_with_info(MPI_COMM_WORLD, MPI_INFO_NULL, &comm);
	use(comm);
	MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	use(comm);
	MPI_Comm_idup(MPI_COMM_SELF, &comm, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	use(comm);
}

static void subsets(void)
{
	int backwards[][3] = { { size - 1, size > 1, -1 } };
	MPI_Group world, group;
	MPI_Comm comm;

	MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &comm);
	use(comm);
	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank ^ 1, MPI_INFO_NULL, &comm);
	use(comm);

	MPI_Comm_group(MPI_COMM_WORLD, &world);
	MPI_Group_range_incl(world, 1, backwards, &group);
	MPI_Comm_create(MPI_COMM_WORLD, group, &comm);
	use(comm);
	if (rank || size == 1)
		MPI_Comm_create_group(MPI_COMM_WORLD, group, 7, &comm);
	use(comm);
	MPI_Group_free(&group);
	MPI_Group_free(&world);
}

static void merged_halves(void)
{
	MPI_Comm half, inter, comm;

	if (size == 1) {
		MPI_Comm_dup(MPI_COMM_SELF, &comm);
	} else {
		MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
		MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !(rank % 2), 7, &inter);
		MPI_Intercomm_merge(inter, !(rank % 2), &comm);
		MPI_Comm_free(&inter);
		MPI_Comm_free(&half);
	}
	use(comm);
}

/* MPICH 4.0 is no reference for a ring of one or two, which short_rings tests. */
static void grids(void)
{
	int dims[2] = { 0 };
	MPI_Comm comm, row;

	MPI_Dims_create(size, 2, dims);
	MPI_Cart_create(MPI_COMM_WORLD, 2, dims, (int[]){ false, false }, true, &comm);
	MPI_Cart_sub(comm, (int[]){ true, false }, &row);
	use_topology(comm);
	use(row);
	MPI_Cart_create(MPI_COMM_WORLD, 1, &size, (int[]){ size > 2 }, false, &comm);
	use_topology(comm);
}

/* Rank 0 is joined to every other. */
static void graph(void)
{
	int index[MAX_RANKS], edges[2 * MAX_RANKS] = { 0 };
	MPI_Comm comm;

	for (int i = 0; i < size; i++) {
		index[i] = size - 1 + i;
		edges[i] = size - 1 - i;
	}
	MPI_Graph_create(MPI_COMM_WORLD, size, index, edges, false, &comm);
	use_topology(comm);
}

/* MPICH 4.0 delivers along parallel edges in the wrong order. */
#ifndef OPEN_MPI
#define MOST_EDGES 1
#else
#define MOST_EDGES 2
#endif

/* Some ranks have no neighbours, and some are their own. */
static int edges_between(int from, int to)
{
	uint64_t random = first_seed + (size * MAX_RANKS + from) * MAX_RANKS + to;

	return from == 2 ? 0 : (int)test_draw(&random, MOST_EDGES + 1);
}

static void distributed_graphs(void)
{
	int sources[MAX_PEERS], destinations[MAX_PEERS], weights[MAX_PEERS] = { 0 };
	int in = 0, out = 0;
	MPI_Comm comm;

	for (int peer = size - 1; peer >= 0; peer--) {
		for (int i = edges_between(peer, rank); i; i--)
			sources[in++] = peer;
		for (int i = edges_between(rank, peer); i; i--)
			destinations[out++] = peer;
	}
	MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, in, sources, weights, out, destinations,
				       weights, MPI_INFO_NULL, false, &comm);
	use_topology(comm);
	MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, &out, destinations, weights, MPI_INFO_NULL,
			      false, &comm);
	use_topology(comm);
}

const struct test random_tests[] = {
	TEST(every_collective),
	TEST(every_type_and_op),
	TEST(similar_calls),
	TEST(self),
	TEST(duplicates),
	TEST(subsets),
	TEST(merged_halves),
	TEST(grids),
	TEST(graph),
	TEST(distributed_graphs),
	{ 0 },
};

struct worker {
	pthread_t thread;
	MPI_Comm comm;
	uint64_t seed;
	MPI_Request request;
};

static void *work(void *arg)
{
	struct worker *worker = arg;

	for (int i = 0; i < (quick ? 2 : 10); i++) {
		MPI_Comm comm;

		MPI_Comm_dup(worker->comm, &comm);
		run_trials(comm, worker->seed + 15 * i, 15);
		MPI_Comm_free(&comm);
	}
	return NULL;
}

static void threads_side_by_side(void)
{
	struct worker workers[NUM_THREADS];

	for (int i = 0; i < NUM_THREADS; i++) {
		MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].comm);
		workers[i].seed = take_seeds(1000);
	}
	for (int i = 0; i < NUM_THREADS; i++)
		CHECK(!pthread_create(&workers[i].thread, NULL, work, &workers[i]));
	for (int i = 0; i < NUM_THREADS; i++) {
		CHECK(!pthread_join(workers[i].thread, NULL));
		MPI_Comm_free(&workers[i].comm);
	}
}

static void *finish(void *arg)
{
	MPI_Wait(&((struct worker *)arg)->request, MPI_STATUS_IGNORE);
	return NULL;
}

static void other_threads_wait(void)
{
	struct worker workers[NUM_THREADS];
	struct trial *trials[NUM_THREADS];

	for (int round = 0; round < (quick ? 5 : 40); round++) {
		for (int i = 0; i < NUM_THREADS; i++) {
			trials[i] =
				trial_create(MPI_COMM_WORLD, take_seeds(1), (struct wishes){ 0 });
			trial_refill(trials[i]);
			trial_begin(trials[i], NONBLOCKING, &workers[i].request);
			CHECK(!pthread_create(&workers[i].thread, NULL, finish, &workers[i]));
		}
		for (int i = 0; i < NUM_THREADS; i++) {
			CHECK(!pthread_join(workers[i].thread, NULL));
			trial_check(trials[i]);
			trial_free(trials[i]);
		}
	}
}

const struct test thread_tests[] = {
	TEST(threads_side_by_side),
	TEST(other_threads_wait),
	{ 0 },
};
