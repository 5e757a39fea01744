/* Short ways to move data and to build schedules.  A peer is a rank, or TEST_ANY. */
#ifndef TEST_TRANSFER_H
#define TEST_TRANSFER_H

#include "test.h"

#define TEST_ANY (-1)

fi_addr_t test_addr(const struct test *t, int peer);

/* One tagged call each, whose result they return.  With FI_SCHEDULE they prepare or update. */
ssize_t test_post_send(struct test *t, const void *buf, size_t len, int peer, uint64_t tag,
		       void *context, uint64_t flags);
ssize_t test_post_recv(struct test *t, void *buf, size_t len, int peer, uint64_t tag, void *context,
		       uint64_t flags);
ssize_t test_post_send_reduce(struct test *t, const void *buf, size_t len, int peer, uint64_t tag,
			      enum fi_datatype datatype, enum fi_op op, void *context,
			      uint64_t flags);

/* Repeats a call while it returns -FI_EAGAIN, making progress, and checks that it succeeds. */
#define CHECK_POSTED(t, call)                                           \
	do {                                                            \
		ssize_t posted;                                         \
                                                                        \
		while ((posted = (call)) == -FI_EAGAIN)                 \
			fi_cq_read((t)->fab.cq, NULL, 0);               \
		test_check_equal(__FILE__, __LINE__, #call, posted, 0); \
	} while (0)

/* Waits for the next entry of a tagged-format CQ, error or not, and returns its err field. */
int test_cq_next(struct fid_cq *cq, struct fi_cq_err_entry *entry);

/* The next entry of the endpoint's CQ must be a success with this context. */
void test_wait(struct test *t, void *context);

/* Whether the CQ stays empty while it is read for that long. */
bool test_cq_quiet(struct fid_cq *cq, unsigned int ms);

/* Blocking ordinary transfers; no other may be under way.  test_recv returns the length. */
void test_send(struct test *t, const void *buf, size_t len, int peer, uint64_t tag);
size_t test_recv(struct test *t, void *buf, size_t len, int peer, uint64_t tag);

/* A graph under construction, then a schedule.  Its context is this struct's address. */
struct test_sched {
	struct test *t;
	struct fid_sched *fid;
	struct fid_cq *cq;	 /* its own, bound to it */
	struct fi_context *cmds; /* garbage until prepared */
	size_t num_cmds;
	size_t max_cmds;
	ARRAY_OF(struct fi_sched_edge) edges;
	struct fi_sched_error error; /* the err_data of the last run that failed */
};

/* It is closed at the end of the case, unless test_sched_close has done that. */
struct test_sched *test_sched_open(struct test *t, size_t max_cmds);
void test_sched_close(struct test_sched *s);

/* The context of the next command, for the caller to prepare. */
struct fi_context *test_sched_add(struct test_sched *s);

/* These add a command and prepare it. */
struct fi_context *test_sched_send(struct test_sched *s, const void *buf, size_t len, int peer,
				   uint64_t tag);
struct fi_context *test_sched_recv(struct test_sched *s, void *buf, size_t len, int peer,
				   uint64_t tag);
struct fi_context *test_sched_send_reduce(struct test_sched *s, const void *buf, size_t len,
					  int peer, uint64_t tag, enum fi_datatype datatype,
					  enum fi_op op);
struct fi_context *test_sched_copy(struct test_sched *s, void *dst, const void *src, size_t len);
struct fi_context *test_sched_call(struct test_sched *s, fi_sched_call_fn fn, void *arg);
struct fi_context *test_sched_noop(struct test_sched *s);

/* Adds an edge, and returns after. */
struct fi_context *test_sched_edge(struct test_sched *s, struct fi_context *before,
				   struct fi_context *after, uint32_t flags);

/* Returns the result of fi_sched_setup_graph. */
int test_sched_setup(struct test_sched *s, uint64_t flags);

/* Waits for a run's CQ entry, checks its form, and returns 0 or its positive error. */
int test_sched_wait(struct test_sched *s);

/* One whole run, with the result of test_sched_wait. */
int test_sched_run(struct test_sched *s);

#endif /* TEST_TRANSFER_H */
