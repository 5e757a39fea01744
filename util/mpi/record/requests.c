/* Following requests through the Start, Wait and Test calls. */
#include "util/mpi/record/requests.h"

#include <errno.h>

static struct handles requests;

void request_start(struct request *request)
{
	request->is_active = true;
	request->is_early = recorder.phase == BEFORE;
	request->filed.label = 0;
	(request->graph ? collective_start : transfer_start)(request);
}

void request_end(struct request *request, const MPI_Status *status)
{
	if (!request->is_active)
		return;
	request->is_active = false;
	if (!request->graph)
		transfer_end(request, status);
	if (request->filed.label && recorder.phase == DURING) {
		recorder_add_calc(false);
		events_add(&(struct event){ .kind = EVENT_AWAIT, .before = request->filed.label });
	}
}

void request_clear(struct request *request)
{
	if (request->holds_type)
		PMPI_Type_free(&request->buffer.type);
	fisched_graph_free(request->graph);
	comm_drop(request->comm);
}

static void discard(MPI_Request handle, struct request *request)
{
	if (handles_find(&requests, (uintptr_t)handle) == request)
		handles_remove(&requests, (uintptr_t)handle);
	request_clear(request);
	free(request);
}

static void enlist(MPI_Request handle, struct request *request)
{
	struct request *kept = recorder_alloc(sizeof(*kept));
	struct request *old = handles_find(&requests, (uintptr_t)handle);

	/* That one is over.  If another thread's wait has just ended it, that discards it. */
	if (old && old->is_claimed)
		handles_remove(&requests, (uintptr_t)handle);
	else if (old)
		discard(handle, old);
	if (kept && handles_add(&requests, (uintptr_t)handle, kept)) {
		*kept = *request;
		return;
	}
	recorder_fail(ENOMEM);
	request_clear(request);
	free(kept);
}

/* A library has one handle for all such sends, so a wait would not tell which of them it is for. */
static bool is_buffered_already(const struct request *request, MPI_Request handle)
{
	int is_over = false;

	if (!request->graph && !request->is_persistent && request->mode <= BUFFERED)
		PMPI_Request_get_status(handle, &is_over, MPI_STATUS_IGNORE);
	return is_over;
}

int request_carry_out(const struct handling *h, struct request *request)
{
	int last = h->call->num_args - 1, err, class;
	MPI_Status own = { 0 }, *status = &own;

	if (h->form == BLOCKING && request->mode == RECEIVE)
		status = status_at(h, last, &own);
	err = recorder_invoke(h);
	/* A receive that was refused has taken no message. */
	if (err && !PMPI_Error_class(err, &class) && class != MPI_ERR_TRUNCATE)
		request->peer = MPI_PROC_NULL;
	if (err || h->form == BLOCKING) {
		request_end(request, err ? NULL : status);
		request_clear(request);
		return err;
	}
	request->is_persistent = h->form == PERSISTENT;
	if (is_buffered_already(request, *ARG(h, MPI_Request *, last))) {
		transfer_abandon(request);
		request_clear(request);
		return MPI_SUCCESS;
	}
	if (!request->graph && (request->is_persistent || request->mode == RECEIVE))
		transfer_hold_type(request);
	enlist(*ARG(h, MPI_Request *, last), request);
	return MPI_SUCCESS;
}

int handle_start(const struct handling *h)
{
	int count = h->variant & OF_ARRAY ? ARG(h, int, 0) : 1;
	const MPI_Request *array = ARG(h, MPI_Request *, h->call->num_args - 1);

	recorder_stop_clock();
	for (int i = 0; array && i < count; i++) {
		struct request *request = handles_find(&requests, (uintptr_t)array[i]);

		if (request && !request->is_active) {
			request->site = site_of(h->call);
			request_start(request);
		}
	}
	return recorder_invoke(h);
}

int handle_free(const struct handling *h)
{
	const MPI_Request *handle = ARG(h, MPI_Request *, 0);
	struct request *request = handle ? handles_find(&requests, (uintptr_t)*handle) : NULL;
	MPI_Status status;
	int is_over = false;

	/* It may have been cancelled. */
	if (request && request->is_active && request->mode == RECEIVE)
		PMPI_Request_get_status(*handle, &is_over, &status);
	if (is_over)
		request_end(request, &status);
	if (request && request->is_active && !request->graph)
		transfer_abandon(request);
	if (request && !request->is_claimed)
		discard(*handle, request);
	return recorder_invoke(h);
}

/* A request that a call may end.  It is looked up first, since its handle is free after that. */
struct claim {
	MPI_Request handle;
	struct request *request;
};

/* The arguments of any Wait or Test. */
struct wait {
	int count;
	const MPI_Request *array;
	const int *index, *outcount, *indices, *flag;
	MPI_Status *statuses;
};

static struct wait read_wait(const struct handling *h, const MPI_Request *by_value)
{
	int at = 0;
	struct wait wait = { .count = h->variant & OF_ARRAY ? ARG(h, int, at++) : 1 };

	wait.array = h->variant & BY_VALUE ? by_value : ARG(h, MPI_Request *, at);
	wait.index = h->variant & HAS_INDEX ? ARG(h, int *, ++at) : NULL;
	wait.outcount = h->variant & HAS_INDICES ? ARG(h, int *, ++at) : NULL;
	wait.indices = h->variant & HAS_INDICES ? ARG(h, int *, ++at) : NULL;
	wait.flag = h->variant & HAS_FLAG ? ARG(h, int *, ++at) : NULL;
	return wait;
}

static bool claim_all(const struct wait *wait, struct claim *claims)
{
	bool has_any = false;

	for (int i = 0; i < wait->count; i++) {
		struct request *request = handles_find(&requests, (uintptr_t)wait->array[i]);

		if (request && (request->is_claimed || !request->is_active))
			request = NULL;
		claims[i] = (struct claim){ wait->array[i], request };
		if (request)
			has_any = request->is_claimed = true;
	}
	return has_any;
}

static void end_those_done(const struct wait *wait, const struct claim *claims, int err)
{
	const int *indices = wait->index ? wait->index : wait->indices;
	int count = wait->outcount ? *wait->outcount : wait->index ? 1 : wait->count;

	if ((wait->flag && !*wait->flag) || count == MPI_UNDEFINED ||
	    (wait->index && *wait->index == MPI_UNDEFINED))
		return;
	for (int n = 0; n < count; n++) {
		struct request *request = claims[indices ? indices[n] : n].request;

		if (request && !(err && wait->statuses[n].MPI_ERROR))
			request_end(request, &wait->statuses[n]);
	}
}

static void release_all(const struct wait *wait, const struct claim *claims, int err)
{
	for (int i = 0; i < wait->count; i++) {
		struct request *request = claims[i].request;

		if (!request)
			continue;
		request->is_claimed = false;
		if (err && wait->array[i] == MPI_REQUEST_NULL)
			request_end(request, NULL);
		if (!request->is_active && !request->is_persistent)
			discard(claims[i].handle, request);
	}
}

int handle_completion(const struct handling *h)
{
	MPI_Request by_value = ARG(h, MPI_Request, 0);
	struct wait wait = read_wait(h, &by_value);
	struct claim *claims = NULL;
	int err;

	if (requests.count && wait.array && wait.count > 0)
		claims = recorder_alloc(wait.count * (sizeof(*claims) + sizeof(MPI_Status)));
	if (!claims || !claim_all(&wait, claims)) {
		free(claims);
		return recorder_invoke(h);
	}
	recorder_stop_clock();
	wait.statuses = status_at(h, h->call->num_args - 1, (MPI_Status *)(claims + wait.count));
	err = recorder_invoke(h);
	if (!err || err == MPI_ERR_IN_STATUS)
		end_those_done(&wait, claims, err);
	release_all(&wait, claims, err);
	free(claims);
	return err;
}
