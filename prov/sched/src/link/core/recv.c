/* The buffers that the core receives into, and the order of what arrives in them. */
#include <stdalign.h>

#include "base/log.h"
#include "link/core/core.h"

/* Far more frames than a core lets overtake one: by now that one is lost. */
#define MAX_HELD 4096

struct packet {
	struct sched_envelope envelope;
	union {
		struct sched_hello hello;
		struct {
			struct sched_frame frame;
			char payload[SCHED_MAX_PAYLOAD];
		};
	};
};

struct buffer {
	struct sched_core_op op;
	struct sched_conn *conn; /* while it is held */
	size_t size;
	bool stand_in; /* another was made while this one was held */
	bool direct;   /* it holds a frame's head only */
	/* So that the payload starts on a cache line. */
	alignas(SCHED_CACHE_LINE) char padding[SCHED_CACHE_LINE - offsetof(struct packet, payload)];
	struct packet packet;
};

static void move_to(struct sched_list *list, struct buffer *buffer)
{
	sched_list_remove(&buffer->op.entry);
	sched_list_append(list, &buffer->op.entry);
}

static void pass_up(struct sched_conn *conn, const struct sched_frame *frame, const void *payload,
		    size_t size)
{
	sched_core_peer(conn)->received++;
	if (!conn->deaf)
		conn->links->upcalls->frame(conn, frame, payload, size);
}

static void deliver(struct sched_conn *conn, struct buffer *buffer)
{
	pass_up(conn, &buffer->packet.frame, buffer->direct ? NULL : buffer->packet.payload,
		buffer->size);
	move_to(&sched_core_of(conn)->idle, buffer);
}

/* Cores match in order, but a small message may complete before an earlier large one. */
static SCHED_NOINLINE void hold(struct sched_conn *conn, struct buffer *buffer)
{
	struct sched_core_peer *peer = sched_core_peer(conn);
	struct sched_core *core = sched_core_of(conn);

	buffer->conn = conn;
	move_to(&core->held, buffer);
	/* Without a buffer posted, nothing more could arrive. */
	buffer->stand_in =
		buffer->direct || (sched_list_empty(&core->posted) &&
				   sched_list_empty(&core->idle) && !sched_core_add_buffer(core));
	if (++peer->held > MAX_HELD || buffer->packet.envelope.sequence < peer->received)
		sched_conn_reject(conn, "the core lost or repeated a frame");
}

/* Frames are held nearly in order, so one pass usually frees them all. */
static SCHED_NOINLINE void deliver_held(struct sched_conn *conn)
{
	struct sched_core_peer *peer = sched_core_peer(conn);
	uint64_t before;

	do {
		before = peer->received;
		sched_list_for_each_safe (at, &sched_core_of(conn)->held) {
			struct buffer *buffer = container_of(at, struct buffer, op.entry);

			if (buffer->conn != conn ||
			    buffer->packet.envelope.sequence != peer->received)
				continue;
			peer->held--;
			deliver(conn, buffer);
		}
	} while (peer->held && peer->received != before);
}

static void arrived(struct sched_core *core, struct sched_core_op *op, size_t len, int err)
{
	struct buffer *buffer = container_of(op, struct buffer, op);
	struct packet *packet = &buffer->packet;
	struct sched_conn *conn = NULL;

	if (!err && len >= offsetof(struct packet, hello.flags) && !packet->envelope.to.key) {
		if (len < offsetof(struct packet, hello) + sizeof(packet->hello))
			packet->hello.token.key = 0;
		sched_core_hear_hello(core, &packet->hello);
	} else if (!err && len >= offsetof(struct packet, payload) && len <= sizeof(*packet)) {
		conn = sched_links_by_token(core->link.links, packet->envelope.to);
	}
	if (!conn || conn->state == SCHED_CONN_DOWN) {
		move_to(&core->idle, buffer);
		return;
	}

	conn->heard = true;
	buffer->size = len - offsetof(struct packet, payload);
	if (packet->envelope.sequence != sched_core_peer(conn)->received) {
		hold(conn, buffer);
		return;
	}
	deliver(conn, buffer);
	if (sched_core_peer(conn)->held)
		deliver_held(conn);
}

int sched_core_add_buffer(struct sched_core *core)
{
	struct buffer *buffer = aligned_alloc(alignof(struct buffer), sizeof(*buffer));

	if (!buffer)
		return -FI_ENOMEM;
	buffer->op.complete = arrived;
	buffer->stand_in = buffer->direct = false;
	sched_list_append(&core->idle, &buffer->op.entry);
	return 0;
}

void sched_core_arrived_direct(struct sched_conn *conn, uint64_t sequence,
			       const struct sched_frame *frame, size_t size)
{
	struct sched_core_peer *peer = sched_core_peer(conn);
	struct sched_core *core = sched_core_of(conn);
	struct buffer *buffer;

	conn->heard = true;
	if (sequence == peer->received) {
		pass_up(conn, frame, NULL, size);
		if (peer->held)
			deliver_held(conn);
	} else if (sched_core_add_buffer(core)) {
		sched_conn_fail(conn, FI_ENOMEM, "there was no memory to keep its frames in order");
	} else {
		buffer = container_of(core->idle.prev, struct buffer, op.entry);
		buffer->direct = true;
		buffer->size = size;
		buffer->packet.envelope.sequence = sequence;
		buffer->packet.frame = *frame;
		hold(conn, buffer);
	}
}

void sched_core_suspect(struct sched_conn *conn)
{
	struct sched_core_peer *peer = sched_core_peer(conn);

	if (peer->carries_frames && !peer->has_own_buffer)
		peer->has_own_buffer = !sched_core_add_buffer(sched_core_of(conn));
}

/* A buffer that the core has no room for stays idle until the next poll. */
void sched_core_repost(struct sched_core *core)
{
	sched_list_for_each_safe (at, &core->idle) {
		struct buffer *buffer = container_of(at, struct buffer, op.entry);

		if (buffer->stand_in) {
			sched_list_remove(at);
			free(buffer);
			continue;
		}
		if (fi_recv(core->ep, &buffer->packet, sizeof(buffer->packet), NULL, FI_ADDR_UNSPEC,
			    &buffer->op))
			return;
		move_to(&core->posted, buffer);
	}
}

void sched_core_drop_held(struct sched_conn *conn)
{
	struct sched_core *core = sched_core_of(conn);

	sched_list_for_each_safe (at, &core->held) {
		struct buffer *buffer = container_of(at, struct buffer, op.entry);

		if (buffer->conn == conn)
			move_to(&core->idle, buffer);
	}
}

static void free_list(struct sched_list *buffers)
{
	sched_list_for_each_safe (at, buffers)
		free(container_of(at, struct buffer, op.entry));
	sched_list_init(buffers);
}

void sched_core_buffers_free(struct sched_core *core)
{
	free_list(&core->posted);
	free_list(&core->idle);
	free_list(&core->held);
}
