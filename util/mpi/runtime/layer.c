#include "util/mpi/runtime/layer.h"

struct layer layer = { .era = 1, .lock = PTHREAD_MUTEX_INITIALIZER };

void layer_drop_plans(const struct group *group)
{
	struct cached_plan *evicted;

	layer_lock();
	evicted = cache_evict_group(&layer.cache, group);
	layer_unlock();
	cache_destroy(&layer.cache, evicted);
}
