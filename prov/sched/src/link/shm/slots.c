#include "link/shm/slots.h"

#include <string.h>
#include <sys/param.h>

void sched_slots_init(struct sched_slots *slots, struct sched_segment *segment)
{
	*slots = (struct sched_slots){ .segment = segment, .shared = -1 };
	sched_list_init(&slots->holders);
}

/* False if the reader has borrowed it. */
static bool withdraw(struct sched_slots *slots, unsigned int index)
{
	struct sched_slot *slot = &slots->slot[index];

	if (slot->offered_to && !slot->is_lent)
		slot->is_lent = !sched_ticket_take(&slots->segment->tickets[index], slot->ticket);
	if (slot->is_lent)
		return false;
	slot->offered_to = NULL;
	slot->ticket = 0;
	return true;
}

int sched_slots_find_copy(struct sched_slots *slots, const struct sched_source *source)
{
	for (unsigned int i = 0; source->edition && i < SCHED_SLOTS; i++) {
		const struct sched_source *had = &slots->slot[i].source;

		if (had->edition == source->edition && !memcmp(had, source, sizeof(*had)) &&
		    withdraw(slots, i))
			return (int)i;
	}
	return -1;
}

int sched_slots_append(struct sched_slots *slots, const struct sched_source *source)
{
	struct sched_slot *slot = &slots->slot[MAX(slots->shared, 0)];
	size_t offset = roundup(slot->offset + slot->source.size, SCHED_APART);

	if (slots->shared < 0 || offset + source->size > SCHED_SLOT_SIZE)
		return -1;
	slot->source = *source;
	slot->offset = (uint32_t)offset;
	return slots->shared;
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

/* The oldest, because writing a slot that is still in its last reader's cache is slower yet. */
int sched_slots_find_free(struct sched_slots *slots)
{
	int best;

	do {
		best = -1;
		for (unsigned int i = 0; i < SCHED_SLOTS; i++)
			if (!slots->slot[i].holds && !slots->slot[i].is_lent &&
			    (best < 0 || slots->slot[i].turn < slots->slot[best].turn))
				best = (int)i;
	} while (best >= 0 && !withdraw(slots, best));
	return best;
}

void sched_slots_begin(struct sched_slots *slots, unsigned int index,
		       const struct sched_source *source, const struct sched_writer *writer)
{
	struct sched_slot *slot = &slots->slot[index];

	slot->turn = ++slots->clock;
	slot->source = *source;
	slot->offset = 0;
	slot->offered_to = writer;
	slot->ticket = writer ? (uint64_t)slot->turn : 0;
	/* The release of the frame's stamp publishes it. */
	atomic_store_explicit(&slots->segment->tickets[index].value, slot->ticket,
			      memory_order_relaxed);
	if (!writer)
		slots->shared = (int)index;
	else if (slots->shared == (int)index)
		slots->shared = -1;
}

/* The frame that lent it is read, though its writer may not know yet, and so still hold it. */
void sched_slots_return(struct sched_slots *slots, unsigned int index)
{
	struct sched_slot *slot = &slots->slot[index];

	*slot = (struct sched_slot){ .holds = slot->holds, .turn = -++slots->clock };
}

void sched_slots_forget(struct sched_slots *slots, const struct sched_writer *writer,
			bool reader_is_gone)
{
	for (unsigned int i = 0; i < SCHED_SLOTS; i++) {
		struct sched_slot *slot = &slots->slot[i];

		if (slot->offered_to == writer && !withdraw(slots, i))
			*slot = (struct sched_slot){ .holds = slot->holds,
						     .is_lent = !reader_is_gone };
	}
}
