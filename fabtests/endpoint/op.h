/* An ordinary send or receive in any of its forms, with its buffer and its completion. */
#ifndef TEST_OP_H
#define TEST_OP_H

#include "fabtests/common/transfer.h"

/* How long a completion that is due may take, and how long one that is not is watched for. */
#define OP_PATIENCE_MS 30000
#define OP_QUIET_MS 20

/* Past every eager limit and budget of ofi_sched: such a send needs its receiver. */
#define OP_LARGE (3 * TEST_MIB + 5)

/* In a case of two ranks. */
enum {
	SENDER,
	RECEIVER
};

enum op_form {
	OP_MSG,	   /* fi_sendmsg, the only form that takes flags */
	OP_PLAIN,  /* fi_send; fi_senddata with FI_REMOTE_CQ_DATA */
	OP_VECTOR, /* fi_sendv */
	OP_INJECT, /* fi_inject; fi_injectdata with FI_REMOTE_CQ_DATA */
};

struct op {
	struct fi_context context;

	size_t len;
	uint64_t key; /* of a send's payload */
	uint64_t tag;
	uint64_t ignore;
	uint64_t data;
	uint64_t flags;
	enum op_form form;
	bool untagged;
	bool scattered; /* in as many pieces as the endpoint takes, which lie in reverse order */

	bool done;
	struct test *t;
	fi_addr_t addr;
	char *buf;
	struct fi_cq_err_entry entry;
	fi_addr_t source;
};

/* These post a copy of spec.  SEND(t, 1, .len = 8, .tag = 3) is the short way. */
struct op *op_send(struct test *t, int peer, const struct op *spec);
struct op *op_recv(struct test *t, int peer, const struct op *spec);

#define SEND(t, peer, ...) op_send(t, peer, &(struct op){ __VA_ARGS__ })
#define RECV(t, peer, ...) op_recv(t, peer, &(struct op){ __VA_ARGS__ })

/* Posts a completed receive again, with the same context and other flags. */
void op_repost(struct op *op, uint64_t flags);

/* Reads the endpoint's CQ, all of whose entries must belong to ops. */
bool op_done_within(struct op *op, int ms);

/* Returns 0 or the positive error. */
int op_wait(struct op *op);

/* The buffer holds len bytes of that payload, and nothing after them was written. */
void op_check_payload(const struct op *op, size_t len, uint64_t key);

/* These wait, check the outcome and free the op. */
void op_sent(struct op *op);
void op_received(struct op *op, size_t len, uint64_t key);
void op_failed(struct op *op, int err);

void op_free(struct op *op);

/* Messages match in order, so when await_marker returns, all before send_marker have arrived. */
void op_send_marker(struct test *t, int peer);
void op_await_marker(struct test *t, int peer);
/* Called by ranks 0 and 1.  Afterwards neither has anything queued, so either may stop driving. */
void op_connect(struct test *t);

/*
 * Called by SENDER and RECEIVER, each of which gets its own op.  An early
 * message arrives before its receive is posted; any other is sent after that.
 */
struct op *op_pair(struct test *t, const struct op *send, const struct op *recv, bool early);

/* Calls fn for sizes on both sides of each protocol threshold, both expected and early. */
void op_sweep(struct test *t, void (*fn)(struct test *t, size_t len, bool early));

#endif /* TEST_OP_H */
