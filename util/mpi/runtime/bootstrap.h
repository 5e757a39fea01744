/* How the processes of a communicator first meet: on all of them, or on none. */
#ifndef LAYER_BOOTSTRAP_H
#define LAYER_BOOTSTRAP_H

#include "util/mpi/runtime/comm.h"

/*
 * Collective over a new intracommunicator, which it takes on with a table of its own.  If
 * schedules cannot start, one rank warns and the table says so.  `function` is for messages.
 */
struct comm *bootstrap(MPI_Comm handle, const char *function);

#endif
