/* The buffers that the core receives into, and the order of what arrives in them. */
#include <stdalign.h>
#include <sys/param.h>

#include "base/log.h"
#include "link/core/core.h"

/* Far more frames than a core lets overtake one: by now that one is lost. */
#define MAX_HELD 4096

struct packet {
	struct sched_envelope envelope;
	union {
		struct sched_hello hello;
		struct sched_frame frame; /* and its payload */
	};
};

/* glibc keeps smaller blocks in a cache for each size, from which aligned_alloc takes none. */
#define LEAST_ASIDE ((size_t)1024)

struct buffer {
	struct sched_core_op op;
	struct packet *packet; /* in a slot of the inbox, or in `own` */
	size_t room;	       /* for a payload */
	void *desc;
	struct sched_conn *conn; /* while it is held */
	size_t size;
	bool stand_in; /* it is freed once its frame is delivered */
	bool direct;   /* it holds a frame's head only */
	/* The head ends where the payload starts on a cache line. */
	alignas(SCHED_CACHE_LINE) char own[];
};

static char *payload_of(const struct buffer *buffer)
{
	return (char *)buffer->packet + SCHED_CORE_HEAD;
}

static void arrived(struct sched_core *core, struct sched_core_op *op, size_t len, int err);

/* Makes an idle one around the slot, or with memory of its own if that is NULL. */
static struct buffer *new_buffer(struct sched_core *core, const struct sched_slab_slot *slot,
				 size_t room)
{
	size_t own = slot ? 0 : roundup(sizeof(struct packet) + room, SCHED_CACHE_LINE);
	struct buffer *buffer = aligned_alloc(alignof(struct buffer), sizeof(*buffer) + own);

	if (!buffer)
		return NULL;
	*buffer = (struct buffer){ .op.complete = arrived,
				   .room = room,
				   .desc = slot ? slot->desc : NULL };
	buffer->packet = (struct packet *)((slot ? slot->payload : buffer->own + SCHED_CACHE_LINE) -
					   SCHED_CORE_HEAD);
	sched_list_append(&core->idle, &buffer->op.entry);
	return buffer;
}

/* For TCP, which takes any memory. */
static bool add_buffer(struct sched_core *core)
{
	return new_buffer(core, NULL, SCHED_MAX_PAYLOAD);
}

int sched_core_buffers_init(struct sched_core *core)
{
	bool has_slots = !core->type->uses_tcp;

	for (unsigned int i = 0; i < (has_slots ? core->inbox.count : core->type->buffers); i++) {
		if (has_slots ? !new_buffer(core, sched_slab_take(&core->inbox), core->inbox.size) :
				!add_buffer(core))
			return -FI_ENOMEM;
	}
	return 0;
}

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
	conn->links->counts.copied_bytes += buffer->direct ? 0 : buffer->size;
	pass_up(conn, &buffer->packet->frame, buffer->direct ? NULL : payload_of(buffer),
		buffer->size);
	move_to(&sched_core_of(conn)->idle, buffer);
}

/* A copy to hold, so that frames out of order cannot use up the slots.  NULL without memory. */
static struct buffer *set_aside(struct sched_conn *conn, struct buffer *buffer)
{
	struct buffer *copy = new_buffer(sched_core_of(conn), NULL, MAX(buffer->size, LEAST_ASIDE));

	move_to(&sched_core_of(conn)->idle, buffer);
	if (!copy) {
		sched_conn_fail(conn, FI_ENOMEM, "there was no memory to keep its frames in order");
		return NULL;
	}
	memcpy(copy->packet, buffer->packet, SCHED_CORE_HEAD + buffer->size);
	conn->links->counts.copied_bytes += buffer->size;
	copy->size = buffer->size;
	return copy;
}

/* Even a core that matches in order may complete a small message before an earlier large one. */
static SCHED_NOINLINE void hold(struct sched_conn *conn, struct buffer *buffer)
{
	struct sched_core_peer *peer = sched_core_peer(conn);
	struct sched_core *core = sched_core_of(conn);

	if (!core->type->uses_tcp && !(buffer = set_aside(conn, buffer)))
		return;
	buffer->conn = conn;
	move_to(&core->held, buffer);
	/* Without a buffer posted, nothing more could arrive. */
	buffer->stand_in = buffer->direct || !core->type->uses_tcp ||
			   (sched_list_empty(&core->posted) && sched_list_empty(&core->idle) &&
			    add_buffer(core));
	if (++peer->held > MAX_HELD || buffer->packet->envelope.sequence < peer->received)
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
			    buffer->packet->envelope.sequence != peer->received)
				continue;
			peer->held--;
			deliver(conn, buffer);
		}
	} while (peer->held && peer->received != before);
}

static void arrived(struct sched_core *core, struct sched_core_op *op, size_t len, int err)
{
	struct buffer *buffer = container_of(op, struct buffer, op);
	struct packet *packet = buffer->packet;
	struct sched_conn *conn = NULL;

	len -= MIN(len, core->prefix);
	if (!err && len >= offsetof(struct packet, hello.flags) && !packet->envelope.to.key) {
		if (len < offsetof(struct packet, hello) + sizeof(packet->hello))
			packet->hello.token.key = 0;
		sched_core_hear_hello(core, &packet->hello);
	} else if (!err && len >= SCHED_CORE_HEAD && len <= SCHED_CORE_HEAD + buffer->room) {
		conn = sched_links_by_token(core->link.links, packet->envelope.to);
	}
	if (!conn || conn->state == SCHED_CONN_DOWN) {
		move_to(&core->idle, buffer);
		return;
	}

	conn->heard = true;
	buffer->size = len - SCHED_CORE_HEAD;
	if (packet->envelope.sequence != sched_core_peer(conn)->received) {
		hold(conn, buffer);
		return;
	}
	deliver(conn, buffer);
	if (sched_core_peer(conn)->held)
		deliver_held(conn);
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
	} else if (!(buffer = new_buffer(core, NULL, 0))) {
		sched_conn_fail(conn, FI_ENOMEM, "there was no memory to keep its frames in order");
	} else {
		buffer->direct = true;
		buffer->size = size;
		buffer->packet->envelope.sequence = sequence;
		buffer->packet->frame = *frame;
		hold(conn, buffer);
	}
}

void sched_core_suspect(struct sched_conn *conn)
{
	struct sched_core_peer *peer = sched_core_peer(conn);

	if (sched_core_of(conn)->type->uses_tcp && peer->carries_frames && !peer->has_own_buffer)
		peer->has_own_buffer = add_buffer(sched_core_of(conn));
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
		if (fi_recv(core->ep, (char *)buffer->packet - core->prefix,
			    core->prefix + SCHED_CORE_HEAD + buffer->room, buffer->desc,
			    FI_ADDR_UNSPEC, &buffer->op))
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
