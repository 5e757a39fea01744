/* Each rule of the strict core fires, and correct use passes.  Each case has its own process. */
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>

#include "fabtests/faults/census.h"

#define CHECK(holds) \
	((holds) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #holds), _exit(1)))
#define ALL_ACCESS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
#define COUNT 48
#define SIZE 128

TestSuite(strict, .timeout = 120);

static struct node {
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	struct fid_mr *mr;
	void *desc;
	struct fi_context2 contexts[COUNT];
	char name[32], bytes[COUNT][SIZE * 2];
} a, b;
static struct fi_info *info;
static struct fi_cq_err_entry last;
static bool is_cxi;

static void open_node(struct node *node)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_DATA,
				   .wait_obj = is_cxi ? FI_WAIT_NONE : FI_WAIT_FD };

	CHECK(!fi_fabric(info->fabric_attr, &node->fabric, NULL));
	CHECK(!fi_domain(node->fabric, info, &node->domain, NULL));
	CHECK(!fi_av_open(node->domain, &(struct fi_av_attr){ 0 }, &node->av, NULL));
	CHECK(!fi_cq_open(node->domain, &attr, &node->cq, NULL));
	CHECK(!fi_endpoint(node->domain, info, &node->ep, NULL));
	CHECK(!fi_ep_bind(node->ep, &node->av->fid, 0));
	CHECK(!fi_ep_bind(node->ep, &node->cq->fid, FI_TRANSMIT | FI_RECV) && !fi_enable(node->ep));
	CHECK(!fi_getname(&node->ep->fid, node->name, &(size_t){ sizeof(node->name) }));
	CHECK(!fi_mr_reg(node->domain, node->bytes, sizeof(node->bytes), ALL_ACCESS, 0, 1, 0,
			 &node->mr, NULL));
	CHECK(!is_cxi || (!fi_mr_bind(node->mr, &node->ep->fid, 0) && !fi_mr_enable(node->mr)));
	node->desc = fi_mr_desc(node->mr);
}

static void open_pair(void)
{
	struct fi_info *hints = fi_allocinfo();

	hints->caps = FI_MSG | FI_RMA;
	hints->fabric_attr->prov_name = strdup("strict");
	CHECK(fi_getinfo(fi_version(), NULL, NULL, 0, hints, &info) == -FI_ENODATA);
	hints->mode = FI_CONTEXT2 | FI_MSG_PREFIX | FI_RX_CQ_DATA;
	hints->domain_attr->mr_mode =
		FI_MR_ALLOCATED |
		(is_cxi ? FI_MR_ENDPOINT : FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_PROV_KEY);
	CHECK(!fi_getinfo(fi_version(), NULL, NULL, 0, hints, &info));
	fi_freeinfo(hints);
	open_node(&a);
	open_node(&b);
	CHECK(fi_av_insert(a.av, b.name, 1, NULL, 0, NULL) == 1);
	CHECK(fi_av_insert(b.av, a.name, 1, NULL, 0, NULL) == 1);
}

/* Leaves the next completion in `last`, and returns its error. */
static int complete(struct node *node)
{
	ssize_t ret;

	last.err = 0;
	while ((ret = fi_cq_read(node->cq, &last, 1)) == -FI_EAGAIN)
		;
	CHECK(ret == 1 || fi_cq_readerr(node->cq, &last, 0) == 1);
	return last.err;
}

static void send_row(int row, void *desc, fi_addr_t to)
{
	CHECK(!fi_send(a.ep, a.bytes[row], SIZE, desc, to, &a.contexts[row]));
}

static uint64_t remote_row(int row)
{
	return is_cxi ? row * sizeof(b.bytes[0]) : (uintptr_t)b.bytes[row];
}

static int read_row(int row, fi_addr_t from, uint64_t key)
{
	CHECK(!fi_read(a.ep, a.bytes, SIZE, a.desc, from, remote_row(row), key, a.contexts));
	return complete(&a);
}

static void exchange(void)
{
	size_t prefix = info->ep_attr->msg_prefix_size;
	struct pollfd wait = { .events = POLLIN };
	int overtaken = 0, seen[COUNT] = { 0 };

	for (int i = 0; i < COUNT; i++) {
		send_row(i, a.desc, 0);
		a.bytes[i][prefix] = i; /* shows that the buffer is read late */
	}
	CHECK(fi_cq_read(a.cq, NULL, 0) == -FI_EAGAIN);
	for (int i = 0; i < COUNT; i++)
		CHECK(!fi_recv(b.ep, b.bytes[i], SIZE, b.desc, 0, &b.contexts[i]));
	CHECK(is_cxi ||
	      (!fi_control(&b.cq->fid, FI_GETWAIT, &wait.fd) &&
	       !fi_trywait(b.fabric, &(struct fid *){ &b.cq->fid }, 1) && !poll(&wait, 1, 0)));
	for (int i = 0; i < COUNT; i++) {
		CHECK(!complete(&a) && !complete(&b) && last.len == SIZE);
		CHECK(last.op_context == &b.contexts[i] && !seen[(int)b.bytes[i][prefix]]++);
	}
	CHECK(is_cxi || poll(&wait, 1, 0) == 1);
	for (int i = 0; i < COUNT; i++)
		CHECK(!fi_recv(b.ep, b.bytes[i], SIZE, b.desc, 0, &b.contexts[i]));
	for (int i = 0; i < COUNT; i++)
		send_row(i, a.desc, 0);
	for (int i = 0; i < COUNT; i++) {
		CHECK(!complete(&a) && !complete(&b));
		overtaken += b.bytes[i][prefix] != i;
	}
	CHECK(is_cxi ? !overtaken : overtaken);
	for (int i = 0; i < 2; i++) {
		struct node *node = i ? &a : &b;

		CHECK(!is_cxi || fi_close(&node->ep->fid) == -FI_EBUSY);
		CHECK(!fi_close(&node->mr->fid) && !fi_close(&node->ep->fid) &&
		      !fi_close(&node->av->fid));
		CHECK(!fi_close(&node->cq->fid) && !fi_close(&node->domain->fid) &&
		      !fi_close(&node->fabric->fid));
	}
}

static void inject_wakes(void)
{
	struct pollfd wait = { .events = POLLIN };
	size_t len = info->ep_attr->msg_prefix_size + info->tx_attr->inject_size;

	CHECK(!fi_recv(b.ep, b.bytes, len, b.desc, 0, b.contexts));
	CHECK(is_cxi || (!fi_control(&b.cq->fid, FI_GETWAIT, &wait.fd) &&
			 !fi_trywait(b.fabric, &(struct fid *){ &b.cq->fid }, 1)));
	a.bytes[0][len - 1] = 7;
	CHECK(!fi_inject(a.ep, a.bytes, len, 0) && (is_cxi || poll(&wait, 1, 0) == 1));
	CHECK(!complete(&b) && last.len == len && b.bytes[0][len - 1] == 7);
}

static void long_message(void)
{
	CHECK(!fi_recv(b.ep, b.bytes, sizeof(b.bytes), b.desc, 0, b.contexts));
	a.bytes[COUNT - 1][0] = 7;
	CHECK(!fi_send(a.ep, a.bytes, sizeof(a.bytes), a.desc, 0, a.contexts));
	CHECK(!complete(&a) && !complete(&b) && b.bytes[COUNT - 1][0] == 7);
}

static void rma_until_revoked(void)
{
	void *library = dlopen(STRICT_DIR "/libstrict-fi.so", RTLD_NOW | RTLD_NOLOAD);
	__typeof__(strict_census) *count = library ? dlsym(library, "strict_census") : NULL;
	struct fi_rma_iov to = { remote_row(1), SIZE, fi_mr_key(b.mr) };
	struct fi_msg_rma msg = {
		&(struct iovec){ a.bytes[2], SIZE }, &a.desc, 1, 0, &to, 1, a.contexts, 9
	};
	bool uses_recv = info->mode & FI_RX_CQ_DATA;
	struct strict_census census;

	a.bytes[2][0] = 7;
	CHECK(!uses_recv || !fi_recv(b.ep, b.bytes, SIZE, b.desc, 0, b.contexts));
	CHECK(!fi_writemsg(a.ep, &msg, FI_REMOTE_CQ_DATA) && !complete(&a) && b.bytes[1][0] == 7);
	CHECK(!complete(&b) && last.data == 9 &&
	      last.op_context == (uses_recv ? b.contexts : NULL));
	CHECK(!read_row(1, 0, to.key) && a.bytes[0][0] == 7);
	CHECK(read_row(COUNT, 0, to.key) == FI_EACCES);
	CHECK(!fi_close(&b.mr->fid) && read_row(1, 0, to.key) == FI_EACCES);
	CHECK(count);
	count(&census);
	CHECK(census.registrations == 2 && census.remote_regions == 1 &&
	      census.remote_bytes == sizeof(a.bytes));
	CHECK(!fi_writemsg(a.ep, &msg, 0) && !fi_close(&a.mr->fid) && complete(&a) == FI_ECANCELED);
}

static void stopped_then_dead_peer(void)
{
	int channel[2];
	uint64_t key;
	pid_t peer;

	CHECK(!pipe(channel));
	peer = fork();
	CHECK(peer >= 0);
	if (!peer) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		open_node(&b);
		CHECK(fi_av_insert(b.av, a.name, 1, NULL, 0, NULL) == 1);
		b.bytes[0][0] = 7;
		key = fi_mr_key(b.mr);
		CHECK(write(channel[1], b.name, sizeof(b.name)) > 0 &&
		      write(channel[1], &key, sizeof(key)) > 0);
		raise(SIGSTOP);
	}
	CHECK(waitpid(peer, NULL, WUNTRACED) == peer);
	CHECK(read(channel[0], b.name, sizeof(b.name)) > 0 &&
	      read(channel[0], &key, sizeof(key)) > 0);
	CHECK(fi_av_insert(a.av, b.name, 1, NULL, 0, NULL) == 1);
	send_row(1, a.desc, 1);
	CHECK(!read_row(0, 1, key) && last.flags & FI_READ && a.bytes[0][0] == 7);
	CHECK(!kill(peer, SIGKILL) && complete(&a) == FI_EHOSTUNREACH && last.flags & FI_SEND);
	CHECK(read_row(0, 1, key) == FI_EHOSTUNREACH && waitpid(peer, NULL, 0) == peer);
}

static void missing_desc(void)
{
	send_row(0, NULL, 0);
}

static void stale_desc(void)
{
	CHECK(!fi_close(&a.mr->fid));
	CHECK(!fi_mr_reg(a.domain, a.bytes, SIZE, FI_SEND, 0, 0, 0, &a.mr, NULL));
	send_row(0, a.desc, 0);
}

static void unbound_region(void)
{
	CHECK(!fi_mr_reg(a.domain, a.bytes, SIZE, FI_SEND, 0, 0, 0, &a.mr, NULL));
	send_row(0, fi_mr_desc(a.mr), 0);
}

static void reused_context(void)
{
	send_row(0, a.desc, 0);
	send_row(0, a.desc, 0);
}

static void touched_context(void)
{
	CHECK(!fi_recv(b.ep, b.bytes, SIZE, b.desc, 0, b.contexts));
	send_row(0, a.desc, 0);
	a.contexts[0].internal[7] = NULL;
	CHECK(!complete(&a));
}

/* The rule is a part of the message that the case must abort with, or NULL if it must pass. */
static void run(void (*body)(void), const char *like, const char *prefix, const char *rule)
{
	char said[1024] = "";
	int output[2], status;
	pid_t child;

	cr_assert(!pipe(output));
	child = fork();
	cr_assert(child >= 0);
	if (!child) {
		alarm(20);
		dup2(output[1], STDERR_FILENO);
		setenv("FI_PROVIDER_PATH", STRICT_DIR, 1);
		setenv("FI_PROVIDER", "strict", 1);
		setenv("FI_STRICT_LIKE", like, 1);
		setenv("FI_STRICT_PREFIX", prefix, 1);
		is_cxi = !strcmp(like, "cxi");
		open_pair();
		body();
		_exit(0);
	}
	close(output[1]);
	cr_assert(waitpid(child, &status, 0) == child &&
		  read(output[0], said, sizeof(said) - 1) >= 0);
	close(output[0]);
	cr_expect(rule ? WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT && strstr(said, rule) :
			 !status,
		  "like %s, prefix %s: status %#x: %s", like, prefix, status, said);
}

#define CASE(body, efa_rule, cxi_rule)           \
	Test(strict, body)                       \
	{                                        \
		run(body, "efa", "0", efa_rule); \
		run(body, "efa", "1", efa_rule); \
		run(body, "cxi", "0", cxi_rule); \
	}

CASE(exchange, NULL, NULL)
CASE(inject_wakes, NULL, NULL)
CASE(long_message, "too long a message", NULL)
CASE(rma_until_revoked, NULL, NULL)
CASE(stopped_then_dead_peer, NULL, NULL)
CASE(missing_desc, "needs a descriptor", NULL)
CASE(stale_desc, "an open region", "an open region")
CASE(unbound_region, NULL, "bound to the endpoint and enabled")
CASE(reused_context, "not reused", NULL)
CASE(touched_context, "left alone", NULL)
