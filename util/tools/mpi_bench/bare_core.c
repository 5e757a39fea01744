/* Linked into the baseline for memory: an enabled endpoint of the core provider, with no layer. */
#include "endpoint.h"

__attribute__((constructor)) static void open_core(void)
{
	struct bench_endpoint core;

	/* The layer's default core, which libfabric 1.18 renamed. */
	open_endpoint(&core, fi_version() < FI_VERSION(1, 18) ? "net" : "tcp", FI_MSG);
	fi_freeinfo(core.info);
}
