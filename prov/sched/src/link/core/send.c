/* What the core transmits for us. */
#include <sys/param.h>

#include <rdma/fi_tagged.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/core/transmit.h"

/* Enough to keep a socket full, and little enough that a reply does not queue for long. */
#define MAX_IN_FLIGHT (2 * SCHED_CORE_PAYLOAD)
/* Shorter parts of a buffer are copied together, so that they share a frame. */
#define LEAST_LENT ((size_t)32 * 1024)
#define MOST_GATHERED (SCHED_CORE_PAYLOAD / 2)

/* Well below TCP's first window.  A large frame counts as less, since it widens that. */
#define MAX_UNCONFIRMED ((size_t)32 * 1024)

/* A core that keeps refusing is reconnecting to a dead peer each time: slow down. */
#define FREE_RETRIES 64
#define LONGEST_RETRY (100 * SCHED_MS)

int sched_core_transmits_init(struct sched_core *core)
{
	return sched_pool_init(&core->transmits, sizeof(struct transmit), 16, 1024);
}

static bool connection_broke(int err)
{
	return err == FI_ECANCELED || err == FI_ENOTCONN || err == FI_ECONNRESET || err == FI_EIO ||
	       err == FI_ECONNREFUSED || err == FI_ECONNABORTED || err == EPIPE ||
	       err == FI_ETIMEDOUT || err == FI_ESHUTDOWN || err == FI_ENETUNREACH ||
	       err == FI_EHOSTUNREACH;
}

/* What a failure in the core means for the operation, and for the connection. */
static SCHED_COLD int failed(struct sched_conn *conn, bool is_rma, int err)
{
	struct sched_core_peer *peer = sched_core_peer(conn);

	if (!sched_core_has_transmitted(peer) && sched_fds_are_used_up()) {
		sched_conn_fail_at_limit(conn, SCHED_OUR_LIMIT);
		return FI_EMFILE;
	}
	if (is_rma && !connection_broke(err))
		return err;
	sched_warn(FI_LOG_EP_DATA, "the core cannot transmit to %s: %s",
		   sched_address_str(&conn->address), fi_strerror(err));
	if (err != FI_ENOMEM)
		err = FI_EHOSTUNREACH;
	/* Frames may have been lost with the connection. */
	if (!is_rma || peer->carries_frames)
		sched_conn_fail(conn, err, "the core provider could not transmit to it");
	return err;
}

static void transmitted(struct sched_core *core, struct sched_core_op *op, size_t len, int err)
{
	struct transmit *transmit = container_of(op, struct transmit, op);

	(void)len;
	if (!transmit->doomed) {
		struct sched_core_peer *peer = sched_core_peer(transmit->conn);

		peer->in_flight -= transmit->size;
		peer->unconfirmed -= transmit->confirms;
		peer->confirming &= !transmit->confirms;
	}
	if (err)
		err = transmit->doomed ? FI_EHOSTUNREACH :
					 failed(transmit->conn, transmit->is_rma, err);
	sched_list_remove(&op->entry);
	return_loan(transmit, err);
	free_transmit(core, transmit);
}

static SCHED_COLD int insert_address(struct sched_conn *conn)
{
	struct sched_core_peer *peer = sched_core_peer(conn);
	int ret =
		fi_av_insert(sched_core_of(conn)->av, conn->address.bytes, 1, &peer->addr, 0, NULL);

	if (ret == 1)
		return 0;
	peer->addr = FI_ADDR_NOTAVAIL;
	sched_conn_fail(conn, ret < 0 ? -ret : FI_EADDRNOTAVAIL,
			"the core provider refused its address");
	return -FI_EAGAIN;
}

static inline bool may_post(struct sched_conn *conn)
{
	struct sched_core_peer *peer = sched_core_peer(conn);
	struct sched_core *core = sched_core_of(conn);

	core->link.active = true;
	if (sched_unlikely(peer->refusals > FREE_RETRIES) && sched_now() < peer->retry_at) {
		core->retry_at = MIN(core->retry_at, peer->retry_at);
		return false;
	}
	return peer->addr != FI_ADDR_NOTAVAIL || !insert_address(conn);
}

static SCHED_NOINLINE int refused(struct sched_conn *conn, bool is_rma, ssize_t ret)
{
	struct sched_core_peer *peer = sched_core_peer(conn);
	struct sched_core *core = sched_core_of(conn);
	uint64_t now = sched_now();

	if (ret != -FI_EAGAIN) {
		ret = -failed(conn, is_rma, (int)-ret);
		return is_rma ? (int)ret : -FI_EAGAIN;
	}
	if (!peer->refusals)
		peer->refused_since = now;
	if (peer->refusals <= FREE_RETRIES)
		peer->refusals++;
	peer->retry_at = sched_backoff(now, peer->refused_since, LONGEST_RETRY);
	core->retry_at = MIN(core->retry_at, peer->retry_at);
	return -FI_EAGAIN;
}

static struct transmit *new_transmit(struct sched_conn *conn, struct sched_loan *loan)
{
	struct transmit *transmit = sched_pool_get(&sched_core_of(conn)->transmits);

	if (transmit)
		*transmit =
			(struct transmit){ .op.complete = transmitted, .conn = conn, .loan = loan };
	return transmit;
}

/* Takes the core's answer to a post. */
static int posted(struct transmit *transmit, ssize_t ret)
{
	struct sched_conn *conn = transmit->conn;
	bool is_rma = transmit->is_rma;

	if (ret) {
		free_transmit(sched_core_of(conn), transmit);
		return refused(conn, is_rma, ret);
	}
	sched_core_peer(conn)->refusals = 0;
	sched_core_peer(conn)->in_flight += transmit->size;
	sched_list_append(&sched_core_of(conn)->sending, &transmit->op.entry);
	if (transmit->loan)
		transmit->loan->count++;
	return 0;
}

static int post_message(struct transmit *transmit, size_t head_size, void *payload)
{
	struct iovec iov[2] = { { &transmit->head, head_size }, { payload, transmit->size } };
	struct fi_msg msg = { .msg_iov = iov,
			      .iov_count = transmit->size ? 2 : 1,
			      .addr = sched_core_peer(transmit->conn)->addr,
			      .context = &transmit->op };

	return posted(transmit,
		      fi_sendmsg(sched_core_of(transmit->conn)->ep, &msg,
				 FI_COMPLETION | (transmit->confirms ? FI_TRANSMIT_COMPLETE :
								       FI_INJECT_COMPLETE)));
}

static bool is_direct(const struct sched_frame *frame)
{
	return frame->type == SCHED_FRAME_DATA && frame->flags & SCHED_DIRECT;
}

static int post_piece(struct transmit *transmit, void *payload)
{
	struct iovec iov[2] = { { &transmit->head, SCHED_CORE_HEAD }, { payload, transmit->size } };
	struct fi_msg_tagged msg = { .msg_iov = iov,
				     .iov_count = 2,
				     .addr = sched_core_peer(transmit->conn)->addr,
				     .tag = transmit->head.frame.tag,
				     .context = &transmit->op };

	return posted(transmit, fi_tsendmsg(sched_core_of(transmit->conn)->ep, &msg,
					    FI_COMPLETION | FI_INJECT_COMPLETE));
}

int sched_core_send_hello(struct sched_conn *conn)
{
	struct sched_core_peer *peer = sched_core_peer(conn);
	struct sched_core *core = sched_core_of(conn);
	struct transmit *transmit;
	int ret;

	if (peer->hello_sent)
		return 0;
	if (core->type->connects_in_send && !peer->has_called && !sched_core_port_is_open(conn))
		return -FI_EAGAIN;
	core->link.in_use = true;
	if (!may_post(conn))
		return -FI_EAGAIN;
	transmit = new_transmit(conn, NULL);
	if (!transmit)
		return refused(conn, false, -FI_ENOMEM);
	sched_conn_hello(conn, &transmit->head.hello);
	ret = post_message(transmit, sizeof(transmit->head), NULL);
	peer->hello_sent = !ret;
	return ret;
}

static int inject(struct sched_conn *conn, const struct sched_envelope *envelope,
		  const struct sched_frame *frame, const struct sched_buffer *buffer, size_t offset,
		  size_t size)
{
	struct sched_core_peer *peer = sched_core_peer(conn);
	char packet[SCHED_CORE_MAX_INJECT];
	ssize_t ret;

	memcpy(packet, envelope, sizeof(*envelope));
	memcpy(packet + sizeof(*envelope), frame, sizeof(*frame));
	if (size)
		sched_buffer_gather(buffer, offset, packet + SCHED_CORE_HEAD, size);
	ret = fi_inject(sched_core_of(conn)->ep, packet, SCHED_CORE_HEAD + size, peer->addr);
	if (ret)
		return refused(conn, false, ret);
	peer->refusals = 0;
	return 0;
}

/* Sends from the caller's memory if enough of it lies together, and may shorten *size. */
static SCHED_NOINLINE int lend(struct sched_conn *conn, const struct sched_envelope *envelope,
			       const struct sched_frame *frame, const struct sched_buffer *buffer,
			       size_t offset, size_t *size, struct sched_loan *loan)
{
	struct transmit *transmit;
	size_t together;
	char *payload;

	if (sched_core_peer(conn)->in_flight >= MAX_IN_FLIGHT)
		return -FI_EAGAIN;
	transmit = new_transmit(conn, loan);
	if (!transmit)
		return refused(conn, false, -FI_ENOMEM);
	payload = sched_buffer_at(buffer, offset, &together);
	if (together < *size && together >= LEAST_LENT) {
		*size = together / SCHED_CUT * SCHED_CUT;
	} else if (together < *size) {
		*size = MIN(*size, MOST_GATHERED);
		payload = transmit->gathered = malloc(*size);
		if (!payload)
			return posted(transmit, -FI_ENOMEM);
		sched_buffer_gather(buffer, offset, payload, *size);
	}
	transmit->size = *size;
	transmit->head.envelope = *envelope;
	transmit->head.frame = *frame;
	return is_direct(frame) ? post_piece(transmit, payload) :
				  post_message(transmit, SCHED_CORE_HEAD, payload);
}

/*
 * For a core that needs_open_window.  A bare envelope, which the peer's core
 * acknowledges and the peer ignores, tells us that TCP's window has room again.
 */
static bool window_is_open(struct sched_conn *conn)
{
	struct sched_core_peer *peer = sched_core_peer(conn);
	struct transmit *transmit;

	if (peer->unconfirmed >= MAX_UNCONFIRMED / 2 && !peer->confirming &&
	    (transmit = new_transmit(conn, NULL))) {
		transmit->confirms = peer->unconfirmed;
		peer->confirming = !post_message(transmit, sizeof(struct sched_envelope), NULL);
	}
	return peer->unconfirmed < MAX_UNCONFIRMED;
}

ssize_t sched_core_send(struct sched_conn *conn, const struct sched_frame *frame,
			const struct sched_buffer *buffer, size_t offset, size_t size,
			struct sched_loan *loan)
{
	struct sched_core_peer *peer = sched_core_peer(conn);
	struct sched_core *core = sched_core_of(conn);
	struct sched_envelope envelope = { .to = conn->peer_token, .sequence = peer->sent };
	int ret;

	if (!may_post(conn) || !window_is_open(conn))
		return -FI_EAGAIN;
	if (!is_direct(frame))
		size = MIN(size, core->max_payload);
	if (size <= core->link.limits.inline_size && !is_direct(frame))
		ret = inject(conn, &envelope, frame, buffer, offset, size);
	else
		ret = lend(conn, &envelope, frame, buffer, offset, &size, loan);
	if (ret)
		return ret;
	peer->sent++;
	if (core->type->needs_open_window)
		peer->unconfirmed += 2 * SCHED_CORE_HEAD + MIN(size, MAX_UNCONFIRMED / 8);
	core->events++;
	return (ssize_t)size;
}

int sched_core_rma(struct sched_conn *conn, const struct sched_rma_args *args,
		   struct sched_loan *loan)
{
	struct sched_core_peer *peer = sched_core_peer(conn);
	struct transmit *transmit;
	int ret;

	if (!may_post(conn))
		return -FI_EAGAIN;
	transmit = new_transmit(conn, loan);
	if (!transmit)
		return -FI_ENOMEM;
	transmit->is_rma = true;
	transmit->is_read = args->verb == SCHED_RMA_READ;
	ret = posted(transmit,
		     sched_core_post_rma(sched_core_of(conn)->ep, peer->addr, args, &transmit->op));
	peer->has_done_rma |= !ret;
	if (!sched_core_has_transmitted(peer))
		sched_core_await_connection(conn);
	return ret;
}
