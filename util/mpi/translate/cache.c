#include "util/mpi/translate/cache.h"

#include <stdlib.h>
#include <string.h>

#include "util/mpi/intercept/request.h"
#include "util/mpi/runtime/error.h"

#define MOST_SCHEDULES 1024
#define MOST_BYTES ((size_t)64 << 20)
#define BUCKET_BITS 10

TAILQ_HEAD(runs, run);

static LIST_HEAD(bucket, run) buckets[1 << BUCKET_BITS];
static struct runs by_age = TAILQ_HEAD_INITIALIZER(by_age);
static size_t num_schedules;
static size_t num_bytes;

static inline struct key key_of(struct comm *comm, const struct fisched_coll *coll, bool app_thread)
{
	uint32_t blocks = comm->size * sizeof(struct fisched_block);
	struct key key = { comm,	coll->len,	coll->element, coll->root, coll->kind,
			   coll->flags, coll->datatype, coll->op,      app_thread, { 0 } };

	if (coll->kind == FISCHED_NEIGHBOR) {
		key.lists[0] = coll->num_destinations * sizeof(struct fisched_neighbor);
		key.lists[1] = coll->num_sources * sizeof(struct fisched_neighbor);
	} else {
		key.lists[0] = coll->in_blocks ? blocks : 0;
		key.lists[1] = coll->out_blocks ? blocks : 0;
	}
	return key;
}

static inline const void *list_of(const struct fisched_coll *coll, int which)
{
	if (coll->kind == FISCHED_NEIGHBOR)
		return which ? coll->sources : coll->destinations;
	return which ? coll->out_blocks : coll->in_blocks;
}

static inline struct bucket *bucket_of(const struct key *key)
{
	uint64_t mixed = (uintptr_t)key->comm + (key->len << 24) + (key->root << 8) + key->kind;

	return &buckets[mix_bits(mixed) >> (64 - BUCKET_BITS)];
}

static inline bool matches(const struct run *run, const struct key *key,
			   const struct fisched_coll *coll)
{
	const uint32_t *sizes = key->lists;

	return !memcmp(&run->key, key, sizeof(*key)) &&
	       (!sizes[0] || !memcmp(run->lists, list_of(coll, 0), sizes[0])) &&
	       (!sizes[1] || !memcmp(run->lists + sizes[0], list_of(coll, 1), sizes[1]));
}

static inline void take_out(struct run *run)
{
	LIST_REMOVE(run, in_bucket);
	TAILQ_REMOVE(&by_age, run, by_age);
	run->key.comm->cached--;
	num_schedules--;
	num_bytes -= run->footprint;
}

/* Not under the lock. */
static void destroy(struct run *run)
{
	request_detach(run);
	if (run->plan)
		fisched_plan_close(run->plan);
	free(run->numbers);
	free(run);
}

static int make_plan(struct run *run, const struct fisched_coll *coll)
{
	const struct comm *comm = run->key.comm;
	struct fisched_plan_attr attr = {
		.ep = layer.ep,
		.addrs = comm->members->addrs,
		.num_ranks = comm->size,
		.context = run,
		.reduce = reduction_apply,
		.reduce_arg = &run->reduction,
		.reduce_flags = run->key.app_thread ? FI_SCHED_CALL_APP_THREAD : 0,
	};
	struct fisched_graph *graph;
	int ret = fisched_coll_build(comm->members->layout, comm->rank, coll, NULL, &graph);

	if (ret)
		return ret;
	ret = fisched_plan_create(graph, &attr, NULL, 0, &run->plan);
	fisched_graph_free(graph);
	if (ret)
		return ret;
	run->sched = fisched_plan_sched(run->plan);
	ret = fi_sched_bind(run->sched, &layer.cq->fid, 0);
	return ret ? ret : fi_sched_set_space(run->sched, comm_space(comm));
}

static LAYER_COLD int build(struct key key, const struct fisched_coll *coll, struct run **out)
{
	size_t size = sizeof(struct run) + key.lists[0] + key.lists[1];
	struct run *run = calloc(1, size);
	int ret;

	if (!run)
		return error_no_memory();
	run->request = MPI_REQUEST_NULL;
	run->is_new = true;
	run->key = key;
	if (key.lists[0])
		memcpy(run->lists, list_of(coll, 0), key.lists[0]);
	if (key.lists[1])
		memcpy(run->lists + key.lists[0], list_of(coll, 1), key.lists[1]);
	ret = make_plan(run, coll);
	if (ret) {
		destroy(run);
		return error_from_fabric("building the schedule", ret);
	}
	run->footprint = size + fisched_plan_footprint(run->plan);
	layer_lock();
	comm_hold(key.comm);
	layer_unlock();
	*out = run;
	return MPI_SUCCESS;
}

int cache_take(struct comm *comm, const struct fisched_coll *coll, bool app_thread,
	       struct run **out)
{
	struct key key = key_of(comm, coll, app_thread);
	struct run *run;

	layer_lock();
	for (run = LIST_FIRST(bucket_of(&key)); run && !matches(run, &key, coll);)
		run = LIST_NEXT(run, in_bucket);
	if (likely(run)) {
		take_out(run);
		comm_hold(comm);
	}
	layer_unlock();
	*out = run;
	return likely(run) ? MPI_SUCCESS : build(key, coll, out);
}

/* Closes, oldest first, the schedules of `comm`, or any until the bounds hold. */
static void evict(const struct comm *comm, size_t most_schedules)
{
	struct runs doomed = TAILQ_HEAD_INITIALIZER(doomed);
	struct run *run, *next;

	layer_lock();
	for (run = TAILQ_FIRST(&by_age); run; run = next) {
		if (comm ? !comm->cached :
			   num_schedules <= most_schedules && num_bytes <= MOST_BYTES)
			break;
		next = TAILQ_NEXT(run, by_age);
		if (comm && run->key.comm != comm)
			continue;
		take_out(run);
		TAILQ_INSERT_TAIL(&doomed, run, by_age);
	}
	layer_unlock();
	for (run = TAILQ_FIRST(&doomed); run; run = next) {
		next = TAILQ_NEXT(run, by_age);
		destroy(run);
	}
}

void cache_insert(struct run *run)
{
	LIST_INSERT_HEAD(bucket_of(&run->key), run, in_bucket);
	TAILQ_INSERT_TAIL(&by_age, run, by_age);
	run->key.comm->cached++;
	num_schedules++;
	num_bytes += run->footprint;
}

void cache_trim(void)
{
	evict(NULL, MOST_SCHEDULES);
}

LAYER_NOINLINE void cache_put(struct run *run)
{
	/* It would push all the others out, and then go too. */
	if (unlikely(run->footprint > MOST_BYTES)) {
		destroy(run);
		return;
	}
	layer_lock();
	cache_insert(run);
	layer_unlock();
	cache_trim();
}

void cache_drop(const struct comm *comm)
{
	evict(comm, 0);
}
