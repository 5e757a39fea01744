#include "util/mpi/runtime/device.h"

#include <dlfcn.h>
#include <glob.h>
#include <sys/uio.h>
#include <unistd.h>

#include "util/lib/base/array.h"
#include "util/mpi/runtime/attach.h"

/* A batch system denies a job the devices that it was not given. */
static bool may_open(const char *pattern)
{
	bool allowed = false;
	glob_t found;

	if (glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found))
		return false;
	for (size_t i = 0; i < found.gl_pathc && !allowed; i++)
		allowed = !access(found.gl_pathv[i], R_OK);
	globfree(&found);
	return allowed;
}

bool device_has_rdma(void)
{
	return may_open("/dev/{infiniband/uverbs,cxi,hfi1_}[0-9]*") ||
	       may_open("/sys/class/{infiniband,cxi}/*");
}

bool device_has_gpu(void)
{
	static const struct {
		const char *files;
		const char *query;
	} gpus[] = {
		{ "/dev/{nvidia[0-9]*,nvhost-gpu,dxg}", "MPIX_Query_cuda_support" },
		{ "/dev/{kfd,dxg}", "MPIX_Query_rocm_support" },
		{ "/dev/{kfd,dxg}", "MPIX_Query_hip_support" },
		{ "/dev/{dri/renderD*,dxg}", "MPIX_Query_ze_support" },
	};
	/* Cray's, Intel's and MVAPICH may have no query. */
	bool is_switched_on = setting_is_on("MPICH_GPU_SUPPORT_ENABLED", false) ||
			      setting_is_on("I_MPI_OFFLOAD", false) ||
			      setting_is_on("MV2_USE_CUDA", false) ||
			      setting_is_on("MV2_USE_ROCM", false);

	for (size_t i = 0; i < countof(gpus); i++) {
		int (*query)(void);

		*(void **)&query = dlsym(RTLD_DEFAULT, gpus[i].query);
		if ((is_switched_on || query) && may_open(gpus[i].files) &&
		    (is_switched_on || query()))
			return true;
	}
	return false;
}

/* The kernel can tell for every vendor: it will not read a device's memory for us. */
bool device_holds(const void *address)
{
	char byte;
	struct iovec here = { &byte, 1 }, there = { (void *)address, 1 };

	return address && process_vm_readv(getpid(), &here, 1, &there, 1, 0) != 1;
}
