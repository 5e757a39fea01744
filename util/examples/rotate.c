/*
 * A blocking allreduce of small vectors on three rotating, pre-posted schedules.
 * From Sur, Jose and Archer, "Generalized Communication Pattern Offload with OFI".
 *
 * Each schedule begins by receiving the caller's input, so it can be run early:
 * RECV_DISJOINT posts all of its receives, and nothing else happens yet.
 *
 * Why three?  A rank that has finished call N knows only that its peers have
 * begun call N.  To promise REMOTE_READY for call N + 1, they must have posted
 * that schedule during call N - 1.  So call N posts N + 2, and three are in use.
 */
#include <stdio.h>
#include <string.h>

#include "example.h"

#define SETS 3
#define COUNT 8 /* few enough for fi_tinject */
#define CALLS 100

struct set {
	double in[COUNT];
	double out[COUNT];
	struct fi_context gate; /* receives in from this rank itself */
	struct allreduce ar;
};

struct communicator {
	struct launch_fabric *fab;
	fi_addr_t self;
	struct set sets[SETS];
	unsigned int calls;
};

static void create_set(struct communicator *comm, struct set *set, uint64_t tag)
{
	struct launch_fabric *fab = comm->fab;
	struct iovec iov = { set->in, sizeof(set->in) };
	struct fi_msg_tagged msg = {
		.msg_iov = &iov,
		.iov_count = 1,
		.addr = comm->self,
		.tag = tag,
		.context = &set->gate,
	};
	struct fi_sched_ops root = { &set->gate, 1, set->ar.nodes, 1 };

	LAUNCH_MUST(fab->job, fi_trecvmsg(fab->ep, &msg, FI_SCHEDULE));
	allreduce_init(&set->ar, fab, COUNT, tag);
	allreduce_prepare(&set->ar, set->in, set->out, COUNT);
	allreduce_setup(&set->ar, &root, &fab->cq->fid,
			FI_SCHEDULE_RECV_DISJOINT | FI_SCHEDULE_REMOTE_READY);
}

static void create_communicator(struct communicator *comm, struct launch_fabric *fab)
{
	*comm = (struct communicator){ .fab = fab, .self = fab->addr[launch_rank(fab->job)] };
	for (int i = 0; i < SETS; i++)
		create_set(comm, &comm->sets[i], (uint64_t)i);
	for (int i = 0; i < SETS - 1; i++)
		LAUNCH_MUST(fab->job, fi_sched_run(comm->sets[i].ar.sched));

	/* Makes the promise true for the first call. */
	launch_barrier(fab->job);
}

static void blocking_allreduce(struct communicator *comm, const double *in, double *out)
{
	struct launch_fabric *fab = comm->fab;
	struct set *current = &comm->sets[comm->calls % SETS];
	struct set *idle = &comm->sets[(comm->calls + SETS - 1) % SETS];
	ssize_t ret;

	/* 1. Issue the send that the current schedule waits for. */
	while ((ret = fi_tinject(fab->ep, in, sizeof(current->in), comm->self, current->ar.tag)) ==
	       -FI_EAGAIN)
		fi_cq_read(fab->cq, NULL, 0);
	launch_must(fab->job, "fi_tinject", ret);

	/* 2. Post a schedule for a later call, while this one is under way. */
	LAUNCH_MUST(fab->job, fi_sched_run(idle->ar.sched));

	/* 3. Wait.  The other two cannot end, since their gates are shut. */
	example_wait(fab);
	memcpy(out, current->out, sizeof(current->out));
	comm->calls++;
}

static void cancel_run(struct launch_fabric *fab, struct fid_sched *sched)
{
	struct fi_cq_tagged_entry entry;
	struct fi_cq_err_entry error = { 0 };

	LAUNCH_MUST(fab->job, fi_sched_cancel(sched));
	while (fi_cq_sread(fab->cq, &entry, 1, NULL, -1) == -FI_EAGAIN)
		;
	LAUNCH_MUST(fab->job, fi_cq_readerr(fab->cq, &error, 0));
	launch_must(fab->job, "a cancelled run", error.err == FI_ECANCELED ? 0 : -error.err);
}

static void free_communicator(struct communicator *comm)
{
	/* Two schedules still wait for calls that will never come. */
	for (unsigned int i = 0; i < SETS - 1; i++)
		cancel_run(comm->fab, comm->sets[(comm->calls + i) % SETS].ar.sched);
	for (int i = 0; i < SETS; i++)
		allreduce_close(&comm->sets[i].ar);
}

void example_run(struct launch_job *job, struct launch_fabric *fab)
{
	struct communicator comm;
	double in[COUNT], out[COUNT];

	create_communicator(&comm, fab);
	for (unsigned int call = 0; call < CALLS; call++) {
		sample_fill(job, in, out, COUNT, call);
		blocking_allreduce(&comm, in, out);
		sample_check(job, in, out, COUNT);
	}
	free_communicator(&comm);

	launch_barrier(job);
	if (launch_rank(job) == 0)
		printf("%d blocking allreduces on %d rotating schedules were correct: "
		       "%d processes over %s\n",
		       CALLS, SETS, launch_size(job), fab->info->fabric_attr->prov_name);
}
