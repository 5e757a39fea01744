/* Both ends of rings in one thread, so that each test decides exactly who lags. */
#include <sys/param.h>

#include <criterion/criterion.h>
#include <rdma/fi_errno.h>

#include "link/shm/ring.h"
#include "prov/sched/test/random.h"

/* Enough readers to hold the whole pool, and one more. */
#define HOLDERS (SCHED_SLOTS / SCHED_RING_SLOTS)
#define PAIRS (HOLDERS + 1)

/* Of the shortest kind, in which even small payloads take a slot. */
#define SHORT_LANE 100

/* One direction between two endpoints. */
struct pair {
	struct sched_writer writer;
	struct sched_reader reader;
	uint32_t written, read;
};

static struct pair pairs[PAIRS];
static struct sched_slots slots;
/* The way back from each reader, which has a pool of its own. */
static struct pair backs[PAIRS];
static struct sched_slots back_slots[PAIRS];
static char source[3 * SCHED_SLOT_SIZE];
static uint64_t edition;

static void make_pool(struct sched_slots *pool)
{
	static alignas(4096) char memory[PAIRS + 1][3 << 20];
	static unsigned int used;

	cr_assert_leq(sched_lane_offset(SCHED_LANES), sizeof(*memory));
	sched_slots_init(pool, (struct sched_segment *)memory[used++]);
}

static void make_ring(struct pair *pair, struct sched_slots *pool, unsigned int lane)
{
	*pair = (struct pair){ .reader = sched_reader_of(pool->segment, lane) };
	sched_writer_init(&pair->writer, pool, lane);
}

static void make_pair(unsigned int i, unsigned int lane)
{
	make_ring(&pairs[i], &slots, lane);
	make_ring(&backs[i], &back_slots[i], 0);
	sched_ring_pair(&pairs[i].writer, &backs[i].reader);
	sched_ring_pair(&backs[i].writer, &pairs[i].reader);
}

static void make_rings(void)
{
	make_pool(&slots);
	for (unsigned int i = 0; i < PAIRS; i++) {
		make_pool(&back_slots[i]);
		make_pair(i, i);
	}
	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = (char)random_below(256);
}

TestSuite(ring, .init = make_rings, .timeout = 60);

static ssize_t put_from(struct pair *pair, size_t offset, size_t size)
{
	struct sched_buffer buffer = sched_buffer_of(source, sizeof(source));
	struct sched_frame frame = { .id = pair->written, .offset = offset, .data = size };
	ssize_t taken;

	buffer.edition = edition;
	taken = sched_writer_put(&pair->writer, &frame, &buffer, offset, size, true);
	pair->written += taken >= 0;
	return taken;
}

/* Each frame's payload comes from another place in the source. */
static ssize_t put(struct pair *pair, size_t size)
{
	return put_from(pair, random_below(SCHED_SLOT_SIZE), size);
}

/* Reads the next frame, which must be intact, if and only if there is one. */
static bool get(struct pair *pair)
{
	bool ready = sched_reader_ready(&pair->reader);
	struct sched_arrival got;

	if (ready != (pair->read != pair->written))
		cr_assert_fail("frame %u is %s", pair->read, ready ? "a phantom" : "lost");
	if (!ready)
		return false;
	if (!sched_reader_get(&pair->reader, &got) || got.frame.id != pair->read ||
	    (got.size != got.frame.data && (!got.size || got.size % SCHED_CUT)) ||
	    memcmp(got.payload, source + got.frame.offset, got.size))
		cr_assert_fail("frame %u is damaged", pair->read);
	sched_reader_release(&pair->reader, &got);
	pair->read++;
	return true;
}

static void drain(struct pair *pair)
{
	while (get(pair))
		;
}

static unsigned int fill(struct pair *pair, size_t size)
{
	unsigned int frames = 0;

	while (put(pair, size) >= 0)
		cr_assert_leq(++frames, SCHED_RING_CELLS);
	return frames;
}

static size_t random_size(void)
{
	static const unsigned int limits[] = { 20, 200, SCHED_RING_INLINE + 2,
					       2 * SCHED_SLOT_SIZE };

	return random_below(limits[random_below(4)]);
}

static unsigned int free_slots(void)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < SCHED_SLOTS; i++)
		count += !slots.slot[i].holds && !slots.slot[i].is_lent;
	return count;
}

Test(ring, frames_survive_any_interleaving)
{
	make_pair(2, 8);
	make_pair(3, SHORT_LANE);
	for (int i = 0; i < 40000; i++) {
		struct pair *pair = &(random_below(2) ? pairs : backs)[random_below(PAIRS)];
		size_t size = random_size();

		edition++;
		for (unsigned int to = random_below(4 * PAIRS); to < PAIRS; to++)
			put_from(&pairs[to], i, size);
		for (unsigned int n = random_below(8); n--;)
			put(pair, random_size());
		for (unsigned int n = random_below(7); n--;)
			get(pair);
	}
	for (unsigned int i = 0; i < PAIRS; i++) {
		drain(&pairs[i]);
		drain(&backs[i]);
		cr_assert_gt(pairs[i].writer.position, 10 * SCHED_RING_CELLS);
		sched_writer_close(&pairs[i].writer, false);
	}
	cr_assert_eq(free_slots(), SCHED_SLOTS);
}

Test(ring, the_largest_inline_frame_fits_at_every_cell)
{
	for (unsigned int cell = 0; cell < SCHED_RING_CELLS; cell++) {
		while (pairs->writer.position % SCHED_RING_CELLS != cell) {
			put(pairs, 0);
			drain(pairs);
		}
		cr_assert_eq(put(pairs, SCHED_RING_INLINE), SCHED_RING_INLINE);
		fill(pairs, 1000);
		drain(pairs);
	}
}

Test(ring, positions_pass_the_width_of_a_stamp)
{
	for (unsigned int bits = 31; bits <= 32; bits++) {
		struct pair *pair = &pairs[bits - 31];
		uint64_t start = (1ULL << bits) - 2 * SCHED_RING_CELLS;

		pair->writer.lane.ring->consumed = start;
		pair->writer.position = pair->writer.consumed = start;
		pair->reader.position = pair->reader.published = start;
		while (pair->reader.position < start + 4 * SCHED_RING_CELLS) {
			cr_assert_gt(fill(pair, 100), 0);
			drain(pair);
		}
	}
}

Test(ring, old_payload_never_passes_for_a_stamp)
{
	uint32_t forged[SCHED_RING_INLINE / sizeof(uint32_t)] = { 0 };
	struct sched_buffer buffer = sched_buffer_of(forged, sizeof(forged));

	for (unsigned int round = 0; round < 100; round++) {
		uint64_t next_lap = pairs->writer.position + SCHED_RING_CELLS;
		struct sched_arrival got;

		/* Each word is the stamp that its cell will have in the next lap. */
		for (size_t at = 0; at < sizeof(forged); at += sizeof(*forged))
			forged[at / sizeof(*forged)] =
				sched_ring_stamp(next_lap + (offsetof(struct sched_cell, payload) +
							     at) / sizeof(struct sched_cell));
		cr_assert_eq(sched_writer_put(&pairs->writer, &(struct sched_frame){ 0 }, &buffer,
					      0, sizeof(forged), false),
			     sizeof(forged));
		cr_assert(sched_reader_get(&pairs->reader, &got));
		sched_reader_release(&pairs->reader, &got);

		while (pairs->writer.position < next_lap + 100) {
			cr_assert_geq(put(pairs, random_below(round + 1)), 0);
			drain(pairs);
		}
	}
}

Test(ring, a_full_writer_hears_once_that_its_reader_moved)
{
	static const size_t sizes[] = { 0, 100, SCHED_RING_INLINE, SCHED_SLOT_SIZE };

	for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++) {
		cr_assert_gt(fill(pairs, sizes[i]), 0);
		cr_assert(!sched_writer_may_retry(&pairs->writer));
		drain(pairs);
		cr_assert(sched_writer_may_retry(&pairs->writer));
		cr_assert(!sched_writer_may_retry(&pairs->writer));
	}
}

Test(ring, a_stalled_reader_holds_only_its_share_of_the_slots)
{
	cr_assert_eq(fill(&pairs[0], SCHED_SLOT_SIZE), SCHED_RING_SLOTS);
	cr_assert_eq(put(&pairs[0], 8), 8, "a small frame needs no slot");
	for (unsigned int i = 0; i < 4 * SCHED_SLOTS; i++) {
		cr_assert_eq(put(&pairs[1], SCHED_SLOT_SIZE), SCHED_SLOT_SIZE);
		drain(&pairs[1]);
	}
	drain(&pairs[0]);
}

static struct pair *empty_the_pool(void)
{
	for (unsigned int i = 0; i < SCHED_SLOTS; i++)
		cr_assert_eq(put(&pairs[i % HOLDERS], SCHED_SLOT_SIZE), SCHED_SLOT_SIZE);
	cr_assert_eq(free_slots(), 0);
	return &pairs[HOLDERS];
}

Test(ring, an_empty_pool_does_not_stop_another_writer)
{
	struct pair *late = empty_the_pool();

	for (int i = 0; i < 100; i++) {
		cr_assert_eq(put(late, SCHED_SLOT_SIZE), late->writer.lane.inline_size);
		drain(late);
	}
	for (unsigned int i = 0; i < HOLDERS; i++)
		drain(&pairs[i]);
}

Test(ring, slots_come_back_from_an_idle_writer)
{
	struct pair *late = empty_the_pool();

	get(&pairs[0]);
	cr_assert_eq(put(late, SCHED_SLOT_SIZE), SCHED_SLOT_SIZE);
	drain(&pairs[0]);
	drain(late);
}

Test(ring, slots_come_back_from_a_reader_that_is_gone)
{
	struct pair *late = empty_the_pool();

	sched_writer_close(&pairs[0].writer, true);
	cr_assert_eq(fill(late, SCHED_SLOT_SIZE), SCHED_RING_SLOTS);
	for (unsigned int i = 1; i < PAIRS; i++)
		drain(&pairs[i]);
}

/* Sends a full slot, and returns where it is. */
static const void *put_bulk(struct pair *pair)
{
	struct sched_arrival got;

	cr_assert_eq(put(pair, SCHED_SLOT_SIZE), SCHED_SLOT_SIZE);
	cr_assert(sched_reader_get(&pair->reader, &got));
	return got.payload;
}

Test(ring, an_exchange_stays_in_the_slot_that_was_read_last)
{
	const void *slot = put_bulk(pairs);

	for (int i = 0; i < 10; i++) {
		drain(pairs);
		cr_assert_eq(put_bulk(backs), slot);
		drain(backs);
		cr_assert_eq(put_bulk(pairs), slot);
	}
}

Test(ring, a_slot_that_its_owner_has_used_again_is_not_borrowed)
{
	const void *slot = put_bulk(pairs);

	drain(pairs);
	for (unsigned int i = 1; i < PAIRS; i++)
		cr_assert_eq(fill(&pairs[i], SCHED_SLOT_SIZE), SCHED_RING_SLOTS);
	cr_assert_neq(put_bulk(backs), slot);
	for (unsigned int i = 1; i < PAIRS; i++)
		drain(&pairs[i]);
}

Test(ring, a_borrowed_slot_is_not_used_again_until_it_is_back)
{
	const void *slot = put_bulk(pairs);

	drain(pairs);
	cr_assert_eq(put_bulk(backs), slot);
	for (unsigned int i = 0; i < 4 * SCHED_SLOTS; i++) {
		cr_assert_neq(put_bulk(&pairs[1]), slot);
		drain(&pairs[1]);
	}
	drain(backs);
}

Test(ring, a_borrower_that_may_still_write_keeps_its_slot)
{
	for (unsigned int gone = 0; gone < 2; gone++) {
		put_bulk(&pairs[gone]);
		drain(&pairs[gone]);
		put_bulk(&backs[gone]);
		sched_writer_close(&pairs[gone].writer, gone);
		cr_assert_eq(free_slots(), SCHED_SLOTS - 1);
	}
}

Test(ring, a_frame_in_another_peers_slot_is_refused)
{
	const char *slot = put_bulk(&pairs[1]);
	uint32_t place = SCHED_READERS_SLOT + (slot - slots.segment->slots[0]) / SCHED_SLOT_SIZE;

	put(backs, 0);
	backs->writer.lane.ring->cells[0].extent = 64 | place << SCHED_EXTENT_BITS;
	cr_assert(!sched_reader_get(&backs->reader, &(struct sched_arrival){ 0 }));
}

Test(ring, the_same_bytes_are_written_once_and_not_lent)
{
	const void *first = NULL;
	struct sched_arrival got;

	edition = 1;
	for (unsigned int i = 0; i < PAIRS; i++) {
		cr_assert_eq(put_from(&pairs[i], 0, SCHED_SLOT_SIZE), SCHED_SLOT_SIZE);
		cr_assert(sched_reader_get(&pairs[i].reader, &got));
		first = i ? first : got.payload;
		cr_assert_eq(got.payload, first);
	}
	cr_assert_eq(free_slots(), SCHED_SLOTS - 1);
	drain(pairs);
	cr_assert_neq(put_bulk(backs), first);
	for (unsigned int i = 1; i < PAIRS; i++)
		drain(&pairs[i]);

	edition++;
	source[0]++;
	put_from(pairs, 0, SCHED_SLOT_SIZE);
	drain(pairs);
}

Test(ring, small_payloads_of_short_lanes_share_a_slot)
{
	for (unsigned int i = 0; i < PAIRS; i++) {
		make_pair(i, SHORT_LANE + i);
		cr_assert_eq(fill(&pairs[i], 1000), SCHED_RING_SLOTS);
	}
	cr_assert_eq(free_slots(), SCHED_SLOTS - 1);
	for (unsigned int i = 0; i < PAIRS; i++)
		drain(&pairs[i]);
}

Test(ring, a_payload_past_the_end_of_its_slot_is_refused)
{
	put_bulk(pairs);
	pairs->writer.lane.ring->cells[0].in_slot.offset = 1;
	cr_assert(!sched_reader_get(&pairs->reader, &(struct sched_arrival){ 0 }));
}

Test(ring, the_lanes_of_a_large_host_take_little_memory)
{
	cr_assert_leq(sched_lane_offset(320), 3 << 19);
}

static void count_caller(void *counts, unsigned int lane)
{
	((unsigned int *)counts)[lane]++;
}

/* The first caller stops after its first step, and the second has the same word. */
Test(ring, a_caller_that_stops_halfway_hides_no_other)
{
	struct sched_inbox *inbox = &slots.segment->inbox;
	static unsigned int counts[SCHED_LANES];

	inbox->callers[SCHED_LANES / 64 - 1] = 1;
	inbox->is_asleep = true;
	cr_assert(sched_inbox_post(inbox, SCHED_LANES - 1) && sched_inbox_post(inbox, 3));
	cr_assert(sched_inbox_has_news(inbox));
	sched_inbox_take(inbox, count_caller, counts);
	cr_assert(counts[SCHED_LANES - 1] == 1 && counts[3] == 1 && !counts[4]);
	cr_assert(!sched_inbox_has_news(inbox));
}
