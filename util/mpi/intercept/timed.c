#include "util/mpi/intercept/timed.h"

#include "util/mpi/intercept/request.h"
#include "util/mpi/runtime/library.h"

/* A look at a request may do its work.  One that takes longer than this has. */
#define QUICK_LOOK 20e-6

struct timed_request {
	uint32_t row;
	uint64_t size;
	bool is_fresh; /* it has started, and the program has not asked about it */
};

/* Under the layer's lock. */
static struct handles followed;

static void forget(MPI_Request handle)
{
	struct timed_request *request;

	layer_lock();
	request = handles_find(&followed, (uintptr_t)handle);
	if (request)
		handles_remove(&followed, (uintptr_t)handle);
	layer_unlock();
	free(request);
}

/* Gives the request as it was.  False if it is not followed. */
static bool note_use(MPI_Request handle, enum request_use use, struct timed_request *was)
{
	struct timed_request *request;

	layer_lock();
	request = handles_find(&followed, (uintptr_t)handle);
	if (request) {
		*was = *request;
		request->is_fresh = use == STARTS;
	}
	layer_unlock();
	return request;
}

/* A library has one handle for all requests that are over at once. */
static void follow(MPI_Request handle, struct timed_request value)
{
	struct timed_request *request = malloc(sizeof(*request));
	struct timed_request was;

	if (note_use(handle, AWAITS, &was) && was.is_fresh)
		timing_add(was.row, (struct timing_sums){ .in_background = 1 });
	forget(handle);
	if (!request)
		return;
	*request = value;
	layer_lock();
	if (handles_find(&followed, (uintptr_t)handle) ||
	    !handles_add(&followed, (uintptr_t)handle, request))
		free(request);
	layer_unlock();
}

void timed_collective(const struct comm *comm, const struct call *call, enum form form,
		      const MPI_Request *request, double since, enum link link, const char *how)
{
	double seconds = seconds_now() - since;
	uint64_t size = call_size(call, comm), calls = form != PERSISTENT;
	uint32_t row = timing_find_row(call->collective, form, size, link, how);

	timing_add(row, (struct timing_sums){ calls, calls * size, .seconds = seconds });
	if (form != BLOCKING)
		follow(*request, (struct timed_request){ row, size, form == NONBLOCKING });
}

static bool is_over_already(MPI_Request handle)
{
	struct run *run = request_active(handle);
	double since = seconds_now();
	int is_over = false;

	if (run) {
		progress_poll();
		is_over = run_is_over(run);
	} else {
		library.Request_get_status(handle, &is_over, MPI_STATUS_IGNORE);
	}
	return is_over && seconds_now() - since < QUICK_LOOK;
}

void timed_begin(struct timed_call *call, enum request_use use, int count, const MPI_Request *array)
{
	*call = (struct timed_call){ .array = array };
	for (int i = 0; array && i < count; i++) {
		struct timed_request was;

		call->num_given += array[i] != MPI_REQUEST_NULL;
		if (!note_use(array[i], use, &was))
			continue;
		if (!call->count)
			call->since = seconds_now();
		if (!array_append(call, (struct followed){ array[i], i, was.row }))
			continue;
		if (use == STARTS)
			timing_add(was.row, (struct timing_sums){ .calls = 1, .bytes = was.size });
		else if (use == AWAITS && was.is_fresh && is_over_already(array[i]))
			timing_add(was.row, (struct timing_sums){ .in_background = 1 });
	}
}

/* The requests of one call share its time equally. */
int timed_end(struct timed_call *call, int err)
{
	double share = call->count ? (seconds_now() - call->since) / call->num_given : 0;

	array_for_each (request, call) {
		timing_add(request->row, (struct timing_sums){ .seconds = share });
		if (call->array[request->index] == MPI_REQUEST_NULL)
			forget(request->handle);
	}
	array_free(call);
	return err;
}

void timed_close(void)
{
	for (size_t i = 0; followed.slots && i <= followed.mask; i++)
		free(followed.slots[i].object);
	handles_clear(&followed);
}
