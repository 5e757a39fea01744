/* What the core transmits for us. */
#include <sys/param.h>

#include <rdma/fi_tagged.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/transmit.h"

/* Enough to keep a socket full, and little enough that a reply does not queue for long. */
#define MAX_IN_FLIGHT (2 * SCHED_CORE_PAYLOAD)
/* Shorter parts of a buffer are copied together, so that they share a frame. */
#define LEAST_LENT ((size_t)4096)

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

/* What a failure in the core means for the operation, and for the link. */
static SCHED_COLD int failed(struct sched_link *link, bool is_rma, int err)
{
	if (!sched_core_has_transmitted(&link->core) && sched_fds_are_used_up()) {
		sched_link_fail_at_limit(link, true);
		return FI_EMFILE;
	}
	if (is_rma && !connection_broke(err))
		return err;
	sched_warn(FI_LOG_EP_DATA, "the core cannot transmit to %s: %s",
		   sched_address_str(&link->address), fi_strerror(err));
	if (err != FI_ENOMEM)
		err = FI_EHOSTUNREACH;
	/* Frames may have been lost with the connection. */
	if (!is_rma || link->core.carries_frames)
		sched_link_fail(link, err, "the core provider could not transmit to it");
	return err;
}

static void transmitted(struct sched_links *links, struct sched_core_op *op, size_t len, int err)
{
	struct transmit *transmit = container_of(op, struct transmit, op);

	(void)len;
	if (!transmit->doomed) {
		struct sched_core_peer *peer = &transmit->link->core;

		peer->in_flight -= transmit->size;
		peer->unconfirmed -= transmit->confirms;
		peer->confirming &= !transmit->confirms;
	}
	if (err)
		err = transmit->doomed ? FI_EHOSTUNREACH :
					 failed(transmit->link, transmit->is_rma, err);
	sched_list_remove(&op->entry);
	return_loan(transmit, err);
	free_transmit(&links->core, transmit);
}

static SCHED_COLD int insert_address(struct sched_link *link)
{
	int ret = fi_av_insert(link->links->core.av, &link->address, 1, &link->core.addr, 0, NULL);

	if (ret == 1)
		return 0;
	link->core.addr = FI_ADDR_NOTAVAIL;
	sched_link_fail(link, ret < 0 ? -ret : FI_EADDRNOTAVAIL,
			"the core provider refused its address");
	return -FI_EAGAIN;
}

static inline bool may_post(struct sched_link *link)
{
	struct sched_core *core = &link->links->core;

	core->active = true;
	if (sched_unlikely(link->core.refusals > FREE_RETRIES) &&
	    sched_now() < link->core.retry_at) {
		core->retry_at = MIN(core->retry_at, link->core.retry_at);
		return false;
	}
	return link->core.addr != FI_ADDR_NOTAVAIL || !insert_address(link);
}

static SCHED_NOINLINE int refused(struct sched_link *link, bool is_rma, ssize_t ret)
{
	struct sched_core_peer *peer = &link->core;
	struct sched_core *core = &link->links->core;
	uint64_t now = sched_now();

	if (ret != -FI_EAGAIN) {
		ret = -failed(link, is_rma, (int)-ret);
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

static struct transmit *new_transmit(struct sched_link *link, struct sched_loan *loan)
{
	struct transmit *transmit = sched_pool_get(&link->links->core.transmits);

	if (transmit)
		*transmit =
			(struct transmit){ .op.complete = transmitted, .link = link, .loan = loan };
	return transmit;
}

/* Takes the core's answer to a post. */
static int posted(struct transmit *transmit, ssize_t ret)
{
	struct sched_link *link = transmit->link;
	bool is_rma = transmit->is_rma;

	if (ret) {
		free_transmit(&link->links->core, transmit);
		return refused(link, is_rma, ret);
	}
	link->core.refusals = 0;
	link->core.in_flight += transmit->size;
	sched_list_append(&link->links->core.sending, &transmit->op.entry);
	if (transmit->loan)
		transmit->loan->count++;
	return 0;
}

static int post_message(struct transmit *transmit, size_t head_size, void *payload)
{
	struct iovec iov[2] = { { &transmit->head, head_size }, { payload, transmit->size } };
	struct fi_msg msg = { .msg_iov = iov,
			      .iov_count = transmit->size ? 2 : 1,
			      .addr = transmit->link->core.addr,
			      .context = &transmit->op };

	return posted(transmit,
		      fi_sendmsg(transmit->link->links->core.ep, &msg,
				 FI_COMPLETION | (transmit->confirms ? FI_TRANSMIT_COMPLETE :
								       FI_INJECT_COMPLETE)));
}

static bool goes_in_place(const struct sched_frame *frame)
{
	return frame->type == SCHED_FRAME_DATA && frame->flags & SCHED_IN_PLACE;
}

static int post_piece(struct transmit *transmit, void *payload)
{
	struct iovec iov[2] = { { &transmit->head, SCHED_CORE_HEAD }, { payload, transmit->size } };
	struct fi_msg_tagged msg = { .msg_iov = iov,
				     .iov_count = 2,
				     .addr = transmit->link->core.addr,
				     .tag = transmit->head.frame.tag,
				     .context = &transmit->op };

	return posted(transmit, fi_tsendmsg(transmit->link->links->core.ep, &msg,
					    FI_COMPLETION | FI_INJECT_COMPLETE));
}

int sched_core_send_hello(struct sched_link *link)
{
	struct transmit *transmit;
	int ret;

	if (link->core.hello_sent)
		return 0;
	if (link->links->core.is_sockets && !link->core.has_called && !sched_core_knock(link))
		return -FI_EAGAIN;
	link->links->core.in_use = true;
	if (!may_post(link))
		return -FI_EAGAIN;
	transmit = new_transmit(link, NULL);
	if (!transmit)
		return refused(link, false, -FI_ENOMEM);
	sched_link_hello(link, &transmit->head.hello);
	ret = post_message(transmit, sizeof(transmit->head), NULL);
	link->core.hello_sent = !ret;
	return ret;
}

static int inject(struct sched_link *link, const struct sched_envelope *envelope,
		  const struct sched_frame *frame, const struct sched_buffer *buffer, size_t offset,
		  size_t size)
{
	char packet[SCHED_CORE_MAX_INJECT];
	ssize_t ret;

	memcpy(packet, envelope, sizeof(*envelope));
	memcpy(packet + sizeof(*envelope), frame, sizeof(*frame));
	if (size)
		sched_buffer_gather(buffer, offset, packet + SCHED_CORE_HEAD, size);
	ret = fi_inject(link->links->core.ep, packet, SCHED_CORE_HEAD + size, link->core.addr);
	if (ret)
		return refused(link, false, ret);
	link->core.refusals = 0;
	return 0;
}

/* Sends from the caller's memory if enough of it lies together, and may shorten *size. */
static SCHED_NOINLINE int lend(struct sched_link *link, const struct sched_envelope *envelope,
			       const struct sched_frame *frame, const struct sched_buffer *buffer,
			       size_t offset, size_t *size, struct sched_loan *loan)
{
	struct transmit *transmit;
	size_t together;
	char *payload;

	if (link->core.in_flight >= MAX_IN_FLIGHT)
		return -FI_EAGAIN;
	transmit = new_transmit(link, loan);
	if (!transmit)
		return refused(link, false, -FI_ENOMEM);
	payload = sched_buffer_at(buffer, offset, &together);
	if (together < *size && together >= LEAST_LENT) {
		*size = together / SCHED_CUT * SCHED_CUT;
	} else if (together < *size) {
		*size = MIN(*size, SCHED_IOV_LIMIT * LEAST_LENT);
		payload = transmit->gathered = malloc(*size);
		if (!payload)
			return posted(transmit, -FI_ENOMEM);
		sched_buffer_gather(buffer, offset, payload, *size);
	}
	transmit->size = *size;
	transmit->head.envelope = *envelope;
	transmit->head.frame = *frame;
	return goes_in_place(frame) ? post_piece(transmit, payload) :
				      post_message(transmit, SCHED_CORE_HEAD, payload);
}

/*
 * sockets reads nothing of a header until all of it has come, so it hangs if TCP's
 * window closes in the middle of one.  A bare envelope, which the peer's core
 * acknowledges and the peer ignores, tells us that the window has room again.
 */
static bool window_is_open(struct sched_link *link)
{
	struct sched_core_peer *peer = &link->core;
	struct transmit *transmit;

	if (peer->unconfirmed >= MAX_UNCONFIRMED / 2 && !peer->confirming &&
	    (transmit = new_transmit(link, NULL))) {
		transmit->confirms = peer->unconfirmed;
		peer->confirming = !post_message(transmit, sizeof(struct sched_envelope), NULL);
	}
	return peer->unconfirmed < MAX_UNCONFIRMED;
}

SCHED_NOINLINE ssize_t sched_core_send(struct sched_link *link, const struct sched_frame *frame,
				       const struct sched_buffer *buffer, size_t offset,
				       size_t size, struct sched_loan *loan)
{
	struct sched_envelope envelope = { .to = link->peer_token, .sequence = link->core.sent };
	int ret;

	if (!may_post(link) || !window_is_open(link))
		return -FI_EAGAIN;
	if (!goes_in_place(frame))
		size = MIN(size, link->links->core.max_payload);
	if (size <= link->links->core.inject_payload && !goes_in_place(frame))
		ret = inject(link, &envelope, frame, buffer, offset, size);
	else
		ret = lend(link, &envelope, frame, buffer, offset, &size, loan);
	if (ret)
		return ret;
	link->core.sent++;
	if (link->links->core.is_sockets)
		link->core.unconfirmed += 2 * SCHED_CORE_HEAD + MIN(size, MAX_UNCONFIRMED / 8);
	link->links->core.events++;
	return (ssize_t)size;
}

int sched_core_rma(struct sched_link *link, const struct sched_rma_args *args,
		   struct sched_loan *loan)
{
	struct transmit *transmit;
	int ret;

	if (!may_post(link))
		return -FI_EAGAIN;
	transmit = new_transmit(link, loan);
	if (!transmit)
		return -FI_ENOMEM;
	transmit->is_rma = true;
	transmit->is_read = args->verb == SCHED_RMA_READ;
	ret = posted(transmit,
		     sched_rma_post(link->links->core.ep, link->core.addr, args, &transmit->op));
	link->core.has_done_rma |= !ret;
	if (!sched_core_has_transmitted(&link->core))
		sched_link_await_connection(link);
	return ret;
}
