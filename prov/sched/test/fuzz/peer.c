/*
 * The peers.  Each first makes what a correct peer might say, looking into the endpoint
 * for what such a peer would know.  The script may then corrupt any byte of it.
 */
#include "fuzz.h"
#include "reduce/reduce.h"

#define IDS 4

static struct actor {
	uint32_t key;
	struct {
		uint64_t len, sent;
	} messages[IDS];
} actors[ROLES];

/* From the last PULL for each id. */
static uint64_t tickets[IDS];

/* The local peer's end of the ring that the endpoint writes. */
static struct {
	struct sched_reader reader;
	uint32_t generation;
	bool has_lied;
} outbound;

struct head {
	struct sched_envelope envelope;
	union {
		struct sched_frame frame;
		struct sched_hello hello;
	};
};

void peers_reset(void)
{
	memset(actors, 0, sizeof(actors));
	memset(tickets, 0, sizeof(tickets));
	memset(&outbound, 0, sizeof(outbound));
}

static void poll_link(enum sched_link_role role)
{
	struct sched_link *link = endpoint.links.link[role];

	link->ops->poll(link);
}

static struct sched_hello make_hello(enum role role, bool is_wildcard)
{
	struct sched_hello hello = { .magic = SCHED_WIRE_MAGIC,
				     .version = SCHED_WIRE_VERSION,
				     .flags = SCHED_HELLO_DIRECT,
				     .token.key = actors[role].key + 1 };
	struct sched_address name = address_of(role);

	if (is_wildcard)
		name = sched_address_wildcard(&name);
	memcpy(hello.name, name.bytes, sizeof(hello.name));
	return hello;
}

static void send_packet(struct head *head, size_t head_size, const char *payload, size_t size)
{
	mock_core_deliver((struct iovec[]){ { head, head_size }, { (void *)payload, size } }, 0);
	poll_link(SCHED_NETWORK_LINK);
}

/* In a lane of any length. */
static void offer_memory(struct script *script, bool with_memory)
{
	static const uint32_t lanes[] = { 0, 0, 0, 4, 8, 32, SCHED_LANES - 1, SCHED_LANES };
	uint8_t choice = take_byte(script);
	struct sched_segment_offer offer = { .lane = lanes[choice % LENGTH(lanes)],
					     .keeps_socket = !(choice & 8) };

	mock_socket_say(0, &offer, sizeof(offer), with_memory);
}

void peer_meet(struct script *script, enum role role)
{
	struct head head = { .hello = make_hello(role, false) };

	if (role < LOCAL) {
		send_packet(&head, sizeof(head), NULL, 0);
	} else if (role == LOCAL) {
		mock_socket_call();
		mock_socket_say(0, &head.hello, sizeof(head.hello), false);
		offer_memory(script, true);
	}
}

void peer_hello(struct script *script, enum role role)
{
	uint8_t choice = take_byte(script);
	size_t size = sizeof(struct sched_hello);
	struct head head = { 0 };

	/* A new key is a new endpoint at the same address. */
	actors[role].key += choice & 1;
	head.hello = make_hello(role, choice >= 192 && choice < 224);
	if (choice & 2)
		head.hello.echo = peers[role]->conn.token;
	if (choice & 4)
		corrupt(script, &head.hello, size);
	if (choice >= 224)
		size = take_byte(script) % size;

	if (role < LOCAL || choice & 8) {
		send_packet(&head, sizeof(head.envelope) + size, NULL, 0);
		return;
	}
	if (choice & 16)
		mock_socket_call();
	mock_socket_say(0, &head.hello, size, choice & 32);
}

void peer_signal(struct script *script, enum role role)
{
	uint8_t signal = take_byte(script);

	if (signal < 96)
		mock_socket_say(role, &(uint8_t){ signal % 16 }, 1, false);
	else if (signal < 128)
		offer_memory(script, signal % 4);
	else if (signal < 192)
		mock_socket_say(role, NULL, 0, false);
	else
		mock_core_deliver((struct iovec[2]){ 0 }, FI_ETRUNC);
}

/* Whatever the frame has become, its payload is right for it, and `data` repeats its flags. */
static const char *payload_for(struct sched_frame *frame)
{
	frame->data = frame->flags;
	return payload_at(frame->type == SCHED_FRAME_DATA ? frame->offset : 0);
}

enum twist {
	CORRUPT_HEADER = 1,
	CORRUPT_FRAMING,
	DELAY,
	CUT_SHORT,
	WRONG_SLOT
};

static struct sched_ring *outbound_ring(void);

/* Borrows a slot of the endpoint's, whether or not its frame has been read. */
static void seize_slot(const struct sched_writer *writer, unsigned int index, const char *payload,
		       size_t size)
{
	writer->slots->segment->tickets[index].value = 0;
	memcpy(writer->slots->segment->slots[index], payload, MIN(size, SCHED_SLOT_SIZE));
	outbound_ring();
	outbound.has_lied = true;
}

static void post_in_inbox(const struct sched_shm_peer *peer)
{
	sched_inbox_post(&peer->shm->segment->inbox, peer->lane);
}

static void send_in_ring(struct script *script, struct sched_frame *frame, size_t size,
			 enum twist twist)
{
	const struct sched_shm_peer *peer = sched_shm_peer(&peers[LOCAL]->conn);
	const struct sched_reader *reader = &peer->reader;
	struct sched_cell *cell = sched_lane_cell(&reader->lane, reader->position);
	uint32_t slot = size > reader->lane.inline_size ? reader->position % SCHED_SLOTS + 1 : 0;
	uint32_t extent = (uint32_t)size | slot << SCHED_EXTENT_BITS, offset = 0;
	const char *payload = payload_for(frame);

	if (twist == CORRUPT_FRAMING) {
		corrupt(script, &extent, sizeof(extent));
		corrupt(script, &offset, sizeof(offset));
	}
	if (twist >= WRONG_SLOT)
		extent = (uint32_t)size | (uint32_t)take_byte(script) << SCHED_EXTENT_BITS;
	slot = extent >> SCHED_EXTENT_BITS;
	size = extent & ((1U << SCHED_EXTENT_BITS) - 1);
	cell->in_slot = (struct sched_in_slot){ 0, slot <= SCHED_SLOTS ? offset : 0 };
	if (!slot)
		memcpy((char *)cell + offsetof(struct sched_cell, payload), payload,
		       MIN(size, reader->lane.inline_size));
	else if (slot <= SCHED_SLOTS && offset + size <= SCHED_SLOT_SIZE)
		memcpy(reader->segment->slots[slot - 1] + offset, payload, size);
	else if (slot >= SCHED_READERS_SLOT && slot < SCHED_PLACES &&
		 reader->back->slots->slot[slot - SCHED_READERS_SLOT].offered_to == reader->back)
		seize_slot(reader->back, slot - SCHED_READERS_SLOT, payload, size);
	cell->frame = *frame;
	cell->extent = extent;
	cell->stamp = sched_ring_stamp(reader->position);
	post_in_inbox(peer);
	if (twist != DELAY)
		poll_link(SCHED_LOCAL_LINK);
}

static void send_on_core(struct script *script, enum role role, const struct sched_frame *frame,
			 size_t size, enum twist twist)
{
	const struct sched_conn *conn = &peers[role]->conn;
	struct head head = { .envelope = { conn->token, sched_core_peer(conn)->received },
			     .frame = *frame };
	const char *payload = payload_for(&head.frame);

	if (twist == CORRUPT_FRAMING)
		corrupt(script, &head.envelope, sizeof(head.envelope));
	if (twist == DELAY)
		head.envelope.sequence += sched_core_peer(conn)->held + 1;
	if (frame->type == SCHED_FRAME_DATA && frame->flags & SCHED_DIRECT) {
		mock_core_deliver_piece(
			role, frame->tag,
			(struct iovec[]){ { &head, SCHED_CORE_HEAD }, { (void *)payload, size } },
			twist == CUT_SHORT);
		if (twist != WRONG_SLOT)
			poll_link(SCHED_NETWORK_LINK);
	} else if (twist == CUT_SHORT) {
		send_packet(&head, take_byte(script) % SCHED_CORE_HEAD, NULL, 0);
	} else {
		send_packet(&head, SCHED_CORE_HEAD, payload, size);
	}
}

/* Returns the size of the payload, which a link may limit. */
static size_t send_frame(struct script *script, enum role role, struct sched_frame frame,
			 size_t size)
{
	const struct sched_conn *conn = &peers[role]->conn;
	uint8_t choice = take_byte(script);
	enum twist twist = choice < 128 ? 0 : choice % 8;
	bool in_ring = sched_shm_peer(conn) && sched_shm_peer(conn)->is_read && !(choice & 8);

	/* The endpoint writes this connection's ring itself. */
	if (role == SELF)
		return 0;
	size = MIN(size, in_ring ? SCHED_SLOT_SIZE : SCHED_MAX_PAYLOAD);
	spend(size);
	frame.credit = choice & 16 ? (uint32_t)peers[role]->spent : 0;
	if (twist == CORRUPT_HEADER)
		corrupt(script, &frame, offsetof(struct sched_frame, data));
	if (in_ring && role == LOCAL)
		send_in_ring(script, &frame, size, twist);
	else
		send_on_core(script, role, &frame, size, twist);
	return size;
}

void peer_message(struct script *script, enum role role)
{
	struct sched_frame frame = { .type = SCHED_FRAME_MSG, .flags = take_byte(script) };
	uint8_t choice = take_byte(script);
	size_t size = frame.len = take_size(script);

	frame.id = choice % IDS;
	frame.tag = choice >= 192;
	if (frame.flags & SCHED_REDUCES) {
		frame.datatype = take_byte(script) % (SCHED_REDUCE_DATATYPES + 1);
		frame.op = choice / 8 % (SCHED_REDUCE_OPS + 1);
		if (!(frame.flags & SCHED_WHOLE))
			frame.len -= frame.len % SCHED_MAX_ELEMENT;
	} else {
		frame.placeable = choice & 8;
	}
	if (choice & 4)
		size = take_size(script) / SCHED_CUT * SCHED_CUT;
	actors[role].messages[frame.id].len = frame.len;
	actors[role].messages[frame.id].sent =
		send_frame(script, role, frame, MIN(size, frame.len));
}

void peer_data(struct script *script, enum role role)
{
	uint8_t choice = take_byte(script);
	uint64_t *sent = &actors[role].messages[choice % IDS].sent;
	size_t size = actors[role].messages[choice % IDS].len - *sent;
	struct sched_frame frame = { .type = SCHED_FRAME_DATA,
				     .flags = choice & 4 ? SCHED_ON_CREDIT : 0,
				     .id = choice % IDS,
				     .offset = *sent };

	if (tickets[frame.id] && choice < 224) {
		frame.flags = SCHED_DIRECT;
		frame.tag = tickets[frame.id];
		size = MIN(size, endpoint.links.link[SCHED_NETWORK_LINK]->limits.direct_piece);
	} else if (choice & 32) {
		size = take_size(script);
	} else if (choice & 8) {
		size_t part = take_size(script) / SCHED_CUT * SCHED_CUT;

		size = MIN(size, part);
	}
	size = send_frame(script, role, frame, size);
	/* Otherwise it comes again, as after a rewind. */
	if (!(choice & 16))
		*sent += size;
}

void peer_control(struct script *script, enum role role)
{
	static const uint8_t types[] = {
		SCHED_FRAME_PULL,  SCHED_FRAME_DONE,   SCHED_FRAME_ABORT, SCHED_FRAME_PULL,
		SCHED_FRAME_PROBE, SCHED_FRAME_CREDIT, SCHED_FRAME_DONE,  SCHED_FRAME_BYE,
	};
	uint8_t choice = take_byte(script);
	struct sched_frame frame = { .type = types[choice / IDS % LENGTH(types)],
				     .flags = choice & SCHED_FAILED,
				     .id = choice % IDS };

	if (frame.type != SCHED_FRAME_ABORT)
		frame.id = peers[role]->next_id - 1 - frame.id;
	if (choice & 64) {
		const struct sched_send *send = user_find_send(peers[role], frame.id);

		frame.flags |= SCHED_REWIND;
		frame.offset = (send ? send->lead : 0) + take_byte(script) / 4 * SCHED_CUT;
	} else if (choice & 32) {
		frame.flags |= SCHED_DIRECT;
		frame.piece = (uint32_t)take_size(script);
	}
	send_frame(script, role, frame, 0);
}

static void check_frame(const struct sched_frame *frame, const void *payload, size_t size)
{
	require(frame->type < SCHED_FRAME_TYPES);
	require(frame->type == SCHED_FRAME_DATA ||
		size <= (frame->type == SCHED_FRAME_MSG ? frame->len : 0));
	check_payload(frame, payload, size);
	if (frame->type == SCHED_FRAME_PULL)
		tickets[frame->id % IDS] = frame->tag;
}

void peer_hear_packet(const void *start, const void *payload, size_t size)
{
	struct head head;

	memcpy(&head, start, SCHED_CORE_HEAD);
	if (head.envelope.to.key)
		check_frame(&head.frame, payload, size);
}

static struct sched_ring *outbound_ring(void)
{
	const struct sched_peer *peer = peers[LOCAL];
	bool is_shared = peer->conn.state == SCHED_CONN_UP &&
			 peer->conn.tx == endpoint.links.link[SCHED_LOCAL_LINK];
	const struct sched_writer *writer = is_shared ? &sched_shm_peer(&peer->conn)->writer : NULL;

	if (writer && (!outbound.reader.lane.ring || outbound.generation != peer->generation)) {
		outbound.reader =
			(struct sched_reader){ writer->lane, .segment = writer->slots->segment };
		outbound.generation = peer->generation;
		outbound.has_lied = false;
	}
	return writer ? writer->lane.ring : NULL;
}

void peer_read_ring(struct script *script, enum role role)
{
	struct sched_arrival arrival;

	(void)script;
	if (!outbound_ring() || outbound.has_lied)
		return;
	for (int frames = 1 << 3 * role; frames-- && sched_reader_ready(&outbound.reader);) {
		require(sched_reader_get(&outbound.reader, &arrival));
		check_frame(&arrival.frame, arrival.payload, arrival.size);
		sched_reader_release(&outbound.reader, &arrival);
	}
}

void peer_lie_about_ring(struct script *script, enum role role)
{
	struct sched_ring *ring = outbound_ring();
	const struct sched_shm_peer *peer = sched_shm_peer(&peers[LOCAL]->conn);
	uint64_t consumed = outbound.reader.position;

	if (!ring)
		return;
	if (role == OTHER_REMOTE) {
		ring->reader_is_away = peer->reader.lane.ring->writer_is_asleep = true;
		peer->reader.segment->inbox.is_asleep = true;
	} else if (role == LOCAL) {
		corrupt(script, &peer->shm->segment->inbox, sizeof(struct sched_inbox));
	} else if (role == SELF) {
		peer->reader.lane.ring->signal = take_byte(script) % 16;
		mock_peer_is_gone = take_byte(script) & 1;
		post_in_inbox(peer);
	} else {
		corrupt(script, &consumed, sizeof(consumed));
		ring->consumed = consumed;
		outbound.has_lied = true;
	}
}
