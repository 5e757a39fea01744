/* How an error reaches the user, and how a collective call that fails on one rank fails on all. */
#include "halo.h"
#include "util/lib/group/agree.h"
#include "util/mpi/runtime/refusal.h"

static int halo_code = MPI_ERR_OTHER;

/* The class is new too, as MPICH loses the string of a code that is added to a predefined one. */
static void add_code(void)
{
	int class;

	PMPI_Add_error_class(&class);
	PMPI_Add_error_string(class, "halo error");
	PMPI_Add_error_code(class, &halo_code);
}

int halo_raise(MPI_Comm comm, const char *function, int err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (err == MPI_ERR_OTHER) {
		pthread_once(&once, add_code);
		PMPI_Add_error_string(halo_code, error_cause());
		err = halo_code;
	}
	return error_raise(comm, function, err);
}

/* The layer's own wait keeps the MPI library moving, and ends if a rank refuses the turn. */
static int run_message(void *owner, struct fid_sched *sched)
{
	struct run *run = container_of(owner, struct run, completion);
	int lost = run->err, err;

	run->sched = sched;
	err = run_start(run);
	if (!err) {
		run_wait(run);
		err = run_finish(run);
	}
	run->err = err ? err : lost;
	return err ? -FI_EREMOTEIO : 0;
}

int halo_agree(struct comm *comm, int err)
{
	struct run run = { .comm = comm, .form = BLOCKING, .turn = comm_next_turn(comm, false) };
	struct agreement agreement = {
		.channel = { .group = &comm->group, .run = run_message, .owner = &run.completion },
		.fan_out = AGREE_FAN_OUT
	};
	int ret = channel_open(&agreement.channel, &layer.cq->fid);

	if (ret) {
		refusal_announce(comm, run.turn);
		run.err = error_from_fabric("setting up the schedule", ret);
	} else {
		agree_note(&agreement, err ? -FI_EOTHER : 0, comm->group.rank, "%s", error_cause());
		ret = agree(&agreement);
	}
	channel_close(&agreement.channel);
	if (run.err || err || !ret)
		return run.err ? run.err : err;
	return halo_refuse("on rank %u: %s", agreement.fault.rank, agreement.fault.text);
}
