/* The buffers that the core receives into, and the order of what arrives in them. */
#include "base/log.h"
#include "link/link.h"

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
	struct sched_link *link; /* while it is held */
	size_t size;
	bool stand_in; /* another was made while this one was held */
	bool in_place; /* it holds a frame's head only */
	/* So that the payload starts on a cache line. */
	alignas(SCHED_CACHE_LINE) char padding[SCHED_CACHE_LINE - offsetof(struct packet, payload)];
	struct packet packet;
};

static void move_to(struct sched_list *list, struct buffer *buffer)
{
	sched_list_remove(&buffer->op.entry);
	sched_list_append(list, &buffer->op.entry);
}

static void pass_up(struct sched_link *link, const struct sched_frame *frame, const void *payload,
		    size_t size)
{
	link->core.received++;
	if (!link->deaf)
		link->links->ops->frame(link, frame, payload, size);
}

static void deliver(struct sched_link *link, struct buffer *buffer)
{
	pass_up(link, &buffer->packet.frame, buffer->in_place ? NULL : buffer->packet.payload,
		buffer->size);
	move_to(&link->links->core.idle, buffer);
}

/* Cores match in order, but a small message may complete before an earlier large one. */
static SCHED_NOINLINE void hold(struct sched_link *link, struct buffer *buffer)
{
	struct sched_core *core = &link->links->core;

	buffer->link = link;
	move_to(&core->held, buffer);
	/* Without a buffer posted, nothing more could arrive. */
	buffer->stand_in =
		buffer->in_place || (sched_list_empty(&core->posted) &&
				     sched_list_empty(&core->idle) && !sched_core_add_buffer(core));
	if (++link->core.held > MAX_HELD || buffer->packet.envelope.sequence < link->core.received)
		sched_link_reject(link, "the core lost or repeated a frame");
}

/* Frames are held nearly in order, so one pass usually frees them all. */
static SCHED_NOINLINE void deliver_held(struct sched_link *link)
{
	uint64_t before;

	do {
		before = link->core.received;
		sched_list_for_each_safe (at, &link->links->core.held) {
			struct buffer *buffer = container_of(at, struct buffer, op.entry);

			if (buffer->link != link ||
			    buffer->packet.envelope.sequence != link->core.received)
				continue;
			link->core.held--;
			deliver(link, buffer);
		}
	} while (link->core.held && link->core.received != before);
}

static SCHED_COLD void hear_hello(struct sched_links *links, const struct sched_hello *hello)
{
	struct sched_link *link = sched_links_greeted(links, NULL, hello);

	if (!link)
		return;
	link->core.has_called = true;
	if (hello->version == SCHED_WIRE_VERSION) {
		sched_link_call(link);
	} else if (link->state < SCHED_LINK_DRAINING) {
		sched_core_use(link);
		sched_link_fail(link, FI_ENOPROTOOPT, "it speaks another version of the protocol");
	}
}

static void arrived(struct sched_links *links, struct sched_core_op *op, size_t len, int err)
{
	struct buffer *buffer = container_of(op, struct buffer, op);
	struct packet *packet = &buffer->packet;
	struct sched_link *link = NULL;

	if (!err && len >= offsetof(struct packet, hello.flags) && !packet->envelope.to.key) {
		if (len < offsetof(struct packet, hello) + sizeof(packet->hello))
			packet->hello.token.key = 0;
		hear_hello(links, &packet->hello);
	} else if (!err && len >= offsetof(struct packet, payload) && len <= sizeof(*packet)) {
		link = sched_links_by_token(links, packet->envelope.to);
	}
	if (!link || link->state == SCHED_LINK_DOWN) {
		move_to(&links->core.idle, buffer);
		return;
	}

	link->heard = true;
	buffer->size = len - offsetof(struct packet, payload);
	if (packet->envelope.sequence != link->core.received) {
		hold(link, buffer);
		return;
	}
	deliver(link, buffer);
	if (link->core.held)
		deliver_held(link);
}

int sched_core_add_buffer(struct sched_core *core)
{
	struct buffer *buffer = aligned_alloc(alignof(struct buffer), sizeof(*buffer));

	if (!buffer)
		return -FI_ENOMEM;
	buffer->op.complete = arrived;
	buffer->stand_in = buffer->in_place = false;
	sched_list_append(&core->idle, &buffer->op.entry);
	return 0;
}

void sched_core_arrived_in_place(struct sched_link *link, uint64_t sequence,
				 const struct sched_frame *frame, size_t size)
{
	struct sched_core *core = &link->links->core;
	struct buffer *buffer;

	link->heard = true;
	if (sequence == link->core.received) {
		pass_up(link, frame, NULL, size);
		if (link->core.held)
			deliver_held(link);
	} else if (sched_core_add_buffer(core)) {
		sched_link_fail(link, FI_ENOMEM, "there was no memory to keep its frames in order");
	} else {
		buffer = container_of(core->idle.prev, struct buffer, op.entry);
		buffer->in_place = true;
		buffer->size = size;
		buffer->packet.envelope.sequence = sequence;
		buffer->packet.frame = *frame;
		hold(link, buffer);
	}
}

void sched_core_suspect(struct sched_link *link)
{
	if (link->core.carries_frames && !link->core.has_own_buffer)
		link->core.has_own_buffer = !sched_core_add_buffer(&link->links->core);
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

void sched_core_drop_held(struct sched_link *link)
{
	sched_list_for_each_safe (at, &link->links->core.held) {
		struct buffer *buffer = container_of(at, struct buffer, op.entry);

		if (buffer->link == link)
			move_to(&link->links->core.idle, buffer);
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
