/* The two schedules of an exchange, and the calls that a program makes each step. */
#include <stdlib.h>
#include <utlist.h>

#include "halo.h"
#include "util/lib/plan/internal.h"

int halo_round_reserve(struct round *round, size_t most)
{
	round->run = calloc(1, sizeof(*round->run));
	round->sends = calloc(2 * most + 1, sizeof(*round->sends));
	if (!round->run || !round->sends)
		return error_no_memory();
	round->recvs = round->sends + most;
	return MPI_SUCCESS;
}

static void add_transfer(struct fisched_graph *graph, struct transfer *transfer, bool sends,
			 uint64_t tag)
{
	MPI_Halo cell = transfer->cell;
	char *buf = !cell ? NULL : cell->packed ? cell->packed : cell->ghost;
	size_t len = cell ? cell->len : 0;

	transfer->buf = buf;
	if (sends)
		graph_send(graph, transfer->peer, tag, buf, len);
	else
		graph_recv(graph, transfer->peer, tag, buf, len);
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
		add_transfer(&graph, &round->sends[i], true, releases);
	for (size_t i = 0; i < round->num_recvs; i++)
		add_transfer(&graph, &round->recvs[i], false, releases);
	ret = group_plan(&ex->comm->group, &graph, &attr, &round->plan);
	graph_clear(&graph);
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
		if (cell->packed || (address == send->address && cell->data == send->buf))
			continue;
		send->address = address;
		send->buf = cell->data;
		ret = plan_update(round->plan, i, peer, cell->data, address ? 0 : cell->len,
				  address);
		if (unlikely(ret)) {
			send->buf = NULL;
			return error_from_fabric("updating the exchange", ret);
		}
	}
	ex->moved = false;
	ex->memory_version = memory_version;
	return MPI_SUCCESS;
}

static LAYER_NOINLINE int move_packed(MPI_Halo_ex ex, bool remote)
{
	int err = MPI_SUCCESS;
	MPI_Halo cell;

	DL_FOREACH (ex->cells, cell) {
		if (!err && cell->packed && cell->is_remote == remote)
			err = remote ? type_unpack(cell->type, cell->ghost, cell->count,
						   cell->packed) :
				       type_pack(cell->type, cell->data, cell->count, cell->packed);
	}
	return err;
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
	if (unlikely(ex->packs) && !err)
		err = move_packed(ex, false);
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
	if (unlikely(ex->packs) && !err)
		err = move_packed(ex, true);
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
