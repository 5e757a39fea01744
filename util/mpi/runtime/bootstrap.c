#include "util/mpi/runtime/bootstrap.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/mpi/intercept/call.h"
#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/interface.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/runtime/progress.h"
#include "util/mpi/runtime/settings.h"

#define WARN_AFTER 5.0
#define SPIN_FOR 0.1
#define ROLL_CALL_WORD UINT64_C(0x66695f7363686564)
#define EVERY_RANK                                                                             \
	"start every rank under fi_sched_exec or with the same LD_PRELOAD, and with the same " \
	"FI_SCHED_MPI_DISABLE"

struct meeting {
	MPI_Comm handle;
	const char *function;
	int rank;
	int size;
	double since;
	bool warned;
};

/* For a failure that the other ranks cannot be told of in any other way. */
static _Noreturn void give_up(const struct meeting *meeting)
{
	error_print("rank %d: %s: %s", layer.world_rank, meeting->function, error_cause());
	error_abort();
}

static bool is_overdue(const struct meeting *meeting)
{
	return settings.start_timeout && seconds_now() - meeting->since > settings.start_timeout;
}

static bool await_all(struct meeting *meeting, MPI_Request *request)
{
	int done = false;

	while (!done && !is_overdue(meeting)) {
		double waited = seconds_now() - meeting->since;

		if (library.Test(request, &done, MPI_STATUS_IGNORE))
			return false;
		if (waited > WARN_AFTER && !meeting->warned) {
			error_print(
				"warning: rank %d still waits in %s for other ranks: " EVERY_RANK,
				layer.world_rank, meeting->function);
			meeting->warned = true;
		}
		if (waited > SPIN_FOR)
			usleep(1000);
		else if (!done)
			sched_yield();
	}
	return done;
}

/*
 * A rank without the layer goes on with the program, whose collectives may even match ours.  The
 * first sends nothing, so that the error is ours to explain and not that rank's.
 */
static void call_roll(struct meeting *meeting)
{
	uint64_t word = ROLL_CALL_WORD;
	MPI_Errhandler handler;
	MPI_Request request;

	meeting->since = seconds_now();
	PMPI_Comm_get_errhandler(meeting->handle, &handler);
	PMPI_Comm_set_errhandler(meeting->handle, MPI_ERRORS_RETURN);
	if (library.Ibarrier(meeting->handle, &request) || !await_all(meeting, &request) ||
	    library.Iallreduce(MPI_IN_PLACE, &word, 1, MPI_UINT64_T, MPI_BAND, meeting->handle,
			       &request) ||
	    !await_all(meeting, &request) || word != ROLL_CALL_WORD) {
		error_describe("some rank has no layer: " EVERY_RANK "%s",
			       is_overdue(meeting) ?
				       "; if they are only slow, raise FI_SCHED_MPI_START_TIMEOUT" :
				       "");
		give_up(meeting);
	}
	PMPI_Comm_set_errhandler(meeting->handle, handler);
	PMPI_Errhandler_free(&handler);
}

static int prepare_here(struct fi_info **offers)
{
	struct fisched_layout *layout;
	int err = endpoint_find_offers(offers);
	int settings_err = settings_read();

	if (err || settings_err)
		return settings_err ? settings_err : err;
	if (fisched_layout_create(1, NULL, 0, &layout))
		return error_set(MPI_ERR_ARG, "FI_SCHED_COLL_ALGORITHM is not valid; "
					      "FI_LOG_LEVEL=warn says more");
	fisched_layout_free(layout);
	return MPI_SUCCESS;
}

/* Each of the steps below returns the lowest rank on which it could not be done, or -1. */

static int lowest_failed(const struct meeting *meeting, int err)
{
	int rank = err ? meeting->rank : INT_MAX;

	library.Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_MIN, meeting->handle);
	return rank == INT_MAX ? -1 : rank;
}

static void *room_for_all(const struct meeting *meeting, size_t each)
{
	void *room = calloc(meeting->size, each);

	if (room)
		return room;
	error_no_memory();
	give_up(meeting);
}

static int swap_cards(const struct meeting *meeting, const struct fi_info *offers, int err,
		      struct roster *roster)
{
	struct card *cards = room_for_all(meeting, sizeof(*cards));
	int culprit;

	roster_describe(&cards[meeting->rank], offers);
	cards[meeting->rank].failed = err;
	library.Allgather(MPI_IN_PLACE, 0, MPI_BYTE, cards, sizeof(*cards), MPI_BYTE,
			  meeting->handle);
	culprit = roster_find_misfit(cards, meeting->size);
	if (culprit < 0 && roster_apply(roster, cards))
		give_up(meeting);
	free(cards);
	return culprit;
}

static uint32_t count_local_peers(const struct roster *roster, int rank)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < roster->size; i++)
		count += roster->processes[i].host == roster->processes[rank].host;
	return count - 1;
}

/* A session's earlier communicator, within this host, may have opened the endpoint. */
static int check_interface(const struct fi_info *chosen, const union address *own)
{
	union address wanted = address_of_offer(chosen);

	if (!address_compare_ips(&wanted, own))
		return MPI_SUCCESS;
	return error_set(MPI_ERR_OTHER, "it has opened an interface that other hosts cannot reach; "
					"set FI_TCP_IFACE and FI_NET_IFACE");
}

static int swap_addresses(const struct meeting *meeting, struct fi_info *offer,
			  struct roster *roster)
{
	union address *addresses = room_for_all(meeting, sizeof(*addresses));
	bool chooses = roster->num_hosts > 1 && !roster->only_on_hosts;
	int err = MPI_SUCCESS, culprit;

	if (chooses)
		err = interface_choose(meeting->handle, roster, &offer);
	if (!err)
		err = endpoint_open(offer, &addresses[meeting->rank]);
	if (!err && chooses)
		err = check_interface(offer, &addresses[meeting->rank]);
	if (!err)
		err = endpoint_check_descriptors(count_local_peers(roster, meeting->rank));
	culprit = lowest_failed(meeting, err);
	if (culprit < 0)
		library.Allgather(MPI_IN_PLACE, 0, MPI_BYTE, addresses, sizeof(*addresses),
				  MPI_BYTE, meeting->handle);
	for (int i = 0; culprit < 0 && i < meeting->size; i++)
		if (endpoint_add_peer(&addresses[i], &roster->processes[i].addr))
			give_up(meeting);
	free(addresses);
	return culprit;
}

/* The ranks may have addresses at which they cannot reach each other. */
static int try_barrier(struct meeting *meeting, struct comm *comm)
{
	MPI_Request request;
	struct run *run;
	int err = call_start_own(comm, &(struct call){ BARRIER, meeting->function, .root = 0 },
				 &request, &run);

	if (err)
		return lowest_failed(meeting, err);
	for (meeting->since = seconds_now(); !run_is_over(run) && !is_overdue(meeting);) {
		progress_poll();
		progress_nudge_library();
	}
	fi_sched_cancel(run->sched);
	run_wait(run);
	err = run_finish(run);
	run_release(run);
	if (err && is_overdue(meeting))
		error_describe("a first barrier did not end within FI_SCHED_MPI_START_TIMEOUT");
	return lowest_failed(meeting, err);
}

struct comm *bootstrap(MPI_Comm handle, const char *function)
{
	struct meeting meeting = { .handle = handle, .function = function };
	struct roster *roster = roster_create(handle);
	struct fi_info *offers = NULL;
	struct comm *comm;
	int culprit, err;

	if (!roster)
		give_up(&meeting);
	PMPI_Comm_rank(handle, &meeting.rank);
	PMPI_Comm_size(handle, &meeting.size);
	err = prepare_here(&offers);
	call_roll(&meeting);
	culprit = swap_cards(&meeting, offers, err, roster);
	if (culprit < 0)
		culprit = swap_addresses(&meeting, offers, roster);
	fi_freeinfo(offers);

	roster->failed = culprit >= 0;
	if (comm_adopt_first(handle, roster, &comm) || (!comm->declined && comm_agree_id(comm)))
		give_up(&meeting);
	roster_release(roster);
	if (!comm->declined)
		culprit = try_barrier(&meeting, comm);
	if (culprit == meeting.rank)
		error_print("warning: all collectives go to the MPI library, because schedules "
			    "cannot start on rank %d: %s",
			    layer.world_rank, error_cause());
	if (culprit >= 0)
		comm_fail_roster(comm);
	return comm;
}
