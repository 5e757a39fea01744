/*
 * Turns a sequential program into a graph.  The builder adds the edges, so the
 * graph has no race, and numbers the messages of each pair with their tags, so
 * both ends must give them in the same order.  Empty operations are left out.
 *
 * What is left to an algorithm is to avoid deadlock.  A send may last until its
 * receive starts, so an exchange must not receive into the bytes that it sends.
 *
 * The first failure is kept for coll_builder_finish, and all that follows is ignored.
 */
#ifndef COLL_BUILDER_H
#define COLL_BUILDER_H

#include <fisched/coll.h>

#include "util/lib/coll/layout.h"
#include "util/lib/coll/order.h"

struct coll_builder {
	const struct fisched_coll *coll; /* for the op */
	ARRAY_OF(struct fisched_op) ops;
	struct coll_order order;
	const struct fisched_layout *layout;	   /* of the job */
	struct fisched_layout *inner[COLL_LEVELS]; /* of this rank's host, node and cache */
	bool has_padding;			   /* it sends scratch that nothing has written */
	struct fisched_op copy;	      /* held back, in case the next one continues it */
	struct fisched_place operand; /* where a message waits for a user's op */
	uint32_t num_buffers;
	uint32_t last_recv;
	uint64_t len;		      /* that chose the algorithm */
	uint64_t least_len, most_len; /* that would give the same graph, in proportion */
	int error;
};

/* Says that the graph is right only for lengths in this range. */
static inline void coll_limit_len(struct coll_builder *b, uint64_t least, uint64_t most)
{
	b->least_len = least > b->least_len ? least : b->least_len;
	b->most_len = most < b->most_len ? most : b->most_len;
}

static inline struct fisched_place coll_at(struct fisched_place place, int64_t offset)
{
	return (struct fisched_place){ place.buffer, place.offset + offset };
}

static inline bool coll_same(struct fisched_place a, struct fisched_place b)
{
	return a.buffer == b.buffer && a.offset == b.offset;
}

void coll_builder_init(struct coll_builder *b, const struct fisched_layout *layout,
		       const struct fisched_coll *coll);

/* Frees the builder, whatever it returns. */
int coll_builder_finish(struct coll_builder *b, struct fisched_graph **graph);

/* Memory for the algorithm itself to free.  NULL fails the build. */
void *coll_calloc(struct coll_builder *b, size_t count, size_t size);

/* A new buffer.  It costs only the range that is used, wherever that starts. */
struct fisched_place coll_scratch(struct coll_builder *b);

void coll_send(struct coll_builder *b, uint32_t peer, struct fisched_place src, uint64_t len);
void coll_recv(struct coll_builder *b, uint32_t peer, struct fisched_place dst, uint64_t len);

/* A send that also waits for the latest receive. */
void coll_send_paced(struct coll_builder *b, uint32_t peer, struct fisched_place src, uint64_t len);

/* The two ends of dst = mine op theirs, or of dst = theirs op mine if theirs_first. */
void coll_send_operand(struct coll_builder *b, uint32_t peer, struct fisched_place src,
		       uint64_t len);
void coll_recv_operand(struct coll_builder *b, uint32_t peer, struct fisched_place dst,
		       struct fisched_place mine, uint64_t len, bool theirs_first);

/* The two ends of an empty message.  Each waits for the latest receive. */
void coll_signal(struct coll_builder *b, uint32_t peer);
void coll_wait(struct coll_builder *b, uint32_t peer);

/* dst and src may overlap. */
void coll_copy(struct coll_builder *b, struct fisched_place dst, struct fisched_place src,
	       uint64_t len);
void coll_reduce(struct coll_builder *b, struct fisched_place dst, struct fisched_place left,
		 struct fisched_place right, uint64_t len);

/* Says that this many operations are about to read the bytes, which a no-op may then guard. */
void coll_share(struct coll_builder *b, struct fisched_place place, uint64_t len, uint32_t readers);

#endif
