/* Every rank takes the same decisions here, since each is made from the largest of their times. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

#define MIN_BATCHES 3
#define MAX_BATCHES 64
#define BATCH_SHARE 12 /* a batch is at least this fraction of the case's time */
#define OVERTIME 0.25  /* seconds, after which even MIN_BATCHES gives way */
#define LATENESS_US 1000
#define SETTLING_US 10000
#define LOOP_STEPS 8000000

static double now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

static int compare(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double median(double *values, int count)
{
	qsort(values, count, sizeof(*values), compare);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static bool wants_batch(const struct bench *b, int batches, double start)
{
	double limit = b->seconds + (batches < MIN_BATCHES ? OVERTIME : 0);

	return batches < MAX_BATCHES && largest(now() - start) < limit;
}

static void time_one_call(struct bench *b, struct timing *sum)
{
	double start, away = 0, took;

	if (b->rewrite)
		write_input(b);
	start = now();
	b->operation->call(b);
	if (b->operation->meanwhile) {
		away = now();
		b->operation->meanwhile(b);
		away = now() - away;
		/* NOLINTNEXTLINE(*MPI-Checker): the call above made the request */
		MPI_Wait(&b->request, MPI_STATUS_IGNORE);
	}
	took = now() - start;
	sum->total += took;
	sum->in_mpi += took - away;
	check_element(b);
}

/* This rank's mean. */
static struct timing run_batch(struct bench *b, int calls)
{
	struct timing sum = { 0 };

	MPI_Barrier(MPI_COMM_WORLD);
	if (b->rewrite || b->operation->meanwhile) {
		for (int i = 0; i < calls; i++)
			time_one_call(b, &sum);
	} else {
		double start = now();

		for (int i = 0; i < calls; i++)
			b->operation->call(b);
		sum.total = sum.in_mpi = now() - start;
	}
	return (struct timing){ .in_mpi = sum.in_mpi / calls, .total = sum.total / calls };
}

/* Returns the number of calls for a batch.  The first from each root may set things up. */
static int warm_up(struct bench *b)
{
	write_input(b);
	run_batch(b, b->ranks);
	for (int calls = 1;; calls *= 2) {
		double start = now();

		run_batch(b, calls);
		if (largest(now() - start) >= b->seconds / BATCH_SHARE)
			return calls;
	}
}

/* No rank may leave a barrier before the last has come.  All are on one host, with one clock. */
static void check_barrier(struct bench *b, int late_rank)
{
	double came, left;

	if (b->rank == late_rank)
		usleep(LATENESS_US);
	came = now();
	b->operation->call(b);
	left = now();
	if (left < largest(came))
		fail("wrong result of barrier on rank %d: it left before all had come", b->rank);
}

/* A call for each rank, as root or as latecomer, whose whole result is checked. */
static void check_fresh_calls(struct bench *b)
{
	for (int rank = 0; rank < b->ranks; rank++) {
		/* A neighbour may still be checking a halo that is our input. */
		MPI_Barrier(MPI_COMM_WORLD);
		write_input(b);
		run_batch(b, 1);
		check_result(b);
		if (!strcmp(b->operation->name, "barrier"))
			check_barrier(b, rank);
	}
}

/* Each line of names in that file has a line of values after it. */
static double read_statistic(const char *name)
{
	FILE *file = fopen("/proc/net/netstat", "r");
	char names[8192], values[8192];
	double value = -1;

	while (file && fgets(names, sizeof(names), file) && fgets(values, sizeof(values), file)) {
		for (char *key = names, *number = values; key && number;) {
			const char *text = strsep(&number, " ");

			if (!strcmp(strsep(&key, " "), name))
				value = strtod(text, NULL);
		}
	}
	if (value < 0)
		fail("/proc/net/netstat has no %s", name);
	fclose(file);
	return value;
}

/* What the hosts have sent, at a moment when no rank sends. */
static void read_traffic(const struct bench *b, double traffic[2])
{
	MPI_Barrier(MPI_COMM_WORLD);
	usleep(SETTLING_US);
	traffic[0] = read_statistic("TCPOrigDataSent") / b->ranks_on_host;
	traffic[1] = read_statistic("OutOctets") / b->ranks_on_host;
	usleep(SETTLING_US);
}

/* The first interval has only the barrier, which is then taken off the second. */
static void count_traffic(struct bench *b, int calls, struct timing *timing)
{
	double at[3][2], own[2], all[2];

	read_traffic(b, at[0]);
	read_traffic(b, at[1]);
	for (int i = 0; i < calls; i++)
		b->operation->call(b);
	read_traffic(b, at[2]);
	for (int i = 0; i < 2; i++)
		own[i] = (at[2][i] - 2 * at[1][i] + at[0][i]) / calls;
	MPI_Allreduce(own, all, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	timing->messages = all[0];
	timing->bytes = all[1];
}

struct timing time_operation(struct bench *b)
{
	double in_mpi[MAX_BATCHES], total[MAX_BATCHES], start;
	struct timing timing = { 0 };
	int calls, batches = 0;

	reserve_buffers(b);
	b->blocking_time = 0;
	calls = warm_up(b);
	/* So that what the warm-up left cannot pass for a result. */
	write_input(b);

	start = now();
	do {
		struct timing mine = run_batch(b, calls);

		in_mpi[batches] = largest(mine.in_mpi);
		total[batches] = b->operation->meanwhile ? largest(mine.total) : in_mpi[batches];
	} while (wants_batch(b, ++batches, start));

	check_result(b);
	check_fresh_calls(b);
	if (b->ranks_on_host < b->ranks && !b->operation->meanwhile)
		count_traffic(b, calls, &timing);
	if (b->request != MPI_REQUEST_NULL)
		MPI_Request_free(&b->request);
	if (b->finish)
		b->finish(b);
	b->finish = NULL;
	timing.in_mpi = median(in_mpi, batches);
	timing.total = median(total, batches);
	return timing;
}

/* Each loop follows a collective at once, when a progress thread is most likely to be awake. */
double time_loop(struct bench *b)
{
	double times[MAX_BATCHES], start = now();
	int batches = 0;

	do {
		double before;

		MPI_Barrier(MPI_COMM_WORLD);
		before = now();
		compute(LOOP_STEPS);
		times[batches] = largest(now() - before);
	} while (wants_batch(b, ++batches, start));
	return median(times, batches);
}

/* The number that stands so many words after the last occurrence of key. */
static double read_number(const char *path, const char *key, int words)
{
	FILE *file = fopen(path, "r");
	char text[4096] = "", *at = NULL;

	if (!file || !fread(text, 1, sizeof(text) - 1, file))
		fail("cannot read %s", path);
	fclose(file);
	for (char *next = text; (next = strstr(next, key)); next++)
		at = next;
	while (at && words--)
		at = strchr(at + 1, ' ');
	if (!at)
		fail("cannot make sense of %s", path);
	return strtod(at, NULL);
}

/* Seconds since the fork, so with any wrapper and the loading of libraries. */
double process_age(void)
{
	double ticks = read_number("/proc/self/stat", ")", 20);

	return read_clock(CLOCK_BOOTTIME) - ticks / (double)sysconf(_SC_CLK_TCK);
}

/* The layer takes the PMPI_ name too, but not that of this function. */
static __typeof__(&MPI_Alltoall) alltoall_of_library(void)
{
	Dl_info library;

	dladdr(dlsym(RTLD_NEXT, "PMPI_Initialized"), &library);
	return (__typeof__(&MPI_Alltoall))dlsym(dlopen(library.dli_fname, RTLD_LAZY),
						"PMPI_Alltoall");
}

/* The largest PSS, in MiB. */
double memory_after_alltoall(struct bench *b)
{
	b->operation = find_operation("alltoall");
	reserve_buffers(b);

	/* With or without a layer, the MPI library's own buffers are then in use alike. */
	alltoall_of_library()(b->in, b->count, MPI_DOUBLE, b->out, b->count, MPI_DOUBLE,
			      MPI_COMM_WORLD);
	write_input(b);
	b->operation->call(b);
	check_result(b);
	MPI_Barrier(MPI_COMM_WORLD);
	return largest(read_number("/proc/self/smaps_rollup", "\nPss:", 1) / 1024);
}
