#ifndef COLL_EMIT_H
#define COLL_EMIT_H

#include "util/lib/coll/builder.h"

/* Gives the builder's operations their tags, places and buffers, and makes a graph of them. */
int coll_emit(struct coll_builder *b, struct fisched_graph **graph);

#endif
