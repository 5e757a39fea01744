/* Hardware that the MPI library can use and a schedule cannot. */
#ifndef LAYER_DEVICE_H
#define LAYER_DEVICE_H

#include "util/mpi/runtime/comm.h"
#include "util/mpi/translate/args.h"

/* Whether this host has a card for InfiniBand, RoCE, Omni-Path, EFA or Slingshot. */
bool device_has_rdma(void);

/* Whether this process may use a GPU whose memory its MPI library takes. */
bool device_has_gpu(void);

/* Whether a buffer of this rank's is such memory. */
bool device_is_used(const struct call *call, struct comm *comm);

#endif
