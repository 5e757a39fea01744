/* How a failure reaches the user: as an MPI error class, with its cause in words. */
#ifndef LAYER_ERROR_H
#define LAYER_ERROR_H

#include <rdma/providers/fi_log.h>

#include "util/mpi/runtime/layer.h"

/* Names the layer in libfabric's log, and its parameters FI_SCHED_MPI_*. */
extern struct fi_provider layer_prov;

void error_describe(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));

static inline int error_class(int class)
{
	return class;
}

/* Keeps the cause for this thread's next error_raise, and returns the class, in plain sight. */
#define error_set(class, ...) (error_describe(__VA_ARGS__), error_class(class))

/* As error_set, for a negative FI_E* code. */
static inline int error_from_fabric(const char *what, int ret)
{
	return error_set(ret == -FI_ENOMEM ? MPI_ERR_NO_MEM : MPI_ERR_OTHER, "%s: %s", what,
			 fi_strerror(-ret));
}

static inline int error_no_memory(void)
{
	return error_set(MPI_ERR_NO_MEM, "out of memory");
}

const char *error_cause(void);

/* Calls the communicator's error handler, and returns the code for `function` to return. */
int error_raise(MPI_Comm comm, const char *function, int class) __attribute__((cold));

/* Prints a line on stderr, at any log level. */
void error_print(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));

/* Ends the job, once what was printed is on its way to the user. */
_Noreturn void error_abort(void) __attribute__((cold));

#endif
