/* Linked into the baseline for memory: an enabled endpoint of the core provider, with no layer. */
#include "endpoint.h"

__attribute__((constructor)) static void open_core(void)
{
	struct bench_endpoint core;

	open_endpoint(&core, default_core(), FI_MSG);
	fi_freeinfo(core.info);
}
