/* What ofi_sched advertises, what it refuses, and the life of its objects. */
#include <rdma/fi_cm.h>

#include "op.h"

/* Each of these has its cases in this program. */
#define TESTED_CAPS                                                                  \
	(TEST_CAPS | FI_SEND | FI_RECV | FI_SOURCE | FI_MULTI_RECV | FI_LOCAL_COMM | \
	 FI_REMOTE_COMM | FI_RMA | FI_ATOMIC | FI_READ | FI_WRITE | FI_REMOTE_READ | \
	 FI_REMOTE_WRITE)

/* Whether the hints match; no match may claim more than is tested. */
static bool is_offered(struct test *t)
{
	struct fi_info *list;
	int ret = launch_fabric_getinfo(&t->attr, &list);

	if (ret == -FI_ENODATA)
		return false;
	CHECK_OK(ret);
	for (struct fi_info *info = list; info; info = info->next) {
		CHECK_EQ((info->caps | info->tx_attr->caps | info->rx_attr->caps) & ~TESTED_CAPS,
			 0);
		CHECK_EQ(info->caps & t->attr.hints->caps, t->attr.hints->caps);
		CHECK_EQ(info->ep_attr->type, FI_EP_RDM);
		CHECK_EQ(info->mode, 0);
		CHECK(info->tx_attr->msg_order & info->rx_attr->msg_order & FI_ORDER_SAS);
		CHECK_EQ(info->tx_attr->msg_order &
				 (FI_ORDER_SAW | FI_ORDER_SAR | FI_ORDER_WAS | FI_ORDER_RAS),
			 0);
		CHECK(info->domain_attr->max_ep_tx_ctx <= 1 && !info->domain_attr->max_ep_stx_ctx);
		CHECK(info->domain_attr->max_ep_rx_ctx <= 1 && !info->domain_attr->max_ep_srx_ctx);
	}
	fi_freeinfo(list);
	return true;
}

static void advertises_only_what_works(struct test *t)
{
	static const uint64_t lacking[] = {
		FI_RMA | FI_RMA_EVENT,	   FI_FENCE,	 FI_TRIGGER,   FI_HMEM,
		FI_SOURCE | FI_SOURCE_ERR, FI_MULTICAST, FI_SHARED_AV, FI_RMA | FI_RMA_PMEM,
	};
	struct fi_info *hints = t->attr.hints;

	for (size_t i = 0; i < TEST_COUNT(lacking); i++) {
		hints->caps = TEST_CAPS | lacking[i];
		if (is_offered(t))
			FAIL("%s is offered", fi_tostr(&lacking[i], FI_TYPE_CAPS));
	}
	hints->caps = TEST_CAPS | FI_SOURCE | FI_MULTI_RECV | FI_LOCAL_COMM | FI_RMA;
	CHECK(is_offered(t));
	hints->caps |= FI_REMOTE_COMM;
	CHECK(is_offered(t) || !(t->core & (TEST_TCP | TEST_RDMA)));
	hints->caps = 0;
	CHECK(is_offered(t));

	hints->ep_attr->type = FI_EP_MSG;
	CHECK(!is_offered(t));
	hints->ep_attr->type = FI_EP_DGRAM;
	CHECK(!is_offered(t));
}

static void hints_past_limits_do_not_match(struct test *t)
{
	struct fi_info *hints = t->attr.hints;
	const struct {
		size_t *field;
		size_t limit;
	} limits[] = {
		{ &hints->tx_attr->inject_size, 128 }, { &hints->tx_attr->iov_limit, 4 },
		{ &hints->rx_attr->iov_limit, 4 },     { &hints->domain_attr->cq_data_size, 8 },
		{ &hints->ep_attr->tx_ctx_cnt, 1 },    { &hints->ep_attr->rx_ctx_cnt, 1 },
	};

	for (size_t i = 0; i < TEST_COUNT(limits); i++) {
		*limits[i].field = limits[i].limit + 1;
		if (is_offered(t))
			FAIL("limit %zu is not enforced", i);
		*limits[i].field = limits[i].limit;
		CHECK(is_offered(t));
	}
}

/* An order that is asked of one side alone is given, or there is no match. */
static void order_hints_are_honoured(struct test *t)
{
	struct fi_info *hints = t->attr.hints;

	hints->caps |= FI_RMA;
	for (int i = 0; i < 2 * 64; i++) {
		struct fi_info *info;

		hints->tx_attr->msg_order = i % 2 ? 0 : 1ULL << i / 2;
		hints->rx_attr->msg_order = i % 2 ? 1ULL << i / 2 : 0;
		if (launch_fabric_getinfo(&t->attr, &info))
			continue;
		CHECK_EQ(hints->tx_attr->msg_order & ~info->tx_attr->msg_order, 0);
		CHECK_EQ(hints->rx_attr->msg_order & ~info->rx_attr->msg_order, 0);
		fi_freeinfo(info);
	}
	hints->rx_attr->msg_order = FI_ORDER_SAS;
	CHECK(is_offered(t));
}

/* A program that names the provider, and knows nothing of schedules, may check these bits. */
static void contexts_have_no_unasked_caps(struct test *t)
{
	struct fi_info *info;

	t->attr.hints->caps = FI_MSG;
	CHECK_OK(launch_fabric_getinfo(&t->attr, &info));
	CHECK_EQ(info->tx_attr->caps, FI_MSG | FI_SEND);
	CHECK_EQ(info->rx_attr->caps & ~(FI_MULTI_RECV | FI_SOURCE), FI_MSG | FI_RECV);
	fi_freeinfo(info);
}

static void threading_model_is_echoed(struct test *t)
{
	static const enum fi_threading models[] = { FI_THREAD_SAFE, FI_THREAD_DOMAIN,
						    FI_THREAD_COMPLETION };

	for (size_t i = 0; i < TEST_COUNT(models); i++) {
		struct fi_info *info;

		t->attr.hints->domain_attr->threading = models[i];
		CHECK_OK(launch_fabric_getinfo(&t->attr, &info));
		CHECK_EQ(info->domain_attr->threading, models[i]);
		fi_freeinfo(info);
	}
}

/* A call that is not supported says so: no table has a hole. */
static void unsupported_objects(struct test *t)
{
	struct fi_cq_attr cq_attr = { .wait_obj = FI_WAIT_MUTEX_COND };
	struct fi_wait_attr wait_attr = { .wait_obj = FI_WAIT_UNSPEC };
	struct fid_domain *domain = t->fab.domain;
	struct fid_wait *wait_set;
	struct fid_pep *pep;
	struct fid_stx *stx;
	struct fid_ep *ep;
	struct fid_cq *cq;

	CHECK_EQ(fi_wait_open(t->fab.fabric, &wait_attr, &wait_set), -FI_ENOSYS);
	CHECK_EQ(fi_passive_ep(t->fab.fabric, t->fab.info, &pep, NULL), -FI_ENOSYS);
	CHECK_EQ(fi_scalable_ep(domain, t->fab.info, &ep, NULL), -FI_ENOSYS);
	CHECK_EQ(fi_stx_context(domain, t->fab.info->tx_attr, &stx, NULL), -FI_ENOSYS);
	CHECK_EQ(fi_srx_context(domain, t->fab.info->rx_attr, &ep, NULL), -FI_ENOSYS);
	CHECK_EQ(fi_cq_open(domain, &cq_attr, &cq, NULL), -FI_ENOSYS);
	CHECK_EQ(fi_tx_context(t->fab.ep, 0, NULL, &ep, NULL), -FI_ENOSYS);
	CHECK_EQ(fi_rx_context(t->fab.ep, 0, NULL, &ep, NULL), -FI_ENOSYS);
	CHECK_EQ(fi_shutdown(t->fab.ep, 0), -FI_ENOSYS);
}

static void endpoint_must_be_enabled(struct test *t)
{
	struct fi_context context;
	struct fid_ep *ep;

	CHECK_OK(fi_endpoint(t->fab.domain, t->fab.info, &ep, NULL));
	CHECK_OK(fi_ep_bind(ep, &t->fab.cq->fid, FI_SEND | FI_RECV));
	CHECK_EQ(fi_enable(ep), -FI_ENOAV);
	CHECK_OK(fi_ep_bind(ep, &t->fab.av->fid, 0));
	CHECK_EQ(fi_tsend(ep, NULL, 0, NULL, test_addr(t, 0), 0, &context), -FI_EOPBADSTATE);
	CHECK_OK(fi_close(&ep->fid));
}

static void objects_in_use_stay_open(struct test *t)
{
	CHECK_EQ(fi_close(&t->fab.cq->fid), -FI_EBUSY);
	CHECK_EQ(fi_close(&t->fab.av->fid), -FI_EBUSY);
	CHECK_EQ(fi_close(&t->fab.domain->fid), -FI_EBUSY);
	CHECK_EQ(fi_close(&t->fab.fabric->fid), -FI_EBUSY);
	op_sent(SEND(t, 0, .len = 8, .key = 1));
	op_received(RECV(t, 0, .len = 8), 8, 1);
}

static void event_queue(struct test *t)
{
	struct fi_eq_attr attr = { .size = 8, .flags = FI_WRITE, .wait_obj = FI_WAIT_UNSPEC };
	struct fi_eq_entry written = { .context = t, .data = 7 };
	struct fi_eq_entry entry;
	struct fid_eq *eq;
	uint32_t event;

	CHECK_OK(launch_fabric_create(t->job, &t->attr, &t->fab));
	CHECK_OK(fi_eq_open(t->fab.fabric, &attr, &eq, NULL));
	CHECK_OK(fi_ep_bind(t->fab.ep, &eq->fid, 0));
	CHECK_OK(launch_fabric_connect(&t->fab));

	CHECK_EQ(fi_eq_read(eq, &event, &entry, sizeof(entry), 0), -FI_EAGAIN);
	CHECK_EQ(fi_eq_write(eq, FI_NOTIFY, &written, sizeof(written), 0), sizeof(written));
	CHECK_EQ(fi_eq_sread(eq, &event, &entry, sizeof(entry), OP_PATIENCE_MS, 0), sizeof(entry));
	CHECK(event == FI_NOTIFY && entry.context == t && entry.data == 7);

	CHECK_OK(fi_close(&t->fab.ep->fid));
	t->fab.ep = NULL;
	CHECK_OK(fi_close(&eq->fid));
}

static const struct test_case cases[] = {
	TEST_CASE(advertises_only_what_works, 1, TEST_NO_ENDPOINT | TEST_OFI_SCHED | TEST_QUICK),
	TEST_CASE(hints_past_limits_do_not_match, 1, TEST_NO_ENDPOINT | TEST_OFI_SCHED),
	TEST_CASE(order_hints_are_honoured, 1, TEST_NO_ENDPOINT | TEST_OFI_SCHED),
	TEST_CASE(contexts_have_no_unasked_caps, 1, TEST_NO_ENDPOINT | TEST_OFI_SCHED),
	TEST_CASE(threading_model_is_echoed, 1, TEST_NO_ENDPOINT | TEST_OFI_SCHED),
	TEST_CASE(unsupported_objects, 1, TEST_OFI_SCHED),
	TEST_CASE(endpoint_must_be_enabled, 1, TEST_OFI_SCHED),
	TEST_CASE(objects_in_use_stay_open, 1, TEST_OFI_SCHED),
	TEST_CASE(event_queue, 1, TEST_NO_ENDPOINT),
};

TEST_SUITE(objects_suite, cases);
