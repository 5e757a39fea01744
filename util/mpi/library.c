#include "library.h"

#include <dlfcn.h>

#define LOOK_UP(name) *(void **)&library.name = dlsym(RTLD_NEXT, "PMPI_" #name);

struct library library;

/* A program with sessions never calls MPI_Init, and another constructor may call it before this. */
__attribute__((constructor)) void library_open(void)
{
	REQUEST_CALLS(LOOK_UP)
	WAIT_CALLS(LOOK_UP)
}
