/* What the core transmits for us. */
#include <stdalign.h>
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

/* Half of an endpoint's first slots, so that a peer that stops cannot take them all. */
#define SLOTS_IN_FLIGHT (SCHED_CORE_SLOTS / 2)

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
	if (err == FI_ENOMEM && sched_core_of(conn)->reads)
		sched_core_tell_of_memory(sched_core_of(conn), "the core's own buffers", err);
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
	if (sched_unlikely(transmit->result) && transmit->loan && !err)
		sched_buffer_scatter(transmit->result, 0, copies_of(transmit),
				     transmit->result->len);
	sched_list_remove(&op->entry);
	return_loan(transmit, err);
	free_transmit(core, transmit);
}

static SCHED_COLD int insert_address(struct sched_conn *conn)
{
	struct sched_core_peer *peer = sched_core_peer(conn);
	alignas(uint64_t) char name[SCHED_ADDRESS_MAX];
	int ret;

	sched_address_unwrap(&conn->address, name);
	ret = fi_av_insert(sched_core_of(conn)->av, name, 1, &peer->addr, 0, NULL);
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

bool sched_core_may_post(struct sched_conn *conn)
{
	return may_post(conn);
}

bool sched_core_took(struct sched_conn *conn, ssize_t ret)
{
	if (ret)
		return !refused(conn, false, ret);
	sched_core_peer(conn)->refusals = 0;
	return true;
}

/* Some cards let a peer read or write only if they have its address. */
void sched_core_meet(struct sched_conn *conn)
{
	if (sched_core_of(conn)->reads && sched_core_peer(conn)->addr == FI_ADDR_NOTAVAIL)
		insert_address(conn);
}

static struct transmit *new_transmit(struct sched_conn *conn, struct sched_loan *loan)
{
	struct transmit *transmit = sched_pool_get(&sched_core_of(conn)->transmits);

	if (!transmit)
		return NULL;
	/* The core's context and the head are most of it, and need no clearing. */
	memset(&transmit->conn, 0,
	       offsetof(struct transmit, head) - offsetof(struct transmit, conn));
	transmit->op.complete = transmitted;
	transmit->conn = conn;
	transmit->loan = loan;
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

struct sched_slab_slot *sched_core_take_slot(struct sched_core *core)
{
	if (sched_unlikely(!core->outbox.free))
		sched_slab_grow(core, &core->outbox);
	return sched_slab_take(&core->outbox);
}

/* The head of the frame goes in front of the slot's payload.  NULL if it has to wait. */
static inline struct transmit *new_copy(struct sched_conn *conn)
{
	struct sched_core *core = sched_core_of(conn);
	size_t in_flight = sched_core_peer(conn)->in_flight;
	struct transmit *transmit;

	if (in_flight >= SLOTS_IN_FLIGHT * core->outbox.size ||
	    (in_flight && core->outbox.num_free <= RESERVED_SLOTS &&
	     !sched_slab_grow(core, &core->outbox)))
		return NULL;
	transmit = new_transmit(conn, NULL);
	if (!transmit) {
		refused(conn, false, -FI_ENOMEM);
		return NULL;
	}
	transmit->size = core->outbox.size;
	transmit->slot = sched_core_take_slot(core);
	if (transmit->slot)
		return transmit;
	posted(transmit, -FI_EAGAIN);
	return NULL;
}

static inline int post_copy(struct transmit *transmit, size_t len)
{
	struct sched_core *core = sched_core_of(transmit->conn);
	const struct sched_slab_slot *slot = transmit->slot;

	return posted(transmit, fi_send(core->ep, slot->payload - SCHED_CORE_HEAD - core->prefix,
					core->prefix + len, slot->desc,
					sched_core_peer(transmit->conn)->addr, &transmit->op));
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

static int post_hello(struct sched_conn *conn)
{
	bool is_copied = !sched_core_of(conn)->type->uses_tcp;
	struct transmit *transmit = is_copied ? new_copy(conn) : new_transmit(conn, NULL);

	if (!transmit)
		return is_copied ? -FI_EAGAIN : refused(conn, false, -FI_ENOMEM);
	transmit->head.envelope = (struct sched_envelope){ 0 };
	sched_conn_hello(conn, &transmit->head.hello);
	if (!is_copied)
		return post_message(transmit, sizeof(transmit->head), NULL);
	memcpy(transmit->slot->payload - SCHED_CORE_HEAD, &transmit->head, sizeof(transmit->head));
	return post_copy(transmit, sizeof(transmit->head));
}

int sched_core_send_hello(struct sched_conn *conn)
{
	struct sched_core_peer *peer = sched_core_peer(conn);
	struct sched_core *core = sched_core_of(conn);
	int ret;

	if (peer->hello_sent)
		return 0;
	if (core->type->connects_in_send && !peer->has_called && !sched_core_port_is_open(conn))
		return -FI_EAGAIN;
	core->link.in_use = true;
	if (!may_post(conn))
		return -FI_EAGAIN;
	ret = post_hello(conn);
	peer->hello_sent = !ret;
	return ret;
}

static inline void write_packet(char *packet, const struct sched_envelope *envelope,
				const struct sched_frame *frame, const struct sched_buffer *buffer,
				size_t offset, size_t size)
{
	memcpy(packet, envelope, sizeof(*envelope));
	memcpy(packet + sizeof(*envelope), frame, sizeof(*frame));
	if (size)
		sched_buffer_gather(buffer, offset, packet + SCHED_CORE_HEAD, size);
}

static int inject(struct sched_conn *conn, const struct sched_envelope *envelope,
		  const struct sched_frame *frame, const struct sched_buffer *buffer, size_t offset,
		  size_t size)
{
	struct sched_core_peer *peer = sched_core_peer(conn);
	char packet[SCHED_CORE_MAX_INJECT];
	ssize_t ret;

	write_packet(packet, envelope, frame, buffer, offset, size);
	ret = fi_inject(sched_core_of(conn)->ep, packet, SCHED_CORE_HEAD + size, peer->addr);
	if (ret)
		return refused(conn, false, ret);
	peer->refusals = 0;
	conn->links->counts.copied_bytes += size;
	return 0;
}

static int copy(struct sched_conn *conn, const struct sched_envelope *envelope,
		const struct sched_frame *frame, const struct sched_buffer *buffer, size_t offset,
		size_t size, struct sched_loan *loan)
{
	struct transmit *transmit = new_copy(conn);

	if (!transmit)
		return -FI_EAGAIN;
	/* The core may need polling to get it out, and a completion may end the program's calls. */
	if (!conn->links->settings->progress_thread)
		transmit->loan = loan;
	write_packet(transmit->slot->payload - SCHED_CORE_HEAD, envelope, frame, buffer, offset,
		     size);
	conn->links->counts.copied_bytes += size;
	return post_copy(transmit, SCHED_CORE_HEAD + size);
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
		conn->links->counts.copied_bytes += *size;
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
		transmit->head.envelope = (struct sched_envelope){ 0 };
		peer->confirming = !post_message(transmit, sizeof(struct sched_envelope), NULL);
	}
	return peer->unconfirmed < MAX_UNCONFIRMED;
}

/* Without TCP, the error of a probe is how a dead peer shows, and an inject may have none. */
static inline bool may_inject(const struct sched_core *core, const struct sched_frame *frame,
			      size_t size)
{
	if (SCHED_CORE_HEAD + size > core->inject_size)
		return false;
	return sched_likely(frame->type == SCHED_FRAME_MSG) ||
	       (!is_direct(frame) && (frame->type != SCHED_FRAME_PROBE || core->type->uses_tcp));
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
	if (may_inject(core, frame, size))
		ret = inject(conn, &envelope, frame, buffer, offset, size);
	else if (!core->type->uses_tcp)
		ret = copy(conn, &envelope, frame, buffer, offset, size, loan);
	else
		ret = lend(conn, &envelope, frame, buffer, offset, &size, loan);
	if (ret)
		return ret;
	peer->sent++;
	if (core->type->needs_open_window)
		peer->unconfirmed += 2 * SCHED_CORE_HEAD + MIN(size, MAX_UNCONFIRMED / 8);
	conn->links->counts.sends++;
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
	ret = posted(transmit, sched_core_post_rma(transmit, args));
	peer->has_done_rma |= !ret;
	if (!sched_core_has_transmitted(peer))
		sched_core_await_connection(conn);
	return ret;
}
