/* The card's work, done as late as it may be: when the CQ is read. */
#include <time.h>

#include "strict.h"

#define DELAY_ONE_IN 8

/* False if the operation is an RMA whose local region has been closed, which is legal. */
static bool has_regions(const struct endpoint *ep, const struct op *op)
{
	for (size_t i = 0; i < op->count; i++) {
		if (op->desc[i] && !strict_region(ep->domain, op->desc[i])) {
			REQUIRE(op->entry.flags & FI_RMA,
				"a region stays open while a message uses it");
			return false;
		}
	}
	return true;
}

static bool needs_recv(uint64_t flags)
{
	return flags & FI_MSG || strict.mode & FI_RX_CQ_DATA;
}

/* Copies between the operation's buffers and a slot.  Returns 0 or a positive error. */
static int copy(struct port *port, struct slot *slot, const struct op *op, size_t len)
{
	bool is_send = op->entry.flags & FI_SEND;
	char *bytes = slot->bytes;

	/* Only cxi has such messages, and it has one iovec. */
	if (slot->len > SLOT_SIZE)
		return strict_port_spill(port, slot, op->iov[0].iov_base, len, is_send);
	for (size_t i = 0; i < op->count; i++) {
		size_t part = MIN(len, op->iov[i].iov_len);
		void *buf = op->iov[i].iov_base;

		if (part)
			memcpy(is_send ? bytes : buf, is_send ? buf : bytes, part);
		bytes += part;
		len -= part;
	}
	return 0;
}

/* Sends a message, or a write with CQ data. */
static int deliver(struct port *port, const struct op *op)
{
	uint64_t taken = port->taken, bit;
	struct slot *slot;
	int err;

	/* No receive is reserved, since a killed sender would keep it.  Losers of a race wait in
	 * slots. */
	if (needs_recv(op->entry.flags) &&
	    (uint64_t)__builtin_popcountll(port->ready) >= port->posted)
		return FI_EAGAIN;
	do {
		bit = ~taken & (taken + 1);
		if (!bit)
			return FI_EAGAIN;
	} while (!atomic_compare_exchange_weak(&port->taken, &taken, taken | bit));
	slot = &port->slots[__builtin_ctzll(bit)];
	slot->flags = (op->entry.flags & FI_MSG ? FI_MSG | FI_RECV : FI_RMA | FI_REMOTE_WRITE) |
		      (op->has_data ? FI_REMOTE_CQ_DATA : 0);
	slot->data = op->entry.data;
	slot->len = op->len;
	err = op->entry.flags & FI_MSG ? copy(port, slot, op, op->len) :
					 strict_port_access(port, op);
	if (err) {
		port->taken &= ~bit;
		return err;
	}
	slot->ticket = port->tickets++;
	port->ready |= bit;
	return 0;
}

/* Returns 0 or a positive error, FI_EAGAIN if the peer is not ready.  The caller wakes the peer. */
int strict_transmit(struct endpoint *ep, struct op *op)
{
	struct peer *peer = op->peer;

	if (!has_regions(ep, op))
		return FI_ECANCELED;
	if (!peer->is_dead && peer->checked_in != ep->pass)
		peer->is_dead = !peer->port || !strict_port_is_alive(peer->port);
	peer->checked_in = ep->pass;
	if (peer->is_dead || peer->port->closed)
		return FI_EHOSTUNREACH;
	if (op->entry.flags & FI_RMA && strict.target_needs_av) {
		for (size_t i = 0; i < MAX_PEERS && !peer->knows_us; i++)
			peer->knows_us = peer->port->known[i] == ep->port->id;
		REQUIRE(peer->knows_us, "the target of an RMA has the initiator in its AV");
	}
	return op->entry.flags & FI_MSG || op->has_data ? deliver(peer->port, op) :
							  strict_port_access(peer->port, op);
}

static bool is_slow_read(struct op *op)
{
	struct timespec now;
	int64_t now_ms;

	if (!strict.read_ms || !(op->entry.flags & FI_READ))
		return false;
	clock_gettime(CLOCK_MONOTONIC, &now);
	now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
	if (!op->due_ms)
		op->due_ms = now_ms + strict.read_ms;
	return now_ms < op->due_ms;
}

static void progress_sends(struct endpoint *ep)
{
	/* A peer woken for each message of a run would take the processor each time. */
	struct port *to_wake = NULL;

	for (struct op *op = TAILQ_FIRST(&ep->sends), *next; op; op = next) {
		bool is_message = op->entry.flags & FI_MSG;

		next = TAILQ_NEXT(op, link);
		/* Later operations overtake this one, where no order was promised. */
		if (!strict.order && !op->was_delayed && rand_r(&ep->seed) % DELAY_ONE_IN == 0) {
			op->was_delayed = true;
			continue;
		}
		op->err = (is_message ? op->peer->stalled_in == ep->pass : is_slow_read(op)) ?
				  FI_EAGAIN :
				  strict_transmit(ep, op);
		if (op->err == FI_EAGAIN) {
			op->has_stalled = op->was_delayed = true;
			if (is_message)
				op->peer->stalled_in = ep->pass;
			continue;
		}
		if (!op->err && (is_message || op->has_data) && to_wake != op->peer->port) {
			strict_port_wake(to_wake);
			to_wake = op->peer->port;
		}
		op->peer->queued--;
		op->peer = NULL;
		if (op->is_silent) {
			strict_retire(ep, &ep->sends, op);
			continue;
		}
		TAILQ_REMOVE(&ep->sends, op, link);
		TAILQ_INSERT_TAIL(&ep->done, op, link);
	}
	strict_port_wake(to_wake);
}

/* The oldest arrival that can be completed now, or NULL. */
struct slot *strict_next_arrival(struct endpoint *ep)
{
	struct slot *oldest = NULL;

	for (uint64_t ready = ep->port->ready; ready; ready &= ready - 1) {
		struct slot *slot = &ep->port->slots[__builtin_ctzll(ready)];

		if ((!needs_recv(slot->flags) || !TAILQ_EMPTY(&ep->recvs)) &&
		    (!oldest || slot->ticket < oldest->ticket))
			oldest = slot;
	}
	return oldest;
}

static void receive(struct endpoint *ep, struct slot *slot)
{
	uint64_t bit = 1ULL << (slot - ep->port->slots);
	struct op *op =
		needs_recv(slot->flags) ? TAILQ_FIRST(&ep->recvs) : strict_alloc(sizeof(*op));

	if (needs_recv(slot->flags)) {
		TAILQ_REMOVE(&ep->recvs, op, link);
		ep->port->posted--;
	}
	op->entry.len = slot->len;
	if (slot->flags & FI_MSG && has_regions(ep, op)) {
		size_t len = MIN(slot->len, op->len);

		op->err = copy(ep->port, slot, op, len);
		op->overflow = slot->len - len;
		op->entry.len = strict.prefix + len;
		if (op->overflow)
			op->err = FI_ETRUNC;
	}
	op->entry.flags = slot->flags;
	op->entry.data = slot->data;
	TAILQ_INSERT_TAIL(&ep->done, op, link);
	ep->port->ready &= ~bit;
	ep->port->taken &= ~bit;
}

void strict_progress(struct endpoint *ep)
{
	struct slot *slot;

	ep->pass++;
	progress_sends(ep);
	for (int i = 0; i < SLOTS && (slot = strict_next_arrival(ep)); i++)
		receive(ep, slot);
}
