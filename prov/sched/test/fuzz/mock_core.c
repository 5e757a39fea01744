/* A core provider whose every completion the script decides. */
#include <netinet/in.h>

#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>

#include "fuzz.h"

#define QUEUE_SIZE 16U
#define HELLO_PACKET (sizeof(struct sched_envelope) + sizeof(struct sched_hello))

struct entry {
	void *context;
	struct iovec iov[2];
	size_t len;
	int err;
	uint32_t losses; /* when it was posted, or began */
	uint64_t tag;
	struct sched_peer *begun_by;
};

struct queue {
	struct entry entries[4 * QUEUE_SIZE];
	unsigned int count;
};

static struct queue receives, pieces, sends, completions;

int mock_core_answer;
uint64_t mock_aborted_tag;

static struct entry take(struct queue *queue, unsigned int index)
{
	struct entry entry = queue->entries[index];

	memmove(&queue->entries[index], &queue->entries[index + 1],
		(--queue->count - index) * sizeof(entry));
	return entry;
}

static bool is_full(const struct queue *queue)
{
	return queue->count >= QUEUE_SIZE;
}

static uint32_t count_losses(void)
{
	uint32_t losses = 0;

	for (uint32_t i = 0; i < endpoint.links.count; i++)
		losses += sched_peer_of(endpoint.links.conns[i])->generation;
	return losses;
}

void mock_core_deliver(const struct iovec parts[2], int err)
{
	struct entry entry;
	char *buffer;

	if (!receives.count || is_full(&completions))
		return;
	entry = take(&receives, 0);
	entry.err = err;
	buffer = entry.iov->iov_base;
	require(parts[0].iov_len + parts[1].iov_len <= entry.iov->iov_len);
	for (int i = 0; i < 2; entry.len += parts[i++].iov_len)
		sched_copy(buffer + entry.len, parts[i].iov_base, parts[i].iov_len);
	/* A short hello is completed where it lies.  Nothing else may look past what came. */
	ASAN_POISON_MEMORY_REGION(buffer + MAX(entry.len, HELLO_PACKET),
				  entry.iov->iov_len - MAX(entry.len, HELLO_PACKET));
	completions.entries[completions.count++] = entry;
}

static void complete_piece(unsigned int index, size_t len, int err)
{
	struct entry entry = take(&pieces, index);

	entry.len = len;
	entry.err = err;
	require(completions.count < LENGTH(completions.entries));
	completions.entries[completions.count++] = entry;
}

/* A process of this host that is lost sends no more. */
static bool is_orphaned(const struct entry *entry)
{
	return entry->begun_by == peers[LOCAL] && entry->losses != entry->begun_by->generation;
}

void mock_core_deliver_piece(enum role role, uint64_t tag, const struct iovec parts[2], bool begins)
{
	struct entry *entry = pieces.entries;
	unsigned int index = 0;

	while (index < pieces.count && entry->tag != tag)
		index++, entry++;
	if (index == pieces.count || is_full(&completions) || is_orphaned(entry))
		return;
	if (begins) {
		if (!entry->begun_by && !sched_peer_is_lost(peers[role]) &&
		    tag >> 31 == peers[role]->conn.token.key) {
			entry->begun_by = peers[role];
			entry->losses = peers[role]->generation;
		}
	} else if (parts[1].iov_len > entry->iov[1].iov_len) {
		complete_piece(index, 0, FI_ETRUNC);
	} else {
		for (int i = 0; i < 2; i++)
			sched_copy(entry->iov[i].iov_base, parts[i].iov_base, parts[i].iov_len);
		complete_piece(index, parts[0].iov_len + parts[1].iov_len, 0);
	}
}

void mock_core_break(enum role role)
{
	for (unsigned int i = pieces.count; i--;) {
		if (pieces.entries[i].begun_by == peers[role])
			complete_piece(i, 0, FI_ECANCELED);
	}
}

void mock_core_complete_send(unsigned int index, int err)
{
	struct entry entry;

	if (!sends.count || is_full(&completions))
		return;
	entry = take(&sends, index % sends.count);
	entry.err = err;
	/* Read as late as a core may.  Only the loss of a peer takes a buffer back sooner. */
	if (entry.losses == count_losses())
		peer_hear_packet(entry.iov[0].iov_base, entry.iov[1].iov_base,
				 entry.iov[1].iov_len);
	completions.entries[completions.count++] = entry;
}

/* The signatures are libfabric's. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static ssize_t post_recv(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t source,
			 void *context)
{
	if (is_full(&receives))
		return -FI_EAGAIN;
	ASAN_UNPOISON_MEMORY_REGION(buf, len);
	receives.entries[receives.count++] = (struct entry){ context, .iov = { { buf, len } } };
	return 0;
}

static ssize_t post_send(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	struct entry entry = { msg->context, .losses = count_losses() };

	if (mock_core_answer || is_full(&sends))
		return mock_core_answer ? mock_core_answer : -FI_EAGAIN;
	require(msg->iov_count <= LENGTH(entry.iov));
	memcpy(entry.iov, msg->msg_iov, msg->iov_count * sizeof(*entry.iov));
	sends.entries[sends.count++] = entry;
	return 0;
}

static ssize_t post_piece_recv(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	require(msg->tag != mock_aborted_tag);
	if (is_full(&pieces))
		return -FI_EAGAIN;
	require(msg->iov_count == 2 && msg->msg_iov[0].iov_len == SCHED_CORE_HEAD);
	pieces.entries[pieces.count++] =
		(struct entry){ msg->context, .iov = { msg->msg_iov[0], msg->msg_iov[1] },
				.tag = msg->tag };
	return 0;
}

static ssize_t post_piece_send(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	return post_send(ep,
			 &(struct fi_msg){ .msg_iov = msg->msg_iov,
					   .iov_count = msg->iov_count,
					   .context = msg->context },
			 flags);
}

static ssize_t cancel(struct fid *fid, void *context)
{
	for (unsigned int i = pieces.count; i--;) {
		if (pieces.entries[i].context == context && !pieces.entries[i].begun_by)
			complete_piece(i, 0, FI_ECANCELED);
	}
	return 0;
}

static ssize_t inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t dest)
{
	require(len <= mock_core_info.tx_attr->inject_size);
	if (len >= SCHED_CORE_HEAD)
		peer_hear_packet(buf, (const char *)buf + SCHED_CORE_HEAD, len - SCHED_CORE_HEAD);
	return mock_core_answer;
}

static ssize_t read_cq(struct fid_cq *cq, void *buf, size_t count)
{
	struct fi_cq_data_entry *out = buf;
	size_t taken = 0;

	while (taken < count && completions.count && !completions.entries->err) {
		struct entry entry = take(&completions, 0);

		out[taken++] = (struct fi_cq_data_entry){ entry.context, .len = entry.len };
	}
	return taken ? (ssize_t)taken : completions.count ? -FI_EAVAIL : -FI_EAGAIN;
}

static ssize_t read_error(struct fid_cq *cq, struct fi_cq_err_entry *out, uint64_t flags)
{
	struct entry entry = take(&completions, 0);

	out->op_context = entry.context;
	out->err = entry.err;
	return 1;
}

static int insert(struct fid_av *av, const void *addr, size_t count, fi_addr_t *fi_addr,
		  uint64_t flags, void *context)
{
	*fi_addr = ((const struct sockaddr_in *)addr)->sin_port;
	return *fi_addr != 0;
}

static int get_name(struct fid *fid, void *addr, size_t *len)
{
	struct sched_address name = address_of(SELF);

	memcpy(addr, name.bytes, name.len);
	return 0;
}

static int close_fid(struct fid *fid)
{
	return 0;
}

static int bind_fid(struct fid *fid, struct fid *other, uint64_t flags)
{
	return 0;
}

static int control_fid(struct fid *fid, int command, void *arg)
{
	if (command == FI_GETWAIT)
		*(struct fi_wait_pollfd *)arg = (struct fi_wait_pollfd){ 0 };
	return 0;
}

static struct fi_ops fid_ops = { .close = close_fid, .bind = bind_fid, .control = control_fid };

static int open_cq(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **out,
		   void *context)
{
	static struct fi_ops_cq ops = { .read = read_cq, .readerr = read_error };
	static struct fid_cq cq = { .fid.ops = &fid_ops, .ops = &ops };

	*out = &cq;
	return 0;
}

static int open_av(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **out,
		   void *context)
{
	static struct fi_ops_av ops = { .insert = insert };
	static struct fid_av av = { .fid.ops = &fid_ops, .ops = &ops };

	*out = &av;
	return 0;
}

static int open_ep(struct fid_domain *domain, struct fi_info *info, struct fid_ep **out,
		   void *context)
{
	static struct fi_ops_cm cm = { .getname = get_name };
	static struct fi_ops_msg msg = { .recv = post_recv,
					 .sendmsg = post_send,
					 .inject = inject };
	static struct fi_ops_tagged tagged = { .recvmsg = post_piece_recv,
					       .sendmsg = post_piece_send };
	static struct fi_ops_ep ops = { .cancel = cancel };
	static struct fid_ep ep = {
		.fid.ops = &fid_ops, .ops = &ops, .cm = &cm, .msg = &msg, .tagged = &tagged
	};

	receives.count = pieces.count = sends.count = completions.count = 0;
	mock_core_answer = 0;
	mock_aborted_tag = 0;
	*out = &ep;
	return 0;
}

static int try_wait(struct fid_fabric *fabric, struct fid **fids, int count)
{
	return completions.count ? -FI_EAGAIN : 0;
}

/* NOLINTEND(misc-unused-parameters) */

const struct sched_core_domain mock_core = {
	.type = &(struct sched_core_type){ .uses_tcp = true,
					   .wait_obj = FI_WAIT_POLLFD,
					   .buffers = 8,
					   .receives_direct = true },
	.info = &mock_core_info,
	.fabric = &(struct fid_fabric){ .ops = &(struct fi_ops_fabric){ .trywait = try_wait } },
	.domain = &(struct fid_domain){ .ops = &(struct fi_ops_domain){ .av_open = open_av,
									.cq_open = open_cq,
									.endpoint = open_ep } },
};

struct fi_info mock_core_info = {
	.addr_format = FI_SOCKADDR_IN,
	.tx_attr = &(struct fi_tx_attr){ .inject_size = 128 },
};
