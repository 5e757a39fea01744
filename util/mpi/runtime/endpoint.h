/* The layer's endpoint, layer.ep, and what it stands on.  Each int is an error class. */
#ifndef LAYER_ENDPOINT_H
#define LAYER_ENDPOINT_H

#include <netinet/in.h>

#include "util/mpi/runtime/layer.h"

union address {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

static inline socklen_t address_size(const union address *address)
{
	return address->any.sa_family == AF_INET ? sizeof(address->in) : sizeof(address->in6);
}

union address address_of_offer(const struct fi_info *offer);
/* As memcmp, by family and IP address. */
int address_compare_ips(const union address *a, const union address *b);

/* The provider's offers, for the caller to free. */
int endpoint_find_offers(struct fi_info **offers);
/* Each gives the first of those with an RDMA core, or without, that the endpoint can still have. */
struct fi_info *endpoint_card_offer(struct fi_info *offers);
struct fi_info *endpoint_plain_offer(struct fi_info *offers);

struct endpoint_name {
	union {
		union address address; /* if the offer has socket addresses */
		char bytes[FI_NAME_MAX];
	};
	size_t len;
};

/* Opens it unless it is open, and gives its name. */
int endpoint_open(struct fi_info *offer, struct endpoint_name *name);
/* Whether the process may open what that many peers on its host will take. */
int endpoint_check_descriptors(uint32_t local_peers, bool uses_shm);
/* The addresses lie end to end. */
int endpoint_add_peers(const void *addresses, uint32_t count, fi_addr_t *addrs);
void endpoint_close(void);

#endif
