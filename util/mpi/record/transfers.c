/* Point-to-point calls.  A receive stands as an empty calc until it is known what it matched. */
#include <errno.h>

#include "util/mpi/record/requests.h"

/* The receives for which MPI_Mprobe has taken a message, by its handle. */
static struct handles messages;

/* False if the peer is in no block. */
static bool make_event(const struct request *request, int peer, int tag, uint64_t len,
		       struct event *event)
{
	const struct recorded_comm *comm = request->comm;

	if (peer < 0 || peer >= comm->size || tag < 0 || comm->members[peer] == MPI_UNDEFINED) {
		recorder_omit(OMITS_TRANSFERS);
		return false;
	}
	*event = (struct event){ .kind = request->mode == RECEIVE ? EVENT_RECV : EVENT_SEND,
				 .mode = request->mode,
				 .site = request->site,
				 .peer = comm->members[peer],
				 .tag = tag,
				 .comm = comm->id,
				 .len = len,
				 .at = request->buffer.at };
	return true;
}

static uint64_t room_of(const struct request *request)
{
	return request->buffer.count * request->buffer.size;
}

void transfer_start(struct request *request)
{
	struct event event = { .kind = EVENT_CALC };
	bool is_send = request->mode != RECEIVE;

	if (is_send && !make_event(request, request->peer, request->tag, room_of(request), &event))
		return;
	if (is_send && recorder.phase == BEFORE)
		block_skip_transfer(&event);
	if (recorder.phase != DURING)
		return;
	recorder_add_calc(false);
	if (is_send)
		values_note_send(&request->buffer);
	request->filed = events_add(&event);
}

static void note_receive(struct request *request, int peer, int tag, uint64_t len)
{
	struct event event;

	if (recorder.phase == DURING)
		values_note_receive(&request->buffer, len, request->filed.label);
	if (!make_event(request, peer, tag, len, &event))
		event = (struct event){ .kind = EVENT_WRITE, .len = len, .at = request->buffer.at };
	else if (request->is_early)
		block_skip_transfer(&event);
	if (request->filed.label)
		events_replace(request->filed, &event);
}

/* A receive has taken a message of unknown length, which the later ones must not be matched with.
 */
static void lose_receive(struct request *request)
{
	struct event event;

	if (!make_event(request, request->peer, request->tag, 0, &event))
		return;
	recorder_omit(OMITS_TRANSFERS);
	event.mode = LOST;
	if (request->is_early)
		block_skip_transfer(&event);
	if (request->filed.label)
		events_replace(request->filed, &event);
}

void transfer_end(struct request *request, const MPI_Status *status)
{
	int is_cancelled = false;
	MPI_Count len;

	/* The libraries cancel no send, and leave the status of one unset. */
	if (status && request->mode == RECEIVE)
		PMPI_Test_cancelled(status, &is_cancelled);
	if (!status && request->mode == RECEIVE) {
		lose_receive(request);
		return;
	}
	if (!status)
		recorder_omit(OMITS_TRANSFERS);
	if (!status && request->filed.label)
		events_replace(request->filed, &(struct event){ .kind = EVENT_CALC });
	if (!status || is_cancelled || request->mode != RECEIVE)
		return;
	PMPI_Get_elements_x(status, MPI_BYTE, &len);
	note_receive(request, status->MPI_SOURCE, status->MPI_TAG, len);
}

/* A send is then over in the file, since only the program knows when its memory is free. */
void transfer_abandon(struct request *request)
{
	struct event event;

	if (request->mode == RECEIVE) {
		lose_receive(request);
		return;
	}
	request->mode = BUFFERED;
	if (request->filed.label &&
	    make_event(request, request->peer, request->tag, room_of(request), &event))
		events_replace(request->filed, &event);
	request_end(request, &(MPI_Status){ 0 });
}

/* The program may free a type of its own at once.  MPI_Type_dup would call its callbacks. */
void transfer_hold_type(struct request *request)
{
	char name[MPI_MAX_OBJECT_NAME];
	int len;

	if (!request->buffer.size)
		return;
	PMPI_Type_get_name(request->buffer.type, name, &len);
	if (!strncmp(name, "MPI_", strlen("MPI_")))
		return;
	PMPI_Type_contiguous(1, request->buffer.type, &request->buffer.type);
	PMPI_Type_commit(&request->buffer.type);
	request->holds_type = true;
}

static bool read_buffer(const struct handling *h, int first, struct buffer *buffer)
{
	return buffer_describe(buffer, ARG(h, void *, first), count_at(h, first + 1),
			       ARG(h, MPI_Datatype, first + 2));
}

/* The arguments from `peer` on are the rank and the tag.  False if nothing is to be recorded. */
static bool read_envelope(const struct handling *h, int peer, int comm, struct request *request)
{
	request->peer = ARG(h, int, peer);
	request->tag = ARG(h, int, peer + 1);
	if (request->peer == MPI_PROC_NULL || recorder.phase == AFTER ||
	    !(request->comm = comm_of(ARG(h, MPI_Comm, comm))))
		return false;
	request->comm->refs++;
	request->site = site_of(h->call);
	return true;
}

int handle_transfer(const struct handling *h)
{
	struct request request = { .mode = h->variant };

	recorder_stop_clock();
	if (!read_buffer(h, 0, &request.buffer) || !read_envelope(h, 3, 5, &request))
		return recorder_invoke(h);
	if (h->form != PERSISTENT)
		request_start(&request);
	return request_carry_out(h, &request);
}

int handle_sendrecv(const struct handling *h)
{
	bool replaces = h->variant;
	struct request send = { .mode = replaces ? BUFFERED : STANDARD },
		       recv = { .mode = RECEIVE };
	int comm = h->call->num_args - 2, err;

	recorder_stop_clock();
	if (read_buffer(h, 0, &send.buffer) && read_envelope(h, 3, comm, &send))
		request_start(&send);
	if (replaces)
		request_end(&send, &(MPI_Status){ 0 });
	if (read_buffer(h, replaces ? 0 : 5, &recv.buffer) &&
	    read_envelope(h, comm - 2, comm, &recv))
		request_start(&recv);
	err = request_carry_out(h, &recv);
	request_end(&send, err ? NULL : &(MPI_Status){ 0 });
	request_clear(&send);
	return err;
}

/* The message is matched here, so this is the receive's place. */
static void take_message(const struct handling *h, MPI_Message message)
{
	struct request *request = recorder_alloc(sizeof(*request));

	if (!request || !read_envelope(h, 0, 2, request)) {
		free(request);
		return;
	}
	request->mode = RECEIVE;
	request_start(request);
	if (handles_find(&messages, (uintptr_t)message) ||
	    !handles_add(&messages, (uintptr_t)message, request)) {
		recorder_fail(ENOMEM);
		request_clear(request);
		free(request);
	}
}

int handle_probe(const struct handling *h)
{
	int err;

	recorder_stop_clock();
	err = recorder_invoke(h);
	if (!err && h->variant && (h->form == BLOCKING || *ARG(h, int *, 3)))
		take_message(h, *ARG(h, MPI_Message *, h->call->num_args - 2));
	return err;
}

int handle_matched_receive(const struct handling *h)
{
	const MPI_Message *message = ARG(h, MPI_Message *, 3);
	struct request *taken = message ? handles_find(&messages, (uintptr_t)*message) : NULL;
	struct request request;

	if (!taken)
		return recorder_invoke(h);
	recorder_stop_clock();
	handles_remove(&messages, (uintptr_t)*message);
	request = *taken;
	free(taken);
	read_buffer(h, 0, &request.buffer);
	return request_carry_out(h, &request);
}
