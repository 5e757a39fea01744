/* A layout as a libfabric object.  It belongs to no domain, so it takes no lock. */
#ifndef SCHED_FID_LAYOUT_H
#define SCHED_FID_LAYOUT_H

#include <rdma/fi_sched.h>

int sched_layout_open(struct fid_ep *ep, const struct fi_sched_blocks *blocks, size_t count,
		      ptrdiff_t extent, struct fid_sched_layout **layout);

#endif
