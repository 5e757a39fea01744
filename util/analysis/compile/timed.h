/* The channel of the ranks that compile, on which each message has a time limit. */
#ifndef COMPILE_TIMED_H
#define COMPILE_TIMED_H

#include <fisched/compile.h>

#include "util/lib/group/channel.h"

struct timed {
	struct group group;
	struct fid_cntr *cntr;
	uint64_t tag;
	int64_t timeout;
};

/* A close is due even after a failure. */
int timed_open(struct timed *timed, struct channel *channel,
	       const struct fisched_plan_attr *plan_attr, const struct fisched_compile_attr *attr);
void timed_close(struct timed *timed, struct channel *channel);

#endif
