/* The addresses of the cores that use IP: an IP address and a port. */
#ifndef SCHED_INET_H
#define SCHED_INET_H

#include <netinet/in.h>
#include <string.h>

#include "link/address.h"

union sched_inet {
	struct sockaddr_in6 in6;
	struct sockaddr_in in;
	struct sockaddr any;
};

static inline union sched_inet sched_inet_of(const struct sched_address *address)
{
	union sched_inet inet;

	memcpy(&inet, address->bytes, sizeof(inet));
	return inet;
}

/* In network order.  It lies at the same place in both families. */
static inline in_port_t sched_inet_port(const struct sched_address *address)
{
	return sched_inet_of(address).in.sin_port;
}

bool sched_inet_same_ip(const struct sched_address *a, const struct sched_address *b);

#endif
