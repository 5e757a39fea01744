/*
 * An endpoint's address: the bytes that fi_getname gives, and an id for its host.
 * Only the links look into the bytes.
 */
#ifndef SCHED_ADDRESS_H
#define SCHED_ADDRESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rdma/fabric.h>

/* A hello carries this many bytes, so a longer format changes the wire. */
#define SCHED_ADDRESS_MAX 28

struct ifaddrs;

struct sched_address {
	uint64_t host; /* every process computes it alike */
	char bytes[SCHED_ADDRESS_MAX];
	uint32_t len;
};

struct sched_address_text {
	char text[64];
};

/* Reads a name at any alignment.  False unless its format is known. */
bool sched_address_read(struct sched_address *address, const void *name);
/* The length of the names that a domain of the core takes. */
size_t sched_address_len(const struct fi_info *core_info);

/* Every process computes it alike. */
uint64_t sched_address_hash(const struct sched_address *address);
bool sched_address_equal(const struct sched_address *a, const struct sched_address *b);
/* Whether it names neither a host nor an endpoint. */
bool sched_address_is_blank(const struct sched_address *address);

/* The name that the endpoint has if it listens on every interface. */
struct sched_address sched_address_wildcard(const struct sched_address *address);
/* Whether it belongs to the host that has these interfaces. */
bool sched_address_is_local(const struct sched_address *address, const struct ifaddrs *interfaces);

/* The format's name in fi_av_straddr. */
const char *sched_address_scheme(const struct sched_address *address);
struct sched_address_text sched_address_format(const struct sched_address *address);

/* Valid until the end of the expression. */
#define sched_address_str(address) (sched_address_format(address).text)

#endif
