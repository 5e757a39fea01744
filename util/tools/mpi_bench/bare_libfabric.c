/* Linked into the baseline for init: libfabric loads and starts its providers, and no more. */
#include "endpoint.h"

__attribute__((constructor)) static void start_libfabric(void)
{
	fi_freeinfo(find_provider(default_core(), FI_MSG));
}
