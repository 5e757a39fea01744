#include "device.h"

#include <dlfcn.h>
#include <sys/uio.h>
#include <unistd.h>

#include "task.h"

bool device_is_supported(void)
{
	static const char *const queries[] = { "MPIX_Query_cuda_support", "MPIX_Query_rocm_support",
					       "MPIX_Query_hip_support", "MPIX_Query_ze_support" };

	for (size_t i = 0; i < sizeof(queries) / sizeof(queries[0]); i++) {
		int (*query)(void);

		*(void **)&query = dlsym(RTLD_DEFAULT, queries[i]);
		if (query && query())
			return true;
	}
	return false;
}

/* The kernel can tell for every vendor: it will not read a device's memory for us. */
static bool is_out_of_reach(const void *address)
{
	char byte;
	struct iovec here = { &byte, 1 }, there = { (void *)address, 1 };

	return address && process_vm_readv(getpid(), &here, 1, &there, 1, 0) != 1;
}

LAYER_COLD bool device_is_used(const struct call *call, struct comm *comm)
{
	struct task task;
	bool used = !task_translate(&task, call, comm) &&
		    (is_out_of_reach(task.in.first) || is_out_of_reach(task.out.first));

	task_free(&task);
	return used;
}
