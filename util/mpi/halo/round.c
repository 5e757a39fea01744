/* The two schedules of an exchange, and the calls that a program makes each step. */
#include <stdlib.h>
#include <utlist.h>

#include "halo.h"

int halo_round_reserve(struct round *round, size_t most)
{
	round->run = calloc(1, sizeof(*round->run));
	round->sends = calloc(2 * most + 1, sizeof(*round->sends));
	if (!round->run || !round->sends)
		return error_no_memory();
	round->recvs = round->sends + most;
	return MPI_SUCCESS;
}

static inline int prepare(MPI_Halo_ex ex, const struct round *round, struct link *link)
{
	const struct iovec iov = { (void *)link->buf,
				   link->cell && !link->address ? link->cell->len : 0 };
	const struct fi_msg_tagged msg = { .msg_iov = &iov,
					   .iov_count = 1,
					   .addr = link->peer,
					   .tag = round == &ex->release,
					   .context = &link->command,
					   .data = link->address };

	if (link >= round->recvs)
		return (int)fi_trecvmsg(layer.ep, &msg, FI_SCHEDULE);
	return (int)fi_tsendmsg(layer.ep, &msg,
				FI_SCHEDULE | (link->address ? FI_REMOTE_CQ_DATA : 0));
}

/* Sends first, as a neighbour may be waiting. */
static struct link *link_at(const struct round *round, size_t i)
{
	return i < round->num_sends ? &round->sends[i] : &round->recvs[i - round->num_sends];
}

int halo_round_open(MPI_Halo_ex ex, struct round *round)
{
	size_t count = round->num_sends + round->num_recvs;
	struct fi_context **commands = calloc(count + 1, sizeof(struct fi_context *));
	struct run *run = round->run;
	int ret = commands ? fi_sched_open(layer.ep, &run->sched, run) : -FI_ENOMEM;

	run->comm = ex->comm;
	/* A blocking run tells the progress thread to stay away. */
	run->form = round == &ex->release ? BLOCKING : PERSISTENT;
	for (size_t i = 0; !ret && i < count; i++) {
		struct link *link = link_at(round, i);

		if (link->cell)
			link->buf = link->cell->packed ? link->cell->packed : link->cell->ghost;
		commands[i] = &link->command;
		ret = prepare(ex, round, link);
	}
	if (!ret)
		ret = fi_sched_bind(run->sched, &layer.cq->fid, 0);
	if (!ret)
		ret = fi_sched_set_space(run->sched, ex->comm->group.space);
	if (!ret)
		ret = fi_sched_setup_graph(run->sched, commands, count, NULL, 0, 0);
	for (size_t i = 0; ret && commands && commands[i]; i++)
		fi_cancel(&layer.ep->fid, commands[i]);
	free(commands);
	return ret ? error_from_fabric("setting up the exchange", ret) : MPI_SUCCESS;
}

void halo_round_close(struct round *round)
{
	if (round->run && round->run->sched)
		fi_close(&round->run->sched->fid);
	free(round->run);
	free(round->sends);
	*round = (struct round){ 0 };
}

/* Decides for each reader between an address and a copy, and updates the sends that change. */
static int aim_sends(MPI_Halo_ex ex, unsigned int memory_version)
{
	struct round *round = &ex->exchange;

	for (struct link *link = round->sends; link < round->sends + round->num_sends; link++) {
		MPI_Halo cell = link->cell;
		uint64_t address;
		int ret;

		if (!cell)
			continue;
		if (unlikely(!cell->is_set))
			return halo_refuse("cell \"%s\" has not been set", cell->name);
		address = link->may_share ?
				  halo_memory_translate(cell->data, cell->len, link->peer) :
				  0;
		if (cell->packed || (address == link->address && cell->data == link->buf))
			continue;
		link->address = address;
		link->buf = cell->data;
		ret = prepare(ex, round, link);
		if (unlikely(ret)) {
			link->buf = NULL;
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
	for (struct link *link = round->recvs; link < round->recvs + round->num_recvs; link++) {
		struct fi_sched_recv_info info;
		MPI_Halo cell = link->cell;

		if (link->may_share && !fi_sched_query_recv(layer.ep, &link->command, &info) &&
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
