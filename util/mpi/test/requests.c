/* The layer's requests among the library's, in every call that takes one. */
#include <stdlib.h>

#include "trial.h"

#define NUM_SLOTS 14
#define IN_FLIGHT 1000

enum kind {
	COLLECTIVE,
	PERSISTENT_COLLECTIVE,
	RECEIVE,
	PERSISTENT_RECEIVE,
	SEND,
	NULL_REQUEST,
	INACTIVE,
	NUM_KINDS,
};

struct slot {
	enum kind kind;
	struct trial *trial;
	int number; /* the tag, and what a message holds */
	int received;
	bool active;
};

struct batch {
	MPI_Request requests[NUM_SLOTS];
	struct slot slots[NUM_SLOTS];
	MPI_Status statuses[NUM_SLOTS];
	MPI_Status *wanted; /* those, or MPI_STATUSES_IGNORE */
	int active;
};

static bool is_persistent(enum kind kind)
{
	return kind == PERSISTENT_COLLECTIVE || kind == PERSISTENT_RECEIVE || kind == INACTIVE;
}

static MPI_Status *one_status(struct batch *batch)
{
	return batch->wanted == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : batch->statuses;
}

static void check_result(const struct batch *batch, const struct slot *slot, int place)
{
	const MPI_Status *status = &batch->statuses[place];
	bool receives = slot->kind == RECEIVE || slot->kind == PERSISTENT_RECEIVE;
	int cancelled, count;

	if (slot->trial)
		trial_check(slot->trial);
	CHECK(!receives || slot->received == slot->number);
	if (batch->wanted == MPI_STATUSES_IGNORE || slot->kind == SEND)
		return;
	MPI_Test_cancelled(status, &cancelled);
	CHECK(!cancelled);
	if (!receives)
		return;
	MPI_Get_count(status, MPI_INT, &count);
	CHECK(status->MPI_SOURCE == (rank + 1) % size && status->MPI_TAG == slot->number &&
	      count == 1);
}

/* Request `index` was reported as complete, with its status at `place`. */
static void completed(struct batch *batch, int index, int place)
{
	struct slot *slot = &batch->slots[index];

	CHECK(index >= 0 && index < NUM_SLOTS && slot->active);
	CHECK((batch->requests[index] != MPI_REQUEST_NULL) == is_persistent(slot->kind));
	check_result(batch, slot, place);
	slot->active = false;
	batch->active--;
}

static void by_wait(struct batch *batch)
{
	for (int i = NUM_SLOTS - 1; i >= 0; i--) {
		MPI_Wait(&batch->requests[i], one_status(batch));
		if (batch->slots[i].active)
			completed(batch, i, 0);
	}
}

static void by_test(struct batch *batch)
{
	for (int i = 0, done; batch->active; i = (i + 1) % NUM_SLOTS) {
		MPI_Test(&batch->requests[i], &done, one_status(batch));
		CHECK(done || batch->slots[i].active);
		if (done && batch->slots[i].active)
			completed(batch, i, 0);
	}
}

static void by_get_status(struct batch *batch)
{
	for (int i = 0, done; batch->active; i = (i + 1) % NUM_SLOTS) {
		MPI_Request_get_status(batch->requests[i], &done, one_status(batch));
		CHECK(done || batch->slots[i].active);
		if (!done || !batch->slots[i].active)
			continue;
		check_result(batch, &batch->slots[i], 0);
		/* MPICH 5.0 gives the status of a persistent receive only once. */
		MPI_Test(&batch->requests[i], &done,
			 MPI_VERSION >= 5 && batch->slots[i].kind == PERSISTENT_RECEIVE ?
				 MPI_STATUS_IGNORE :
				 one_status(batch));
		CHECK(done);
		completed(batch, i, 0);
	}
}

static void all_completed(struct batch *batch)
{
	for (int i = 0; i < NUM_SLOTS; i++) {
		if (batch->slots[i].active)
			completed(batch, i, i);
	}
}

static void by_waitall(struct batch *batch)
{
	MPI_Waitall(NUM_SLOTS, batch->requests, batch->wanted);
	all_completed(batch);
}

static void by_testall(struct batch *batch)
{
	for (int done = false; !done;) {
		for (int i = 0; i < NUM_SLOTS; i++)
			CHECK(!batch->slots[i].active || batch->requests[i] != MPI_REQUEST_NULL);
		MPI_Testall(NUM_SLOTS, batch->requests, &done, batch->wanted);
	}
	all_completed(batch);
}

static void by_any(struct batch *batch, bool waits)
{
	for (int index, done = true;;) {
		if (waits)
			MPI_Waitany(NUM_SLOTS, batch->requests, &index, one_status(batch));
		else
			MPI_Testany(NUM_SLOTS, batch->requests, &index, &done, one_status(batch));
		if (!batch->active) {
			CHECK(done && index == MPI_UNDEFINED);
			return;
		}
		if (done)
			completed(batch, index, 0);
		else
			CHECK(index == MPI_UNDEFINED);
	}
}

static void by_some(struct batch *batch, bool waits)
{
	for (int count, indices[NUM_SLOTS];;) {
		(waits ? MPI_Waitsome : MPI_Testsome)(NUM_SLOTS, batch->requests, &count, indices,
						      batch->wanted);
		if (!batch->active) {
			CHECK(count == MPI_UNDEFINED);
			return;
		}
		CHECK(count >= waits);
		for (int i = 0; i < count; i++)
			completed(batch, indices[i], i);
	}
}

static void by_waitany(struct batch *batch)
{
	by_any(batch, true);
}

static void by_testany(struct batch *batch)
{
	by_any(batch, false);
}

static void by_waitsome(struct batch *batch)
{
	by_some(batch, true);
}

static void by_testsome(struct batch *batch)
{
	by_some(batch, false);
}

static void create_slot(struct slot *slot, MPI_Request *request, uint64_t seed)
{
	*request = MPI_REQUEST_NULL;
	if (slot->kind <= PERSISTENT_COLLECTIVE)
		slot->trial =
			trial_create(MPI_COMM_WORLD, seed, (struct wishes){ .most_units = 300 });
	if (slot->kind == PERSISTENT_COLLECTIVE)
		trial_begin(slot->trial, PERSISTENT, request);
	else if (slot->kind == PERSISTENT_RECEIVE)
		MPI_Recv_init(&slot->received, 1, MPI_INT, (rank + 1) % size, slot->number,
			      MPI_COMM_WORLD, request);
	else if (slot->kind == INACTIVE)
		PERSISTENT(Barrier)(MPI_COMM_WORLD, MPI_INFO_NULL, request);
}

/* Persistent requests are started together.  The messages for the receives go out last. */
static void start_batch(struct batch *batch, bool again)
{
	MPI_Request persistent[NUM_SLOTS];
	int count = 0;

	for (int i = 0; i < NUM_SLOTS; i++) {
		struct slot *slot = &batch->slots[i];
		MPI_Request *request = &batch->requests[i];

		slot->active = slot->kind < NULL_REQUEST && (!again || is_persistent(slot->kind));
		slot->received = -1;
		if (!slot->active)
			continue;
		batch->active++;
		if (slot->trial)
			trial_refill(slot->trial);
		if (slot->kind == COLLECTIVE)
			trial_begin(slot->trial, NONBLOCKING, request);
		else if (slot->kind == RECEIVE)
			MPI_Irecv(&slot->received, 1, MPI_INT, (rank + 1) % size, slot->number,
				  MPI_COMM_WORLD, request);
		else if (slot->kind == SEND)
			MPI_Isend(&slot->number, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD,
				  request);
		else
			persistent[count++] = *request;
	}
	MPI_Startall(count, persistent);
	for (struct slot *slot = batch->slots; slot < batch->slots + NUM_SLOTS; slot++) {
		if (slot->active && (slot->kind == RECEIVE || slot->kind == PERSISTENT_RECEIVE))
			MPI_Send(&slot->number, 1, MPI_INT, (rank + size - 1) % size, slot->number,
				 MPI_COMM_WORLD);
	}
}

static void run_batches(void (*complete)(struct batch *batch))
{
	static uint64_t seed = 500000;

	/* Some batches have only the layer's requests, and some only the library's. */
	for (int round = 0; round < (quick ? 4 : 12); round++) {
		int first = round % 4 == 3 ? RECEIVE : 0;
		int end = round % 4 == 2 ? RECEIVE : round % 4 == 3 ? INACTIVE : NUM_KINDS;
		struct batch batch = { .wanted = round % 3 ? batch.statuses : MPI_STATUSES_IGNORE };

		for (int i = 0; i < NUM_SLOTS; i++) {
			uint64_t random = first_seed + ++seed;

			batch.slots[i] = (struct slot){ first + test_draw(&random, end - first),
							.number = i };
			create_slot(&batch.slots[i], &batch.requests[i], seed);
		}
		for (int again = 0; again < 2; again++) {
			start_batch(&batch, again);
			complete(&batch);
			CHECK(!batch.active);
		}
		for (int i = 0; i < NUM_SLOTS; i++) {
			if (is_persistent(batch.slots[i].kind))
				MPI_Request_free(&batch.requests[i]);
			CHECK(batch.requests[i] == MPI_REQUEST_NULL);
			if (batch.slots[i].trial)
				trial_free(batch.slots[i].trial);
		}
	}
}

#define MIXED(call)                     \
	static void mixed_##call(void)  \
	{                               \
		run_batches(by_##call); \
	}

MIXED(wait)
MIXED(test)
MIXED(get_status)
MIXED(waitall)
MIXED(testall)
MIXED(waitany)
MIXED(testany)
MIXED(waitsome)
MIXED(testsome)

static void never_started(void)
{
	MPI_Request request;
	MPI_Status status;
	int sum = -1, count;

	PERSISTENT(Allreduce)
	(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
	if (!rank) {
		MPI_Wait(&request, &status);
		MPI_Get_count(&status, MPI_INT, &count);
		CHECK(status.MPI_SOURCE == MPI_ANY_SOURCE && status.MPI_TAG == MPI_ANY_TAG &&
		      !count);
	}
	CHECK(request != MPI_REQUEST_NULL && sum == -1);
	MPI_Request_free(&request);
}

/* A wait for either must return the one that can complete, whoever's it is. */
static void only_one_can_complete(void)
{
	MPI_Request requests[2];
	int index;

	for (int first = 0; first < 2; first++) {
		if (rank == 0) {
			MPI_Ibarrier(MPI_COMM_WORLD, &requests[0]);
			MPI_Irecv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[1]);
			MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
			CHECK(index == first);
			MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
			MPI_Waitsome(2, requests, &(int){ 0 }, &index, MPI_STATUSES_IGNORE);
			CHECK(index == !first);
			continue;
		}
		for (int step = 0; step < 2; step++) {
			if (step == first) {
				MPI_Ibarrier(MPI_COMM_WORLD, requests);
				MPI_Wait(requests, MPI_STATUS_IGNORE);
			} else if (rank == 1) {
				MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
			}
			if (!step && rank == 1)
				MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		}
	}
}

/* Fortran and some language bindings keep a request as an integer. */
static void request_as_integer(void)
{
	MPI_Request request;
	int sum = rank + 1;

	MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
#ifdef MPI_ABI_VERSION
	request = MPI_Request_fromint(MPI_Request_toint(request));
#else
	request = MPI_Request_f2c(MPI_Request_c2f(request));
#endif
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	CHECK(sum == world_sum());
}

/* As MPICH's mpi_f08 module does.  The others are late, so rank 0 cannot be done by chance. */
static void request_by_profiling_names(void)
{
	MPI_Request request;
	int sum = rank + 1;

	if (rank)
		pause_for(20);
	MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
	PMPI_Wait(&request, MPI_STATUS_IGNORE);
	CHECK(request == MPI_REQUEST_NULL && sum == world_sum());

	PERSISTENT(Allreduce)
	(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
	PMPI_Start(&request);
	PMPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
	PMPI_Request_free(&request);
	CHECK(sum == size * world_sum());
}

static void communicator_freed_in_flight(void)
{
	struct trial *trials[NUM_SLOTS];
	MPI_Request requests[NUM_SLOTS];
	MPI_Comm comm;

	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	for (int i = 0; i < NUM_SLOTS; i++) {
		trials[i] = trial_create(comm, 600000 + i, (struct wishes){ 0 });
		trial_refill(trials[i]);
	}
	for (int i = 0; i < NUM_SLOTS; i++)
		trial_begin(trials[i], NONBLOCKING, &requests[i]);
	MPI_Comm_free(&comm);
	/* This one is likely to get the same handle. */
	MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &comm);
	check_allreduce(comm);
	MPI_Waitall(NUM_SLOTS, requests, MPI_STATUSES_IGNORE);
	MPI_Comm_free(&comm);
	for (int i = 0; i < NUM_SLOTS; i++) {
		trial_check(trials[i]);
		trial_free(trials[i]);
	}
}

/* Rank 0 starts last, so that few can end early.  The ranks wait in different orders. */
static void thousand_in_flight(void)
{
	static struct trial *trials[IN_FLIGHT];
	static MPI_Request requests[IN_FLIGHT];

	for (int i = 0; i < IN_FLIGHT; i++) {
		trials[i] = trial_create(MPI_COMM_WORLD, 700000 + i,
					 (struct wishes){ .most_units = i % 50 ? 10 : 5000 });
		trial_refill(trials[i]);
	}
	if (!rank)
		LIBRARY(Barrier)(MPI_COMM_WORLD);
	for (int i = 0; i < IN_FLIGHT; i++)
		trial_begin(trials[i], NONBLOCKING, &requests[i]);
	if (rank)
		LIBRARY(Barrier)(MPI_COMM_WORLD);
	for (int i = 0; i < IN_FLIGHT; i++) {
		int index = rank % 2 ? IN_FLIGHT - 1 - i : i;

		MPI_Wait(&requests[index], MPI_STATUS_IGNORE);
		trial_check(trials[index]);
		trial_free(trials[index]);
	}
}

const struct test request_tests[] = {
	TEST(mixed_wait),
	TEST(mixed_test),
	TEST(mixed_get_status),
	TEST(mixed_waitall),
	TEST(mixed_testall),
	TEST(mixed_waitany),
	TEST(mixed_testany),
	TEST(mixed_waitsome),
	TEST(mixed_testsome),
	TEST(never_started),
	TEST(only_one_can_complete),
	TEST(request_as_integer),
	TEST(request_by_profiling_names),
	TEST(communicator_freed_in_flight),
	TEST(thousand_in_flight),
	{ 0 },
};
