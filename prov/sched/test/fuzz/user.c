/*
 * Sends and receives of every form.  Each part of a buffer is an allocation of its exact size,
 * and the callback frees them and the operation, so AddressSanitizer sees any later use.
 */
#include "fuzz.h"

struct operation {
	struct sched_list entry;
	bool is_send;
	unsigned int carvings_left;
	union {
		struct sched_send send;
		struct sched_recv recv;
	};
};

static struct sched_list operations = { &operations, &operations };

static struct operation *new_operation(bool is_send)
{
	struct operation *operation = reliable_malloc(sizeof(*operation));

	memset(operation, 0, sizeof(*operation));
	operation->is_send = is_send;
	sched_list_append(&operations, &operation->entry);
	return operation;
}

static void free_operation(struct operation *operation)
{
	struct sched_buffer *buffer =
		operation->is_send ? &operation->send.buffer : &operation->recv.buffer;

	require(!sched_list_empty(&operation->entry));
	sched_list_remove(&operation->entry);
	for (uint32_t i = 0; i < buffer->count; i++)
		free(buffer->iov[i].iov_base);
	if (!operation->is_send)
		free((void *)operation->recv.operand);
	free(operation);
}

static void *zeroed(size_t size)
{
	spend(size);
	return memset(reliable_malloc(size), 0, size);
}

static void make_buffer(struct script *script, struct sched_buffer *buffer, size_t parts)
{
	while (parts--) {
		size_t size = take_size(script);

		size = MIN(size, LARGEST_SIZE - buffer->len);
		if (size)
			buffer->iov[buffer->count++] = (struct iovec){ zeroed(size), size };
		buffer->len += size;
	}
}

static void send_done(struct sched_send *send, int err)
{
	require(err >= 0);
	tally.sent += !err;
	free_operation(container_of(send, struct operation, send));
}

void user_send(struct script *script, enum role role)
{
	static const uint8_t options[] = { 0, SCHED_SEND_AWAIT_MATCH, SCHED_SEND_AWAIT_RECEIPT,
					   SCHED_SEND_AWAIT_DELIVERY };
	struct operation *operation = new_operation(true);
	struct sched_send *send = &operation->send;
	uint8_t choice = take_byte(script);

	send->peer = peers[role];
	send->frame.flags = (choice & SCHED_TAGGED) | options[choice / 2 % 4];
	send->remote_ready = choice & 8;
	send->done = send_done;
	make_buffer(script, &send->buffer, choice / 16 % SCHED_IOV_LIMIT + 1);
	sched_buffer_scatter(&send->buffer, 0, payload_at(0), send->buffer.len);
	if (choice < 240) {
		sched_send_start(send);
		return;
	}
	sched_send_failure(send);
	free_operation(operation);
}

static const struct sched_fp_mode own_mode;

static void check_landed(const struct sched_recv *recv)
{
	size_t offset = 0;

	for (const struct iovec *part = recv->buffer.iov;
	     part < recv->buffer.iov + recv->buffer.count; offset += part++->iov_len) {
		size_t landed = MIN(part->iov_len, recv->got.len - MIN(recv->got.len, offset));

		require(!memcmp(part->iov_base, payload_at(offset), landed));
		require(landed == part->iov_len || !((char *)part->iov_base)[landed]);
	}
}

static void recv_done(struct sched_recv *recv, int err)
{
	require(err >= 0);
	if ((!err || err == FI_ETRUNC) && !recv->discards) {
		require(!recv->gated);
		require((err == FI_ETRUNC) == (recv->got.len > recv->buffer.len));
		/* The peers repeat a message's flags in its data. */
		if (!(recv->got.data & SCHED_REDUCES))
			check_landed(recv);
		for (enum role role = 0; role < ROLES; role++)
			tally.received[role] += recv->got.peer == peers[role];
	}
	free_operation(container_of(recv, struct operation, recv));
}

static struct sched_recv *carve(struct sched_recv *whole, size_t len)
{
	struct operation *parent = container_of(whole, struct operation, recv);
	struct sched_recv *part;

	if (!parent->carvings_left || len > LARGEST_SIZE)
		return NULL;
	parent->carvings_left--;
	part = &new_operation(false)->recv;
	part->posted = whole->posted;
	part->done = recv_done;
	part->fp_mode = whole->fp_mode;
	part->buffer = sched_buffer_of(len ? zeroed(len) : NULL, len);
	return part;
}

static struct sched_pattern take_pattern(struct script *script, enum role role)
{
	uint8_t choice = take_byte(script);

	return (struct sched_pattern){ .peer = choice & 2 ? NULL : peers[role],
				       .channel = sched_channel(0, choice & SCHED_TAGGED),
				       .tag = choice >= 192,
				       .ignore = choice & 4 ? UINT64_MAX : 0 };
}

static struct operation *new_receive(struct script *script, enum role role, uint8_t choice)
{
	struct operation *operation = new_operation(false);
	struct sched_recv *recv = &operation->recv;

	recv->posted.pattern = take_pattern(script, role);
	recv->done = recv_done;
	recv->fp_mode = &own_mode;
	make_buffer(script, &recv->buffer, choice % SCHED_IOV_LIMIT + 1);
	if (choice & 4 && recv->buffer.len)
		recv->operand = zeroed(recv->buffer.len);
	return operation;
}

void user_receive(struct script *script, enum role role)
{
	uint8_t choice = take_byte(script);
	struct operation *operation = new_receive(script, role, choice);
	struct sched_recv *recv = &operation->recv;

	if (choice >= 240) {
		sched_recv_failure(&endpoint, recv);
		free_operation(operation);
		return;
	}
	if (choice >= 208) {
		recv->carve = carve;
		operation->carvings_left = 3;
	} else {
		recv->gated = choice & 8;
	}
	sched_recv_post(&endpoint, recv);
}

void user_claim(struct script *script, enum role role)
{
	uint8_t choice = take_byte(script);
	struct operation *operation = new_receive(script, role, choice);
	struct sched_recv *recv = &operation->recv;
	struct sched_msg *msg = sched_recv_peek(&endpoint, &recv->posted.pattern, &recv->got);

	if (msg)
		sched_recv_claim(&endpoint, msg, peers[role]);
	recv->discards = choice & 8;
	if (choice & 16 || !sched_recv_claimed(&endpoint, recv, peers[role]))
		free_operation(operation);
}

/* The operation of that age, or the oldest.  NULL if there is none. */
static struct operation *pick(unsigned int age)
{
	struct sched_list *at = operations.prev;

	while (age-- && at->prev != &operations)
		at = at->prev;
	return at == &operations ? NULL : container_of(at, struct operation, entry);
}

static bool is_gated(const struct operation *operation)
{
	return operation && !operation->is_send && operation->recv.gated;
}

void user_open_gate(struct script *script, enum role role)
{
	struct operation *operation = pick(role);

	(void)script;
	if (!is_gated(operation))
		return;
	/* Nothing may have landed yet. */
	require(!operation->recv.buffer.len || !*(char *)operation->recv.buffer.iov[0].iov_base);
	sched_recv_open_gate(&operation->recv);
}

void user_abort(struct script *script, enum role role)
{
	struct operation *operation = pick(role);
	bool spread = take_byte(script) & 1;

	if (operation && operation->is_send)
		sched_send_abort(&operation->send, spread);
	else if (operation)
		sched_recv_abort(&endpoint, &operation->recv, spread);
}

void user_abort_gated(void)
{
	sched_list_for_each_safe (at, &operations) {
		struct operation *operation = container_of(at, struct operation, entry);

		if (is_gated(operation))
			sched_recv_abort(&endpoint, &operation->recv, true);
	}
}

const struct sched_send *user_find_send(const struct sched_peer *peer, uint32_t id)
{
	sched_list_for_each (at, &operations) {
		const struct operation *operation = container_of(at, struct operation, entry);
		const struct sched_send *send = &operation->send;

		if (operation->is_send && send->announced && send->peer == peer && send->id == id)
			return send;
	}
	return NULL;
}

bool user_is_idle(void)
{
	return sched_list_empty(&operations);
}
