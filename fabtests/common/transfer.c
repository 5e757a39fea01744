/* Ordinary transfers and their completions. */
#include <string.h>

#include "transfer.h"

fi_addr_t test_addr(const struct test *t, int peer)
{
	return peer == TEST_ANY ? FI_ADDR_UNSPEC : t->fab.addr[peer];
}

static struct fi_msg_tagged message(const struct test *t, const struct iovec *iov, int peer,
				    uint64_t tag, void *context)
{
	return (struct fi_msg_tagged){ .msg_iov = iov,
				       .iov_count = 1,
				       .addr = test_addr(t, peer),
				       .tag = tag,
				       .context = context };
}

ssize_t test_post_send(struct test *t, const void *buf, size_t len, int peer, uint64_t tag,
		       void *context, uint64_t flags)
{
	struct iovec iov = { (void *)buf, len };
	struct fi_msg_tagged msg = message(t, &iov, peer, tag, context);

	return fi_tsendmsg(t->fab.ep, &msg, flags);
}

ssize_t test_post_recv(struct test *t, void *buf, size_t len, int peer, uint64_t tag, void *context,
		       uint64_t flags)
{
	struct iovec iov = { buf, len };
	struct fi_msg_tagged msg = message(t, &iov, peer, tag, context);

	return fi_trecvmsg(t->fab.ep, &msg, flags);
}

ssize_t test_post_send_reduce(struct test *t, const void *buf, size_t len, int peer, uint64_t tag,
			      enum fi_datatype datatype, enum fi_op op, void *context,
			      uint64_t flags)
{
	struct iovec iov = { (void *)buf, len };
	struct fi_msg_tagged msg = message(t, &iov, peer, tag, context);

	return fi_atomic_send(t->fab.ep, &msg, datatype, op, flags);
}

int test_cq_next(struct fid_cq *cq, struct fi_cq_err_entry *entry)
{
	struct fi_cq_tagged_entry done;
	ssize_t ret;

	do
		ret = fi_cq_sread(cq, &done, 1, NULL, -1);
	while (ret == -FI_EAGAIN);

	memset(entry, 0, sizeof(*entry));
	if (ret == -FI_EAVAIL) {
		CHECK_EQ(fi_cq_readerr(cq, entry, 0), 1);
		CHECK(entry->err > 0);
		return entry->err;
	}
	CHECK_EQ(ret, 1);

	/* An error entry begins with the fields of a tagged one. */
	memcpy(entry, &done, sizeof(done));
	return 0;
}

static size_t wait_for_length(struct test *t, void *context)
{
	struct fi_cq_err_entry entry;

	CHECK_OK(-test_cq_next(t->fab.cq, &entry));
	CHECK(entry.op_context == context);
	return entry.len;
}

void test_wait(struct test *t, void *context)
{
	wait_for_length(t, context);
}

bool test_cq_quiet(struct fid_cq *cq, unsigned int ms)
{
	struct fi_cq_tagged_entry entry;

	if (ms && fi_cq_sread(cq, &entry, 1, NULL, (int)ms) != -FI_EAGAIN)
		return false;
	return fi_cq_read(cq, &entry, 1) == -FI_EAGAIN;
}

void test_send(struct test *t, const void *buf, size_t len, int peer, uint64_t tag)
{
	struct fi_context context;

	CHECK_POSTED(t, test_post_send(t, buf, len, peer, tag, &context, FI_COMPLETION));
	test_wait(t, &context);
}

size_t test_recv(struct test *t, void *buf, size_t len, int peer, uint64_t tag)
{
	struct fi_context context;

	CHECK_POSTED(t, test_post_recv(t, buf, len, peer, tag, &context, FI_COMPLETION));
	return wait_for_length(t, &context);
}
