/*
 * Direct placement: the core receives the rest of a large message into the user's buffer.
 *
 * It comes in tagged pieces, of which a few are posted at a time.  A core stops
 * reading a connection at a piece that has no receive.  So if the user wants the
 * buffer back, the pieces that are still to come are received into scrap.  Those
 * of a lost peer stay posted until the endpoint closes, since it may yet send them.
 */
#include <sys/param.h>

#include <rdma/fi_tagged.h>

#include "base/clock.h"
#include "link/core/core.h"

#define PIECES_POSTED 3
/* Keeps the core's list of tagged receives short.  Further messages are copied. */
#define MAX_LENDERS 128

/* After a peer is lost.  These polls are enough to read all that a dead process had sent. */
#define ROUND (16 * SCHED_MS)
#define GRACE_ROUNDS 32

/* How a piece that a lost peer left half sent is brought to an end. */
enum remedy {
	NO_REMEDY, /* the peer is not lost, or is a live process here, which will finish */
	CUT_CONNECTION,
	FORGET, /* the process is gone, though a child may keep its socket open */
};

struct piece {
	struct sched_core_op op;
	struct placement *placement;
	bool is_posted;
	bool is_lent; /* it is posted with the user's memory */
	size_t offset;
	struct sched_envelope envelope;
	struct sched_frame frame;
};

static_assert(offsetof(struct piece, frame) + sizeof(struct sched_frame) ==
		      offsetof(struct piece, envelope) + SCHED_CORE_HEAD,
	      "a piece's head lies together");

struct placement {
	struct sched_list entry;
	struct sched_conn *conn;
	uint32_t key; /* the connection's, which changes if the peer is met anew */
	uint32_t id;
	uint64_t ticket;
	struct sched_loan *loan; /* NULL once returned */
	char *start;		 /* NULL once recalled */
	size_t next;		 /* the first byte that no piece has been posted for */
	size_t len;
	size_t to_post; /* pieces */
	bool is_stopped;
	enum remedy remedy;
	unsigned int rounds;
	uint64_t due;
	struct piece pieces[PIECES_POSTED];
};

#define for_each_piece(piece, of)                                                           \
	for (struct piece * (piece) = (of)->pieces; (piece) < (of)->pieces + PIECES_POSTED; \
	     (piece)++)

static struct sched_core *core_of(const struct placement *placement)
{
	return sched_core_of(placement->conn);
}

static size_t size_of(const struct piece *piece)
{
	return MIN(core_of(piece->placement)->link.limits.direct_piece,
		   piece->placement->len - piece->offset);
}

static bool post(struct placement *placement, struct piece *piece)
{
	struct sched_core *core = core_of(placement);
	struct iovec iov[2] = { { &piece->envelope, SCHED_CORE_HEAD },
				{ core->scrap, core->link.limits.direct_piece } };
	struct fi_msg_tagged msg = { .msg_iov = iov,
				     .iov_count = 2,
				     .addr = FI_ADDR_UNSPEC,
				     .tag = placement->ticket,
				     .context = &piece->op };

	piece->offset = placement->next;
	if (placement->start)
		iov[1] = (struct iovec){ placement->start + piece->offset, size_of(piece) };
	if (fi_trecvmsg(core->ep, &msg, FI_COMPLETION))
		return false;
	piece->is_posted = true;
	piece->is_lent = placement->start;
	placement->next += piece->is_lent ? iov[1].iov_len : 0;
	placement->to_post--;
	return true;
}

static void post_more(struct placement *placement)
{
	for_each_piece (piece, placement) {
		if (piece->is_posted || !placement->to_post || placement->is_stopped)
			continue;
		if (!post(placement, piece)) {
			sched_conn_fail(placement->conn, FI_ENOMEM,
					"the core provider refused a receive for it");
			return;
		}
	}
}

static void return_loan(struct placement *placement)
{
	struct sched_loan *loan = placement->loan;

	if (!loan)
		return;
	placement->loan = NULL;
	core_of(placement)->num_lenders--;
	loan->count--;
	loan->returned(loan);
}

/* Gives back what is no longer in use, which may be the placement itself. */
static void settle(struct placement *placement)
{
	bool is_posted = false, is_lent = false;

	for_each_piece (piece, placement) {
		is_posted |= piece->is_posted;
		is_lent |= piece->is_posted && piece->is_lent;
	}
	/* With nothing lent there is nothing more to post, or a post has failed. */
	if (is_lent)
		return;
	if (!is_posted)
		sched_list_remove(&placement->entry);
	return_loan(placement);
	if (!is_posted)
		free(placement);
}

static bool is_expected(const struct piece *piece, size_t len)
{
	const struct sched_frame *frame = &piece->frame;

	return frame->type == SCHED_FRAME_DATA && frame->flags == SCHED_DIRECT &&
	       frame->id == piece->placement->id && frame->offset == piece->offset &&
	       len == SCHED_CORE_HEAD + size_of(piece);
}

/* False if the piece is not to be delivered.  One that went to scrap counts only for its credit. */
static bool take_frame(struct piece *piece, size_t len, int err, struct sched_frame *frame)
{
	const struct placement *placement = piece->placement;
	struct sched_conn *conn = placement->conn;

	if (conn->token.key != placement->key || conn->state == SCHED_CONN_DOWN)
		return false;
	if (err && placement->start)
		sched_conn_fail(conn, FI_EHOSTUNREACH, "its connection broke during a message");
	if (err)
		return false;
	if (placement->start ? !is_expected(piece, len) : len < SCHED_CORE_HEAD) {
		sched_conn_reject(conn, "a piece is not the one that was asked for");
		return false;
	}
	*frame = piece->frame;
	frame->tag = placement->ticket;
	if (!placement->start)
		frame->type = SCHED_FRAME_CREDIT;
	return true;
}

static void completed(struct sched_core *core, struct sched_core_op *op, size_t len, int err)
{
	struct piece *piece = container_of(op, struct piece, op);
	struct placement *placement = piece->placement;
	struct sched_conn *conn = placement->conn;
	uint64_t sequence = piece->envelope.sequence;
	struct sched_frame frame;
	bool has_frame = take_frame(piece, len, err, &frame);

	(void)core;
	piece->is_posted = false;
	/* A cancelled piece is posted again, but a broken connection brings no more. */
	placement->to_post += err != 0;
	placement->is_stopped |= err && placement->start;
	post_more(placement);
	/* First, so that the last piece finds its receive free to end. */
	settle(placement);
	if (has_frame)
		sched_core_arrived_direct(conn, sequence, &frame, len - SCHED_CORE_HEAD);
}

/* Not one that an earlier endpoint at this address gave out.  Some cores reserve the top bit. */
static uint64_t new_ticket(struct sched_conn *conn)
{
	return (uint64_t)conn->token.key << 31 | (++sched_core_of(conn)->placed & INT32_MAX);
}

uint64_t sched_core_place(struct sched_conn *conn, uint32_t id, char *start, size_t offset,
			  size_t len, struct sched_loan *loan)
{
	struct sched_core *core = sched_core_of(conn);
	struct placement *placement;

	if (core->num_lenders == MAX_LENDERS)
		return 0;
	if (!core->scrap)
		core->scrap = malloc(core->link.limits.direct_piece);
	placement = core->scrap ? malloc(sizeof(*placement)) : NULL;
	if (!placement)
		return 0;
	*placement = (struct placement){ .conn = conn,
					 .key = conn->token.key,
					 .id = id,
					 .ticket = new_ticket(conn),
					 .loan = loan,
					 .start = start,
					 .next = offset,
					 .len = len,
					 .to_post = howmany(len - offset,
							    core->link.limits.direct_piece) };
	for_each_piece (piece, placement)
		*piece = (struct piece){ .op.complete = completed, .placement = placement };
	if (!post(placement, placement->pieces)) {
		free(placement);
		return 0;
	}
	post_more(placement);
	sched_list_append(&core->placements, &placement->entry);
	core->num_lenders++;
	loan->count++;
	return placement->ticket;
}

/* A piece that has begun to arrive is not cancelled, and ends by itself. */
static void cancel_pieces(struct placement *placement)
{
	placement->start = NULL;
	for_each_piece (piece, placement) {
		if (piece->is_posted)
			fi_cancel(&core_of(placement)->ep->fid, &piece->op);
	}
}

void sched_core_recall(struct sched_conn *conn, const struct sched_loan *loan)
{
	sched_list_for_each (at, &sched_core_of(conn)->placements) {
		struct placement *placement = container_of(at, struct placement, entry);

		if (placement->loan == loan && placement->start)
			cancel_pieces(placement);
	}
}

void sched_core_stop_placing(struct sched_conn *conn, uint32_t id)
{
	sched_list_for_each (at, &sched_core_of(conn)->placements) {
		struct placement *placement = container_of(at, struct placement, entry);

		if (placement->conn == conn && placement->id == id && !placement->is_stopped) {
			placement->is_stopped = true;
			cancel_pieces(placement);
		}
	}
}

void sched_core_doom_places(struct sched_conn *conn)
{
	enum remedy remedy = CUT_CONNECTION;

	/* Only the local link tells that a process is gone.  One that is silent may go on. */
	if (conn->untimed && sched_links_is_local(conn->links, &conn->address))
		remedy = conn->err == FI_EHOSTUNREACH ? FORGET : NO_REMEDY;
	sched_list_for_each (at, &sched_core_of(conn)->placements) {
		struct placement *placement = container_of(at, struct placement, entry);

		if (placement->conn == conn && placement->key == conn->token.key)
			placement->remedy = remedy;
	}
}

/* Only a connection on which we spoke last counts as stuck.  The peer ignores a bare envelope. */
static void cut_connection(const struct sched_conn *conn)
{
	struct sched_core_peer *peer = sched_core_peer(conn);

	if (conn->state == SCHED_CONN_DOWN && peer->addr != FI_ADDR_NOTAVAIL)
		fi_inject(sched_core_of(conn)->ep, &(struct sched_envelope){ 0 },
			  sizeof(struct sched_envelope), peer->addr);
	sched_core_cut(conn);
}

/* Unlike a send, a piece is never given up while its connection could bring more. */
static void reclaim(struct placement *placement, uint64_t now)
{
	placement->due = now + ROUND;
	if (++placement->rounds % GRACE_ROUNDS)
		return;
	if (placement->remedy == CUT_CONNECTION) {
		cut_connection(placement->conn);
		return;
	}
	for_each_piece (piece, placement)
		piece->is_lent = false;
	return_loan(placement);
}

uint64_t sched_core_reclaim_places(struct sched_core *core, uint64_t now)
{
	uint64_t due = SCHED_NEVER;

	sched_list_for_each (at, &core->placements) {
		struct placement *placement = container_of(at, struct placement, entry);

		if (placement->loan && placement->remedy && placement->due <= now)
			reclaim(placement, now);
		if (placement->loan && placement->remedy)
			due = MIN(due, placement->due);
	}
	return due;
}

void sched_core_placements_free(struct sched_core *core)
{
	sched_list_for_each_safe (at, &core->placements) {
		struct placement *placement = container_of(at, struct placement, entry);

		for_each_piece (piece, placement)
			piece->is_posted = false;
		settle(placement);
	}
	free(core->scrap);
	core->scrap = NULL;
}
