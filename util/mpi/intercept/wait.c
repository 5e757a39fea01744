/* The Wait and Test calls, over any mixture of the library's requests and ours. */
#include <stdlib.h>

#include "util/mpi/intercept/request.h"
#include "util/mpi/intercept/timed.h"
#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/runtime/progress.h"

/* The requests of one call.  Those of the get_status calls are only looked at. */
struct batch {
	int count;
	MPI_Request *array;
	bool only_look;
};

static inline bool has_ours(int count, const MPI_Request *array)
{
	for (int i = 0; array && i < count; i++)
		if (request_active(array[i]))
			return true;
	return false;
}

static inline int complete(const struct batch *batch, int i, struct run *run, MPI_Status *status)
{
	return request_complete(run, batch->only_look ? NULL : &batch->array[i], status);
}

/*
 * Completes one of ours into statuses[slot], which is or becomes one of `filled`.
 * `result` is the call's so far, and tells whether those have their errors set.
 */
static int complete_among(const struct batch *batch, int i, struct run *run, MPI_Status *statuses,
			  int slot, int filled, int result)
{
	bool ignored = statuses == MPI_STATUSES_IGNORE;
	int err = complete(batch, i, run, ignored ? MPI_STATUS_IGNORE : &statuses[slot]);

	if (!err && !result)
		return MPI_SUCCESS;
	for (int j = 0; !ignored && !result && j < filled; j++)
		statuses[j].MPI_ERROR = MPI_SUCCESS;
	if (!ignored)
		statuses[slot].MPI_ERROR = err;
	return result ? result : MPI_ERR_IN_STATUS;
}

/* After the library has completed its own, with `result`.  All of ours are over. */
static int complete_all(const struct batch *batch, MPI_Status *statuses, int result)
{
	for (int i = 0; i < batch->count; i++) {
		struct run *run = request_active(batch->array[i]);

		if (run)
			result = complete_among(batch, i, run, statuses, i, batch->count, result);
	}
	return result;
}

static bool has_others(const struct batch *batch)
{
	for (int i = 0; i < batch->count; i++)
		if (batch->array[i] != MPI_REQUEST_NULL && !request_active(batch->array[i]))
			return true;
	return false;
}

/* For a test of all, with one of ours still under way.  If one of the library's has failed, that
 * ends the call. */
static int progress_others(const struct batch *batch, MPI_Status *statuses)
{
	int result;

	if (batch->only_look || !has_others(batch)) {
		progress_library();
		return MPI_SUCCESS;
	}
	result = progress_library_requests(batch->count, batch->array, statuses);
	for (int i = 0; result && statuses != MPI_STATUSES_IGNORE && i < batch->count; i++)
		if (request_active(batch->array[i]))
			statuses[i].MPI_ERROR = MPI_ERR_PENDING;
	return result;
}

static int test_all(const struct batch *batch, int *flag, MPI_Status *statuses)
{
	int result;

	progress_poll();
	*flag = true;
	for (int i = 0; i < batch->count; i++) {
		struct run *run = request_active(batch->array[i]);

		if (run && !run_is_over(run))
			*flag = false;
	}
	if (!*flag)
		return progress_others(batch, statuses);
	result = batch->only_look ? library.Request_get_status_all(batch->count, batch->array, flag,
								   statuses) :
				    library.Testall(batch->count, batch->array, flag, statuses);
	return *flag ? complete_all(batch, statuses, result) : result;
}

static int test_any(const struct batch *batch, int *index, int *flag, MPI_Status *status)
{
	int result;

	progress_poll();
	for (int i = 0; i < batch->count; i++) {
		struct run *run = request_active(batch->array[i]);

		if (run && run_is_over(run)) {
			*index = i;
			*flag = true;
			return complete(batch, i, run, status);
		}
	}
	result = batch->only_look ?
			 library.Request_get_status_any(batch->count, batch->array, index, flag,
							status) :
			 library.Testany(batch->count, batch->array, index, flag, status);
	/* With nothing active of its own, the library has made no progress either. */
	if (!result && *flag && *index == MPI_UNDEFINED) {
		*flag = false;
		progress_library();
	}
	return result;
}

static int test_some(const struct batch *batch, int *outcount, int *indices, MPI_Status *statuses)
{
	int result;

	progress_poll();
	*outcount = 0;
	result = batch->only_look ?
			 library.Request_get_status_some(batch->count, batch->array, outcount,
							 indices, statuses) :
			 library.Testsome(batch->count, batch->array, outcount, indices, statuses);
	if (*outcount == MPI_UNDEFINED) {
		*outcount = 0;
		progress_library();
	}
	for (int i = 0; i < batch->count; i++) {
		struct run *run = request_active(batch->array[i]);

		if (run && run_is_over(run)) {
			result = complete_among(batch, i, run, statuses, *outcount, *outcount,
						result);
			indices[(*outcount)++] = i;
		}
	}
	return result;
}

static inline int test_one(struct run *run, MPI_Request *request, int *flag, MPI_Status *status)
{
	if (!run_is_over(run))
		progress_poll();
	*flag = run_is_over(run);
	if (*flag)
		return request_complete(run, request, status);
	progress_library();
	return MPI_SUCCESS;
}

/* In each call, arguments that are NULL are left for the library to complain of. */

static inline int serve_wait(MPI_Request *request, MPI_Status *status)
{
	struct run *run = request ? request_active(*request) : NULL;

	if (!run)
		return library.Wait(request, status);
	run_wait(run);
	return request_complete(run, request, status);
}

static inline int serve_test(MPI_Request *request, int *flag, MPI_Status *status)
{
	struct run *run = request && flag ? request_active(*request) : NULL;

	return run ? test_one(run, request, flag, status) : library.Test(request, flag, status);
}

static inline int serve_get_status(MPI_Request request, int *flag, MPI_Status *status)
{
	struct run *run = flag ? request_active(request) : NULL;

	return run ? test_one(run, NULL, flag, status) :
		     library.Request_get_status(request, flag, status);
}

/* The first of ours, from `at` on, that is not over; or the count. */
static inline int next_pending(const struct batch *batch, int at)
{
	for (; at < batch->count; at++) {
		struct run *run = request_active(batch->array[at]);

		if (run && !run_is_over(run))
			break;
	}
	return at;
}

/* Room for the library's requests to complete in, one by one. */
struct early {
	MPI_Status *statuses; /* by request */
	MPI_Status *latest;
	int *indices;
	bool *is_done;
};

static int complete_early(const struct batch *batch, const struct early *early, int result)
{
	int done = 0;
	int err =
		library.Testsome(batch->count, batch->array, &done, early->indices, early->latest);

	if (done == MPI_UNDEFINED)
		progress_library();
	for (int i = 0; done != MPI_UNDEFINED && i < done; i++) {
		early->is_done[early->indices[i]] = true;
		early->statuses[early->indices[i]] = early->latest[i];
		if (!err)
			early->statuses[early->indices[i]].MPI_ERROR = MPI_SUCCESS;
	}
	return result ? result : err;
}

/* The rest of a long wait, in which the library may move some requests only if it is given them. */
static LAYER_NOINLINE int wait_for_both(const struct batch *batch, int at, MPI_Status *statuses)
{
	size_t count = batch->count;
	struct early early = { .statuses =
				       calloc(count, 2 * sizeof(MPI_Status) + sizeof(int) + 1) };
	int result = MPI_SUCCESS, err;

	if (!early.statuses)
		return error_raise(MPI_COMM_NULL, "MPI_Waitall", error_no_memory());
	early.latest = early.statuses + count;
	early.indices = (int *)(early.latest + count);
	early.is_done = (bool *)(early.indices + count);
	while ((at = next_pending(batch, at)) < batch->count) {
		result = complete_early(batch, &early, result);
		progress_poll();
	}
	err = library.Waitall(batch->count, batch->array, statuses);
	for (size_t i = 0; statuses != MPI_STATUSES_IGNORE && i < count; i++) {
		if (early.is_done[i])
			statuses[i] = early.statuses[i];
		else if (result && !err)
			statuses[i].MPI_ERROR = MPI_SUCCESS;
	}
	free(early.statuses);
	return complete_all(batch, statuses, result ? result : err);
}

static inline int serve_waitall(int count, MPI_Request array[], MPI_Status *statuses)
{
	const struct batch batch = { count, array, false };
	unsigned int polls = 0;

	if (!has_ours(count, array))
		return library.Waitall(count, array, statuses);
	for (int at = 0; (at = next_pending(&batch, at)) < count; progress_poll()) {
		if (!progress_library_is_due(&polls))
			continue;
		if (has_others(&batch))
			return wait_for_both(&batch, at, statuses);
		progress_library();
	}
	return complete_all(&batch, statuses, library.Waitall(count, array, statuses));
}

static inline int serve_testall(int count, MPI_Request array[], int *flag, MPI_Status *statuses)
{
	if (!flag || !has_ours(count, array))
		return library.Testall(count, array, flag, statuses);
	return test_all(&(struct batch){ count, array, false }, flag, statuses);
}

static inline int serve_get_status_all(int count, const MPI_Request array[], int *flag,
				       MPI_Status *statuses)
{
	if (!flag || !has_ours(count, array))
		return library.Request_get_status_all(count, array, flag, statuses);
	return test_all(&(struct batch){ count, (MPI_Request *)array, true }, flag, statuses);
}

static inline int serve_waitany(int count, MPI_Request array[], int *index, MPI_Status *status)
{
	int result = MPI_SUCCESS;

	if (!index || !has_ours(count, array))
		return library.Waitany(count, array, index, status);
	for (int flag = false; !flag && !result;)
		result = test_any(&(struct batch){ count, array, false }, index, &flag, status);
	return result;
}

static inline int serve_testany(int count, MPI_Request array[], int *index, int *flag,
				MPI_Status *status)
{
	if (!index || !flag || !has_ours(count, array))
		return library.Testany(count, array, index, flag, status);
	return test_any(&(struct batch){ count, array, false }, index, flag, status);
}

static inline int serve_get_status_any(int count, const MPI_Request array[], int *index, int *flag,
				       MPI_Status *status)
{
	if (!index || !flag || !has_ours(count, array))
		return library.Request_get_status_any(count, array, index, flag, status);
	return test_any(&(struct batch){ count, (MPI_Request *)array, true }, index, flag, status);
}

static inline int serve_waitsome(int count, MPI_Request array[], int *outcount, int indices[],
				 MPI_Status *statuses)
{
	int result;

	if (!outcount || !indices || !has_ours(count, array))
		return library.Waitsome(count, array, outcount, indices, statuses);
	do
		result = test_some(&(struct batch){ count, array, false }, outcount, indices,
				   statuses);
	while (!*outcount && !result);
	return result;
}

static inline int serve_testsome(int count, MPI_Request array[], int *outcount, int indices[],
				 MPI_Status *statuses)
{
	if (!outcount || !indices || !has_ours(count, array))
		return library.Testsome(count, array, outcount, indices, statuses);
	return test_some(&(struct batch){ count, array, false }, outcount, indices, statuses);
}

static inline int serve_get_status_some(int count, const MPI_Request array[], int *outcount,
					int indices[], MPI_Status *statuses)
{
	if (!outcount || !indices || !has_ours(count, array))
		return library.Request_get_status_some(count, array, outcount, indices, statuses);
	return test_some(&(struct batch){ count, (MPI_Request *)array, true }, outcount, indices,
			 statuses);
}

TIMED_ENTRY(Wait, serve_wait, AWAITS, 1, request, (MPI_Request * request, MPI_Status *status),
	    (request, status))
TIMED_ENTRY(Test, serve_test, AWAITS, 1, request,
	    (MPI_Request * request, int *flag, MPI_Status *status), (request, flag, status))
TIMED_ENTRY(Request_get_status, serve_get_status, AWAITS, 1, &request,
	    (MPI_Request request, int *flag, MPI_Status *status), (request, flag, status))
TIMED_ENTRY(Waitall, serve_waitall, AWAITS, count, array,
	    (int count, MPI_Request array[], MPI_Status *statuses), (count, array, statuses))
TIMED_ENTRY(Testall, serve_testall, AWAITS, count, array,
	    (int count, MPI_Request array[], int *flag, MPI_Status *statuses),
	    (count, array, flag, statuses))
TIMED_ENTRY(Request_get_status_all, serve_get_status_all, AWAITS, count, array,
	    (int count, const MPI_Request array[], int *flag, MPI_Status *statuses),
	    (count, array, flag, statuses))
TIMED_ENTRY(Waitany, serve_waitany, AWAITS, count, array,
	    (int count, MPI_Request array[], int *index, MPI_Status *status),
	    (count, array, index, status))
TIMED_ENTRY(Testany, serve_testany, AWAITS, count, array,
	    (int count, MPI_Request array[], int *index, int *flag, MPI_Status *status),
	    (count, array, index, flag, status))
TIMED_ENTRY(Request_get_status_any, serve_get_status_any, AWAITS, count, array,
	    (int count, const MPI_Request array[], int *index, int *flag, MPI_Status *status),
	    (count, array, index, flag, status))
TIMED_ENTRY(Waitsome, serve_waitsome, AWAITS, count, array,
	    (int count, MPI_Request array[], int *outcount, int indices[], MPI_Status *statuses),
	    (count, array, outcount, indices, statuses))
TIMED_ENTRY(Testsome, serve_testsome, AWAITS, count, array,
	    (int count, MPI_Request array[], int *outcount, int indices[], MPI_Status *statuses),
	    (count, array, outcount, indices, statuses))
TIMED_ENTRY(Request_get_status_some, serve_get_status_some, AWAITS, count, array,
	    (int count, const MPI_Request array[], int *outcount, int indices[],
	     MPI_Status *statuses),
	    (count, array, outcount, indices, statuses))

WAIT_CALLS(ALSO_AS_PMPI)
