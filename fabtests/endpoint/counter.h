/* Counters that are bound to a case's endpoint. */
#ifndef TEST_COUNTER_H
#define TEST_COUNTER_H

#include "op.h"

/* Binds a new counter to t->fab.ep, which is not yet enabled.  Both close when the case ends. */
struct fid_cntr *counter_bind(struct test *t, enum fi_wait_obj wait_obj, uint64_t events);

/* Waits for that many successes, and checks that there are no more. */
void counter_expect(struct fid_cntr *cntr, uint64_t value);

#endif /* TEST_COUNTER_H */
