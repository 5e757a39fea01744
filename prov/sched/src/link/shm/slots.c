#include "link/shm/slots.h"

#include "link/shm/ring.h"

#define OUT_OF_REACH UINT64_MAX

void sched_slots_init(struct sched_slots *slots, void *memory)
{
	*slots = (struct sched_slots){ .memory = memory };
}

int sched_slots_find_warm(const struct sched_slots *slots)
{
	int64_t best_turn = 0;
	int best = -1;

	for (unsigned int i = 0; i < SCHED_SLOTS; i++) {
		if (slots->slot[i].turn < best_turn) {
			best_turn = slots->slot[i].turn;
			best = (int)i;
		}
	}
	return best;
}

static bool is_read(const struct sched_slot *slot)
{
	return slot->until <= (slot->writer ? slot->writer->consumed : 0);
}

/* False if the reader has borrowed it. */
static bool withdraw(struct sched_slots *slots, unsigned int index)
{
	struct sched_slot *slot = &slots->slot[index];

	if (slot->writer && !sched_ticket_take(&slot->writer->ring->tickets[index], slot->until)) {
		slot->until = OUT_OF_REACH;
		return false;
	}
	*slot = (struct sched_slot){ .turn = slot->turn };
	return true;
}

/* The oldest, because writing a slot that is still in its last reader's cache is slower yet. */
int sched_slots_find_free(struct sched_slots *slots)
{
	int best;

	do {
		best = -1;
		for (unsigned int i = 0; i < SCHED_SLOTS; i++)
			if (is_read(&slots->slot[i]) &&
			    (best < 0 || slots->slot[i].turn < slots->slot[best].turn))
				best = (int)i;
	} while (best >= 0 && !withdraw(slots, best));
	return best;
}

void sched_slots_send(struct sched_slots *slots, unsigned int index, struct sched_writer *writer)
{
	slots->slot[index] = (struct sched_slot){ writer, writer->position + 1, ++slots->clock };
	/* The release of the frame's stamp publishes it. */
	atomic_store_explicit(&writer->ring->tickets[index].value, writer->position + 1,
			      memory_order_relaxed);
}

void sched_slots_return(struct sched_slots *slots, unsigned int index)
{
	slots->slot[index] = (struct sched_slot){ .turn = -++slots->clock };
}

void sched_slots_forget(struct sched_slots *slots, struct sched_writer *writer, bool reader_is_gone)
{
	for (unsigned int i = 0; i < SCHED_SLOTS; i++) {
		struct sched_slot *slot = &slots->slot[i];

		if (slot->writer == writer && !withdraw(slots, i))
			*slot = (struct sched_slot){ .until = reader_is_gone ? 0 : OUT_OF_REACH };
	}
}
