/* The ABIs of MPI that have a layer. */
#ifndef PRELOAD_ABI_H
#define PRELOAD_ABI_H

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct abi {
	const char *name;  /* as in configure's --with-NAME, and libfisched-NAME */
	const char *files; /* a pattern for the real names of the libraries that have it */
};

static const struct abi abis[] = {
	{ "openmpi", "libmpi.so.40?(.*)" },
	/* Also Intel MPI, MVAPICH, and Cray's libmpi_gnu_123.so.12 and the like. */
	{ "mpich", "libmpi?(ch|_[a-z]*).so.12?(.*)" },
	{ "mpi-abi", "libmpi_abi.so.1?(.*)" },
	{ 0 },
};

/* NULL if it has none of them. */
static inline const struct abi *abi_of_library(const char *path)
{
	char real[PATH_MAX];

	if (!realpath(path, real))
		return NULL;
	for (const struct abi *abi = abis; abi->name; abi++)
		if (!fnmatch(abi->files, basename(real), FNM_EXTMATCH))
			return abi;
	return NULL;
}

#endif
