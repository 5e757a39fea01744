#include "util/mpi/intercept/request.h"

#include "util/mpi/intercept/timed.h"
#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/runtime/report.h"

struct handles requests;

static MPI_Status empty_status;

void requests_open(void)
{
	library.Wait(&(MPI_Request){ MPI_REQUEST_NULL }, &empty_status);
}

LAYER_COLD int request_create(struct run *run)
{
	MPI_Request request;
	bool added;

	if (PMPI_Recv_init(NULL, 0, MPI_BYTE, 0, LAYER_UNUSED_TAG, layer.self, &request))
		return error_set(MPI_ERR_NO_MEM, "the MPI library has no more requests");
	layer_lock();
	added = handles_add(&requests, (uintptr_t)request, run);
	layer_unlock();
	if (!added) {
		library.Request_free(&request);
		return error_no_memory();
	}
	run->request = request;
	return MPI_SUCCESS;
}

void request_destroy(struct cached_plan *entry)
{
	struct run *run = container_of(entry, struct run, cached);

	if (run->request != MPI_REQUEST_NULL) {
		layer_lock();
		handles_remove(&requests, (uintptr_t)run->request);
		layer_unlock();
		library.Request_free(&run->request);
	}
	run_destroy(run);
}

static LAYER_COLD int raise_for(const struct run *run, int err)
{
	return error_raise(run->comm->handle, run->function, err);
}

int request_complete(struct run *run, MPI_Request *request, MPI_Status *status)
{
	int err = run_finish(run);

	if (status != MPI_STATUS_IGNORE) {
		int kept = status->MPI_ERROR;

		*status = empty_status;
		status->MPI_ERROR = kept;
	}
	if (unlikely(err))
		err = raise_for(run, err);
	if (!request)
		return err;
	if (run->form == PERSISTENT) {
		run->state = RUN_INACTIVE;
	} else {
		*request = MPI_REQUEST_NULL;
		run_release(run);
	}
	return err;
}

static inline struct run *find(const MPI_Request *request)
{
	return request ? handles_get(&requests, (uintptr_t)*request) : NULL;
}

static inline bool is_idle_persistent(const struct run *run)
{
	return run->form == PERSISTENT && run->state == RUN_INACTIVE;
}

static inline int start(struct run *run)
{
	int err;

	if (unlikely(!is_idle_persistent(run)))
		return raise_for(run, error_set(MPI_ERR_REQUEST, "its request is active already"));
	err = run_start(run);
	if (unlikely(err))
		return raise_for(run, err);
	report_count(run->collective, RAN);
	return MPI_SUCCESS;
}

static inline int serve_start(MPI_Request *request)
{
	struct run *run = find(request);

	return run ? start(run) : library.Start(request);
}

static inline int serve_startall(int count, MPI_Request array[])
{
	bool has_ours = false;
	int err = MPI_SUCCESS;

	for (int i = 0; array && i < count && !has_ours; i++)
		has_ours = find(&array[i]);
	if (!has_ours)
		return library.Startall(count, array);
	for (int i = 0; i < count && !err; i++)
		err = serve_start(&array[i]);
	return err;
}

static inline int serve_free(MPI_Request *request)
{
	struct run *run = find(request);

	if (!run)
		return library.Request_free(request);
	if (!is_idle_persistent(run))
		return raise_for(run, error_set(MPI_ERR_REQUEST,
						"its request cannot be freed while it is active"));
	*request = MPI_REQUEST_NULL;
	run_release(run);
	return MPI_SUCCESS;
}

LAYER_API int MPI_Cancel(MPI_Request *request)
{
	struct run *run = find(request);

	return run ? raise_for(run,
			       error_set(MPI_ERR_REQUEST, "a collective cannot be cancelled")) :
		     library.Cancel(request);
}

TIMED_ENTRY(Start, serve_start, STARTS, 1, request, (MPI_Request * request), (request))
TIMED_ENTRY(Startall, serve_startall, STARTS, count, array, (int count, MPI_Request array[]),
	    (count, array))
TIMED_ENTRY(Request_free, serve_free, FREES, 1, request, (MPI_Request * request), (request))

REQUEST_CALLS(ALSO_AS_PMPI)
