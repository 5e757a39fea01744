/*
 * Fails each allocation of set-up in turn.  The call must return -FI_ENOMEM and
 * succeed when repeated, the schedule must then run, and closing must leave nothing.
 */
#include <glob.h>
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

#include "allocator.h"
#include "job.h"
#include "ofi/info.h"

TestSuite(setup_memory, .init = load_provider, .timeout = 120);

struct variant {
	uint64_t caps;
	int (*setup)(struct job *job, struct fid_sched *sched, uint64_t flags);
	uint64_t flags;
};

struct trial {
	struct variant variant;
	unsigned int nth;
	struct node node;
	struct fid_eq *eq;
	struct fid_cntr *cntr;
	struct fid_poll *poll_set;
	struct fid_mr *mr;
	struct fid_sched *sched;
	struct job job;
};

#define step(trial, call)                                                                          \
	do {                                                                                       \
		unsigned int failed_before = failed_allocations();                                 \
		int first = (int)(call);                                                           \
		if (must_repeat(trial, #call, first, failed_allocations() != failed_before))       \
			cr_assert_geq((int)(call), 0, "%s cannot be repeated after allocation %u", \
				      #call, (trial)->nth);                                        \
	} while (0)

static bool must_repeat(const struct trial *trial, const char *call, int ret, bool was_starved)
{
	cr_assert(was_starved ? ret == -FI_ENOMEM : ret >= 0,
		  "%s returned %d, with allocation %u to fail %s", call, ret, trial->nth,
		  was_starved ? "in it" : "elsewhere");
	return was_starved;
}

static void open_domain(struct trial *trial)
{
	struct fi_cq_attr cq_attr = { .wait_obj = FI_WAIT_FD };
	struct fi_cntr_attr cntr_attr = { .wait_obj = FI_WAIT_FD };
	struct fi_eq_attr eq_attr = { .wait_obj = FI_WAIT_FD, .flags = FI_WRITE };
	struct fi_eq_entry event = { 0 };
	struct node *node = &trial->node;

	step(trial, get_offers(trial->variant.caps, &node->info));
	step(trial, open_fabric(node->info, &node->fabric));
	step(trial, fi_eq_open(node->fabric, &eq_attr, &trial->eq, NULL));
	step(trial, fi_eq_write(trial->eq, FI_NOTIFY, &event, sizeof(event), 0));
	step(trial, fi_domain(node->fabric, node->info, &node->domain, NULL));
	step(trial, fi_av_open(node->domain, &(struct fi_av_attr){ 0 }, &node->av, NULL));
	step(trial, fi_cq_open(node->domain, &cq_attr, &node->cq, NULL));
	step(trial, fi_cntr_open(node->domain, &cntr_attr, &trial->cntr, NULL));
	step(trial, fi_poll_open(node->domain, &(struct fi_poll_attr){ 0 }, &trial->poll_set));
	step(trial, fi_poll_add(trial->poll_set, &trial->cntr->fid, 0));
	step(trial, fi_mr_reg(node->domain, trial->job.remote, sizeof(trial->job.remote),
			      FI_REMOTE_READ | FI_REMOTE_WRITE, 0, JOB_KEY, 0, &trial->mr, NULL));
}

static void open_endpoint(struct trial *trial)
{
	struct node *node = &trial->node;
	struct sockaddr_in name;
	char port[sizeof("65535")];
	fi_addr_t again;

	step(trial, fi_endpoint(node->domain, node->info, &node->ep, NULL));
	step(trial, fi_ep_bind(node->ep, &node->av->fid, 0));
	step(trial, fi_ep_bind(node->ep, &node->cq->fid, FI_TRANSMIT | FI_RECV));
	step(trial, fi_enable(node->ep));
	step(trial, fi_getname(&node->ep->fid, &name, &(size_t){ sizeof(name) }));
	step(trial, fi_av_insert(node->av, &name, 1, &trial->job.self, 0, NULL));
	snprintf(port, sizeof(port), "%u", ntohs(name.sin_port));
	step(trial, fi_av_insertsvc(node->av, "127.0.0.1", port, &again, 0, NULL));
	cr_assert(trial->job.self == 0 && again == 0, "a failed insertion used an index up");
}

static void open_schedule(struct trial *trial)
{
	struct job *job = &trial->job;

	job->ep = trial->node.ep;
	job->count = trial->variant.caps & FI_ATOMIC ? JOB_COMMANDS : JOB_ATOMIC;
	job_fill(job);
	for (unsigned int i = 0; i < job->count; i++)
		step(trial, job_prepare(job, i));
	step(trial, fi_sched_open(job->ep, &trial->sched, trial));
	step(trial, fi_sched_bind(trial->sched, &trial->node.cq->fid, 0));
	step(trial, fi_sched_bind(trial->sched, &trial->cntr->fid, 0));
	step(trial, trial->variant.setup(job, trial->sched, trial->variant.flags));
}

static void run_and_close_schedule(struct trial *trial)
{
	void *context;

	assert_ok(fi_sched_run(trial->sched));
	assert_ok(await_event(trial->node.cq, &context));
	cr_assert_eq(context, trial);
	job_check(&trial->job);
	assert_ok(fi_close(&trial->sched->fid));
}

static void close_the_rest(struct trial *trial)
{
	assert_ok(fi_close(&trial->mr->fid));
	assert_ok(fi_poll_del(trial->poll_set, &trial->cntr->fid, 0));
	assert_ok(fi_close(&trial->poll_set->fid));
	assert_ok(fi_close(&trial->cntr->fid));
	assert_ok(fi_close(&trial->eq->fid));
	close_node(&trial->node);
	sched_free_info(trial->node.info);
}

/* False if set-up has fewer than nth allocations. */
static bool try_everything(unsigned int nth)
{
	struct trial trial = { .variant = { FI_RMA, job_setup_tree, 0 }, .nth = nth };
	bool failed;

	fail_allocation(nth, false);
	open_domain(&trial);
	open_endpoint(&trial);
	open_schedule(&trial);
	failed = failed_allocations();
	fail_allocation(0, false);
	run_and_close_schedule(&trial);
	close_the_rest(&trial);
	return failed;
}

static void remove_traces(const char *folder)
{
	glob_t traces;

	assert_ok(glob("trace.*.json", 0, NULL, &traces));
	for (size_t i = 0; i < traces.gl_pathc; i++)
		assert_ok(unlink(traces.gl_pathv[i]));
	globfree(&traces);
	assert_ok(rmdir(folder));
}

Test(setup_memory, from_getinfo_to_a_run)
{
	char folder[] = "/tmp/sched-test-XXXXXX";
	struct usage before;
	unsigned int nth = 0;

	cr_assert_not_null(mkdtemp(folder));
	assert_ok(chdir(folder));
	setenv("FI_OFI_SCHED_TRACE", "trace", 1);
	/* libfabric keeps some descriptors from its first use on. */
	try_everything(0);
	before = current_usage();
	while (try_everything(++nth))
		assert_no_leak(before, nth);
	cr_assert_gt(nth, 50, "most allocations are out of the wrappers' reach");
	remove_traces(folder);
}

/* One endpoint serves all trials, since the cores that have atomics are slow to open. */
static void try_schedules(int (*setup)(struct job *, struct fid_sched *, uint64_t), uint64_t flags)
{
	struct trial trial = { .variant = { FI_RMA | FI_ATOMIC, setup, flags } };
	struct usage before;
	bool failed;

	/* The thread would make it a matter of chance how many spares the pools hold. */
	setenv("FI_OFI_SCHED_PROGRESS_THREAD", "0", 1);
	open_domain(&trial);
	open_endpoint(&trial);
	open_schedule(&trial);
	run_and_close_schedule(&trial);
	before = current_usage();
	do {
		fail_allocation(++trial.nth, false);
		open_schedule(&trial);
		failed = failed_allocations();
		fail_allocation(0, false);
		run_and_close_schedule(&trial);
		assert_no_leak(before, trial.nth);
	} while (failed);
	cr_assert_gt(trial.nth, JOB_COMMANDS + 2);
	close_the_rest(&trial);
}

Test(setup_memory, tree)
{
	try_schedules(job_setup_tree, 0);
}

Test(setup_memory, disjoint_tree)
{
	try_schedules(job_setup_tree, FI_SCHEDULE_RECV_DISJOINT);
}

Test(setup_memory, graph)
{
	try_schedules(job_setup_graph, 0);
}

Test(setup_memory, disjoint_graph)
{
	try_schedules(job_setup_graph, FI_SCHEDULE_RECV_DISJOINT);
}
