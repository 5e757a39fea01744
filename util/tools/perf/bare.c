#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "bare.h"

bool bare_open(struct bare *bare, const struct launch_fabric *layered, size_t max_count)
{
	const char *name = layered->info->fabric_attr->prov_name;
	const char *layer = strrchr(name, ';');
	size_t len = layer ? (size_t)(layer - name) : strlen(name);
	struct launch_job *job = layered->job;
	char *core = memcpy(launch_calloc(job, len + 1, 1), name, len);
	struct launch_fabric_attr attr;
	struct fi_info *info = NULL;
	bool is_offered;

	/* The core at its fastest: no lock, no thread and no wait object. */
	LAUNCH_MUST(job, launch_fabric_attr_init(&attr, core, FI_TAGGED));
	attr.hints->mode |= FI_CONTEXT2;
	/* It has no RMA, and passes no descriptors. */
	attr.hints->domain_attr->mr_mode =
		FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
	attr.hints->tx_attr->msg_order = FI_ORDER_SAS;
	attr.hints->rx_attr->msg_order = FI_ORDER_SAS;
	attr.hints->domain_attr->threading = FI_THREAD_DOMAIN;
	attr.hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	attr.cq = (struct fi_cq_attr){ .format = FI_CQ_FORMAT_CONTEXT, .wait_obj = FI_WAIT_NONE };
	is_offered = launch_fabric_getinfo(&attr, &info) != -FI_ENODATA;
	if (is_offered) {
		fi_freeinfo(info);
		LAUNCH_MUST(job, launch_fabric_open(job, &attr, &bare->fab));
		bare->yields = !launch_is_bound(job);
		bare->arrived = launch_calloc(job, max_count, sizeof(double));
	}
	launch_fabric_attr_free(&attr);
	free(core);
	return is_offered;
}

void bare_close(struct bare *bare)
{
	LAUNCH_MUST(bare->fab.job, launch_fabric_close(&bare->fab));
	free(bare->arrived);
}

/* Drives the endpoint, and returns how many operations completed. */
static int progress(struct bare *bare)
{
	struct fi_cq_entry entries[2];
	struct fi_cq_err_entry error = { 0 };
	ssize_t ret = fi_cq_read(bare->fab.cq, entries, 2);

	if (ret == -FI_EAGAIN) {
		if (bare->yields)
			sched_yield();
		return 0;
	}
	if (ret == -FI_EAVAIL && fi_cq_readerr(bare->fab.cq, &error, 0) == 1)
		ret = -error.err;
	launch_must(bare->fab.job, "a transfer on the bare core", ret);
	return (int)ret;
}

static void poll_endpoint(void *bare)
{
	progress(bare);
}

void bare_barrier(struct bare *bare)
{
	launch_barrier_polling(bare->fab.job, poll_endpoint, bare);
}

/* The tag is the sender's rank, which spares the core a directed receive. */
static void transfer(struct bare *bare, const struct allreduce_step *step, size_t len)
{
	struct launch_fabric *fab = &bare->fab;
	double *into = step->recv == ALLREDUCE_TERM ? bare->arrived : step->to;
	bool injects = len <= fab->info->tx_attr->inject_size;
	uint64_t rank = (uint64_t)launch_rank(fab->job);
	fi_addr_t peer = fab->addr[step->peer];
	struct fi_context2 recv, send;
	int pending = 0;
	ssize_t ret;

	if (step->recv != ALLREDUCE_NONE) {
		while ((ret = fi_trecv(fab->ep, into, len, NULL, FI_ADDR_UNSPEC,
				       (uint64_t)step->peer, 0, &recv)) == -FI_EAGAIN)
			progress(bare);
		launch_must(fab->job, "fi_trecv", ret);
		pending++;
	}
	if (step->send != ALLREDUCE_NONE) {
		while ((ret = injects ? fi_tinject(fab->ep, step->from, len, peer, rank) :
					fi_tsend(fab->ep, step->from, len, NULL, peer, rank,
						 &send)) == -FI_EAGAIN)
			pending -= progress(bare);
		launch_must(fab->job, injects ? "fi_tinject" : "fi_tsend", ret);
		pending += !injects;
	}
	while (pending)
		pending -= progress(bare);
}

static void add(double *restrict sum, const double *restrict left, const double *restrict right,
		size_t count)
{
	for (size_t i = 0; i < count; i++)
		sum[i] = left[i] + right[i];
}

void bare_allreduce(struct bare *bare, const struct allreduce *ar)
{
	size_t len = ar->count * sizeof(double);

	for (int i = 0; i < ar->num_steps; i++) {
		const struct allreduce_step *step = &ar->steps[i];

		transfer(bare, step, len);
		if (step->recv == ALLREDUCE_TERM)
			add(step->to, step->from, bare->arrived, ar->count);
		else if (step->recv == ALLREDUCE_NONE && step->send == ALLREDUCE_NONE)
			memcpy(step->to, step->from, len);
	}
}
