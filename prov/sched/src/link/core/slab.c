#include <sys/param.h>

#include "base/clock.h"
#include "link/core/core.h"

#define RETRY_AFTER SCHED_SECOND

struct sched_slab_batch {
	struct sched_slab_batch *next;
	char *memory;
	struct sched_region *region;
	struct sched_slab_slot slots[];
};

static void free_batch(struct sched_slab_batch *batch)
{
	sched_region_release(batch->region);
	free(batch->memory);
	free(batch);
}

bool sched_slab_grow(struct sched_core *core, struct sched_slab *slab)
{
	size_t lead = roundup(core->prefix + SCHED_CORE_HEAD, SCHED_CACHE_LINE);
	size_t stride = lead + slab->size, len = stride * slab->batch;
	struct sched_slab_batch *batch;

	if (slab->retry_at && sched_now() < slab->retry_at)
		return false;
	batch = calloc(1, sizeof(*batch) + slab->batch * sizeof(*batch->slots));
	if (!batch)
		return false;
	batch->memory = aligned_alloc(SCHED_CACHE_LINE, len);
	if (!batch->memory ||
	    !sched_core_get_region(core, &(struct iovec){ batch->memory, len }, NULL,
				   FI_SEND | FI_RECV | (core->serves_rma ? FI_READ | FI_WRITE : 0),
				   NULL, &batch->region)) {
		slab->retry_at = sched_now() + RETRY_AFTER;
		free_batch(batch);
		return false;
	}
	for (unsigned int i = slab->batch; i--;) {
		batch->slots[i] = (struct sched_slab_slot){
			.slab = slab,
			.payload = batch->memory + i * stride + lead,
			.desc = sched_region_desc(batch->region),
		};
		sched_slab_give(&batch->slots[i]);
	}
	batch->next = slab->batches;
	slab->batches = batch;
	slab->count += slab->batch;
	return true;
}

void sched_slab_free(struct sched_slab *slab)
{
	for (struct sched_slab_batch *batch; (batch = slab->batches);) {
		slab->batches = batch->next;
		free_batch(batch);
	}
	slab->free = NULL;
}
