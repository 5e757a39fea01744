/* The one file.  Rank 0 writes it, and takes the others' blocks through MPI. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "util/lib/base/output.h"
#include "util/lib/base/units.h"
#include "util/mpi/record/events.h"
#include "util/mpi/runtime/settings.h"

#define CHUNK (256 * 1024)
/* Those of fi_sched_goal(5). */
#define MOST_OPERATIONS (1U << 24)

enum tag {
	TEXT,
	END_OF_BLOCK,
};

static struct output output;
static pid_t owner; /* while the recording is under way, and not a child that it has forked */
static char last_words[1024];

void merge_abandon(void)
{
	if (owner == getpid())
		(void)!write(STDERR_FILENO, last_words, strlen(last_words));
	owner = 0;
}

static __attribute__((destructor)) void at_exit(void)
{
	merge_abandon();
}

static void at_signal(int number)
{
	merge_abandon();
	raise(number);
}

/* Only where the signal would end the process anyway. */
static void watch_signals(void)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGTERM };
	const struct sigaction action = { .sa_handler = at_signal, .sa_flags = SA_RESETHAND };
	struct sigaction old;

	for (size_t i = 0; i < countof(numbers); i++) {
		if (!sigaction(numbers[i], NULL, &old) && old.sa_handler == SIG_DFL)
			sigaction(numbers[i], &action, NULL);
	}
}

/* The pause lets the launcher take the message. */
static _Noreturn void end_job(void)
{
	usleep(100000);
	PMPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
	abort();
}

static void open_comm(void)
{
	int patience = START_SECONDS + recorder.size / RANKS_PER_START_SECOND, is_done = false;
	double since = seconds_now();
	MPI_Request request;

	PMPI_Comm_idup(MPI_COMM_WORLD, &recorder.comm, &request);
	while (!PMPI_Test(&request, &is_done, MPI_STATUS_IGNORE) && !is_done) {
		if (seconds_now() - since > patience) {
			recorder_say(
				"rank %d has waited %d s for the others: give every rank --record",
				recorder.rank, patience);
			end_job();
		}
		usleep(100);
	}
	PMPI_Comm_set_errhandler(recorder.comm, MPI_ERRORS_RETURN);
}

static void find_hosts(void)
{
	int local_rank, local_size, most, is_in_order;
	MPI_Comm host;

	PMPI_Comm_split_type(recorder.comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
	PMPI_Comm_rank(host, &local_rank);
	PMPI_Comm_size(host, &local_size);
	PMPI_Comm_free(&host);
	PMPI_Allreduce(&local_size, &most, 1, MPI_INT, MPI_MAX, recorder.comm);
	is_in_order = local_rank == recorder.rank % most;
	PMPI_Allreduce(MPI_IN_PLACE, &is_in_order, 1, MPI_INT, MPI_MIN, recorder.comm);
	recorder.per_host = is_in_order ? most : 0;
}

/* The errno of the lowest rank that has one, or 0. */
static int agree_on_error(int *rank)
{
	int first[] = { recorder.error ? recorder.rank : recorder.size, recorder.error };

	PMPI_Allreduce(MPI_IN_PLACE, first, 1, MPI_2INT, MPI_MINLOC, recorder.comm);
	*rank = first[0];
	return first[1];
}

static int open_output(void)
{
	int err = output_open(&output, recorder.path);

	if (err)
		return err;
	output_remove_older(recorder.path);
	fprintf(output.file, "version 2\nnum_ranks %d\n", recorder.size);
	return fflush(output.file) ? errno : 0;
}

void merge_open(void)
{
	int err, culprit;

	PMPI_Comm_rank(MPI_COMM_WORLD, &recorder.rank);
	PMPI_Comm_size(MPI_COMM_WORLD, &recorder.size);
	open_comm();
	find_hosts();
	recorder.error = events_open();
	if (!recorder.error && !recorder.rank)
		recorder.error = open_output();
	err = agree_on_error(&culprit);
	if (err && !recorder.rank)
		recorder_say("rank %d cannot write beside %s: %s", culprit, recorder.path,
			     strerror(err));
	if (err && output.file)
		output_close(&output, err);
	if (err) {
		PMPI_Barrier(recorder.comm);
		end_job();
	}
	snprintf(last_words, sizeof(last_words),
		 "fi_sched_record: rank %d ends before MPI_Finalize, so there is no %.900s\n",
		 recorder.rank, recorder.path);
	owner = getpid();
	if (!recorder.rank)
		watch_signals();
}

/* Synchronously, so that rank 0 holds one chunk at a time. */
static ssize_t send_text(void *cookie, const char *text, size_t len)
{
	(void)cookie;
	for (size_t at = 0; at < len; at += CHUNK)
		PMPI_Ssend(text + at, (int)MIN(len - at, CHUNK), MPI_CHAR, 0, TEXT, recorder.comm);
	return (ssize_t)len;
}

static void send_block(char *chunk)
{
	FILE *out = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = send_text });

	if (out) {
		setvbuf(out, chunk, _IOFBF, CHUNK);
		block_write(out);
		fclose(out);
	} else {
		recorder_fail(ENOMEM);
	}
	PMPI_Send(NULL, 0, MPI_CHAR, 0, END_OF_BLOCK, recorder.comm);
}

static void take_block(int rank, char *chunk)
{
	MPI_Status status;
	int len;

	do {
		PMPI_Recv(chunk, CHUNK, MPI_CHAR, rank, MPI_ANY_TAG, recorder.comm, &status);
		PMPI_Get_count(&status, MPI_CHAR, &len);
		if (!recorder.error && fwrite(chunk, 1, len, output.file) < (size_t)len)
			recorder_fail(errno);
	} while (status.MPI_TAG == TEXT);
}

struct totals {
	uint64_t omitted[NUM_OMISSIONS];
	uint64_t operations;
	uint64_t elapsed;
};

static void tell_omissions(const struct totals *totals, const char *prefix, FILE *out)
{
	static const char *const texts[] = {
		[OMITS_ONE_SIDED] = "windows: one-sided calls count as computing",
		[OMITS_FILES] = "files: I/O counts as computing",
		[OMITS_TRANSFERS] = "transfers that failed, were freed or partitioned, came from "
				    "MPI_Isendrecv, or left the world",
		[OMITS_COLLECTIVES] = "collectives on intercommunicators or beyond the world: they "
				      "count as computing",
		[OMITS_VALUES] = "contents of messages, which count as new values: see --memory",
	};

	for (int i = 0; i < NUM_OMISSIONS; i++) {
		if (totals->omitted[i])
			fprintf(out, "%sleft out %" PRIu64 " %s\n", prefix, totals->omitted[i],
				texts[i]);
	}
}

static void write_file(const struct totals *totals, char *chunk)
{
	if (recorder.per_host)
		fprintf(output.file, "per_host %u\n", recorder.per_host);
	fprintf(output.file, "elapsed %" PRIu64 "\n", totals->elapsed);
	if (recorder.is_partial || totals->omitted[OMITS_TRANSFERS])
		fputs("partial\n", output.file);
	tell_omissions(totals, "// ", output.file);
	block_write(output.file);
	if (ferror(output.file))
		recorder_fail(errno);
	for (int rank = 1; rank < recorder.size; rank++)
		take_block(rank, chunk);
}

static void tell_outcome(const struct totals *totals, int err, int culprit)
{
	if (err) {
		recorder_say("there is no %s, since rank %d cannot write: %s", recorder.path,
			     culprit, strerror(err));
		return;
	}
	recorder_say("wrote %s: %" PRIu64 " operations of %d ranks, over %s", recorder.path,
		     totals->operations, recorder.size, units_time((double)totals->elapsed).text);
	tell_omissions(totals, "fi_sched_record: ", stderr);
	if (!totals->operations)
		recorder_say("the run ended before the part that was to be recorded");
	if (totals->operations > MOST_OPERATIONS)
		recorder_say("fi_sched_goal reads at most %u operations: see --from and --until",
			     MOST_OPERATIONS);
}

void merge_close(void)
{
	static char chunk[CHUNK];
	struct totals totals = { .operations = events_count_operations(),
				 .elapsed = recorder.ended - recorder.began };
	struct sigaction programs;
	int culprit, err;

	PMPI_Comm_set_errhandler(recorder.comm, MPI_ERRORS_ARE_FATAL);
	memcpy(totals.omitted, recorder.omitted, sizeof(totals.omitted));
	PMPI_Allreduce(MPI_IN_PLACE, &totals, NUM_OMISSIONS + 1, MPI_UINT64_T, MPI_SUM,
		       recorder.comm);
	PMPI_Allreduce(MPI_IN_PLACE, &totals.elapsed, 1, MPI_UINT64_T, MPI_MAX, recorder.comm);
	recorder.needs_turns |= totals.omitted[OMITS_TRANSFERS] > 0;
	sigaction(SIGXFSZ, &(struct sigaction){ .sa_handler = SIG_IGN }, &programs);
	err = agree_on_error(&culprit);
	if (!err) {
		if (recorder.rank)
			send_block(chunk);
		else
			write_file(&totals, chunk);
		err = agree_on_error(&culprit);
	}
	if (!recorder.rank) {
		if (!err)
			fputs("\nend\n", output.file);
		culprit = err ? culprit : 0;
		tell_outcome(&totals, output_close(&output, err), culprit);
	}
	sigaction(SIGXFSZ, &programs, NULL);
	owner = 0;
	PMPI_Comm_free(&recorder.comm);
}
