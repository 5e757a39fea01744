#include "util/mpi/intercept/call.h"

#include "util/mpi/intercept/request.h"
#include "util/mpi/intercept/shortcut.h"
#include "util/mpi/intercept/timed.h"
#include "util/mpi/runtime/device.h"
#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/refusal.h"
#include "util/mpi/runtime/report.h"

struct shortcut shortcuts[NUM_COLLECTIVES];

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
	enum fisched_coll_kind kind = shapes[call->collective].kind;
	int err = *comm && (*comm)->is_ready ? MPI_SUCCESS :
		  *comm && (*comm)->declined ? hand_over(call, (*comm)->declined) :
					       admit_slowly(handle, call, form, comm);

	if (err || !((*comm)->library_kinds >> kind & 1) ||
	    !coll_wants_library((*comm)->group.layout, kind,
				coll_has_common_len(kind) ? call_size(call, *comm) : 0,
				form == BLOCKING))
		return err;
	if (form == BLOCKING && !timing.is_on)
		shortcut_keep(handle, call);
	return hand_over(call, "FI_SCHED_COLL_TUNING or FI_SCHED_COLL_ALGORITHM says so");
}

static inline void count(struct run *run)
{
	if (unlikely(run->is_new))
		report_count(run->collective, BUILT);
	run->is_new = false;
	if (run->form != PERSISTENT)
		report_count(run->collective, RAN);
}

/* `algorithm` may be NULL. */
static inline int serve(MPI_Comm handle, struct comm *comm, const struct call *call, enum form form,
			MPI_Request *request, const char **algorithm)
{
	struct run *run;
	int err = begin(comm, call, form, request, &run);

	if (likely(!err)) {
		count(run);
		if (algorithm)
			*algorithm = run->deferred ? "(gathers operands)" :
						     run->cached.reusable.algorithm;
		if (form == BLOCKING)
			err = end(run);
	} else if (err == LAYER_DECLINED) {
		return hand_over(call, "its op calls MPI, and needs MPI_THREAD_MULTIPLE");
	}
	return unlikely(err) ? error_raise(handle, call->function, err) : MPI_SUCCESS;
}

static enum link link_of(const struct fisched_layout *layout)
{
	uint32_t traits = layout->shape.traits;

	if (layout->size == 1)
		return LINK_SELF;
	if (!(traits & COLL_NETWORK))
		return LINK_SHM;
	return traits & COLL_SHARED_HOSTS && !(layout->flags & FISCHED_LAYOUT_NO_SHM) ? LINK_BOTH :
											LINK_CORE;
}

/* For a communicator that is not plain.  `comm` is NULL if it is new. */
static LAYER_NOINLINE LAYER_FLATTEN int call_with_care(MPI_Comm handle, struct comm *comm,
						       const struct call *call, enum form form,
						       MPI_Request *request)
{
	double since = call_start_timing();
	const char *algorithm = NULL;
	int err = admit(handle, call, form, &comm);

	if (!err)
		err = serve(handle, comm, call, form, request, &algorithm);
	if (unlikely(since) && !err && algorithm)
		timed_collective(comm, call, form, request, since, link_of(comm->group.layout),
				 algorithm);
	return err;
}

LAYER_FLATTEN int call_blocking(MPI_Comm handle, const struct call *call)
{
	struct comm *comm = handles_get(&comms, (uintptr_t)handle);

	return likely(comm && comm->is_plain) ? serve(handle, comm, call, BLOCKING, NULL, NULL) :
						call_with_care(handle, comm, call, BLOCKING, NULL);
}

LAYER_FLATTEN int call_with_request(MPI_Comm handle, const struct call *call, enum form form,
				    MPI_Request *request)
{
	struct comm *comm = handles_get(&comms, (uintptr_t)handle);

	return likely(comm && comm->is_plain) ? serve(handle, comm, call, form, request, NULL) :
						call_with_care(handle, comm, call, form, request);
}

void call_time_library(MPI_Comm handle, const struct call *call, enum form form,
		       const MPI_Request *request, double since)
{
	struct comm *comm;

	if (report_own_reason && !comm_get(handle, &comm))
		timed_collective(comm, call, form, request, since, LINK_LIBRARY, report_own_reason);
}
