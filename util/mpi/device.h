/* Memory that the MPI library can reach and a schedule cannot. */
#ifndef LAYER_DEVICE_H
#define LAYER_DEVICE_H

#include "args.h"
#include "comm.h"

/* Whether this process's MPI library takes the memory of a GPU. */
bool device_is_supported(void);

/* Whether a buffer of this rank's is such memory. */
bool device_is_used(const struct call *call, struct comm *comm);

#endif
