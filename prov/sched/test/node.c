#include "node.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>

#include <rdma/fi_ext.h>

#include "allocator.h"
#include "base/log.h"
#include "ofi/info.h"

struct fi_provider *fi_prov_ini(void);

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char warnings[4096];

static int is_kept(const struct fi_provider *prov, enum fi_log_level level,
		   enum fi_log_subsys subsys, uint64_t flags)
{
	(void)subsys;
	(void)flags;
	return prov == &sched_prov && level == FI_LOG_WARN;
}

static void keep(const struct fi_provider *prov, enum fi_log_level level, enum fi_log_subsys subsys,
		 const char *func, int line, const char *text)
{
	size_t used;

	(void)func;
	(void)line;
	pthread_mutex_lock(&log_lock);
	used = strlen(warnings);
	if (is_kept(prov, level, subsys, 0))
		snprintf(warnings + used, sizeof(warnings) - used, "%s", text);
	pthread_mutex_unlock(&log_lock);
}

bool has_warned(const char *text)
{
	bool found;

	pthread_mutex_lock(&log_lock);
	found = strstr(warnings, text);
	warnings[0] = '\0';
	pthread_mutex_unlock(&log_lock);
	return found;
}

void load_provider(void)
{
	static struct fi_ops_log ops = { .enabled = is_kept, .log = keep };
	static struct fid_logging logging = { .ops = &ops };
	struct fi_param *params;

	/* Keeps libfabric from loading a second copy. */
	setenv("FI_PROVIDER_PATH", "/nonexistent", 1);
	unsetenv("FI_PROVIDER");
	/* This starts libfabric, which forgets any setting that was defined before. */
	assert_ok(fi_getparams(&params, &(int){ 0 }));
	fi_freeparams(params);
	assert_ok(fi_import_log(API_VERSION, 0, &logging));
	cr_assert_not_null(fi_prov_ini());
}

int get_offers(uint64_t caps, struct fi_info **offers)
{
	struct fi_info hints = { .caps = caps | FI_MSG | FI_TAGGED | FI_SCHEDULE };

	return sched_prov.getinfo(API_VERSION, "127.0.0.1", NULL, FI_SOURCE, &hints, offers);
}

int open_fabric(struct fi_info *info, struct fid_fabric **fabric)
{
	int ret = sched_prov.fabric(info->fabric_attr, fabric, NULL);

	if (!ret)
		(*fabric)->api_version = API_VERSION;
	return ret;
}

void open_node(struct node *node)
{
	if (!node->domain)
		assert_ok(fi_domain(node->fabric, node->info, &node->domain, NULL));
	if (!node->av)
		assert_ok(fi_av_open(node->domain, &(struct fi_av_attr){ 0 }, &node->av, NULL));
	if (!node->cq)
		assert_ok(fi_cq_open(node->domain,
				     &(struct fi_cq_attr){ .format = FI_CQ_FORMAT_CONTEXT },
				     &node->cq, NULL));
	assert_ok(fi_endpoint(node->domain, node->info, &node->ep, NULL));
	assert_ok(fi_ep_bind(node->ep, &node->av->fid, 0));
	assert_ok(fi_ep_bind(node->ep, &node->cq->fid, FI_TRANSMIT | FI_RECV));
	assert_ok(fi_enable(node->ep));
}

void close_node(struct node *node)
{
	if (node->ep)
		assert_ok(fi_close(&node->ep->fid));
	assert_ok(fi_close(&node->cq->fid));
	assert_ok(fi_close(&node->av->fid));
	assert_ok(fi_close(&node->domain->fid));
	assert_ok(fi_close(&node->fabric->fid));
}

fi_addr_t insert_name(struct node *node, struct fid_ep *ep)
{
	char name[FI_NAME_MAX];
	fi_addr_t addr;

	assert_ok(fi_getname(&ep->fid, name, &(size_t){ sizeof(name) }));
	cr_assert_eq(fi_av_insert(node->av, name, 1, &addr, 0, NULL), 1);
	return addr;
}

int poll_event(struct fid_cq *cq, void **context)
{
	/* Later versions of libfabric write a longer entry. */
	struct fi_cq_err_entry entry[2] = { 0 };
	ssize_t ret = fi_cq_read(cq, entry, 1);

	if (ret == -FI_EAGAIN)
		return -FI_EAGAIN;
	if (ret == -FI_EAVAIL)
		ret = fi_cq_readerr(cq, entry, 0);
	cr_assert_eq(ret, 1);
	*context = entry->op_context;
	return entry->err;
}

int await_event(struct fid_cq *cq, void **context)
{
	uint64_t deadline = hang_deadline();
	int ret;

	while ((ret = poll_event(cq, context)) == -FI_EAGAIN && sched_now() < deadline)
		sched_yield();
	cr_assert_neq(ret, -FI_EAGAIN, "no completion came.  The log:\n%s", warnings);
	return ret;
}

struct usage current_usage(void)
{
	struct usage usage = { .allocations = live_allocations() };
	DIR *fds = opendir("/proc/self/fd");

	cr_assert_not_null(fds);
	while (readdir(fds))
		usage.descriptors++;
	closedir(fds);
	return usage;
}

void assert_no_leak(struct usage before, unsigned int failed_allocation)
{
	struct usage after = current_usage();

	cr_assert(
		after.allocations == before.allocations && after.descriptors == before.descriptors,
		"failing allocation %u leaks %ld allocations and %d descriptors", failed_allocation,
		after.allocations - before.allocations, after.descriptors - before.descriptors);
}
