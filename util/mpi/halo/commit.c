/*
 * Only a reader knows whom it reads from.  At commit it sends the owner a request for each remote
 * cell, and gets it back answered.  From the same answers, both sides then judge the cells and
 * list their transfers.
 */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "halo.h"
#include "util/lib/coll/layout.h"

#define FUNCTION "MPIX_Halo_exchange_commit"
#define MISSING UINT64_MAX

struct request {
	char reader_name[MPIX_HALO_MAX_NAME];
	char owner_name[MPIX_HALO_MAX_NAME];
	uint64_t reader_len;
	uint64_t owner_len; /* or MISSING */
	uint64_t may_share;
};

/* Requests, grouped by peer.  Counts and offsets are in bytes, for MPI. */
struct batch {
	int *counts;
	int *offsets;
	struct request *requests;
	size_t total;
};

struct commit {
	MPI_Halo_ex ex;
	struct comm *comm;
	struct batch ours;   /* for the cells that we read */
	struct batch theirs; /* for those that we own */
	MPI_Halo *readers;   /* the cell of each of our requests */
};

#define MOST_REQUESTS (INT_MAX / sizeof(struct request))

static struct request *first_of(const struct batch *batch, uint32_t peer)
{
	return batch->requests + batch->offsets[peer] / sizeof(struct request);
}

#define for_each_request(batch, peer)                         \
	for (struct request *request = first_of(batch, peer); \
	     request < first_of(batch, (peer) + 1); request++)

/* Turns counts of requests into counts of bytes, and makes room for them. */
static int make_room(struct batch *batch, uint32_t ranks)
{
	for (uint32_t peer = 0; peer < ranks; peer++) {
		batch->total += batch->counts[peer];
		if (batch->total > MOST_REQUESTS)
			return halo_refuse("a rank may read, or be read, %zu times at most",
					   MOST_REQUESTS);
		batch->counts[peer] *= sizeof(struct request);
		batch->offsets[peer + 1] = batch->offsets[peer] + batch->counts[peer];
	}
	batch->requests = calloc(batch->total + 1, sizeof(struct request));
	return batch->requests ? MPI_SUCCESS : error_no_memory();
}

static int count_requests(struct commit *commit)
{
	size_t each = commit->comm->group.size + 1;
	int *numbers;
	MPI_Halo cell;

	if (commit->ex->state != HALO_OPEN)
		return halo_refuse("the exchange is committed already");
	numbers = calloc(4 * each, sizeof(*numbers));
	if (!numbers)
		return error_no_memory();
	commit->ours = (struct batch){ .counts = numbers, .offsets = numbers + each };
	commit->theirs =
		(struct batch){ .counts = numbers + 2 * each, .offsets = numbers + 3 * each };
	DL_FOREACH (commit->ex->cells, cell)
		if (halo_is_received(cell))
			commit->ours.counts[cell->owner]++;
	return MPI_SUCCESS;
}

static bool may_share(MPI_Halo cell)
{
	return cell->type->dense && cell->len && !cell->force_copy;
}

static int write_requests(struct commit *commit)
{
	struct batch *ours = &commit->ours;
	int err = make_room(ours, commit->comm->group.size);
	size_t *written;
	MPI_Halo cell;

	if (err || (err = make_room(&commit->theirs, commit->comm->group.size)))
		return err;
	commit->readers = calloc(ours->total + 1, sizeof(MPI_Halo));
	written = calloc(commit->comm->group.size, sizeof(*written));
	if (!commit->readers || !written) {
		free(written);
		return error_no_memory();
	}
	DL_FOREACH (commit->ex->cells, cell) {
		struct request *request;

		if (!halo_is_received(cell))
			continue;
		request = first_of(ours, cell->owner) + written[cell->owner]++;
		memcpy(request->reader_name, cell->name, MPIX_HALO_MAX_NAME);
		memcpy(request->owner_name, cell->source, MPIX_HALO_MAX_NAME);
		request->reader_len = cell->len;
		request->may_share = may_share(cell);
		commit->readers[request - ours->requests] = cell;
	}
	free(written);
	return MPI_SUCCESS;
}

static void answer_requests(struct commit *commit)
{
	const struct group *group = &commit->comm->group;

	for (uint32_t peer = 0; peer < group->size; peer++) {
		bool near = coll_share_host(group->layout, peer, group->rank);

		for_each_request (&commit->theirs, peer) {
			MPI_Halo cell = halo_find_local(commit->ex, request->owner_name);

			request->owner_len = cell ? cell->len : MISSING;
			request->may_share &= cell && near && may_share(cell);
		}
	}
}

static int deliver_counts(struct comm *comm, const struct batch *from, const struct batch *to)
{
	struct side send = { .buf = from->counts, .count = 1, .type = MPI_INT };
	struct side recv = { .buf = to->counts, .count = 1, .type = MPI_INT };

	return call_own(comm, &(struct call){ ALLTOALL, FUNCTION, .send = send, .recv = recv });
}

static struct arrays arrays_of(const struct batch *batch)
{
	return (struct arrays){ .counts.values = batch->counts, .displs.values = batch->offsets };
}

static int deliver(struct comm *comm, const struct batch *from, const struct batch *to)
{
	struct arrays sent = arrays_of(from), received = arrays_of(to);
	struct side send = { .buf = from->requests, .type = MPI_BYTE, .arrays = &sent };
	struct side recv = { .buf = to->requests, .type = MPI_BYTE, .arrays = &received };

	return call_own(comm, &(struct call){ ALLTOALLV, FUNCTION, .send = send, .recv = recv });
}

static int judge(const struct request *request, uint32_t reader, uint32_t owner)
{
	if (request->owner_len == MISSING)
		return halo_refuse(
			"rank %u has no local cell \"%s\", which \"%s\" of rank %u reads", owner,
			request->owner_name, request->reader_name, reader);
	if (request->owner_len != request->reader_len)
		return halo_refuse("size mismatch: \"%s\" of rank %u has %llu bytes, "
				   "\"%s\" of rank %u has %llu",
				   request->owner_name, owner,
				   (unsigned long long)request->owner_len, request->reader_name,
				   reader, (unsigned long long)request->reader_len);
	return MPI_SUCCESS;
}

static void add_transfer(struct transfer *transfers, size_t *count, MPI_Halo cell, uint32_t peer,
			 bool share)
{
	transfers[(*count)++] = (struct transfer){ .cell = cell, .peer = peer, .may_share = share };
}

static int list_transfers(struct commit *commit, uint32_t peer)
{
	struct round *exchange = &commit->ex->exchange, *release = &commit->ex->release;
	bool lends = false, borrows = false;
	int err;

	for_each_request (&commit->ours, peer) {
		err = judge(request, commit->comm->group.rank, peer);
		if (err)
			return err;
		add_transfer(exchange->recvs, &exchange->num_recvs,
			     commit->readers[request - commit->ours.requests], peer,
			     request->may_share);
		borrows |= request->may_share;
	}
	for_each_request (&commit->theirs, peer) {
		MPI_Halo cell = halo_find_local(commit->ex, request->owner_name);

		err = judge(request, peer, commit->comm->group.rank);
		if (err)
			return err;
		add_transfer(exchange->sends, &exchange->num_sends, cell, peer, request->may_share);
		lends |= request->may_share;
	}

	/* An owner must hear from whoever reads its memory, even if no cell comes from there. */
	if (borrows && !commit->theirs.counts[peer])
		add_transfer(exchange->sends, &exchange->num_sends, NULL, peer, false);
	if (lends && !commit->ours.counts[peer])
		add_transfer(exchange->recvs, &exchange->num_recvs, NULL, peer, false);
	if (borrows)
		add_transfer(release->sends, &release->num_sends, NULL, peer, false);
	if (lends)
		add_transfer(release->recvs, &release->num_recvs, NULL, peer, false);
	return MPI_SUCCESS;
}

static int build(struct commit *commit)
{
	MPI_Halo_ex ex = commit->ex;
	/* In either round, each request accounts for at most one send and one receive. */
	size_t most = commit->ours.total + commit->theirs.total;
	int err = halo_round_reserve(&ex->exchange, most);

	if (!err)
		err = halo_round_reserve(&ex->release, most);
	for (uint32_t peer = 0; !err && peer < commit->comm->group.size; peer++)
		err = list_transfers(commit, peer);
	if (err || (err = halo_ghosts_open(ex)) || (err = halo_round_open(ex, &ex->exchange)))
		return err;
	return halo_round_open(ex, &ex->release);
}

/* A step that can fail on one rank ends in an agreement, so all ranks stop at the same one. */
static int negotiate(struct commit *commit)
{
	struct comm *comm = commit->comm;
	int err;

	if ((err = halo_agree(comm, count_requests(commit))) ||
	    (err = deliver_counts(comm, &commit->ours, &commit->theirs)) ||
	    (err = halo_agree(comm, write_requests(commit))) ||
	    (err = deliver(comm, &commit->ours, &commit->theirs)))
		return err;
	answer_requests(commit);
	err = deliver(comm, &commit->theirs, &commit->ours);
	if (!err)
		err = halo_agree(comm, build(commit));
	if (err)
		halo_uncommit(commit->ex);
	return err;
}

int MPIX_Halo_exchange_commit(MPI_Halo_ex ex)
{
	struct commit commit = { .ex = ex };
	int err = ex ? halo_get_comm(ex->comm->handle, true, &commit.comm) :
		       halo_refuse("the exchange is null");

	if (!err)
		err = negotiate(&commit);
	if (!err) {
		ex->exchange.run->turn = ex->release.run->turn = comm_next_turn(ex->comm, true);
		ex->state = HALO_IDLE;
		ex->moved = true;
	}
	free(commit.ours.counts);
	free(commit.ours.requests);
	free(commit.theirs.requests);
	free(commit.readers);
	return halo_return(ex, __func__, err);
}
