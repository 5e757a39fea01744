/* Graphs as bytes. */
#ifndef COMPILE_WIRE_H
#define COMPILE_WIRE_H

#include <fisched/graph.h>

/* Rises with any change to what ranks send each other. */
#define WIRE_VERSION 2

/* The most bytes of graphs that one rank takes in. */
#define WIRE_MAX_BYTES (UINT64_C(1) << 30)

struct bytes {
	char *data;
	uint64_t len;
};

int wire_pack(const struct fisched_graph *graph, struct bytes *bytes);
/* -FI_EINVAL if the bytes are no valid graph. */
int wire_unpack(struct bytes bytes, struct fisched_graph **graph);

#endif /* COMPILE_WIRE_H */
