/* The provider that is linked into this program, and its objects, on loopback. */
#ifndef SCHED_TEST_NODE_H
#define SCHED_TEST_NODE_H

#include <criterion/criterion.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_sched.h>

#include "base/clock.h"

#define API_VERSION FI_VERSION(1, 17)
#define LENGTH(array) (sizeof(array) / sizeof(*(array)))

#define assert_ok(call)                                                         \
	do {                                                                    \
		int ret_ = (int)(call);                                         \
		cr_assert_eq(ret_, 0, "%s: %s", #call, fi_strerror(abs(ret_))); \
	} while (0)

struct node {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
};

/* Once in each test, before all else. */
void load_provider(void);
/* Whether the provider has logged a warning with this text since the last call. */
bool has_warned(const char *text);

/* The provider's own entry points: libfabric's would hide what errors they return. */
int get_offers(uint64_t caps, struct fi_info **offers);
int open_fabric(struct fi_info *info, struct fid_fabric **fabric);

/* Opens what is still NULL, from the domain on. */
void open_node(struct node *node);
/* Closes the endpoint, and all else but the info. */
void close_node(struct node *node);
fi_addr_t insert_name(struct node *node, struct fid_ep *ep);

/* Reads the CQ once.  -FI_EAGAIN, or else 0 or the positive error, and the context. */
int poll_event(struct fid_cq *cq, void **context);
/* The same, but fails the test if nothing comes. */
int await_event(struct fid_cq *cq, void **context);

/* A time by which only a hang can have kept something from happening. */
static inline uint64_t hang_deadline(void)
{
	return sched_now() + 20 * SCHED_SECOND;
}

struct usage {
	long allocations;
	int descriptors;
};

struct usage current_usage(void);
void assert_no_leak(struct usage before, unsigned int failed_allocation);

#endif
