#include "util/mpi/runtime/bootstrap.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/host.h"
#include "util/mpi/runtime/interface.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/runtime/progress.h"
#include "util/mpi/runtime/settings.h"
#include "util/mpi/runtime/timing.h"

#define WARN_AFTER 5.0
#define SPIN_FOR 0.1
#define MAGIC_WORD UINT64_C(0x66695f7363686564)
#define EVERY_RANK                                                                             \
	"start every rank under fi_sched_exec or with the same LD_PRELOAD, and with the same " \
	"FI_SCHED_MPI_DISABLE"

struct bootstrap {
	MPI_Comm handle;
	const char *function;
	int rank;
	int size;
	double since;
	bool warned;
	struct coll_settings rules;
};

/* For a failure that the other ranks cannot be told of in any other way. */
static _Noreturn void give_up(const struct bootstrap *boot)
{
	error_print("rank %d: %s: %s", layer.world_rank, boot->function, error_cause());
	error_abort();
}

static bool is_overdue(const struct bootstrap *boot)
{
	return settings.start_timeout && seconds_now() - boot->since > settings.start_timeout;
}

static bool await_all(struct bootstrap *boot, MPI_Request *request)
{
	int done = false;

	while (!done && !is_overdue(boot)) {
		double waited = seconds_now() - boot->since;

		if (library.Test(request, &done, MPI_STATUS_IGNORE))
			return false;
		if (waited > WARN_AFTER && !boot->warned) {
			error_print(
				"warning: rank %d still waits in %s for other ranks: " EVERY_RANK,
				layer.world_rank, boot->function);
			boot->warned = true;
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
static void check_all_have_layer(struct bootstrap *boot)
{
	uint64_t word = MAGIC_WORD;
	MPI_Errhandler handler;
	MPI_Request request;

	boot->since = seconds_now();
	PMPI_Comm_get_errhandler(boot->handle, &handler);
	PMPI_Comm_set_errhandler(boot->handle, MPI_ERRORS_RETURN);
	if (library.Ibarrier(boot->handle, &request) || !await_all(boot, &request) ||
	    library.Iallreduce(MPI_IN_PLACE, &word, 1, MPI_UINT64_T, MPI_BAND, boot->handle,
			       &request) ||
	    !await_all(boot, &request) || word != MAGIC_WORD) {
		error_describe("some rank has no layer: " EVERY_RANK "%s",
			       is_overdue(boot) ?
				       "; if they are only slow, raise FI_SCHED_MPI_START_TIMEOUT" :
				       "");
		give_up(boot);
	}
	PMPI_Comm_set_errhandler(boot->handle, handler);
	PMPI_Errhandler_free(&handler);
}

static int prepare_here(struct bootstrap *boot, struct fi_info **offers)
{
	int err = endpoint_find_offers(offers);
	int settings_err = settings_read();

	if (coll_read_settings(&boot->rules))
		return error_set(MPI_ERR_ARG, "%s", boot->rules.cause);
	return settings_err ? settings_err : err;
}

/* A job that went on would not be the tuned one that the user has asked for. */
static void check_tuning(const struct bootstrap *boot, const struct proc_info *infos)
{
	int bad = 0, other = 0;

	while (bad < boot->size && !infos[bad].has_bad_tuning)
		bad++;
	while (other < boot->size &&
	       (infos[other].tuning == infos[0].tuning || infos[other].failed || infos[0].failed))
		other++;
	if (bad == boot->size && other == boot->size)
		return;
	if (bad == boot->rank)
		fprintf(stderr,
			"%s\nfi_sched_mpi: rank %d cannot use the file of FI_SCHED_COLL_TUNING\n",
			boot->rules.cause, layer.world_rank);
	else if (bad == boot->size && other == boot->rank)
		error_print(
			"rank %d has other rows from FI_SCHED_COLL_TUNING than rank %d: set it on "
			"every rank, to files that are alike",
			layer.world_rank, infos[0].world_rank);
	/* The others wait here for the end of the job, which would otherwise lose that message. */
	if (boot->rank != (bad < boot->size ? bad : other))
		library.Bcast(&bad, 1, MPI_INT, bad < boot->size ? bad : other, boot->handle);
	error_abort();
}

/* Each of the steps below returns the lowest rank on which it could not be done, or -1. */

static int lowest_failed(const struct bootstrap *boot, int err)
{
	int rank = err ? boot->rank : INT_MAX;

	library.Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_MIN, boot->handle);
	return rank == INT_MAX ? -1 : rank;
}

static void *room_for_all(const struct bootstrap *boot, size_t each)
{
	void *room = calloc(boot->size, each);

	if (room)
		return room;
	error_no_memory();
	give_up(boot);
}

static int exchange_infos(const struct bootstrap *boot, struct fi_info *offers, int err,
			  struct proc_table *procs)
{
	struct proc_info *infos = room_for_all(boot, sizeof(*infos));
	int culprit;

	procs_describe(&infos[boot->rank], offers, &boot->rules);
	infos[boot->rank].failed = err;
	library.Allgather(MPI_IN_PLACE, 0, MPI_BYTE, infos, sizeof(*infos), MPI_BYTE, boot->handle);
	check_tuning(boot, infos);
	procs->is_timed = procs_want_timing(infos, boot->size);
	if (procs->is_timed)
		timing_open();
	culprit = procs_find_misfit(infos, boot->size);
	if (culprit < 0 && procs_apply(procs, infos))
		give_up(boot);
	free(infos);
	return culprit;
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

/* The names of one core are all of one length. */
static void gather_contacts(const struct bootstrap *boot, const struct seat *seat,
			    const struct endpoint_name *name, struct proc_table *procs)
{
	struct proc_contact own = { seat->node, seat->cache };
	size_t each = sizeof(own) + name->len;
	char *contacts = room_for_all(boot, each);

	memcpy(contacts + boot->rank * each, &own, sizeof(own));
	memcpy(contacts + boot->rank * each + sizeof(own), name->bytes, name->len);
	library.Allgather(MPI_IN_PLACE, 0, MPI_BYTE, contacts, (int)each, MPI_BYTE, boot->handle);
	if (procs_add_contacts(procs, contacts, name->len))
		give_up(boot);
	free(contacts);
}

static int exchange_contacts(const struct bootstrap *boot, struct fi_info *offers,
			     struct proc_table *procs)
{
	struct fi_info *offer =
		procs->uses_card ? endpoint_card_offer(offers) : endpoint_plain_offer(offers);
	bool chooses = procs->survey.num_hosts > 1 && !procs->only_on_hosts && !procs->uses_card;
	struct endpoint_name name = { 0 };
	int err = MPI_SUCCESS, culprit;
	struct seat seat;

	if (host_find_seat(boot->handle, procs, &seat))
		give_up(boot);
	FI_INFO(&layer_prov, FI_LOG_CORE, "rank %d is on NUMA node %d and cache %d\n",
		layer.world_rank, seat.node - 1, seat.cache - 1);
	if (chooses)
		err = interface_choose(boot->handle, procs, &offer);
	if (!err)
		err = endpoint_open(offer, &name);
	if (!err && chooses)
		err = check_interface(offer, &name.address);
	if (!err)
		err = endpoint_check_descriptors(procs_count_local(procs) - 1,
						 !(procs->survey.flags & FISCHED_LAYOUT_NO_SHM));
	if (!err && boot->size == (int)layer.world_size)
		host_offer_spare_cpus(&seat);
	culprit = lowest_failed(boot, err);
	if (culprit < 0)
		gather_contacts(boot, &seat, &name, procs);
	return culprit;
}

static int run_barrier(struct bootstrap *boot, struct comm *comm, struct fid_sched *sched,
		       struct completion *completion)
{
	int ret = progress_start(sched, completion, comm_tag(comm, comm_next_turn(comm, false)), 0);

	if (ret)
		return error_from_fabric("starting the schedule", ret);
	for (boot->since = seconds_now(); completion_read(completion) == RUN_PENDING;) {
		if (is_overdue(boot))
			fi_sched_cancel(sched);
		progress_library();
		progress_poll();
	}
	if (completion_read(completion) == RUN_SUCCEEDED)
		return MPI_SUCCESS;
	if (!is_overdue(boot))
		return comm_explain_failure(comm, sched);
	return error_set(MPI_ERR_OTHER,
			 "a first barrier did not end within FI_SCHED_MPI_START_TIMEOUT");
}

/* The ranks may have addresses at which they cannot reach each other. */
static int try_barrier(struct bootstrap *boot, struct comm *comm)
{
	struct completion completion;
	struct fisched_plan *plan = NULL;
	int ret = group_plan_collective(
		&comm->group, &(struct fisched_coll){ .kind = FISCHED_BARRIER }, NULL,
		&(struct fisched_plan_attr){ .context = &completion }, &plan);
	int culprit;

	if (!ret)
		ret = progress_bind(plan);
	culprit = lowest_failed(boot, ret ? error_from_fabric("building the schedule", ret) :
					    MPI_SUCCESS);
	if (culprit < 0)
		culprit = lowest_failed(
			boot, run_barrier(boot, comm, fisched_plan_sched(plan), &completion));
	fisched_plan_close(plan);
	return culprit;
}

struct comm *bootstrap(MPI_Comm handle, const char *function)
{
	struct bootstrap boot = { .handle = handle, .function = function };
	struct fi_info *offers = NULL;
	struct proc_table *procs;
	struct comm *comm;
	int culprit, err;

	PMPI_Comm_rank(handle, &boot.rank);
	PMPI_Comm_size(handle, &boot.size);
	procs = procs_allocate(boot.size, boot.rank);
	if (!procs)
		give_up(&boot);
	PMPI_Comm_group(handle, &procs->group);
	err = prepare_here(&boot, &offers);
	check_all_have_layer(&boot);
	culprit = exchange_infos(&boot, offers, err, procs);
	if (culprit < 0)
		culprit = exchange_contacts(&boot, offers, procs);
	fi_freeinfo(offers);

	procs->failed = culprit >= 0;
	if (comm_adopt(handle, procs, NULL, COMM_IS_TABLE, &comm) ||
	    (!comm->declined && comm_agree_id(comm)))
		give_up(&boot);
	procs_release(procs);
	if (!comm->declined)
		culprit = try_barrier(&boot, comm);
	if (culprit == boot.rank)
		error_print("warning: all collectives go to the MPI library, because schedules "
			    "cannot start on rank %d: %s",
			    layer.world_rank, error_cause());
	if (culprit >= 0)
		comm_fail_procs(comm);
	return comm;
}
