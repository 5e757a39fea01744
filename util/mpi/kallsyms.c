/*
 * As libfabric 1.17 starts, its verbs provider reads /proc/kallsyms twice, to learn what RDMA
 * devices can do with a GPU.  That takes 0.11 s of CPU in every rank, several times all the rest of
 * MPI_Init, and no setting skips it.  On a host with no such device the answer cannot matter, so
 * the file is missing for the one thread that starts libfabric, while it does.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "endpoint.h"

static _Thread_local bool hidden;

void kallsyms_hide(bool hide)
{
	hidden = hide && access("/dev/infiniband", F_OK);
}

LAYER_API FILE *fopen(const char *path, const char *mode)
{
	static FILE *(*_Atomic next)(const char *, const char *);

	if (hidden && !strcmp(path, "/proc/kallsyms")) {
		errno = ENOENT;
		return NULL;
	}
	/* Not in a constructor, because those of other libraries open files too. */
	if (!next)
		next = __extension__(__typeof__(&fopen)) dlsym(RTLD_NEXT, "fopen");
	return next(path, mode);
}
