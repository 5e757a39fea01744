#include "util/lib/coll/builder.h"

#include "util/lib/base/log.h"
#include "util/lib/coll/emit.h"
#include "util/lib/graph/graph.h"

/* A no-op costs about as much as this many edges. */
#define NOOP_EDGES 16

_Static_assert(!((FISCHED_MAX_OPS - 1) >> FISCHED_COLL_TAG_BITS), "every message needs a tag");

void coll_builder_init(struct coll_builder *b, const struct fisched_layout *layout,
		       const struct fisched_coll *coll)
{
	*b = (struct coll_builder){
		.coll = coll,
		.layout = layout,
		.num_buffers = FISCHED_OUTPUT,
		.last_recv = COLL_NONE,
		.most_len = UINT64_MAX,
	};
	b->operand = coll_scratch(b);
}

void *coll_calloc(struct coll_builder *b, size_t count, size_t size)
{
	void *memory = calloc(count + 1, size);

	if (!memory)
		b->error = -FI_ENOMEM;
	return memory;
}

struct fisched_place coll_scratch(struct coll_builder *b)
{
	return (struct fisched_place){ ++b->num_buffers, 0 };
}

static void use(struct coll_builder *b, struct fisched_place place, uint64_t len, bool write)
{
	/* Nothing writes the input, so reading it orders nothing. */
	if (place.buffer > FISCHED_INPUT)
		coll_order_access(&b->order, place, len, write);
}

static void record(struct coll_builder *b, const struct fisched_op *op, uint32_t after)
{
	if (b->error)
		return;
	if (b->ops.count == FISCHED_MAX_OPS) {
		b->error = fisched_refuse(FI_E2BIG, "the collective takes more than %u operations",
					  FISCHED_MAX_OPS);
		return;
	}
	coll_order_after(&b->order, after);
	use(b, op->src, op->len, false);
	use(b, op->left, op->len, false);
	use(b, op->dst, op->len, true);
	coll_order_next(&b->order);
	if (op->kind == FISCHED_RECV)
		b->last_recv = b->ops.count;
	if (b->order.no_memory || !array_append(&b->ops, *op))
		b->error = -FI_ENOMEM;
}

static void flush_copy(struct coll_builder *b)
{
	if (b->copy.len)
		record(b, &b->copy, COLL_NONE);
	b->copy.len = 0;
}

static void add_after(struct coll_builder *b, struct fisched_op op, uint32_t after)
{
	if (!op.len)
		return;
	flush_copy(b);
	record(b, &op, after);
}

static void add(struct coll_builder *b, struct fisched_op op)
{
	add_after(b, op, COLL_NONE);
}

static bool has_user_op(const struct coll_builder *b)
{
	return b->coll->flags & FISCHED_COLL_USER_OP;
}

static struct fisched_op send_op(uint32_t peer, struct fisched_place src, uint64_t len)
{
	return (struct fisched_op){ .kind = FISCHED_SEND, .peer = peer, .src = src, .len = len };
}

static struct fisched_op recv_op(uint32_t peer, struct fisched_place dst, uint64_t len)
{
	return (struct fisched_op){ .kind = FISCHED_RECV, .peer = peer, .dst = dst, .len = len };
}

void coll_send(struct coll_builder *b, uint32_t peer, struct fisched_place src, uint64_t len)
{
	add(b, send_op(peer, src, len));
}

void coll_recv(struct coll_builder *b, uint32_t peer, struct fisched_place dst, uint64_t len)
{
	add(b, recv_op(peer, dst, len));
}

void coll_send_paced(struct coll_builder *b, uint32_t peer, struct fisched_place src, uint64_t len)
{
	add_after(b, send_op(peer, src, len), b->last_recv);
}

void coll_send_operand(struct coll_builder *b, uint32_t peer, struct fisched_place src,
		       uint64_t len)
{
	struct fisched_op op = send_op(peer, src, len);

	if (!has_user_op(b)) {
		op.flags = FISCHED_OP_REDUCING;
		op.datatype = b->coll->datatype;
		op.op = b->coll->op;
	}
	add(b, op);
}

void coll_recv_operand(struct coll_builder *b, uint32_t peer, struct fisched_place dst,
		       struct fisched_place mine, uint64_t len, bool theirs_first)
{
	struct fisched_op op = recv_op(peer, dst, len);

	if (has_user_op(b)) {
		struct fisched_place theirs = coll_same(dst, mine) ? b->operand : dst;

		coll_recv(b, peer, theirs, len);
		coll_reduce(b, dst, theirs_first ? theirs : mine, theirs_first ? mine : theirs,
			    len);
		return;
	}
	/* The provider's ops give the same bits whichever operand is first. */
	if (!coll_same(dst, mine))
		op.left = mine;
	add(b, op);
}

void coll_signal(struct coll_builder *b, uint32_t peer)
{
	record(b, &(struct fisched_op){ .kind = FISCHED_SEND, .peer = peer }, b->last_recv);
}

void coll_wait(struct coll_builder *b, uint32_t peer)
{
	record(b, &(struct fisched_op){ .kind = FISCHED_RECV, .peer = peer }, b->last_recv);
}

static void copy_disjoint(struct coll_builder *b, struct fisched_place dst,
			  struct fisched_place src, uint64_t len)
{
	struct fisched_op *held = &b->copy;

	if (held->len && dst.buffer != src.buffer &&
	    coll_same(dst, coll_at(held->dst, held->len)) &&
	    coll_same(src, coll_at(held->src, held->len))) {
		held->len += len;
		return;
	}
	flush_copy(b);
	*held = (struct fisched_op){ .kind = FISCHED_COPY, .dst = dst, .src = src, .len = len };
}

void coll_copy(struct coll_builder *b, struct fisched_place dst, struct fisched_place src,
	       uint64_t len)
{
	if (!len || coll_same(dst, src))
		return;
	if (dst.buffer == src.buffer && dst.offset < coll_at(src, len).offset &&
	    src.offset < coll_at(dst, len).offset) {
		struct fisched_place aside = coll_scratch(b);

		copy_disjoint(b, aside, src, len);
		src = aside;
	}
	copy_disjoint(b, dst, src, len);
}

void coll_reduce(struct coll_builder *b, struct fisched_place dst, struct fisched_place left,
		 struct fisched_place right, uint64_t len)
{
	struct fisched_op op = {
		.kind = FISCHED_REDUCE,
		.flags = has_user_op(b) ? FISCHED_OP_USER : 0,
		.datatype = b->coll->datatype,
		.op = b->coll->op,
		.len = len,
		.dst = dst,
		.src = right,
	};

	if (!coll_same(dst, left))
		op.left = left;
	add(b, op);
}

void coll_share(struct coll_builder *b, struct fisched_place place, uint64_t len, uint32_t readers)
{
	uint64_t parts;

	flush_copy(b);
	parts = coll_order_parts(&b->order, place, len);
	if (parts * readers > parts + readers + NOOP_EDGES)
		add(b, (struct fisched_op){ .kind = FISCHED_NOOP, .dst = place, .len = len });
}

int coll_builder_finish(struct coll_builder *b, struct fisched_graph **graph)
{
	int ret;

	flush_copy(b);
	ret = b->error ? b->error : coll_emit(b, graph);
	if (!ret) {
		(*graph)->collective_ops = (*graph)->num_ops;
		(*graph)->least_len = b->least_len;
		(*graph)->most_len = b->most_len;
		(*graph)->has_padding = b->has_padding;
	}
	for (int level = 0; level < COLL_LEVELS; level++)
		fisched_layout_free(b->inner[level]);
	coll_order_free(&b->order);
	free(b->ops.items);
	return ret;
}
