/*
 * The sender's side of a message that its receiver reads by RMA.  The memory is open to the peer
 * from the offer until the peer's RELEASE, or until it is taken back.
 */
#include <sys/param.h>

#include "base/clock.h"
#include "link/core/core.h"

/* A read with a revoked key may break the connection, so the peer gets time to hear of a recall. */
#define RECALL_PATIENCE SCHED_SECOND

struct exposure {
	struct sched_hash_node by_id;
	struct sched_list in_recalled;
	struct sched_conn *conn;
	uint32_t id;
	struct sched_region *region;
	struct sched_loan *loan;
	uint64_t due;
};

static uint64_t hash_of(const struct sched_conn *conn, uint32_t id)
{
	return sched_hash_of(id, (uintptr_t)conn);
}

bool sched_core_expose(struct sched_conn *conn, uint32_t id, const struct sched_buffer *buffer,
		       struct sched_keep *keep, struct sched_loan *loan,
		       struct sched_window *window)
{
	struct sched_core *core = sched_core_of(conn);
	struct exposure *exposure = malloc(sizeof(*exposure));
	struct sched_region *region = exposure ? sched_core_get_key(core, buffer, keep) : NULL;

	if (!region) {
		free(exposure);
		return false;
	}
	*window = (struct sched_window){
		.addr = (uintptr_t)buffer->iov[0].iov_base -
			(core->mr_mode & FI_MR_VIRT_ADDR ? 0 : region->start),
		.key = fi_mr_key(region->mr),
	};
	*exposure = (struct exposure){ .conn = conn, .id = id, .region = region, .loan = loan };
	sched_list_init(&exposure->in_recalled);
	sched_hash_insert(&core->exposures, &exposure->by_id, hash_of(conn, id));
	loan->count++;
	return true;
}

static struct exposure *find(struct sched_conn *conn, uint32_t id)
{
	sched_list_for_each (
		at, sched_hash_bucket(&sched_core_of(conn)->exposures, hash_of(conn, id))) {
		struct exposure *exposure = container_of(at, struct exposure, by_id.entry);

		if (exposure->conn == conn && exposure->id == id)
			return exposure;
	}
	return NULL;
}

/* After a failure the peer may still try its key, so even one that a command keeps is revoked. */
static void end(struct exposure *exposure, int err)
{
	struct sched_loan *loan = exposure->loan;

	if (err)
		sched_region_revoke(exposure->region);
	sched_region_release(exposure->region);
	sched_hash_remove(&sched_core_of(exposure->conn)->exposures, &exposure->by_id);
	sched_list_remove(&exposure->in_recalled);
	free(exposure);
	sched_loan_return(loan, err);
}

void sched_core_end_exposure(struct sched_conn *conn, uint32_t id, bool is_released)
{
	struct exposure *exposure = find(conn, id);

	if (exposure && is_released) {
		end(exposure, 0);
	} else if (exposure) {
		exposure->due = sched_now() + RECALL_PATIENCE;
		sched_list_join(&sched_core_of(conn)->recalled, &exposure->in_recalled);
	}
}

uint64_t sched_core_reclaim_exposures(struct sched_core *core, uint64_t now)
{
	sched_list_for_each_safe (at, &core->recalled) {
		struct exposure *exposure = container_of(at, struct exposure, in_recalled);

		if (exposure->due > now)
			return exposure->due;
		end(exposure, FI_ECANCELED);
	}
	return SCHED_NEVER;
}

static void take_back(struct sched_hash_node *node, void *conn)
{
	struct exposure *exposure = container_of(node, struct exposure, by_id);

	if (!conn || exposure->conn == conn)
		end(exposure, conn ? exposure->conn->err : FI_ECANCELED);
}

void sched_core_take_back_exposures(struct sched_core *core, struct sched_conn *conn)
{
	if (core->exposures.count)
		sched_hash_walk(&core->exposures, take_back, conn);
}
