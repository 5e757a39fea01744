#include "link/shm/segment.h"

#include <sys/param.h>

/* With the slots, the lanes of 320 peers take 1.5 MiB. */
static const struct tier {
	unsigned int lanes;
	uint32_t cells;
	uint32_t inline_size;
} tiers[] = {
	{ 4, SCHED_RING_CELLS, SCHED_RING_INLINE },
	{ 4, 128, 2048 },
	{ 24, 32, 512 },
	{ SCHED_LANES, 8, 128 },
};

static size_t lane_size(const struct tier *tier)
{
	return sizeof(struct sched_ring) + tier->cells * sizeof(struct sched_cell) +
	       tier->inline_size;
}

static const struct tier *find_lane(unsigned int number, size_t *offset)
{
	const struct tier *tier = tiers;

	for (*offset = sizeof(struct sched_segment); number >= tier->lanes; tier++) {
		*offset += tier->lanes * lane_size(tier);
		number -= tier->lanes;
	}
	*offset += number * lane_size(tier);
	return tier;
}

size_t sched_lane_offset(unsigned int number)
{
	size_t offset;

	find_lane(number, &offset);
	return offset;
}

struct sched_lane sched_lane_of(struct sched_segment *segment, unsigned int number)
{
	size_t offset;
	const struct tier *tier = find_lane(number, &offset);

	return (struct sched_lane){ (void *)((char *)segment + offset), tier->cells,
				    tier->inline_size };
}

/* Each caller takes every step itself, since one that came before may have stopped halfway. */
bool sched_inbox_post(struct sched_inbox *inbox, unsigned int lane)
{
	atomic_fetch_or(&inbox->callers[lane / 64], 1ULL << lane % 64);
	atomic_fetch_or(&inbox->news, 1ULL << lane / 64);
	return atomic_load(&inbox->is_asleep);
}

SCHED_NOINLINE void sched_inbox_take(struct sched_inbox *inbox,
				     void (*hear)(void *arg, unsigned int lane), void *arg)
{
	for (uint64_t words = atomic_exchange(&inbox->news, 0); words; words &= words - 1) {
		unsigned int word = __builtin_ctzll(words) % (SCHED_LANES / 64);

		for (uint64_t bits = atomic_exchange(&inbox->callers[word], 0); bits;
		     bits &= bits - 1)
			hear(arg, word * 64 + __builtin_ctzll(bits));
	}
}
