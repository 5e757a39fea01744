/* The provider's entry point. */
#include "coll/coll.h"
#include "ofi/info.h"
#include "ofi/objects.h"
#include "reduce/reduce.h"

FI_EXT_INI;

FI_EXT_INI
{
	const char *kernels = sched_reduce_init();
	char *minor;
	uint32_t major = strtoul(PACKAGE_VERSION, &minor, 10);

	if (!sched_select_init())
		return NULL;
	sched_prov.version = FI_VERSION(major, strtoul(minor + 1, NULL, 10));
	/* libfabric skips a provider that is older than the caller asks for. */
	sched_prov.fi_version = fi_version();
	sched_prov.getinfo = sched_getinfo;
	sched_prov.fabric = sched_fabric_open;
	sched_addon = sched_collectives;
	sched_settings_define();
	sched_info(FI_LOG_CORE, "reduction kernels: %s", kernels);
	return &sched_prov;
}
