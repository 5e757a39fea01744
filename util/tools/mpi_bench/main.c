/*
 * Usage: mpi_bench FIFO|--version
 *
 * Each rank sleeps until it has read one record from FIFO: "CASE BYTES untouched|rewritten
 * MILLISECONDS", padded to RECORD_SIZE.  Rank 0 answers with one line of names and values.  So
 * several jobs can stay up on the same cores, and take turns at each case.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

#define RECORD_SIZE 64
#define MICRO 1e6

/* The age of the process at two moments. */
struct startup {
	double init;
	double first_barrier;
};

void fail(const char *format, ...)
{
	char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "mpi_bench: %s\n", text);
	MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
	_exit(EXIT_FAILURE);
}

static int parse_number(const char *text)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (*end || value < 0 || value > INT_MAX)
		fail("'%s' is not a number from 0 to %d", text, INT_MAX);
	return (int)value;
}

static void run_case(struct bench *b, const char *record, const struct startup *startup)
{
	char name[RECORD_SIZE], bytes[RECORD_SIZE], buffers[RECORD_SIZE], ms[RECORD_SIZE];
	const char *second_name = NULL;
	struct timing timing = { 0 };
	double value, second = 0;

	if (sscanf(record, "%63s %63s %63s %63s", name, bytes, buffers, ms) != 4)
		fail("a record has four words: %s", record);
	b->count = parse_number(bytes) / (int)sizeof(double);
	b->rewrite = !strcmp(buffers, "rewritten");
	b->seconds = parse_number(ms) / 1e3;

	if (!strcmp(name, "init")) {
		value = largest(startup->init) * MICRO;
		second = largest(startup->first_barrier) * MICRO;
		second_name = "use";
	} else if (!strcmp(name, "memory")) {
		value = memory_after_alltoall(b);
	} else if (!strcmp(name, "loop")) {
		value = time_loop(b) * MICRO;
	} else {
		b->operation = find_operation(name);
		timing = time_operation(b);
		value = timing.in_mpi * MICRO;
		second = timing.total * MICRO;
		second_name = b->operation->meanwhile ? "total" : NULL;
	}

	/* No rank may be checking its result, or fail to, once the next job has its turn. */
	MPI_Barrier(MPI_COMM_WORLD);
	if (b->rank)
		return;
	printf("result %s %.4f", name, value);
	if (second_name)
		printf(" %s_%s %.4f", name, second_name, second);
	if (timing.messages > 0 && timing.bytes > 0)
		printf(" messages %.4f bytes %.4f", timing.messages, timing.bytes);
	printf("\n");
	fflush(stdout);
}

static int print_version(void)
{
	char text[MPI_MAX_LIBRARY_VERSION_STRING];
	int len;

	MPI_Get_library_version(text, &len);
	printf("%.*s\n", (int)strcspn(text, ",\n"), text);
	return 0;
}

/* MPI_COMM_TYPE_SHARED would not do: MPICH can be told to take each rank as a host. */
static int count_ranks_on_host(int ranks)
{
	char(*names)[MPI_MAX_PROCESSOR_NAME] = calloc(ranks + 1, sizeof(*names));
	int count = 0, len;

	if (!names)
		fail("no memory for %d names", ranks);
	MPI_Get_processor_name(names[ranks], &len);
	MPI_Allgather(names[ranks], sizeof(*names), MPI_CHAR, names, sizeof(*names), MPI_CHAR,
		      MPI_COMM_WORLD);
	for (int i = 0; i < ranks; i++)
		count += !strcmp(names[i], names[ranks]);
	free(names);
	return count;
}

int main(int argc, char **argv)
{
	struct bench bench = { .request = MPI_REQUEST_NULL };
	char record[RECORD_SIZE + 1] = "";
	struct startup startup;
	int fifo;

	if (argc == 2 && !strcmp(argv[1], "--version"))
		return print_version();

	MPI_Init(&argc, &argv);
	startup.init = process_age();
	MPI_Barrier(MPI_COMM_WORLD);
	startup.first_barrier = process_age();
	MPI_Comm_rank(MPI_COMM_WORLD, &bench.rank);
	MPI_Comm_size(MPI_COMM_WORLD, &bench.ranks);
	bench.ranks_on_host = count_ranks_on_host(bench.ranks);

	if (argc != 2)
		fail("this program is run by fi_sched_mpi_bench");
	fifo = open(argv[1], O_RDONLY);
	if (fifo < 0)
		fail("%s: %s", argv[1], strerror(errno));
	/* No rank can take two records for one case: each case needs them all. */
	while (TEMP_FAILURE_RETRY(read(fifo, record, RECORD_SIZE)) == RECORD_SIZE)
		run_case(&bench, record, &startup);

	close(fifo);
	free(bench.in);
	free(bench.out);
	free(bench.counts);
	MPI_Finalize();
	return 0;
}
