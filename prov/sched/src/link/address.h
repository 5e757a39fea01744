/*
 * An endpoint's address: the bytes that fi_getname gives, and an id for its host.
 * Only the links look into the bytes.
 *
 * They are the core's if that has socket addresses.  Any other name says nothing of its host, and
 * may vary in length, so it is wrapped in one of ours.
 */
#ifndef SCHED_ADDRESS_H
#define SCHED_ADDRESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rdma/fabric.h>

/* A hello carries this many bytes, so a longer format changes the wire. */
#define SCHED_ADDRESS_MAX 64

struct ifaddrs;

struct sched_address {
	uint64_t host; /* every process computes it alike */
	char bytes[SCHED_ADDRESS_MAX];
	uint32_t len;
};

struct sched_address_text {
	char text[2 * SCHED_ADDRESS_MAX];
};

/* Reads a name at any alignment.  False unless its format is known. */
bool sched_address_read(struct sched_address *address, const void *name);
/* The length of the names that a domain of the core takes. */
size_t sched_address_len(const struct fi_info *core_info);

static inline bool sched_format_is_inet(uint32_t addr_format)
{
	return addr_format == FI_SOCKADDR || addr_format == FI_SOCKADDR_IN ||
	       addr_format == FI_SOCKADDR_IN6;
}

/* For this process's network namespace, on this boot of its machine. */
uint64_t sched_host_id(void);
/* Makes an address of `len` bytes around a name.  False if that does not fit. */
bool sched_address_wrap(struct sched_address *address, size_t len, uint64_t host, const void *name,
			size_t name_len);
bool sched_address_is_wrapped(const struct sched_address *address);
/* Writes the name as the core knows it. */
void sched_address_unwrap(const struct sched_address *address, char name[SCHED_ADDRESS_MAX]);

/* Every process computes it alike. */
uint64_t sched_address_hash(const struct sched_address *address);
bool sched_address_equal(const struct sched_address *a, const struct sched_address *b);
/* Whether it names neither a host nor an endpoint. */
bool sched_address_is_blank(const struct sched_address *address);

/* The name that the endpoint has if it listens on every interface. */
struct sched_address sched_address_wildcard(const struct sched_address *address);
bool sched_address_is_wildcard(const struct sched_address *address);
/* Whether it belongs to the host that has this id and these interfaces. */
bool sched_address_is_local(const struct sched_address *address, uint64_t host,
			    const struct ifaddrs *interfaces);

/* The format's name in fi_av_straddr. */
const char *sched_address_scheme(const struct sched_address *address);
struct sched_address_text sched_address_format(const struct sched_address *address);

/* Valid until the end of the expression. */
#define sched_address_str(address) (sched_address_format(address).text)

#endif
