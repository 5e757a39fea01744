/* Hardware that the MPI library can use and a schedule cannot. */
#ifndef LAYER_DEVICE_H
#define LAYER_DEVICE_H

#include <stdbool.h>

/* Whether this host has a card for InfiniBand, RoCE, Omni-Path, EFA or Slingshot. */
bool device_has_rdma(void);

/* Whether this process may use a GPU whose memory its MPI library takes. */
bool device_has_gpu(void);

/* Whether that address, which may be NULL, is in such memory. */
bool device_holds(const void *address);

#endif
