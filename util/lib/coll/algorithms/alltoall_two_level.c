/*
 * One message for each pair of hosts.  On each host, one rank is the agent for
 * another host: it collects all blocks for that host, swaps them with that
 * host's agent, and deals out what comes.  The ranks share this work evenly.
 *
 * Source:  none; it joins the leaders of two_level.c with a direct exchange.
 * Suits:   short blocks, on about as many hosts as each has ranks, or more.
 * Scratch: 3 n, or with fewer hosts three times the blocks of a pair of them; 2 n
 *          more in place, or unless each host's ranks are consecutive.
 * Cost:    three hops, and for H hosts H (H - 1) messages between them in all.
 */
#include "util/lib/coll/levels.h"

struct exchange {
	const struct coll_call *call;
	struct coll_call host;
	uint32_t home;
	struct fisched_place in, out; /* in the order of the hosts */
	struct fisched_place spare;
};

static struct fisched_place take_spare(struct exchange *x, uint64_t len)
{
	struct fisched_place place = x->spare;

	x->spare = coll_at(place, (int64_t)len);
	return place;
}

static uint32_t ranks_on(const struct exchange *x, uint32_t host)
{
	return x->call->layout->first[host + 1] - x->call->layout->first[host];
}

/* The rank on one host that deals with another. */
static uint32_t agent(const struct exchange *x, uint32_t on, uint32_t other)
{
	const struct fisched_layout *layout = x->call->layout;

	return layout->ranks[layout->first[on] + other % ranks_on(x, on)];
}

static struct fisched_place blocks_of(const struct exchange *x, struct fisched_place vector,
				      uint32_t host)
{
	return coll_at(vector, x->call->layout->first[host] * x->call->len);
}

/* This rank's part in moving bytes between two ranks, which may be the same. */
static void move(const struct exchange *x, uint32_t from, struct fisched_place src, uint32_t to,
		 struct fisched_place dst, uint64_t len)
{
	uint32_t me = x->call->group.me;

	if (from == me && to == me)
		coll_copy(x->call->b, dst, src, len);
	else if (from == me)
		coll_send(x->call->b, coll_peer(x->call, to), src, len);
	else if (to == me)
		coll_recv(x->call->b, coll_peer(x->call, from), dst, len);
}

/* A message has the blocks of one sender after another. */
static void send_to_host(struct exchange *x, uint32_t host)
{
	uint32_t me = x->call->group.me, ours = agent(x, x->home, host);
	uint64_t row = ranks_on(x, host) * x->call->len;
	struct fisched_place message;

	if (me != ours) {
		coll_send(x->call->b, coll_peer(x->call, ours), blocks_of(x, x->in, host), row);
		return;
	}
	message = take_spare(x, x->host.group.size * row);
	for (uint32_t i = 0; i < x->host.group.size; i++)
		move(x, coll_outer_member(&x->host.group, i), blocks_of(x, x->in, host), me,
		     coll_at(message, i * row), row);
	coll_send(x->call->b, coll_peer(x->call, agent(x, host, x->home)), message,
		  x->host.group.size * row);
}

static void receive_from_host(struct exchange *x, uint32_t host)
{
	uint32_t me = x->call->group.me, ours = agent(x, x->home, host);
	uint64_t len = x->call->len, column = ranks_on(x, host) * len;
	struct fisched_place message, columns;

	if (me != ours) {
		coll_recv(x->call->b, coll_peer(x->call, ours), blocks_of(x, x->out, host), column);
		return;
	}
	message = take_spare(x, x->host.group.size * column);
	columns = take_spare(x, x->host.group.size * column);
	coll_recv(x->call->b, coll_peer(x->call, agent(x, host, x->home)), message,
		  x->host.group.size * column);
	for (uint32_t i = 0; i < x->host.group.size; i++) {
		for (uint64_t sender = 0; sender < ranks_on(x, host); sender++)
			coll_copy(x->call->b, coll_at(columns, i * column + sender * len),
				  coll_at(message, (sender * x->host.group.size + i) * len), len);
		move(x, me, coll_at(columns, i * column), coll_outer_member(&x->host.group, i),
		     blocks_of(x, x->out, host), column);
	}
}

static void exchange_at_home(const struct exchange *x)
{
	struct coll_call home = x->host;

	home.in = blocks_of(x, x->in, x->home);
	home.out = blocks_of(x, x->out, x->home);
	coll_run_level(FISCHED_ALLTOALL, &home);
}

void coll_alltoall_two_level(const struct coll_call *call)
{
	const struct fisched_layout *layout = call->layout;
	struct exchange x = { call,	coll_on_host(call), layout->host[call->group.me],
			      call->in, call->out,	    coll_scratch(call->b) };

	if (!coll_is_sorted_by_host(call) || coll_same(call->in, call->out)) {
		x.in = coll_scratch(call->b);
		coll_sort_by_host(call, x.in, call->in);
	}
	if (!coll_is_sorted_by_host(call))
		x.out = coll_scratch(call->b);
	for (uint32_t step = 1; step < layout->num_hosts; step++)
		send_to_host(&x, (x.home + step) % layout->num_hosts);
	exchange_at_home(&x);
	for (uint32_t step = 1; step < layout->num_hosts; step++)
		receive_from_host(&x, (x.home + layout->num_hosts - step) % layout->num_hosts);
	if (!coll_is_sorted_by_host(call))
		coll_sort_by_rank(call, call->out, x.out);
}
