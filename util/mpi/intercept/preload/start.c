/* Loading the layer when MPI has started, and noticing if MPI ran without it. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "abi.h"
#include "bypass.h"
#include "preload.h"

/* MPI_MAX_LIBRARY_VERSION_STRING, in any ABI. */
#define LONGEST_VERSION 8192

/* The process that was started with us, and not a child that it has forked. */
static pid_t own_pid;
static bool saw_start;

static const char *library_file(void)
{
	return route_library() ? file_of(dlsym(route_library(), LIBRARY_MARK)) : NULL;
}

static void *open_layer(const struct abi *abi)
{
	char path[2 * PATH_MAX];
	void *layer;

	snprintf(path, sizeof(path), "%s/libfisched-%s.so.0", own_folder(), abi->name);
	/* The program may link one, for its halos. */
	layer = dlopen(basename(path), RTLD_NOW | RTLD_NOLOAD);
	if (layer)
		return layer;
	/* A layer names no file of MPI's, since the libraries of one ABI have many names. */
	dlopen(library_file(), RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
	return dlopen(path, RTLD_NOW);
}

/*
 * A libfabric that configure was given may have its own rdma-core, which cannot be loaded once MPI
 * has loaded the system's.  But Intel MPI would take that libfabric for its own.
 */
static void load_ahead_of_mpi(void)
{
	const struct abi *abi = abi_of_library(library_file());
	int (*get_version)(char *text, int *length);
	char text[LONGEST_VERSION] = "";
	int length;

	*(void **)&get_version = dlsym(route_library(), "PMPI_Get_library_version");
	if (abi && get_version && !get_version(text, &length) && !strstr(text, "Intel(R) MPI"))
		open_layer(abi);
}

void start_prepare(void)
{
	if (saw_start || layer_is_disabled() || !route_library())
		return;
	/* The MPI library may be the one that starts libfabric, which reads these only once. */
	provider_path_add(own_folder(), library_file());
	/* libfabric may link libinfinipath, which would take over six signals as it loads. */
	setenv("IPATH_NO_BACKTRACE", "1", 0);
	if (LIBFABRIC_IS_CHOSEN)
		load_ahead_of_mpi();
}

static __typeof__(fisched_mpi_attach) *load_layer(void)
{
	const struct abi *abi = abi_of_library(library_file());
	const char *tool = route_bypassing_tool();
	void *layer, *attach;
	bool fails;

	/* Open MPI 1.10 had MPICH's file name. */
	if (!abi || (abi != &abis[0] && dlsym(route_library(), "ompi_mpi_comm_world"))) {
		fails = bypass_is_watched() &&
			bypass_report("%s has an ABI that is not served", library_file());
	} else if (tool) {
		fails = bypass_report("%s wraps MPI without calling PMPI; preload it instead",
				      tool);
	} else if (!(layer = open_layer(abi)) || !(attach = dlsym(layer, "fisched_mpi_attach"))) {
		fails = bypass_report("its build for %s is missing or cannot be loaded: %s",
				      abi->name, dlerror());
	} else {
		route_to_layer(layer);
		return (__typeof__(fisched_mpi_attach) *)attach;
	}
	if (fails)
		exit(EXIT_FAILURE);
	return NULL;
}

void start_layer(enum start_call call)
{
	static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
	static __typeof__(fisched_mpi_attach) *attach;

	if (layer_is_disabled() || !route_library())
		return;
	pthread_mutex_lock(&loading);
	if (!saw_start) {
		saw_start = true;
		attach = load_layer();
	}
	pthread_mutex_unlock(&loading);
	if (attach)
		attach(route_library(), call);
}

function start_stand_in(const char *name)
{
	const struct abi *abi = abi_of_library(library_file());
	void *layer = abi ? open_layer(abi) : NULL;
	__typeof__(fisched_mpi_attach) *attach = layer ? dlsym(layer, "fisched_mpi_attach") : NULL;

	if (!attach)
		return NULL;
	attach(route_library(), START_NOTHING);
	return (function)dlsym(layer, name);
}

static __attribute__((constructor)) void begin(void)
{
	own_pid = getpid();
	if (layer_is_disabled())
		return;
	/* For a program that uses the provider itself, before MPI_Init or with no MPI. */
	if (getenv("FI_PROVIDER_PATH") || loaded_library("libfabric.so*"))
		provider_path_add(own_folder(), NULL);
	if (bypass_is_watched() && bypass_check_file("/proc/self/exe", true))
		_exit(EXIT_FAILURE);
}

/* By default, AddressSanitizer ends a program that has any library before its own. */
PRELOAD_API const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}

static void fail_at_exit(int status, void *unused)
{
	(void)unused;
	fflush(NULL);
	_exit(status ? status : EXIT_FAILURE);
}

static __attribute__((destructor)) void end(void)
{
	int (*initialized)(int *flag);
	int flag = false;

	if (saw_start || own_pid != getpid() || !bypass_is_watched() ||
	    !loaded_library("libmpi*") || !route_library())
		return;
	*(void **)&initialized = dlsym(route_library(), LIBRARY_MARK);
	initialized(&flag);
	/* Only after the other destructors, which may have output to write. */
	if (flag &&
	    bypass_report("the program called %s through a handle from dlopen", library_file()))
		on_exit(fail_at_exit, NULL);
}
