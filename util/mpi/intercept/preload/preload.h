/*
 * The library that fi_sched_exec preloads: see fi_sched_exec(1).
 *
 * It links neither MPI nor libfabric, and knows no MPI's types, so any process can have it.  It
 * passes each call on to the process's own MPI library.  Once that has started, it loads the layer
 * for that library's ABI, and passes the calls there instead.
 *
 *	program -> our MPI_X -> a tool's MPI_X, if any -> our PMPI_X -> layer -> MPI library
 */
#ifndef PRELOAD_H
#define PRELOAD_H

#include "calls.h"
#include "loaded.h"
#include "util/mpi/runtime/attach.h"
#include "words.h"

#define PRELOAD_API __attribute__((visibility("default")))

/* route.c */

/* Where each call goes, by its MPI_ and by its PMPI_ name.  NULL until it is known. */
extern _Atomic function mpi_routes[NUM_CALLS], pmpi_routes[NUM_CALLS];

/*
 * Returns where the call goes, and ends the process if that is nowhere.  It keeps that as the
 * route, unless it is a stub that a plug-in has brought along.
 */
function route_find(_Atomic function *routes, enum call call, const void *caller)
	__attribute__((cold));
/* The handle of the process's MPI library, or NULL. */
void *route_library(void);
/* The file of a tool that would take some calls past the layer, or NULL. */
const char *route_bypassing_tool(void);
void route_to_layer(void *layer);

/* start.c */

void start_prepare(void);
/* The library has started: the layer does so too, or the user is told why not. */
void start_layer(enum start_call call);
/* The layer's function for a name that the MPI library lacks, even if the layer is off; or NULL. */
function start_stand_in(const char *name);

/* provider_path.c */

/* Adds the provider's folder, which is in that of the layers, to FI_PROVIDER_PATH.  `mpi_file` may
 * be NULL. */
void provider_path_add(const char *layers, const char *mpi_file);

#endif
