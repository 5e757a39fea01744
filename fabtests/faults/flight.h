/* A schedule of one transfer between ranks 0 and 1, so large that a fault can meet it under way. */
#ifndef TEST_FLIGHT_H
#define TEST_FLIGHT_H

#include "fence.h"

#define FLIGHT_LEN (24 * TEST_MIB)
#define FLIGHT_KEY 7
#define FLIGHT_TAG 0xf1

/* What rank 0 does. */
enum flight_kind {
	FLIGHT_SEND,
	FLIGHT_RECV,
	FLIGHT_WRITE,
	FLIGHT_READ,
};

struct flight {
	struct test_sched *sched; /* NULL on the target of an RMA */
	struct fence *fence;
	bool inbound; /* this rank's buffer is the destination */
};

/* Collective.  The ranks are connected when it returns, and nothing has started. */
struct flight *flight_open(struct test *t, enum flight_kind kind);

void flight_start(struct flight *flight);

/*
 * Collective, and opens the endpoints.  Leaves a message from SENDER stuck halfway:
 * RECEIVER has no thread, has asked for all of it, and has stopped reading.
 */
struct flight *flight_stall(struct test *t);

/* Returns the positive error, or checks the data and returns 0.  The fence is then raised. */
int flight_wait(struct flight *flight);

/* Four rows of a table, whose function finds the kind with FLIGHT_KIND. */
#define FLIGHT_CASE(function, suffix, kind, case_flags)                                         \
	{                                                                                       \
		.name = #function suffix, .run = (function), .ranks = 2, .flags = (case_flags), \
		.caps = FI_RMA, .arg = &flight_kinds[kind]                                      \
	}
#define FLIGHT_CASES(function, case_flags)                                                 \
	FLIGHT_CASE(function, "_send", FLIGHT_SEND, case_flags),                           \
		FLIGHT_CASE(function, "_receive", FLIGHT_RECV, (case_flags) | TEST_QUICK), \
		FLIGHT_CASE(function, "_rma_write", FLIGHT_WRITE, case_flags),             \
		FLIGHT_CASE(function, "_rma_read", FLIGHT_READ, case_flags)
#define FLIGHT_KIND(t) (*(const enum flight_kind *)(t)->arg)

extern const enum flight_kind flight_kinds[];

#endif /* TEST_FLIGHT_H */
