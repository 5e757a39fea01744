/* Finding the process's MPI library, and any tool between it and us. */
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "preload.h"

#define PROFILING_NAME(prefix, name, parameters) "P" #prefix "_" #name,

/* The other name of each begins one letter on. */
static const char *const names[] = { ALL_CALLS(PROFILING_NAME) };

_Atomic function mpi_routes[NUM_CALLS], pmpi_routes[NUM_CALLS];

/* Where the calls would go without us, for dlsym, and the MPI library in there. */
static void *scope, *library;

void *route_library(void)
{
	if (library)
		return library;
	scope = scope_with(LIBRARY_MARK);
	if (scope)
		library = dlopen(file_of(dlsym(scope, LIBRARY_MARK)), RTLD_LAZY | RTLD_NOLOAD);
	return library;
}

static bool is_layer(const void *address)
{
	return is_named(file_of(address), "libfisched-*");
}

/* The next definition, but not that of a layer which the program links, if there is another. */
static function behind(const char *name)
{
	void *symbol = scope ? dlsym(scope, name) : NULL;

	if (library && is_layer(symbol) && dlsym(library, name))
		symbol = dlsym(library, name);
	return (function)symbol;
}

/* Serial builds of many libraries bring stubs for MPI.  Python may load one beside a real MPI. */
static function own_stub(const void *caller, const char *name)
{
	void *plugin, *stub;

	if (route_library() ? scope == RTLD_NEXT : dlsym(RTLD_NEXT, name) != NULL)
		return NULL;
	plugin = dlopen(file_of(caller), RTLD_LAZY | RTLD_NOLOAD);
	if (!plugin)
		return NULL;
	stub = dlsym(plugin, LIBRARY_MARK) ? NULL : dlsym(plugin, name);
	dlclose(plugin);
	return is_layer(stub) ? NULL : (function)stub;
}

function route_find(_Atomic function *routes, enum call call, const void *caller)
{
	const char *name = names[call] + (routes == mpi_routes);
	function target = own_stub(caller, name), unknown = NULL;

	if (target || (target = routes[call]))
		return target;
	if (!route_library())
		scope = scope_with(name);
	target = behind(name);
	if (!target && library && call < FIRST_HALO_CALL)
		target = start_stand_in(name);
	if (!target) {
		fprintf(stderr, "fi_sched_mpi: the program calls %s, which %s\n", name,
			call >= FIRST_HALO_CALL ?
				"needs the layer to have started" :
				"only libfisched-preload.so has: run it without fi_sched_exec, and "
				"without that in LD_PRELOAD");
		exit(EXIT_FAILURE);
	}
	if (library || scope == RTLD_NEXT)
		atomic_compare_exchange_strong(&routes[call], &unknown, target);
	return target;
}

/* A definition of the call's MPI_ name that is not the library's, or NULL. */
static function tool_for(enum call call)
{
	function next = behind(names[call] + 1);

	return next == (function)dlsym(library, names[call] + 1) || is_layer((void *)next) ? NULL :
											     next;
}

static bool calls_pmpi(const struct link_map *tool)
{
	uintptr_t strings = 0;
	size_t size = 0;

	for (const ElfW(Dyn) *entry = tool->l_ld; entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_STRTAB)
			strings = entry->d_un.d_ptr;
		else if (entry->d_tag == DT_STRSZ)
			size = entry->d_un.d_val;
	}
	/* The loader relocates that address on most processors. */
	if (strings < tool->l_addr)
		strings += tool->l_addr;
	for (enum call call = FIRST_LAYER_CALL; call < FIRST_HALO_CALL; call++)
		if (strings && memmem((void *)strings, size, names[call], strlen(names[call]) + 1))
			return true;
	return false;
}

/* It would find the library's MPI_Wait with dlsym, say, and give that a request of the layer's. */
const char *route_bypassing_tool(void)
{
	for (enum call call = FIRST_LAYER_CALL; call < FIRST_HALO_CALL; call++) {
		const struct link_map *tool = object_of((void *)tool_for(call));

		if (tool && !calls_pmpi(tool))
			return tool->l_name;
	}
	return NULL;
}

void route_to_layer(void *layer)
{
	for (enum call call = FIRST_LAYER_CALL; call < FIRST_HALO_CALL; call++) {
		function own = (function)dlsym(layer, names[call]), tool = tool_for(call);

		if (own) {
			pmpi_routes[call] = own;
			mpi_routes[call] = tool ? tool : own;
		}
	}
	for (enum call call = FIRST_HALO_CALL; call < NUM_CALLS; call++)
		mpi_routes[call] = (function)dlsym(layer, names[call] + 1);
}
