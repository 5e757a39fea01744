#include "util/mpi/runtime/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define TEXT_SIZE 256
#define LAST_WORDS_MS 1000

struct fi_provider layer_prov = { .name = "sched_mpi" };

static _Thread_local char cause[TEXT_SIZE];

void error_describe(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
}

const char *error_cause(void)
{
	return cause;
}

void error_print(const char *format, ...)
{
	char text[2 * TEXT_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "fi_sched_mpi: %s\n", text);
}

/* When a job aborts, MPICH's launcher drops what it has yet to read from a rank's pipe. */
static void wait_until_heard(void)
{
	int unread;

	for (int ms = 0; ms < LAST_WORDS_MS && !ioctl(STDERR_FILENO, FIONREAD, &unread) && unread;
	     ms++)
		usleep(1000);
}

void error_abort(void)
{
	wait_until_heard();
	PMPI_Abort(layer.has_world ? MPI_COMM_WORLD : layer.self, EXIT_FAILURE);
	abort();
}

#ifdef OPEN_MPI
static int other_code = MPI_ERR_OTHER;

static void add_other_code(void)
{
	PMPI_Add_error_code(MPI_ERR_OTHER, &other_code);
}

/* MPI_ERR_OTHER says nothing by itself, so it becomes a code whose string is the last cause. */
static int code_with_cause(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, add_other_code);
	PMPI_Add_error_string(other_code, cause);
	return other_code;
}
#else
/* MPICH gives the wrong string for a code that is added to a predefined class. */
static int code_with_cause(void)
{
	return MPI_ERR_OTHER;
}
#endif

int error_raise(MPI_Comm comm, const char *function, int class)
{
	int code = class == MPI_ERR_OTHER ? code_with_cause() : class;
	MPI_Errhandler handler;

	/* A request may outlive its communicator. */
	if (comm == MPI_COMM_NULL || comm == MPI_COMM_WORLD)
		comm = layer.has_world ? MPI_COMM_WORLD : layer.self;
	PMPI_Comm_get_errhandler(comm, &handler);
	/* The library's own last words would name neither the call nor the cause. */
	if (handler == MPI_ERRORS_ARE_FATAL) {
		error_print("rank %d: %s: %s", layer.world_rank, function, cause);
		wait_until_heard();
	} else {
		FI_WARN(&layer_prov, FI_LOG_CORE, "%s: %s\n", function, cause);
	}
	PMPI_Errhandler_free(&handler);
	PMPI_Comm_call_errhandler(comm, code);
	return code;
}
