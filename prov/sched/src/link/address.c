#include "link/address.h"

#include <arpa/inet.h>
#include <assert.h>
#include <ctype.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "link/inet.h"

/* In the place of a socket address's family, and none of those. */
#define WRAPPED 0x5c4e
#define MOST_IN_HEX 16

/* The core's name follows, padded with zeros. */
struct wrapping {
	sa_family_t family;
	uint16_t len; /* of the whole */
	char host[sizeof(uint64_t)];
};

static_assert(sizeof(union sched_inet) <= SCHED_ADDRESS_MAX, "an address holds either family");

uint64_t sched_host_id(void)
{
	/* Clones of a virtual machine may have nothing but their names to tell them apart. */
	struct {
		char boot[40], name[HOST_NAME_MAX + 8];
	} host = { 0 };
	int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	struct stat network = { 0 };

	if (fd >= 0 && read(fd, host.boot, sizeof(host.boot)) < 0)
		*host.boot = 0;
	if (fd >= 0)
		close(fd);
	gethostname(host.name, sizeof(host.name));
	stat("/proc/thread-self/ns/net", &network);
	return sched_hash_bytes(network.st_ino, &host, sizeof(host));
}

bool sched_address_wrap(struct sched_address *address, size_t len, uint64_t host, const void *name,
			size_t name_len)
{
	struct wrapping wrapping = { .family = WRAPPED, .len = (uint16_t)len };

	if (sizeof(wrapping) + name_len > len)
		return false;
	*address = (struct sched_address){ .host = host, .len = (uint32_t)len };
	memcpy(wrapping.host, &host, sizeof(host));
	memcpy(address->bytes, &wrapping, sizeof(wrapping));
	memcpy(address->bytes + sizeof(wrapping), name, name_len);
	return true;
}

bool sched_address_is_wrapped(const struct sched_address *address)
{
	return sched_inet_of(address).any.sa_family == WRAPPED;
}

void sched_address_unwrap(const struct sched_address *address, char name[SCHED_ADDRESS_MAX])
{
	size_t skip = sched_address_is_wrapped(address) ? sizeof(struct wrapping) : 0;

	memset(name, 0, SCHED_ADDRESS_MAX);
	memcpy(name, address->bytes + skip, address->len - skip);
}

static bool read_wrapped(struct sched_address *address, const char *name)
{
	struct wrapping wrapping;
	uint64_t host;

	memcpy(&wrapping, name, sizeof(wrapping));
	memcpy(&host, wrapping.host, sizeof(host));
	return wrapping.len > sizeof(wrapping) && wrapping.len <= SCHED_ADDRESS_MAX &&
	       sched_address_wrap(address, wrapping.len, host, name + sizeof(wrapping),
				  wrapping.len - sizeof(wrapping));
}

static bool is_v4(const struct sched_address *address)
{
	return address->len == sizeof(struct sockaddr_in);
}

bool sched_address_read(struct sched_address *address, const void *name)
{
	uint64_t ip[2] = { 0 };
	union sched_inet inet;
	sa_family_t family;

	*address = (struct sched_address){ 0 };
	memcpy(&family, name, sizeof(family));
	if (family != AF_INET && family != AF_INET6)
		return family == WRAPPED && read_wrapped(address, name);
	address->len = family == AF_INET ? sizeof(inet.in) : sizeof(inet.in6);
	memcpy(address->bytes, name, address->len);
	inet = sched_inet_of(address);
	if (family == AF_INET)
		ip[0] = inet.in.sin_addr.s_addr;
	else
		memcpy(ip, &inet.in6.sin6_addr, sizeof(ip));
	address->host = sched_hash_of(ip[0] + sched_hash_of(ip[1], 0), 0);
	return true;
}

size_t sched_address_len(const struct fi_info *core_info)
{
	bool is_fixed = core_info->addr_format != FI_ADDR_STR && core_info->src_addrlen;

	if (!sched_format_is_inet(core_info->addr_format))
		return MIN(is_fixed ? sizeof(struct wrapping) + core_info->src_addrlen : SIZE_MAX,
			   SCHED_ADDRESS_MAX);
	return core_info->src_addrlen == sizeof(struct sockaddr_in6) ? sizeof(struct sockaddr_in6) :
								       sizeof(struct sockaddr_in);
}

uint64_t sched_address_hash(const struct sched_address *address)
{
	if (sched_address_is_wrapped(address))
		return sched_hash_bytes(0, address->bytes, address->len);
	return address->host + sched_hash_of(0, sched_inet_port(address));
}

/* The scope of an IPv6 address is left out: each host numbers its interfaces itself. */
bool sched_inet_same_ip(const struct sched_address *a, const struct sched_address *b)
{
	union sched_inet x = sched_inet_of(a), y = sched_inet_of(b);

	if (a->len != b->len)
		return false;
	if (is_v4(a))
		return x.in.sin_addr.s_addr == y.in.sin_addr.s_addr;
	return IN6_ARE_ADDR_EQUAL(&x.in6.sin6_addr, &y.in6.sin6_addr);
}

bool sched_address_equal(const struct sched_address *a, const struct sched_address *b)
{
	if (sched_address_is_wrapped(a) || sched_address_is_wrapped(b))
		return a->len == b->len && !memcmp(a->bytes, b->bytes, a->len);
	return sched_inet_same_ip(a, b) && sched_inet_port(a) == sched_inet_port(b);
}

struct sched_address sched_address_wildcard(const struct sched_address *address)
{
	struct sockaddr_in6 any = { .sin6_family = sched_inet_of(address).any.sa_family,
				    .sin6_port = sched_inet_port(address) };
	struct sched_address wildcard = *address;

	if (!sched_address_is_wrapped(address))
		sched_address_read(&wildcard, &any);
	return wildcard;
}

bool sched_address_is_wildcard(const struct sched_address *address)
{
	struct sched_address wildcard = sched_address_wildcard(address);

	return !sched_address_is_wrapped(address) && sched_inet_same_ip(address, &wildcard);
}

bool sched_address_is_blank(const struct sched_address *address)
{
	return !sched_inet_port(address) && sched_address_is_wildcard(address);
}

bool sched_address_is_local(const struct sched_address *address, uint64_t host,
			    const struct ifaddrs *interfaces)
{
	in_addr_t ip = ntohl(sched_inet_of(address).in.sin_addr.s_addr);
	struct sched_address own;

	if (sched_address_is_wrapped(address))
		return address->host == host;
	if (sched_address_is_wildcard(address) ||
	    (is_v4(address) && ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET))
		return true;
	for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
		if (at->ifa_addr && sched_address_read(&own, at->ifa_addr) &&
		    sched_inet_same_ip(address, &own))
			return true;
	}
	return false;
}

const char *sched_address_scheme(const struct sched_address *address)
{
	if (sched_address_is_wrapped(address))
		return "fi_sched";
	return is_v4(address) ? "fi_sockaddr_in" : "fi_sockaddr_in6";
}

/* The core's name, as text if it is that, and enough of the host to tell it from others. */
static struct sched_address_text format_wrapped(const struct sched_address *address)
{
	size_t len = address->len - sizeof(struct wrapping), first = 0, at = 0;
	struct sched_address_text text;
	char name[SCHED_ADDRESS_MAX];
	bool is_text = true;

	sched_address_unwrap(address, name);
	while (len > 1 && !name[len - 1])
		len--;
	while (first < len - 1 && !name[first])
		first++;
	for (size_t i = 0; i < len; i++)
		is_text &= isascii(name[i]) && isgraph(name[i]);
	/* It has to leave room in the text of an error, and a name differs most at its end. */
	if (!is_text && len - first > MOST_IN_HEX)
		first = len - MOST_IN_HEX;
	for (size_t i = first; i < len; i++)
		at += (size_t)snprintf(text.text + at, sizeof(text.text) - at,
				       is_text ? "%c" : "%02x", (unsigned char)name[i]);
	snprintf(text.text + at, sizeof(text.text) - at, "@%08x", (uint32_t)address->host);
	return text;
}

struct sched_address_text sched_address_format(const struct sched_address *address)
{
	union sched_inet inet = sched_inet_of(address);
	struct sched_address_text name;
	char ip[INET6_ADDRSTRLEN] = "";

	if (sched_address_is_wrapped(address))
		return format_wrapped(address);
	inet_ntop(inet.any.sa_family,
		  is_v4(address) ? (void *)&inet.in.sin_addr : (void *)&inet.in6.sin6_addr, ip,
		  sizeof(ip));
	snprintf(name.text, sizeof(name.text), is_v4(address) ? "%s:%u" : "[%s]:%u", ip,
		 ntohs(inet.in.sin_port));
	return name;
}
