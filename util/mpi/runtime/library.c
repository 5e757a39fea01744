#include "util/mpi/runtime/library.h"

#include <dlfcn.h>
#include <stdio.h>

#include "util/mpi/runtime/error.h"

#define LOOK_UP(name) *(void **)&library.name = library_symbol("PMPI_" #name);
#define STAND_IN(name)     \
	if (!library.name) \
		*(void **)&library.name = (void *)lacking;

struct library library;

static void *scope = RTLD_NEXT;

/* RTLD_NEXT goes by the return address, which a tail call would leave in another library. */
LAYER_NOINLINE void *library_symbol(const char *name)
{
	void *volatile symbol = dlsym(scope, name);

	return symbol;
}

void *library_function(const char *name)
{
	/* Open MPI 4 has the persistent collectives as an extension. */
	static const char *const prefixes[] = { "PMPI", "PMPIX" };
	void *function = NULL;

	for (size_t i = 0; i < countof(prefixes) && !function; i++) {
		char full[64];

		snprintf(full, sizeof(full), "%s%s", prefixes[i], name + sizeof("MPI") - 1);
		function = library_symbol(full);
	}
	return function;
}

int library_lacks(const char *name)
{
	int err = error_set(MPI_ERR_UNSUPPORTED_OPERATION, "the MPI library does not have it");

	return layer.is_on ? error_raise(MPI_COMM_NULL, name, err) : err;
}

static int lacking(void)
{
	return library_lacks("a function of MPI 4");
}

void library_open(void *handle)
{
	scope = handle;
	LIBRARY_CALLS(LOOK_UP)
	if (!library.Init)
		return;
	LIFETIME_CALLS(STAND_IN)
	WAIT_CALLS(STAND_IN)
	CONSTRUCTOR_CALLS(STAND_IN)
}

/* For a program that links the layer. */
static __attribute__((constructor)) void open_next(void)
{
	library_open(scope);
}
