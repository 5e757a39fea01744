/*
 * The receiver's side of a message that it reads by RMA, a few pieces at a time.  They go straight
 * into the receive's buffer, or else into stages of the endpoint's, from which they are reduced or
 * copied while the next are on their way.  Each is passed up as a DATA frame.
 *
 * The receiver sets the pace, so any number of senders need only those stages.
 */
#include <sys/param.h>

#include "base/clock.h"
#include "link/core/core.h"

#define PIECES 4
/* A frame for the same peer may have to wait behind a piece. */
#define DIRECT_PIECE ((size_t)1 << 20)
#define MOST_READS 128
#define MOST_STAGES 16
#define MOST_STAGES_OF_PEER (MOST_STAGES / 2)
/* A sender that revokes a key has withdrawn its offer long before, so that news is near. */
#define WITHDRAWAL_PATIENCE SCHED_SECOND
#define FLUSH_PATIENCE (10 * SCHED_MS)

struct piece {
	struct sched_core_op op;
	struct sched_fetch *fetch;
	struct sched_slab_slot *stage; /* NULL if it goes to the user's memory */
	size_t size;
	bool is_done;
};

struct sched_fetch {
	struct sched_list in_all;
	struct sched_list in_waiting;
	struct sched_conn *conn;
	struct sched_frame data; /* the next to pass up */
	struct sched_window window;
	size_t len;
	size_t asked; /* bytes */
	/* For its first read, then its last piece or its withdrawal; once doomed, for its loan. */
	uint64_t due;
	char *into;
	struct sched_region *region;
	struct sched_loan *loan; /* NULL unless it holds the user's memory */
	unsigned int first, count;
	bool is_dropped; /* by its owner */
	bool is_doomed;	 /* its peer is lost */
	bool has_failed;
	bool is_released;
	struct piece pieces[PIECES];
};

static struct sched_core *core_of(const struct sched_fetch *fetch)
{
	return sched_core_of(fetch->conn);
}

/* Nothing is done for it at once, so that its owner gets no upcall from inside a call. */
static void wake(struct sched_fetch *fetch)
{
	struct sched_core *core = core_of(fetch);

	sched_list_join(&core->waiting_fetches, &fetch->in_waiting);
	core->fetches_due = 0;
	core->link.active = true;
}

struct sched_fetch *sched_core_fetch(struct sched_conn *conn, const struct sched_frame *offer,
				     const struct sched_window *window)
{
	struct sched_fetch *fetch = calloc(1, sizeof(*fetch));

	if (!fetch)
		return NULL;
	fetch->conn = conn;
	fetch->data =
		(struct sched_frame){ .type = SCHED_FRAME_DATA,
				      .flags = offer->flags & SCHED_WHOLE ? SCHED_ON_CREDIT : 0,
				      .id = offer->id };
	fetch->window = *window;
	fetch->len = offer->len;
	sched_list_init(&fetch->in_waiting);
	sched_list_append(&core_of(fetch)->fetches, &fetch->in_all);
	return fetch;
}

void sched_core_aim(struct sched_fetch *fetch, const struct sched_aim *aim)
{
	const struct sched_buffer *into = aim->into;

	if (fetch->is_doomed || fetch->has_failed || fetch->asked == fetch->len)
		return;
	fetch->due = aim->due;
	if (into && sched_core_get_region(core_of(fetch),
					  &(struct iovec){ into->iov[0].iov_base, fetch->len },
					  into->desc, FI_READ, aim->keep, &fetch->region)) {
		fetch->into = into->iov[0].iov_base;
		fetch->loan = aim->loan;
		fetch->loan->count++;
	}
	wake(fetch);
}

static void free_fetch(struct sched_fetch *fetch)
{
	sched_list_remove(&fetch->in_all);
	sched_list_remove(&fetch->in_waiting);
	free(fetch);
}

void sched_core_drop_fetch(struct sched_fetch *fetch)
{
	fetch->is_dropped = true;
	if (core_of(fetch)->ep)
		wake(fetch);
	else
		free_fetch(fetch);
}

static void return_loan(struct sched_fetch *fetch)
{
	struct sched_loan *loan = fetch->loan;

	sched_region_release(fetch->region);
	fetch->region = NULL;
	fetch->loan = NULL;
	if (loan)
		sched_loan_return(loan, 0);
}

/* No read is under way, and there will be no more. */
static void release(struct sched_fetch *fetch)
{
	if (!fetch->is_released && !fetch->is_doomed) {
		fetch->conn->links->upcalls->release(fetch->conn, fetch->data.id);
		fetch->due = sched_now() + FLUSH_PATIENCE;
	}
	fetch->is_released = true;
	return_loan(fetch);
}

/* With no thread, the receive's end may be that of all polling, which the RELEASE may need. */
static bool awaits_flush(const struct sched_fetch *fetch)
{
	return !fetch->conn->links->settings->progress_thread &&
	       sched_core_peer(fetch->conn)->in_flight && sched_now() < fetch->due;
}

/* False if it has to wait. */
static bool pass_up(struct sched_fetch *fetch, const struct piece *piece)
{
	struct sched_conn *conn = fetch->conn;
	struct sched_frame data = fetch->data;

	if (fetch->is_dropped || fetch->is_doomed || fetch->has_failed || conn->deaf)
		return true;
	/* First, so that the last piece finds its receive free to end. */
	if (data.offset + piece->size == fetch->len) {
		release(fetch);
		if (awaits_flush(fetch))
			return false;
	}
	fetch->data.offset += piece->size;
	conn->links->counts.copied_bytes += piece->stage ? piece->size : 0;
	conn->links->upcalls->frame(conn, &data, piece->stage ? piece->stage->payload : NULL,
				    piece->size);
	return true;
}

/* A lost peer's reads may never end, so they count against no limit. */
static void uncount(struct sched_core *core, const struct piece *piece)
{
	core->num_reads--;
	core->num_staged -= piece->stage != NULL;
	sched_core_peer(piece->fetch->conn)->num_staged -= piece->stage != NULL;
}

/* Passes up the pieces that are done, in order.  False if one has to wait. */
static bool drain(struct sched_core *core, struct sched_fetch *fetch)
{
	for (struct piece *piece;
	     fetch->count && (piece = &fetch->pieces[fetch->first])->is_done;) {
		if (!pass_up(fetch, piece))
			return false;
		fetch->first = (fetch->first + 1) % PIECES;
		fetch->count--;
		if (!fetch->is_doomed)
			uncount(core, piece);
		if (piece->stage)
			sched_slab_give(piece->stage);
	}
	return true;
}

/* A sender with no thread tells of its cancel only in its next call. */
static uint64_t withdrawal_due(const struct sched_conn *conn)
{
	uint64_t patience =
		conn->untimed ? conn->links->settings->peer_timeout : WITHDRAWAL_PATIENCE;

	return patience ? sched_now() + MAX(patience, WITHDRAWAL_PATIENCE) : SCHED_NEVER;
}

static void fail_peer(struct sched_fetch *fetch)
{
	sched_conn_fail(fetch->conn, FI_EHOSTUNREACH, "a message could not be read from it");
}

static void completed(struct sched_core *core, struct sched_core_op *op, size_t len, int err)
{
	struct piece *piece = container_of(op, struct piece, op);
	struct sched_fetch *fetch = piece->fetch;

	(void)len;
	piece->is_done = true;
	if (err && !fetch->is_doomed && !fetch->has_failed)
		fetch->due = withdrawal_due(fetch->conn);
	fetch->has_failed |= err != 0;
	if (err && !fetch->is_doomed && core->type->breaks_at_error)
		fail_peer(fetch);
	if (!err && !fetch->is_doomed)
		fetch->conn->heard = true;
	drain(core, fetch);
	wake(fetch);
}

/* If no stage can be registered, the slots for frames serve. */
static struct sched_slab_slot *take_stage(struct sched_core *core, const struct sched_conn *conn)
{
	if (core->num_staged >= MOST_STAGES ||
	    sched_core_peer(conn)->num_staged >= MOST_STAGES_OF_PEER)
		return NULL;
	if (core->stages.free || sched_slab_grow(core, &core->stages))
		return sched_slab_take(&core->stages);
	return sched_core_take_slot(core);
}

static bool read_piece(struct sched_core *core, struct sched_fetch *fetch)
{
	struct piece *piece = &fetch->pieces[(fetch->first + fetch->count) % PIECES];
	struct sched_slab_slot *stage = NULL;
	size_t size;

	if (!sched_core_may_post(fetch->conn) ||
	    (!fetch->into && !(stage = take_stage(core, fetch->conn))))
		return false;
	size = MIN(stage ? stage->slab->size : DIRECT_PIECE, core->max_read);
	*piece = (struct piece){ .op.complete = completed,
				 .fetch = fetch,
				 .stage = stage,
				 .size = MIN(size, fetch->len - fetch->asked) };
	if (!sched_core_took(
		    fetch->conn,
		    fi_read(core->ep, stage ? stage->payload : fetch->into + fetch->asked,
			    piece->size, stage ? stage->desc : sched_region_desc(fetch->region),
			    sched_core_peer(fetch->conn)->addr, fetch->window.addr + fetch->asked,
			    fetch->window.key, &piece->op))) {
		if (stage)
			sched_slab_give(stage);
		return false;
	}
	fetch->asked += piece->size;
	fetch->count++;
	core->num_reads++;
	core->num_staged += stage != NULL;
	sched_core_peer(fetch->conn)->num_staged += stage != NULL;
	core->link.links->counts.rmas++;
	return true;
}

/* False if it has to wait for something other than its own reads. */
static bool advance(struct sched_core *core, struct sched_fetch *fetch, uint64_t now)
{
	if (!drain(core, fetch)) {
		core->fetches_due = MIN(core->fetches_due, fetch->due);
		return false;
	}
	if (fetch->is_dropped || fetch->is_doomed) {
		if (!fetch->count)
			release(fetch);
		return true;
	}
	if (fetch->due > now && (fetch->has_failed || fetch->asked < fetch->len)) {
		core->fetches_due = MIN(core->fetches_due, fetch->due);
		return false;
	}
	if (fetch->has_failed) {
		fail_peer(fetch);
		return true;
	}
	while (fetch->asked < fetch->len && fetch->count < PIECES) {
		if (core->num_reads >= MOST_READS || fetch->conn->state != SCHED_CONN_UP ||
		    !read_piece(core, fetch))
			return false;
	}
	return true;
}

bool sched_core_serve_fetches(struct sched_core *core)
{
	unsigned int reads = core->num_reads;
	uint64_t now = sched_now();
	bool progress = false;

	core->fetches_due = SCHED_NEVER;
	sched_list_for_each_safe (at, &core->waiting_fetches) {
		struct sched_fetch *fetch = container_of(at, struct sched_fetch, in_waiting);

		if (!advance(core, fetch, now))
			continue;
		progress = true;
		sched_list_remove(at);
		if (fetch->is_dropped && !fetch->count)
			free_fetch(fetch);
	}
	return progress || reads != core->num_reads;
}

void sched_core_doom_fetches(struct sched_conn *conn, uint64_t due)
{
	struct sched_core *core = sched_core_of(conn);

	sched_list_for_each (at, &core->fetches) {
		struct sched_fetch *fetch = container_of(at, struct sched_fetch, in_all);

		if (fetch->conn != conn || fetch->is_doomed)
			continue;
		fetch->is_doomed = true;
		fetch->due = due;
		for (unsigned int i = 0; i < fetch->count; i++)
			uncount(core, &fetch->pieces[(fetch->first + i) % PIECES]);
		core->has_doomed_fetches = true;
		wake(fetch);
	}
}

uint64_t sched_core_reclaim_fetches(struct sched_core *core, uint64_t now)
{
	uint64_t due = SCHED_NEVER;

	if (!core->has_doomed_fetches)
		return due;
	sched_list_for_each (at, &core->fetches) {
		struct sched_fetch *fetch = container_of(at, struct sched_fetch, in_all);

		if (!fetch->is_doomed || !fetch->loan || fetch->due == SCHED_NEVER)
			continue;
		if (fetch->due > now) {
			due = MIN(due, fetch->due);
			continue;
		}
		if (sched_core_stop_card(core, (struct sched_region *[]){ fetch->region, NULL }))
			return_loan(fetch);
		else
			fetch->due = SCHED_NEVER;
	}
	core->has_doomed_fetches = due != SCHED_NEVER;
	return due;
}

/* Those that their owners still hold are freed as they are dropped. */
void sched_core_fetches_free(struct sched_core *core)
{
	sched_list_for_each_safe (at, &core->fetches) {
		struct sched_fetch *fetch = container_of(at, struct sched_fetch, in_all);

		fetch->is_doomed = true;
		fetch->count = 0;
		return_loan(fetch);
		if (fetch->is_dropped)
			free_fetch(fetch);
	}
}
