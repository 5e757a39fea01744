#include "base/pool.h"

#include <rdma/fi_errno.h>

int sched_pool_init(struct sched_pool *pool, size_t size, size_t first, size_t most)
{
	*pool = (struct sched_pool){ .room = most, .size = size };
	while (first--) {
		void *object = malloc(size);

		if (!object)
			return -FI_ENOMEM;
		sched_pool_put(pool, object);
	}
	return 0;
}

void sched_pool_free(struct sched_pool *pool)
{
	while (pool->spares)
		free(sched_pool_get(pool));
}
