/* The two schedules of an exchange, and the calls that a program makes each step. */
#include <stdlib.h>

#include "halo.h"
#include "util/lib/plan/plan.h"

int halo_round_reserve(struct round *round, size_t most)
{
	round->run = calloc(1, sizeof(*round->run));
	round->sends = calloc(2 * most + 1, sizeof(*round->sends));
	if (!round->run || !round->sends)
		return error_no_memory();
	round->recvs = round->sends + most;
	return MPI_SUCCESS;
}

/* The sends get their memory as an exchange starts. */
static int aim_receives(MPI_Halo_ex ex, struct round *round)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < round->num_recvs; i++) {
		struct fi_sched_msg msg = { .addr = group_addr(&ex->comm->group,
							       round->recvs[i].peer) };
		MPI_Halo cell = round->recvs[i].cell;

		if (!cell)
			continue;
		msg.region = type_region(cell->type, cell->ghost, cell->len);
		ret = plan_update(round->plan, round->num_sends + i, msg);
	}
	return ret;
}

int halo_round_open(MPI_Halo_ex ex, struct round *round)
{
	bool releases = round == &ex->release;
	struct fisched_graph graph = { 0 };
	struct run *run = round->run;
	struct fisched_plan_attr attr = { .context = &run->completion };
	int ret;

	run->comm = ex->comm;
	/* A blocking run tells the progress thread to stay away. */
	run->form = releases ? BLOCKING : PERSISTENT;
	/* Sends first, as a peer may be waiting. */
	for (size_t i = 0; i < round->num_sends; i++)
		graph_send(&graph, round->sends[i].peer, releases, NULL, 0);
	for (size_t i = 0; i < round->num_recvs; i++)
		graph_recv(&graph, round->recvs[i].peer, releases, NULL, 0);
	ret = group_plan(&ex->comm->group, &graph, &attr, &round->plan);
	graph_clear(&graph);
	if (!ret)
		ret = aim_receives(ex, round);
	if (!ret) {
		run->sched = fisched_plan_sched(round->plan);
		ret = progress_bind(round->plan);
	}
	return ret ? error_from_fabric("setting up the exchange", ret) : MPI_SUCCESS;
}

void halo_round_close(struct round *round)
{
	fisched_plan_close(round->plan);
	free(round->run);
	free(round->sends);
	*round = (struct round){ 0 };
}

/* Decides for each reader between an address and a copy, and updates the sends that change. */
static int aim_sends(MPI_Halo_ex ex, unsigned int memory_version)
{
	struct round *round = &ex->exchange;

	for (size_t i = 0; i < round->num_sends; i++) {
		struct transfer *send = &round->sends[i];
		fi_addr_t peer = group_addr(&ex->comm->group, send->peer);
		MPI_Halo cell = send->cell;
		uint64_t address;
		int ret;

		if (!cell)
			continue;
		if (unlikely(!cell->is_set))
			return halo_refuse("cell \"%s\" has not been set", cell->name);
		address = send->may_share ? halo_memory_translate(cell->data, cell->len, peer) : 0;
		if (send->is_aimed && address == send->address && cell->data == send->buf)
			continue;
		send->address = address;
		send->buf = cell->data;
		ret = plan_update(round->plan, i,
				  (struct fi_sched_msg){ type_region(cell->type, cell->data,
								     address ? 0 : cell->len),
							 .addr = peer, .data = address });
		send->is_aimed = !ret;
		if (unlikely(ret))
			return error_from_fabric("updating the exchange", ret);
	}
	ex->moved = false;
	ex->memory_version = memory_version;
	return MPI_SUCCESS;
}

static LAYER_COLD int refuse_state(MPI_Halo_ex ex, const char *function, bool to_wait)
{
	const char *why = !ex			 ? "is null" :
			  ex->state == HALO_OPEN ? "is not committed" :
			  to_wait		 ? "has not been started" :
						   "has not been waited for";

	return halo_return(ex, function, halo_refuse("the exchange %s", why));
}

static inline bool is_at_rest(MPI_Halo_ex ex)
{
	return ex && (ex->state == HALO_IDLE || ex->state == HALO_READABLE);
}

LAYER_FLATTEN int MPIX_Halo_iexchange(MPI_Halo_ex ex)
{
	/* An allocation that matters here has happened before, by the program's own ordering. */
	unsigned int version = atomic_load_explicit(&halo_memory_version, memory_order_relaxed);
	int err = MPI_SUCCESS;

	if (unlikely(!is_at_rest(ex)))
		return refuse_state(ex, __func__, false);
	if (ex->moved || ex->memory_version != version)
		err = aim_sends(ex, version);
	if (likely(!err))
		err = run_start(ex->exchange.run);
	if (likely(!err))
		ex->state = HALO_RUNNING;
	return halo_return(ex, __func__, err);
}

static inline void locate_cells(const struct round *round)
{
	for (size_t i = 0; i < round->num_recvs; i++) {
		MPI_Halo cell = round->recvs[i].cell;
		struct fi_sched_recv_info info;

		if (round->recvs[i].may_share &&
		    !plan_query_recv(round->plan, round->num_sends + i, &info) &&
		    (info.flags & FI_REMOTE_CQ_DATA)) {
			cell->data = (void *)(uintptr_t)info.data;
		} else if (cell) {
			cell->data = cell->ghost;
			cell->has_ghost = true;
		}
	}
}

LAYER_FLATTEN int MPIX_Halo_iexchange_wait(MPI_Halo_ex ex)
{
	int err;

	if (unlikely(!ex || ex->state != HALO_RUNNING))
		return refuse_state(ex, __func__, true);
	run_wait(ex->exchange.run);
	err = run_finish(ex->exchange.run);
	if (likely(!err))
		locate_cells(&ex->exchange);
	ex->state = unlikely(err) ? HALO_IDLE : HALO_READABLE;
	return halo_return(ex, __func__, err);
}

int MPIX_Halo_exchange_release(MPI_Halo_ex ex)
{
	int err;

	if (unlikely(!is_at_rest(ex)))
		return refuse_state(ex, __func__, false);
	ex->state = HALO_IDLE;
	err = run_start(ex->release.run);
	if (likely(!err)) {
		run_wait(ex->release.run);
		err = run_finish(ex->release.run);
	}
	return halo_return(ex, __func__, err);
}
