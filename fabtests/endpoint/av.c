/* fi_av(3).  Every address here is that of one of the case's own endpoints. */
#include <netdb.h>
#include <string.h>

#include <rdma/fi_cm.h>

#include "op.h"

#define LEN 32

struct name {
	struct sockaddr_storage addr;
	size_t len;
};

static struct name name_of(struct test *t, int rank)
{
	struct name name = { .len = sizeof(name.addr) };

	CHECK_OK(fi_av_lookup(t->fab.av, test_addr(t, rank), &name.addr, &name.len));
	return name;
}

static struct name forget(struct test *t, int rank)
{
	struct name name = name_of(t, rank);

	CHECK_OK(fi_av_remove(t->fab.av, &t->fab.addr[rank], 1, 0));
	return name;
}

static void learn(struct test *t, int rank, const struct name *name)
{
	CHECK_EQ(fi_av_insert(t->fab.av, &name->addr, 1, &t->fab.addr[rank], 0, NULL), 1);
}

static void greet_everyone(struct test *t)
{
	for (int peer = 0; peer < t->size; peer++)
		op_sent(SEND(t, peer, .len = LEN, .key = t->rank));
	for (int peer = 0; peer < t->size; peer++) {
		struct op *op = RECV(t, peer, .len = LEN);

		op_wait(op);
		CHECK_EQ(op->source, test_addr(t, peer));
		op_received(op, LEN, peer);
	}
	test_barrier(t);
}

static void av_lookup(struct test *t)
{
	struct name found = name_of(t, 0);
	struct name own = { .len = 1 };
	char text[128];
	size_t len = 2;

	CHECK_EQ(fi_getname(&t->fab.ep->fid, &own.addr, &own.len), -FI_ETOOSMALL);
	CHECK_EQ(own.len, found.len);
	CHECK_OK(fi_getname(&t->fab.ep->fid, &own.addr, &own.len));
	CHECK_BYTES(&found.addr, &own.addr, own.len);

	/* Both calls truncate, and say how much room they need. */
	memset(text, 'x', sizeof(text));
	fi_av_lookup(t->fab.av, test_addr(t, 0), text, &len);
	CHECK_EQ(len, own.len);
	CHECK_EQ(text[2], 'x');
	len = 2;
	CHECK(fi_av_straddr(t->fab.av, &own.addr, text, &len) == text);
	CHECK(len > 2 && len <= sizeof(text) && text[2] == 'x');
	CHECK(fi_av_straddr(t->fab.av, &own.addr, text, &len) == text);
	CHECK_EQ(strlen(text) + 1, len);
}

static void use_map(struct test *t)
{
	t->attr.av.type = FI_AV_MAP;
	t->attr.hints->domain_attr->av_type = FI_AV_MAP;
}

/* The others come back in the opposite order, so each may get an address that another had. */
static void av_remove_and_insert_again(struct test *t)
{
	int next = (t->rank + 1) % t->size;
	int previous = (t->rank + 2) % t->size;

	for (int round = 0; round < 3; round++) {
		struct name first;
		struct name second;

		greet_everyone(t);
		first = forget(t, next);
		second = forget(t, previous);
		learn(t, previous, &second);
		learn(t, next, &first);
		test_barrier(t);
	}
	greet_everyone(t);
}

static void av_table_takes_lowest_index(struct test *t)
{
	struct name names[3];
	char packed[sizeof(names)];
	int errors[] = { -1, -1 };

	for (int rank = 0; rank < t->size; rank++) {
		CHECK_EQ(test_addr(t, rank), rank);
		names[rank] = forget(t, rank);
		memcpy(packed + rank * names[0].len, &names[rank].addr, names[0].len);
	}
	CHECK(fi_av_lookup(t->fab.av, 1, &names[1].addr, &names[1].len) < 0);

	CHECK_EQ(fi_av_insert(t->fab.av, packed, 2, NULL, FI_MORE | FI_SYNC_ERR, errors), 2);
	CHECK(!errors[0] && !errors[1]);
	learn(t, 2, &names[2]);
	CHECK_EQ(test_addr(t, 2), 2);
	test_barrier(t);
	greet_everyone(t);
}

static void av_insert_by_service(struct test *t)
{
	if (t->on_ofi_sched && t->fab.info->addr_format == FI_FORMAT_UNSPEC) {
		CHECK_EQ(fi_av_insertsvc(t->fab.av, "localhost", "1", t->fab.addr, 0, NULL),
			 -FI_ENOSYS);
		return;
	}
	for (int rank = 0; rank < t->size; rank++) {
		struct name name = forget(t, rank);
		fi_addr_t *addr = &t->fab.addr[rank];
		char node[NI_MAXHOST];
		char service[NI_MAXSERV];

		CHECK_OK(getnameinfo((struct sockaddr *)&name.addr, (socklen_t)name.len, node,
				     sizeof(node), service, sizeof(service),
				     NI_NUMERICHOST | NI_NUMERICSERV));
		if (rank)
			CHECK_EQ(fi_av_insertsym(t->fab.av, node, 1, service, 1, addr, 0, NULL), 1);
		else
			CHECK_EQ(fi_av_insertsvc(t->fab.av, node, service, addr, 0, NULL), 1);
	}
	test_barrier(t);
	greet_everyone(t);
}

static void av_reports_bad_address(struct test *t)
{
	struct name name = forget(t, 0);
	char packed[2 * sizeof(name.addr)] = { 0 };
	fi_addr_t addrs[2];
	int errors[2];

	memcpy(packed + name.len, &name.addr, name.len);
	CHECK_EQ(fi_av_insert(t->fab.av, packed, 2, addrs, FI_SYNC_ERR, errors), 1);
	CHECK(errors[0] && !errors[1]);
	CHECK_EQ(addrs[0], FI_ADDR_NOTAVAIL);
	t->fab.addr[0] = addrs[1];
	greet_everyone(t);
}

/* A server hears from a client first, and inserts its address afterwards. */
static void av_unknown_sender(struct test *t)
{
	struct name name;
	struct op *op;

	if (t->rank == SENDER) {
		test_barrier(t);
		op = SEND(t, RECEIVER, .len = OP_LARGE, .key = 2, .tag = 2);
		op_sent(SEND(t, RECEIVER, .len = LEN, .key = 1, .tag = 1));
		op_sent(op);
		op_await_marker(t, RECEIVER);
		return;
	}

	name = forget(t, SENDER);
	test_barrier(t);
	op = RECV(t, TEST_ANY, .len = LEN, .tag = 1);
	op_wait(op);
	CHECK_EQ(op->source, FI_ADDR_NOTAVAIL);
	op_received(op, LEN, 1);

	learn(t, SENDER, &name);
	op = RECV(t, SENDER, .len = OP_LARGE, .tag = 2);
	op_wait(op);
	CHECK_EQ(op->source, test_addr(t, SENDER));
	op_received(op, OP_LARGE, 2);
	op_send_marker(t, SENDER);
}

static void endpoints_share_av_and_cq(struct test *t)
{
	struct test twin = *t;
	struct op *first;

	CHECK_OK(fi_endpoint(t->fab.domain, t->fab.info, &twin.fab.ep, NULL));
	CHECK_OK(fi_ep_bind(twin.fab.ep, &t->fab.av->fid, 0));
	CHECK_OK(fi_ep_bind(twin.fab.ep, &t->fab.cq->fid, FI_SEND | FI_RECV));
	CHECK_OK(launch_fabric_connect(&twin.fab));

	first = RECV(t, TEST_ANY, .len = LEN);
	greet_everyone(&twin);
	CHECK(!first->done);
	test_barrier(t);
	CHECK_OK(fi_close(&twin.fab.ep->fid));
	test_defer(t, NULL, twin.fab.addr);

	op_sent(SEND(t, !t->rank, .len = LEN, .key = 1));
	op_received(first, LEN, 1);
}

static const struct test_case cases[] = {
	TEST_CASE(av_lookup, 1, 0),
	TEST_CASE(av_remove_and_insert_again, 3, TEST_QUICK, .caps = FI_SOURCE, .prepare = use_map),
	TEST_CASE(av_table_takes_lowest_index, 3, 0, .caps = FI_SOURCE),
	TEST_CASE(av_insert_by_service, 2, TEST_OFI_SCHED, .caps = FI_SOURCE),
	TEST_CASE(av_reports_bad_address, 1, TEST_OFI_SCHED, .caps = FI_SOURCE),
	TEST_CASE(av_unknown_sender, 2, 0, .caps = FI_SOURCE),
	TEST_CASE(endpoints_share_av_and_cq, 2, 0, .caps = FI_SOURCE),
};

TEST_SUITE(av_suite, cases);
