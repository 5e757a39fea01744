/* How a failure reaches the user: as an MPI error class, with its cause in words. */
#ifndef LAYER_ERROR_H
#define LAYER_ERROR_H

#include <rdma/providers/fi_log.h>

#include "layer.h"

/* Names the layer in libfabric's log, and its parameters FI_SCHED_MPI_*. */
extern struct fi_provider layer_prov;

/* Keeps the cause for this thread's next error_raise, and returns the class. */
int error_set(int class, const char *format, ...) __attribute__((cold, format(printf, 2, 3)));
/* As error_set, for a negative FI_E* code. */
int error_from_fabric(const char *what, int ret) __attribute__((cold));
int error_no_memory(void) __attribute__((cold));
const char *error_cause(void);

/* Calls the communicator's error handler, and returns the code for `function` to return. */
int error_raise(MPI_Comm comm, const char *function, int class) __attribute__((cold));

/* Prints a line on stderr, at any log level. */
void error_print(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));

#endif
