/*
 * A core provider for tests that stands in for an RDMA card, and aborts when its caller does what
 * efa or cxi forbids.  The caller serialises each domain, so there are no locks.
 */
#ifndef STRICT_H
#define STRICT_H

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <unistd.h>

#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>

#define MAX_PEERS 1024
#define MAX_REGIONS 16384
#define MAX_TRANSFER ((size_t)1 << 30)
#define MAX_IOV 2
#define MAX_INJECT 192
#define TX_SIZE 256 /* for each peer, so that one that is not ready holds up no other */
#define RX_SIZE 4096
#define SLOTS 64 /* the bits of a word */
#define SLOT_SIZE 8928
#define REMOTE_ACCESS (FI_REMOTE_READ | FI_REMOTE_WRITE)
#define SCRIBBLE 0xa5

#define REQUIRE(holds, rule) ((holds) ? (void)0 : strict_breach(rule))
#define FID_OPS(...)                                                          \
	{                                                                     \
		.size = sizeof(struct fi_ops), .ops_open = NOSYS, __VA_ARGS__ \
	}
#define NOSYS ((void *)strict_nosys)

struct rules {
	const char *like;
	uint64_t mode, order;
	int mr_mode;
	uint32_t addr_format;
	size_t addr_size, iov_limit, inject_size, rma_inject_size, msg_size, prefix, memlock;
	int read_ms;
	bool has_wait_fd, target_needs_av, recv_pins_region;
};

/* A message, or the notice of a write with CQ data. */
struct slot {
	uint64_t ticket, flags, data, len;
	char bytes[SLOT_SIZE];
};

/*
 * The part of an endpoint that its peers map.  It has no lock, which a stopped or killed peer
 * might keep.  Each side stores its own word before it loads the other's, sequentially consistent:
 * `ready` against `armed`, and the key of an access against that of a window.
 */
struct port {
	uint64_t id; /* the address: process, descriptor and serial number */
	void *home;  /* where the owner maps this */
	int bell_fd;
	ino_t bell_inode;
	_Atomic uint64_t closed, armed, posted, tickets, taken, ready, window_count;
	_Atomic uint64_t known[MAX_PEERS]; /* the owner's AV */
	struct access {
		_Atomic pid_t thread;
		_Atomic uint64_t key;
		struct iovec remote;
	} accesses[SLOTS];
	struct window {
		_Atomic uint64_t key; /* plus 1, as in an access, so that 0 is none */
		uint64_t base, start, len, access;
	} windows[MAX_REGIONS];
	struct slot slots[SLOTS];
};

struct peer {
	uint64_t id;
	struct port *port;		 /* NULL if it was gone when inserted */
	uint64_t checked_in, stalled_in; /* passes of progress */
	size_t queued;
	bool is_dead, knows_us;
};

struct op {
	TAILQ_ENTRY(op) link;
	struct fi_cq_data_entry entry;
	struct peer *peer;
	struct iovec iov[MAX_IOV];
	void *desc[MAX_IOV];
	size_t count, len, overflow;
	struct fi_rma_iov remote;
	struct fi_context2 scribble;
	int err, retry_ns;
	int64_t due_ms;
	bool is_silent, has_data, was_delayed, has_stalled;
	char injected[MAX_INJECT];
};

TAILQ_HEAD(ops, op);

struct region {
	struct fid_mr fid;
	struct domain *domain;
	struct endpoint *ep;
	uint64_t key, start, len, access;
	bool is_enabled;
};

struct domain {
	struct fid_domain fid;
	LIST_HEAD(, endpoint) endpoints;
	void *contexts; /* a tsearch tree of those in use */
	size_t users, region_count;
	bool has_prov_keys;
	struct region *regions[MAX_REGIONS];
};

struct av {
	struct fid_av fid;
	struct domain *domain;
	struct endpoint *ep;
	size_t count;
	struct peer peers[MAX_PEERS];
};

struct cq {
	struct fid_cq fid;
	struct domain *domain;
	struct endpoint *ep;
	int wait_fd, timer, bell[2];
	uint64_t armings;
};

struct endpoint {
	struct fid_ep fid;
	LIST_ENTRY(endpoint) link;
	struct domain *domain;
	struct av *av;
	struct cq *cq;
	struct port *port;
	struct ops sends, recvs, done;
	uint64_t caps, pass;
	unsigned int seed, bound_regions;
	bool is_enabled;
};

static inline _Noreturn void strict_breach(const char *rule)
{
	fprintf(stderr, "strict: %s\n", rule);
	/* A library that Debian's libfabric loads would turn the signal into exit(1). */
	signal(SIGABRT, SIG_DFL);
	abort();
}

static inline void *strict_alloc(size_t size)
{
	void *memory = calloc(1, size);

	REQUIRE(memory, "out of memory");
	return memory;
}

/* info.c */
extern struct rules strict;
ssize_t strict_nosys(void);

/* domain.c */
int strict_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **out, void *context);

/* mr.c */
extern struct fi_ops_mr strict_mr_ops;
struct region *strict_region(const struct domain *domain, const void *desc);
void strict_expose(struct endpoint *ep, const struct region *region);

/* ep.c */
int strict_ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **out,
		   void *context);

/* post.c */
extern struct fi_ops_msg strict_msg_ops;
extern struct fi_ops_rma strict_rma_ops;
void strict_retire(struct endpoint *ep, struct ops *list, struct op *op);

/* cq.c */
int strict_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **out,
		   void *context);
int strict_trywait(struct fid_fabric *fabric, struct fid **fids, int count);

/* progress.c */
int strict_transmit(struct endpoint *ep, struct op *op);
struct slot *strict_next_arrival(struct endpoint *ep);
void strict_progress(struct endpoint *ep);

/* port.c */
struct port *strict_port_create(void);
void strict_port_destroy(struct port *port);
struct port *strict_port_map(uint64_t id);
bool strict_port_is_alive(struct port *port);
void strict_port_wake(struct port *port);
int strict_port_spill(struct port *port, struct slot *slot, void *buf, size_t len, bool is_write);
int strict_port_access(struct port *port, const struct op *op);
void strict_port_revoke(struct port *port, struct window *window);

#endif
