/* What fi_getinfo offers, and the core provider behind each offer. */
#ifndef SCHED_INFO_H
#define SCHED_INFO_H

#include <stdbool.h>

#include <rdma/fi_sched.h>

#include "link/cores.h"

#define SCHED_RMA_CAPS (FI_RMA | FI_ATOMIC | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
/* The top bit marks it as a provider's own.  The other is FI_SCHED_PROTO_RDMA. */
#define SCHED_PROTOCOL 0x8005c4edU
#define SCHED_ORDER_WITH_SENDS (FI_ORDER_RAS | FI_ORDER_WAS | FI_ORDER_SAR | FI_ORDER_SAW)
#define SCHED_TX_OP_FLAGS                                                        \
	(FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | \
	 FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)
#define SCHED_RX_OP_FLAGS (FI_COMPLETION | FI_MULTI_RECV)

/* Questions to the cores: query.c */

#define SCHED_MOST_CORES 16

struct sched_query {
	uint32_t version;
	const char *node;
	const char *service;
	uint64_t flags;
	const struct fi_info *hints;
	bool is_reopen; /* the hints are an offer of ours, of which only the source counts */
};

struct sched_candidate {
	char name[32];
	const struct sched_core_type *type;
	bool is_rdma;
	bool reaches_other_hosts;
};

/* Finds libfabric's functions.  False if it cannot. */
bool sched_select_init(void);
void sched_free_info(struct fi_info *info);
/* Whether the call is libfabric's or ours, for a core. */
bool sched_is_inner_query(uint64_t flags);

/* Each takes longer to search than the one before. */
enum sched_core_range {
	SCHED_TCP_CORES,
	SCHED_NETWORK_CORES,
	SCHED_ALL_CORES, /* those that reach only this host too */
};

/* Fastest first.  Returns how many, or -FI_ENOMEM. */
int sched_list_cores(const struct sched_query *query, enum sched_core_range range,
		     struct sched_candidate cores[SCHED_MOST_CORES]);
/* The core's own fi_info for endpoints that would have these capabilities. */
int sched_ask_core(const struct sched_query *query, const struct sched_candidate *core,
		   uint64_t caps, struct fi_info **list);
/* Frees those of other providers. */
void sched_keep_only(struct fi_info **first, const char *name);

/* Selection: select.c */

int sched_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		  const struct fi_info *hints, struct fi_info **info);

/* The core's fi_info for one of our offers.  `core` names it, or is NULL for the offer's own. */
int sched_core_info(uint32_t version, const struct fi_info *offer, const char *core,
		    struct fi_info **core_info);

/* Attributes: info.c.  Hints, and any of their parts, may be NULL. */

/* The first attribute that this provider cannot give, or NULL. */
const char *sched_unmet_hint(const struct fi_info *hints, bool has_thread);
uint64_t sched_caps_named(const struct fi_info *hints);
/* The capabilities that the hints ask for, with defaults filled in. */
uint64_t sched_caps_wanted(const struct fi_info *hints);
/* Whether RMA and atomics are wanted only because the hints name no kind of transfer. */
bool sched_caps_are_open(const struct fi_info *hints);
/* Rewrites a core's fi_info as our offer. */
void sched_make_offer(struct fi_info *info, const struct sched_core_type *type,
		      const struct fi_info *hints, uint64_t caps, bool has_thread);

#endif
