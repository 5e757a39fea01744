/* Graphs as bytes, and messages between two ranks that compile. */
#ifndef COMPILE_WIRE_H
#define COMPILE_WIRE_H

#include <stdbool.h>

#include <fisched/compile.h>

/* Rises with any change to what ranks send each other. */
#define WIRE_VERSION 1

/* The most bytes of graphs that one rank takes in. */
#define WIRE_MAX_BYTES (UINT64_C(1) << 30)

struct bytes {
	char *data;
	uint64_t len;
};

int wire_pack(const struct fisched_graph *graph, struct bytes *bytes);
/* -FI_EINVAL if the bytes are no valid graph. */
int wire_unpack(struct bytes bytes, struct fisched_graph **graph);

/* A schedule for each direction, of one command that each message updates. */
struct channel {
	struct fid_ep *ep;
	struct fid_cntr *cntr;
	struct fid_sched *scheds[2];
	struct fi_context commands[2];
	uint64_t tag;
	int64_t timeout;
	bool set_up[2];
};

/* channel_close is due even after a failure. */
int channel_open(struct channel *channel, struct fid_ep *ep,
		 const struct fisched_compile_attr *attr);
void channel_close(struct channel *channel);

/* Sends or receives exactly len bytes, and waits. */
int channel_move(struct channel *channel, bool sends, fi_addr_t peer, void *data, size_t len);

#endif /* COMPILE_WIRE_H */
