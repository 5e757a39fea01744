#include "util/mpi/intercept/call.h"

#include "util/mpi/intercept/request.h"
#include "util/mpi/runtime/device.h"
#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/refusal.h"
#include "util/mpi/runtime/report.h"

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
	if (unlikely(err) && err != LAYER_DECLINED)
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

static int hand_over(const struct call *call, const char *why)
{
	return report_hand_over(call->collective, call->function, why);
}

static bool uses_device(const struct call *call, struct comm *comm)
{
	struct translation tr;
	bool used = !translate(&tr, call, comm) &&
		    (device_holds(tr.in.first) || device_holds(tr.out.first));

	translation_free(&tr);
	return used;
}

/* Every member comes to the same answer, or the job ends. */
static LAYER_COLD int admit_slowly(MPI_Comm handle, const struct call *call, enum form form,
				   struct comm **comm)
{
	int err;

	if (!layer.is_on)
		return LAYER_DECLINED;
	/* The library knows whose handler is due.  Open MPI 4.1 would crash in some collectives. */
	if (handle == MPI_COMM_NULL) {
		PMPI_Comm_size(handle, &err);
		return MPI_ERR_COMM;
	}
	err = comm_get(handle, comm);
	if (!err && !(*comm)->declined)
		err = comm_need_id(*comm, form != NONBLOCKING);
	if (err)
		return error_raise(handle, call->function, err);

	if ((*comm)->declined)
		return hand_over(call, (*comm)->declined);
	if (!(*comm)->id)
		return hand_over(
			call,
			"its communicator was made out of sight, and it may not wait to name it");
	if ((*comm)->procs->checks_buffers && uses_device(call, *comm))
		report_forbid(call->function, "a buffer is in device memory");
	return MPI_SUCCESS;
}

static inline int admit(MPI_Comm handle, const struct call *call, enum form form,
			struct comm **comm)
{
	*comm = handles_get(&comms, (uintptr_t)handle);
	if (likely(*comm && (*comm)->is_plain))
		return MPI_SUCCESS;
	if (*comm && (*comm)->declined)
		return hand_over(call, (*comm)->declined);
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
	if (unlikely(err == LAYER_DECLINED))
		return hand_over(call, "its op calls MPI, and needs MPI_THREAD_MULTIPLE");
	if (unlikely(err))
		return error_raise(handle, call->function, err);
	count(run);
	return MPI_SUCCESS;
}
