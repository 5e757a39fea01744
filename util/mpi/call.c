#include "call.h"

#include "device.h"
#include "error.h"
#include "refusal.h"
#include "report.h"
#include "request.h"

/* Takes the call's turn even if it fails, so that the next call still meets the others'. */
static inline int begin(struct comm *comm, const struct call *call, enum form form,
			MPI_Request *request, struct run **run)
{
	uint64_t turn = comm_next_turn(comm, form == PERSISTENT);
	int err = form != BLOCKING && unlikely(!request) ?
			  error_set(MPI_ERR_ARG, "the request is NULL") :
			  run_prepare(comm, call, form, turn, run);

	if (likely(!err)) {
		if (form != BLOCKING)
			err = request_attach(*run);
		if (form != PERSISTENT && likely(!err))
			err = run_start(*run);
		if (unlikely(err))
			run_release(*run);
		else if (form != BLOCKING)
			*request = (*run)->request;
	}
	if (unlikely(err))
		refusal_announce(comm, turn);
	return err;
}

static inline int end(struct run *run)
{
	int err;

	run_wait(run);
	err = run_finish(run);
	run_release(run);
	return err;
}

LAYER_NOINLINE int call_own(struct comm *comm, const struct call *call)
{
	struct run *run;
	int err = begin(comm, call, BLOCKING, NULL, &run);

	return err ? err : end(run);
}

int call_start_own(struct comm *comm, const struct call *call, MPI_Request *request,
		   struct run **run)
{
	return begin(comm, call, NONBLOCKING, request, run);
}

/* One rank's buffer may be on a device and another's not, so the ranks have to ask each other. */
static int vote_on_devices(struct comm *comm, const struct call *call, const char **why)
{
	bool used = device_is_used(call, comm);
	struct side vote = { .buf = &used, .count = 1, .type = MPI_C_BOOL };
	int err = call_own(comm, &(struct call){ ALLREDUCE, call->function,
						 .send = { .buf = MPI_IN_PLACE }, .recv = vote,
						 .op = MPI_LOR });

	if (used)
		*why = "a buffer is in device memory";
	return err;
}

/* Every member comes to the same answer. */
static LAYER_COLD int admit_slowly(MPI_Comm handle, const struct call *call, enum form form,
				   struct comm **comm)
{
	const char *why = NULL;
	int err;

	if (layer.state == LAYER_OFF)
		return LAYER_DECLINED;
	/* Open MPI 4.1 would crash on it, in some calls. */
	if (handle == MPI_COMM_NULL)
		return error_raise(handle, call->function,
				   error_set(MPI_ERR_COMM, "the communicator is null"));
	if (layer.state == LAYER_FALLBACK)
		return report_hand_over(call->collective, call->function,
					"the provider did not start");
	err = comm_get(handle, form != NONBLOCKING, comm);
	if (err)
		return error_raise(handle, call->function, err);

	if ((*comm)->foreign)
		why = (*comm)->foreign;
	else if (!(*comm)->id)
		why = "its communicator was made out of sight, and it may not wait to name it";
	else if (!layer.device_memory || call->collective == BARRIER)
		return MPI_SUCCESS;
	else if (form == NONBLOCKING)
		why = "a buffer may be in device memory, and it may not wait to find out";
	else
		err = vote_on_devices(*comm, call, &why);
	if (err)
		return error_raise(handle, call->function, err);
	return why ? report_hand_over(call->collective, call->function, why) : MPI_SUCCESS;
}

static inline int admit(MPI_Comm handle, const struct call *call, enum form form,
			struct comm **comm)
{
	*comm = handles_get(&comms, (uintptr_t)handle);
	if (likely(*comm && (*comm)->id && layer.state == LAYER_ON && !layer.device_memory))
		return MPI_SUCCESS;
	return admit_slowly(handle, call, form, comm);
}

static inline void count(struct run *run)
{
	if (unlikely(run->is_new))
		report_count(run->collective, BUILT);
	run->is_new = false;
	if (run->form != PERSISTENT)
		report_count(run->collective, RAN);
}

LAYER_FLATTEN int call_blocking(MPI_Comm handle, const struct call *call)
{
	struct comm *comm;
	struct run *run;
	int err = admit(handle, call, BLOCKING, &comm);

	if (unlikely(err))
		return err;
	err = begin(comm, call, BLOCKING, NULL, &run);
	if (likely(!err)) {
		count(run);
		err = end(run);
	}
	return unlikely(err) ? error_raise(handle, call->function, err) : MPI_SUCCESS;
}

LAYER_FLATTEN int call_with_request(MPI_Comm handle, const struct call *call, enum form form,
				    MPI_Request *request)
{
	struct comm *comm;
	struct run *run;
	int err = admit(handle, call, form, &comm);

	if (unlikely(err))
		return err;
	err = begin(comm, call, form, request, &run);
	if (unlikely(err))
		return error_raise(handle, call->function, err);
	count(run);
	return MPI_SUCCESS;
}
