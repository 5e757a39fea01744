/* An enabled RDM endpoint on loopback, which lasts as long as the process.  A failure exits. */
#ifndef BENCH_ENDPOINT_H
#define BENCH_ENDPOINT_H

#include <rdma/fi_endpoint.h>

struct bench_endpoint {
	struct fi_info *info;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_ep *ep;
};

/* provider may be NULL. */
void open_endpoint(struct bench_endpoint *self, const char *provider, uint64_t caps);

/* The offers of that provider, or of any if it is NULL.  A failure ends the process. */
struct fi_info *find_provider(const char *provider, uint64_t caps);

/* The layer's default core, which libfabric 1.18 renamed. */
static inline const char *default_core(void)
{
	return fi_version() < FI_VERSION(1, 18) ? "net" : "tcp";
}

#endif /* BENCH_ENDPOINT_H */
