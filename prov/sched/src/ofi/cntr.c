#include "ofi/cntr.h"

static struct sched_cntr *lock_cntr(struct fid_cntr *fid)
{
	struct sched_cntr *cntr = container_of(fid, struct sched_cntr, fid);

	sched_engine_lock(&cntr->domain->engine);
	return cntr;
}

static uint64_t unlock_with(struct sched_cntr *cntr, uint64_t value)
{
	sched_engine_unlock(&cntr->domain->engine);
	return value;
}

static uint64_t cntr_read(struct fid_cntr *fid)
{
	struct sched_cntr *cntr = lock_cntr(fid);

	sched_engine_poll(&cntr->domain->engine);
	cntr->changed = false;
	return unlock_with(cntr, cntr->value);
}

static uint64_t cntr_readerr(struct fid_cntr *fid)
{
	struct sched_cntr *cntr = lock_cntr(fid);

	sched_engine_poll(&cntr->domain->engine);
	cntr->errors_seen = cntr->errors;
	return unlock_with(cntr, cntr->errors);
}

static SCHED_FLATTEN int cntr_wait(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
	struct sched_waiter waiter = { .driver = SCHED_IN_WAIT_CALL, .timeout_ms = timeout };
	struct sched_cntr *cntr = lock_cntr(fid);
	struct sched_engine *engine = &cntr->domain->engine;
	uint64_t errors = cntr->errors_seen;
	int ret = 0;

	while (cntr->value < threshold && cntr->errors == errors &&
	       sched_engine_await(engine, &waiter))
		;
	if (cntr->value < threshold) {
		ret = cntr->errors == errors ? -FI_ETIMEDOUT : -FI_EAVAIL;
		cntr->errors_seen = cntr->errors;
	}
	cntr->changed = false;
	sched_engine_unlock(engine);
	return ret;
}

static int unlock_changed(struct sched_cntr *cntr)
{
	cntr->changed = true;
	sched_wait_object_signal(&cntr->wait);
	sched_engine_signal(&cntr->domain->engine);
	sched_engine_unlock(&cntr->domain->engine);
	return 0;
}

static int cntr_add(struct fid_cntr *fid, uint64_t value)
{
	struct sched_cntr *cntr = lock_cntr(fid);

	cntr->value += value;
	return unlock_changed(cntr);
}

static int cntr_set(struct fid_cntr *fid, uint64_t value)
{
	struct sched_cntr *cntr = lock_cntr(fid);

	cntr->value = value;
	return unlock_changed(cntr);
}

static int cntr_adderr(struct fid_cntr *fid, uint64_t value)
{
	struct sched_cntr *cntr = lock_cntr(fid);

	cntr->errors += value;
	return unlock_changed(cntr);
}

static int cntr_seterr(struct fid_cntr *fid, uint64_t value)
{
	struct sched_cntr *cntr = lock_cntr(fid);

	cntr->errors = cntr->errors_seen = value;
	return unlock_changed(cntr);
}

int sched_cntr_trywait(struct sched_cntr *cntr)
{
	int ret;

	sched_engine_lock(&cntr->domain->engine);
	ret = sched_wait_object_arm(&cntr->wait, cntr->domain);
	if (!ret && cntr->changed)
		ret = -FI_EAGAIN;
	cntr->changed = false;
	sched_engine_unlock(&cntr->domain->engine);
	return ret;
}

static int cntr_control(struct fid *fid, int command, void *arg)
{
	return sched_wait_object_control(&sched_cntr_of(fid)->wait, command, arg);
}

static int cntr_close(struct fid *fid)
{
	struct sched_cntr *cntr = sched_cntr_of(fid);
	int ret = sched_wait_object_close(&cntr->wait, cntr->domain, "counter", &cntr->users);

	if (!ret)
		free(cntr);
	return ret;
}

static struct fi_ops cntr_fid_ops = SCHED_FID_OPS(cntr_close, SCHED_NOSYS, cntr_control);

static struct fi_ops_cntr cntr_ops = {
	.size = sizeof(struct fi_ops_cntr),
	.read = cntr_read,
	.readerr = cntr_readerr,
	.add = cntr_add,
	.set = cntr_set,
	.wait = cntr_wait,
	.adderr = cntr_adderr,
	.seterr = cntr_seterr,
};

struct sched_cntr *sched_cntr_of(struct fid *fid)
{
	return fid && fid->ops == &cntr_fid_ops ? container_of(fid, struct sched_cntr, fid.fid) :
						  NULL;
}

int sched_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **out,
		    void *context)
{
	struct sched_cntr *cntr;
	int ret;

	if (attr && (attr->events != FI_CNTR_EVENTS_COMP || attr->flags))
		return sched_refuse(FI_LOG_CNTR, FI_EINVAL,
				    "the counter's events or flags are unknown");
	cntr = calloc(1, sizeof(*cntr));
	if (!cntr)
		return -FI_ENOMEM;
	cntr->fid.fid = (struct fid){ FI_CLASS_CNTR, context, &cntr_fid_ops };
	cntr->fid.ops = &cntr_ops;
	cntr->domain = sched_domain_of(domain);
	ret = sched_wait_object_open(&cntr->wait, cntr->domain,
				     attr ? attr->wait_obj : FI_WAIT_NONE);
	if (ret) {
		free(cntr);
		return ret;
	}
	*out = &cntr->fid;
	return 0;
}
